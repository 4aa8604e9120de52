"""Checking the filter's "maybe" answers against the store, so that a false positive costs no page.

One pass reads every admitted fingerprint once. It is due when the doubts have reached a fixed share
of the store, which keeps the cost of all passes linear in the number of doubts. A doubt takes about 50 bytes
while its pass runs, which is 6 for each URL in the store.
"""

import asyncio
from collections.abc import Iterator

from ..bloom.arrays import np
from ..core.model import Kind, Link, Links, Outlinks, SkipReason
from ..core.settings import Settings
from ..store.database import Store
from ..store.search import Search, numbers
from ..store.skips import WAITING
from .admission import Admission
from .routes import Routes
from .scope import KNOWN, may_be_known

_SHARE_OF_STORE = 8
_LINKS_A_TRANSACTION = 5000

_KNOWN = -1  # The mark of a known URL. That of an admitted one is its id.


class Verifier:
    def __init__(self, store: Store, settings: Settings, admission: Admission) -> None:
        self._store, self._admission, self._least = store, admission, settings.tuning.doubts
        self._routes = Routes(store, settings, admission)
        # Otherwise only a seed, a sitemap or a redirect can be a better route to an admitted URL.
        self._any_route_matters = settings.depth is not None or any(
            [settings.assets, *(run["kept"]["assets"] for run in store.meta.runs)]
        )
        self._scanned = store.urls.last_id()
        self._put_off = 0

    @property
    def is_due(self) -> bool:
        return self._admission.doubts - self._put_off >= max(self._least, self._scanned // _SHARE_OF_STORE)

    async def verify(self) -> bool:
        """Resolve the doubts that there are now. False if none of them could be."""
        store = self._store
        if not self._admission.doubts:
            return False
        sequences, packed, are_special = zip(*store.doubts.fingerprints(), strict=True)
        lengths = np.array([len(row) // 8 for row in packed])
        doubted = numbers(b"".join(packed))
        del packed
        search, self._scanned, self._put_off = Search(doubted), 0, 0
        for known in store.known.fingerprints():
            search.scan(known, _KNOWN, step=0)
            await asyncio.sleep(0)
        for _ in self._scan(search):
            await asyncio.sleep(0)
        has_new = np.logical_or.reduceat(search.marks(doubted) <= 0, np.cumsum(lengths) - lengths)
        pending = np.array(sequences)[has_new | np.array(are_special, np.bool_) | self._any_route_matters]
        left: list[int] = pending[::-1].tolist()
        while True:
            with store.transaction():
                links = 0
                while left and links < _LINKS_A_TRANSACTION:
                    links += 10 + self._resolve(store.doubts.get(left.pop()), search)
                store.doubts.remove(up_to=left[-1] - 1 if left else sequences[-1])
            if not left:
                break
            await asyncio.sleep(0)
        self._admission.doubts -= len(doubted)
        return self._put_off < len(doubted)

    def _scan(self, search: Search) -> Iterator[None]:
        for first, packed in self._store.urls.fingerprints(after=self._scanned):
            search.scan(packed, first)
            self._scanned = first + len(packed) // 8 - 1
            yield

    def _resolve(self, outlinks: Outlinks, search: Search) -> int:
        list(self._scan(search))  # What has been admitted since, not least by the rows before this one.
        marks = search.marks(numbers(outlinks.links.fingerprints)).tolist()
        others, put_off = [], []
        for link, mark in zip(outlinks.links.each(), marks, strict=True):
            if mark <= 0:
                others.append((link, mark))
            elif (self._any_route_matters or outlinks.chain or not outlinks.depth) and not self._routes.offer(
                self._store.urls.get(mark), outlinks, link[2]
            ):
                put_off.append(link)
        self._put_off += len(put_off)
        if again := put_off + self._admit(outlinks, others):
            self._admission.doubt([outlinks._replace(links=Links.of(again))])
        return len(marks)

    def _admit(self, outlinks: Outlinks, links: list[tuple[Link, int]]) -> list[Link]:
        """Judge links that were not admitted. Gives those that another of them has just admitted."""
        wanted, refused, repeats, false_positives = {}, [], [], 0
        hold = self._admission.holder(outlinks) if links else None
        for (url, fingerprint, kind), mark in links:
            skip = None if url else self._store.skips.get(fingerprint)  # A stored link has no URL of its own.
            if not (link := (skip.url if skip else url, fingerprint, kind))[0]:
                continue
            if skip and skip.request:
                outlinks = outlinks._replace(requests={fingerprint: skip.request})
            if fingerprint in wanted:
                repeats.append(link)
            elif isinstance(
                verdict := self._admission.scope.check(link[0], kind, outlinks.depth), SkipReason
            ):
                refused.append((outlinks, link, verdict))
            elif mark == _KNOWN and may_be_known(verdict, outlinks.depth):
                refused.append((outlinks, link, KNOWN))
            elif hold and verdict == Kind.PAGE and hold(link):
                refused.append((outlinks, (*link[:2], Kind.PAGE), WAITING))
            else:
                wanted[fingerprint] = outlinks, link, verdict
                false_positives += mark != _KNOWN and not skip
        self._admission.skip(refused)
        if wanted:
            self._admission.recover(list(wanted.values()), false_positives)
        return repeats
