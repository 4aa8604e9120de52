"""The hosts, each with its counts and its standing."""

import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

from .queue import FIRST

_CACHED_IDS = 50_000
_OF_FIRST = "(SELECT {} FROM queue WHERE host = hosts.id ORDER BY level, priority LIMIT 1)"


class HostState(NamedTuple):
    """What outlasts a host's stay in memory. The store has its times on the wall clock."""

    crawl_delay: float
    paused_until: float
    aside: str | None
    probe_at: float | None
    strikes: int
    """The runs in a row in which it was set aside for giving no response."""


class Totals(NamedTuple):
    hosts: int
    queued: int
    pages: int
    """Those that count toward --max-pages."""


class StoredHosts:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._ids: dict[str, int] = {}

    def id_of(self, name: str) -> int:
        """The host's id. A new host gets a row."""
        if name not in self._ids:
            if len(self._ids) >= _CACHED_IDS:
                self._ids.clear()
            insert = "INSERT INTO hosts (name) VALUES (?)"
            self._ids[name] = self.find(name) or self._db.execute(insert, (name,)).lastrowid or 0
        return self._ids[name]

    def find(self, name: str) -> int:
        """The host's id, or 0."""
        row = self._db.execute("SELECT id FROM hosts WHERE name = ?", (name,)).fetchone()
        return row[0] if row else 0

    def load(self, host: int) -> tuple[str, int, HostState]:
        """The name, the pages that count toward its limit, and the standing."""
        columns = ", ".join(HostState._fields)
        row = self._db.execute(f"SELECT name, pages, {columns} FROM hosts WHERE id = ?", (host,)).fetchone()
        return row[0], row[1], HostState(*row[2:])

    def save(self, standings: Iterable[tuple[int, HostState]]) -> None:
        columns = ", ".join(f"{name} = ?" for name in HostState._fields)
        rows = [(*standing, host) for host, standing in standings]
        self._db.executemany(f"UPDATE hosts SET {columns} WHERE id = ?", rows)

    def totals(self) -> Totals:
        query = "SELECT count(*), total(queued), total(pages) FROM hosts"
        return Totals(*map(int, self._db.execute(query).fetchone()))

    def queued(self, host: int) -> int:
        return int(self._db.execute("SELECT queued FROM hosts WHERE id = ?", (host,)).fetchone()[0])

    def with_work(self, after: int, level: int, only_exempt: bool, limit: int) -> list[int]:
        """The next hosts, by id, that are not set aside and whose first URL the limits allow."""
        allowed = f"priority = {FIRST}" if only_exempt else f"level <= {level}"
        query = (
            f"SELECT id FROM hosts WHERE id > ? AND queued AND aside ISNULL AND {_OF_FIRST.format(allowed)}"
        )
        return [host for (host,) in self._db.execute(f"{query} ORDER BY id LIMIT ?", (after, limit))]

    def lowest_level(self) -> int:
        query = f"SELECT min({_OF_FIRST.format('level')}) FROM hosts WHERE queued AND aside IS NULL"
        return self._db.execute(query).fetchone()[0] or 0

    def others_are_done(self) -> bool:
        """Only hosts that are set aside have URLs left, and some other host has had all its pages."""
        query = "SELECT total(queued) = 0 AND total(pages) > 0 FROM hosts WHERE aside IS NULL"
        return bool(self._db.execute(query).fetchone()[0])

    def troubled(self, now: float) -> list[tuple[str, HostState]]:
        """The hosts that have asked for a pause, or that did not respond in the last run."""
        query = f"SELECT name, {', '.join(HostState._fields)} FROM hosts WHERE paused_until > ? OR strikes"
        return [(row[0], HostState(*row[1:])) for row in self._db.execute(query, (now,))]

    def due_a_probe(self, now: float, limit: int) -> list[int]:
        query = "SELECT id FROM hosts WHERE aside IS NOT NULL AND probe_at <= ? AND queued LIMIT ?"
        return [host for (host,) in self._db.execute(query, (now, limit))]

    def set_aside(self, limit: int) -> list[tuple[str, int, str]]:
        """The name, the queue's length and the cause, longest queue first."""
        query = (
            "SELECT name, queued, aside FROM hosts WHERE aside IS NOT NULL AND queued ORDER BY 2 DESC LIMIT ?"
        )
        return self._db.execute(query, (limit,)).fetchall()

    def end_set_asides(self) -> None:
        self._db.execute("UPDATE hosts SET aside = NULL, probe_at = NULL WHERE aside IS NOT NULL")

    def busiest(self, among: Iterable[int], limit: int) -> list[tuple[str, int]]:
        query = "SELECT name, queued FROM hosts WHERE id IN (SELECT value FROM json_each(?)) AND queued"
        return self._db.execute(f"{query} ORDER BY 2 DESC LIMIT ?", (str(list(among)), limit)).fetchall()

    def fruitless(self, host: int, counter: str) -> int:
        return int(self._db.execute(f"SELECT {counter} FROM hosts WHERE id = ?", (host,)).fetchone()[0])

    def save_fruitless(self, host: int, counter: str, count: int) -> None:
        self._db.execute(f"UPDATE hosts SET {counter} = ? WHERE id = ?", (count, host))
