"""The record of each request, in the order in which they were committed."""

import json
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

from ..core import formats, headers
from ..core.model import Entry, Error, Kind, Links
from ..core.results import Outcome, Page, ParseResult
from ..core.tables import Table
from .items import Items
from .schema import Schema
from .urls import PARENT_URL, Url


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
    robots_tag: str | None
    has_password_field: bool
    # Each of these is a feature's `RecordResult`.
    is_shell: bool = False
    rendered: bool = False
    published: str | None = None
    author: str | None = None
    content_hash: str | None = None

    @property
    def is_success(self) -> bool:
        return self.status is not None and 200 <= self.status < 300


class Completed(NamedTuple):
    """What a record is made from."""

    host: int
    entry: Entry
    kind: int
    """What the URL has turned out to be."""
    outcome: Outcome
    redirect: str | None

    def record(self) -> Record:
        host, entry, kind, (response, parsed, worker), redirect = self
        values = (
            *(entry.id, host, Kind.PAGE if kind == Kind.REQUEST else kind),
            *(entry.request.depth, response.status),
            Error.TOO_COMPLEX if parsed.failure else response.error,
            parsed.failure or response.detail or parsed.remark,
            redirect,
            formats.media_type(headers.content_type(response.headers)),
            *(response.size, response.truncated or parsed.cut),
            *(parsed.title, parsed.description, parsed.canonical, parsed.language, parsed.noindex),
            *(response.digest, response.not_modified),
            headers.storable(response.headers, "etag"),
            headers.storable(response.headers, "last-modified"),
            response.started_at or time.time(),
            round(response.elapsed * 1000, 2),
            worker,
            response.headers.get("x-robots-tag", "")[:1000] or None,
            parsed.has_password_field,
            *map(parsed.results.get, Record._field_defaults, Record._field_defaults.values()),
        )
        return Record._make(values)


_INSERT = (
    f"INSERT INTO records (sequence, {', '.join(Record._fields)}) VALUES (?{', ?' * len(Record._fields)})"
)
_COLUMNS = ", ".join(f"records.{name}" for name in Record._fields)
_JOINED = {
    "url": "urls.url",
    "parent": PARENT_URL.format("urls.parent"),
    "duplicate_of": "(SELECT url FROM bodies JOIN urls AS firsts USING (id) "
    "WHERE bodies.digest = records.digest AND bodies.id != records.id)",
}
_PAGE_FIELDS = list(Page.__dataclass_fields__)
_BOOLEANS = [name for name, field in Page.__dataclass_fields__.items() if field.type is bool]

ANSWERED = "status IS NOT NULL"
FAILED = "(error IS NOT NULL OR status IN (408, 425, 429) OR status >= 500)"
CUT = "truncated"
DENIED = "status IN (401, 403, 407)"
HIDDEN = "status IN (401, 403, 404, 407)"
"""How sites answer for a private page once a session has ended."""
CHECKED = f"records.kind = {Kind.CHECK}"
REDIRECTS = "redirect IS NOT NULL"
MOVED_SEEDS = "records.depth = 0 AND redirect IS NOT NULL"
LINKED_PAGES = f"records.kind = {Kind.PAGE} AND records.depth > 0 AND status BETWEEN 200 AND 299"


def was_accepted(url: Url, record: Record) -> bool:
    """A handler has asked for this status, and has dealt with it."""
    return record.error is None and record.status in url.as_request().accept


