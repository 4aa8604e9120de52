"""One array of bits: the whole of a standard filter, or one layer of a scalable one."""

from bitarray import bitarray

from .arrays import Cells, Flags, Hashes, Octets, np
from .probes import Hash, Shape, first_users

_FIRST_PROBES = 4


class Layer:
    def __init__(self, shape: Shape, count: int = 0, cell_bits: int = 1) -> None:
        self.shape = shape
        self.count = count
        self.bits = bitarray((shape.cells * cell_bits + 7) // 8 * 8, endian="big")

    @property
    def octets(self) -> Octets:
        """The same memory as `bits`."""
        return np.frombuffer(memoryview(self.bits), np.uint8)

    def has(self, hashed: Hash) -> bool:
        return all(map(self.bits.__getitem__, self.shape.of_one(hashed)))

    def add(self, hashed: Hash) -> bool:
        cells = list(self.shape.of_one(hashed))
        if self.bits[cells].all():
            return False
        self.bits[cells] = 1
        self.count += 1
        return True

    def has_many(self, hashes: Hashes) -> Flags:
        # Most absent keys fail an early probe, so only the survivors pay for the rest.
        present = self._all_set(hashes, 0, _FIRST_PROBES)
        if self.shape.probes > _FIRST_PROBES and len(survivors := np.flatnonzero(present)):
            present[survivors] = self._all_set(hashes.take(survivors, axis=0), _FIRST_PROBES, None)
        return present

    def add_many(self, hashes: Hashes, room: int | None = None) -> Flags:
        """Add keys in order, stopping after `room` new ones. One flag for each key that was reached."""
        cells = self.shape.of_many(hashes)
        cell, key = first_users(cells, self._bits_at(cells) == 0)
        new = np.zeros(len(hashes), np.bool_)
        new[key] = True
        if room is not None and np.count_nonzero(new) > room:
            new = new[: np.flatnonzero(new)[room]]
            cell = cell[key < len(new)]
        # The bits are distinct and clear, so adding sets them; numpy's `bitwise_or.at` is far slower.
        np.add.at(self.octets, cell >> 3, _masks(cell))
        self.count += int(np.count_nonzero(new))
        return new

    def _all_set(self, hashes: Hashes, start: int, stop: int | None) -> Flags:
        return np.asarray(self._bits_at(self.shape.of_many(hashes, start, stop)).all(axis=0))

    def _bits_at(self, cells: Cells) -> Octets:
        return self.octets.take(cells >> 3) & _masks(cells)


def _masks(cells: Cells) -> Octets:
    return np.uint8(0x80) >> (cells.astype(np.uint8) & np.uint8(7))
