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
from .scratch import temp_table
from .search import Search, numbers

_BATCH_BYTES = 1 << 20
_LONGEST_CHAIN = 100
_SOURCE = "sequence, id, url, records.kind"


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


class Graph:
    def __init__(self, store: Store) -> None:
        self._db = store.db
        self.url = lru_cache(50_000)(self._url)  # A miss costs one lookup by key, at any size.

    @cached_property
    def _ids(self) -> str:
        ids = temp_table(self._db, "(fingerprint INTEGER PRIMARY KEY, id INTEGER)")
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
        return row[0] if row else None

    def texts(self, url_id: int) -> dict[int, str]:
        """The text of a page's links, by fingerprint, if the crawl kept it."""
        row = self._one("SELECT NULL FROM records JOIN extras USING (sequence) WHERE id = ?", url_id)
        return dict(json.loads(row[0])) if row and row[0] else {}

    def pages(self) -> Iterator[tuple[str, Iterable[tuple[int, int]]]]:
        """Each page's URL, with the fingerprint and the Kind of each of its links."""
        query = (
            "SELECT url, fingerprints, kinds FROM links JOIN records USING (sequence) JOIN urls USING (id)"
        )
        for url, fingerprints, kinds in self._db.execute(f"{query} WHERE redirect IS NULL ORDER BY sequence"):
            yield url, zip(unpack(fingerprints), kinds, strict=True)

    def pages_linking_to(self, fingerprints: Iterable[int]) -> Iterator[tuple[Source, dict[int, int]]]:
        """The pages that link to any of these, each with the fingerprints and Kinds of those links."""
        if not len(wanted := np.fromiter(fingerprints, np.int64)):
            return
        search = Search(wanted)
        source = f"SELECT {_SOURCE} FROM records JOIN urls USING (id) WHERE sequence = ? AND redirect IS NULL"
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

    def missing_anchors(self) -> Iterator[tuple[Source, Ending]]:
        """Each link whose #fragment names no anchor, after its page."""
        if not self._one(f"SELECT 1 FROM {self._missing} LIMIT ?", 1):
            return
        query = f"SELECT url, status, final_url FROM {self._missing} WHERE fingerprint = ? AND fragment = ?"
        for pages, distinct in self._fragment_links():
            missing = {link: row for link in distinct if (row := self._db.execute(query, link).fetchone())}
            for source, links in pages:
                for url, status, final_url in filter(None, map(missing.get, links)):
                    yield source, Ending(url, status, None, Kind.PAGE, final_url)

    def _fragment_links(self) -> Iterator[tuple[list[tuple[Source, list[Any]]], set[Any]]]:
        """Batches of pages with their (fingerprint, fragment) pairs, and each batch's distinct pairs."""
        query = f"SELECT {_SOURCE}, fragments FROM extras JOIN records USING (sequence) JOIN urls USING (id)"
        for rows in batches(self._db.execute(f"{query} WHERE fragments != '[]' ORDER BY 1")):
            pages = [(Source(*row[:-1]), list(map(tuple, json.loads(row[-1])))) for row in rows]
            yield pages, set().union(*(links for _, links in pages))

    @cached_property
    def _missing(self) -> str:
        """The fragments that name no anchor. They are sorted by target, to read each page's anchors once."""
        db = self._db
        columns = "(fingerprint INTEGER, fragment TEXT, {} PRIMARY KEY (fingerprint, fragment)) WITHOUT ROWID"
        linked, missing = (temp_table(db, columns.format(more)) for more in ("", "url, status, final_url,"))
        for _, distinct in self._fragment_links():
            db.executemany(f"INSERT OR IGNORE INTO {linked} VALUES (?, ?)", distinct)
        by_target = db.execute(
            "SELECT coalesce(final, fingerprint), fingerprint, fragment "
            f"FROM {linked} LEFT JOIN {self._last_hops} USING (fingerprint) ORDER BY 1"
        )
        db.executemany(f"INSERT INTO {missing} VALUES (?, ?, ?, ?, ?)", self._without_anchor(by_target))
        return missing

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
        hops = temp_table(
            self._db, "(fingerprint INTEGER PRIMARY KEY, target INTEGER, url, redirect, status)"
        )
        query = "SELECT fingerprint, url, redirect, status FROM records JOIN urls USING (id)"
        rows = self._db.execute(f"{query} WHERE redirect IS NOT NULL")
        self._db.executemany(
            f"INSERT OR IGNORE INTO {hops} VALUES (?, ?, ?, ?, ?)",
            ((row[0], urls.fingerprint(row[2]), *row[1:]) for row in rows),
        )
        return hops

    @cached_property
    def _last_hops(self) -> str:
        """Where each redirect's chain ends."""
        last_hops = temp_table(self._db, "(fingerprint INTEGER PRIMARY KEY, final INTEGER)")
        rows = ((it, self.chain(it)[-1]) for it in self.redirects())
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

    def chains(self) -> Iterator[list[int]]:
        """The chain from each redirect that no other leads to, in order of URL."""
        hops = self._hops
        query = f"SELECT fingerprint FROM {hops} WHERE fingerprint NOT IN (SELECT target FROM {hops})"
        return (self.chain(start) for (start,) in self._db.execute(f"{query} ORDER BY url"))

    @cached_property
    def _endings(self) -> str:
        """Every link that ends in a failure, directly or through redirects."""
        db = self._db
        endings = temp_table(db, f"(fingerprint INTEGER PRIMARY KEY, {', '.join(Ending._fields)})")
        db.execute(
            f"INSERT OR IGNORE INTO {endings} SELECT fingerprint, url, status, error, records.kind, url "
            "FROM records JOIN urls USING (id) WHERE status >= 400 "
            "OR error NOT IN ('too_complex', 'resource') "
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

    def failures(self) -> Iterator[tuple[int, Ending]]:
        return ((row[0], Ending(*row[1:])) for row in self._db.execute(f"SELECT * FROM {self._endings}"))

    def failure(self, fingerprint: int) -> Ending | None:
        row = self._one(f"SELECT * FROM {self._endings} WHERE fingerprint = ?", fingerprint)
        return Ending(*row[1:]) if row else None

    def failed_seeds(self) -> Iterator[Ending]:
        query = (
            f"SELECT endings.* FROM records JOIN urls USING (id) JOIN {self._endings} AS endings "
            f"USING (fingerprint) WHERE records.kind = {Kind.SEED} AND coalesce(records.status, 300) >= 300 "
            "ORDER BY sequence"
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
