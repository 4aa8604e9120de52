"""What has been learned about endless sites: what each has said, its URL patterns, and the links that wait.

A link that waits to be sampled is among the skips, with the reason WAITING until a run ends with its pattern
closed. So it is not in the filter, and a link to it from a new page admits it like any other.
"""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..model import Reason, Refusal
from .skips import Skip
from .steps import Step

TABLES = """
-- `hashes` has what each site has said, with the URL that said it first.
CREATE TABLE signatures (id INTEGER PRIMARY KEY, signature TEXT NOT NULL);
CREATE TABLE hashes (hash INTEGER PRIMARY KEY, id INTEGER NOT NULL);
CREATE TABLE not_new (id INTEGER PRIMARY KEY);
CREATE TABLE patterns (
    id INTEGER PRIMARY KEY, host INTEGER NOT NULL, name TEXT NOT NULL UNIQUE,
    patience INTEGER NOT NULL, is_derived INTEGER NOT NULL,
    misses INTEGER NOT NULL DEFAULT 0, finds INTEGER NOT NULL DEFAULT 0, streak INTEGER NOT NULL DEFAULT 0,
    is_due INTEGER NOT NULL DEFAULT 0, skipped INTEGER NOT NULL DEFAULT 0, evidence TEXT
);
CREATE INDEX patterns_due ON patterns (host) WHERE is_due;
CREATE INDEX patterns_derived ON patterns (host) WHERE is_derived AND finds = 0;
CREATE INDEX patterns_closed ON patterns (skipped) WHERE skipped;
CREATE TABLE samples (id INTEGER PRIMARY KEY, pattern INTEGER NOT NULL);
-- A link that steps along a series, such as to the next month, is in reach if an origin is near enough.
CREATE TABLE waiting (
    pattern INTEGER NOT NULL, fingerprint INTEGER NOT NULL, parent INTEGER, depth INTEGER NOT NULL,
    series INTEGER NOT NULL, position INTEGER NOT NULL, reach INTEGER NOT NULL, is_in_reach INTEGER NOT NULL,
    PRIMARY KEY (pattern, fingerprint, series)
) WITHOUT ROWID;
CREATE INDEX waiting_in_series ON waiting (series, position) WHERE series != 0;
CREATE INDEX waiting_in_reach ON waiting (pattern) WHERE is_in_reach;
CREATE TABLE origins (
    series INTEGER NOT NULL, position INTEGER NOT NULL, PRIMARY KEY (series, position)
) WITHOUT ROWID;

CREATE TRIGGER unsigned AFTER DELETE ON records BEGIN DELETE FROM signatures WHERE id = old.id; END;
"""
STEPS: list[Step] = []

WAITING = Refusal("", "only pages with nothing new link to it, so it waits to be sampled")
"""The empty reason keeps it out of the counts of skipped URLs."""
_CLOSED = "the pattern "


def is_sampled(skip: Skip) -> bool:
    """It waits to be sampled, or its pattern is closed."""
    return skip.reason == WAITING.reason or (skip.reason == Reason.TRAP and skip.detail.startswith(_CLOSED))


class Pattern(NamedTuple):
    id: int
    host: int
    name: str
    patience: int
    """The misses that close it, before what its finds have earned."""
    misses: int
    """The samples that have found nothing since the last find."""
    finds: int
    streak: int
    """The samples taken since the last miss."""


class Waiting(NamedTuple):
    pattern: int
    fingerprint: int
    parent: int | None
    depth: int
    series: int = 0
    position: int = 0
    reach: int = 0


class Closed(NamedTuple):
    pattern: str
    skipped: int
    evidence: str


_PATTERNS = f"SELECT {', '.join(Pattern._fields)} FROM patterns"


