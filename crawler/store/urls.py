"""The log of admitted URLs. Ids count up from 1 and are never reused."""

import sqlite3
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..core import requests
from ..core.model import Kind, Request, pack

CHUNK = 500  # Fingerprints in a row: just under one of SQLite's pages.
_CHUNKS_A_READ = 256
_REFERRER = "SELECT id, fingerprint, url, kind, parent, depth FROM referrers WHERE id = ?"
PARENT_URL = (
    "coalesce((SELECT url FROM urls AS parents WHERE parents.id = {0}), "
    "(SELECT url FROM referrers WHERE referrers.id = {0}))"
)
"""SQL for the URL of a parent, which may be in another part."""


class Url(NamedTuple):
    id: int
    fingerprint: int
    url: str
    kind: int
    parent: int | None
    depth: int
    request: str | None = None
    """The stored form of a request that is more than a plain GET."""

    def as_request(self) -> Request:
        return requests.restored(self.url, self.kind, self.depth, self.request)


def position(packed: bytes, fingerprint: int) -> int | None:
    wanted = pack([fingerprint])
    at = packed.find(wanted)
    while at > 0 and at % 8:  # That was the end of one fingerprint and the start of the next.
        at = packed.find(wanted, at + 1)
    return at // 8 if at >= 0 else None


class Urls:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def last_id(self) -> int:
        return int(self._db.execute("SELECT coalesce(max(id), 0) FROM urls").fetchone()[0])

    def append(self, rows: Sequence[tuple[int, int, str, int, int | None, int, str | None]]) -> None:
        """Add rows in the shape of `Url`, whose ids follow on from `last_id`."""
        self._db.executemany("INSERT INTO urls VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
        first = (rows[0][0] - 1) // CHUNK
        begun = self._db.execute("SELECT packed FROM fingerprints WHERE chunk = ?", (first,)).fetchone()
        packed = (begun[0] if begun else b"") + pack([row[1] for row in rows])
        chunks = (packed[at : at + 8 * CHUNK] for at in range(0, len(packed), 8 * CHUNK))
        self._db.executemany("INSERT OR REPLACE INTO fingerprints VALUES (?, ?)", enumerate(chunks, first))

    def fingerprints(self, after: int = 0) -> Iterator[tuple[int, bytes]]:
        """The packed fingerprints of later URLs, in runs, each with the id of its first."""
        while True:
            chunk, passed = divmod(after, CHUNK)
            rows = self._db.execute(
                "SELECT packed FROM fingerprints WHERE chunk >= ? ORDER BY chunk LIMIT ?",
                (chunk, _CHUNKS_A_READ),
            )
            if not (packed := b"".join([row[0] for row in rows])[8 * passed :]):
                return
            yield after + 1, packed
            after += len(packed) // 8

    def find(self, fingerprint: int, after: int = 0) -> Url | None:
        for first, packed in self.fingerprints(after):
            if (at := position(packed, fingerprint)) is not None:
                return self.get(first + at)
        return None

    def get(self, url_id: int) -> Url:
        query = "SELECT * FROM urls WHERE id = ?" if url_id > 0 else _REFERRER
        return Url(*self._db.execute(query, (url_id,)).fetchone())

    def update(self, url: Url) -> None:
        self._db.execute(
            "UPDATE urls SET url = ?, kind = ?, parent = ?, depth = ?, request = ? WHERE id = ?",
            (*url[2:], url.id),
        )

    def seeds(self) -> Iterator[tuple[str, str | None]]:
        """Each one's URL and stored request, with those of other parts."""
        others = "SELECT url, request FROM shared_seeds WHERE NOT is_own"
        return self._db.execute(f"SELECT url, request FROM urls WHERE kind = {Kind.SEED} UNION ALL {others}")

    def requested_as(self, url: str) -> int | None:
        """The fingerprint of the first request for this very URL that was more than a plain GET."""
        query = "SELECT fingerprint FROM {} WHERE request IS NOT NULL AND url = :url"
        both = f"{query.format('urls')} UNION ALL {query.format('skips')}"
        row = self._db.execute(both, {"url": url}).fetchone()
        return row[0] if row else None

    def of_pages(self) -> Iterator[str]:
        """The URLs that were met as pages, whether they were admitted or skipped."""
        others = f"WHERE kind NOT IN ({Kind.ASSET}, {Kind.INVALID})"
        rows = self._db.execute(f"SELECT url FROM urls {others} UNION ALL SELECT url FROM skips {others}")
        return (url for (url,) in rows)
