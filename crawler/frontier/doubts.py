"""Checking the filter's "maybe" answers against the store, so that a false positive costs no page.

One pass reads every admitted fingerprint once. It is due when the doubts have reached a fixed share
of the store, which keeps the cost of all passes linear in the number of doubts.
"""

import asyncio
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..model import Found, Kind, Link, Refusal
from ..store.database import Store
from .admission import Admission

_LEAST_BATCH = 200_000
_BATCH_SHARE = 8
_LINKS_A_TRANSACTION = 5000

Numbers = NDArray[np.int64]


class Search:
    """Looks for some fingerprints among many."""

    def __init__(self, fingerprints: Numbers) -> None:
        self._sorted = np.sort(fingerprints)
        self._ids = np.zeros(len(fingerprints), np.int64)
        # A table of the low bits turns most of the many away, at far less than a binary search each.
        self._mask = (1 << max(len(fingerprints).bit_length() + 2, 16)) - 1
        self._table = np.zeros(self._mask + 1, np.bool_)
        self._table[fingerprints & self._mask] = True

    def scan(self, first_id: int, packed: bytes) -> None:
        many = np.frombuffer(packed, "<i8")
        near = np.flatnonzero(self._table[many & self._mask])
        slots = np.searchsorted(self._sorted, many[near]).clip(max=len(self._sorted) - 1)
        hit = self._sorted[slots] == many[near]
        self._ids[slots[hit]] = first_id + near[hit]

    def ids(self, fingerprints: Numbers) -> Numbers:
        """Where each of the wanted fingerprints was met, or 0."""
        return self._ids[np.searchsorted(self._sorted, fingerprints)]


class Verifier:
    def __init__(self, store: Store, admission: Admission) -> None:
        self._store, self._admission = store, admission
        self._batch = max(_LEAST_BATCH, store.urls.last_id() // _BATCH_SHARE)
        self._scanned = 0

    @property
    def is_due(self) -> bool:
        return self._admission.doubts >= self._batch

    async def verify(self, open_level: int) -> None:
        """Resolve the doubts that there are now. URLs up to `open_level` may be in flight, and stay put."""
        store = self._store
        if not self._admission.doubts:
            return
        sequences, packed, shortcuts = zip(*store.doubts.fingerprints(), strict=True)
        lengths = np.array([len(row) // 8 for row in packed])
        doubted = np.frombuffer(b"".join(packed), "<i8")
        del packed
        search, self._scanned = Search(doubted), 0
        for _ in self._scan(search):
            await asyncio.sleep(0)
        has_missing = np.logical_or.reduceat(search.ids(doubted) == 0, np.cumsum(lengths) - lengths)
        pending = [sequences[row] for row in np.flatnonzero(has_missing | np.array(shortcuts, np.bool_))][
            ::-1
        ]
        while True:
            with store.transaction():
                links = 0
                while pending and links < _LINKS_A_TRANSACTION:
                    links += 10 + self._resolve(store.doubts.get(pending.pop()), search, open_level)
                store.doubts.remove(up_to=pending[-1] - 1 if pending else sequences[-1])
            if not pending:
                break
            await asyncio.sleep(0)
        self._admission.doubts -= len(doubted)
        self._batch = max(_LEAST_BATCH, self._scanned // _BATCH_SHARE)

    def _scan(self, search: Search) -> Iterator[None]:
        for first, packed in self._store.urls.fingerprints(after=self._scanned):
            search.scan(first, packed)
            self._scanned = first + len(packed) // 8 - 1
            yield

    def _resolve(self, found: Found, search: Search, open_level: int) -> int:
        list(self._scan(search))  # What has been admitted since, not least by the rows before this one.
        ids = search.ids(np.frombuffer(found.links.fingerprints, "<i8")).tolist()
        wanted, refused = {}, []
        for link, url_id in zip(found.links.each(), ids, strict=True):
            if url_id:
                if link[2] == Kind.SEED or found.chain:
                    self._shorten(url_id, found, link, open_level)
            elif isinstance(verdict := self._admission.judge(found, link), Refusal):
                refused.append((found, link, verdict))
            elif link[1] not in wanted:
                wanted[link[1]] = found, link, verdict
        self._admission.skip(refused)
        if wanted:
            self._admission.recover(list(wanted.values()))
        return len(ids)

    def _shorten(self, url_id: int, found: Found, link: Link, open_level: int) -> None:
        """An admitted URL has turned out to be a seed, or the target of a shallower redirect."""
        store, url = self._store, self._store.urls.get(url_id)
        is_seed = link[2] == Kind.SEED and url.kind != Kind.SEED
        if not is_seed and not (url.kind == Kind.PAGE and url.depth > max(found.depth, open_level)):
            return
        nearer = url._replace(
            kind=int(Kind.SEED) if is_seed else url.kind, parent=found.parent, depth=found.depth
        )
        place = self._admission.place(url)
        is_queued = store.queue.holds(place)
        if is_queued:
            store.queue.remove([place])
        if is_queued or (is_seed and store.skips.get(url.fingerprint)):
            self._admission.requeue(nearer, found.chain)
        elif is_seed:
            store.urls.update(url._replace(kind=int(Kind.SEED)))
