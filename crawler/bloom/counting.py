"""A Bloom filter that can forget: each cell is a 4-bit counter, two to a byte, high half first.

A counter that reaches 15 has lost count, so it stays there. That can keep a removed key looking
present, but never hides a key that is.
"""

from .arrays import Cells, Flags, Hashes, np
from .base import BaseFilter
from .probes import Hash, Key, first_users, hash_one

_FULL = 15


class CountingBloomFilter(BaseFilter):
    """Counts every `add`, repeats too: a key added twice is present until it is removed twice.

    `len` is additions less removals. Remove only keys that you added, since removing a false
    positive takes its counts from other keys.
    """

    _KIND = "counting"
    _CELL_BITS = 4

    def remove(self, key: Key) -> None:
        """Undo one `add`. Raises KeyError, and changes nothing, if the filter reports the key absent."""
        hashed = hash_one(key)
        if not self._has(hashed):
            raise KeyError(key)
        self._step(hashed, -1)

    def _has(self, hashed: Hash) -> bool:
        layer = self._layers[0]
        return all(layer.bits[4 * cell : 4 * cell + 4].any() for cell in layer.shape.of_one(hashed))

    def _add(self, hashed: Hash) -> bool:
        new = not self._has(hashed)
        self._step(hashed, +1)
        return new

    def _step(self, hashed: Hash, step: int) -> None:
        layer = self._layers[0]
        octets = memoryview(layer.bits)
        for cell in layer.shape.of_one(hashed):
            shift = 0 if cell & 1 else 4
            counter = octets[cell >> 1] >> shift & _FULL
            if counter != _FULL and counter + step >= 0:
                octets[cell >> 1] += step << shift
        layer.count = max(0, layer.count + step)

    def _counters(self, cells: Cells) -> Cells:
        return self._layers[0].octets.take(cells >> 1) >> _shifts(cells) & _FULL

    def _has_many(self, hashes: Hashes) -> Flags:
        return np.asarray(self._counters(self._layers[0].shape.of_many(hashes)).all(axis=0))

    def _add_many(self, hashes: Hashes) -> Flags:
        layer = self._layers[0]
        cells = layer.shape.of_many(hashes)
        new = np.zeros(len(hashes), np.bool_)
        new[first_users(cells, self._counters(cells) == 0)[1]] = True
        distinct, uses = np.unique(cells, return_counts=True)
        rises = np.minimum(uses, _FULL - self._counters(distinct)) << _shifts(distinct)
        np.add.at(layer.octets, distinct >> 1, rises.astype(np.uint8))
        layer.count += len(hashes)
        return new


def _shifts(cells: Cells) -> Cells:
    return (~cells & 1) << 2
