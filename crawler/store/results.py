"""Features' results that are stored with the record."""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from ..core.results import Result

T = TypeVar("T")
Rows = Sequence[tuple[int, int, Any]]
"""For each record: its sequence number, its URL's id, and the value as it is stored."""


@dataclass(frozen=True, kw_only=True)
class StoredResult(Result[T]):
    """One value for each page, which an extractor hands over with `parsed.adding`.

    It needs no table and no migration. List it in its feature's `Tables`.
    """

    export_as: Any = None
    """The type of its column in `export pages`, if it is to have one."""
    is_text: bool = False
    """It is stored as it is, and not as JSON."""

    def save(self, db: sqlite3.Connection, rows: Rows) -> None:
        db.executemany(f"INSERT INTO results VALUES (?1, '{self.name}', ?3)", rows)

    def select(self) -> str:
        """Its stored value, as a column of a query on `records`."""
        return f"(SELECT value FROM results WHERE sequence = records.sequence AND name = '{self.name}')"

    def encode(self, value: T) -> Any:
        return value if self.is_text else json.dumps(value)

    def decode(self, stored: Any) -> Any:
        return stored if self.is_text or stored is None else json.loads(stored)


@dataclass(frozen=True, kw_only=True)
class ColumnResult(StoredResult[T]):
    """It is in the column of its own name, where SQL can search it."""

    table: str
    """Its primary key is the `sequence` of the record."""

    def save(self, db: sqlite3.Connection, rows: Rows) -> None:
        insert = f"INSERT INTO {self.table} (sequence, {self.name}) VALUES (?1, ?3)"
        db.executemany(f"{insert} ON CONFLICT (sequence) DO UPDATE SET {self.name} = ?3", rows)

    def select(self) -> str:
        return f"(SELECT {self.name} FROM {self.table} WHERE sequence = records.sequence)"


@dataclass(frozen=True, kw_only=True)
class RecordResult(StoredResult[T]):
    """It is a field of `Record`, and is written with the others."""

    is_text: bool = True

    def save(self, db: sqlite3.Connection, rows: Rows) -> None:
        pass

    def select(self) -> str:
        return f"records.{self.name}"
