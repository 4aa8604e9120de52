"""The record of each request, in the order in which they were committed."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from ..model import Facts, Kind, Links, Page
from .urls import Url


class Record(NamedTuple):
    id: int
    host: int
    kind: int
    depth: int
    status: int | None
    error: str | None
    error_detail: str | None
    redirect: str | None
    content_type: str | None
    bytes: int
    truncated: bool
    title: str | None
    description: str | None
    canonical: str | None
    language: str | None
    noindex: bool
    digest: int | None
    not_modified: bool
    etag: str | None
    last_modified: str | None
    fetched_at: float
    elapsed_ms: float
    worker: str | None


_INSERT = (
    f"INSERT INTO records (sequence, {', '.join(Record._fields)}) VALUES (?{', ?' * len(Record._fields)})"
)
_COLUMNS = ", ".join(f"records.{name}" for name in Record._fields)
_JOINED = {
    "url": "urls.url",
    "parent": "(SELECT url FROM urls AS parents WHERE parents.id = urls.parent)",
    "duplicate_of": "(SELECT url FROM bodies JOIN urls AS firsts USING (id) "
    "WHERE bodies.digest = records.digest AND bodies.id != records.id)",
    "content": "extras.content",
    "fields": "extras.fields",
}
_PAGE_FIELDS = list(Page.__dataclass_fields__)
_PAGES = (
    f"SELECT records.sequence, {', '.join(_JOINED.get(name, f'records.{name}') for name in _PAGE_FIELDS)} "
    "FROM records JOIN urls USING (id) LEFT JOIN extras USING (sequence)"
)
FAILED = "(error IS NOT NULL OR status = 429 OR status >= 500)"


def rfc3339(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


class Records:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def last_sequence(self) -> int:
        row = self._db.execute("SELECT seq FROM sqlite_sequence WHERE name = 'records'").fetchone()
        return row[0] if row else 0

    def add(self, settled: Sequence[tuple[Record, Facts]], keep_links: bool) -> None:
        records, bodies, links, extras = [], [], [], []
        for sequence, (record, facts) in enumerate(settled, self.last_sequence() + 1):
            records.append((sequence, *record))
            if record.digest is not None and record.bytes and not record.truncated:
                bodies.append((record.digest, record.id))
            if keep_links and facts.links.kinds:
                links.append((sequence, facts.links.fingerprints, facts.links.kinds))
            parts = facts.anchors, facts.fragments, facts.fields
            if facts.content is not None or parts != (None, None, None):
                as_json = (None if part is None else json.dumps(part) for part in parts)
                extras.append((sequence, *as_json, facts.content))
        self._db.executemany(_INSERT, records)
        self._db.executemany("INSERT OR IGNORE INTO bodies VALUES (?, ?)", bodies)
        self._db.executemany("INSERT INTO links VALUES (?, ?, ?)", links)
        self._db.executemany("INSERT INTO extras VALUES (?, ?, ?, ?, ?)", extras)

    def remove(self, url_id: int) -> bool:
        return self._db.execute("DELETE FROM records WHERE id = ?", (url_id,)).rowcount > 0

    def pages(self, after: int = 0, limit: int = -1) -> Iterator[tuple[int, Page]]:
        """Later records, each with its sequence number."""
        rows = self._db.execute(f"{_PAGES} WHERE records.sequence > ? ORDER BY 1 LIMIT ?", (after, limit))
        return ((row[0], _page(row)) for row in rows)

    def page(self, url_id: int) -> Page | None:
        row = self._db.execute(f"{_PAGES} WHERE records.id = ?", (url_id,)).fetchone()
        return _page(row) if row else None

    def get(self, url_id: int) -> Record | None:
        row = self._db.execute(f"SELECT {_COLUMNS} FROM records WHERE id = ?", (url_id,)).fetchone()
        return Record(*row) if row else None

    def with_urls(self) -> Iterator[tuple[Url, Record]]:
        rows = self._db.execute(
            f"SELECT urls.*, {_COLUMNS} FROM records JOIN urls USING (id) ORDER BY sequence"
        )
        return ((Url(*row[: len(Url._fields)]), Record(*row[len(Url._fields) :])) for row in rows)

    def document(self, url_id: int) -> tuple[int, Facts]:
        """A record's sequence number and its bulky parts. The links come without their URLs."""
        sequence, fingerprints, kinds, content, *as_json = self._db.execute(
            "SELECT sequence, fingerprints, kinds, content, fields, anchors, fragments FROM records "
            "LEFT JOIN links USING (sequence) LEFT JOIN extras USING (sequence) WHERE id = ?",
            (url_id,),
        ).fetchone()
        fields, anchors, fragments = (text and json.loads(text) for text in as_json)
        links = Links("", fingerprints or b"", kinds or b"")
        return sequence, Facts(links, content=content, fields=fields, anchors=anchors, fragments=fragments)

    def has_links(self, url_id: int) -> bool:
        query = "SELECT 1 FROM records JOIN links USING (sequence) WHERE id = ?"
        return self._db.execute(query, (url_id,)).fetchone() is not None

    def fetched_fingerprints(self) -> Iterator[int]:
        query = f"SELECT fingerprint FROM records JOIN urls USING (id) WHERE records.kind != {Kind.CHECK}"
        return (fingerprint for (fingerprint,) in self._db.execute(f"{query} AND NOT {FAILED}"))

    def failed(self, size: int) -> Iterator[list[Url]]:
        """The URLs that ended in an error, a 429 or a 5xx."""
        return self._batches(FAILED, size)

    def refused(self, size: int) -> Iterator[list[Url]]:
        return self._batches("status IN (401, 403, 407)", size)

    def checks(self, size: int) -> Iterator[list[Url]]:
        return self._batches(f"records.kind = {Kind.CHECK}", size)

    def _batches(self, condition: str, size: int) -> Iterator[list[Url]]:
        query = (
            f"SELECT sequence, urls.* FROM records JOIN urls USING (id) WHERE sequence > ? AND {condition}"
        )
        after = 0
        while rows := self._db.execute(f"{query} ORDER BY 1 LIMIT ?", (after, size)).fetchall():
            after = rows[-1][0]
            yield [Url(*row[1:]) for row in rows]


def _page(row: tuple[Any, ...]) -> Page:
    values = dict(zip(_PAGE_FIELDS, row[1:], strict=True))
    for name in ("truncated", "noindex", "not_modified"):
        values[name] = bool(values[name])
    values["fetched_at"] = rfc3339(values["fetched_at"])
    values["fields"] = values["fields"] and json.loads(values["fields"])
    return Page(**values)
