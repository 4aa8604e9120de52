"""The link graph. Links are stored as fingerprints, so reading them builds temporary indexes on disk."""

import json
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..model import Kind, unpack
from ..policy import urls
from .database import Store
from .search import Search, numbers

_PAGES_A_SCAN = 2000


class Ending(NamedTuple):
    """What a link leads to."""

    url: str
    status: int | None
    error: str | None
    kind: int
    """The Kind of the URL at which it ended."""
    final_url: str


class Graph:
    def __init__(self, store: Store) -> None:
        self._db = store.db
        self.url = lru_cache(50_000)(self._url)
        self.anchors = lru_cache(512)(self._anchors)

    @cached_property
    def _ids(self) -> str:
        self._db.execute("DROP TABLE IF EXISTS temp.ids")
        self._db.execute("CREATE TEMP TABLE ids (fingerprint INTEGER PRIMARY KEY, id INTEGER)")
        self._db.execute("INSERT OR IGNORE INTO ids SELECT fingerprint, id FROM main.urls ORDER BY 1")
        return "temp.ids"

    def id_of(self, fingerprint: int) -> int | None:
        row = self._one(f"SELECT id FROM {self._ids} WHERE fingerprint = ?", fingerprint)
        return row[0] if row else None

    def _url(self, fingerprint: int) -> str | None:
        """None for a false positive that has not been recovered."""
        row = self._one(
            f"SELECT url FROM {self._ids} JOIN urls USING (id) WHERE ids.fingerprint = ?", fingerprint
        )
        row = row or self._one("SELECT url FROM skips WHERE fingerprint = ?", fingerprint)
        return row[0] if row else None

    def pages(self) -> Iterator[tuple[str, Iterable[tuple[int, int]]]]:
        """Each page's URL, with the fingerprint and the Kind of each of its links."""
        query = (
            "SELECT url, fingerprints, kinds FROM links JOIN records USING (sequence) JOIN urls USING (id)"
        )
        for url, fingerprints, kinds in self._db.execute(f"{query} WHERE redirect IS NULL ORDER BY sequence"):
            yield url, zip(unpack(fingerprints), kinds, strict=True)

    def holders(self, fingerprints: Iterable[int]) -> Iterator[tuple[int, str, list[int]]]:
        """The pages that link to any of these: each one's sequence number, its URL, and which it holds."""
        if not len(wanted := np.fromiter(fingerprints, np.int64)):
            return
        search = Search(wanted)
        source = "SELECT url FROM records JOIN urls USING (id) WHERE sequence = ? AND redirect IS NULL"
        cursor = self._db.execute("SELECT sequence, fingerprints FROM links ORDER BY 1")
        while rows := cursor.fetchmany(_PAGES_A_SCAN):
            many = numbers(b"".join([row[1] for row in rows]))
            found = search.positions(many)
            ends = np.cumsum([len(row[1]) // 8 for row in rows])
            held: dict[int, dict[int, None]] = {}
            for row, fingerprint in zip(
                np.searchsorted(ends, found, "right").tolist(), many[found].tolist(), strict=True
            ):
                held.setdefault(rows[row][0], {})[fingerprint] = None
            for sequence, its in held.items():
                if page := self._one(source, sequence):
                    yield sequence, page[0], list(its)

    def fragments(self) -> Iterator[tuple[int, str, list[tuple[int, str]]]]:
        query = (
            "SELECT sequence, url, fragments FROM extras JOIN records USING (sequence) JOIN urls USING (id)"
        )
        for sequence, url, fragments in self._db.execute(f"{query} WHERE fragments != '[]' ORDER BY 1"):
            yield sequence, url, json.loads(fragments)

    def _anchors(self, fingerprint: int) -> tuple[int, frozenset[str]] | None:
        """The status and the anchors of the page that a link ends at, if all of them are known."""
        query = (
            "SELECT status, anchors FROM records JOIN extras USING (sequence) WHERE id = ? AND NOT truncated"
        )
        row = self._one(query, self.id_of(self.chain(fingerprint)[-1]))
        return (row[0], frozenset(json.loads(row[1]))) if row and row[1] else None

    @cached_property
    def _hops(self) -> str:
        self._db.create_function("fingerprint_of", 1, urls.fingerprint, deterministic=True)
        self._db.execute("DROP TABLE IF EXISTS temp.hops")
        self._db.execute(
            "CREATE TEMP TABLE hops (fingerprint INTEGER PRIMARY KEY, target, url, redirect, status)"
        )
        self._db.execute(
            "INSERT OR IGNORE INTO hops SELECT fingerprint, fingerprint_of(redirect), url, redirect, status "
            "FROM records JOIN urls USING (id) WHERE redirect IS NOT NULL"
        )
        self._db.execute("CREATE INDEX temp.hops_target ON hops (target)")
        return "temp.hops"

    def chain(self, fingerprint: int) -> list[int]:
        """It, and where its redirects lead. The last is a repeat if they go round."""
        chain = [fingerprint]
        while chain[-1] not in chain[:-1] and len(chain) < 100:
            if not (hop := self._one(f"SELECT target FROM {self._hops} WHERE fingerprint = ?", chain[-1])):
                break
            chain.append(hop[0])
        return chain

    def hop(self, fingerprint: int) -> tuple[str, int, str]:
        """A redirect's URL, status and target."""
        url, status, target = self._one(
            f"SELECT url, status, redirect FROM {self._hops} WHERE fingerprint = ?", fingerprint
        )
        return url, status, target

    def chain_starts(self) -> Iterator[tuple[int, bool]]:
        """The redirects that no other leads to, and whether each leads to another. Those come first."""
        return self._db.execute(
            f"SELECT fingerprint, target IN (SELECT fingerprint FROM hops) FROM {self._hops} "
            "WHERE fingerprint NOT IN (SELECT target FROM hops) ORDER BY 2 DESC, url"
        )

    @cached_property
    def _endings(self) -> str:
        """Every link that ends in a failure, directly or through redirects."""
        db = self._db
        db.execute("DROP TABLE IF EXISTS temp.endings")
        db.execute(
            f"CREATE TEMP TABLE endings (fingerprint INTEGER PRIMARY KEY, {', '.join(Ending._fields)})"
        )
        db.execute(
            "INSERT OR IGNORE INTO endings SELECT fingerprint, url, status, error, records.kind, url "
            "FROM records JOIN urls USING (id) WHERE status >= 400 OR error != 'too_complex' "
            "OR (status IN (301, 302, 303, 307, 308) AND redirect IS NULL) "
            f"UNION ALL SELECT fingerprint, url, NULL, reason, kind, url FROM skips "
            f"WHERE kind = {Kind.INVALID}"
        )
        for fingerprint, url, status in db.execute(f"SELECT fingerprint, url, status FROM {self._hops}"):
            *passed, last = self.chain(fingerprint)
            if last in passed:
                row = fingerprint, url, status, "redirect_loop", int(Kind.PAGE), url
                db.execute("INSERT INTO endings VALUES (?, ?, ?, ?, ?, ?)", row)
            else:
                copy = "SELECT ?, ?, status, error, kind, final_url FROM endings WHERE fingerprint = ?"
                db.execute(f"INSERT OR IGNORE INTO endings {copy}", (fingerprint, url, last))
        return "temp.endings"

    def failures(self) -> Iterator[tuple[int, Ending]]:
        return ((row[0], Ending(*row[1:])) for row in self._db.execute(f"SELECT * FROM {self._endings}"))

    def failure(self, fingerprint: int) -> Ending:
        return Ending(*self._one(f"SELECT * FROM {self._endings} WHERE fingerprint = ?", fingerprint)[1:])

    def failed_seeds(self) -> Iterator[Ending]:
        query = (
            f"SELECT endings.* FROM records JOIN urls USING (id) JOIN {self._endings} USING (fingerprint) "
            f"WHERE records.kind = {Kind.SEED} AND coalesce(records.status, 300) >= 300 ORDER BY sequence"
        )
        return (Ending(*row[1:]) for row in self._db.execute(query))

    def _one(self, query: str, parameter: int | None) -> Any:
        return self._db.execute(query, (parameter,)).fetchone()
