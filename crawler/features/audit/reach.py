"""How links lead to each URL. The links stay on disk, and memory holds a few numbers for each URL."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...core.model import PAGE_KINDS, Kind
from ...store.database import Store
from ...store.graph import Graph, batches
from ...store.search import Numbers, numbers

_PAGES_A_READ = 500
_LINKS = (
    "SELECT id, coalesce(json_extract(markup, '$.unlinked'), 0), kinds, fingerprints "
    "FROM records JOIN links USING (sequence) LEFT JOIN markup USING (sequence) "
    f"WHERE redirect IS NULL AND kind IN ({', '.join(map(str, PAGE_KINDS))})"
)


class Reach:
    """Arrays are indexed by a URL's id. 0 stands for every URL that was not admitted."""

    def __init__(self, store: Store, graph: Graph, aliases: Iterable[tuple[int, int]]) -> None:
        """`aliases` pairs the id of each second URL for a page with the id of its first."""
        self._db = store.db
        fingerprints = numbers(b"".join([bytes(8), *(packed for _, packed in store.urls.fingerprints())]))
        self._order = np.argsort(fingerprints)
        self._sorted = fingerprints[self._order]
        self._page = np.arange(len(fingerprints))
        for alias, first in aliases:
            self._page[alias] = first
        for start in graph.redirects():
            start_id, end_id = self.ids(np.array([start, graph.chain(start)[-1]]))
            self._page[start_id] = self._page[end_id]

    def ids(self, fingerprints: Numbers) -> Numbers:
        slots = np.searchsorted(self._sorted, fingerprints).clip(max=len(self._sorted) - 1)
        return np.where(self._sorted[slots] == fingerprints, self._order[slots], 0)

    def inlinks(self, url_id: int) -> int:
        """How many other pages link to it, directly or through redirects."""
        return int(self._inlinks[self._page[url_id]])

    def click_depth(self, url_id: int) -> int | None:
        """The fewest links from a seed. A redirect is no click."""
        depth = int(self._depths[self._page[url_id]])
        return depth if depth >= 0 else None

    def among(self, listed: Iterable[bytes]) -> NDArray[np.bool_]:
        """For each id, whether one of these packed fingerprints leads to its page."""
        marks = np.zeros(len(self._page), np.bool_)
        for packed in listed:
            marks[self._page[self.ids(numbers(packed))]] = True
        marks[0] = False
        return marks[self._page]

    @cached_property
    def _inlinks(self) -> Numbers:
        counts = np.zeros(len(self._page), np.int64)
        for sources, targets in self._edges(_LINKS):
            pairs = np.sort((sources << 32 | targets)[sources != targets])
            distinct = pairs[np.diff(pairs, prepend=-1) != 0]
            np.add.at(counts, distinct & 0xFFFF_FFFF, 1)
        return counts

    @cached_property
    def _depths(self) -> Numbers:
        depths = np.full(len(self._page), -1, np.int64)
        seeds = self._db.execute(f"SELECT id FROM urls WHERE kind = {Kind.SEED}")
        level, depth = np.unique(self._page[np.fromiter((seed for (seed,) in seeds), np.int64)]), 0
        depths[level] = 0
        while len(level):
            depth, reached = depth + 1, [level[:0]]
            for at in range(0, len(level), _PAGES_A_READ):
                listed = ", ".join(map(str, level[at : at + _PAGES_A_READ].tolist()))
                for _, targets in self._edges(f"{_LINKS} AND id IN ({listed})"):
                    reached.append(np.unique(targets[depths[targets] < 0]))
                    depths[reached[-1]] = depth
            level = np.concatenate(reached)
        return depths

    def _edges(self, query: str) -> Iterator[tuple[Numbers, Numbers]]:
        """Batches of links, as the pages at their two ends."""
        for rows in batches(self._db.execute(query)):
            ids, unlinked, kinds, packed = zip(*rows, strict=True)
            counts, fingerprints = list(map(len, kinds)), numbers(b"".join(packed))
            is_link = np.frombuffer(b"".join(kinds), np.uint8) != Kind.ASSET
            is_link &= fingerprints != np.repeat(unlinked, counts)
            yield self._page[np.repeat(ids, counts)[is_link]], self._page[self.ids(fingerprints[is_link])]
