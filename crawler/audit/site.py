"""A crawled site, as the rules read it. Each index is built when it is first needed."""

import re
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..model import Kind, Reason
from ..policy import folders, urls
from ..store import queries
from ..store.database import Store
from ..store.reach import Reach
from ..store.survey import HtmlPage, Survey
from .broken import LinkCheck
from .soft_404 import Soft404s

_FILE_ENDING = re.compile(r"(?<=/)index\.html?$|\.html$")
_PAGE_NUMBER = re.compile(r"(?<=/)page/?\d+/?$|[?&](?:page|paged|pg)=\d+$|(?<=[?&])(?:page|paged|pg)=\d+&")


class Site:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.check = LinkCheck(store)
        self.graph = self.check.graph
        self.survey = Survey(store, self._is_audited)
        self.soft_404s = Soft404s(store, self.graph, self.survey)
        self.has_links = not store.meta.links_dropped
        self.base_url = built_site[1] if (built_site := store.meta.built_site) else None
        """Where the folder will be published, if the site is a folder."""

    @cached_property
    def reach(self) -> Reach:
        return Reach(self.store, self.graph, self._aliases())

    @cached_property
    def has_every_link(self) -> bool:
        """Whether the crawl went wherever links lead, so that a page it did not reach is an orphan."""
        cut = self.store.counts("skip").keys() & {Reason.DEPTH, Reason.LIMIT, Reason.KNOWN}
        return (
            self.has_links
            and self.store.is_finished()
            and not (cut or queries.partly_read(self.store))
            and self._has_seed_page()
        )

    @cached_property
    def in_sitemap(self) -> NDArray[np.bool_]:
        """By a URL's id."""
        return self.reach.among(self.store.records.links(it.id).fingerprints for it in self.survey.sitemaps())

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

    def is_own(self, url: str) -> bool:
        return self.store.sites.get(urls.origin(url).site) is not None

    def canonical_elsewhere(self, page: HtmlPage) -> str | None:
        """The canonical URL that a page names, unless that is the page itself."""
        url = (page.canonical or "").partition("#")[0]
        if not url or page.url in (url, page.canonical) or urls.fingerprint(url) == page.fingerprint:
            return None
        if self.base_url == folders.DEFAULT_BASE and not self.is_own(url):
            return None  # Without --base-url, the folder's own address looks like another site's.
        return None if self.base_url and _file(url) == _file(page.url) else url

    def why_not_indexable(self, page: HtmlPage) -> str | None:
        if page.noindex:
            return "is marked noindex"
        if canonical := self.canonical_elsewhere(page):
            return f"names {canonical} as canonical"
        if '"refresh"' in (page.markup_json or "") and (target := page.markup.get("refresh")):
            return f"refreshes to {target}"
        return "is a soft 404" if self.soft_404s.is_page(page) else None

    def why_url_is_not_indexable(self, fingerprint: int) -> str | None:
        """None if it is indexable, or if only the crawl's own settings kept it from being fetched."""
        url_id = self.graph.id_of(fingerprint)
        if page := self.survey.page(url_id):
            return self.why_not_indexable(page)
        if record := self.store.records.get(url_id or 0):
            if record.redirect:
                return f"redirects to {record.redirect}"
            return "is marked noindex" if record.noindex and record.kind != Kind.CHECK else None
        skip = self.store.skips.get(fingerprint)
        return "is disallowed by robots.txt" if skip and skip.reason == Reason.ROBOTS else None

    def _has_seed_page(self) -> bool:
        """A crawl that starts from a sitemap alone has no page to count clicks from."""
        return any(self.reach.click_depth(page.id) == 0 for page in self.survey.pages())

    def _continues_a_list(self, page: HtmlPage) -> bool:
        url, numbers = _PAGE_NUMBER.subn("", page.url)
        spellings = (url, url.removesuffix("/")) if numbers else ()
        firsts = filter(None, (self.page_at(urls.fingerprint(it)) for it in spellings))
        return any(not _names(first).isdisjoint(_names(page)) for first in firsts)

    def _is_audited(self, page: HtmlPage) -> bool:
        if self.base_url and page.url.endswith("/404.html"):  # Static hosts give it for missing pages.
            return False
        return not self.why_not_indexable(page) and self._first_spelling(page) == page.id

    def _first_spelling(self, page: HtmlPage) -> int:
        """The id of the first URL for a folder's file, which may be linked as /a/ and as /a/index.html."""
        if not self.base_url:
            return page.id
        file = _file(page.url)
        endings = ("", "index.html", "index.htm") if file.endswith("/") else ("", ".html")
        others = (self.page_at(urls.fingerprint(file + ending)) for ending in endings)
        return min([page.id, *(it.id for it in others if it and it.digest == page.digest)])

    def _aliases(self) -> Iterator[tuple[int, int]]:
        for page in self.survey.pages() if self.base_url else ():
            yield page.id, self._first_spelling(page)


def _names(page: HtmlPage) -> set[str]:
    return set(filter(None, [page.title, page.description, page.markup.get("h1")]))


def _file(url: str) -> str:
    """The URL less its query and its ending, so that /a.html and /a, or /b/index.html and /b/, match."""
    return _FILE_ENDING.sub("", url.partition("?")[0])
