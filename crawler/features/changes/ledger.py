"""changes.db: all that a state folder remembers from before its previous crawl."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ...core.errors import StateError
from ...store.database import Store
from ...store.files import APPLICATION_ID, DamagedError, reading_or_empty, writing
from ...store.folder import StateFolder
from .night import Version

_FORMAT_VERSION = 1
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
    path, opening = path_of(folder), writing if writes else reading_or_empty
    with ExitStack() as stack:
        try:
            db = stack.enter_context(opening(path, _TABLES, _FORMAT_VERSION))
        except DamagedError as error:
            raise StateError(
                f"{path} is damaged ({error.cause}), and was left alone. Restore it, or delete it: "
                "the next `export changes` then gives every page"
            ) from None
        yield db
