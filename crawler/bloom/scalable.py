"""A Bloom filter that grows in layers (Almeida et al., "Scalable Bloom Filters", 2007).

Invariants:
- Layer i is built for capacity * 2**i keys at the rate p * (1 - r) * r**i. These rates sum to p.
- Only the last layer takes keys, and only up to 80% of its capacity.
- A key is added to one layer at most, and only when no layer reports it.

By these sizes, a billion keys take 14 layers from a capacity of 100,000: 7.7 GB at 1e-6, or 3.8 GB at 0.01.
"""

from typing import NamedTuple

from .arrays import Cells, Flags, Hashes, np
from .base import BaseFilter
from .layer import Layer
from .probes import Hash, Shape

GROWTH = 2
TIGHTENING = 0.8


class LayerStats(NamedTuple):
    capacity: int
    keys: int
    nbytes: int
    fill: float
    """The expected share of bits that are set."""
    error_rate: float
    """The expected false-positive rate at that fill."""


def layer_error_rate(error_rate: float, index: int) -> float:
    return error_rate * (1 - TIGHTENING) * TIGHTENING**index


def layer_shape(capacity: int, error_rate: float, index: int) -> Shape:
    return Shape.fitting(capacity * GROWTH**index, layer_error_rate(error_rate, index))


def layer_limit(capacity: int, index: int) -> int:
    """How many keys a layer takes before the next one opens."""
    return max(1, int(capacity * GROWTH**index) * 4 // 5)


class ScalableBloomFilter(BaseFilter):
    """Takes any number of keys under `error_rate`. `capacity` sizes the first layer."""

    _KIND = "scalable"

    @property
    def layers(self) -> list[LayerStats]:
        described = []
        for index, layer in enumerate(self._layers):
            fill = layer.shape.fill(layer.count)
            capacity = self.capacity * GROWTH**index
            described.append(
                LayerStats(capacity, layer.count, layer.bits.nbytes, fill, fill**layer.shape.probes)
            )
        return described

    def _first_shape(self) -> Shape:
        return layer_shape(self.capacity, self.error_rate, 0)

    def _room(self) -> int:
        return layer_limit(self.capacity, len(self._layers) - 1) - self._layers[-1].count

    def _grow(self) -> None:
        self._layers.append(Layer(layer_shape(self.capacity, self.error_rate, len(self._layers))))

    def _has(self, hashed: Hash) -> bool:
        return any(layer.has(hashed) for layer in reversed(self._layers))

    def _add(self, hashed: Hash) -> bool:
        if self._has(hashed):
            return False
        if self._room() <= 0:
            self._grow()
        return self._layers[-1].add(hashed)

    def _has_many(self, hashes: Hashes) -> Flags:
        present = np.ones(len(hashes), np.bool_)
        present[_absent(self._layers, hashes)] = False
        return present

    def _add_many(self, hashes: Hashes) -> Flags:
        new = np.zeros(len(hashes), np.bool_)
        waiting = _absent(self._layers[:-1], hashes)
        while len(waiting):
            last = self._layers[-1]
            reached = last.add_many(hashes.take(waiting, axis=0), max(0, self._room()))
            new[waiting[: len(reached)]] = reached
            waiting = waiting[len(reached) :]
            if len(waiting):
                waiting = waiting[_absent([last], hashes.take(waiting, axis=0))]
                self._grow()
        return new


def _absent(layers: list[Layer], hashes: Hashes) -> Cells:
    """The positions of the keys that none of the layers reports. The largest layer is asked first."""
    positions = np.arange(len(hashes))
    for layer in reversed(layers):
        present = layer.has_many(hashes)
        if present.any():
            positions, hashes = positions[~present], hashes.compress(~present, axis=0)
            if not len(positions):
                break
    return positions