def rfc3339(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


class Records:
    def __init__(self, db: sqlite3.Connection, schema: Schema) -> None:
        self._db, self.results = db, schema.results
        selects = {name: result.select() for name, result in schema.results.items()}
        self._results_query = f"SELECT {', '.join(['sequence', *selects.values()])} FROM records WHERE id = ?"
        columns = _JOINED | selects | schema.page_fields
        fields = ", ".join(columns.get(name, f"records.{name}") for name in _PAGE_FIELDS)
        self._pages_query = f"SELECT records.sequence, {fields} FROM records JOIN urls USING (id)"

    def last_sequence(self) -> int:
        # Reading format 1 makes a temporary table of this name too.
        row = self._db.execute("SELECT seq FROM main.sqlite_sequence WHERE name = 'records'").fetchone()
        return row[0] if row else 0

    def add(self, records: Iterable[tuple[Record, ParseResult]], keep_links: bool = True) -> None:
        rows, bodies, links, items = [], [], [], []
        values = defaultdict(list)
        for sequence, (record, parsed) in enumerate(records, self.last_sequence() + 1):
            rows.append((sequence, *record))
            is_whole = record.bytes and not record.truncated and record.kind != Kind.CHECK
            if is_whole and record.digest is not None:
                bodies.append((record.digest, record.id))
            if keep_links and parsed.links.kinds:
                links.append((sequence, parsed.links.fingerprints, parsed.links.kinds))
            items += [(record.id, item) for item in parsed.items]
            for name, value in parsed.results.items():
                if result := self.results.get(name):
                    values[name].append((sequence, record.id, result.encode(value)))
        self._db.executemany(_INSERT, rows)
        self._db.executemany("INSERT INTO items (id, item) VALUES (?, ?)", items)
        self._db.executemany("INSERT OR IGNORE INTO bodies VALUES (?, ?)", bodies)
        self._db.executemany("INSERT INTO links VALUES (?, ?, ?)", links)
        for name, result in self.results.items():
            if name in values:
                result.save(self._db, values[name])

    def remove(self, url_id: int) -> None:
        self._db.execute("DELETE FROM records WHERE id = ?", (url_id,))

    def set_depth(self, url_id: int, depth: int) -> None:
        self._db.execute("UPDATE records SET depth = ? WHERE id = ?", (depth, url_id))

    def pages(self, after: int = 0, limit: int = -1) -> Iterator[tuple[int, Page]]:
        """Later records, each with its sequence number."""
        rows = self._db.execute(
            f"{self._pages_query} WHERE records.sequence > ? ORDER BY 1 LIMIT ?", (after, limit)
        )
        return ((row[0], _page(row)) for row in rows)

    def page(self, url_id: int) -> Page | None:
        row = self._db.execute(f"{self._pages_query} WHERE records.id = ?", (url_id,)).fetchone()
        return _page(row) if row else None

    def get(self, url_id: int) -> Record | None:
        row = self._db.execute(f"SELECT {_COLUMNS} FROM records WHERE id = ?", (url_id,)).fetchone()
        return Record(*row) if row else None

    def with_urls(self) -> Iterator[tuple[Url, Record]]:
        rows = self._db.execute(
            f"SELECT urls.*, {_COLUMNS} FROM records JOIN urls USING (id) ORDER BY sequence"
        )
        return ((Url(*row[: len(Url._fields)]), Record(*row[len(Url._fields) :])) for row in rows)

    def parsed(self, record: Record) -> tuple[int, ParseResult]:
        """A record's sequence number and what was parsed. The links come without their URLs."""
        sequence, *values = self._db.execute(self._results_query, (record.id,)).fetchone()
        stored = zip(self.results.values(), values, strict=True)
        return sequence, ParseResult(
            self.links(record.id),
            title=record.title,
            description=record.description,
            canonical=record.canonical,
            language=record.language,
            noindex=record.noindex,
            has_password_field=record.has_password_field,
            is_sitemap=record.kind == Kind.SITEMAP,
            items=Items(self._db).of(record.id),
            results={result.name: result.decode(value) for result, value in stored if value is not None},
        )

    def with_results(self, pages: Table) -> Table:
        """The table of all pages, with a column for each result that asks for one, if some record has it."""
        has = "SELECT 1 FROM records WHERE {} NOT NULL"
        exported = (result for result in self.results.values() if result.export_as)
        shown = [result for result in exported if self._db.execute(has.format(result.select())).fetchone()]
        if not shown:
            return pages
        query = f"SELECT {', '.join(result.select() for result in shown)} FROM records ORDER BY sequence"
        rows = (
            row | {result.name: result.decode(value) for result, value in zip(shown, values, strict=True)}
            for row, values in zip(pages.rows, self._db.execute(query), strict=True)
        )
        return Table({**pages.columns, **{result.name: result.export_as for result in shown}}, rows)

    def links(self, url_id: int) -> Links:
        """Each URL is empty: only fingerprints are stored."""
        query = "SELECT fingerprints, kinds FROM records JOIN links USING (sequence) WHERE id = ?"
        fingerprints, kinds = self._db.execute(query, (url_id,)).fetchone() or (b"", b"")
        return Links("\n" * (len(kinds) - 1), fingerprints, kinds)

    def sitemaps_among(self, url_ids: Iterable[int]) -> list[int]:
        query = (
            f"SELECT id FROM records WHERE id IN (SELECT value FROM json_each(?)) AND kind = {Kind.SITEMAP}"
        )
        return [url_id for (url_id,) in self._db.execute(query, (json.dumps(list(url_ids)),))]

    def has_links(self, url_id: int) -> bool:
        query = "SELECT 1 FROM records JOIN links USING (sequence) WHERE id = ?"
        return self._db.execute(query, (url_id,)).fetchone() is not None

    def has_unread(self, media: str, detail: str | None) -> bool:
        """Whether a page of this type, and with this detail, has given no content."""
        query = (
            "SELECT 1 FROM records WHERE content_type = ? AND error_detail IS ? AND content_hash IS NULL "
            f"AND status = 200 AND kind IN ({Kind.PAGE}, {Kind.SEED})"
        )
        return self._db.execute(query, (media, detail)).fetchone() is not None

    def fetched_fingerprints(self) -> Iterator[int]:
        query = f"SELECT fingerprint FROM records JOIN urls USING (id) WHERE records.kind != {Kind.CHECK}"
        return (fingerprint for (fingerprint,) in self._db.execute(f"{query} AND NOT {FAILED}"))

    def batches(
        self, condition: str, size: int, up_to: int | None = None
    ) -> Iterator[list[tuple[Url, Record]]]:
        """The records that meet one of this module's conditions. They may be changed between batches."""
        query = (
            f"SELECT urls.*, {_COLUMNS}, sequence FROM records JOIN urls USING (id) "
            f"WHERE sequence > ? AND sequence <= ? AND {condition} ORDER BY sequence LIMIT ?"
        )
        after, last = 0, self.last_sequence() if up_to is None else up_to
        while rows := self._db.execute(query, (after, last, size)).fetchall():
            after = rows[-1][-1]
            yield [(Url(*row[: len(Url._fields)]), Record(*row[len(Url._fields) : -1])) for row in rows]


def _page(row: tuple[Any, ...]) -> Page:
    values = dict(zip(_PAGE_FIELDS, row[1:], strict=True))
    for name in _BOOLEANS:
        values[name] = bool(values[name])
    values["fetched_at"] = rfc3339(values["fetched_at"])
    for name in ("fields", "structured_data"):
        values[name] = values[name] and json.loads(values[name])
    return Page(**values)
