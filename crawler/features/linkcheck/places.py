"""Where in a folder's files a link stands."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from os.path import isfile
from pathlib import Path

from ...core import folders
from .lines import LineFinder


class Places:
    """The files are read as they are now, so that a line is the one that an editor shows."""

    def __init__(self, folder: str, base_url: str, strip_params: Sequence[str]) -> None:
        self._folder, self._base_url, self._finder = Path(folder), base_url, LineFinder(strip_params)
        self._read = lru_cache(1)(self._lines)

    def of(self, page: str, fingerprint: int, fragment: str | None) -> tuple[str | None, int | None]:
        """The file, and the first line that has the link. Either is None if it is no longer there."""
        file, lines = self._read(page)
        return file, lines.get((fingerprint, fragment))

    def _lines(self, page: str) -> tuple[str | None, dict[tuple[int, str | None], int]]:
        paths = (self._folder / name for name in folders.files_at(self._base_url, page))
        lines: dict[tuple[int, str | None], int] = {}
        if (path := next(filter(isfile, paths), None)) is None:
            return None, lines
        with suppress(OSError):
            for fingerprint, fragment, line in self._finder.lines(page, path.read_bytes()):
                lines.setdefault((fingerprint, fragment), line)
                lines.setdefault((fingerprint, None), line)
        return str(path).encode(errors="replace").decode(), lines
