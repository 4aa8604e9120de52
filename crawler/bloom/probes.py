"""From a key to the cells that stand for it.

One 128-bit hash gives two words, and probe i is ((h1 * A**(i+1) + h2) mod 2**64) mod m, with m odd.
Plain double hashing, (h1 + i * h2) mod m, has only m * m patterns, so a small filter could never
reach a low rate. The multipliers bring all 128 bits into play. This is part of the file format.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from numbers import Real

import mmh3

from .arrays import Cells, Flags, Hashes, np

HASH_NAME = "mmh3-x64-128"
BATCH_BITS = 12  # 4,096 keys at a time keep the working arrays in the processor's cache.
MAX_CELLS = 1 << 48
MIN_ERROR_RATE = 1e-18
_MULTIPLIER = 0xD1342543DE82EF95
_WORKING_BYTES = 4 << 20
_WORD = (1 << 64) - 1

Key = str | bytes
Hash = tuple[int, int]


def _as_bytes(key: Key) -> bytes:
    if isinstance(key, str):
        return key.encode("utf-8", "surrogatepass")
    if isinstance(key, bytes):
        return key
    raise TypeError(f"a key must be str or bytes, not {type(key).__name__}")


def hash_one(key: Key) -> Hash:
    return mmh3.mmh3_x64_128_utupledigest(_as_bytes(key))


def hash_batches(keys: Iterable[Key]) -> Iterator[Hashes]:
    if isinstance(keys, str | bytes):
        raise TypeError("expected several keys, not one: put it in a list")
    # glibc keeps free memory up to twice the largest block that it has had back (mallopt(3)). After this
    # one, a batch's working arrays are reused. Faulting them in afresh would triple the time.
    np.empty(_WORKING_BYTES, np.uint8)
    remaining = iter(keys)
    while batch := list(islice(remaining, 1 << BATCH_BITS)):
        # The two unbound methods refuse any other type, and cost no Python call a key.
        encode: Callable[..., bytes] = str.encode if isinstance(batch[0], str) else bytes.__bytes__
        try:
            digests = b"".join(map(mmh3.mmh3_x64_128_digest, map(encode, batch)))
        except (TypeError, UnicodeEncodeError):
            digests = b"".join(map(mmh3.mmh3_x64_128_digest, map(_as_bytes, batch)))
        yield np.frombuffer(digests, "<u8").reshape(-1, 2)


def check_parameters(capacity: int, error_rate: float) -> None:
    if isinstance(capacity, bool) or not isinstance(capacity, Real) or capacity < 1 or capacity % 1 != 0:
        raise ValueError(f"capacity must be a whole number of at least 1, not {capacity!r}")
    if not isinstance(error_rate, Real) or not MIN_ERROR_RATE <= error_rate < 1:
        raise ValueError(f"error_rate must be at least {MIN_ERROR_RATE} and below 1, not {error_rate!r}")


@dataclass(frozen=True)
class Shape:
    """How many cells a filter has (m), and how many of them stand for one key (k)."""

    cells: int
    probes: int

    @classmethod
    def fitting(cls, capacity: int, error_rate: float) -> "Shape":
        """k = -log2 p and m = -n ln p / (ln 2)^2, with m raised a little to pay for rounding k."""
        probes = max(1, round(-math.log2(error_rate)))
        per_key = -probes / math.log1p(-(error_rate ** (1 / probes)))
        if capacity > MAX_CELLS / per_key:
            raise ValueError(f"a capacity of {capacity:,} at this error_rate is more than a filter can hold")
        # The formula gives the mean fill. A small filter strays from it, by about the root of its size.
        cells = capacity * per_key
        return cls(math.ceil(cells + 3 * math.sqrt(cells)) | 1, probes)

    @cached_property
    def _multipliers(self) -> list[int]:
        return [pow(_MULTIPLIER, i + 1, 1 << 64) for i in range(self.probes)]

    @cached_property
    def _column(self) -> Hashes:
        return np.array(self._multipliers, np.uint64)[:, None]

    def of_one(self, hashed: Hash) -> Iterator[int]:
        (h1, h2), cells = hashed, self.cells
        return (((h1 * multiplier + h2) & _WORD) % cells for multiplier in self._multipliers)

    def of_many(self, hashes: Hashes, start: int = 0, stop: int | None = None) -> Cells:
        """The cells of probes `start` to `stop`: a row for each probe, a column for each key."""
        h1, h2 = np.ascontiguousarray(hashes.T)
        words: Hashes = self._column[start:stop] * h1
        words += h2
        # numpy vectorises division by a scalar, but not the remainder.
        whole = words // np.uint64(self.cells)
        whole *= np.uint64(self.cells)
        words -= whole
        return words.view(np.int64)

    def fill(self, keys: int) -> float:
        """The expected share of cells in use."""
        return -math.expm1(-self.probes * keys / self.cells)


def first_users(cells: Cells, free: Flags) -> tuple[Cells, Cells]:
    """Each distinct cell among those marked `free`, and the first key of the batch that uses it.

    Added one by one, exactly those keys would have been new.
    """
    tagged = cells << BATCH_BITS
    tagged |= np.arange(cells.shape[1])
    ordered = tagged.ravel().compress(free.ravel())
    ordered.sort()
    cell = ordered >> BATCH_BITS
    first = np.ones(len(cell), np.bool_)
    np.not_equal(cell[1:], cell[:-1], out=first[1:])
    return cell[first], ordered[first] & ((1 << BATCH_BITS) - 1)
