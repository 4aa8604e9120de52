"""The Bloom filter over the fingerprints of the admitted and the known URLs, and its checkpoint.

Invariants:
- The checkpoint is a snapshot, and the store is its log: URLs past the checkpoint's mark are replayed.
- A checkpoint is written only after the store has been synced, so it is never ahead of the store.
- One that does not fit this store is never trusted. The filter is then built again from the store.
"""

import logging
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from ..bloom import FilterFileError, ScalableBloomFilter
from ..model import StateError, UsageError
from ..settings import Settings
from ..store.database import Store

log = logging.getLogger(__name__)

_LEAST_INTERVAL = 250_000
_INTERVAL_SHARE = 20  # A checkpoint for each twentieth of growth: linear in all, and a short replay.


def keys(fingerprints: Sequence[int] | bytes) -> list[bytes]:
    """The filter's keys: each fingerprint's eight bytes, little-endian."""
    packed = fingerprints if isinstance(fingerprints, bytes) else np.array(fingerprints, "<i8").tobytes()
    listed: list[bytes] = np.frombuffer(packed, "V8").tolist()
    return listed


def read_checkpoint(path: Path, store: Store) -> ScalableBloomFilter:
    """Raises OSError or FilterFileError unless it is whole and this store's."""
    loaded = ScalableBloomFilter.load(path)
    mark = loaded.metadata.get("mark")
    if (
        not isinstance(mark, int)
        or mark > store.urls.last_id()
        or loaded.metadata.get("crawl") != _identity(store, mark)
    ):
        raise FilterFileError(f"{path} does not belong to this crawl as it now stands")
    return loaded


def covers_known(checkpoint: ScalableBloomFilter, store: Store) -> bool:
    """Whether it holds the --known URLs that the store now has."""
    return bool(checkpoint.metadata.get("known") == store.meta.get("known", {}))


def _identity(store: Store, mark: int) -> list[Any]:
    # The last fingerprint tells apart two copies of a crawl that have since gone different ways.
    return [store.meta.get("id"), store.urls.get(mark).fingerprint if mark > 0 else None]


class Seen:
    def __init__(self, path: Path, store: Store, settings: Settings) -> None:
        self._path, self._store, self._settings = path, store, settings
        self._estimates = {
            it: store.meta.get(it, 0.0) for it in ("expected_false_positives", "estimated_lost")
        }
        self._mark = -1
        self.filter = ScalableBloomFilter(1)
        self.is_whole = False
        """False until `load` has run to its end."""

    def load(self) -> Iterator[None]:
        """Read the checkpoint and replay the store, yielding now and then."""
        store, settings = self._store, self._settings
        if (loaded := self._usable_checkpoint()) is not None:
            self.filter, self._mark = loaded, loaded.metadata["mark"]
        else:
            try:
                self.filter = ScalableBloomFilter(settings.capacity, settings.error_rate)
            except MemoryError:
                raise UsageError(
                    f"--capacity {settings.capacity:,} needs more memory than there is"
                ) from None
        log_rows = (packed for _, packed in store.urls.fingerprints(after=max(self._mark, 0)))
        for packed in chain(store.known.fingerprints() if loaded is None else (), log_rows):
            self.filter.add_many(keys(packed))
            yield
        self.is_whole = True
        if loaded is None:
            self.checkpoint()

    def add(self, fingerprints: Sequence[int]) -> list[bool]:
        """True for each that is certainly new."""
        before = self._error_rate()
        new = self.filter.add_many(keys(fingerprints))
        rate = (before + self._error_rate()) / 2
        expected = sum(new) * rate / (1 - rate)  # For each URL that got through, so many were turned away.
        self._estimates["expected_false_positives"] += expected
        self._estimates["estimated_lost"] += 0.0 if self._settings.verify else expected
        return new

    def may_hold(self, fingerprints: Sequence[int]) -> list[bool]:
        return self.filter.contains_many(keys(fingerprints))

    def describe(self) -> None:
        """Leave the filter's figures in the store, for `stats`. Call this inside a transaction."""
        self._store.meta.set(layers=self.filter.layers, **self._estimates)

    def checkpoint_if_due(self) -> None:
        if self._store.urls.last_id() - self._mark >= max(_LEAST_INTERVAL, self._mark // _INTERVAL_SHARE):
            self.checkpoint()

    def checkpoint(self) -> None:
        if not self.is_whole:
            return
        mark = self._store.urls.last_id()
        with self._store.transaction(synced=True):
            self.describe()
        if mark != self._mark:
            self.filter.metadata = {
                "crawl": _identity(self._store, mark),
                "mark": mark,
                "known": self._store.meta.get("known", {}),
            }
            try:
                self.filter.save(self._path)
            except OSError as error:
                raise StateError(
                    f"cannot write {self._path}: {error.strerror}. The crawl itself is saved"
                ) from None
            self._mark = mark

    def _error_rate(self) -> float:
        return sum(layer.error_rate for layer in self.filter.layers)

    def _usable_checkpoint(self) -> ScalableBloomFilter | None:
        try:
            loaded = read_checkpoint(self._path, self._store)
        except (OSError, FilterFileError) as error:
            if self._store.urls.last_id():
                cause = f"cannot read {self._path}: {error.strerror}" if isinstance(error, OSError) else error
                log.warning("%s; rebuilding the filter from the store", cause)
            return None
        is_as_wanted = (loaded.capacity, loaded.error_rate) == (
            self._settings.capacity,
            self._settings.error_rate,
        )
        return loaded if is_as_wanted and covers_known(loaded, self._store) else None
