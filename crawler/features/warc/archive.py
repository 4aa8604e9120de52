"""The archive of one crawl: WARC files that grow with its commits.

Invariants:
- A capture is on disk before the commit that covers it, and `recovery.py` undoes what no commit covers.
- Only the open file grows. The store holds its number and its committed length.
- A revisit names a record that was committed before it, or with it.
"""

import itertools
import logging
import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

from ...core import model
from ...store.database import Store
from ...store.folder import StateFolder, new_warc_name, sync_folder, warc_number
from . import WarcSettings, packing, records
from .packing import PackedCapture, Packer, StoppedError
from .records import Original
from .recovery import Journal
from .revisits import Revisits
from .spool import Draft, naming_disk_errors

log = logging.getLogger(__name__)

_RECENT = 4096


@dataclass
class _Append:
    """What one commit adds to one file."""

    path: Path
    start: int
    end: int
    parts: list[bytes | Draft] = field(default_factory=list)
    offsets: list[tuple[str, int]] = field(default_factory=list)
    """Of the payloads that a revisit may name."""


class Archive:
    """The folder must have been through `recover`."""

    def __init__(self, folder: StateFolder, store: Store, settings: WarcSettings) -> None:
        self._folder, self._store, self._file_bytes = folder, store, settings.tuning.warc_bytes
        number, self._length = store.meta.warc
        self._path = next((path for path in folder.warc_files() if warc_number(path) == number), None)
        # A crawl that has no file yet holds the number that its first one is to have.
        self._numbers = itertools.count(max(number - (not self._length), store.meta.last_warc) + 1)
        with naming_disk_errors(folder.warcs):
            self._revisits = Revisits(folder) if settings.revisits else None
        self.packer = Packer(folder, self._numbers, settings.tuning.own_warc_bytes, self._revisits)
        self._appends: list[_Append] = []
        self._recent: dict[str, tuple[Original, Path, int]] = {}
        """By its digest, a payload's record, and the file and the offset at which it ends."""

    async def prepare(self, is_stopping: Callable[[], bool]) -> None:
        """Read the earlier captures that --revisits has not seen."""

        def check() -> None:
            self.packer.check()
            if is_stopping():
                raise StoppedError

        if self._revisits:
            with suppress(StoppedError), naming_disk_errors(self._folder.warcs):
                await self.packer.in_thread(self._revisits.catch_up, check)

    def close(self) -> None:
        self.packer.close()
        if self._revisits:
            self._revisits.close()

    def write(self, captures: Sequence[model.Capture]) -> None:
        if not captures:
            return
        meta = self._store.meta
        with naming_disk_errors(self._folder.warcs):
            self._appends = appends = self._plan(cast(Sequence[PackedCapture], captures))
            journal = Journal(
                meta.id,
                meta.warc_appends,
                {append.path.name: (append.start, append.end) for append in appends},
            )
            journal.write(self._folder)
            try:
                self._carry_out(appends)
            except OSError:
                journal.undo(self._folder)
                raise
        meta.warc_appends += 1
        meta.last_warc = max(meta.last_warc, *(warc_number(append.path) for append in appends))
        meta.warc = [warc_number(self._path) if self._path else 0, self._length]

    def committed(self) -> None:
        appends, self._appends = self._appends, []
        if appends:
            with naming_disk_errors(self._folder.warcs):
                self._folder.journal.unlink()
                if self._revisits:
                    for append in appends:
                        self._revisits.add(append.path, append.end, append.offsets)

    def _plan(self, captures: Sequence[PackedCapture]) -> list[_Append]:
        appends: list[_Append] = []
        shared = None
        for packed in captures:
            capture = self._as_revisit(packed, appends) or packed
            if capture.own_file:
                name, offset = capture.own_file
                appends.append(append := _Append(self._folder.warcs / name, 0, 0))
            else:
                if shared is None:
                    appends.append(shared := self._open_file())
                append, offset = shared, shared.end
                self._length = offset + capture.size
            append.parts.append(capture.records)
            append.end += capture.size
            if capture.digest and capture.original:
                append.offsets.append((capture.digest, offset))
                self._recent[capture.digest] = capture.original, append.path, append.end
                if len(self._recent) > _RECENT:
                    del self._recent[next(iter(self._recent))]
        return appends

    def _as_revisit(self, capture: PackedCapture, appends: list[_Append]) -> PackedCapture | None:
        """Its payload may have been archived since it was packed, or be in this commit twice."""
        if capture.digest is None or capture.digest not in self._recent:
            return None
        original, path, end = self._recent[capture.digest]
        is_planned = any(append.path == path for append in appends)
        is_there = is_planned or (path.exists() and path.stat().st_size >= end)
        return packing.revisit(capture.exchange, capture.digest, original) if is_there else None

    def _open_file(self) -> _Append:
        path, length = self._path, self._length
        if path and path.exists() and path.stat().st_size == length:
            if length < self._file_bytes:
                return _Append(path, length, length)
        elif length:
            what = path or f"a WARC file in {self._folder.warcs}"
            log.warning("%s is missing or shorter than it was; the archive goes on in a new file", what)
        self._path = self._folder.warcs / new_warc_name(next(self._numbers))
        info = records.info(self._path.name)
        return _Append(self._path, 0, len(info), [info])

    def _carry_out(self, appends: list[_Append]) -> None:
        self._folder.warcs.mkdir(exist_ok=True)
        for append in appends:
            if not append.start and isinstance(draft := append.parts[0], Draft):
                draft.path.replace(append.path)
                continue
            with append.path.open("ab") as file:
                for part in append.parts:
                    if isinstance(part, bytes):
                        file.write(part)
                    else:
                        with part.path.open("rb") as source:
                            shutil.copyfileobj(source, file)
                        part.discard()
                file.flush()
                os.fsync(file.fileno())
        if not all(append.start for append in appends):
            sync_folder(self._folder.warcs)
