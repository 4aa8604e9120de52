"""The rules about links."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import chain
from typing import Literal

from ...core import urls
from ...core.model import Kind
from ..linkcheck.broken import SOFT_404
from .rule import ERROR, NOTICE, WARNING, Issue, rule
from .site import Site

_PERMANENT = (301, 308)
_ACTION = re.compile(r"\?|random|latest|log-?out|sign-?out", re.IGNORECASE)


@rule(
    ERROR,
    "Links are broken",
    why="A reader who follows the link gets an error in place of a page.",
    fix="Correct or remove the link, or redirect its target to the page that replaced it.",
)
def broken_link(site: Site) -> Iterator[Issue]:
    return _dead(site, "link")


def _dead(site: Site, wanted: Literal["link", "asset", "soft-404"]) -> Iterator[Issue]:
    check = site.check
    seeds = ((None, 0, Kind.SEED, ending) for ending in check.failed_seeds())
    for source, fingerprint, kind, ending in chain(seeds, check.dead()):
        if wanted == ("soft-404" if ending.error == SOFT_404 else "asset" if kind == Kind.ASSET else "link"):
            problem = "the same answer as for a made-up URL" if wanted == "soft-404" else ending.problem
            text = check.text(source, fingerprint) if source else None
            yield Issue(ending.url, _quoting(problem, text), source.url if source else None)


def _quoting(problem: str, text: str | None) -> str:
    return f"{problem}; its text is: {text}" if text else problem


@rule(
    ERROR,
    "Links name anchors that do not exist",
    why="The reader lands at the top of the page, and not at the part that the link promised.",
    fix="Correct the part after the #, or give the heading its old id again.",
)
def broken_anchor(site: Site) -> Iterator[Issue]:
    for source, link in site.check.missing_anchors():
        text = site.check.text(source, link.fingerprint, link.fragment)
        yield Issue(link.url, _quoting("no such anchor", text), source.url)


@rule(
    ERROR,
    "Images, scripts or style sheets are missing",
    why="The page is shown without them, and may not work.",
    fix="Publish the file, or correct its URL.",
)
def broken_asset(site: Site) -> Iterator[Issue]:
    return _dead(site, "asset")


@rule(
    ERROR,
    "Missing pages answer as if they existed",
    why="The site gives the same answer for a made-up URL, so no link check can tell that the page is gone.",
    fix="Correct or remove the link, and make the site answer 404 for what it does not have.",
)
def soft_404(site: Site) -> Iterator[Issue]:
    return _dead(site, "soft-404")


@rule(
    ERROR,
    "Secure pages load files over http",
    why="Browsers block such scripts, style sheets and frames, and anyone on the way can change them.",
    fix="Load the file over https.",
)
def mixed_content(site: Site) -> Iterator[Issue]:
    for page in site.survey.pages(having="insecure"):
        yield from (Issue(url, "http in an https page", page.url) for url in page.markup["insecure"])


@rule(
    WARNING,
    "Links have no text",
    why="A screen reader has nothing to say for the link but its URL.",
    fix="Give the link text, an aria-label, or an image with alt text.",
)
def link_without_text(site: Site) -> Iterator[Issue]:
    for page in site.survey.pages(having="links_without_text"):
        for url in page.markup["links_without_text"]:
            yield Issue(url, "no text, label or alt", page.url)


@rule(
    NOTICE,
    "Links lead to redirects",
    why="Each redirect costs the reader a round trip, and the link breaks if the redirect is dropped.",
    fix="Link to the URL at which the redirect ends.",
)
def link_to_redirect(site: Site) -> Iterator[Issue]:
    def describe(hops: list[int]) -> str | None:
        url, status, _ = site.graph.hop(hops[0])
        page = site.page_at(hops[-1])
        # A temporary redirect is meant to stay if it is an action, or leads to a page such as a login form.
        is_plain = site.is_own(url) and page and not page.noindex and not _ACTION.search(url)
        is_meant = status not in _PERMANENT and not is_plain
        if is_meant or site.check.ending(hops[0]):
            return None
        return f"{status} to {site.graph.url(hops[-1])}"

    return _links_to_redirects(site, describe)


@rule(
    WARNING,
    "Redirects lead to more redirects",
    why="Every hop delays the page, and search engines give up on long chains.",
    fix="Redirect the first URL straight to the last.",
)
def redirect_chain(site: Site) -> Iterator[Issue]:
    def describe(hops: list[int]) -> str | None:
        if len(hops) < 3 or not site.is_own(site.graph.hop(hops[0])[0]):
            return None
        return f"{len(hops) - 1} redirects, to {site.graph.url(hops[-1])}"

    for seed, _ in site.store.urls.seeds():
        if detail := describe(site.graph.chain(urls.fingerprint(seed))):
            yield Issue(seed, detail)
    yield from _links_to_redirects(site, describe)


def _links_to_redirects(site: Site, describe: Callable[[list[int]], str | None]) -> Iterator[Issue]:
    """`describe` says what is wrong with a chain of redirects, if anything is."""

    @lru_cache(10_000)
    def detail(fingerprint: int) -> str | None:
        return describe(site.graph.chain(fingerprint))

    for source, links in site.graph.pages_linking_to(filter(detail, site.graph.redirects())):
        for fingerprint in links if source.kind != Kind.SITEMAP else ():
            yield Issue(site.graph.url(fingerprint) or "", detail(fingerprint) or "", source.url)
