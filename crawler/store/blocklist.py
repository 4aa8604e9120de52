"""The hosts never to visit, in a database of their own.

So another process can change the list while a crawl writes, and the list outlives --restart. Each
real change is logged, which lets a running crawl keep a filter in step without reading the whole.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from .files import APPLICATION_ID, naming_faults, reading_or_empty, writing

FORMAT_VERSION = 1
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE IF NOT EXISTS hosts (name TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS changes (
    version INTEGER PRIMARY KEY, name TEXT NOT NULL, blocked INTEGER NOT NULL
);
CREATE INDEX IF NOT EXISTS lifts ON changes (version) WHERE NOT blocked;
CREATE TRIGGER IF NOT EXISTS added AFTER INSERT ON hosts
    BEGIN INSERT INTO changes (name, blocked) VALUES (new.name, 1); END;
CREATE TRIGGER IF NOT EXISTS removed AFTER DELETE ON hosts
    BEGIN INSERT INTO changes (name, blocked) VALUES (old.name, 0); END;
COMMIT;
"""


class BlockedHosts:
    def __init__(self, path: Path, db: sqlite3.Connection) -> None:
        self._path, self._db = path, db

    @classmethod
    @contextmanager
    def open(cls, path: Path) -> Iterator[Self]:
        """Makes the file if there is none."""
        with writing(path, _SCHEMA, FORMAT_VERSION) as db:
            yield cls(path, db)

    @classmethod
    @contextmanager
    def reading(cls, path: Path) -> Iterator[Self]:
        with reading_or_empty(path, _SCHEMA, FORMAT_VERSION) as db:
            yield cls(path, db)

    @contextmanager
    def snapshot(self, mode: str = "DEFERRED") -> Iterator[None]:
        with naming_faults(self._path), self._db:
            self._db.execute(f"BEGIN {mode}")
            yield

    def add(self, names: Iterable[str]) -> int:
        """Gives the number that were new."""
        with self.snapshot("IMMEDIATE"):
            return self._db.executemany("INSERT OR IGNORE INTO hosts VALUES (?)", zip(names)).rowcount

    def remove(self, names: Iterable[str]) -> int:
        with self.snapshot("IMMEDIATE"):
            return self._db.executemany("DELETE FROM hosts WHERE name = ?", zip(names)).rowcount

    def __contains__(self, name: str) -> bool:
        return self._db.execute("SELECT 1 FROM hosts WHERE name = ?", (name,)).fetchone() is not None

    def __iter__(self) -> Iterator[str]:
        return (name for (name,) in self._db.execute("SELECT name FROM hosts"))

    def count(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM hosts").fetchone()[0])

    def version(self) -> int:
        return int(self._db.execute("SELECT coalesce(max(version), 0) FROM changes").fetchone()[0])

    def last_lift(self) -> int:
        query = "SELECT coalesce(max(version), 0) FROM changes WHERE NOT blocked"
        return int(self._db.execute(query).fetchone()[0])

    def changes(self, after: int) -> Iterator[tuple[str, bool]]:
        return self._db.execute(
            "SELECT name, blocked FROM changes WHERE version > ? ORDER BY version", (after,)
        )
