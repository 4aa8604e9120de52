"""Opening a crawl's database, and its transactions.

Invariants:
- A file that is damaged, foreign or too new is refused before anything is written to it.
- After one transaction has failed, no other commits: memory may then be ahead of the store.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Self

from ..core.errors import StateError
from . import migrations
from .files import connect, connect_to_read, damaged, format_version, naming_faults
from .hosts import StoredHosts
from .items import Items
from .known import Known
from .meta import Meta, RunNote
from .queue import Queue
from .records import Records
from .schema import FORMAT_VERSION, Schema
from .sites import Sites
from .skips import Doubts, Skips
from .urls import Urls

_CHECKED_WHOLE_BYTES = 64 << 20  # Damage to a larger store is found when the crawl comes to it.
_CACHE_KIB = 32 * 1024


class Store:
    def __init__(self, path: Path, db: sqlite3.Connection, schema: Schema) -> None:
        self.path = path
        self.db = db
        self.has_failed = False
        self.meta, self.urls, self.hosts, self.queue = Meta(db), Urls(db), StoredHosts(db), Queue(db)
        self.records, self.skips, self.doubts = Records(db, schema), Skips(db), Doubts(db)
        self.sites, self.known, self.items = Sites(db), Known(db), Items(db)
        self._pending = [*schema.pending, "SELECT 1 FROM doubts"]
        self._unconcluded, self._totals = schema.unconcluded, schema.totals

    @classmethod
    @contextmanager
    def creating(cls, path: Path, schema: Schema) -> Iterator[Self]:
        """A new store, written in one transaction."""
        with naming_faults(path), closing(connect(path, "mode=rwc")) as db:
            db.executescript(f"BEGIN; {schema.sql}")
            yield cls(path, db, schema)
            db.commit()
            db.execute("PRAGMA journal_mode = WAL")

    @classmethod
    @contextmanager
    def reading(cls, path: Path, schema: Schema) -> Iterator[Self]:
        """The store as it stands now, in any released format. A crawl may go on writing to it."""
        with naming_faults(path), closing(connect_to_read(path)) as db:
            db.execute("BEGIN")
            if (version := format_version(db, path, FORMAT_VERSION)) < FORMAT_VERSION:
                migrations.view_as_current(db, schema, version)
            yield cls(path, db, schema)

    @classmethod
    @contextmanager
    def writing(cls, path: Path, schema: Schema) -> Iterator[Self]:
        """The store, migrated if it has an older format."""
        with cls.reading(path, schema) as store:
            version = format_version(store.db, path, FORMAT_VERSION)
            if path.stat().st_size <= _CHECKED_WHOLE_BYTES:
                verdict = store.db.execute("PRAGMA quick_check(1)").fetchone()[0]
                if verdict != "ok":
                    raise damaged(path, verdict.splitlines()[-1])
        if version < FORMAT_VERSION:
            with naming_faults(path), closing(connect(path, "mode=rw")) as db:
                migrations.migrate(db, path, schema, version)
        with naming_faults(path), closing(connect(path, "mode=rw")) as db:
            db.executescript(
                f"PRAGMA synchronous = NORMAL; PRAGMA cache_size = -{_CACHE_KIB}; PRAGMA temp_store = MEMORY;"
                "PRAGMA wal_autocheckpoint = 8000; PRAGMA journal_size_limit = 67108864"
            )
            yield cls(path, db, schema)

    @contextmanager
    def transaction(self, synced: bool = False) -> Iterator[None]:
        """Any commit outlives the process. A synced one, and all before it, outlive a power cut too."""
        if self.has_failed:
            raise StateError(f"cannot write to {self.path} after an earlier failure")
        self.has_failed = True
        with naming_faults(self.path):
            if synced:
                self.db.execute("PRAGMA synchronous = FULL")
            self.db.execute("BEGIN IMMEDIATE")
            with self.db:
                yield
            if synced:
                self.db.execute("PRAGMA synchronous = NORMAL")
        self.has_failed = False

    def tallies(self, topic: str) -> dict[Any, tuple[int, int]]:
        """The count and the bytes under each label of a topic."""
        rows = self.db.execute(
            "SELECT label, count, bytes FROM tallies WHERE topic = ? AND count > 0 AND label != ''", (topic,)
        )
        return {label: (count, size) for label, count, size in rows}

    def counts(self, topic: str) -> dict[Any, int]:
        return {label: count for label, (count, _) in self.tallies(topic).items()}

    def totals(self) -> dict[str, int]:
        """The pages and their bytes, the items, and what features count."""
        records = self.tallies("record")
        return {
            "pages": records.get("page", (0, 0))[0],
            "bytes": sum(size for _, size in records.values()),
            "items": self.items.count(),
            **{label: self.counts(topic).get(label, 0) for label, topic in self._totals.items()},
        }

    def run_ends(self) -> list[tuple[RunNote, int]]:
        """Each run, with the sequence number of the last record that there was when it ended."""
        runs = self.meta.runs
        ends = [*(run["after"] for run in runs[1:]), self.records.last_sequence()]
        return list(zip(runs, ends, strict=False))

    def is_finished(self) -> bool:
        return self.is_drained() and self._has_empty_queue() and self.is_concluded()

    def has_read_a_page(self) -> bool:
        return any(200 <= status < 300 for status in self.counts("status"))

    def is_concluded(self) -> bool:
        """Nothing is left of the work that follows a crawl's last page."""
        return not (
            self.meta.awaits_walls or any(self.db.execute(sql).fetchone() for sql in self._unconcluded)
        )

    def has_run_its_course(self) -> bool:
        """A host that is set aside may stay so for good, and must not keep a crawl from ending."""
        return self.is_drained() and (self._has_empty_queue() or self.hosts.others_are_done())

    def has_reached_page_limit(self) -> bool:
        limit = self.meta.settings.get("max_pages")
        return limit is not None and self.hosts.totals().pages >= limit

    def _has_empty_queue(self) -> bool:
        return self.db.execute("SELECT 1 FROM queue").fetchone() is None

    def is_drained(self) -> bool:
        """Nothing is in doubt or waits to be sampled, and no work on seeds, settings or parts is left."""
        is_prepared = self.meta.prepared and not (self.meta.scope_has_grown or self.meta.awaits_parts)
        return is_prepared and not any(self.db.execute(query).fetchone() for query in self._pending)
