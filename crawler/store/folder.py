"""The state folder: its files, its lock, and starting afresh.

A new store is written whole as `next.db`. Once that file exists the change is decided, and whoever
holds the lock next completes it, so a kill at any point leaves the old crawl or the new one.
WARC files are only ever renamed: from warc/ to previous/warc/, and from there to history/.
"""

import hashlib
import os
import re
import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from ..core.errors import StateError, UsageError
from .database import Store
from .files import naming_faults
from .schema import Schema

_WARC_NAME = re.compile(r"crawl-(?:(?P<time>\d{14})-)?(?P<number>\d+)(?(time)-[0-9a-f]{8})\.warc\.gz")
"""Format 1 has only the number."""


class BusyError(StateError):
    """The lock is taken: by another crawl, or for an instant by a reader that is asking about it."""


class StateFolder:
    def __init__(self, path: Path, schema: Schema) -> None:
        self.path, self.schema = path, schema
        self.store = path / "crawl.db"
        self.checkpoint = path / "seen.bloom"
        self.blocklist = path / "blocked.db"
        self.warcs = path / "warc"
        self.history = path / "history"
        self.journal = path / "warc.journal"
        self.revisits = path / "revisits.db"
        self.report = path / "report.html"
        self._next = path / "next.db"
        self._lock = path / "crawl.lock"

    def exists(self) -> bool:
        return self.store.exists() or self._next.exists()

    @property
    def previous(self) -> "StateFolder":
        return StateFolder(self.path / "previous", self.schema)

    def owns(self, path: Path) -> bool:
        """Whether writing this file would harm the crawl."""
        own = [self.blocklist, self._next, self._lock, self.journal, self.revisits, *self._files()]
        return (self.exists() and path in own and path != self.report) or path in self.all_warc_files()

    def warc_files(self) -> list[Path]:
        """This crawl's, in order."""
        return sorted(
            (path for path in self.warcs.glob("*") if _WARC_NAME.fullmatch(path.name)), key=warc_number
        )

    def all_warc_files(self) -> list[Path]:
        """Those of every crawl that the folder has held, the oldest first."""
        older = sorted(self.history.glob("crawl-*.warc.gz"))
        return [*older, *self.previous.warc_files(), *self.warc_files()]

    def move_to_history(self, path: Path, name: str | None = None) -> None:
        self.history.mkdir(exist_ok=True)
        target = self.history / (name or lasting_name(path))
        while target.exists():  # A file was copied back from history/, and may have grown since.
            target = self.history / new_warc_name(warc_number(target))
        path.replace(target)
        sync_folder(self.history)

    @contextmanager
    def reading(self) -> Iterator[Store]:
        with Store.reading(self._next if self._next.exists() else self.store, self.schema) as store:
            yield store

    @contextmanager
    def writing(self) -> Iterator[Store]:
        with Store.writing(self.store, self.schema) as store:
            yield store

    def create(self) -> None:
        with self._naming_os_faults():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.mkdir(mode=0o700, exist_ok=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the folder. SQLite's own lock serves: it is portable, and it dies with its process."""
        self.create()
        with naming_faults(self._lock), closing(sqlite3.connect(self._lock, timeout=0)) as lock:
            try:
                lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
                raise BusyError(f"another crawl is running in {self.path}") from None
            with self._naming_os_faults():
                drafts = self.warcs.glob("*.partial")
                for leftover in [*self.path.glob(f"{self.checkpoint.name}.*.partial"), *drafts]:
                    leftover.unlink()
                self._complete_change()
            yield

    def is_running(self) -> bool:
        uri = f"{self._lock.absolute().as_uri()}?mode=ro"
        try:
            with closing(sqlite3.connect(uri, timeout=0, uri=True)) as lock:
                lock.execute("PRAGMA schema_version")
        except sqlite3.DatabaseError as error:
            return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
        return False

    @contextmanager
    def starting_afresh(self, keep_current: bool) -> Iterator[Store]:
        """A new store, which then takes its place. The current crawl becomes the previous one, or goes."""
        draft = self.path / "next.db.partial"
        with self._naming_os_faults():
            for leftover in self.path.glob(f"{draft.name}*"):
                leftover.unlink()
            if all(path == self._lock for path in self.path.iterdir()):  # Not a folder with other uses.
                self.path.chmod(0o700)
            with Store.creating(draft, self.schema) as store:
                store.meta.keeps_previous = keep_current
                yield store
            if keep_current:
                self._drop(self.previous)
            draft.replace(self._next)
            self._complete_change()

    def _complete_change(self) -> None:
        if not self._next.exists():
            return
        with Store.reading(self._next, self.schema) as store:
            keep = store.meta.keeps_previous
        for path in [*self._files(), *self.warc_files()] if keep else ():
            moved = self.previous.path / path.relative_to(self.path)
            moved.parent.mkdir(parents=True, exist_ok=True)
            path.replace(moved)
        self._drop(self)
        self._next.replace(self.store)
        for leftover in self.path.glob(f"{self._next.name}-*"):
            leftover.unlink()

    def _files(self) -> list[Path]:
        """One crawl's store, filter and report. The database comes before its log, which is useless alone."""
        logs = [self.store.with_name(self.store.name + suffix) for suffix in ("-wal", "-shm")]
        return [path for path in (self.store, *logs, self.checkpoint, self.report) if path.exists()]

    def _drop(self, crawl: "StateFolder") -> None:
        """Delete this crawl or the previous one. Its WARC files move to history/."""
        for path in crawl.warc_files():
            self.move_to_history(path)
        for path in crawl._files():
            path.unlink()
        with suppress(OSError):
            crawl.warcs.rmdir()

    def last_run(self) -> float:
        # Not the log's time alone: a reader makes an empty log.
        log = self.store.with_name(f"{self.store.name}-wal")
        found = (path.stat() for path in (self.store, self._next, log) if path.exists())
        return max((status.st_mtime for status in found if status.st_size), default=0)

    @contextmanager
    def _naming_os_faults(self) -> Iterator[None]:
        try:
            yield
        except (FileExistsError, NotADirectoryError):
            raise UsageError(f"--state {self.path} is not a folder") from None
        except OSError as error:
            raise StateError(f"cannot use {error.filename or self.path}: {error.strerror}") from None


def new_warc_name(number: int) -> str:
    return f"crawl-{time.strftime('%Y%m%d%H%M%S', time.gmtime())}-{number:05}-{os.urandom(4).hex()}.warc.gz"


def warc_number(path: Path) -> int:
    match = _WARC_NAME.fullmatch(path.name)
    assert match is not None
    return int(match["number"])


def lasting_name(path: Path) -> str:
    """A WARC file's name outside its crawl. One of format 1 takes it from its first record."""
    if not (match := _WARC_NAME.fullmatch(path.name)) or match["time"]:
        return path.name
    with path.open("rb") as file:
        start = file.read(4096)
    with suppress(zlib.error):
        start = zlib.decompressobj(31).decompress(start, 4096)
    date = re.search(rb"WARC-Date: (\d{4})-(\d\d)-(\d\d)T(\d\d):(\d\d):(\d\d)", start)
    written = b"".join(date.groups()).decode() if date else "0" * 14
    return f"crawl-{written}-{match['number']}-{hashlib.sha256(start).hexdigest()[:8]}.warc.gz"


def sync_folder(path: Path) -> None:
    """Make its new names outlive a power cut, where the system has a way to."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
