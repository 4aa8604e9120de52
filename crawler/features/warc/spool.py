"""Bytes that wait on disk for their place in the archive. Each file goes with its last reference."""

import os
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...core.errors import StateError

PIECE_BYTES = 1 << 20


@contextmanager
def naming_disk_errors(path: Path) -> Iterator[None]:
    """An error of the disk stops the crawl. As an OSError, it could pass for a site's failure."""
    try:
        yield
    except OSError as error:
        raise StateError(
            f"cannot write the archive in {path}: {error.strerror}. All that was saved is safe: "
            "put that right, and run the same command again"
        ) from None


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


class Draft:
    """Finished records, in a file that a commit can copy or rename. A kill leaves it to the next run."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / f"{os.urandom(8).hex()}.partial"
        self.discard = weakref.finalize(self, self.path.unlink, missing_ok=True)
