"""The index of the pages' words, in a file of its own. Each search first brings it in line with the crawl.

Invariants:
- A search reads the index only in a transaction in which it has the stamp of the crawl as it stands.
- Any commit leaves whole pages, so an interrupted update is not lost. Only the last sets the stamp.
- The file may be deleted or damaged at any time. Where it cannot be written, a temporary copy serves.
"""

import json
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

from ...core.compression import decompress
from ...core.errors import StateError
from ...core.messages import log
from ...store import responses
from ...store.database import Store
from ...store.files import connect_privately, connect_to_read, naming_faults
from . import Unsearched, words

T = TypeVar("T")

FILE_NAME = "search-index.db"
_VERSION = 1
"""Raise it with any change to the tables, or to how text is taken from a page."""
_SCHEMA = (
    # `version` is quick to compare, and changes with each fetch. `source` changes only with the page.
    "CREATE TABLE pages (id INTEGER PRIMARY KEY, fingerprint INTEGER NOT NULL UNIQUE, version TEXT, "
    "source BLOB, url TEXT NOT NULL, title TEXT, failure TEXT)",
    "CREATE INDEX failures ON pages (failure) WHERE failure NOT NULL",
    "CREATE TABLE packed (id INTEGER PRIMARY KEY, title TEXT, main BLOB, rest BLOB)",
    "CREATE VIEW unpacked AS SELECT id, title, unpack(main) AS main, unpack(rest) AS rest FROM packed",
    "CREATE VIRTUAL TABLE texts USING fts5(title, main, rest, content = unpacked, content_rowid = id, "
    f'tokenize = "{words.TOKENIZER}")',
    "INSERT INTO texts (texts, rank) VALUES ('hashsize', 16000000)",
    "CREATE TABLE stamp (stamp TEXT NOT NULL)",
    f"PRAGMA user_version = {_VERSION}",
)
_FOR_WRITING = (
    "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
    "PRAGMA cache_size = -16000"
)
# BM25 soon stops counting repeats, so by itself it gives a title too little weight. A page whose title has
# all the words scores up to twice as much: the more, the less else the title says.
_RANKED = """
SELECT rowid, -bm25(texts, 8.0, 1.0, 0.05) * iif(
    rowid IN (SELECT rowid FROM texts('title: (' || ?1 || ')')),
    (SELECT 1 + min(1, 1.0 * length(?1) / length(title)) FROM pages WHERE id = texts.rowid), 1
) AS score FROM texts(?1) ORDER BY score DESC, rowid LIMIT ?2 OFFSET ?3
"""
_MARKED = "SELECT highlight(texts, ?1, ?2, ?3) FROM texts(?4) WHERE rowid = ?5"
_MAIN, _REST = 1, 2


class _UnusableError(StateError):
    pass


class Hit(NamedTuple):
    url: str
    title: str | None
    snippet: str
    score: float


class Index:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def search(self, query: str, limit: int, offset: int) -> Iterator[Hit]:
        """The best first."""
        expression = words.expression(query)
        for page, score in self._db.execute(_RANKED, (expression, limit, offset)).fetchall():
            url, title = self._db.execute("SELECT url, title FROM pages WHERE id = ?", (page,)).fetchone()
            marked = self._marked(page, _MAIN, expression)
            if words.START not in marked and words.START not in self._marked(page, 0, expression):
                marked = self._marked(page, _REST, expression)
            yield Hit(url, title, words.snippet(marked), score)

    def unsearched(self) -> list[Unsearched]:
        query = "SELECT failure, url, count(*), min(id) FROM pages WHERE failure NOT NULL GROUP BY 1"
        return [Unsearched(*row[:3]) for row in self._db.execute(query)]

    def is_empty(self) -> bool:
        return self._db.execute("SELECT 1 FROM packed").fetchone() is None

    def _marked(self, page: int, column: int, expression: str) -> str:
        row = self._db.execute(_MARKED, (column, words.START, words.END, expression, page)).fetchone()
        return row[0] or ""


