"""The rules about how search engines find pages, and which they keep."""

import re
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from ...core import urls
from ...core.model import Kind, pack
from ...store.search import numbers
from ..linkcheck.survey import HtmlPage
from .engines import hreflang_problem
from .rule import ERROR, NOTICE, WARNING, Issue, rule
from .site import Site

DEEPEST = 4
_SEARCH = re.compile(r"/search(\.html|/)?$")  # A form leads to it, and it has nothing to index.


@rule(
    ERROR,
    "Canonical URLs are broken",
    why="The page asks search engines to list another URL in its place, and that URL fails.",
    fix='Point <link rel="canonical"> at the page itself, or at a page that exists.',
)
def canonical_broken(site: Site) -> Iterator[Issue]:
    for page in site.survey.with_other_canonical():
        if ending := site.check.failure(_fingerprint(page.canonical or "")):
            yield Issue(page.url, f"{ending.url}: {ending.problem}")


@rule(
    ERROR,
    "Pages name more than one canonical URL",
    why="Search engines then ignore all of them.",
    fix='Keep one <link rel="canonical">, and let any Link header agree with it.',
)
def canonical_multiple(site: Site) -> Iterator[Issue]:
    for page in site.survey.pages(having="canonicals"):
        if not site.why_hidden(page):
            yield Issue(page.url, " and ".join(page.markup["canonicals"]))


@rule(
    WARNING,
    "Canonical URLs cannot be indexed",
    why="The page gives way to a URL that search engines will not list, so neither may be listed.",
    fix="Name as canonical a page that answers directly, and that allows indexing.",
)
def canonical_not_indexable(site: Site) -> Iterator[Issue]:
    for url, canonical in _canonicals(site):
        fingerprint = urls.fingerprint(canonical)
        if not site.check.ending(fingerprint) and (why := site.why_url_is_not_indexable(fingerprint)):
            yield Issue(url, f"{canonical} {why}")


def _canonicals(site: Site) -> Iterator[tuple[str, str]]:
    for page in site.survey.with_other_canonical():
        if not site.why_hidden(page) and (canonical := site.canonical_elsewhere(page)):
            yield page.url, canonical


@rule(
    ERROR,
    "Translations are broken",
    why="Search engines drop an hreflang link whose URL fails, or whose language or region does not exist.",
    fix="Correct the link's URL, and write its code as ja, en-GB or x-default.",
)
def hreflang_broken(site: Site) -> Iterator[Issue]:
    for page in site.survey.audited(having="translations"):
        for code, url in page.markup["translations"]:
            if ending := site.check.failure(_fingerprint(url)):
                yield Issue(page.url, f"{code} at {url}: {ending.problem}")
            elif problem := hreflang_problem(code):
                yield Issue(page.url, problem)


@rule(
    WARNING,
    "Translations do not link back",
    why="Search engines trust an hreflang link only if the other page names this one too.",
    fix="List all the translations, the page itself included, on each of them.",
)
def hreflang_no_return(site: Site) -> Iterator[Issue]:
    @lru_cache(10_000)
    def end(url: str) -> int:
        last = site.graph.chain(_fingerprint(url))[-1]
        first = site.files.aliases.get(site.graph.url(last) or "")
        return urls.fingerprint(first) if first else last

    @lru_cache(1000)
    def named_by(fingerprint: int) -> set[int] | None:
        """The page and its translations. None unless it is indexable, and the audit has read it whole."""
        page = site.page_at(fingerprint)
        if not page or page.truncated or "words" not in page.markup or site.why_not_indexable(page):
            return None
        named = {fingerprint, *(end(url) for _, url in page.markup.get("translations", ()))}
        return None if any(map(site.is_behind_a_gap, named)) else named  # Such a URL may redirect.

    for page in site.survey.audited(having="translations"):
        own = {page.fingerprint, end(page.canonical or page.url)}
        for code, url in page.markup["translations"]:
            if code != "x-default" and (named := named_by(end(url))) and named.isdisjoint(own):
                yield Issue(page.url, f"{code} at {url} does not name this page")


def _fingerprint(url: str) -> int:
    return urls.fingerprint(url.partition("#")[0])


@rule(
    WARNING,
    "Pages cannot be reached by links",
    why="Readers cannot find the page from the site, and search engines give it little weight.",
    fix="Link to the page, or remove it if it is no longer wanted.",
)
def orphan(site: Site) -> Iterator[Issue]:
    if not (site.has_every_link and (site.base_url or site.in_sitemap.any())):
        return
    listed, reach = site.in_sitemap, site.reach
    # A page is no orphan if a page that readers can reach names it as canonical.
    linked = (page for page in site.survey.with_other_canonical() if reach.click_depth(page.id) is not None)
    named = reach.among(
        pack([urls.fingerprint(url)]) for url in filter(None, map(site.canonical_elsewhere, linked))
    )
    for page in _findable(site):
        if reach.click_depth(page.id) is None and (site.base_url or listed[page.id]) and not named[page.id]:
            where = "a sitemap" if listed[page.id] else "the folder"
            yield Issue(page.url, f"it is in {where}, but no links lead to it from a seed")


def _findable(site: Site) -> Iterator[HtmlPage]:
    """The pages that links and sitemaps should lead to."""
    return (
        page for page in site.first_pages() if not (_SEARCH.search(page.url) or page.url in site.originals)
    )


@rule(
    NOTICE,
    "Pages are many clicks deep",
    why=f"Few readers go more than {DEEPEST} clicks from the first page.",
    fix="Link to the page from a menu, an index or a related page.",
)
def deep(site: Site) -> Iterator[Issue]:
    for page in site.first_pages() if site.has_every_link else ():
        if (clicks := site.reach.click_depth(page.id) or 0) > DEEPEST:
            yield Issue(page.url, f"{clicks:,} clicks from a seed")


@rule(
    WARNING,
    "Sitemaps list URLs that cannot be indexed",
    why="The sitemap asks search engines to list a URL that they cannot, so they trust it less.",
    fix="List only pages that answer directly, allow indexing and are their own canonical.",
)
def sitemap_not_indexable(site: Site) -> Iterator[Issue]:
    indexable = np.zeros(site.store.urls.last_id() + 1, np.bool_)
    indexable[[page.id for page in site.survey.audited()]] = True
    for sitemap in site.survey.sitemaps():
        links = site.store.records.links(sitemap.id)
        entries, kinds = numbers(links.fingerprints), np.frombuffer(links.kinds, np.uint8)
        is_fine = indexable[site.reach.ids(entries)] | np.isin(kinds, (Kind.SITEMAP, Kind.ASSET))
        for fingerprint in entries[~is_fine].tolist():
            if ending := site.check.failure(fingerprint):
                yield Issue(ending.url, f"it fails: {ending.problem}", sitemap.url)
            elif why := site.why_url_is_not_indexable(fingerprint):
                yield Issue(site.graph.url(fingerprint) or "", f"it {why}", sitemap.url)


@rule(
    NOTICE,
    "Pages are missing from the sitemap",
    why="Search engines may be slow to find the page, or to see that it has changed.",
    fix="Add the page to the sitemap, or mark it noindex if it should not be found.",
)
def not_in_sitemap(site: Site) -> Iterator[Issue]:
    for page in _findable(site) if site.has_every_sitemap and site.mapped_sites else ():
        if not site.in_sitemap[page.id] and urls.origin(page.url).site in site.mapped_sites:
            yield Issue(page.url, "no sitemap lists it")
