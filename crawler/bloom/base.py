"""The calls that every filter offers, in terms of hashes and layers."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar, Self

from . import file
from .arrays import Flags, Hashes
from .layer import Layer
from .probes import Hash, Key, Shape, check_parameters, hash_batches, hash_one


class BaseFilter(ABC):
    _KIND: ClassVar[str]
    _CELL_BITS: ClassVar[int] = 1

    def __init__(self, capacity: int = 100_000, error_rate: float = 1e-6) -> None:
        check_parameters(capacity, error_rate)
        self.capacity = int(capacity)
        self.error_rate = float(error_rate)
        self.metadata: dict[str, Any] = {}
        """Anything that JSON can hold. It is saved and loaded with the filter."""
        self._layers = [Layer(self._first_shape(), cell_bits=self._CELL_BITS)]

    def add(self, key: Key) -> bool:
        """Add a key. True if it was new; False if it was there, or is a false positive."""
        return self._add(hash_one(key))

    def add_many(self, keys: Iterable[Key]) -> list[bool]:
        """What `add` would return for each key in turn."""
        new: list[bool] = []
        for hashes in hash_batches(keys):
            new += self._add_many(hashes).tolist()
        return new

    def __contains__(self, key: Key) -> bool:
        return self._has(hash_one(key))

    def contains_many(self, keys: Iterable[Key]) -> list[bool]:
        """What `in` would say of each key."""
        present: list[bool] = []
        for hashes in hash_batches(keys):
            present += self._has_many(hashes).tolist()
        return present

    def __len__(self) -> int:
        return sum(layer.count for layer in self._layers)

    @property
    def nbytes(self) -> int:
        """The memory that the bits take."""
        return sum(layer.bits.nbytes for layer in self._layers)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the filter. The file is replaced in one step, so a crash leaves the old or the new."""
        contents = file.Contents(self._KIND, self.capacity, self.error_rate, self.metadata, self._layers)
        file.write(Path(path), contents)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a saved filter. Raises FilterFileError if the file is damaged, too new or of another kind."""
        loaded = cls.__new__(cls)
        contents = file.read(Path(path), cls._KIND, cls._CELL_BITS)
        _, loaded.capacity, loaded.error_rate, loaded.metadata, loaded._layers = contents
        return loaded

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self):,} keys in {self.nbytes:,} bytes>"

    def _first_shape(self) -> Shape:
        return Shape.fitting(self.capacity, self.error_rate)

    @abstractmethod
    def _add(self, hashed: Hash) -> bool: ...

    @abstractmethod
    def _has(self, hashed: Hash) -> bool: ...

    @abstractmethod
    def _add_many(self, hashes: Hashes) -> Flags: ...

    @abstractmethod
    def _has_many(self, hashes: Hashes) -> Flags: ...
