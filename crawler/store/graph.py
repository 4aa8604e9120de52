"""The link graph. Links are stored as fingerprints, so reading them builds temporary indexes on disk."""

import json
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..core import urls
from ..core.model import Kind, unpack
from .database import Store
from .scratch import temp_table
from .search import Search, numbers

_BATCH_BYTES = 1 << 20
_LONGEST_CHAIN = 100
SOURCE = "sequence, id, url, records.kind"


class Ending(NamedTuple):
    """What a link leads to."""

    url: str
    status: int | None
    error: str | None
    kind: int
    """The Kind of the URL at which it ended."""
    final_url: str

    @property
    def problem(self) -> str:
        problem = self.error or str(self.status)
        return problem if self.final_url == self.url else f"{problem} at {self.final_url}"


class Source(NamedTuple):
    """A page or a sitemap that holds links."""

    sequence: int
    id: int
    url: str
    kind: int


_INDEXES = {
    "ids": "(fingerprint INTEGER PRIMARY KEY, id INTEGER)",
    "hops": "(fingerprint INTEGER PRIMARY KEY, target INTEGER, url, redirect, status)",
    "last_hops": "(fingerprint INTEGER PRIMARY KEY, final INTEGER)",
    "endings": f"(fingerprint INTEGER PRIMARY KEY, {', '.join(Ending._fields)})",
}
"""Each is filled when it is first needed."""


