"""responses.db: what the sites sent, for this crawl and the previous one.

It is apart from crawl.db, since a replay makes that again from this. A crawl's rows are those with its
`created_at`, which a replay keeps.

Invariants:
- A response is committed before its record. So a record lacks one only after a power cut, or damage.
- A body that a URL gives again is stored once, and goes with the last response that has it.
- A failure that may pass never replaces an answer.
"""

import json
import logging
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, Self

from ..core import politeness
from ..core.compression import DamagedBodyError, decompress
from ..core.model import Original, Response
from .files import (
    APPLICATION_ID,
    DamagedError,
    connect_privately,
    format_version,
    naming_faults,
    reading_or_empty,
)

log = logging.getLogger(__name__)

FILE_NAME = "responses.db"
FORMAT_VERSION = 1
_FREED_AT_ONCE = 5000
_SCHEMA = f"""
PRAGMA page_size = 8192;
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE crawls (crawl REAL PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE bodies (id INTEGER PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE responses (
    key INTEGER NOT NULL, crawl REAL NOT NULL, url TEXT NOT NULL, variant INTEGER NOT NULL,
    body INTEGER, dom INTEGER, dom_notes TEXT,
    ruled_out INTEGER NOT NULL, size_limit INTEGER NOT NULL, is_captured INTEGER NOT NULL,
    fetched_at REAL NOT NULL, elapsed REAL NOT NULL, status INTEGER, error TEXT, detail TEXT,
    headers TEXT NOT NULL, format INTEGER NOT NULL, size INTEGER NOT NULL, digest INTEGER,
    truncated INTEGER NOT NULL, not_modified INTEGER NOT NULL, after_login INTEGER NOT NULL
);
CREATE INDEX responses_by_key ON responses (key);
CREATE TRIGGER freed AFTER DELETE ON responses BEGIN
    DELETE FROM bodies WHERE id IN (old.body, old.dom)
        AND NOT EXISTS (SELECT 1 FROM responses WHERE key = old.key AND bodies.id IN (body, dom));
END;
COMMIT;
"""
_OF_RESPONSE = (
    *("started_at", "elapsed", "status", "error", "detail", "headers", "format", "size", "digest"),
    *("truncated", "not_modified", "after_login"),
)
_as_json = json.JSONEncoder(separators=(",", ":")).encode
_DATA = "coalesce((SELECT data FROM bodies WHERE id = {0}), iif({0}, 'lost', x''))"
_GET = f"SELECT *, {_DATA.format('body')}, {_DATA.format('dom')} FROM responses WHERE key = ? AND crawl = ?"


class StoredResponse(NamedTuple):
    key: int
    """The fingerprint of its request."""
    url: str
    """In the spelling that was sent."""
    variant: int
    """It tells apart requests that differ only in their headers."""
    original: Original

    def response(self) -> Response:
        """With its body. This and `dom` raise DamagedBodyError."""
        original = self.original
        return original.response._replace(body=decompress(original.body), original=original)

    def dom(self) -> bytes:
        return decompress(self.original.dom)


