"""What a part keeps about the other parts: its links to their hosts, and their pages that link here."""

import json
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ...store.urls import Url


class Outbound(NamedTuple):
    """A link to another part's host, with its route."""

    part: int
    fingerprint: int
    url: str
    kind: int
    request: str | None
    parent: int | None
    depth: int
    chain: bytes
    is_new: int
    """1 if the page that holds it is new. Python binds a bool more slowly."""


_COLUMNS = ", ".join(Outbound._fields)
_INSERT = f"INSERT INTO outbound ({_COLUMNS}, sequence) VALUES (?{', ?' * len(Outbound._fields)})"
_Route = tuple[int, int]
"""What makes one route to a URL better than another: `is_new`, and the depth."""


def _is_no_better(link: Outbound, routes: list[_Route], depth_matters: bool) -> bool:
    """Without --depth, only depth 0 is better than another, since more is allowed there."""
    return any(
        is_new >= link.is_new and (depth <= link.depth or (link.depth > 0 and not depth_matters))
        for is_new, depth in routes
    )


class OutboundLinks:
    """A log for each other part. The links past the last one that it has committed are its outbox.

    The rest stay, so that none is sent twice, and so that a part which starts over can have them all again.
    """

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._next = 0

    def add(self, links: Sequence[Outbound], depth_matters: bool) -> None:
        """A link is left out if it has been added before, by a route at least as good."""
        # Numbers start from the clock, so those of commits that a power cut has undone are not used again.
        first = self._next or max(time.time_ns() // 1000, *(self.last(part) + 1 for part in self._parts()), 0)
        self._next = first + len(links)
        sent, rows = self._routes_to([link.fingerprint for link in links]), []
        for sequence, link in enumerate(links, first):
            routes = sent[link.fingerprint, link.kind]
            # Each redirect is sent, since it may lead back into its own chain.
            if link.chain or not (routes and _is_no_better(link, routes, depth_matters)):
                routes.append((link.is_new, link.depth))
                rows.append((*link, sequence))
        self._db.executemany(_INSERT, rows)

    def _routes_to(self, fingerprints: list[int]) -> defaultdict[tuple[int, int], list[_Route]]:
        """Those that have been added, by fingerprint and kind."""
        query = (
            "SELECT fingerprint, kind, is_new, depth FROM json_each(?) "
            "CROSS JOIN outbound INDEXED BY outbound_by_fingerprint ON fingerprint = value"
        )
        routes = defaultdict[tuple[int, int], list[_Route]](list)
        for row in self._db.execute(query, (json.dumps(sorted(set(fingerprints))),)):
            routes[row[:2]].append(row[2:])
        return routes

    def _parts(self) -> Iterator[int]:
        query, part = "SELECT min(part) FROM outbound WHERE part > ?", 0
        while part := self._db.execute(query, (part,)).fetchone()[0]:
            yield part

    def last(self, part: int) -> int:
        query = "SELECT max(sequence) FROM outbound WHERE part = ?"
        return self._db.execute(query, (part,)).fetchone()[0] or 0

    def after(self, part: int, sequence: int) -> Iterator[tuple[int, Outbound]]:
        query = f"SELECT sequence, {_COLUMNS} FROM outbound WHERE part = ? AND sequence > ? ORDER BY sequence"
        return ((row[0], Outbound(*row[1:])) for row in self._db.execute(query, (part, sequence)))

    def get(self, fingerprint: int) -> Outbound | None:
        """The first link to a URL."""
        query = f"SELECT {_COLUMNS} FROM outbound WHERE fingerprint = ? ORDER BY sequence"
        row = self._db.execute(query, (fingerprint,)).fetchone()
        return Outbound(*row) if row else None

    def waiting(self, delivered: dict[str, int]) -> dict[int, int]:
        """The size of each outbox that holds anything. `delivered` is the `meta` key of that name."""
        query = "SELECT count(*) FROM outbound WHERE part = ? AND sequence > ?"
        counts = {
            part: self._db.execute(query, (part, delivered.get(str(part), 0))).fetchone()[0]
            for part in self._parts()
        }
        return {part: count for part, count in counts.items() if count}


class Referrers:
    """Other parts' URLs on the routes that lead here. Their ids count down from -1."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def last_id(self) -> int:
        return int(self._db.execute("SELECT coalesce(min(id), 0) FROM referrers").fetchone()[0])

    def add(self, rows: Iterable[tuple[int, int, str, int, int | None, int, int]]) -> None:
        """Each row is a `Url` that ends in its id in its own part, in place of its request."""
        self._db.executemany("INSERT INTO referrers VALUES (?, ?, ?, ?, ?, ?, ?)", rows)

    def home_id(self, url: Url) -> int:
        """The URL's id in the part that owns it."""
        query = "SELECT home_id FROM referrers WHERE id = ?"
        return url.id if url.id > 0 else int(self._db.execute(query, (url.id,)).fetchone()[0])


class SharedSeeds:
    """The seeds of all the parts, which set the scope of each."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def add(self, rows: Iterable[tuple[int, str, str | None, bool]]) -> None:
        """Each row is a fingerprint, a URL, its stored request, and whether this part owns it."""
        self._db.executemany("INSERT OR IGNORE INTO shared_seeds VALUES (?, ?, ?, ?)", rows)

    def digest(self) -> str:
        """The same for the same seeds, in any order."""
        query = "SELECT count(*), sum(fingerprint & 0xFFFFFFF) FROM shared_seeds"
        return "{}:{}".format(*self._db.execute(query).fetchone())
