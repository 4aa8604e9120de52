"""Storing a page's sketch, with the earlier page of which it is a near-duplicate."""

import sqlite3

from . import minhash


def add(db: sqlite3.Connection, url_id: int, sketch: bytes) -> None:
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
