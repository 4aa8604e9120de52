"""The state folder: its files, its lock, and starting afresh.

A new store is written whole as `next.db`. Once that file exists the change is decided, and whoever
holds the lock next completes it, so a kill at any point leaves the old crawl or the new one.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from ..core.errors import StateError, UsageError
from .database import Store
from .files import naming_faults
from .schema import Schema
from .steps import FeatureFiles, FilesIn


class BusyError(StateError):
    """The lock is taken: by another crawl, or for an instant by a reader that is asking about it."""


class StateFolder:
    def __init__(self, path: Path, schema: Schema, features: Sequence[FilesIn]) -> None:
        self.path, self.schema, self._features = path, schema, features
        self.store = path / "crawl.db"
        self.checkpoint = path / "seen.bloom"
        self.blocklist = path / "blocked.db"
        self.responses = path / "responses.db"
        """It serves this crawl and the previous one, and starting afresh leaves it alone."""
        self.report = path / "report.html"
        self.parts = path / "parts"
        self._next = path / "next.db"
        self._lock = path / "crawl.lock"

    def exists(self) -> bool:
        return self.store.exists() or self._next.exists()

    @property
    def previous(self) -> "StateFolder":
        previous = StateFolder(self.path / "previous", self.schema, self._features)
        previous.responses = self.responses
        return previous

    def owns(self, path: Path) -> bool:
        """Whether writing this file would harm the crawl."""
        own = [self.blocklist, self._next, self._lock, *_with_log(self.responses), *self._files()]
        if self.exists() and path in own:
            return path != self.report
        return (self.exists() and self.parts in path.parents and path.exists()) or any(
            files.owns(path) for files in self._of_features()
        )

    def feature_files(self) -> list[Path]:
        """Those that belong to this crawl, and go with it to previous/."""
        return [path for files in self._of_features() for path in files.of_crawl()]

    def _of_features(self) -> Iterator[FeatureFiles]:
        return filter(None, (files_in(self) for files_in in self._features))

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
    def starting_afresh(self, keep_current: bool, inherit_files: bool = False) -> Iterator[Store]:
        """A new store, which then takes its place. The current crawl becomes the previous one, or goes.

        With `inherit_files`, its features' files stay where they are, as the new crawl's. They must have
        been recovered.
        """
        draft = self.path / "next.db.partial"
        with self._naming_os_faults():
            for leftover in self.path.glob(f"{draft.name}*"):
                leftover.unlink()
            if all(path == self._lock for path in self.path.iterdir()):  # Not a folder with other uses.
                self.path.chmod(0o700)
            with Store.creating(draft, self.schema) as store:
                store.meta.keeps_previous, store.meta.inherits_files = keep_current, inherit_files
                for files in self._of_features() if inherit_files else ():
                    files.hand_over(store)
                yield store
            if keep_current:
                self._retire(self.previous)
                self.previous._drop()
            draft.replace(self._next)
            self._complete_change()

    def _complete_change(self) -> None:
        if not self._next.exists():
            return
        with Store.reading(self._next, self.schema) as store:
            keep, inherits = store.meta.keeps_previous, store.meta.inherits_files
        for path in [*self._files(), *(() if inherits else self.feature_files())] if keep else ():
            moved = self.previous.path / path.relative_to(self.path)
            moved.parent.mkdir(parents=True, exist_ok=True)
            path.replace(moved)
        if not inherits:
            self._retire(self)
        self._drop()
        self._next.replace(self.store)
        for leftover in self.path.glob(f"{self._next.name}-*"):
            leftover.unlink()

    def _files(self) -> list[Path]:
        """One crawl's store, filter and report."""
        return [path for path in (*_with_log(self.store), self.checkpoint, self.report) if path.exists()]

    def _drop(self) -> None:
        for path in self._files():
            path.unlink()

    def _retire(self, crawl: "StateFolder") -> None:
        for files in self._of_features():
            files.retire(crawl)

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


def _with_log(database: Path) -> list[Path]:
    """The database comes before its log, which is useless alone."""
    return [database.with_name(database.name + suffix) for suffix in ("", "-wal", "-shm")]
