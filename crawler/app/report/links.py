"""The links between the report's URLs, packed so that millions fit in a few megabytes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...core.model import Kind
from ...features.audit.audit import Audit
from ...store.database import Store
from ...store.search import numbers
from . import inventory
from .catalog import Catalog
from .limits import ReportLimits
from .text import readable

_Array = NDArray[np.int32]

_PAGES_A_BATCH = 200
# The two lowest bits of a link's mark, which links.js names. The other bits give its text.
_WAYS = np.zeros(256, np.uint8)
_WAYS[[Kind.NOFOLLOW, Kind.ASSET]] = 1, 2
_CANONICAL = 3


class _Texts(dict[str | None, int]):
    """Numbers each text from 1, while there is room. The first stands for a text that is not known."""

    def __init__(self, room: int) -> None:
        super().__init__({None: 1})
        self.room = room

    def __missing__(self, text: str) -> int:
        self.room -= len(text) + 1
        return self.setdefault(text, len(self) + 1) if self.room >= 0 else 1


class ReportLinks:
    def __init__(self, store: Store, audit: Audit, catalog: Catalog, limits: ReportLimits) -> None:
        self._store, self._audit = store, audit
        fingerprints = np.array(catalog.fingerprints, np.int64)
        self._order = np.argsort(fingerprints)
        self._sorted = fingerprints[self._order]
        self._texts = _Texts(limits.characters // 2)
        counts: list[int] = []
        batches, room = [np.zeros((3, 0), np.int32)], limits.links
        while room > 0 and (ids := catalog.fetched_ids[len(counts) : len(counts) + _PAGES_A_BATCH]):
            more, batch = self._read(ids, room)
            counts += more
            batches.append(batch)
            room = room - batch.shape[1] if len(more) == len(ids) else 0
        self._counts = counts
        self._targets, self._ways, self._said = np.concatenate(batches, axis=1)
        self._usual = _commonest(self._targets, self._said, len(fingerprints))
        self.sources = len(counts)
        """How many URLs have their links here."""
        self.has_every_text = self._texts.room >= 0

    def _read(self, url_ids: Sequence[int], room: int) -> tuple[list[int], _Array]:
        """How many links each page has, and the links' targets, ways and texts, sorted by page and target."""
        pages, said = [], list[int]()
        for url_id in url_ids:
            if len(said) >= room:
                break
            pages.append(page := inventory.links(self._store, url_id))
            texts = map(self._audit.link_texts(url_id).get, numbers(page.fingerprints).tolist())
            said += map(self._texts.__getitem__, texts)
        sources = np.repeat(np.arange(len(pages)), [len(page.kinds) for page in pages])
        fingerprints = numbers(b"".join(page.fingerprints for page in pages))
        ways = _WAYS[np.frombuffer(b"".join(page.kinds for page in pages), np.uint8)]
        ways[fingerprints == np.array([page.unlinked_canonical for page in pages])[sources]] = _CANONICAL
        slots = self._sorted.searchsorted(fingerprints) % len(self._sorted)
        targets, listed = self._order[slots], np.flatnonzero(self._sorted[slots] == fingerprints)
        kept = listed[np.unique((sources << 32 | targets)[listed], return_index=True)[1]]
        counts = np.bincount(sources[kept], minlength=len(pages)).tolist()
        return counts, np.array([targets, ways, said], np.int32)[:, kept]

    def data(self) -> dict[str, object]:
        texts = [text and readable(text) for text in self._texts]
        return {"counts": self._counts, "texts": texts, "usual": self._usual.tolist()}

    def packed(self) -> bytes:
        """Each link's step from its page's link before, then each one's mark, as unsigned 32-bit numbers.

        All the lowest bytes come first, then the next, and so on, since the high ones are mostly zero.
        Most links to a URL say the same, so that text is given as 0.
        """
        steps = np.diff(self._targets, prepend=np.int32(0))
        counts = np.array(self._counts, np.int64)
        firsts = (counts.cumsum() - counts)[counts > 0]
        steps[firsts] = self._targets[firsts]
        marks = self._said * (self._said != self._usual[self._targets]) << 2 | self._ways
        both = np.concatenate([steps, marks], dtype="<u4", casting="unsafe")
        return both.view(np.uint8).reshape(-1, 4).T.tobytes()


def _commonest(targets: _Array, said: _Array, urls: int) -> _Array:
    """For each URL, the text that most links to it have."""
    pairs, counts = np.unique(targets.astype(np.int64) << 32 | said, return_counts=True)
    pairs = pairs[np.argsort(-counts, kind="stable")]
    linked, firsts = np.unique(pairs >> 32, return_index=True)
    usual = np.ones(urls, np.int32)
    usual[linked] = pairs[firsts] & 0xFFFF_FFFF
    return usual
