"""Checking the filter's "maybe" answers against the store, so that a false positive costs no page.

One pass reads every admitted fingerprint once. It is due when the doubts have reached a fixed share
of the store, which keeps the cost of all passes linear in the number of doubts.
"""

import asyncio
from collections.abc import Iterator

import numpy as np

from ..model import Found, Kind, Link, Refusal, unpack
from ..policy import urls
from ..policy.scope import KNOWN, may_be_known
from ..settings import Settings
from ..store.database import Store
from ..store.search import Search, numbers
from .admission import Admission

_LEAST_BATCH = 200_000
_BATCH_SHARE = 8
_LINKS_A_TRANSACTION = 5000

_KNOWN = -1  # The mark of a known URL. That of an admitted one is its id.


class Verifier:
    def __init__(self, store: Store, settings: Settings, admission: Admission) -> None:
        self._counts_depth = settings.depth is not None
        self._deepest = 0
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
        # A link can be a shorter way only if the crawl has gone back to an earlier level.
        self._deepest = max(store.counts("depth"), default=0) if self._counts_depth else 0
        sequences, packed, shortcuts = zip(*store.doubts.fingerprints(self._deepest), strict=True)
        lengths = np.array([len(row) // 8 for row in packed])
        doubted = numbers(b"".join(packed))
        del packed
        search, self._scanned = Search(doubted), 0
        for known in store.known.fingerprints():
            search.scan(known, _KNOWN, step=0)
            await asyncio.sleep(0)
        for _ in self._scan(search):
            await asyncio.sleep(0)
        has_news = np.logical_or.reduceat(search.marks(doubted) <= 0, np.cumsum(lengths) - lengths)
        pending = np.array(sequences)[has_news | np.array(shortcuts, np.bool_)][::-1].tolist()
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
            search.scan(packed, first)
            self._scanned = first + len(packed) // 8 - 1
            yield

    def _resolve(self, found: Found, search: Search, open_level: int) -> int:
        list(self._scan(search))  # What has been admitted since, not least by the rows before this one.
        marks = search.marks(numbers(found.links.fingerprints)).tolist()
        wanted, refused, false_positives = {}, [], 0
        for link, mark in zip(found.links.each(), marks, strict=True):
            if mark > 0:
                if found.chain and self._leads_back(mark, found):
                    self._admission.requeue(self._store.urls.get(mark), found.chain)
                elif found.chain or found.depth <= self._deepest:
                    self._shorten(mark, found, link, open_level)
            elif isinstance(verdict := self._admission.judge(found, link), Refusal):
                refused.append((found, link, verdict))
            elif mark == _KNOWN and may_be_known(verdict, found.depth):
                refused.append((found, link, KNOWN))
            elif link[1] not in wanted:
                wanted[link[1]] = found, link, verdict
                false_positives += mark != _KNOWN
        self._admission.skip(refused)
        if wanted:
            self._admission.recover(list(wanted.values()), false_positives)
        return len(marks)

    def _leads_back(self, url_id: int, found: Found) -> bool:
        """A redirect's target had redirected into the same chain: a cookie gate, or a loop."""
        record = self._store.records.get(url_id)
        chain = (self._store.urls.get(it).fingerprint for it in unpack(found.chain))
        return bool(record and record.redirect and urls.fingerprint(record.redirect) in chain)

    def _shorten(self, url_id: int, found: Found, link: Link, open_level: int) -> None:
        """An admitted URL may have turned out to be a seed, or to be nearer to one."""
        store, url = self._store, self._store.urls.get(url_id)
        is_seed = link[2] == Kind.SEED and url.kind != Kind.SEED
        is_nearer = url.kind == Kind.PAGE and url.depth > max(found.depth, open_level)
        if not is_seed and not (is_nearer and self._admission.judge(found, link) == Kind.PAGE):
            return
        place = self._admission.place(url)
        if is_queued := store.queue.holds(place):
            store.queue.remove([place])
        kind = int(Kind.SEED) if is_seed else url.kind
        # Under --depth, a page that is now nearer has links that are too, so it is read again.
        if is_queued or (is_nearer and self._counts_depth) or (is_seed and store.skips.get(url.fingerprint)):
            self._admission.requeue(
                url._replace(kind=kind, parent=found.parent, depth=found.depth), found.chain
            )
        elif is_seed:
            store.urls.update(url._replace(kind=kind))
