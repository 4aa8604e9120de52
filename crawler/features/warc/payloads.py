"""revisits.db: where the archive holds each payload. It derives from the WARC files, and may be deleted."""

import sqlite3
import threading
from collections.abc import Iterable
from pathlib import Path

from ...store.files import naming_faults

_SCHEMA = """
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS files (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE, length);
CREATE TABLE IF NOT EXISTS payloads (digest TEXT PRIMARY KEY, file NOT NULL, offset NOT NULL) WITHOUT ROWID;
"""


class Payloads:
    """Any thread may use it."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        with naming_faults(path):
            try:
                self._open()
            except sqlite3.DatabaseError:
                self._db.close()
                path.unlink()
                self._open()

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def lengths(self) -> dict[str, int]:
        """How much of each file has been listed."""
        with self._lock, naming_faults(self._path):
            return dict(self._db.execute("SELECT name, length FROM files"))

    def add(self, name: str, length: int, offsets: Iterable[tuple[str, int]]) -> None:
        """The file is now listed up to `length`, with these new payloads."""
        with self._lock, naming_faults(self._path), self._db as db:
            db.execute("BEGIN")
            db.execute("INSERT OR IGNORE INTO files (name) VALUES (?)", (name,))
            db.execute("UPDATE files SET length = ? WHERE name = ?", (length, name))
            (file,) = db.execute("SELECT id FROM files WHERE name = ?", (name,)).fetchone()
            rows = ((digest, file, offset) for digest, offset in offsets)
            db.executemany("INSERT OR REPLACE INTO payloads VALUES (?, ?, ?)", rows)

    def forget(self, name: str) -> None:
        with self._lock, naming_faults(self._path):
            self._db.execute("DELETE FROM files WHERE name = ?", (name,))

    def find(self, digest: str) -> tuple[str, int] | None:
        """A file's name, and an offset in it."""
        query = "SELECT name, offset FROM payloads JOIN files ON file = id WHERE digest = ?"
        with self._lock, naming_faults(self._path):
            place: tuple[str, int] | None = self._db.execute(query, (digest,)).fetchone()
        return place

    def _open(self) -> None:
        uri = self._path.absolute().as_uri()
        self._db = sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)
        self._db.executescript(f"PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; {_SCHEMA}")
        if self._db.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
            raise sqlite3.DatabaseError
