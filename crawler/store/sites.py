"""What is known of sites: that a seed named them, and what their robots.txt said."""

import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from functools import lru_cache

from ..core import urls
from ..core.access import SeedSite
from ..core.addresses import is_loopback

_CACHED = 16_384


class Sites:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.get = lru_cache(_CACHED)(self._get)
        self.is_root = lru_cache(_CACHED)(self._is_root)

    def add(self, sites: Iterable[tuple[str, bool, bool]]) -> None:
        self._db.executemany(
            "INSERT INTO sites VALUES (?, ?, ?) ON CONFLICT (site) DO UPDATE "
            "SET trusted = trusted OR excluded.trusted, plain = plain OR excluded.plain",
            sites,
        )
        self.get.cache_clear()

    def _get(self, site: str) -> SeedSite | None:
        row = self._db.execute("SELECT trusted, plain FROM sites WHERE site = ?", (site,)).fetchone()
        return SeedSite(*map(bool, row)) if row else None

    def has_host(self, host: str) -> bool:
        """Whether a seed is at this name, without its `www.`, on any port."""
        query = "SELECT 1 FROM sites WHERE site = :host OR (site > :host || ':' AND site < :host || ';')"
        return self._db.execute(query, {"host": host}).fetchone() is not None

    def any_is_plain(self) -> bool:
        return self._db.execute("SELECT 1 FROM sites WHERE plain").fetchone() is not None

    def are_on_loopback(self) -> bool:
        """Whether every seed is, by its name alone."""
        hosts = (
            urls.origin(f"http://{site}/").host for (site,) in self._db.execute("SELECT site FROM sites")
        )
        return bool(self.first(1)) and all(map(is_loopback, hosts))

    def first(self, limit: int) -> list[str]:
        return [site for (site,) in self._db.execute("SELECT site FROM sites LIMIT ?", (limit,))]

    def add_roots(self, roots: Iterable[str], replace: bool = False) -> None:
        if replace:
            self._db.execute("DELETE FROM roots")
        self._db.executemany("INSERT OR IGNORE INTO roots VALUES (?)", zip(roots))
        self.is_root.cache_clear()

    def _is_root(self, area: str) -> bool:
        return self._db.execute("SELECT 1 FROM roots WHERE root = ?", (area,)).fetchone() is not None

    def robots(self, origin: str) -> tuple[float, bytes] | None:
        """When robots.txt was last fetched, and its body; an empty one if the site has none."""
        row = self._db.execute("SELECT fetched_at, body FROM robots WHERE origin = ?", (origin,)).fetchone()
        return (row[0], zlib.decompress(row[1])) if row else None

    def origins_with_robots(self) -> Iterator[str]:
        return (origin for (origin,) in self._db.execute("SELECT origin FROM robots"))

    def save_robots(self, origin: str, fetched_at: float, body: bytes) -> None:
        row = origin, fetched_at, zlib.compress(body, 1)
        self._db.execute("INSERT OR REPLACE INTO robots VALUES (?, ?, ?)", row)
