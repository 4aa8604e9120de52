"""changes.db: all that a state folder remembers from before its previous crawl."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ...core.errors import StateError
from ...store.database import Store
from ...store.files import APPLICATION_ID, connect, connect_to_read, format_version, naming_faults
from ...store.folder import StateFolder
from .night import Version

_FORMAT_VERSION = 1
_LOCK_WAIT = 60.0
VERSION_COLUMNS = ", ".join(Version._fields)
_TABLES = f"""
BEGIN IMMEDIATE;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {_FORMAT_VERSION};
-- The first crawl that the folder remembers.
CREATE TABLE IF NOT EXISTS lineage (crawl TEXT NOT NULL);
-- The last good versions of what a crawl could not read, as of when the next one began.
CREATE TABLE IF NOT EXISTS kept (crawl TEXT NOT NULL, {VERSION_COLUMNS}, PRIMARY KEY (crawl, fingerprint));
CREATE TABLE IF NOT EXISTS marks (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
-- What each export has told its consumer, and in which crawl. The `version` of a removal is null.
-- `was_known` says whether the consumer had the key before that crawl.
CREATE TABLE IF NOT EXISTS given (
    mark INTEGER, key, version INTEGER, label TEXT, crawl TEXT, was_known INTEGER, PRIMARY KEY (mark, key)
) WITHOUT ROWID;
COMMIT;
"""


def name_of(store: Store) -> str:
    """What a crawl goes by here. Unlike its id, this outlasts a replay."""
    return repr(store.meta.created_at)


def path_of(folder: StateFolder) -> Path:
    return folder.path / "changes.db"


def is_writable(folder: StateFolder) -> bool:
    path = path_of(folder)
    return os.access(folder.path, os.W_OK) and (os.access(path, os.W_OK) or not path.exists())


@contextmanager
def opened(folder: StateFolder, writes: bool = False) -> Iterator[sqlite3.Connection]:
    """A reader makes no file, and sees empty tables where there is none."""
    path = path_of(folder)
    with naming_faults(path), closing(_connect(path, writes)) as db:
        yield db


def _connect(path: Path, writes: bool) -> sqlite3.Connection:
    if writes or path.exists():
        db = connect(path, "mode=rwc", _LOCK_WAIT) if writes else connect_to_read(path)
        try:
            if _has_tables(db, path):
                return db
            if writes:
                db.executescript(_TABLES)
                return db
        except BaseException:
            db.close()
            raise
        db.close()
    db = sqlite3.connect(":memory:", isolation_level=None)
    db.executescript(_TABLES)
    return db


def _has_tables(db: sqlite3.Connection, path: Path) -> bool:
    try:
        has_tables = db.execute("SELECT 1 FROM sqlite_master").fetchone()
    except sqlite3.DatabaseError as error:
        if not error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise
        raise StateError(
            f"{path} is damaged ({error}), and was left alone. Restore it, or delete it: "
            "the next `export changes` then gives every page"
        ) from None
    return bool(has_tables and format_version(db, path, _FORMAT_VERSION))
