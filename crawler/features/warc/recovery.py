"""Bringing warc/ back in line with the store, without losing a capture that was ever committed.

The store alone cannot tell an append that a kill cut short from the commits that a restored copy of it
has never heard of. So each append is announced in a journal, which goes once the store has committed.
What the journal announces, and the store lacks, is undone. Any other surplus moves to history/.
"""

import json
import logging
import mmap
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...fetch.spool import naming_disk_errors
from ...store.database import Store
from . import reading, records
from .files import ArchiveFiles, new_name, number_of
from .ledger import Ledger

log = logging.getLogger(__name__)

_GZIP_START = b"\x1f\x8b\x08"


class Journal(NamedTuple):
    crawl: str
    appends: int
    """How many appends the store had committed before this one."""
    spans: dict[str, tuple[int, int]]
    """By a file's name, its length before and after."""

    @classmethod
    def read(cls, files: ArchiveFiles) -> "Journal | None":
        try:
            return cls(*json.loads(files.journal.read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return None  # It is written whole before the append begins.

    def write(self, files: ArchiveFiles) -> None:
        files.journal.write_text(json.dumps(self))

    def is_pending(self, store: Store) -> bool:
        return (self.crawl, self.appends) == (store.meta.id, Ledger(store.db).warc_appends)

    def undo(self, files: ArchiveFiles) -> None:
        for name, (before, after) in self.spans.items():
            if (path := files.warcs / name).exists() and before <= path.stat().st_size <= after:
                _cut(path, before)


def recover(files: ArchiveFiles, store: Store | None) -> None:
    """Call this with the folder locked. With no `store`, since it is damaged, only torn records go."""
    with naming_disk_errors(files.warcs):
        for draft in files.warcs.glob("*.partial"):
            draft.unlink()
        if (journal := Journal.read(files)) and store and journal.is_pending(store):
            journal.undo(files)
        elif journal:
            for name, (before, _) in journal.spans.items():
                _trim(files.warcs / name, before)
        files.journal.unlink(missing_ok=True)
        if store is None:
            return
        lengths = files.committed_lengths(store)
        for path in files.of_crawl():
            if not (length := lengths.get(path.name, 0)) or path.stat().st_size > length:
                # A length that ends no record is of another file, which an older format cannot tell by name.
                known = length if _ends_a_record(path, length) else 0
                if _trim(path, known) > known:
                    _move_surplus(files, path, known)


def _ends_a_record(path: Path, length: int) -> bool:
    with suppress(reading.DamageError):
        return any(record.end == length for record in reading.records(path, 0, length))
    return False


def _trim(path: Path, start: int) -> int:
    """Cut off a broken last record at or after `start`. Gives the length that is left."""
    if not path.exists():
        return 0
    size = path.stat().st_size
    try:
        for _ in reading.records(path, start, size):
            pass
    except reading.DamageError as damage:
        if damage.is_torn or not _may_hold_a_record(path, damage.offset + 1):
            size = damage.offset
    _cut(path, size)
    return size


def _may_hold_a_record(path: Path, start: int) -> bool:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return data.find(_GZIP_START, start) >= 0


def _move_surplus(files: ArchiveFiles, path: Path, length: int) -> None:
    log.warning("%s holds captures that the store does not know of, so they move to %s", path, files.history)
    files.revisits.unlink(missing_ok=True)  # It has the places of these records.
    if not length:
        files.move_to_history(path)
        return
    name = new_name(number_of(path))
    draft = files.warcs / f"{name}.partial"
    try:
        with path.open("rb") as source, draft.open("wb") as copy:
            source.seek(length)
            copy.write(records.info(name))
            shutil.copyfileobj(source, copy)
            copy.flush()
            os.fsync(copy.fileno())
        files.move_to_history(draft, name)
    finally:
        draft.unlink(missing_ok=True)
    _cut(path, length)


def _cut(path: Path, length: int) -> None:
    if not length:
        path.unlink()
    elif length < path.stat().st_size:
        os.truncate(path, length)