class Responses:
    """Those of one crawl."""

    def __init__(self, path: Path, db: sqlite3.Connection, crawl: float) -> None:
        self._path, self._db, self._crawl = path, db, crawl
        self._parts: list[Self] = []

    @classmethod
    @contextmanager
    def reading(cls, folder: Path, crawl: float) -> Iterator[Self]:
        """`crawl` is its `created_at`. With no file, there are none. Those of a crawl's parts count too."""
        path = path_in(folder)
        with reading_or_empty(path, _SCHEMA, FORMAT_VERSION) as db, ExitStack() as stack:
            responses = cls(path, db, crawl)
            responses._parts = [stack.enter_context(cls.reading(part, crawl)) for part in _parts(path.parent)]
            yield responses

    @classmethod
    @contextmanager
    def writing(cls, folder: Path, crawl: float) -> Iterator[Self]:
        responses = cls(path := path_in(folder), connect_privately(path), crawl)
        try:
            with responses._outliving_damage():
                responses._prepare()
            yield responses
        finally:
            responses._db.close()

    def get(self, key: int, crawl: float | None = None) -> StoredResponse | None:
        """Of this crawl, unless another is named. Raises DamagedBodyError."""
        try:
            row = self._db.execute(_GET, (key, self._crawl if crawl is None else crawl)).fetchone()
            if row is None:
                return next(filter(None, (part.get(key, crawl) for part in self._parts)), None)
            fields = dict(zip(_OF_RESPONSE, row[10:22], strict=True))
            fields |= {name: bool(fields[name]) for name in _OF_RESPONSE[-3:]}
            response = Response(**fields | {"headers": json.loads(fields["headers"])})
        except (sqlite3.DatabaseError, ValueError, TypeError) as error:
            raise DamagedBodyError(error) from None
        original = Original(response, row[22], row[7], row[8], bool(row[9]), row[23], row[6], is_stored=True)
        return StoredResponse(key, row[2], row[3], original)

    def extent(self) -> tuple[int, float]:
        """How many the crawl has, and when the last was fetched."""
        query = "SELECT count(*), coalesce(max(fetched_at), 0) FROM responses WHERE crawl = ?"
        number, last = self._db.execute(query, (self._crawl,)).fetchone()
        return number + sum(part.extent()[0] for part in self._parts), last

    def add(self, added: Sequence[StoredResponse]) -> None:
        """In a commit of its own. Each takes the place of any that the crawl has under its key."""
        with self._transaction() as db:
            by_key = {stored.key: stored for stored in added}
            known, replaced = self._compare(by_key)
            ids = count(db.execute("SELECT coalesce(max(id), 0) + 1 FROM bodies").fetchone()[0])
            bodies: list[tuple[int, bytes]] = []

            def id_of(key: int, data: bytes) -> int | None:
                if data and (key, data) not in known:
                    body_id: int = next(ids)
                    bodies.append((body_id, data))
                    return body_id
                return known.get((key, data))

            rows = [
                (key, self._crawl, url, variant, id_of(key, kept.body), id_of(key, kept.dom), *_row(kept))
                for key, url, variant, kept in by_key.values()
            ]
            db.executemany("INSERT INTO bodies VALUES (?, ?)", bodies)
            db.executemany(f"INSERT INTO responses VALUES (?{', ?' * 21})", rows)
            db.executemany("DELETE FROM responses WHERE rowid = ?", replaced)

    def remove(self, keys: Iterable[int], fetched_after: float = 0.0) -> None:
        with self._transaction() as db:
            query = "DELETE FROM responses WHERE key = ? AND crawl = ? AND fetched_at > ?"
            db.executemany(query, ((key, self._crawl, fetched_after) for key in keys))

    def take_from(self, crawl: float, is_taken: Callable[[int, str], bool]) -> None:
        """Put that crawl's responses in place of this one's, where `is_taken` by their key and URL."""
        with self._transaction() as db:
            db.create_function("is_taken", 2, is_taken)
            db.execute("DELETE FROM responses WHERE crawl = ? AND is_taken(key, url)", (self._crawl,))
            columns = ", ".join(row[1] for row in db.execute("PRAGMA table_info(responses)").fetchall()[2:])
            db.execute(
                f"INSERT INTO responses SELECT key, ?, {columns} FROM responses "
                "WHERE crawl = ? AND is_taken(key, url)",
                (self._crawl, crawl),
            )

    def others(self) -> list[float]:
        """The other crawls that have responses here."""
        own = [row[0] for row in self._db.execute("SELECT * FROM crawls WHERE crawl != ?", (self._crawl,))]
        return list({*own, *(crawl for part in self._parts for crawl in part.others())})

    def free(self, crawls: Collection[float]) -> Iterator[None]:
        """Delete those crawls' responses, and give their space back to the disk, in short transactions."""
        listed, last = json.dumps(list(crawls)), "SELECT coalesce(max(rowid), 0) FROM responses"
        is_freed = "crawl IN (SELECT value FROM json_each(?))"
        for first in range(0, self._db.execute(last).fetchone()[0] + 1, _FREED_AT_ONCE):
            with self._transaction() as db:
                query = f"DELETE FROM responses WHERE rowid BETWEEN ? AND ? AND {is_freed}"
                db.execute(query, (first, first + _FREED_AT_ONCE, listed))
            yield
        while self._db.execute("PRAGMA freelist_count").fetchone()[0]:
            with self._outliving_damage():
                self._db.executescript(f"PRAGMA incremental_vacuum({_FREED_AT_ONCE})")
            yield
        with self._transaction() as db:
            db.execute(f"DELETE FROM crawls WHERE {is_freed}", (listed,))

    def _compare(
        self, added: dict[int, StoredResponse]
    ) -> tuple[dict[tuple[int, bytes], int], list[tuple[int]]]:
        """The ids of the bodies that are there already, and the rows to replace. It thins out `added`."""
        known, replaced = {}, []
        rows = self._db.execute(
            "SELECT key, responses.rowid, crawl, status, error, bodies.id, data FROM responses "
            "LEFT JOIN bodies ON bodies.id IN (body, dom) WHERE key IN (SELECT value FROM json_each(?))",
            (json.dumps(list(added)),),
        )
        for key, rowid, crawl, status, error, body_id, data in rows:
            if not (new := added.get(key)):
                continue
            if data in (new.original.body, new.original.dom):
                known[key, data] = body_id
            was_answered = not _has_failed(Response(status=status, error=error))
            if crawl == self._crawl and was_answered and _has_failed(new.original.response):
                del added[key]
            elif crawl == self._crawl:
                replaced.append((rowid,))
        return known, replaced

    def _prepare(self) -> None:
        if not self._db.execute("PRAGMA schema_version").fetchone()[0]:
            self._db.executescript(_SCHEMA)
        format_version(self._db, self._path, FORMAT_VERSION)
        self._db.executescript(
            "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = FAST;"
            "PRAGMA wal_autocheckpoint = 2000; PRAGMA journal_size_limit = 33554432"
        )
        self._db.execute("INSERT OR IGNORE INTO crawls VALUES (?)", (self._crawl,))

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._outliving_damage(), self._db as db:
            db.execute("BEGIN IMMEDIATE")
            yield db

    @contextmanager
    def _outliving_damage(self) -> Iterator[None]:
        """The crawl's results do not depend on this file, so damage to it must not stop the crawl."""
        try:
            with naming_faults(self._path):
                yield
        except DamagedError as error:
            aside = self._path.with_suffix(".damaged")
            log.warning(
                "%s is damaged (%s), and is now %s. Its pages are fetched again when they are needed",
                *(self._path, error.cause, aside.name),
            )
            self._db.close()
            self._path.replace(aside)
            for side_file in self._path.parent.glob(f"{FILE_NAME}-*"):
                side_file.unlink()
            with naming_faults(self._path):
                self._db = connect_privately(self._path)
                self._prepare()


def path_in(folder: Path) -> Path:
    """The previous crawl's responses are in the folder above its own."""
    is_previous = folder.name == "previous" and (folder.parent / "crawl.lock").exists()
    return (folder.parent if is_previous else folder) / FILE_NAME


def size_on_disk(folder: Path) -> int:
    size = sum(map(size_on_disk, _parts(folder)))
    for path in folder.glob(f"{FILE_NAME}*"):
        with suppress(FileNotFoundError):  # A running crawl's journal comes and goes.
            size += path.stat().st_size
    return size


def _parts(folder: Path) -> list[Path]:
    return [path for path in folder.glob("parts/*") if path.name.isdecimal()]


def _has_failed(response: Response) -> bool:
    return response.error is not None or politeness.may_pass(response)


def _row(original: Original) -> tuple[Any, ...]:
    response = original.response
    return (
        *(original.dom_notes, original.ruled_out, original.limit, original.is_captured),
        *(response.started_at, response.elapsed, response.status, response.error, response.detail),
        *(_as_json(response.headers), response.format, response.size),
        *(response.digest, response.truncated, response.not_modified, response.after_login),
    )
