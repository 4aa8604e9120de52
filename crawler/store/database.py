"""Opening a crawl's database, and its transactions.

Invariants:
- A file that is damaged, foreign or too new is refused before anything is written to it.
- After one transaction has failed, no other commits: memory may then be ahead of the store.
"""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Self

from ..model import StateError
from .hosts import Hosts, Queue
from .known import Known
from .records import Records
from .schema import APPLICATION_ID, FORMAT_VERSION, SCHEMA
from .sites import Sites
from .skips import Doubts, Skips
from .urls import Urls

_CHECKED_WHOLE_BYTES = 64 << 20  # Damage to a larger store is found when the crawl comes to it.
_CACHE_KIB = 32 * 1024


@contextmanager
def naming_faults(path: Path) -> Iterator[None]:
    """Turn SQLite's errors about the file into a StateError that names it."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise _damaged(path, str(error)) from None
        if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            advice = "Is the disk full? All that was saved is safe: make room, and run the same command again"
            raise StateError(f"cannot use {path}: {error}. {advice}") from None
        if name.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_PERM", "SQLITE_BUSY")):
            raise StateError(f"cannot use {path}: {error}") from None
        raise


def _damaged(path: Path, cause: str) -> StateError:
    return StateError(f"{path} is damaged ({cause}), and was left alone. Restore it, or use --restart")


class Meta:
    """Named JSON values."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def get(self, name: str, default: Any = None) -> Any:
        row = self._db.execute("SELECT value FROM meta WHERE name = ?", (name,)).fetchone()
        return default if row is None else json.loads(row[0])

    def set(self, **values: Any) -> None:
        rows = [(name, json.dumps(value)) for name, value in values.items()]
        self._db.executemany("INSERT OR REPLACE INTO meta VALUES (?, ?)", rows)


class Store:
    def __init__(self, path: Path, db: sqlite3.Connection) -> None:
        self.path = path
        self.db = db
        self.has_failed = False
        self.meta, self.urls, self.hosts, self.queue = Meta(db), Urls(db), Hosts(db), Queue(db)
        self.records, self.skips, self.doubts, self.sites = Records(db), Skips(db), Doubts(db), Sites(db)
        self.known = Known(db)

    @classmethod
    def create(cls, path: Path, **meta: Any) -> None:
        """Write a new store, whole, in one file."""
        with naming_faults(path), closing(_connect(path, "rwc")) as db:
            db.executescript(f"BEGIN; {SCHEMA}")
            Meta(db).set(**meta)
            db.commit()
            db.execute("PRAGMA journal_mode = WAL")

    @classmethod
    @contextmanager
    def reading(cls, path: Path) -> Iterator[Self]:
        """The store as it stands now. A crawl may go on writing to it."""
        with naming_faults(path), closing(_connect(path, "ro")) as db:
            db.execute("BEGIN")
            check_format(db, path)
            yield cls(path, db)

    @classmethod
    @contextmanager
    def writing(cls, path: Path) -> Iterator[Self]:
        with cls.reading(path) as store:
            if path.stat().st_size <= _CHECKED_WHOLE_BYTES:
                verdict = store.db.execute("PRAGMA quick_check(1)").fetchone()[0]
                if verdict != "ok":
                    raise _damaged(path, verdict.splitlines()[-1])
        with naming_faults(path), closing(_connect(path, "rw")) as db:
            db.executescript(
                f"PRAGMA synchronous = NORMAL; PRAGMA cache_size = -{_CACHE_KIB}; PRAGMA temp_store = MEMORY;"
                "PRAGMA wal_autocheckpoint = 8000; PRAGMA journal_size_limit = 67108864"
            )
            yield cls(path, db)

    @contextmanager
    def transaction(self, synced: bool = False) -> Iterator[None]:
        """Any commit outlives the process. A synced one, and all before it, outlive a power cut too."""
        if self.has_failed:
            raise StateError(f"cannot write to {self.path} after an earlier failure")
        self.has_failed = True
        with naming_faults(self.path):
            if synced:
                self.db.execute("PRAGMA synchronous = FULL")
            self.db.execute("BEGIN IMMEDIATE")
            with self.db:
                yield
            if synced:
                self.db.execute("PRAGMA synchronous = NORMAL")
        self.has_failed = False

    def tallies(self, topic: str) -> dict[Any, tuple[int, int]]:
        """The count and the bytes under each label of a topic."""
        rows = self.db.execute(
            "SELECT label, count, bytes FROM tallies WHERE topic = ? AND count > 0 AND label != ''", (topic,)
        )
        return {label: (count, size) for label, count, size in rows}

    def counts(self, topic: str) -> dict[Any, int]:
        return {label: count for label, (count, _) in self.tallies(topic).items()}

    def is_finished(self) -> bool:
        """Nothing is queued or in doubt, and no work on seeds or settings was cut short."""
        has_work = "SELECT EXISTS (SELECT 1 FROM queue) OR EXISTS (SELECT 1 FROM doubts)"
        return bool(self.meta.get("prepared")) and not self.db.execute(has_work).fetchone()[0]


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode={mode}", uri=True, isolation_level=None)


def check_format(db: sqlite3.Connection, path: Path) -> None:
    if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise _damaged(path, "it is not a crawl's store")
    if (version := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
        raise StateError(
            f"{path} has the newer format version {version}, and this release reads {FORMAT_VERSION}: "
            "upgrade bloom-crawler"
        )
