"""The links between the report's URLs, packed so that millions fit in a few megabytes."""

from array import array
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from ...audit import Audit
from ...model import Kind
from ...store import inventory
from ...store.database import Store
from ...store.search import Numbers, numbers
from .catalog import Catalog
from .limits import Limits
from .text import readable

# How the script reads the two lowest bits of a link's mark. The other bits are the number of its text.
_WAYS = np.zeros(256, np.uint32)
_WAYS[[Kind.NOFOLLOW, Kind.ASSET]] = 1, 2
_CANONICAL = 3


class _Texts:
    """Most links to a URL say the same, so only those that differ from the first carry a number."""

    def __init__(self, urls: int, room: int) -> None:
        self.usual = [0] * urls
        self.numbers: dict[str | None, int] = {None: 0}
        self.room = room

    def number(self, target: int, text: str | None) -> int:
        """0 for the usual text. Otherwise one more than the text's place, of which the first is unknown."""
        if (number := self.numbers.get(text)) is None:
            self.room -= len(text or "") + 1
            number = self.numbers.setdefault(text, len(self.numbers)) if self.room >= 0 else 0
        if not self.usual[target]:
            self.usual[target] = number + 1
        return 0 if self.usual[target] == number + 1 else number + 1


class Links:
    def __init__(self, store: Store, audit: Audit, catalog: Catalog, limits: Limits) -> None:
        fingerprints = np.array(catalog.fingerprints, np.int64)
        self._order = np.argsort(fingerprints)
        self._sorted = fingerprints[self._order]
        self._texts = _Texts(len(fingerprints), limits.characters // 2)
        self._counts: list[int] = []
        self._steps, self._marks = array("I"), array("I")
        for url_id in catalog.fetched_ids:
            if len(self._steps) >= limits.links:
                break
            links = store.records.links(url_id)
            fingerprints, ways = numbers(links.fingerprints), _WAYS[np.frombuffer(links.kinds, np.uint8)]
            if canonical := inventory.unlinked_canonical(store, url_id):
                ways[fingerprints == canonical] = _CANONICAL
            self._add(fingerprints, ways, audit.link_texts(url_id))
        self.sources = len(self._counts)
        """How many URLs have their links here."""
        self.has_every_text = self._texts.room >= 0

    def _add(self, fingerprints: Numbers, ways: NDArray[np.uint32], texts: Mapping[int, str]) -> None:
        slots = self._sorted.searchsorted(fingerprints) % len(self._sorted)
        listed = np.flatnonzero(self._sorted[slots] == fingerprints)
        targets, firsts = np.unique(self._order[slots[listed]], return_index=True)
        marks = ways[listed[firsts]]
        if texts:
            said = map(texts.get, fingerprints[listed[firsts]].tolist())
            marks |= np.fromiter(map(self._texts.number, targets.tolist(), said), np.uint32) << 2
        else:
            marks |= 1 << 2
        targets[1:] -= targets[:-1].copy()
        self._counts.append(len(targets))
        self._steps.frombytes(targets.astype(np.uint32).tobytes())
        self._marks.frombytes(marks.tobytes())

    def data(self) -> dict[str, object]:
        texts = [it and readable(it) for it in self._texts.numbers]
        return {"counts": self._counts, "texts": texts, "usual": self._texts.usual}

    def packed(self) -> bytes:
        """Each link's step from the target before it, then each one's mark, as unsigned 32-bit numbers.

        All the lowest bytes come first, then the next, and so on, since the high ones are mostly zero.
        """
        both = np.concatenate([np.frombuffer(it, np.uint32) for it in (self._steps, self._marks)])
        return both.astype("<u4", copy=False).view(np.uint8).reshape(-1, 4).T.tobytes()
