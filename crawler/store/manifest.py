"""The list of the files that `export files` or a mirror has written to a folder, as JSON Lines.

A file's line is appended before the file is written, and the list is rewritten at the end. So after a
kill each file still matches one of its lines.
"""

import filecmp
import json
import os
import re
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from hashlib import file_digest
from pathlib import Path
from typing import NamedTuple, TextIO

from ..core.errors import UsageError
from .scratch import temp_table

_FORMAT_VERSION = 1
_SAFE_NAME = re.compile(r"(?:(?!\.)[\w.=,+-]{1,200}/){1,400}[\w.=,+~-]{1,200}")
_HEADING = json.dumps({"format": _FORMAT_VERSION}) + "\n"


class Line(NamedTuple):
    file: str
    url: str
    sha256: str
    fingerprint: int
    state: str
    """Stands for the state folder that the file came from, since several may export to one folder.
    In a mirror, it stands for the body."""
    is_current: bool = False
    """Its page is one of this export's. This is not stored."""

    def as_json(self) -> str:
        fields = zip(_STORED, (*self[:3], f"{self.fingerprint:x}", self.state), strict=True)
        return json.dumps(dict(fields), ensure_ascii=False) + "\n"


_STORED = Line._fields[:-1]


class Manifest:
    def __init__(self, db: sqlite3.Connection, root: Path, path: Path) -> None:
        self._db, self._root, self._path = db, root, path
        self._journal: TextIO | None = None
        # Some file systems ignore case.
        self._lines = temp_table(db, f"(folded PRIMARY KEY, {', '.join(Line._fields)})")
        db.execute(f"CREATE INDEX {self._lines}_by_page ON {self._lines} (fingerprint)")
        self._select = f"SELECT {', '.join(Line._fields)} FROM {self._lines}"
        if self._path.is_symlink():
            raise UsageError(f"cannot write {self._path}: it is a symbolic link")
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            for line in filter(None, map(self._parse, file)):
                self.offer(line)

    def _parse(self, text: bytes) -> Line | None:
        """None for the heading, and for a line that a kill has cut."""
        version = 0
        with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
            fields = json.loads(text)
            version = int(fields.get("format", 0))
            file, url, sha256, fingerprint, state = (fields[name].encode().decode() for name in _STORED)
            if int(fingerprint, 16).bit_length() < 64 and _SAFE_NAME.fullmatch(file):
                return Line(file, url, sha256, int(fingerprint, 16), state)
        if version > _FORMAT_VERSION:
            raise UsageError(f"{self._path} has the newer format version {version}: upgrade bloom-crawler")
        return None

    def offer(self, line: Line) -> None:
        """It replaces another line for its file only if the file matches it."""
        if not self._insert("IGNORE", line) and self.is_intact(line):
            self.put(line)

    def put(self, line: Line) -> None:
        self._insert("REPLACE", line)

    def _insert(self, on_conflict: str, line: Line) -> int:
        insert = f"INSERT OR {on_conflict} INTO {self._lines} VALUES (?, ?, ?, ?, ?, ?, ?)"
        return self._db.execute(insert, (line.file.casefold(), *line)).rowcount

    def remove(self, line: Line) -> None:
        self._db.execute(f"DELETE FROM {self._lines} WHERE folded = ?", (line.file.casefold(),))

    def of_file(self, file: str) -> Line | None:
        return self._one("folded = ?", file.casefold())

    def of_page(self, fingerprint: int) -> Line | None:
        return self._one("fingerprint = ? AND is_current", fingerprint)

    def of_url(self, fingerprint: int) -> Line | None:
        """Current or not."""
        return self._one("fingerprint = ?", fingerprint)

    def has_lines_from(self, state: str) -> bool:
        return self._one("state = ?", state) is not None

    def set_current(self, pages: Iterator[tuple[int, str]]) -> None:
        """Each is a fingerprint, and the suffix that its file must have."""
        self._db.executemany(
            f"UPDATE {self._lines} SET is_current = true WHERE rowid = "
            f"(SELECT rowid FROM {self._lines} WHERE fingerprint = ? AND file GLOB '*' || ?)",
            pages,
        )

    def take_over(self, state: str) -> None:
        """The files of each other state of which at least half are current."""
        alike = f"SELECT state FROM {self._lines} GROUP BY state HAVING avg(is_current) >= 0.5"
        self._db.execute(
            f"UPDATE {self._lines} SET state = ?1 WHERE state != ?1 AND state IN ({alike})", [state]
        )

    def outdated(self) -> Iterator[Line]:
        """Lines may be removed on the way."""
        after = ""
        while line := self._one("folded > ? AND NOT is_current ORDER BY folded", after):
            after = line.file.casefold()
            yield line

    def is_intact(self, line: Line) -> bool:
        """Whether its file is inside the folder, and as it was written."""
        path = self._root / line.file
        if not path.is_file() or path.is_symlink() or not path.resolve().is_relative_to(self._root):
            return False
        with path.open("rb") as file:
            return file_digest(file, "sha256").hexdigest() == line.sha256

    def delete(self, line: Line) -> bool:
        """The line, its file, and the folders that this empties. False if the file has been edited."""
        path = self._root / line.file
        if os.path.lexists(path) and not self.is_intact(line):
            return False
        path.unlink(missing_ok=True)
        self.remove(line)
        with suppress(OSError):
            for parent in path.parents[: line.file.count("/")]:
                parent.rmdir()
        return True

    def announce(self, line: Line) -> None:
        """Before its file is written."""
        if self._journal is None:
            self._journal = self._path.open("a", encoding="utf-8", newline="", buffering=1)
            self._journal.write("\n" if self._journal.tell() else _HEADING)
        self._journal.write(line.as_json())

    def save(self) -> None:
        self.close()
        partial = self._path.with_suffix(".partial")
        partial.unlink(missing_ok=True)
        with partial.open("x", encoding="utf-8", newline="") as out:
            out.write(_HEADING)
            out.writelines(
                Line(*row).as_json() for row in self._db.execute(f"{self._select} ORDER BY folded")
            )
        if self._path.exists() and filecmp.cmp(partial, self._path, shallow=False):
            partial.unlink()
        else:
            partial.replace(self._path)

    def close(self) -> None:
        if self._journal:
            self._journal.close()
            self._journal = None

    def _one(self, condition: str, value: str | int) -> Line | None:
        row = self._db.execute(f"{self._select} WHERE {condition} LIMIT 1", (value,)).fetchone()
        return Line._make(row) if row else None


def lock(root: Path, stack: ExitStack) -> None:
    """Writers to one folder, such as a crawl's parts, take turns where the system has a way."""
    if sys.platform != "win32":
        import fcntl

        stack.callback(os.close, descriptor := os.open(root, os.O_RDONLY))
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
