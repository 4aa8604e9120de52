"""The Bloom filter over the admitted URLs' fingerprints, and its checkpoint.

Invariants:
- The checkpoint is a snapshot, and the store is its log: URLs past the checkpoint's mark are replayed.
- A checkpoint is written only after the store has been synced, so it is never ahead of the store.
- One that does not fit this store is never trusted. The filter is then built again from the store.
"""

import logging
from collections.abc import Sequence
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
    if not isinstance(mark, int) or mark > store.urls.last_id() or loaded.metadata != _label(store, mark):
        raise FilterFileError(f"{path} does not belong to this crawl as it now stands")
    return loaded


def _label(store: Store, mark: int) -> dict[str, Any]:
    # The last fingerprint tells apart two copies of a crawl that have since gone different ways.
    last = store.urls.get(mark).fingerprint if mark > 0 else None
    return {"crawl": store.meta.get("id"), "mark": mark, "last": last}


class Seen:
    def __init__(self, path: Path, store: Store, settings: Settings) -> None:
        self._path, self._store = path, store
        self._is_verified = settings.verify
        self._estimates = {
            name: store.meta.get(name, 0.0) for name in ("expected_false_positives", "estimated_lost")
        }
        loaded = self._load(settings)
        self._mark: int = -1 if loaded is None else loaded.metadata["mark"]
        try:
            self.filter = (
                ScalableBloomFilter(settings.capacity, settings.error_rate) if loaded is None else loaded
            )
        except MemoryError:
            raise UsageError(f"--capacity {settings.capacity:,} needs more memory than there is") from None
        for _, packed in store.urls.fingerprints(after=max(self._mark, 0)):
            self.filter.add_many(keys(packed))
        if loaded is None:
            self.checkpoint()

    def add(self, fingerprints: Sequence[int]) -> list[bool]:
        """True for each that is certainly new."""
        before = self._error_rate()
        new = self.filter.add_many(keys(fingerprints))
        rate = (before + self._error_rate()) / 2
        expected = sum(new) * rate / (1 - rate)  # For each URL that got through, so many were turned away.
        self._estimates["expected_false_positives"] += expected
        self._estimates["estimated_lost"] += 0.0 if self._is_verified else expected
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
        mark = self._store.urls.last_id()
        with self._store.transaction(synced=True):
            self.describe()
        if mark != self._mark:
            self.filter.metadata = _label(self._store, mark)
            try:
                self.filter.save(self._path)
            except OSError as error:
                raise StateError(
                    f"cannot write {self._path}: {error.strerror}. The crawl itself is saved"
                ) from None
            self._mark = mark

    def _error_rate(self) -> float:
        return sum(layer.error_rate for layer in self.filter.layers)

    def _load(self, settings: Settings) -> ScalableBloomFilter | None:
        try:
            loaded = read_checkpoint(self._path, self._store)
        except (OSError, FilterFileError) as error:
            if self._store.urls.last_id():
                cause = f"cannot read {self._path}: {error.strerror}" if isinstance(error, OSError) else error
                log.warning("%s; rebuilding the filter from the store", cause)
            return None
        is_as_wanted = (loaded.capacity, loaded.error_rate) == (settings.capacity, settings.error_rate)
        return loaded if is_as_wanted else None
