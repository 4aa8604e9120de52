"""The items that pages have yielded, as JSON, in the order in which they were committed."""

import sqlite3
from collections.abc import Iterator


class Items:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def count(self) -> int:
        return int(self._db.execute("SELECT total(count) FROM tallies WHERE topic = 'item'").fetchone()[0])

    def last_sequence(self) -> int:
        return int(self._db.execute("SELECT coalesce(max(sequence), 0) FROM items").fetchone()[0])

    def after(self, sequence: int = 0, limit: int = -1) -> Iterator[tuple[int, str]]:
        query = "SELECT sequence, item FROM items WHERE sequence > ? ORDER BY 1 LIMIT ?"
        return self._db.execute(query, (sequence, limit))

    def of(self, url_id: int) -> list[str]:
        rows = self._db.execute("SELECT item FROM items WHERE id = ? ORDER BY sequence", (url_id,))
        return [item for (item,) in rows]

    def has_field(self, name: str) -> bool:
        query = "SELECT 1 FROM items, json_each(item) WHERE key = ? AND type != 'null'"
        return self._db.execute(query, (name,)).fetchone() is not None
