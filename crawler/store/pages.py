"""Pages as the crawler saw them: each record with its stored body, or with its rendered DOM."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, Self

from ..core import formats, headers
from ..core.compression import DamagedBodyError
from ..core.model import Format, Kind, Response
from .database import Store
from .responses import Responses, StoredResponse

ANSWERED = f"records.kind IN ({Kind.PAGE}, {Kind.SEED}) AND status BETWEEN 200 AND 299"
"""The records of pages, as against assets, sitemaps and links that were only checked, that answered 2xx."""
MAY_BE_HTML = "coalesce(content_type, 'text/html') IN ('text/html', 'application/xhtml+xml')"
_COLUMNS = "id, fingerprint, url, title, fetched_at, digest, rendered, bytes"


class StoredPage(NamedTuple):
    id: int
    fingerprint: int
    url: str
    title: str | None
    fetched_at: float
    digest: int | None
    rendered: bool
    bytes: int


class MissingBodyError(Exception):
    """It was never stored, or is damaged."""


class StoredPages:
    def __init__(self, store: Store, responses: Responses) -> None:
        self.store, self._responses = store, responses

    @classmethod
    @contextmanager
    def of(cls, store: Store) -> Iterator[Self]:
        with Responses.reading(store.path.parent, store.meta.created_at) as responses:
            yield cls(store, responses)

    def where(self, condition: str, *values: object) -> Iterator[StoredPage]:
        query = (
            f"SELECT {_COLUMNS} FROM records CROSS JOIN urls USING (id) WHERE {condition} ORDER BY sequence"
        )
        return map(StoredPage._make, self.store.db.execute(query, values))

    def get(self, url_id: int) -> StoredPage | None:
        return next(self.where("id = ?", url_id), None)

    def response(self, page: StoredPage) -> Response:
        """Raises MissingBodyError."""
        try:
            stored = self._stored(page)
            if not page.rendered:
                return stored.response()
            response = stored.original.response
            media = formats.media_type(headers.content_type(response.headers)) or "text/html"
            as_utf8 = {**response.headers, "content-type": f"{media}; charset=utf-8"}
            return response._replace(body=stored.dom(), headers=as_utf8, format=Format.HTML)
        except DamagedBodyError:
            raise MissingBodyError(f"the stored body of {page.url} is damaged") from None

    def _stored(self, page: StoredPage) -> StoredResponse:
        """The very one that the record was made from. Behind a wall, that is an earlier crawl's."""
        stored = self._responses.get(page.fingerprint)
        if stored and _is_source(stored, page):
            return stored
        for crawl in self._responses.others():
            if (stored := self._responses.get(page.fingerprint, crawl)) and _is_source(stored, page):
                return stored
        raise MissingBodyError(f"{page.url} has no stored body")


def _is_source(stored: StoredResponse, page: StoredPage) -> bool:
    response = stored.original.response
    if page.rendered and not stored.original.dom:
        return False
    return response.started_at == page.fetched_at or (
        page.digest is not None and response.digest == page.digest
    )


def keeps_bodies(store: Store) -> bool:
    return bool(store.meta.settings.get("bodies", True))


def stand_ins(store: Store) -> set[int]:
    """The fingerprints of the pages for which a refresh has found a maintenance page or a login form."""
    if not (marked := store.meta.stand_ins):
        return set()
    query = (
        "SELECT fingerprint, fetched_at, digest, has_password_field FROM records JOIN urls USING (id) "
        "WHERE fingerprint IN (SELECT value FROM json_each(?))"
    )
    answers = {fingerprint: answer for fingerprint, *answer in marked}
    return {  # One that has been fetched again may be the real page.
        page
        for page, fetched_at, digest, asks_for_password in store.db.execute(query, (json.dumps([*answers]),))
        if asks_for_password or fetched_at == answers[page][0] or digest == answers[page][1]
    }
