"""Looking for some fingerprints among many, which is what the store has in place of an index."""

from ..bloom.arrays import Cells, np

Numbers = Cells


def numbers(packed: bytes) -> Numbers:
    return np.frombuffer(packed, "<i8")


class Search:
    def __init__(self, wanted: Numbers) -> None:
        self._sorted = np.sort(wanted)
        self._marks = np.zeros(len(wanted), np.int64)
        # A table of the low bits turns most of the many away, at far less than a binary search each.
        self._mask = (1 << max(len(wanted).bit_length() + 2, 16)) - 1
        self._table = np.zeros(self._mask + 1, np.bool_)
        self._table[wanted & self._mask] = True

    def positions(self, many: Numbers) -> Numbers:
        """Where among the many the wanted ones are."""
        near = np.flatnonzero(self._table[many & self._mask])
        slots = np.searchsorted(self._sorted, many[near]).clip(max=len(self._sorted) - 1)
        return np.compress(self._sorted[slots] == many[near], near)

    def scan(self, packed: bytes, first: int, step: int = 1) -> None:
        """Mark each wanted one that is there with its number, counting from `first` by `step`."""
        many = numbers(packed)
        found = self.positions(many)
        self._marks[np.searchsorted(self._sorted, many[found])] = first + step * found

    def marks(self, wanted: Numbers) -> Numbers:
        """The last mark that each was given, or 0."""
        return self._marks[np.searchsorted(self._sorted, wanted)]
