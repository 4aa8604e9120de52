"""The rules about links."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import chain

from ...core import messages, urls
from ...core.addresses import is_plainly_private
from ...core.model import Kind
from ..linkcheck import survey
from ..linkcheck.broken import SOFT_404
from ..linkcheck.redirects import PERMANENT
from ..linkcheck.results import CANONICAL_TEXT
from .rule import ERROR, NOTICE, WARNING, Issue, rule
from .site import Site

HEAVIEST_IMAGE = 500_000
_DEAD: dict[int, str] = {Kind.ASSET: "asset", Kind.SITEMAP: "sitemap"}
_LOCAL = re.compile(r"(^|\.)localhost$|\.(local|internal|lan|ddev\.site)$")
_STAGING = re.compile(r"\b(staging|stg|uat|preprod)\d*\b")
_OWN_STAGING = re.compile(r"\b(dev|test|stage|qa|preview)\d*\b")  # On another domain, it may well be public.
_ACTION = re.compile(r"\?|random|latest|log-?out|sign-?out", re.IGNORECASE)


@rule(
    ERROR,
    "Links are broken",
    why="A reader who follows the link gets an error in place of a page.",
    fix="Correct or remove the link, or redirect its target to the page that replaced it.",
)
def broken_link(site: Site) -> Iterator[Issue]:
    return _dead(site, "link")


def _dead(site: Site, wanted: str) -> Iterator[Issue]:
    check = site.check
    seeds = ((None, 0, Kind.SEED, ending) for ending in check.failed_seeds())
    for source, fingerprint, kind, ending in chain(seeds, check.dead()):
        if wanted == ("soft-404" if ending.error == SOFT_404 else _DEAD.get(kind, "link")):
            problem = "the same answer as for a made-up URL" if wanted == "soft-404" else ending.problem
            if (text := check.text(source, fingerprint) if source else None) != CANONICAL_TEXT:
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
    "Sitemaps are broken",
    why="Search engines are sent to a sitemap that they cannot read, and miss the pages that it should list.",
    fix="Publish the sitemap, or correct its URL in robots.txt or in the sitemap index.",
)
def sitemap_broken(site: Site) -> Iterator[Issue]:
    for url, robots_txt in site.robots.sitemaps(site.is_own):
        fingerprint = urls.fingerprint(url)
        record = site.store.records.get(site.graph.id_of(site.graph.chain(fingerprint)[-1]) or 0)
        if ending := site.check.failure(fingerprint):
            yield Issue(url, ending.problem, robots_txt)
        elif record and record.is_success and record.title is not None:
            yield Issue(url, "it is a page, and not a sitemap", robots_txt)
    yield from _dead(site, "sitemap")


@rule(
    WARNING,
    "Links lead to localhost or a staging host",
    why="The link worked for its author, but readers get an error, a login or a draft.",
    fix="Link to the published address. A path with no host is right on every copy of the site.",
)
def link_to_staging(site: Site) -> Iterator[Issue]:
    outside = (row for row in survey.urls_outside(site.store) if not site.is_own(row[1]))
    hosts = {
        fingerprint: host for fingerprint, url in outside if _may_be_staging(host := urls.origin(url).host)
    }
    for source, links in site.graph.pages_linking_to(() if site.files.is_markdown else hosts):
        for fingerprint in links:
            host, text = hosts[fingerprint], site.check.text(source, fingerprint)
            # A tutorial shows such an address as the link's text, and means the reader's own machine.
            is_meant = text == CANONICAL_TEXT or host in (text or "")
            if not is_meant and _is_staging(host, urls.origin(source.url).host):
                yield Issue(site.graph.url(fingerprint) or "", _quoting(f"on {host}", text), source.url)


def _may_be_staging(host: str) -> bool:
    return bool(
        _LOCAL.search(host) or _STAGING.search(host) or _OWN_STAGING.search(host) or urls.ip_address(host)
    )


def _is_staging(host: str, own: str) -> bool:
    if urls.ip_address(host):
        return is_plainly_private(host) and not urls.ip_address(own)
    name = host.removesuffix(domain := urls.domain(host))
    is_own = domain == urls.domain(own) and _OWN_STAGING.search(name)
    return bool(_LOCAL.search(host) or _STAGING.search(name) or is_own)


@rule(
    WARNING,
    "Images are heavy",
    why=f"An image of over {messages.size(HEAVIEST_IMAGE)} takes seconds to load on a phone.",
    fix="Scale the image down to the size at which it is shown, and save it as WebP or AVIF.",
)
def image_heavy(site: Site) -> Iterator[Issue]:
    sizes = survey.image_sizes(site.store, HEAVIEST_IMAGE + 1)
    for source, links in site.graph.pages_linking_to(sizes):
        for fingerprint in links if source.kind != Kind.SITEMAP else ():
            yield Issue(site.graph.url(fingerprint) or "", messages.size(sizes[fingerprint]), source.url)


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
        is_plain = site.is_own(url) and page and not site.why_hidden(page) and not _ACTION.search(url)
        is_meant = status not in PERMANENT and not is_plain
        if is_meant or site.check.ending(hops[0]):
            return None
        return f"{status} to {site.graph.hop(hops[-2])[2]}"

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
        return f"{len(hops) - 1} redirects, to {site.graph.hop(hops[-2])[2]}"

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
            if site.check.text(source, fingerprint) != CANONICAL_TEXT:
                yield Issue(site.graph.url(fingerprint) or "", detail(fingerprint) or "", source.url)
