"""The cookies of a crawl that has no credentials, so that a resumed run is the same visitor."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .jar import Feed

# The columns are the fields of a Cookie, and the rows are in the order of their creation.
TABLES = """
CREATE TABLE cookies (
    name TEXT NOT NULL, value TEXT NOT NULL, domain TEXT NOT NULL, host_only INTEGER NOT NULL,
    path TEXT NOT NULL, secure INTEGER NOT NULL, expires REAL NOT NULL, http_only INTEGER NOT NULL,
    UNIQUE (name, domain, host_only, path)
);
"""
_SAVE = (
    "INSERT INTO cookies VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (name, domain, host_only, path) "
    "DO UPDATE SET (value, secure, expires, http_only) = "
    "(excluded.value, excluded.secure, excluded.expires, excluded.http_only)"
)
_DELETE = "DELETE FROM cookies WHERE (name, domain, host_only, path) = (?, ?, ?, ?)"


class CookieWriter:
    """It fills the jar from the table, and then mirrors the jar, whose bounds are therefore the table's.

    A session cookie is kept too: the session is the crawl, however many runs that takes.
    """

    def __init__(self, db: sqlite3.Connection, feed: "Feed") -> None:
        self._db, self._feed, self._loaded_at = db, feed, time.time()
        self._has_swept = False
        feed.apply(self._unexpired())

    def write(self, captures: object) -> None:
        if not self._has_swept:
            self._has_swept = True
            self._db.execute("DELETE FROM cookies WHERE expires <= ?", (self._loaded_at,))
        if changes := self._feed.take():
            now = time.time()
            self._db.executemany(_SAVE, (cookie for cookie in changes if cookie.expires > now))
            self._db.executemany(_DELETE, (cookie.key for cookie in changes if cookie.expires <= now))

    def committed(self) -> None:
        """The transaction holds all that there is to keep."""

    def _unexpired(self) -> Iterator[Sequence[Any]]:
        rows = self._db.execute("SELECT * FROM cookies WHERE expires > ? ORDER BY rowid", (self._loaded_at,))
        for name, value, domain, host_only, path, secure, expires, http_only in rows:
            yield name, value, domain, bool(host_only), path, bool(secure), expires, bool(http_only)
