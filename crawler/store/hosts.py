"""Hosts, and the queue of each."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .urls import Url

Place = tuple[int, int, int]
"""Where a URL stands in the queue: its host, its rank and its id."""

_CACHED_IDS = 50_000
_FIRST_RANK = "(SELECT min(rank) FROM queue WHERE host = hosts.id)"


class Standing(NamedTuple):
    """What outlasts a host's stay in memory. Times are on the wall clock."""

    crawl_delay: float
    paused_until: float
    aside: str | None
    probe_at: float | None
    strikes: int


class Hosts:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._ids: dict[str, int] = {}

    def id_of(self, name: str) -> int:
        """The host's id. A new host gets a row."""
        if name not in self._ids:
            if len(self._ids) >= _CACHED_IDS:
                self._ids.clear()
            row = self._db.execute("SELECT id FROM hosts WHERE name = ?", (name,)).fetchone()
            row = row or [self._db.execute("INSERT INTO hosts (name) VALUES (?)", (name,)).lastrowid]
            self._ids[name] = row[0]
        return self._ids[name]

    def load(self, host: int) -> tuple[str, int, Standing]:
        """The name, the pages that count toward its limit, and the standing."""
        columns = ", ".join(Standing._fields)
        row = self._db.execute(f"SELECT name, pages, {columns} FROM hosts WHERE id = ?", (host,)).fetchone()
        return row[0], row[1], Standing(*row[2:])

    def save(self, standings: Iterable[tuple[int, Standing]]) -> None:
        columns = ", ".join(f"{name} = ?" for name in Standing._fields)
        rows = [(*standing, host) for host, standing in standings]
        self._db.executemany(f"UPDATE hosts SET {columns} WHERE id = ?", rows)

    def totals(self) -> tuple[int, int, int]:
        """Hosts, queued URLs, and the pages that count toward --max-pages."""
        hosts, queued, pages = self._db.execute(
            "SELECT count(*), total(queued), total(pages) FROM hosts"
        ).fetchone()
        return hosts, int(queued), int(pages)

    def queued(self, host: int) -> int:
        return int(self._db.execute("SELECT queued FROM hosts WHERE id = ?", (host,)).fetchone()[0])

    def with_work(self, after: int, ceiling: int, limit: int) -> list[int]:
        """The next hosts, by id, that have a URL of at most this rank and are not set aside."""
        rows = self._db.execute(
            f"SELECT id FROM hosts WHERE id > ? AND queued AND aside IS NULL AND {_FIRST_RANK} <= ? "
            "ORDER BY id LIMIT ?",
            (after, ceiling, limit),
        )
        return [host for (host,) in rows]

    def lowest_rank(self) -> int | None:
        query = f"SELECT min({_FIRST_RANK}) FROM hosts WHERE queued AND aside IS NULL"
        rank: int | None = self._db.execute(query).fetchone()[0]
        return rank

    def due_a_probe(self, now: float, limit: int) -> list[int]:
        query = "SELECT id FROM hosts WHERE aside IS NOT NULL AND probe_at <= ? AND queued LIMIT ?"
        return [host for (host,) in self._db.execute(query, (now, limit))]

    def set_aside(self, limit: int) -> list[tuple[str, int, str]]:
        """The name, the queue's length and the cause, longest queue first."""
        query = (
            "SELECT name, queued, aside FROM hosts WHERE aside IS NOT NULL AND queued ORDER BY 2 DESC LIMIT ?"
        )
        return self._db.execute(query, (limit,)).fetchall()

    def recall_all(self) -> None:
        self._db.execute("UPDATE hosts SET aside = NULL, probe_at = NULL WHERE aside IS NOT NULL")

    def busiest(self, among: Iterable[int], limit: int) -> list[tuple[str, int]]:
        query = "SELECT name, queued FROM hosts WHERE id IN (SELECT value FROM json_each(?)) AND queued"
        return self._db.execute(f"{query} ORDER BY 2 DESC LIMIT ?", (str(list(among)), limit)).fetchall()


class Queue:
    """URLs stay here, in flight or not, until they are settled."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.growth: dict[int, int] = {}
        """The lowest rank pushed for each host, for the frontier to take note of and clear."""
        self.change = 0
        """URLs pushed less URLs removed, through this connection."""

    def push(self, rows: Sequence[tuple[int, int, int, bytes | None]]) -> None:
        """Each row is a Place and a redirect chain."""
        self._db.executemany("INSERT INTO queue VALUES (?, ?, ?, ?)", rows)
        self._count(Counter([row[0] for row in rows]), +1)
        for host, rank in dict.fromkeys([row[:2] for row in rows]):
            self.growth[host] = min(rank, self.growth.get(host, rank))

    def remove(self, places: Sequence[Place]) -> None:
        self._db.executemany("DELETE FROM queue WHERE host = ? AND rank = ? AND id = ?", places)
        self._count(Counter([place[0] for place in places]), -1)

    def _count(self, by_host: Counter[int], sign: int) -> None:
        rows = [(sign * count, host) for host, count in by_host.items()]
        self._db.executemany("UPDATE hosts SET queued = queued + ? WHERE id = ?", rows)
        self.change += sign * by_host.total()

    def holds(self, place: Place) -> bool:
        return bool(
            self._db.execute("SELECT 1 FROM queue WHERE (host, rank, id) = (?, ?, ?)", place).fetchone()
        )

    def head(
        self, host: int, limit: int, from_end: bool = False
    ) -> list[tuple[int, str, int, int, int, bytes]]:
        """The id, URL, kind, depth, rank and chain of a host's first URLs."""
        order = "DESC" if from_end else "ASC"
        return self._db.execute(
            "SELECT id, url, kind, depth, rank, coalesce(chain, x'') FROM queue JOIN urls USING (id) "
            f"WHERE host = ? ORDER BY rank {order}, queue.id {order} LIMIT ?",
            (host, limit),
        ).fetchall()

    def after(self, place: Place, limit: int) -> list[tuple[Place, Url]]:
        rows = self._db.execute(
            "SELECT host, rank, urls.* FROM queue JOIN urls USING (id) "
            "WHERE (host, rank, queue.id) > (?, ?, ?) ORDER BY host, rank, queue.id LIMIT ?",
            (*place, limit),
        )
        return [(row[:3], Url(*row[2:])) for row in rows]
