"""What pages are compared by: their signatures, and the sketches that show near-duplicates."""

import sqlite3
from collections.abc import Sequence

from ..core.results import ParseResult
from . import minhash

NEAR_DUPLICATE_OF = (
    "(SELECT url FROM sketches JOIN urls AS originals ON originals.id = sketches.original "
    "WHERE sketches.id = records.id)"
)
"""A column for a query on `records`."""


def add(db: sqlite3.Connection, pages: Sequence[tuple[int, ParseResult]]) -> None:
    """Call this once the pages are in `records` and `bodies`."""
    signed = [(url_id, parsed.signature) for url_id, parsed in pages if parsed.signature]
    db.executemany("INSERT INTO signatures VALUES (?, ?)", signed)
    for url_id, parsed in pages:
        if parsed.sketch:
            _add_sketch(db, url_id, bytes.fromhex(parsed.sketch))


def _add_sketch(db: sqlite3.Connection, url_id: int, sketch: bytes) -> None:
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
    alike = [it for it, other in candidates if minhash.similarity(sketch, other) >= minhash.SIMILARITY]
    db.execute("INSERT INTO sketches VALUES (?, ?, ?)", (url_id, alike[0] if alike else None, sketch))
    if not alike:
        db.executemany("INSERT OR IGNORE INTO bands VALUES (?, ?)", [(band, url_id) for band in bands])


def restored(db: sqlite3.Connection, url_id: int, parsed: ParseResult) -> ParseResult:
    """With what `add` has stored. A copy has the sketch of the first page with its body."""
    query = (
        "SELECT sketch FROM sketches WHERE id IN "
        "(SELECT ?1 UNION SELECT bodies.id FROM records JOIN bodies USING (digest) WHERE records.id = ?1)"
    )
    sketch = db.execute(query, (url_id,)).fetchone()
    signature = db.execute("SELECT signature FROM signatures WHERE id = ?", (url_id,)).fetchone()
    return parsed._replace(signature=signature and signature[0], sketch=sketch and sketch[0].hex())