class Sampling:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def any_unseen(self, hashes: Sequence[int], url_id: int) -> bool:
        """Remember the hashes. One that came first from this same URL counts as unseen."""
        listed = json.dumps(hashes)
        insert = "INSERT OR IGNORE INTO hashes SELECT value, ? FROM json_each(?)"
        query = "SELECT 1 FROM json_each(?2) CROSS JOIN hashes ON hash = value WHERE hashes.id = ?1"
        return self._db.execute(insert, (url_id, listed)).rowcount > 0 or self._has(query, url_id, listed)

    def has_seen(self, hashed: int) -> bool:
        return self._has("SELECT 1 FROM hashes WHERE hash = ?", hashed)

    def first_with_body(self, url_id: int) -> str | None:
        """The URL of an earlier record that has this one's body."""
        query = (
            "SELECT url FROM records JOIN bodies USING (digest) JOIN urls ON urls.id = bodies.id "
            "WHERE records.id = ?1 AND bodies.id != ?1"
        )
        row = self._db.execute(query, (url_id,)).fetchone()
        return row[0] if row else None

    def set_new(self, url_id: int, is_new: bool) -> None:
        change = "DELETE FROM not_new WHERE id = ?" if is_new else "INSERT OR IGNORE INTO not_new VALUES (?)"
        self._db.execute(change, (url_id,))

    def is_new(self, url_id: int) -> bool:
        return not self._has("SELECT 1 FROM not_new WHERE id = ?", url_id)

    def all_are_new(self) -> bool:
        return not self._has("SELECT 1 FROM not_new")

    def titles_not_new(self) -> list[tuple[str, str]]:
        """The URLs and titles of the last thousand pages that were not new."""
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

    def add_pattern(self, host: int, name: str, patience: int, is_derived: bool = False) -> int:
        """Gives its id. A derived pattern was first met on a sample of another."""
        if known := self.named(name):
            return known.id
        insert = "INSERT INTO patterns (host, name, patience, is_derived) VALUES (?, ?, ?, ?)"
        return self._db.execute(insert, (host, name, patience, is_derived)).lastrowid or 0

    def derived_without_a_find(self, host: int) -> int:
        query = "SELECT count(*) FROM patterns WHERE host = ? AND is_derived AND finds = 0"
        return int(self._db.execute(query, (host,)).fetchone()[0])

    def misses_on(self, path: str) -> int:
        """Of all the patterns that are this one with a query."""
        query = "SELECT total(misses) FROM patterns WHERE name > ?1 || '?' AND name < ?1 || '@'"
        return int(self._db.execute(query, (path,)).fetchone()[0])

    def set_patience(self, pattern: int, patience: int) -> None:
        self._db.execute("UPDATE patterns SET patience = ? WHERE id = ?", (patience, pattern))

    def count_miss(self, pattern: int) -> None:
        self._db.execute("UPDATE patterns SET misses = misses + 1, streak = 0 WHERE id = ?", (pattern,))

    def forgive(self, pattern: int, misses: int) -> None:
        change = "UPDATE patterns SET is_due = 1, misses = max(misses - ?, 0) WHERE id = ?"
        self._db.execute(change, (misses, pattern))

    def reopen(self, pattern: int, finds: int = 0) -> None:
        change = (
            "UPDATE patterns SET is_due = is_due OR misses > 0, misses = 0, finds = finds + ? WHERE id = ?"
        )
        self._db.execute(change, (finds, pattern))

    def note_new_page(self, pattern: int, patience_a_miss: int) -> None:
        """Reopen the pattern, with patience in proportion to the misses that came before this page."""
        change = "UPDATE patterns SET patience = max(patience, ? * misses) WHERE id = ?"
        self._db.execute(change, (patience_a_miss, pattern))
        self.reopen(pattern, finds=1)

    def add_origin(self, series: int, position: int, reach: int) -> None:
        """The series is to be followed from here. No link of it has a longer reach than the one given."""
        if self._db.execute("INSERT OR IGNORE INTO origins VALUES (?, ?)", (series, position)).rowcount:
            near = (
                "series = ?1 AND series != 0 AND position BETWEEN ?2 - ?3 AND ?2 + ?3 "
                "AND abs(position - ?2) <= reach"
            )
            due = f"UPDATE patterns SET is_due = 1 WHERE id IN (SELECT pattern FROM waiting WHERE {near})"
            for change in due, f"UPDATE waiting SET is_in_reach = 1 WHERE {near}":
                self._db.execute(change, (series, position, reach))

    def wait(self, link: Waiting) -> None:
        self._db.execute(
            "INSERT INTO waiting VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, EXISTS "
            "(SELECT 1 FROM origins WHERE series = ?5 AND position BETWEEN ?6 - ?7 AND ?6 + ?7)) "
            "ON CONFLICT (pattern, fingerprint, series) DO UPDATE SET "
            "parent = iif(?4 < depth, ?3, parent), depth = min(depth, ?4), reach = max(reach, ?7), "
            "is_in_reach = is_in_reach OR excluded.is_in_reach",
            link,
        )
        self._db.execute("UPDATE patterns SET is_due = 1 WHERE id = ? AND NOT is_due", (link.pattern,))

    def due(self, hosts: Iterable[int] | None, level: int) -> list[Pattern]:
        """The patterns that may have samples to give, on hosts with nothing else to do. Least tried first."""
        among = "1" if hosts is None else f"host IN ({', '.join(map(str, hosts))})"
        is_busy = "EXISTS (SELECT 1 FROM queue WHERE queue.host = patterns.host AND level <= ?)"
        query = f"{_PATTERNS} WHERE is_due AND {among} AND NOT {is_busy} ORDER BY misses"
        return [Pattern(*row) for row in self._db.execute(query, (level,))]

    def take(self, pattern: int, count: int, depth: int | None, in_reach: bool) -> list[Waiting]:
        """Remove links, no deeper than `depth`. They come by fingerprint, which makes a fair sample."""
        rows = self._db.execute(
            f"SELECT {', '.join(Waiting._fields)} FROM waiting {'INDEXED BY waiting_in_reach' * in_reach} "
            f"WHERE pattern = ? {'AND is_in_reach' * in_reach} AND depth <= coalesce(?, depth) LIMIT ?",
            (pattern, depth, count),
        )
        taken = [Waiting(*row) for row in rows]
        remove = "DELETE FROM waiting WHERE pattern = ? AND fingerprint = ? AND series = ?"
        self._db.executemany(remove, [(pattern, it.fingerprint, it.series) for it in taken])
        return taken

    def update_due(self, pattern: int, is_open: bool) -> None:
        more = f"EXISTS (SELECT 1 FROM waiting WHERE pattern = ?1 {'' if is_open else 'AND is_in_reach'})"
        self._db.execute(f"UPDATE patterns SET is_due = {more} WHERE id = ?1", (pattern,))

    def add_samples(self, pattern: int, url_ids: Sequence[int]) -> None:
        self._db.executemany("INSERT INTO samples VALUES (?, ?)", [(it, pattern) for it in url_ids])
        self._db.execute("UPDATE patterns SET streak = streak + ? WHERE id = ?", (len(url_ids), pattern))

    def with_links(self) -> list[Pattern]:
        query = f"{_PATTERNS} WHERE skipped OR EXISTS (SELECT 1 FROM waiting WHERE pattern = patterns.id)"
        return [Pattern(*row) for row in self._db.execute(query)]

    def describe(self, pattern: Pattern, evidence: str | None) -> None:
        """Give the pattern's links their reason. With no evidence, it is still open."""
        opening = f"{_CLOSED}{pattern.name} looks endless: "
        refusal = Refusal(Reason.TRAP, opening + evidence) if evidence else WAITING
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

    def is_settled(self) -> bool:
        return not self.waiting_count() and not self._has("SELECT 1 FROM patterns WHERE is_due")

    def _has(self, query: str, *parameters: object) -> bool:
        return self._db.execute(query, parameters).fetchone() is not None
