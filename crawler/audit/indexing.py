"""The rules about how search engines find pages, and which they keep."""

from collections.abc import Iterator

from ..model import Kind
from ..policy import urls
from .rule import ERROR, NOTICE, WARNING, Fault, rule
from .site import Site

DEEPEST = 4


@rule(
    ERROR,
    "Canonical URLs are broken",
    why="The page asks search engines to list another URL in its place, and that URL fails.",
    mend='Point <link rel="canonical"> at the page itself, or at a page that exists.',
)
def canonical_broken(site: Site) -> Iterator[Fault]:
    for url, canonical in _canonicals(site):
        if ending := site.check.failure(urls.fingerprint(canonical)):
            yield Fault(url, f"{canonical}: {ending.problem}")


@rule(
    WARNING,
    "Canonical URLs cannot be indexed",
    why="The page gives way to a URL that search engines will not list, so neither may be listed.",
    mend="Name as canonical a page that answers directly, and that allows indexing.",
)
def canonical_not_indexable(site: Site) -> Iterator[Fault]:
    for url, canonical in _canonicals(site):
        fingerprint = urls.fingerprint(canonical)
        if not site.graph.failure(fingerprint) and (why := site.why_url_is_not_indexable(fingerprint)):
            yield Fault(url, f"{canonical} {why}")


def _canonicals(site: Site) -> Iterator[tuple[str, str]]:
    for page in site.survey.pages():
        if not page.noindex and (canonical := site.canonical_elsewhere(page)):
            yield page.url, canonical


@rule(
    WARNING,
    "Pages cannot be reached by links",
    why="Readers cannot find the page from the site, and search engines give it little weight.",
    mend="Link to the page, or remove it if it is no longer wanted.",
)
def orphan(site: Site) -> Iterator[Fault]:
    if not site.has_every_link:
        return
    listed = site.reach.among(site.store.records.links(it.id).fingerprints for it in site.survey.sitemaps())
    for page in site.survey.audited():
        if site.reach.click_depth(page.id) is None and (site.base_url or listed[page.id]):
            where = "a sitemap" if listed[page.id] else "the folder"
            yield Fault(page.url, f"it is in {where}, but no links lead to it from a seed")


@rule(
    NOTICE,
    "Pages are many clicks deep",
    why=f"Few readers go more than {DEEPEST} clicks from the first page.",
    mend="Link to the page from a menu, an index or a related page.",
)
def deep(site: Site) -> Iterator[Fault]:
    for page in site.survey.audited() if site.has_every_link else ():
        if (clicks := site.reach.click_depth(page.id) or 0) > DEEPEST:
            yield Fault(page.url, f"{clicks:,} clicks from a seed")


@rule(
    WARNING,
    "Sitemaps list URLs that cannot be indexed",
    why="The sitemap asks search engines to list a URL that they cannot, so they trust it less.",
    mend="List only pages that answer directly, allow indexing and are their own canonical.",
)
def sitemap_not_indexable(site: Site) -> Iterator[Fault]:
    for sitemap in site.survey.sitemaps():
        for _, fingerprint, kind in site.store.records.links(sitemap.id).each():
            if kind in (Kind.SITEMAP, Kind.ASSET):
                continue
            if ending := site.check.failure(fingerprint):
                yield Fault(ending.url, f"it fails: {ending.problem}", sitemap.url)
            elif why := site.why_url_is_not_indexable(fingerprint):
                yield Fault(site.graph.url(fingerprint) or "", f"it {why}", sitemap.url)


@rule(
    NOTICE,
    "Pages are missing from the sitemap",
    why="Search engines may be slow to find the page, or to see that it has changed.",
    mend="Add the page to the sitemap, or mark it noindex if it should not be found.",
)
def not_in_sitemap(site: Site) -> Iterator[Fault]:
    if not site.store.is_finished() or not all(it.is_whole for it in site.survey.sitemaps()):
        return
    listed = site.reach.among(site.store.records.links(it.id).fingerprints for it in site.survey.sitemaps())
    mapped = {urls.origin(page.url).site for page in site.survey.audited() if listed[page.id]}
    for page in site.survey.audited() if mapped else ():
        if not listed[page.id] and urls.origin(page.url).site in mapped:
            yield Fault(page.url, "no sitemap lists it")


RULES = (canonical_broken, canonical_not_indexable, orphan, deep, sitemap_not_indexable, not_in_sitemap)
