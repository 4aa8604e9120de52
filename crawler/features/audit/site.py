"""A crawled site, as the rules read it. Each index is built when it is first needed.

A staging site hides all of itself from search engines. That is one finding, and for every other rule the site
is taken as it will be published. Only `is_indexable` and `why_noindex` tell how things stand today.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...core import folders, robots, urls
from ...core.gaps import Code, Gap
from ...core.model import Reason
from ...core.settings import USER_AGENT
from ...store.database import Store
from ..linkcheck.broken import LinkCheck
from ..linkcheck.files import file_of
from ..linkcheck.survey import HtmlPage, Survey
from . import engines, known
from .homes import moved_to
from .reach import Reach

_PAGE_NUMBER = re.compile(r"(?<=/)page/?\d+/?$|[?&](?:page|paged|pg)=\d+$|(?<=[?&])(?:page|paged|pg)=\d+&")
_BARE_NUMBER = re.compile(r"(?<=/)(?:comment-page-)?\d{1,3}/?$")
_NUMBER_IN_TITLE = re.compile(r"\s*[-\u2013\u2014|·:,(]\s*\w{0,10} ?\d+(?: \w{1,4} \d+)?\)?(?= [^\w\s]|$)")


class Site:
    def __init__(self, store: Store, gaps: Sequence[Gap]) -> None:
        self.store, self._gaps = store, gaps
        self.check = LinkCheck(store)
        self.graph, self.files, self.soft_404s = self.check.graph, self.check.files, self.check.soft_404s
        self.survey = Survey(store, self._is_audited)
        self.robots = engines.RobotsFiles(store)
        self._token = robots.product_token(store.meta.settings.get("user_agent", USER_AGENT))
        self.has_links = not store.meta.links_dropped
        self.base_url = built_site[1] if (built_site := store.meta.built_site) else None
        """Where the folder will be published, if the site is a folder."""

    @cached_property
    def reach(self) -> Reach:
        return Reach(self.store, self.graph, self._alias_ids())

    @cached_property
    def has_every_link(self) -> bool:
        """Whether the crawl went wherever links lead, so that a page it did not reach is an orphan."""
        is_cut = Reason.DEPTH in self.store.counts("skip")  # That is no gap, since the user asked for it.
        return self.has_links and not (self.hiding_gaps or is_cut) and self._has_seed_page()

    @cached_property
    def has_every_sitemap(self) -> bool:
        """A page that fails hides links, but no part of a sitemap. One that is still queued may be either."""
        is_waiting = self.hiding_gaps & {Code.UNFINISHED, Code.SET_ASIDE, Code.NETWORK_DOWN}
        return not is_waiting and all(sitemap.is_whole for sitemap in self.survey.sitemaps())

    @cached_property
    def hiding_gaps(self) -> set[str]:
        """The codes of the gaps that may hide links."""
        accepted = {Code.FAILED_PAGES} if known.accepts_a_failed_page(self.store) else set()
        return {gap.code for gap in self._gaps if gap.hides_links} | accepted

    @cached_property
    def in_sitemap(self) -> NDArray[np.bool_]:
        """By a URL's id."""
        links = (self.store.records.links(sitemap.id) for sitemap in self.survey.sitemaps())
        return self.reach.among(listed.fingerprints for listed in links)

    @cached_property
    def mapped_sites(self) -> set[str]:
        """The sites that a sitemap lists a page of."""
        pages = self.survey.audited() if self.in_sitemap.any() else ()
        return {urls.origin(page.url).site for page in pages if self.in_sitemap[page.id]}

    @cached_property
    def later_pages(self) -> set[int]:
        """The ids of the pages that continue a list, such as /blog/page/2/ after /blog/."""
        return {page.id for page in self.survey.audited() if self._continues_a_list(page)}

    @cached_property
    def noindex_sites(self) -> dict[str, HtmlPage]:
        """The sites of which every page is noindex, each with its first page."""
        firsts: dict[str, HtmlPage | None] = {}
        for page in self.survey.pages():
            if firsts.setdefault(site := urls.origin(page.url).site, page) and not self.why_noindex(page):
                firsts[site] = None
        return {site: page for site, page in firsts.items() if page}

    @cached_property
    def originals(self) -> dict[str, str]:
        """The URL of each copy of a page, with the page's own: its canonical URL, or else its shortest."""
        named = ((page.url, self.canonical_elsewhere(page)) for page in self.survey.with_other_canonical())
        found = {
            copy: page.url for copy, url in named if url and (page := self.page_at(urls.fingerprint(url)))
        }
        found = {copy: url for copy, url in found.items() if url not in found}
        for copies in self.survey.sharing_a_body():
            first, *others = [url for url in copies if url not in found] or copies[:1]
            found |= dict.fromkeys(others, first)
        return found

    def first_pages(self, having: str | None = None) -> Iterator[HtmlPage]:
        """The audited pages, less those that continue a list, which would only repeat its faults."""
        return (page for page in self.survey.audited(having) if page.id not in self.later_pages)

    def page_at(self, fingerprint: int) -> HtmlPage | None:
        return self.survey.page(self.graph.id_of(fingerprint))

    def is_behind_a_gap(self, fingerprint: int) -> bool:
        """Whether a gap may be why the crawl does not know what is at a URL."""
        record = self.store.records.get(self.graph.id_of(fingerprint) or 0)
        is_known = record and not record.is_shell and (record.is_success or record.status in (404, 410))
        return bool(self.hiding_gaps) and not is_known

    def is_own(self, url: str) -> bool:
        return self.store.sites.get(urls.origin(url).site) is not None

    def canonical_elsewhere(self, page: HtmlPage) -> str | None:
        """The canonical URL that a page names, unless that is the page itself, here or on another host."""
        url = (page.canonical or "").partition("#")[0]
        if not url or page.url in (url, page.canonical) or urls.fingerprint(url) == page.fingerprint:
            return None
        if self.base_url == folders.DEFAULT_BASE and not self.is_own(url):
            return None  # Without --base-url, the folder's own address looks like another site's.
        if self.canonical_host(page):
            url = moved_to(url, urls.origin(url), urls.origin(page.url))
            return None if urls.fingerprint(url) == page.fingerprint else page.canonical
        return None if self.base_url and file_of(url) == file_of(page.url) else url

    def canonical_host(self, page: HtmlPage) -> str | None:
        """The origin of a page's canonical URL, if that is on a site that is not crawled."""
        url = page.canonical
        if not url or self.base_url == folders.DEFAULT_BASE or self.is_own(url):
            return None
        origin = urls.origin(url)
        return None if origin.site == urls.origin(page.url).site else origin.url

    def is_indexable(self, page: HtmlPage) -> bool:
        is_hidden = (
            self.why_noindex(page) or self.robots.why_disallowed(page.url) or self.canonical_host(page)
        )
        return not (is_hidden or self._why_not_listed(page))

    def why_not_indexable(self, page: HtmlPage) -> str | None:
        return self._why_not_listed(page) or self.why_disallowed(page.url)

    def why_disallowed(self, url: str) -> str | None:
        disallowed = self.robots.why_disallowed
        return None if disallowed(f"{urls.origin(url).url}/") else disallowed(url)

    def why_hidden(self, page: HtmlPage) -> str | None:
        """Why the page is noindex, unless its whole site is."""
        why = self.why_noindex(page)
        return why if why and urls.origin(page.url).site not in self.noindex_sites else None

    def why_url_is_not_indexable(self, fingerprint: int) -> str | None:
        """None if it is indexable, or if only the crawl's own settings kept it from being fetched."""
        url_id = self.graph.id_of(fingerprint)
        if page := self.survey.page(url_id):
            return self.why_not_indexable(page)
        if record := self.store.records.get(url_id or 0):
            if record.redirect:
                return f"redirects to {record.redirect}"
            tags = record.robots_tag.split("\n") if record.robots_tag and not self.noindex_sites else ()
            if why := engines.why_noindex(tags):
                return why
        url = self.graph.url(fingerprint)
        return self.why_disallowed(url) if url and url.startswith(("http://", "https://")) else None

    def why_noindex(self, page: HtmlPage) -> str | None:
        tags = page.robots_tag.split("\n") if page.robots_tag else []
        if '"robots"' in (page.markup_json or ""):
            tags += page.markup.get("robots", ())
        if page.noindex and "noindex" not in robots.directives(tags, self._token):
            tags.append("noindex")  # From a meta tag, which only an audit keeps.
        return engines.why_noindex(tags) if tags else None

    def _why_not_listed(self, page: HtmlPage) -> str | None:
        """Why a search engine that has read the page would not list it."""
        if why := self.why_hidden(page):
            return why
        if canonical := self.canonical_elsewhere(page):
            return f"names {canonical} as canonical"
        if '"refresh"' in (page.markup_json or "") and (target := page.markup.get("refresh")):
            return f"refreshes to {target}"
        return "is a soft 404" if self.soft_404s.is_page(page) else None

    def _has_seed_page(self) -> bool:
        """A crawl that starts from a sitemap alone has no page to count clicks from."""
        return any(self.reach.click_depth(page.id) == 0 for page in self.survey.pages())

    def _continues_a_list(self, page: HtmlPage) -> bool:
        """It has the first page's names, or its title with a number added, as in "News - Page 2"."""
        url, is_marked = _PAGE_NUMBER.subn("", page.url)
        url = url if is_marked else _BARE_NUMBER.sub("", url)
        spellings = (url, url.removesuffix("/")) if url != page.url else ()
        for first in filter(None, (self.page_at(urls.fingerprint(first)) for first in spellings)):
            titles = page.title or "", first.title or ""
            cuts = (
                titles[0][: at.start()] + titles[0][at.end() :] for at in _NUMBER_IN_TITLE.finditer(titles[0])
            )
            if titles[1] in cuts or (is_marked and not _names(first).isdisjoint(_names(page))):
                return True
        return False

    def _is_audited(self, page: HtmlPage) -> bool:
        # Static hosts give 404.html for missing pages.
        if self.files.is_markdown or (self.base_url and page.url.endswith("/404.html")):
            return False
        return not (self.why_not_indexable(page) or page.url in self.files.aliases)

    def _alias_ids(self) -> Iterator[tuple[int, int]]:
        for addresses in self.files.aliases.items():
            alias, first = (self.graph.id_of(urls.fingerprint(url)) or 0 for url in addresses)
            yield alias, first


def _names(page: HtmlPage) -> set[str]:
    return set(filter(None, [page.title, page.description, page.markup.get("h1")]))
