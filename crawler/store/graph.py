"""The link graph. Links are stored as fingerprints, so reading them builds temporary indexes on disk."""

import json
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import groupby
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np

from ..model import Kind, unpack
from ..policy import urls
from .database import Store
from .search import Search, numbers

_BATCH_BYTES = 1 << 20
_LONGEST_CHAIN = 100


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
        self.url = lru_cache(50_000)(self._url)  # A miss costs one lookup by key, at any size.

    @cached_property
    def _ids(self) -> str:
        self._db.execute("DROP TABLE IF EXISTS temp.ids")
        self._db.execute("CREATE TEMP TABLE ids (fingerprint INTEGER PRIMARY KEY, id INTEGER)")
        self._db.execute("INSERT OR IGNORE INTO ids SELECT fingerprint, id FROM urls ORDER BY 1")
        return "temp.ids"

    def id_of(self, fingerprint: int) -> int | None:
        row = self._one(f"SELECT id FROM {self._ids} WHERE fingerprint = ?", fingerprint)
        return row[0] if row else None

    def _url(self, fingerprint: int) -> str | None:
        """None for a URL that the Bloom filter wrongly took as seen, and that is not stored yet."""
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

    def pages_linking_to(self, fingerprints: Iterable[int]) -> Iterator[tuple[int, str, list[int]]]:
        """The pages that link to any of these: each one's sequence number, URL and matching links."""
        if not len(wanted := np.fromiter(fingerprints, np.int64)):
            return
        search = Search(wanted)
        source = "SELECT url FROM records JOIN urls USING (id) WHERE sequence = ? AND redirect IS NULL"
        for rows in _batches(self._db.execute("SELECT sequence, fingerprints FROM links ORDER BY 1")):
            many = numbers(b"".join([row[1] for row in rows]))
            found = search.positions(many)
            ends = np.cumsum([len(row[1]) // 8 for row in rows])
            matches: dict[int, dict[int, None]] = {}
            for row, fingerprint in zip(
                np.searchsorted(ends, found, "right").tolist(), many[found].tolist(), strict=True
            ):
                matches.setdefault(rows[row][0], {})[fingerprint] = None
            for sequence, links in matches.items():
                if page := self._one(source, sequence):
                    yield sequence, page[0], list(links)

    def missing_anchors(self) -> Iterator[tuple[int, str, Ending]]:
        """Each link whose #fragment names no anchor, after the sequence number and URL of its page."""
        if not self._one(f"SELECT 1 FROM {self._missing} LIMIT ?", 1):
            return
        query = f"SELECT url, status, final_url FROM {self._missing} WHERE fingerprint = ? AND fragment = ?"
        for pages, distinct in self._fragment_links():
            missing = {link: row for link in distinct if (row := self._db.execute(query, link).fetchone())}
            for sequence, source, links in pages:
                for url, status, final_url in filter(None, map(missing.get, links)):
                    yield sequence, source, Ending(url, status, None, Kind.PAGE, final_url)

    def _fragment_links(self) -> Iterator[tuple[list[tuple[int, str, list[Any]]], set[Any]]]:
        """Batches of pages with their (fingerprint, fragment) pairs, and each batch's distinct pairs."""
        query = (
            "SELECT sequence, url, fragments FROM extras JOIN records USING (sequence) JOIN urls USING (id)"
        )
        for rows in _batches(self._db.execute(f"{query} WHERE fragments != '[]' ORDER BY 1")):
            pages = [(sequence, url, list(map(tuple, json.loads(links)))) for sequence, url, links in rows]
            yield pages, set().union(*(links for _, _, links in pages))

    @cached_property
    def _missing(self) -> str:
        """The fragments that name no anchor. They are sorted by target, to read each page's anchors once."""
        db = self._db
        for table, more in ("linked_fragments", ""), ("missing_anchors", "url, status, final_url,"):
            db.execute(f"DROP TABLE IF EXISTS temp.{table}")
            db.execute(
                f"CREATE TEMP TABLE {table} (fingerprint INTEGER, fragment TEXT, {more} "
                "PRIMARY KEY (fingerprint, fragment)) WITHOUT ROWID"
            )
        for _, distinct in self._fragment_links():
            db.executemany("INSERT OR IGNORE INTO linked_fragments VALUES (?, ?)", distinct)
        by_target = db.execute(
            "SELECT coalesce(final, fingerprint), fingerprint, fragment "
            f"FROM linked_fragments LEFT JOIN {self._last_hops} USING (fingerprint) ORDER BY 1"
        )
        db.executemany("INSERT INTO missing_anchors VALUES (?, ?, ?, ?, ?)", self._without_anchor(by_target))
        return "temp.missing_anchors"

    def _without_anchor(self, by_target: Iterable[tuple[int, int, str]]) -> Iterator[tuple[Any, ...]]:
        query = (
            "SELECT status, anchors FROM records JOIN extras USING (sequence) "
            "WHERE id = ? AND NOT truncated AND anchors IS NOT NULL"
        )
        for target, links in groupby(by_target, lambda link: link[0]):
            if page := self._one(query, self.id_of(target)):
                anchors = set(json.loads(page[1]))
                for _, link, fragment in links:
                    if fragment not in anchors and unquote(fragment) not in anchors:
                        yield link, fragment, f"{self.url(link)}#{fragment}", page[0], self.url(target)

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

    @cached_property
    def _last_hops(self) -> str:
        """Where each redirect's chain ends."""
        self._db.execute("DROP TABLE IF EXISTS temp.last_hops")
        self._db.execute("CREATE TEMP TABLE last_hops (fingerprint INTEGER PRIMARY KEY, final INTEGER)")
        starts = self._db.execute(f"SELECT fingerprint FROM {self._hops}")
        self._db.executemany(
            "INSERT INTO last_hops VALUES (?, ?)", ((it, self.chain(it)[-1]) for (it,) in starts)
        )
        return "temp.last_hops"

    def chain(self, fingerprint: int) -> list[int]:
        """A URL and those that its redirects lead to. In a loop, the last repeats an earlier one."""
        chain = [fingerprint]
        while chain[-1] not in chain[:-1] and len(chain) < _LONGEST_CHAIN:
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

    def chains(self) -> Iterator[list[int]]:
        """The chain from each redirect that no other leads to, in order of URL."""
        query = f"SELECT fingerprint FROM {self._hops} WHERE fingerprint NOT IN (SELECT target FROM hops)"
        return (self.chain(start) for (start,) in self._db.execute(f"{query} ORDER BY url"))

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


def _batches(rows: Iterable[Any]) -> Iterator[list[Any]]:
    """Batches of about equal size, going by the length of each row's last column."""
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        if (size := size + len(row[-1]) + 100) >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
