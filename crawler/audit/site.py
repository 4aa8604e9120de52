"""A crawled site, as the rules read it. Each index is built when it is first needed."""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache

from ..model import Kind, Reason
from ..policy import urls
from ..store.database import Store
from ..store.reach import Reach
from ..store.survey import HtmlPage, Survey
from .broken import LinkCheck

_FILE_ENDING = re.compile(r"(?<=/)index\.html?$|\.html$")


class Site:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.check = LinkCheck(store)
        self.graph = self.check.graph
        self.survey = Survey(store, self._is_audited)
        self.texts = lru_cache(1)(self.graph.texts)
        self.has_links = not store.meta.links_dropped
        self.base_url = built_site[1] if (built_site := store.meta.built_site) else None
        """Where the folder will be published, if the site is a folder."""

    @cached_property
    def reach(self) -> Reach:
        return Reach(self.store, self.graph, self._aliases())

    @cached_property
    def has_every_link(self) -> bool:
        """Whether the crawl went wherever links lead, so that a page with none to it has none."""
        cut = self.store.counts("skip").keys() & {Reason.DEPTH, Reason.LIMIT, Reason.KNOWN}
        return self.has_links and self.store.is_finished() and not cut

    def page_at(self, fingerprint: int) -> HtmlPage | None:
        return self.survey.page(self.graph.id_of(fingerprint))

    def is_own(self, url: str) -> bool:
        return self.store.sites.get(urls.origin(url).site) is not None

    def canonical_elsewhere(self, page: HtmlPage) -> str | None:
        """The canonical URL that a page names, unless that is the page itself."""
        url = (page.canonical or page.url).partition("#")[0]
        if url == page.url or urls.fingerprint(url) == page.fingerprint:
            return None
        if self.base_url == "http://localhost/" and not self.is_own(url):
            return None  # Without --base-url, the folder's own address looks like another site's.
        return None if self.base_url and _file(url) == _file(page.url) else url

    def why_not_indexable(self, page: HtmlPage) -> str | None:
        if page.noindex:
            return "is marked noindex"
        if canonical := self.canonical_elsewhere(page):
            return f"names {canonical} as canonical"
        return None

    def why_url_is_not_indexable(self, fingerprint: int) -> str | None:
        """None if it is, and if it was not fetched for a reason that is ours alone."""
        url_id = self.graph.id_of(fingerprint)
        if page := self.survey.page(url_id):
            return self.why_not_indexable(page)
        if record := self.store.records.get(url_id or 0):
            if record.redirect:
                return f"redirects to {record.redirect}"
            return "is marked noindex" if record.noindex and record.kind != Kind.CHECK else None
        skip = self.store.skips.get(fingerprint)
        return "is disallowed by robots.txt" if skip and skip.reason == Reason.ROBOTS else None

    def _is_audited(self, page: HtmlPage) -> bool:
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


def _file(url: str) -> str:
    """What the URLs for one file of a folder have in common."""
    return _FILE_ENDING.sub("", url.partition("?")[0])
