"""The rules about links."""

from collections.abc import Callable, Iterator
from functools import lru_cache

from ..model import Kind
from ..policy import urls
from .rule import ERROR, NOTICE, WARNING, Fault, rule
from .site import Site

_PERMANENT = (301, 308)


@rule(
    ERROR,
    "Links are broken",
    why="A reader who follows the link gets an error in place of a page.",
    mend="Correct or remove the link, or redirect its target to the page that replaced it.",
)
def broken_link(site: Site) -> Iterator[Fault]:
    for link in site.check.broken():
        if link.source is not None:
            break
        yield Fault(link.url, link.problem)
    for source, kind, ending in site.check.dead():
        if kind != Kind.ASSET:
            yield Fault(ending.url, ending.problem, source.url)


@rule(
    ERROR,
    "Links name anchors that do not exist",
    why="The reader lands at the top of the page, and not at the part that the link promised.",
    mend="Correct the part after the #, or give the heading its old id again.",
)
def broken_anchor(site: Site) -> Iterator[Fault]:
    for source, ending in site.graph.missing_anchors():
        yield Fault(ending.url, "no such anchor", source.url)


@rule(
    ERROR,
    "Images, scripts or style sheets are missing",
    why="The page is shown without them, and may not work.",
    mend="Publish the file, or correct its URL.",
)
def broken_asset(site: Site) -> Iterator[Fault]:
    for source, kind, ending in site.check.dead():
        if kind == Kind.ASSET:
            yield Fault(ending.url, ending.problem, source.url)


@rule(
    NOTICE,
    "Links lead to redirects",
    why="Each redirect costs the reader a round trip, and the link breaks if the redirect is dropped.",
    mend="Link to the URL at which the redirect ends.",
)
def link_to_redirect(site: Site) -> Iterator[Fault]:
    def describe(chain: list[int]) -> str | None:
        url, status, _ = site.graph.hop(chain[0])
        page = site.page_at(chain[-1])
        # A temporary redirect to another site, or to a page such as a login form, is meant to stay.
        is_meant = status not in _PERMANENT and not (site.is_own(url) and page and not page.noindex)
        if is_meant or site.graph.failure(chain[0]):
            return None
        return f"{status} to {site.graph.url(chain[-1])}"

    return _links_to_redirects(site, describe)


@rule(
    WARNING,
    "Redirects lead to more redirects",
    why="Every hop delays the page, and search engines give up on long chains.",
    mend="Redirect the first URL straight to the last.",
)
def redirect_chain(site: Site) -> Iterator[Fault]:
    def describe(chain: list[int]) -> str | None:
        if len(chain) < 3 or not site.is_own(site.graph.hop(chain[0])[0]):
            return None
        return f"{len(chain) - 1} redirects, to {site.graph.url(chain[-1])}"

    for seed, _ in site.store.urls.seeds():
        if detail := describe(site.graph.chain(urls.fingerprint(seed))):
            yield Fault(seed, detail)
    yield from _links_to_redirects(site, describe)


def _links_to_redirects(site: Site, describe: Callable[[list[int]], str | None]) -> Iterator[Fault]:
    """`describe` says what is wrong with a chain of redirects, if anything is."""

    @lru_cache(10_000)  # A miss costs a few lookups by key, at any size.
    def detail(fingerprint: int) -> str | None:
        return describe(site.graph.chain(fingerprint))

    for source, links in site.graph.pages_linking_to(filter(detail, site.graph.redirects())):
        for fingerprint in links if source.kind != Kind.SITEMAP else ():
            yield Fault(site.graph.url(fingerprint) or "", detail(fingerprint) or "", source.url)


RULES = (broken_link, broken_anchor, broken_asset, link_to_redirect, redirect_chain)
