"""What an export has told its consumer, and so what it must tell it next.

Invariants:
- A key that was given during a crawl is given by every later export of that crawl, as it then stands.
  So the rows are right for a consumer that has applied the earlier exports, and for one that has lost them.
- Only `move` writes to changes.db, and no lock on it is held while rows are being read.
"""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import mmh3

from ...store.scratch import temp_table

Entry = tuple[int | str, str, str]
"""A key, a text that differs if its version does, and a label to name it by once it has been removed."""


class Change(NamedTuple):
    key: Any
    change: str
    label: str


class Mark:
    def __init__(self, db: sqlite3.Connection, name: str, crawl: str) -> None:
        self._db, self._name, self._crawl = db, name, crawl
        row = db.execute("SELECT id FROM marks WHERE name = ?", (name,)).fetchone()
        self.is_set = row is not None
        self._now = temp_table(db, "(key UNIQUE, version, label)")
        self._presumed = temp_table(db, "(key PRIMARY KEY, version, label, crawl, was_known) WITHOUT ROWID")
        self._changes = temp_table(db, "(key, version, label, was_known)")
        self._given = f"(SELECT * FROM given WHERE mark = {row[0]})" if row else self._presumed

    def presume(self, entries: Iterable[Entry]) -> None:
        """What the consumer is taken to have, while there is no mark."""
        self._fill(f"INSERT OR IGNORE INTO {self._presumed} VALUES (?, ?, ?, NULL, NULL)", entries)

    def compare(
        self, entries: Iterable[Entry], is_removed: Callable[[Any], bool], keeps_labels: bool
    ) -> None:
        """With `keeps_labels`, a key goes by its first label for as long as the consumer has it."""
        self._fill(f"INSERT OR IGNORE INTO {self._now} VALUES (?, ?, ?)", entries)
        self._db.create_function("is_removed", 1, is_removed)
        was_known = "iif(old.crawl IS :crawl, was_known, old.version NOT NULL)"
        self._db.execute(
            f"""INSERT INTO {self._changes}
            SELECT key, NULL, label, {was_known} FROM {self._given} AS old
            WHERE CASE WHEN key IN (SELECT key FROM {self._now}) THEN false
                WHEN version IS NULL THEN crawl = :crawl ELSE is_removed(key) END
            UNION ALL
            SELECT key, now.version, iif(:keeps AND old.version NOT NULL, old.label, now.label), {was_known}
            FROM {self._now} AS now LEFT JOIN {self._given} AS old USING (key)
            WHERE now.version IS NOT old.version OR old.crawl = :crawl""",
            {"crawl": self._crawl, "keeps": keeps_labels},
        )

    def changes(self) -> Iterator[Change]:
        """The removals come first."""
        change = "iif(version IS NULL, 'removed', iif(was_known, 'changed', 'added'))"
        return map(Change._make, self._db.execute(f"SELECT key, {change}, label FROM {self._changes}"))

    def move(self) -> None:
        """Once the consumer has every row."""
        with (db := self._db):
            db.execute("BEGIN IMMEDIATE")
            db.execute("INSERT OR IGNORE INTO marks (name) VALUES (?)", (self._name,))
            (mark,) = db.execute("SELECT id FROM marks WHERE name = ?", (self._name,)).fetchone()
            db.execute(f"INSERT OR IGNORE INTO given SELECT {mark}, * FROM {self._presumed}")
            db.execute(f"DELETE FROM given WHERE mark = {mark} AND version IS NULL")
            db.execute(
                f"REPLACE INTO given SELECT {mark}, key, version, label, ?, was_known FROM {self._changes} "
                "ORDER BY key",
                (self._crawl,),
            )

    def _fill(self, insert: str, entries: Iterable[Entry]) -> None:
        rows = (
            (key, mmh3.mmh3_x64_128_stupledigest(text.encode())[0], label) for key, text, label in entries
        )
        with self._db:
            self._db.execute("BEGIN")
            self._db.executemany(insert, rows)
