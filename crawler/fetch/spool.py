"""Bytes that wait on disk for their keepers. Each file goes with its last reference."""

import itertools
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ..core.errors import StateError

PIECE_BYTES = 1 << 20
_SPARE_BYTES = 32 << 20  # For the store, and for the pages that are still to come.


@contextmanager
def naming_disk_errors(path: Path) -> Iterator[None]:
    """An error of the disk stops the crawl. As an OSError, it could pass for a site's failure."""
    try:
        yield
    except OSError as error:
        raise StateError(
            f"cannot write to {path}: {error.strerror}. All that was saved is safe: "
            "put that right, and run the same command again"
        ) from None


def room_in(folder: Path, promised: int, copies: int) -> int:
    """The size of a body of which the disk can hold that many copies."""
    with naming_disk_errors(folder):
        usage = shutil.disk_usage(folder if folder.exists() else folder.parent)
    is_known = usage.total > 0  # Some network file systems tell nothing.
    return (usage.free - _SPARE_BYTES) // copies - promised if is_known else 1 << 62


class Spool:
    """The part of a body that is not kept in memory. The file has no name, so a kill leaves nothing."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        with naming_disk_errors(folder):
            folder.mkdir(exist_ok=True)
            self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        self.close = weakref.finalize(self, self._file.close)

    def write(self, data: bytes) -> None:
        with naming_disk_errors(self._folder):
            rest = memoryview(data)
            while rest:
                rest = rest[self._file.write(rest) :]

    def pieces(self) -> Iterator[bytes]:
        self._file.seek(0)
        while piece := self._file.read(PIECE_BYTES):
            yield piece


class Payload(NamedTuple):
    """A body as it came, of which `size` bytes are kept."""

    start: bytes
    rest: Spool | None
    size: int

    def pieces(self) -> Iterator[bytes]:
        left = self.size
        for piece in itertools.chain([self.start], self.rest.pieces() if self.rest else ()):
            yield piece[:left]
            if (left := left - len(piece)) <= 0:
                return


class Draft:
    """A file that is copied or renamed once it is whole. A kill leaves it to the next run."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / f"{os.urandom(8).hex()}.partial"
        self.discard = weakref.finalize(self, self.path.unlink, missing_ok=True)
