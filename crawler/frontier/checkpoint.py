"""The seen filter in memory, and its checkpoint.

Invariants:
- The checkpoint is a snapshot, and the store is its log: URLs past the checkpoint's mark are replayed.
- A checkpoint is written only after the store has been synced, so it is never ahead of the store.
- One that does not fit this store is never trusted. The filter is then built again from the store.
"""

import logging
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from ..bloom import FilterFileError, ScalableBloomFilter
from ..bloom.probes import Key
from ..core.errors import StateError, UsageError
from ..core.settings import Settings
from ..store.database import Store
from .seen import Seen, keys

log = logging.getLogger(__name__)

_LEAST_INTERVAL = 250_000
_INTERVAL_SHARE = 20  # A checkpoint for each twentieth of growth: linear in all, and a short replay.
_LEAST_BATCH, _WORTH_LOADING = 12, 8000  # Keys.


class CrawlFilter(ScalableBloomFilter):
    """Single calls cost less than numpy's for a small batch, and less than loading it for a small crawl."""

    _keys_asked = 0

    def add_many(self, keys: Iterable[Key]) -> list[bool]:
        keys = list(keys)
        return list(map(self.add, keys)) if self._are_few(keys) else super().add_many(keys)

    def contains_many(self, keys: Iterable[Key]) -> list[bool]:
        keys = list(keys)
        return list(map(self.__contains__, keys)) if self._are_few(keys) else super().contains_many(keys)

    def _are_few(self, keys: list[Key]) -> bool:
        self._keys_asked += len(keys)
        return len(keys) < _LEAST_BATCH or self._keys_asked < _WORTH_LOADING


def read_checkpoint(path: Path, store: Store) -> CrawlFilter | None:
    """None if the --known lists have changed since. Raises OSError or FilterFileError if it is unfit."""
    loaded = CrawlFilter.load(path)
    mark = loaded.metadata.get("mark")
    if (
        not isinstance(mark, int)
        or mark > store.urls.last_id()
        or loaded.metadata["crawl"] != _identity(store, mark)
    ):
        raise FilterFileError(f"{path} does not belong to this crawl as it now stands")
    return loaded if loaded.metadata["known"] == store.meta.known else None


def _identity(store: Store, mark: int) -> list[Any]:
    # The last fingerprint tells apart two copies of a crawl that have since gone different ways.
    return [store.meta.id, store.urls.get(mark).fingerprint if mark > 0 else None]


class LocalSeen(Seen):
    filter: CrawlFilter

    def __init__(self, path: Path, store: Store, settings: Settings) -> None:
        super().__init__(store, settings, CrawlFilter(1))
        self._path = path
        self._mark = -1

    def load(self) -> Iterator[None]:
        store, settings = self._store, self._settings
        if (loaded := self._usable_checkpoint()) is not None:
            self.filter, self._mark = loaded, loaded.metadata["mark"]
        else:
            try:
                self.filter = CrawlFilter(settings.capacity, settings.error_rate)
            except MemoryError:
                raise UsageError(
                    f"--capacity {settings.capacity:,} needs more memory than there is"
                ) from None
        admitted = (packed for _, packed in store.urls.fingerprints(after=max(self._mark, 0)))
        for packed in chain(store.known.fingerprints() if loaded is None else (), admitted):
            self.filter.add_many(keys(packed))
            yield
        self.is_whole = True
        if loaded is None:
            self._save()

    def save_if_due(self) -> None:
        if self._store.urls.last_id() - self._mark >= max(_LEAST_INTERVAL, self._mark // _INTERVAL_SHARE):
            self._save()

    def close(self) -> None:
        if self.is_whole and not self._store.has_failed:
            self._save()

    def _save(self) -> None:
        store, mark = self._store, self._store.urls.last_id()
        with store.transaction(synced=True):
            self.describe()
        if mark == self._mark:
            return
        self.filter.metadata = {
            "crawl": _identity(store, mark),
            "mark": mark,
            "known": store.meta.known,
        }
        try:
            self.filter.save(self._path)
        except OSError as error:
            raise StateError(
                f"cannot write {self._path}: {error.strerror}. The crawl itself is saved"
            ) from None
        self._mark = mark

    def _usable_checkpoint(self) -> CrawlFilter | None:
        try:
            loaded = read_checkpoint(self._path, self._store)
        except (OSError, FilterFileError) as error:
            was_elsewhere = self._store.meta.shards or "parts" in self._store.meta.settings
            if self._store.urls.last_id() and not (was_elsewhere and isinstance(error, FileNotFoundError)):
                cause = f"cannot read {self._path}: {error.strerror}" if isinstance(error, OSError) else error
                log.warning("%s; rebuilding the filter from the store", cause)
            return None
        wanted = self._settings.capacity, self._settings.error_rate
        return loaded if loaded is not None and (loaded.capacity, loaded.error_rate) == wanted else None
