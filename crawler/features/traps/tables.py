"""What has been learned about endless sites: what each has said, its URL patterns, and the links that wait.

A link that waits to be sampled is among the skips, with the reason WAITING until a run ends with its pattern
closed. So it is not in the filter, and a link to it from a productive page admits it like any other.
"""

import json
import sqlite3
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from ...core.model import Reason, SkipReason
from ...core.results import Result
from ...store.skips import IN_CLOSED_PATTERN, WAITING
from ...store.steps import Step

TABLES = """
-- What each site has said, with the simplest URL that has said it. A lower rank is simpler.
CREATE TABLE hashes (hash INTEGER PRIMARY KEY, id INTEGER NOT NULL, rank INTEGER NOT NULL DEFAULT 0);
CREATE TABLE copies (hash INTEGER PRIMARY KEY, count INTEGER NOT NULL);
-- The unproductive pages.
CREATE TABLE not_new (id INTEGER PRIMARY KEY);
CREATE TABLE patterns (
    id INTEGER PRIMARY KEY, host INTEGER NOT NULL, name TEXT NOT NULL UNIQUE,
    finds INTEGER NOT NULL DEFAULT 0, misses INTEGER NOT NULL DEFAULT 0, weight REAL NOT NULL DEFAULT 0,
    sources INTEGER NOT NULL DEFAULT 0,
    is_due INTEGER NOT NULL DEFAULT 0, skipped INTEGER NOT NULL DEFAULT 0, evidence TEXT
);
CREATE INDEX patterns_due ON patterns (host) WHERE is_due;
CREATE INDEX patterns_barren ON patterns (host) WHERE finds = 0;
CREATE INDEX patterns_closed ON patterns (skipped) WHERE skipped;
CREATE TABLE samples (id INTEGER PRIMARY KEY, pattern INTEGER NOT NULL);
-- A link is released once a page that holds it has proved to be productive.
CREATE TABLE waiting (
    fingerprint INTEGER PRIMARY KEY, pattern INTEGER NOT NULL, parent INTEGER, depth INTEGER NOT NULL,
    is_released INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX waiting_in_pattern ON waiting (pattern, is_released, depth);
CREATE INDEX waiting_by_parent ON waiting (parent);
-- The places in each series from which it is followed.
CREATE TABLE origins (
    series INTEGER NOT NULL, position INTEGER NOT NULL, PRIMARY KEY (series, position)
) WITHOUT ROWID;
"""
SIGNATURE = Result[str]("signature")
"""What the page says, to tell whether it is productive. A page that has none counts as productive."""
PENDING = (
    "SELECT 1 FROM patterns WHERE is_due UNION ALL "
    f"SELECT 1 FROM tallies WHERE topic = 'skip' AND label = '{WAITING.reason}' AND count"
)
STEPS = [
    Step(3, "signatures"),
    Step(
        3,
        "patterns",
        "SELECT id, host, name, finds, misses, misses AS weight, misses AS sources, "
        "is_due, skipped, evidence FROM {}",
    ),
    Step(
        3,
        "waiting",
        "SELECT fingerprint, pattern, parent, min(depth) AS depth, is_in_reach AS is_released "
        "FROM {} GROUP BY 1",
    ),
]


class Pattern(NamedTuple):
    id: int
    host: int
    name: str
    finds: int
    misses: int
    """The unproductive samples since its last find."""
    weight: float
    """Of those misses, as evidence."""
    sources: int
    """The unproductive pages that have added links to it since its last find."""
    is_due: bool


class Waiting(NamedTuple):
    fingerprint: int
    pattern: int
    parent: int | None
    depth: int
    is_released: bool = False


class Closed(NamedTuple):
    pattern: str
    skipped: int
    evidence: str


_PATTERNS = f"SELECT {', '.join(Pattern._fields)} FROM patterns"