class Graph:
    def __init__(self, store: Store) -> None:
        self._db = store.db
        self._tables = {name: temp_table(store.db, columns) for name, columns in _INDEXES.items()}
        self.url = lru_cache(50_000)(self._url)

    @cached_property
    def _ids(self) -> str:
        ids = self._tables["ids"]
        self._db.execute(f"INSERT OR IGNORE INTO {ids} SELECT fingerprint, id FROM urls ORDER BY 1")
        return ids

    def id_of(self, fingerprint: int) -> int | None:
        row = self._one(f"SELECT id FROM {self._ids} WHERE fingerprint = ?", fingerprint)
        return row[0] if row else None

    def _url(self, fingerprint: int) -> str | None:
        """None for a URL that the Bloom filter wrongly took as seen, and that is not stored yet."""
        row = self._one(
            f"SELECT url FROM {self._ids} AS ids JOIN urls USING (id) WHERE ids.fingerprint = ?", fingerprint
        )
        row = row or self._one("SELECT url FROM skips WHERE fingerprint = ?", fingerprint)
        row = row or self._one("SELECT url FROM outbound WHERE fingerprint = ?", fingerprint)
        return row[0] if row else None

    def texts(self, url_id: int) -> dict[str, str]:
        """The text of a page's links, by fingerprint, if a link check kept it."""
        row = self._one("SELECT texts FROM records JOIN markup USING (sequence) WHERE id = ?", url_id)
        return json.loads(row[0]) if row else {}

    def pages(self) -> Iterator[tuple[Source, Iterable[tuple[int, int]]]]:
        """Each page, with the fingerprint and the Kind of each of its links."""
        query = (
            f"SELECT {SOURCE}, fingerprints, kinds FROM links JOIN records USING (sequence) "
            "JOIN urls USING (id) WHERE redirect IS NULL ORDER BY sequence"
        )
        for *source, fingerprints, kinds in self._db.execute(query):
            yield Source(*source), zip(unpack(fingerprints), kinds, strict=True)

    def pages_linking_to(self, fingerprints: Iterable[int]) -> Iterator[tuple[Source, dict[int, int]]]:
        """The pages that link to any of these, each with the fingerprints and Kinds of those links."""
        if not len(wanted := np.fromiter(fingerprints, np.int64)):
            return
        search = Search(wanted)
        source = f"SELECT {SOURCE} FROM records JOIN urls USING (id) WHERE sequence = ? AND redirect IS NULL"
        for rows in batches(self._db.execute("SELECT sequence, kinds, fingerprints FROM links ORDER BY 1")):
            many, kinds = numbers(b"".join([row[2] for row in rows])), b"".join([row[1] for row in rows])
            found = search.positions(many)
            owners = np.searchsorted(np.cumsum([len(row[1]) for row in rows]), found, "right")
            matches: dict[int, dict[int, int]] = {}
            for row, at, fingerprint in zip(
                owners.tolist(), found.tolist(), many[found].tolist(), strict=True
            ):
                matches.setdefault(rows[row][0], {}).setdefault(fingerprint, kinds[at])
            for sequence, links in matches.items():
                if page := self._one(source, sequence):
                    yield Source(*page), links

    @cached_property
    def _hops(self) -> str:
        hops = self._tables["hops"]
        query = "SELECT fingerprint, url, redirect, status FROM records JOIN urls USING (id)"
        rows = self._db.execute(f"{query} WHERE redirect IS NOT NULL")
        self._db.executemany(
            f"INSERT OR IGNORE INTO {hops} VALUES (?, ?, ?, ?, ?)",
            ((row[0], urls.fingerprint(row[2]), *row[1:]) for row in rows),
        )
        return hops

    @cached_property
    def last_hops(self) -> str:
        """The name of a table of where each redirect's chain ends."""
        last_hops = self._tables["last_hops"]
        rows = ((first, self.chain(first)[-1]) for first in self.redirects())
        self._db.executemany(f"INSERT INTO {last_hops} VALUES (?, ?)", rows)
        return last_hops

    def redirects(self) -> Iterator[int]:
        """The fingerprints of the URLs that redirect."""
        return (fingerprint for (fingerprint,) in self._db.execute(f"SELECT fingerprint FROM {self._hops}"))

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

    def chain_starts(self) -> Iterator[int]:
        """The URLs that redirect, by URL. Those to which no other redirect leads come first."""
        order = f"fingerprint IN (SELECT target FROM {self._hops}), url"
        return (
            start for (start,) in self._db.execute(f"SELECT fingerprint FROM {self._hops} ORDER BY {order}")
        )

    @cached_property
    def _endings(self) -> str:
        """Every link that ends in a failure, directly or through redirects."""
        db = self._db
        endings = self._tables["endings"]
        db.execute(
            f"INSERT OR IGNORE INTO {endings} SELECT fingerprint, url, status, error, records.kind, url "
            "FROM records JOIN urls USING (id) WHERE status >= 400 "
            "OR (error NOT IN ('too_complex', 'resource', 'handler') "
            f"AND NOT (status IS 200 AND records.kind = {Kind.CHECK})) "  # Only its status matters.
            "OR (status IN (301, 302, 303, 307, 308) AND redirect IS NULL) "
            f"UNION ALL SELECT fingerprint, url, NULL, reason, kind, url FROM skips "
            f"WHERE kind = {Kind.INVALID}"
        )
        for fingerprint, url, status in db.execute(f"SELECT fingerprint, url, status FROM {self._hops}"):
            *passed, last = self.chain(fingerprint)
            if last in passed:
                row = fingerprint, url, status, "redirect_loop", int(Kind.PAGE), url
                db.execute(f"INSERT INTO {endings} VALUES (?, ?, ?, ?, ?, ?)", row)
            else:
                copy = f"SELECT ?, ?, status, error, kind, final_url FROM {endings} WHERE fingerprint = ?"
                db.execute(f"INSERT OR IGNORE INTO {endings} {copy}", (fingerprint, url, last))
        return endings

    def add_failures(self, failures: Iterable[tuple[int, str, int | None, str]]) -> None:
        """Count more URLs as failing, and the redirects that pass through them too.

        Each is given as its fingerprint, its URL, its status and the name of its error.
        """
        found = {row[0]: row[1:] for row in failures}
        insert = f"INSERT OR REPLACE INTO {self._endings} VALUES (?, ?, ?, ?, {Kind.PAGE}, ?)"
        for start in {*found, *self.redirects()} if found else ():
            if (end := next(filter(found.__contains__, self.chain(start)), None)) is not None:
                url, status, error = found[end]
                self._db.execute(insert, (start, self.url(start), status, error, url))

    def failures(self) -> Iterator[tuple[int, Ending]]:
        return ((row[0], Ending(*row[1:])) for row in self._db.execute(f"SELECT * FROM {self._endings}"))

    def failure(self, fingerprint: int) -> Ending | None:
        row = self._one(f"SELECT * FROM {self._endings} WHERE fingerprint = ?", fingerprint)
        return Ending(*row[1:]) if row else None

    def failed_seeds(self) -> Iterator[Ending]:
        query = (
            f"SELECT endings.* FROM records JOIN urls USING (id) JOIN {self._endings} AS endings "
            f"USING (fingerprint) WHERE records.kind = {Kind.SEED} "
            "AND (coalesce(records.status, 300) >= 300 OR records.error IS NULL) ORDER BY sequence"
        )
        return (Ending(*row[1:]) for row in self._db.execute(query))

    def _one(self, query: str, parameter: int | None) -> Any:
        return self._db.execute(query, (parameter,)).fetchone()


def batches(rows: Iterable[Any]) -> Iterator[list[Any]]:
    """Batches of about equal size, going by the length of each row's last column."""
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        if (size := size + len(row[-1]) + 100) >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
