"""The stored sketches, and the earlier page of which each page is a near-duplicate."""

import sqlite3

from ...store.results import Rows, StoredResult
from ...store.steps import Tables
from . import minhash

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
        for _, url_id, sketch in rows:
            _add(db, url_id, bytes.fromhex(sketch))

    def select(self) -> str:
        """A copy has the sketch of the first page with its body."""
        first = "(SELECT id FROM bodies WHERE digest = records.digest)"
        return f"(SELECT hex(sketch) FROM sketches WHERE id IN (records.id, {first}))"


SKETCH = _Sketch("sketch", is_wanted=lambda settings: settings.needs.near_duplicates, is_text=True)
TABLES = Tables(_TABLES, results=[SKETCH], page_fields={"near_duplicate_of": _NEAR_DUPLICATE_OF})


def _add(db: sqlite3.Connection, url_id: int, sketch: bytes) -> None:
    """A few lookups, however many pages there are. A copy of a body has `duplicate_of` instead."""
    is_copy = "SELECT 1 FROM records JOIN bodies USING (digest) WHERE records.id = ?1 AND bodies.id != ?1"
    if db.execute(is_copy, (url_id,)).fetchone():
        return
    bands = minhash.bands(sketch)
    candidates = db.execute(
        "SELECT id, sketch FROM sketches WHERE id IN "
        f"(SELECT id FROM bands WHERE band IN (?{', ?' * (len(bands) - 1)})) ORDER BY id",
        bands,
    )
    alike = [page for page, other in candidates if minhash.similarity(sketch, other) >= minhash.SIMILARITY]
    db.execute("INSERT INTO sketches VALUES (?, ?, ?)", (url_id, alike[0] if alike else None, sketch))
    if not alike:
        db.executemany("INSERT OR IGNORE INTO bands VALUES (?, ?)", [(band, url_id) for band in bands])
