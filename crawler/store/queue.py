"""The queue on disk, in the order (host, level, priority, id). A URL stays in it until it is completed."""

import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

from ..core import requests
from ..core.model import EXEMPT_KINDS, Entry, Kind
from .urls import Url

FIRST = -(1 << 62)
"""The priority of the URLs that no page limit holds back."""

HELD = 1 << 40
"""Added to the level of a URL that must wait until a replay has run out of stored responses."""

_CHOSEN = 1 << 31  # One step of a chosen priority outweighs any depth.
_PREFERRED = _CHOSEN // 2

Place = tuple[int, int, int, int]
"""A host, a level, a priority and a URL's id."""

_AT = "(host, level, priority, id) = (?, ?, ?, ?)"


def order_of(
    kind: int, parent: int | None, depth: int, request: str | None, is_preferred: bool = False
) -> tuple[int, int]:
    """A URL's level under --depth, and its priority. Without --depth, every level is 0. Lower goes first."""
    if kind in EXEMPT_KINDS:
        return 0, FIRST
    if kind == Kind.SITEMAP and parent is not None:
        # An index's next sitemap waits for the pages of the last one, so that a page limit can end both.
        return depth + 1, 2 * depth + 3
    chosen = requests.restored("", kind, depth, request).priority if request else 0
    return depth, 2 * depth - chosen * _CHOSEN - is_preferred * _PREFERRED


class Queue:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    @cached_property
    def length(self) -> int:
        return int(self._db.execute("SELECT total(queued) FROM hosts").fetchone()[0])

    def push(self, rows: Sequence[tuple[int, int, int, int, bytes | None]]) -> None:
        """Each row is a Place and a redirect chain."""
        self._count(Counter([row[0] for row in rows]), +1)
        self._db.executemany("INSERT INTO queue VALUES (?, ?, ?, ?, ?, 0, 0)", rows)

    def remove(self, places: Sequence[Place]) -> None:
        self._count(Counter([place[0] for place in places]), -1)
        self._db.executemany(f"DELETE FROM queue WHERE {_AT}", places)

    def _count(self, by_host: Counter[int], sign: int) -> None:
        self.length += sign * by_host.total()
        rows = [(sign * count, host) for host, count in by_host.items()]
        self._db.executemany("UPDATE hosts SET queued = queued + ? WHERE id = ?", rows)

    def move(self, old: Place, new: Place) -> None:
        self._db.execute(f"UPDATE queue SET level = ?, priority = ? WHERE {_AT}", (*new[1:3], *old))

    def release_held(self) -> None:
        self._db.execute(f"UPDATE queue SET level = level - {HELD} WHERE level >= {HELD}")

    def mark_retried(self, place: Place) -> None:
        self._db.execute(f"UPDATE queue SET retried = 1 WHERE {_AT}", place)

    def mark_deferred(self, places: Sequence[Place]) -> None:
        self._db.executemany(f"UPDATE queue SET deferred = 1 WHERE {_AT}", places)

    def has_retried(self) -> bool:
        """Whether --retry-failed has left URLs for a host that is not set aside."""
        query = "SELECT 1 FROM queue WHERE retried AND (SELECT aside FROM hosts WHERE hosts.id = host) ISNULL"
        return self._db.execute(query).fetchone() is not None

    def find(self, host: int, url: Url) -> Place | None:
        """Where the URL is queued, with or without --depth and --prefer."""
        place: Place | None = self._db.execute(
            "SELECT host, level, priority, id FROM queue "
            f"WHERE host = ?1 AND level IN (0, ?2, {HELD}, ?2 + {HELD}) "
            f"AND priority IN (?3, ?3 - {_PREFERRED}) AND id = ?4",
            (host, *order_of(url.kind, url.parent, url.depth, url.request), url.id),
        ).fetchone()
        return place

    def ahead_of(self, place: Place) -> int:
        query = "SELECT count(*) FROM queue WHERE host = ? AND (level, priority, id) < (?, ?, ?)"
        return int(self._db.execute(query, place).fetchone()[0])

    def entries(self, host: int, limit: int, from_end: bool = False) -> list[Entry]:
        order = "DESC" if from_end else "ASC"
        rows = self._db.execute(
            "SELECT url, kind, depth, request, id, parent, level, priority, coalesce(chain, x''), "
            "deferred, retried FROM queue JOIN urls USING (id) WHERE host = ? "
            f"ORDER BY level {order}, priority {order}, queue.id {order} LIMIT ?",
            (host, limit),
        )
        return [Entry(requests.restored(*row[:4]), *row[4:]) for row in rows]

    def batches(self, size: int) -> Iterator[list[tuple[Place, Url]]]:
        """The whole queue. It may be changed between batches."""
        query = (
            "SELECT host, level, priority, urls.* FROM queue JOIN urls USING (id) "
            "WHERE (host, level, priority, queue.id) > (?, ?, ?, ?) "
            "ORDER BY host, level, priority, queue.id LIMIT ?"
        )
        after = (0, 0, 0, 0)
        while rows := self._db.execute(query, (*after, size)).fetchall():
            after = rows[-1][:4]
            yield [(row[:4], Url(*row[3:])) for row in rows]
