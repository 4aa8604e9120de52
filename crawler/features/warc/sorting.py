"""Sorting more lines than fit in memory."""

import heapq
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO


class SortedLines:
    """Sorted runs of `run_bytes` wait in `folder`, in files that `cleanup` closes."""

    def __init__(self, folder: Path | None, cleanup: ExitStack, run_bytes: int) -> None:
        self._folder, self._cleanup, self._run_bytes = folder, cleanup, run_bytes
        self._runs: list[IO[bytes]] = []
        self._lines: list[bytes] = []
        self._size = 0

    def add(self, line: bytes) -> None:
        self._lines.append(line)
        self._size += len(line)
        if self._size >= self._run_bytes * (1 + len(self._runs) // 100):  # Open files are limited too.
            run = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
            self._runs.append(self._cleanup.enter_context(run))
            run.writelines(sorted(self._lines))
            run.seek(0)
            self._lines, self._size = [], 0

    def __iter__(self) -> Iterator[bytes]:
        return iter(heapq.merge(*self._runs, sorted(self._lines)))
