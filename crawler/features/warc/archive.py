"""The archive of one crawl: WARC files that grow with its commits.

Invariants:
- A capture is on disk before the commit that covers it, and `recovery.py` undoes what no commit covers.
- Only the open file grows. The store holds each file's name and its committed length.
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

from ...core import model
from ...fetch.keepers import Keepers, StoppedError, parts_of
from ...fetch.spool import Draft, naming_disk_errors
from ...store.database import Store
from . import WarcSettings, packing, records
from .files import ArchiveFiles, new_name, number_of, sync_folder
from .ledger import Ledger
from .packing import PackedCapture, Packer
from .records import Original
from .recovery import Journal
from .revisits import Revisits

log = logging.getLogger(__name__)

FILE_BYTES = 1_000_000_000  # What the standard recommends, in its annex C.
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

    def __init__(self, files: ArchiveFiles, store: Store, settings: WarcSettings, keepers: Keepers) -> None:
        self._files, self._crawl_id = files, store.meta.id
        self._ledger = ledger = Ledger(store.db)
        lengths = files.committed_lengths(store)
        if lengths and not ledger.lengths():  # An older format has only numbers.
            with store.transaction():
                ledger.note(lengths)
                ledger.open_warc = next((name for name in lengths if number_of(name) == ledger.warc[0]), None)
        self._path = files.warcs / name if (name := ledger.open_warc) else None
        self._length = lengths[name] if name else 0
        self._numbers = itertools.count(max(map(number_of, lengths), default=0) + 1)
        with naming_disk_errors(files.warcs):
            self._revisits = Revisits(files) if settings.revisits else None
        self._keepers = keepers
        keepers.each.append(Packer(files.warcs, self._numbers, self._revisits, keepers))
        self._appends: list[_Append] = []
        self._recent: dict[str, tuple[Original, Path, int]] = {}
        """By its digest, a payload's record, and the file and the offset at which it ends."""

    async def prepare(self, is_stopping: Callable[[], bool]) -> None:
        """Read the earlier captures that --revisits has not seen."""

        def check() -> None:
            self._keepers.check()
            if is_stopping():
                raise StoppedError

        if self._revisits:
            with suppress(StoppedError), naming_disk_errors(self._files.warcs):
                await self._keepers.in_thread(self._revisits.catch_up, check)

    def close(self) -> None:
        self._keepers.close()
        if self._revisits:
            self._revisits.close()

    def write(self, captures: Sequence[model.Capture]) -> None:
        if not (packed := parts_of(captures, PackedCapture)):
            return
        ledger = self._ledger
        with naming_disk_errors(self._files.warcs):
            self._appends = appends = self._plan(packed)
            journal = Journal(
                self._crawl_id,
                ledger.warc_appends,
                {append.path.name: (append.start, append.end) for append in appends},
            )
            journal.write(self._files)
            try:
                self._carry_out(appends)
            except OSError:
                journal.undo(self._files)
                raise
        ledger.warc_appends += 1
        ledger.note({append.path.name: append.end for append in appends})
        ledger.open_warc = self._path.name if self._path else None

    def committed(self) -> None:
        appends, self._appends = self._appends, []
        if appends:
            with naming_disk_errors(self._files.warcs):
                self._files.journal.unlink()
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
                appends.append(append := _Append(self._files.warcs / name, 0, 0))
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
            if length < FILE_BYTES:
                return _Append(path, length, length)
        elif path:
            log.warning("%s is missing or shorter than it was; the archive goes on in a new file", path)
        self._path = self._files.warcs / new_name(next(self._numbers))
        info = records.info(self._path.name)
        return _Append(self._path, 0, len(info), [info])

    def _carry_out(self, appends: list[_Append]) -> None:
        self._files.warcs.mkdir(exist_ok=True)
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
            sync_folder(self._files.warcs)