def use_index(store: Store, use: Callable[[Index], T]) -> T:
    """If the index turns out to be damaged, it is made again, and `use` is called a second time."""
    path = store.path.with_name(FILE_NAME)
    is_writable = os.access(path.parent, os.W_OK) and (not path.exists() or os.access(path, os.W_OK))
    try:
        with _current(store, path, is_writable) as db:
            return use(Index(db))
    except _UnusableError as error:
        log.info("The index is made again, since the search %s.", error)
    for file in path.parent.glob(f"{FILE_NAME}*") if is_writable else ():
        file.unlink(missing_ok=True)
    try:
        with _current(store, path if is_writable else None, is_writable) as db:
            return use(Index(db))
    except _UnusableError as error:
        raise error.__cause__ or error from None  # The index is new, so the crawl's own files are at fault.


@contextmanager
def _current(store: Store, path: Path | None, is_writable: bool) -> Iterator[sqlite3.Connection]:
    stamp = _stamp(store)
    with _naming_faults(path or Path("a temporary index")), ExitStack() as stack:
        db = None
        if path and (is_writable or (path.exists() and os.access(path, os.R_OK))):
            db = stack.enter_context(
                closing(connect_privately(path, 0.2) if is_writable else connect_to_read(path))
            )
        while not (db and _begin_reading(db, stamp)):
            if not (db and is_writable):
                log.info(
                    "%s cannot be written to, so the index is made for this search alone.", store.path.parent
                )
                copy = stack.enter_context(closing(sqlite3.connect("", isolation_level=None)))
                if db:
                    db.backup(copy)
                db, is_writable = copy, True
            _update(db, store, stamp)
        yield db


def _stamp(store: Store) -> str:
    """Whatever adds, replaces or removes a record changes this."""
    meta, bodies = store.meta, responses.path_in(store.path.parent)
    last_run = [run["at"] for run in meta.runs[-1:]]
    records = store.records.last_sequence(), sum(store.counts("record").values())
    return json.dumps([meta.id, meta.created_at, last_run, *records, bodies.exists()])


def _begin_reading(db: sqlite3.Connection, stamp: str) -> bool:
    """False, with no transaction, unless the index has this stamp."""
    db.create_function("unpack", 1, lambda packed: decompress(packed).decode(), deterministic=True)
    db.execute("BEGIN")
    with unless_busy():
        if (version := db.execute("PRAGMA user_version").fetchone()[0]) not in (0, _VERSION):
            raise _UnusableError("cannot use that of another release")
        if version and db.execute("SELECT 1 FROM stamp WHERE stamp = ?", (stamp,)).fetchone():
            return True
    db.rollback()
    return False


def _update(db: sqlite3.Connection, store: Store, stamp: str) -> None:
    """This does nothing if another search is at it. Short waits leave Ctrl-C working."""
    from .indexing import Indexer  # It is slow to load, and most searches find the index current.

    with unless_busy():
        db.executescript(f"{_FOR_WRITING}; BEGIN IMMEDIATE")
    if not db.in_transaction:
        time.sleep(0.05)
        return
    with db:
        for statement in () if db.execute("PRAGMA user_version").fetchone()[0] else _SCHEMA:
            db.execute(statement)
        db.execute("DELETE FROM stamp")
        if Indexer(db).update(store):
            db.execute("INSERT INTO stamp VALUES (?)", (stamp,))


@contextmanager
def unless_busy() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        if not error.sqlite_errorname.startswith("SQLITE_BUSY"):
            raise


@contextmanager
def _naming_faults(path: Path) -> Iterator[None]:
    with naming_faults(path):
        try:
            yield
        except sqlite3.DatabaseError as error:
            # A plain error is that of a missing table, or of a text that cannot be unpacked.
            name = getattr(error, "sqlite_errorname", "SQLITE_ERROR")
            if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
                raise _UnusableError(f"cannot use {path}: {error}") from error
            raise
