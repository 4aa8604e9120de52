"""A cuckoo filter (Fan et al., "Cuckoo Filter: Practically Better Than Bloom", 2014).

A key is a fingerprint of a few bytes, in one of the four slots of either of its two buckets. Zero is a free
slot. In the file, a cell is a byte and `probes` is a fingerprint's length. A second layer has the repeats.
"""

import math
import os
import struct
from collections import Counter
from typing import Self

from .arrays import Flags, Hashes, np
from .base import BaseFilter
from .layer import Layer
from .probes import MAX_CELLS, Hash, Key, Shape, hash_one

_SLOTS = 4
_LOAD = 0.92  # Insertions begin to fail at about 0.96.
_MAX_MOVES = 2000
_MULTIPLIER, _WORD = 0x9E3779B97F4A7C15, (1 << 64) - 1
_REPEAT = struct.Struct("<3Q")  # The lower bucket, the fingerprint, and the number of further additions.


class FilterFullError(OverflowError):
    """A key does not fit. The filter still holds every key that it held."""


class CuckooFilter(BaseFilter):
    """Counts every `add`, repeats too: a key added twice is present until it is removed twice.

    `len` is additions less removals. Remove only keys that you added, since removing a false positive
    removes the key that it resembles. Past its capacity, `add` soon raises FilterFullError.
    """

    _KIND = "cuckoo"
    _CELL_BITS = 8

    def __init__(self, capacity: int = 100_000, error_rate: float = 1e-6) -> None:
        super().__init__(capacity, error_rate)
        # Copies in the table would fill both of a key's buckets at the eighth.
        self._repeats = Counter[tuple[int, int]]()

    def remove(self, key: Key) -> None:
        """Undo one `add`. Raises KeyError, and changes nothing, if the filter reports the key absent."""
        first, second, fingerprint = self._locate(hash_one(key))
        if (at := self._find(fingerprint, first, second)) is None:
            raise KeyError(key)
        if (name := (min(first, second), fingerprint)) not in self._repeats:
            self._swap(at, 0)
        elif (left := self._repeats.pop(name) - 1) > 0:
            self._repeats[name] = left
        self._layers[0].count -= 1

    @property
    def nbytes(self) -> int:
        return super().nbytes + _REPEAT.size * len(self._repeats)

    def save(self, path: str | os.PathLike[str]) -> None:
        repeats = Layer(Shape(_REPEAT.size * len(self._repeats), 0), cell_bits=self._CELL_BITS)
        for number, (name, count) in enumerate(self._repeats.items()):
            _REPEAT.pack_into(memoryview(repeats.bits), number * _REPEAT.size, *name, count)
        self._layers.append(repeats)
        try:
            super().save(path)
        finally:
            self._layers.pop()

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        loaded = super().load(path)
        rows = _REPEAT.iter_unpack(loaded._layers.pop().bits.tobytes())
        loaded._repeats = Counter({(bucket, fingerprint): count for bucket, fingerprint, count in rows})
        return loaded

    def _first_shape(self) -> Shape:
        # An absent key is compared with eight fingerprints. A small table fills less evenly than a large one.
        width = math.ceil(math.log2(2 * _SLOTS / self.error_rate + 1) / 8)
        if self.capacity > MAX_CELLS / width:
            raise ValueError(f"a capacity of {self.capacity:,} is more than a filter can hold")
        buckets = math.ceil((self.capacity / _LOAD + 3 * math.sqrt(self.capacity)) / _SLOTS) + 4
        return Shape(buckets * _SLOTS * width, width)

    def _locate(self, hashed: Hash) -> tuple[int, int, int]:
        """A key's two buckets, and its fingerprint."""
        shape = self._layers[0].shape
        buckets, fingerprint = shape.cells // (_SLOTS * shape.probes), hashed[1] % (256**shape.probes - 1) + 1
        first = hashed[0] % buckets
        return first, _other_bucket(first, fingerprint, buckets), fingerprint

    def _find(self, fingerprint: int, *buckets: int) -> int | None:
        """The offset of a slot that holds it."""
        layer = self._layers[0]
        width, table = layer.shape.probes, memoryview(layer.bits)
        wanted, size = fingerprint.to_bytes(width, "little"), _SLOTS * width
        for bucket in buckets:
            slots = table[bucket * size : (bucket + 1) * size].tobytes()
            at = slots.find(wanted)
            while at > 0 and at % width:
                at = slots.find(wanted, at + 1)
            if at >= 0:
                return bucket * size + at
        return None

    def _swap(self, at: int, fingerprint: int) -> int:
        width = self._layers[0].shape.probes
        slot = memoryview(self._layers[0].bits)[at : at + width]
        old = int.from_bytes(slot, "little")
        slot[:] = fingerprint.to_bytes(width, "little")
        return old

    def _has(self, hashed: Hash) -> bool:
        first, second, fingerprint = self._locate(hashed)
        return self._find(fingerprint, first, second) is not None

    def _add(self, hashed: Hash) -> bool:
        first, second, fingerprint = self._locate(hashed)
        if not (is_new := self._find(fingerprint, first, second) is None):
            self._repeats[min(first, second), fingerprint] += 1
        elif (at := self._find(0, first, second)) is not None:
            self._swap(at, fingerprint)
        else:
            self._push(first, fingerprint, chance=hashed[0])
        self._layers[0].count += 1
        return is_new

    def _push(self, bucket: int, fingerprint: int, chance: int) -> None:
        """Move fingerprints to their other buckets until one finds room. If none does, move them all back."""
        shape, moved = self._layers[0].shape, []
        for _ in range(_MAX_MOVES):
            chance = (chance * _MULTIPLIER + 1) & _WORD
            moved.append((bucket * _SLOTS + (chance >> 62)) * shape.probes)
            fingerprint = self._swap(moved[-1], fingerprint)
            bucket = _other_bucket(bucket, fingerprint, shape.cells // (_SLOTS * shape.probes))
            if (at := self._find(0, bucket)) is not None:
                self._swap(at, fingerprint)
                return
        for at in reversed(moved):
            fingerprint = self._swap(at, fingerprint)
        raise FilterFullError(
            f"the filter is full, with {len(self):,} keys for a capacity of {self.capacity:,}: "
            "remove some, or make a larger one"
        )

    def _add_many(self, hashes: Hashes) -> Flags:
        return np.array([self._add(hashed) for hashed in hashes.tolist()], np.bool_)

    def _has_many(self, hashes: Hashes) -> Flags:
        width = self._layers[0].shape.probes
        table = self._layers[0].octets.view(f"V{width}").reshape(-1, _SLOTS)
        buckets, fingerprints = np.uint64(len(table)), hashes[:, 1] % np.uint64(256**width - 1) + np.uint64(1)
        first = hashes[:, 0] % buckets
        second = ((fingerprints * np.uint64(_MULTIPLIER) >> np.uint64(16)) + buckets - first) % buckets
        wanted = fingerprints.astype("<u8").view(np.uint8).reshape(-1, 8)[:, :width].copy().view(f"V{width}")
        return np.asarray(((table[first] == wanted) | (table[second] == wanted)).any(axis=1))


def _other_bucket(bucket: int, fingerprint: int, buckets: int) -> int:
    """Subtraction, unlike the paper's exclusive or, undoes itself for any number of buckets."""
    return (((fingerprint * _MULTIPLIER & _WORD) >> 16) - bucket) % buckets
