"""Finding near-duplicates, by a MinHash sketch of each page's main text."""

import sqlite3
from typing import TYPE_CHECKING

from ...core.settings import Settings
from ...parse.jobs import ExtractorSpec
from ...store.results import Rows, StoredResult
from ...store.steps import Tables
from ..feature import Feature

if TYPE_CHECKING:
    from ...store.database import Store

_TABLES = """
-- `original` is the earlier page that this one is nearly the same as.
CREATE TABLE sketches (id INTEGER PRIMARY KEY, original INTEGER, sketch BLOB NOT NULL);
CREATE TABLE bands (band INTEGER PRIMARY KEY, id INTEGER NOT NULL);
CREATE TRIGGER unsketched AFTER DELETE ON records BEGIN DELETE FROM sketches WHERE id = old.id; END;
"""
_NEAR_DUPLICATE_OF = (
    "(SELECT url FROM sketches JOIN urls AS originals ON originals.id = sketches.original "
    "WHERE sketches.id = records.id)"
)


class _Sketch(StoredResult[str]):
    """In hexadecimal."""

    def save(self, db: sqlite3.Connection, rows: Rows) -> None:
        from . import sketches

        for _, url_id, sketch in rows:
            sketches.add(db, url_id, bytes.fromhex(sketch))

    def select(self) -> str:
        """A copy has the sketch of the first page with its body."""
        first = "(SELECT id FROM bodies WHERE digest = records.digest)"
        return f"(SELECT hex(sketch) FROM sketches WHERE id IN (records.id, {first}))"


SKETCH = _Sketch("sketch", is_text=True)


class DuplicatesFeature(Feature):
    def tables(self) -> Tables:
        return Tables(_TABLES, results=[SKETCH], page_fields={"near_duplicate_of": _NEAR_DUPLICATE_OF})

    def extractor(self, settings: Settings, store: "Store | None") -> ExtractorSpec | None:
        return ExtractorSpec(f"{__name__}.extractor.Sketcher") if settings.needs.near_duplicates else None


FEATURE = DuplicatesFeature()
