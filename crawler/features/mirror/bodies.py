"""Where the mirror finds a record's body: among the arrivals, in the stored responses, or in the archive."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ...core import formats, headers
from ...core.model import Format, Kind
from ...store.database import Store
from ...store.folder import StateFolder
from ...store.pages import MissingBodyError, StoredPage, StoredPages, stand_ins
from ..warc.bodies import ArchivedBodies
from .arrivals import MIRRORED, Arrivals, is_stored_whole, version

_GETS = f"records.kind != {Kind.CHECK} AND json_extract(request, '$.method') IS NULL"
# A URL that can keep its name as it is goes first.
_FETCHED = f"""
    SELECT id, content_type, bytes, truncated FROM records JOIN urls USING (id)
    WHERE status IN {MIRRORED} AND {_GETS} AND coalesce(error, '') IN ('', 'handler', 'too_complex')
    ORDER BY url NOT LIKE '%.html', url
"""
MOVED_OR_GONE = f"""
    SELECT url, redirect, status IN (301, 308, 404, 410) FROM records JOIN urls USING (id)
    WHERE (redirect NOT NULL OR status IN (404, 410)) AND {_GETS}
"""


class Fetched(NamedTuple):
    page: StoredPage
    media: str
    version: str
    is_cut: bool

    @property
    def has_links(self) -> bool:
        return formats.is_html(self.media) or self.media == "text/css"


class Body(NamedTuple):
    content_type: str
    source: Path | Iterable[bytes]
    is_whole: bool = True

    def read(self) -> bytes:
        return self.source.read_bytes() if isinstance(self.source, Path) else b"".join(self.source)


class Bodies:
    def __init__(self, pages: StoredPages, folder: StateFolder, arrivals: Arrivals) -> None:
        self._pages, self._folder, self._arrivals = pages, folder, arrivals
        self._store: Store = pages.store
        self._stand_ins = stand_ins(pages.store)

    def fetched(self) -> Iterable[Fetched]:
        for url_id, media, size, is_cut in self._store.db.execute(_FETCHED):
            page = self._pages.get(url_id)
            assert page
            if page.fingerprint not in self._stand_ins:
                yield Fetched(page, media or self._sniffed(page), version(page.digest, size), is_cut)

    def of(self, fetched: Fetched) -> Body | None:
        """Of a body that was cut, only a page's is of any use."""
        page, stored = fetched.page, None
        with suppress(MissingBodyError):
            stored = self._pages.response(page)
        content_type = headers.content_type(stored.headers) if stored else fetched.media
        if stored and (is_stored_whole(stored) or page.rendered):
            return Body(content_type, [stored.body])
        if (arrived := self._arrivals.path(page.url, fetched.version)).exists():
            return Body(content_type, arrived)
        if self._archive and (archived := self._archive.get(page.url, page.fetched_at)):
            return Body(*archived)
        return Body(content_type, [stored.body], False) if stored and stored.format == Format.HTML else None

    @cached_property
    def _archive(self) -> ArchivedBodies | None:
        return ArchivedBodies(self._folder) if self._store.meta.settings.get("warc") else None

    def _sniffed(self, page: StoredPage) -> str:
        with suppress(MissingBodyError):
            if self._pages.response(page).format == Format.HTML:
                return "text/html"
        return "application/octet-stream"
