"""Reading a record's body back from the archive."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path

from ...core import codings, urls
from ...store.folder import StateFolder
from ...store.records import rfc3339
from . import reading, wacz

_SCHEMA = """
CREATE TABLE captures (url, date, digest, type, coding, PRIMARY KEY (url, date)) WITHOUT ROWID;
CREATE TABLE payloads (digest PRIMARY KEY, path, offset) WITHOUT ROWID;
"""
_FIND = (
    "SELECT type, coding, path, offset FROM captures JOIN payloads USING (digest) WHERE url = ? AND date = ?"
)


class ArchivedBodies:
    """It reads the WARC files once, and lists the whole bodies in a temporary database."""

    def __init__(self, folder: StateFolder) -> None:
        self._db = db = sqlite3.connect("")
        db.executescript(_SCHEMA)
        for path, length in wacz.files_of(folder):
            for record, _ in wacz.exchanges_in(path, length):
                fields, is_revisit = record.fields, record.kind == "revisit"
                if is_revisit or "warc-truncated" not in fields:
                    about = (
                        record.http.fields.get(name, "") for name in ("content-type", "content-encoding")
                    )
                    row = fields["warc-target-uri"], fields["warc-date"], record.digest, *about
                    db.execute("INSERT OR REPLACE INTO captures VALUES (?, ?, ?, ?, ?)", row)
                if not is_revisit:
                    db.execute(
                        "INSERT OR REPLACE INTO payloads VALUES (?, ?, ?)",
                        (record.digest, str(path), record.offset),
                    )

    def get(self, url: str, fetched_at: float) -> tuple[str, Iterator[bytes]] | None:
        """The Content-Type, and the decoded body."""
        if not (row := self._db.execute(_FIND, (urls.document(url), rfc3339(fetched_at))).fetchone()):
            return None
        return row[0], codings.stream(reading.payload(Path(row[2]), row[3]), codings.named_in(row[1]))
