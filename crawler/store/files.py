"""Opening SQLite files, and naming what is wrong with one."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from ..core.errors import StateError

APPLICATION_ID = 0x426C6F6D
_OLDEST_SQLITE = (3, 34)
_LOCK_WAIT = 60.0


class DamagedError(StateError):
    cause: str


def connect(path: Path, options: str, timeout: float = 5.0) -> sqlite3.Connection:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise StateError(f"this Python has SQLite {sqlite3.sqlite_version}, and 3.34 or later is needed")
    uri = f"{path.absolute().as_uri()}?{options}"
    return sqlite3.connect(uri, timeout=timeout, uri=True, isolation_level=None)


def connect_privately(path: Path, timeout: float = 5.0) -> sqlite3.Connection:
    """For a file that holds pages. Its folder may be one that others can read, such as release 1.1's."""
    with suppress(OSError):
        path.touch(0o600, exist_ok=False)
    return connect(path, "mode=rwc", timeout)


def connect_to_read(path: Path) -> sqlite3.Connection:
    """A connection that leaves the folder as it was. SQLite needs two side files to read in WAL mode."""
    log, index = (path.with_name(path.name + suffix) for suffix in ("-wal", "-shm"))
    is_writable = os.access(path.parent, os.W_OK) and os.access(path, os.W_OK)
    if not log.exists():
        # Only a connection that may write removes the side files again.
        return connect(path, "mode=rw" if is_writable else "mode=ro&immutable=1")
    if is_writable or index.exists():
        return connect(path, "mode=ro")
    db = connect(path, "mode=ro&vfs=unix-none" if os.name == "posix" else "mode=ro")
    db.execute("PRAGMA locking_mode = EXCLUSIVE")  # The log's index is then kept in memory.
    return db


def format_version(db: sqlite3.Connection, path: Path, newest: int) -> int:
    """Raises StateError for a file that is not ours, or that is too new."""
    if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise damaged(path, "it is not a crawl's store")
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > newest:
        raise StateError(
            f"{path} has the newer format version {version}, and this release reads {newest}: "
            "upgrade bloom-crawler"
        )
    return version


@contextmanager
def writing(path: Path, schema: str, newest: int) -> Iterator[sqlite3.Connection]:
    """A file that several processes may write to. It is made if there is none."""
    with naming_faults(path), closing(connect(path, "mode=rwc", _LOCK_WAIT)) as db:
        if not db.execute("PRAGMA schema_version").fetchone()[0]:
            db.executescript(schema)
        format_version(db, path, newest)
        yield db


@contextmanager
def reading_or_empty(path: Path, schema: str, newest: int) -> Iterator[sqlite3.Connection]:
    """The tables are empty if there is no file, or if a kill has left it empty."""
    with naming_faults(path), ExitStack() as stack:
        db = stack.enter_context(closing(connect_to_read(path))) if path.exists() else None
        if db is None or not db.execute("PRAGMA schema_version").fetchone()[0]:
            db = stack.enter_context(closing(sqlite3.connect(":memory:", isolation_level=None)))
            db.executescript(schema)
        format_version(db, path, newest)
        yield db


def link_or_copy(source: Path, target: Path) -> None:
    target.unlink(missing_ok=True)
    try:
        target.hardlink_to(source)
    except OSError:
        shutil.copy2(source, target)


def damaged(path: Path, cause: str) -> StateError:
    error = DamagedError(f"{path} is damaged ({cause}), and was left alone. Restore it, or use --restart")
    error.cause = cause
    return error


@contextmanager
def naming_faults(path: Path) -> Iterator[None]:
    """Turn SQLite's errors about the file into a StateError that names it."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise damaged(path, str(error)) from None
        if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            advice = "Is the disk full? All that was saved is safe: make room, and run the same command again"
            raise StateError(f"cannot use {path}: {error}. {advice}") from None
        if name.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_PERM", "SQLITE_BUSY")):
            raise StateError(f"cannot use {path}: {error}") from None
        raise
