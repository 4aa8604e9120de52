"""The fingerprints of the URLs that the user already has, packed, in no order."""

import sqlite3
from collections.abc import Iterator

from .urls import position


class Known:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def clear(self) -> None:
        self._db.execute("DELETE FROM known")

    def add(self, packed: bytes) -> None:
        self._db.execute("INSERT INTO known (packed) VALUES (?)", (packed,))

    def fingerprints(self) -> Iterator[bytes]:
        query, chunk = "SELECT chunk, packed FROM known WHERE chunk > ? ORDER BY 1 LIMIT 4", 0
        while rows := self._db.execute(query, (chunk,)).fetchall():
            chunk = rows[-1][0]
            yield b"".join(row[1] for row in rows)

    def count(self) -> int:
        return int(self._db.execute("SELECT total(length(packed)) FROM known").fetchone()[0]) // 8

    def holds(self, fingerprint: int) -> bool:
        return any(position(packed, fingerprint) is not None for packed in self.fingerprints())
