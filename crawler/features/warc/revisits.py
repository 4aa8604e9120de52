"""Finding the earlier record that holds a payload.

The index is only a hint. A record is read back whole before a revisit may name it, so a file that has
been removed or damaged costs a second copy, and never a capture.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from ...store.folder import StateFolder, lasting_name
from . import reading
from .payloads import Payloads
from .records import Original

_BATCH = 10_000


def may_be_revisit(status: int, is_whole: bool, payload_bytes: int) -> bool:
    """Replay tools pass over redirects when they look for an original."""
    return is_whole and payload_bytes > 0 and not 300 <= status < 400


def may_be_original(request: bytes) -> bool:
    """Replay tools look an original up by its URL alone, which finds only a GET."""
    return request.startswith(b"GET ")


class Revisits:
    def __init__(self, folder: StateFolder) -> None:
        self._payloads = Payloads(folder.revisits)
        self._paths = {lasting_name(path): path for path in folder.all_warc_files()}
        self.close = self._payloads.close

    def catch_up(self, check: Callable[[], None]) -> None:
        """List what was archived without --revisits, or just before a kill."""
        lengths = self._payloads.lengths()
        for name, length in list(lengths.items()):
            if name not in self._paths or self._paths[name].stat().st_size < length:
                self._payloads.forget(name)
                del lengths[name]
        for name, path in self._paths.items():
            if (start := lengths.get(name, 0)) < (size := path.stat().st_size):
                self._list(path, start, size, check)

    def add(self, path: Path, length: int, offsets: Iterable[tuple[str, int]]) -> None:
        """Call this once the store has committed these payloads."""
        self._paths[name := lasting_name(path)] = path
        self._payloads.add(name, length, offsets)

    def find(self, digest: str, check: Callable[[], None]) -> Original | None:
        if place := self._payloads.find(digest):
            name, offset = place
            with suppress(OSError, reading.DamageError):
                for record in reading.records(self._paths[name], offset, offset + 1, check):
                    if record.kind == "response" and record.digest == digest:
                        return record.as_original
        return None

    def _list(self, path: Path, start: int, end: int, check: Callable[[], None]) -> None:
        offsets: list[tuple[str, int]] = []
        with suppress(reading.DamageError):
            for response, request in reading.exchanges(reading.records(path, start, end, check)):
                is_whole = response.kind == "response" and "warc-truncated" not in response.fields
                if may_be_original(request.http.first_line.encode()) and may_be_revisit(
                    response.status, is_whole, len(response.http.rest)
                ):
                    offsets.append((response.digest, response.offset))
                if len(offsets) == _BATCH:
                    self.add(path, request.end, offsets)
                    offsets = []
        self.add(path, end, offsets)