class Sampling:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def unseen(self, hashes: Collection[int], url_id: int, rank: int = 0) -> set[int]:
        """Those that no other URL of this rank or a lower one has shown. They are remembered."""
        query = "SELECT hash FROM json_each(?) CROSS JOIN hashes ON hash = value WHERE hashes.id != ?"
        seen = self._db.execute(f"{query} AND rank <= ?", (json.dumps(list(hashes)), url_id, rank))
        if unseen := set(hashes).difference(row[0] for row in seen):
            insert = "INSERT OR REPLACE INTO hashes SELECT value, ?, ? FROM json_each(?)"
            self._db.execute(insert, (url_id, rank, json.dumps(list(unseen))))
        return unseen

    def has_seen(self, hashed: int) -> bool:
        return self._has("SELECT 1 FROM hashes WHERE hash = ?", hashed)

    def count_copy(self, content: int, is_productive: bool) -> int:
        """How many pages have had this content since a productive one had. 0 if none has."""
        if is_productive:
            self._db.execute("INSERT OR IGNORE INTO copies VALUES (?, 0)", (content,))
            return 0
        self._db.execute("UPDATE copies SET count = count + 1 WHERE hash = ?", (content,))
        return int(
            self._db.execute("SELECT total(count) FROM copies WHERE hash = ?", (content,)).fetchone()[0]
        )

    def set_new(self, url_id: int, is_new: bool) -> None:
        change = "DELETE FROM not_new WHERE id = ?" if is_new else "INSERT OR IGNORE INTO not_new VALUES (?)"
        self._db.execute(change, (url_id,))

    def is_new(self, url_id: int) -> bool:
        return not self._has("SELECT 1 FROM not_new WHERE id = ?", url_id)

    def all_are_new(self) -> bool:
        return not self._has("SELECT 1 FROM not_new")

    def titles_not_new(self) -> list[tuple[str, str]]:
        """The URLs and titles of the last thousand pages that were unproductive."""
        query = (
            "SELECT url, title FROM (SELECT id FROM not_new ORDER BY id DESC LIMIT 1000) "
            "CROSS JOIN records USING (id) CROSS JOIN urls USING (id) WHERE title IS NOT NULL"
        )
        return self._db.execute(query).fetchall()

    def named(self, name: str) -> Pattern | None:
        row = self._db.execute(f"{_PATTERNS} WHERE name = ?", (name,)).fetchone()
        return Pattern(*row) if row else None

    def sampled_by(self, url_id: int) -> Pattern | None:
        query = f"{_PATTERNS} WHERE id = (SELECT pattern FROM samples WHERE id = ?)"
        row = self._db.execute(query, (url_id,)).fetchone()
        return Pattern(*row) if row else None

    def add_pattern(self, host: int, name: str) -> int:
        self._db.execute("INSERT OR IGNORE INTO patterns (host, name) VALUES (?, ?)", (host, name))
        return int(self._db.execute("SELECT id FROM patterns WHERE name = ?", (name,)).fetchone()[0])

    def patterns_without_a_find(self, host: int) -> int:
        query = "SELECT count(*) FROM patterns WHERE host = ? AND finds = 0"
        return int(self._db.execute(query, (host,)).fetchone()[0])

    def count_miss(self, pattern: int, weight: float) -> None:
        change = "UPDATE patterns SET misses = misses + 1, weight = weight + ? WHERE id = ?"
        self._db.execute(change, (weight, pattern))

    def count_find(self, pattern: int, finds: int = 1) -> None:
        counts = "finds = finds + ?, misses = 0, weight = 0, sources = 0"
        self._db.execute(f"UPDATE patterns SET {counts}, is_due = 1 WHERE id = ?", (finds, pattern))

    def note_growth(self, pattern: int, sources: int) -> None:
        self._db.execute(
            "UPDATE patterns SET is_due = 1, sources = sources + ? WHERE id = ?", (sources, pattern)
        )

    def add_origin(self, series: int, position: int) -> None:
        self._db.execute("INSERT OR IGNORE INTO origins VALUES (?, ?)", (series, position))

    def has_origin(self, series: int, position: int, reach: int) -> bool:
        query = "SELECT 1 FROM origins WHERE series = ? AND position BETWEEN ? AND ?"
        return self._has(query, series, position - reach, position + reach)

    def wait(self, link: Waiting) -> bool:
        """False if it waits already. It then keeps the shorter route."""
        if self._db.execute("INSERT OR IGNORE INTO waiting VALUES (?, ?, ?, ?, ?)", link).rowcount:
            return True
        change = "UPDATE waiting SET parent = ?2, depth = ?3 WHERE fingerprint = ?1 AND depth > ?3"
        self._db.execute(change, (link.fingerprint, link.parent, link.depth))
        return False

    def release(self, parent: int, fingerprints: Sequence[int]) -> None:
        """A page's links. Under --no-links, only those that it was the first to hold are known."""
        held = "parent = ? OR fingerprint IN (SELECT value FROM json_each(?))"
        due = f"UPDATE patterns SET is_due = 1 WHERE id IN (SELECT pattern FROM waiting WHERE {held})"
        for change in due, f"UPDATE waiting SET is_released = 1 WHERE {held}":
            self._db.execute(change, (parent, json.dumps(fingerprints)))

    def due(self, hosts: Iterable[int] | None, level: int) -> list[Pattern]:
        """The patterns that may have samples to give, on hosts with nothing else to do. Least tried first."""
        among = "1" if hosts is None else f"host IN ({', '.join(map(str, hosts))})"
        is_busy = "EXISTS (SELECT 1 FROM queue WHERE queue.host = patterns.host AND level <= ?)"
        query = f"{_PATTERNS} WHERE is_due AND {among} AND NOT {is_busy} ORDER BY misses"
        return [Pattern(*row) for row in self._db.execute(query, (level,))]

    def take(
        self, pattern: int, count: int, depth: int | None, is_released: bool, order: str = "ASC"
    ) -> list[Waiting]:
        """Remove links, in this order of depth, and no deeper than `depth`."""
        query = (
            "SELECT * FROM waiting WHERE pattern = ? AND is_released = ? AND depth <= coalesce(?, 1 << 62) "
            f"ORDER BY depth {order} LIMIT ?"
        )
        taken = [Waiting(*row) for row in self._db.execute(query, (pattern, is_released, depth, count))]
        self._db.executemany("DELETE FROM waiting WHERE fingerprint = ?", [link[:1] for link in taken])
        return taken

    def update_due(self, pattern: int, is_open: bool) -> None:
        more = f"EXISTS (SELECT 1 FROM waiting WHERE pattern = ?1 {'' if is_open else 'AND is_released = 1'})"
        self._db.execute(f"UPDATE patterns SET is_due = {more} WHERE id = ?1", (pattern,))

    def add_samples(self, pattern: int, url_ids: Sequence[int]) -> None:
        self._db.executemany("INSERT INTO samples VALUES (?, ?)", [(url_id, pattern) for url_id in url_ids])

    def with_links(self) -> list[Pattern]:
        query = f"{_PATTERNS} WHERE skipped OR EXISTS (SELECT 1 FROM waiting WHERE pattern = patterns.id)"
        return [Pattern(*row) for row in self._db.execute(query)]

    def describe(self, pattern: Pattern, evidence: str | None) -> None:
        """Give the pattern's links their reason. With no evidence, it is still open."""
        opening = f"{IN_CLOSED_PATTERN}{pattern.name} looks endless: "
        refusal = SkipReason(Reason.TRAP, opening + evidence) if evidence else WAITING
        changed = self._db.execute(
            "UPDATE skips SET reason = ?, detail = ? "
            "WHERE fingerprint IN (SELECT fingerprint FROM waiting WHERE pattern = ?) "
            "AND (reason = ? OR instr(detail, ?) = 1)",
            (*refusal, pattern.id, WAITING.reason, opening),
        ).rowcount
        change = "UPDATE patterns SET skipped = ?, evidence = ? WHERE id = ?"
        self._db.execute(change, (changed if evidence else 0, evidence, pattern.id))

    def closed(self, limit: int = -1) -> list[Closed]:
        """Those with the most skipped URLs first."""
        query = "SELECT name, skipped, evidence FROM patterns WHERE skipped ORDER BY skipped DESC, id LIMIT ?"
        return [Closed(*row) for row in self._db.execute(query, (limit,))]

    def waiting_count(self) -> int:
        query = "SELECT total(count) FROM tallies WHERE topic = 'skip' AND label = ?"
        return int(self._db.execute(query, (WAITING.reason,)).fetchone()[0])

    def _has(self, query: str, *parameters: object) -> bool:
        return self._db.execute(query, parameters).fetchone() is not None
