"""The state folder: its files, its lock, and starting afresh.

A new store is written whole as `next.db`. Once that file exists the change is decided, and whoever
holds the lock next completes it, so a kill at any point leaves the old crawl or the new one.
"""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from ..model import StateError, UsageError
from .database import Store
from .files import naming_faults

CRAWLS = Path("crawls")


class BusyError(StateError):
    """The lock is taken: by another crawl, or for an instant by a reader that is asking about it."""


class StateFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.store = path / "crawl.db"
        self.checkpoint = path / "seen.bloom"
        self.blocklist = path / "blocked.db"
        self.warcs = path / "warc"
        self.history = path / "history"
        self.report = path / "report.html"
        self._next = path / "next.db"
        self._lock = path / "crawl.lock"

    @classmethod
    def existing(cls, path: str | None) -> "StateFolder":
        """The crawl at `path`, or else the latest one under crawls/."""
        if path is not None:
            if not (folder := cls(Path(path))).exists():
                raise UsageError(f"there is no crawl in {path}")
            return folder
        folders = [folder for child in CRAWLS.glob("*") if (folder := cls(child)).exists()]
        if not folders:
            raise UsageError(f"there is no crawl under {CRAWLS}/: start one, or name its folder with --state")
        return max(folders, key=cls._last_run)

    def exists(self) -> bool:
        return self.store.exists() or self._next.exists()

    @property
    def previous(self) -> "StateFolder":
        return StateFolder(self.path / "previous")

    def owns(self, path: Path) -> bool:
        """Whether writing this file would harm the crawl."""
        own = [self.blocklist, self._next, self._lock, *self._files(), *self.warc_files()]
        return self.exists() and (path in own or (path.parent == self.history and path.exists()))

    def warc_files(self) -> list[Path]:
        return sorted(self.warcs.glob("crawl-[0-9]*.warc.gz"))

    @contextmanager
    def reading(self) -> Iterator[Store]:
        with Store.reading(self._next if self._next.exists() else self.store) as store:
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
                for leftover in self.path.glob(f"{self.checkpoint.name}.*.partial"):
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
            with Store.creating(draft) as store:
                store.meta.keeps_previous = keep_current
                yield store
            if keep_current:
                self._drop(self.previous)
            draft.replace(self._next)
            self._complete_change()

    def _complete_change(self) -> None:
        if not self._next.exists():
            return
        with Store.reading(self._next) as store:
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
        """One crawl's store and filter. The database comes before its log, which is useless alone."""
        logs = [self.store.with_name(self.store.name + suffix) for suffix in ("-wal", "-shm")]
        return [path for path in (self.store, *logs, self.checkpoint) if path.exists()]

    def _drop(self, crawl: "StateFolder") -> None:
        """Delete this crawl or the previous one. Its WARC files move to history/, under unique names."""
        if warcs := crawl.warc_files():
            self.history.mkdir(exist_ok=True)
            written = time.strftime("%Y%m%d%H%M%S", time.gmtime(warcs[0].stat().st_mtime))
            prefix = f"crawl-{written}-{os.urandom(4).hex()}-"
            for path in warcs:
                path.replace(self.history / path.name.replace("crawl-", prefix))
        for path in crawl._files():
            path.unlink()
        with suppress(OSError):
            crawl.warcs.rmdir()

    def _last_run(self) -> float:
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
