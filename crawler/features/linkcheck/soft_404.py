"""Pages that are missing, though their site does not say so with a status."""

import re
from collections.abc import Iterator
from functools import lru_cache

from ...core import urls
from ...store.database import Store
from ...store.graph import Graph
from . import probes_table, survey
from .probe import NAME
from .results import PageSignals
from .survey import HtmlPage, Survey

_NOT_FOUND = re.compile(r"\b404\b|not found", re.IGNORECASE)
# Paths that show the home page, or redirect to it, on purpose.
_HOME = re.compile(
    r"(/[a-z]{2}(-\w\w)?)?/?((index|default|home|start)(\.\w+)?|(log|sign)-?out)?/?", re.IGNORECASE
)
_LOGIN = re.compile(r"(log|sign)[-_]?(in|on)|auth|sso", re.IGNORECASE)
_NEVER_HTML = re.compile(
    r"\.(avif|css|gif|ico|jpe?g|m?js|mp[34]|png|svg|web[mp]|woff2?)(\?|$)", re.IGNORECASE
)
_FEW_WORDS = 50


class Soft404s:
    def __init__(self, store: Store, graph: Graph) -> None:
        self._store, self._graph, self._survey = store, graph, Survey(store)
        self.answer = lru_cache(1000)(self._answer)

    def find(self) -> Iterator[tuple[int, str, int]]:
        """The fingerprint, the URL and the status of each."""
        if not probes_table.any_exists(self._store):
            return
        yield from ((page.fingerprint, page.url, 200) for page in self._survey.pages() if self.is_page(page))
        for fingerprint in filter(self._is_redirect, self._graph.redirects()):
            yield fingerprint, *self._graph.hop(fingerprint)[:2]
        for fingerprint, url in survey.assets_with_html(self._store):
            answer = probes_table.answer(self._store, urls.origin(url).site)
            if answer and answer.status == 200 and _NEVER_HTML.search(url):
                yield fingerprint, url, 200

    def is_page(self, page: HtmlPage) -> bool:
        answer = self.answer(urls.origin(page.url).site)
        if not (answer and answer.markup and page.markup_json) or _HOME.fullmatch(_path(page.url)):
            return False
        markup = page.markup
        # An error page may differ from one request to the next, by its suggestions.
        names = page.title, markup.get("h1")
        if names == (answer.title, answer.markup.get("h1")) and _NOT_FOUND.search(f"{names}"):
            return True
        # The hash leaves numbers out, and yet "Order 7" is another page than "Order 8".
        is_titled_alike = page.title == answer.title or NAME in (answer.title or "").lower()
        is_same = "text_hash" in markup and markup["text_hash"] == answer.markup.get("text_hash")
        # It also leaves out the URL's last word, which a fixed error page may happen to contain.
        is_same |= page.digest is not None and page.digest == answer.digest
        return is_titled_alike and is_same and not (self._is_seed(page.id) or self._is_login(page.id))

    def _is_redirect(self, fingerprint: int) -> bool:
        """Whether a URL redirects to where the site sends those that it does not know."""
        url, _, target = self._graph.hop(fingerprint)
        answer = self.answer(urls.origin(url).site)
        if not (answer and answer.redirect) or urls.key(answer.redirect) != urls.key(target):
            return False
        path = _path(url)
        is_respelled = path.rstrip("/").lower() == _path(target).rstrip("/").lower()
        is_meant = is_respelled or _HOME.fullmatch(path) or _LOGIN.search(f"{path} {target}")
        url_id, end_id = map(self._graph.id_of, (fingerprint, self._graph.chain(fingerprint)[-1]))
        return not (
            is_meant or self._is_seed(url_id) or (self._is_login(end_id) and not self._is_seed(end_id))
        )

    def _answer(self, site: str) -> probes_table.Answer | None:
        """None if it is of no use: the request failed, or every URL gives the same app shell."""
        answer = probes_table.answer(self._store, site)
        if answer is None or answer.status is None or answer.status == 429 or answer.status >= 500:
            return None
        return None if self._is_shell(answer.markup) else answer

    def _is_shell(self, markup: PageSignals) -> bool:
        if not markup.get("has_scripts") or markup.get("words", 0) >= _FEW_WORDS:
            return False
        return not markup.get("words") or self._survey.has_seed_with(markup.get("text_hash"))

    def _is_login(self, url_id: int | None) -> bool:
        """A site that shows its login form for every URL has hidden its pages, and not lost them."""
        record = self._store.records.get(url_id or 0)
        return bool(record and record.has_password_field and not _NOT_FOUND.search(record.title or ""))

    def _is_seed(self, url_id: int | None) -> bool:
        return url_id is not None and self._store.urls.get(url_id).depth == 0


def _path(url: str) -> str:
    return urls.target(urls.key(url))
