"""Finding the earlier record that holds a payload, through revisits.db, which derives from the WARC files.

The index is only a hint. A record is read back whole before a revisit may name it, so a file that has
been removed or damaged costs a second copy, and never a capture.
"""

import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ...store.files import naming_faults
from . import reading
from .files import ArchiveFiles, lasting_name
from .records import Original

_BATCH = 10_000
_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS files (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE, length);
CREATE TABLE IF NOT EXISTS payloads (digest TEXT PRIMARY KEY, file NOT NULL, offset NOT NULL) WITHOUT ROWID;
"""
_FIND = "SELECT name, offset FROM payloads JOIN files ON file = id WHERE digest = ?"


def may_be_revisit(status: int, is_whole: bool, payload_bytes: int) -> bool:
    """Replay tools pass over redirects when they look for an original."""
    return is_whole and payload_bytes > 0 and not 300 <= status < 400


def may_be_original(request: bytes) -> bool:
    """Replay tools look an original up by its URL alone, which finds only a GET."""
    return request.startswith(b"GET ")


class Revisits:
    """Any thread may use it."""

    def __init__(self, files: ArchiveFiles) -> None:
        self._path, self._lock = files.revisits, threading.Lock()
        self._paths = {lasting_name(path): path for path in files.of_every_crawl()}
        with naming_faults(self._path):
            try:
                self._open()
            except sqlite3.DatabaseError:
                self._db.close()
                self._path.unlink()
                self._open()

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def catch_up(self, check: Callable[[], None]) -> None:
        """List what was archived without --revisits, or just before a kill."""
        with self._locked() as db:
            lengths = dict(db.execute("SELECT name, length FROM files"))
            for name, length in list(lengths.items()):
                if name not in self._paths or self._paths[name].stat().st_size < length:
                    db.execute("DELETE FROM files WHERE name = ?", (name,))
                    del lengths[name]
        for name, path in self._paths.items():
            if (start := lengths.get(name, 0)) < (size := path.stat().st_size):
                self._list(path, start, size, check)

    def add(self, path: Path, length: int, offsets: Iterable[tuple[str, int]]) -> None:
        """The file is now listed up to `length`. Call this once the store has committed these payloads."""
        self._paths[name := lasting_name(path)] = path
        with self._locked() as db, db:
            db.execute("BEGIN")
            db.execute("INSERT OR IGNORE INTO files (name) VALUES (?)", (name,))
            db.execute("UPDATE files SET length = ? WHERE name = ?", (length, name))
            (file,) = db.execute("SELECT id FROM files WHERE name = ?", (name,)).fetchone()
            rows = ((digest, file, offset) for digest, offset in offsets)
            db.executemany("INSERT OR REPLACE INTO payloads VALUES (?, ?, ?)", rows)

    def find(self, digest: str, check: Callable[[], None]) -> Original | None:
        with self._locked() as db:
            place = db.execute(_FIND, (digest,)).fetchone()
        if place:
            name, offset = place
            with suppress(OSError, reading.DamageError):
                for record in reading.records(self._paths[name], offset, offset + 1, check):
                    if record.kind == "response" and record.digest == digest:
                        return record.as_original
        return None

    def _open(self) -> None:
        self._db = sqlite3.connect(self._path.absolute(), isolation_level=None, check_same_thread=False)
        self._db.executescript(_SCHEMA)
        if self._db.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
            raise sqlite3.DatabaseError

    @contextmanager
    def _locked(self) -> Iterator[sqlite3.Connection]:
        with self._lock, naming_faults(self._path):
            yield self._db

    def _list(self, path: Path, start: int, end: int, check: Callable[[], None]) -> None:
        offsets: list[tuple[str, int]] = []
        with suppress(reading.DamageError):
            for response, request in reading.exchanges(reading.records(path, start, end, check)):
                is_whole = response.kind == "response" and "warc-truncated" not in response.fields
                if may_be_original(request.http.first_line.encode()) and may_be_revisit(
                    response.status, is_whole, len(response.http.rest)
                ):
                    offsets.append((response.digest, response.offset))
                if len(offsets) == _BATCH:
                    self.add(path, request.end, offsets)
                    offsets = []
        self.add(path, end, offsets)
