"""A Bloom filter of fixed size."""

from .arrays import Flags, Hashes
from .base import BaseFilter
from .probes import Hash


class BloomFilter(BaseFilter):
    """Holds `capacity` keys at `error_rate`. It takes more, but its false positives then rise."""

    _KIND = "standard"

    def _add(self, hashed: Hash) -> bool:
        return self._layers[0].add(hashed)

    def _has(self, hashed: Hash) -> bool:
        return self._layers[0].has(hashed)

    def _add_many(self, hashes: Hashes) -> Flags:
        return self._layers[0].add_many(hashes)

    def _has_many(self, hashes: Hashes) -> Flags:
        return self._layers[0].has_many(hashes)
