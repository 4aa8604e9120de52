"""The archive's files in a state folder.

WARC files are only ever renamed: from warc/ to previous/warc/, and from there to history/.
"""

import hashlib
import os
import re
import time
import zlib
from contextlib import suppress
from pathlib import Path

from ...store.database import Store
from ...store.folder import StateFolder
from .ledger import Ledger

_NAME = re.compile(r"crawl-(?:(?P<time>\d{14})-)?(?P<number>\d+)(?(time)-[0-9a-f]{8})\.warc\.gz")
"""Format 1 has only the number."""


class ArchiveFiles:
    def __init__(self, folder: StateFolder) -> None:
        self.folder = folder
        self.warcs = folder.path / "warc"
        self.history = folder.path / "history"
        self.journal = folder.path / "warc.journal"
        self.revisits = folder.path / "revisits.db"

    def of_crawl(self) -> list[Path]:
        return sorted((path for path in self.warcs.glob("*") if _NAME.fullmatch(path.name)), key=number_of)

    def of_every_crawl(self) -> list[Path]:
        """The oldest first."""
        older = sorted(self.history.glob("crawl-*.warc.gz"))
        return [*older, *ArchiveFiles(self.folder.previous).of_crawl(), *self.of_crawl()]

    def owns(self, path: Path) -> bool:
        return (
            path in (self.journal, self.revisits) and self.folder.exists()
        ) or path in self.of_every_crawl()

    def retire(self, crawl: StateFolder) -> None:
        files = ArchiveFiles(crawl)
        for path in files.of_crawl():
            self.move_to_history(path)
        with suppress(OSError):
            files.warcs.rmdir()

    def hand_over(self, store: Store) -> None:
        Ledger(store.db).note({path.name: path.stat().st_size for path in self.of_crawl()})

    def committed_lengths(self, store: Store) -> dict[str, int]:
        """By its name, how much of each file the store knows of."""
        ledger = Ledger(store.db)
        if lengths := ledger.lengths():
            return lengths
        open_number, length = ledger.warc
        return {
            path.name: length if number_of(path) == open_number else path.stat().st_size
            for path in self.of_crawl()
            if number_of(path) <= max(open_number - (not length), ledger.last_warc)
        }

    def move_to_history(self, path: Path, name: str | None = None) -> None:
        self.history.mkdir(exist_ok=True)
        target = self.history / (name or lasting_name(path))
        while target.exists():  # A file was copied back from history/, and may have grown since.
            target = self.history / new_name(number_of(target))
        path.replace(target)
        sync_folder(self.history)


def new_name(number: int) -> str:
    return f"crawl-{time.strftime('%Y%m%d%H%M%S', time.gmtime())}-{number:05}-{os.urandom(4).hex()}.warc.gz"


def number_of(path: Path | str) -> int:
    match = _NAME.fullmatch(Path(path).name)
    assert match is not None
    return int(match["number"])


def lasting_name(path: Path) -> str:
    """A WARC file's name outside its crawl. One of format 1 takes it from its first record."""
    if not (match := _NAME.fullmatch(path.name)) or match["time"]:
        return path.name
    with path.open("rb") as file:
        start = file.read(4096)
    with suppress(zlib.error):
        start = zlib.decompressobj(31).decompress(start, 4096)
    date = re.search(rb"WARC-Date: (\d{4})-(\d\d)-(\d\d)T(\d\d):(\d\d):(\d\d)", start)
    written = b"".join(date.groups()).decode() if date else "0" * 14
    return f"crawl-{written}-{match['number']}-{hashlib.sha256(start).hexdigest()[:8]}.warc.gz"


def sync_folder(path: Path) -> None:
    """Make its new names outlive a power cut, where the system has a way to."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
