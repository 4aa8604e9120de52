"""The gate to the frontier: a Bloom filter over the fingerprints of the admitted and the known URLs."""

import struct
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Protocol

from ..bloom.scalable import LayerStats
from ..core.model import pack
from ..core.settings import Settings
from ..store.database import Store


def keys(fingerprints: Sequence[int] | bytes) -> list[bytes]:
    """The filter's keys: each fingerprint's eight bytes, little-endian."""
    packed = fingerprints if isinstance(fingerprints, bytes) else pack(fingerprints)
    return [key for (key,) in struct.iter_unpack("8s", packed)]


class SeenFilter(Protocol):
    def add_many(self, keys: Sequence[bytes]) -> list[bool]: ...
    def contains_many(self, keys: Sequence[bytes]) -> list[bool]: ...
    @property
    def layers(self) -> list[LayerStats]: ...
    @property
    def nbytes(self) -> int: ...


class Seen(ABC):
    """The filter lives in memory with a checkpoint (`checkpoint.py`), or in Redis for a shared crawl."""

    def __init__(self, store: Store, settings: Settings, empty: SeenFilter) -> None:
        self._store, self._settings = store, settings
        self._expected, self._lost = store.meta.expected_false_positives, store.meta.estimated_lost
        self.filter = empty
        self.is_whole = False
        """False until `load` has run to its end."""
        self.has_guessed = False
        """It has said "maybe" without looking, so a doubt that proves new is not known to be its error."""

    @abstractmethod
    def load(self) -> Iterator[None]:
        """Make the filter hold what the store has admitted, yielding now and then."""

    def save_if_due(self) -> None:  # noqa: B027
        """Call this between transactions."""

    @abstractmethod
    def close(self) -> None: ...

    def add(self, fingerprints: Sequence[int]) -> list[bool]:
        """True for each that is certainly new."""
        before = self._error_rate()
        new = self.filter.add_many(keys(fingerprints))
        rate = (before + self._error_rate()) / 2
        expected = sum(new) * rate / (1 - rate)  # For each URL that got through, so many were turned away.
        self._expected += expected
        self._lost += 0.0 if self._settings.verify else expected
        return new

    def may_hold(self, fingerprints: Sequence[int]) -> list[bool]:
        return self.filter.contains_many(keys(fingerprints))

    def describe(self) -> None:
        """Leave the filter's figures in the store. Call this in the transaction that admits."""
        meta = self._store.meta
        meta.layers, meta.expected_false_positives, meta.estimated_lost = (
            self.filter.layers,
            self._expected,
            self._lost,
        )

    def _error_rate(self) -> float:
        return sum(layer.error_rate for layer in self.filter.layers)
