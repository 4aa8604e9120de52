"""A crawled site, as the rules read it. Each index is built when it is first needed."""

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
from . import engines
from .reach import Reach

_PAGE_NUMBER = re.compile(r"(?<=/)page/?\d+/?$|[?&](?:page|paged|pg)=\d+$|(?<=[?&])(?:page|paged|pg)=\d+&")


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
        return {gap.code for gap in self._gaps if gap.hides_links}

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
        """The canonical URL that a page names, unless that is the page itself."""
        url = (page.canonical or "").partition("#")[0]
        if not url or page.url in (url, page.canonical) or urls.fingerprint(url) == page.fingerprint:
            return None
        if self.base_url == folders.DEFAULT_BASE and not self.is_own(url):
            return None  # Without --base-url, the folder's own address looks like another site's.
        return None if self.base_url and file_of(url) == file_of(page.url) else url

    def why_not_indexable(self, page: HtmlPage) -> str | None:
        return self._why_not_listed(page) or self.robots.why_disallowed(page.url)

    def why_url_is_not_indexable(self, fingerprint: int) -> str | None:
        """None if it is indexable, or if only the crawl's own settings kept it from being fetched."""
        url_id = self.graph.id_of(fingerprint)
        if page := self.survey.page(url_id):
            return self.why_not_indexable(page)
        if record := self.store.records.get(url_id or 0):
            if record.redirect:
                return f"redirects to {record.redirect}"
            if record.robots_tag and (why := engines.why_noindex(record.robots_tag.split("\n"))):
                return why
        url = self.graph.url(fingerprint)
        return self.robots.why_disallowed(url) if url and url.startswith(("http://", "https://")) else None

    def why_noindex(self, page: HtmlPage) -> str | None:
        tags = page.robots_tag.split("\n") if page.robots_tag else []
        if '"robots"' in (page.markup_json or ""):
            tags += page.markup.get("robots", ())
        if page.noindex and "noindex" not in robots.directives(tags, self._token):
            tags.append("noindex")  # From a meta tag, which only an audit keeps.
        return engines.why_noindex(tags) if tags else None

    def _why_not_listed(self, page: HtmlPage) -> str | None:
        """Why a search engine that has read the page would not list it."""
        if why := self.why_noindex(page):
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
        url, numbers = _PAGE_NUMBER.subn("", page.url)
        spellings = (url, url.removesuffix("/")) if numbers else ()
        firsts = filter(None, (self.page_at(urls.fingerprint(first)) for first in spellings))
        return any(not _names(first).isdisjoint(_names(page)) for first in firsts)

    def _is_audited(self, page: HtmlPage) -> bool:
        if self.base_url and page.url.endswith("/404.html"):  # Static hosts give it for missing pages.
            return False
        # A staging site closes all of itself to search engines, and is audited as it will be published.
        disallowed = self.robots.why_disallowed
        is_closed = disallowed(page.url) and not disallowed(f"{urls.origin(page.url).url}/")
        return not (is_closed or self._why_not_listed(page) or page.url in self.files.aliases)

    def _alias_ids(self) -> Iterator[tuple[int, int]]:
        for addresses in self.files.aliases.items():
            alias, first = (self.graph.id_of(urls.fingerprint(url)) or 0 for url in addresses)
            yield alias, first


def _names(page: HtmlPage) -> set[str]:
    return set(filter(None, [page.title, page.description, page.markup.get("h1")]))
