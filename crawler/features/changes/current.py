"""The current pages: those that this crawl has read, and the last good version of those that it could not.

Invariants:
- They are a function of this crawl, the previous one and changes.db. So a resume, a replay or a kill
  leaves nothing to bring up to date, and reading them writes nothing.
- A page is kept if it failed, or if the old links of a kept page lead to it. So the work of keeping
  grows with the failures, and not with the site.
- Nothing of a refresh counts until its walls have been judged.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, nullcontext, suppress
from typing import Any

from ...core.errors import StateError
from ...core.model import Error, unpack
from ...core.results import Page, Result
from ...store.database import Store
from ...store.files import DamagedError
from ...store.folder import StateFolder
from ...store.pages import stand_ins
from ...store.scratch import temp_table
from . import ledger
from .earlier import Earlier
from .night import Fate, Night, Summary, Version

_SUMMARY = ", ".join(Summary._fields)
_BEST_FIRST = "ORDER BY url IS NOT canonical, length(url), url, fingerprint"


def remember(folder: StateFolder) -> None:
    """Call this before the crawl becomes the previous one. An unreadable one has nothing to remember."""
    with ledger.opened(folder, writes=True) as db, suppress(DamagedError), ExitStack() as stack:
        try:
            store = stack.enter_context(folder.reading())
        except StateError:
            return
        CurrentPages(folder, store).save(db)


class CurrentPages:
    def __init__(
        self, folder: StateFolder, store: Store, against: Earlier | None = None, missed: Iterable[int] = ()
    ) -> None:
        """`diff` names the crawl to compare with, and more URLs that it takes to be unread."""
        self.folder, self.store, self._db = folder, store, store.db
        self._kept = temp_table(self._db, f"({ledger.VERSION_COLUMNS}, PRIMARY KEY (fingerprint))")
        self._to_visit = temp_table(self._db, "(position INTEGER PRIMARY KEY, fingerprint INTEGER UNIQUE)")
        self._originals = temp_table(self._db, f"({_SUMMARY})")
        self._night = night = Night(store)
        meta, is_whole = store.meta, store.has_run_its_course() and store.meta.gaps_in_parts is None
        night.set_fate(missed, Fate.UNREAD)
        self.form, self._is_judged = night.form, not meta.awaits_walls
        self._is_refresh = meta.is_refresh or against is not None
        has_ended = store.is_concluded() and (is_whole or store.has_reached_page_limit())
        has_lost_results = bool(meta.replayed_up_to) and Error.HANDLER in store.counts("error")
        self.is_settled = has_ended and not has_lost_results
        """Until then nothing is removed, and a kept version may be older than one that a consumer has."""
        self.is_judged = has_ended or not self._is_refresh
        """What it has read counts. A refresh may yet turn out to have met a wall, also in a replay."""
        is_cut_in_two = "parts" in meta.settings and bool(meta.walls)  # Links across a wall were not sent.
        self._is_blind = not (is_whole and self._is_judged) or meta.estimated_lost >= 1 or is_cut_in_two
        """A page's absence proves nothing, whichever pages linked to it."""
        with nullcontext(against) if against else Earlier.of(folder, store) as earlier:
            self.lineage, self._earlier_crawl = earlier.lineage, earlier.crawl
            self._keep(earlier)
            self.has_read_all = not (self._is_blind or any(night.with_fate(Fate.UNREAD, Fate.UNREAD)))
            doubts = {
                "it has not ended": not has_ended,
                "a handler has failed in its replay": has_lost_results,
                "its previous crawl has been lost": earlier.is_lost and not self.has_read_all,
            }
        self.why_no_removal = next(filter(doubts.get, doubts), None)
        is_kept = f"urls.fingerprint IN (SELECT fingerprint FROM {self._kept})"
        self._read = f"{night.pages} AND {self.is_judged} AND NOT {is_kept}"
        self._all = f"{self._read} UNION ALL SELECT {_SUMMARY} FROM {self._kept} WHERE is_page"

    def summaries(self) -> Iterator[Summary]:
        """Of the pages that a consumer may be told of."""
        return map(Summary._make, self._db.execute(self._all if self.is_settled else self._read))

    def summary(self, fingerprint: int) -> Summary | None:
        """If this crawl has read the page."""
        return None if self.kept(fingerprint) else self._night.summary(fingerprint)

    def originals(self) -> Iterator[Summary]:
        """The pages with content. Of copies, only the canonical one, or else that with the shortest URL."""
        if not self._db.execute(f"SELECT 1 FROM {self._originals}").fetchone():
            text, body = (
                "coalesce(content_hash, fingerprint), title",
                "iif(typeof(body) = 'integer', body, url)",
            )
            self._db.execute(
                f"""INSERT INTO {self._originals} SELECT {_SUMMARY} FROM (
                    SELECT *, row_number() OVER (PARTITION BY {text} {_BEST_FIRST}) AS by_text,
                        row_number() OVER (PARTITION BY {body} {_BEST_FIRST}) AS by_body
                    FROM ({self._all}) WHERE form != ''
                ) WHERE by_text = 1 AND by_body = 1 ORDER BY url"""
            )
        return map(Summary._make, self._db.execute(f"SELECT * FROM {self._originals}"))

    def recorded(self) -> Iterator[int]:
        """The fingerprint of each of this crawl's records, in order."""
        query = "SELECT fingerprint FROM records JOIN urls USING (id) ORDER BY sequence"
        return (fingerprint for (fingerprint,) in self._db.execute(query))

    def page(self, fingerprint: int) -> tuple[Page, str]:
        """A current page, and the form of its content."""
        if kept := self.kept(fingerprint):
            return Page(**json.loads(kept.page)), kept.form
        page = self.record(fingerprint)
        assert page, "it is not a current page"
        return page, self.form or "text"

    def result(self, fingerprint: int, key: Result[Any]) -> Any:
        """What a feature has stored with a current page."""
        if kept := self.kept(fingerprint):
            return json.loads(kept.results).get(key.name)
        record = self.store.records.get(self._night.id_of(fingerprint))
        return record and self.store.records.parsed(record)[1].get(key)

    def record(self, fingerprint: int) -> Page | None:
        """This crawl's own, good or bad."""
        return self.store.records.page(self._night.id_of(fingerprint))

    def kept(self, fingerprint: int) -> Version | None:
        row = self._db.execute(f"SELECT * FROM {self._kept} WHERE fingerprint = ?", (fingerprint,)).fetchone()
        return Version._make(row) if row else None

    def all_kept(self) -> Iterator[Version]:
        return map(Version._make, self._db.execute(f"SELECT * FROM {self._kept} ORDER BY rowid"))

    def count_kept(self) -> tuple[int, str | None]:
        """How many pages come from earlier crawls, and the URL of the first."""
        query = f"SELECT count(*), url, min(rowid) FROM {self._kept} WHERE is_page"
        number, url, _ = self._db.execute(query).fetchone()
        return number, url

    def is_removed(self, fingerprint: int) -> bool:
        """For a page that a consumer has, and that is not among those on offer now."""
        fate = self._night.fate(fingerprint)
        is_unknown = self._is_blind if fate is None else fate == Fate.UNREAD and not self.kept(fingerprint)
        return not (self.why_no_removal or is_unknown)

    def save(self, db: sqlite3.Connection) -> None:
        """The previous crawl's kept pages stay too, since a kill may yet leave it in place."""
        crawl = ledger.name_of(self.store)
        with db:
            db.execute("BEGIN IMMEDIATE")
            db.execute(
                "INSERT INTO lineage SELECT ? WHERE NOT EXISTS (SELECT 1 FROM lineage)", (self.lineage,)
            )
            db.execute("DELETE FROM kept WHERE crawl = ? OR crawl != ?", (crawl, self._earlier_crawl))
            rows = ((crawl, *version) for version in self.all_kept())
            db.executemany(f"INSERT INTO kept VALUES (?{', ?' * len(Version._fields)})", rows)

    def _keep(self, earlier: Earlier) -> None:
        self._night.set_fate(stand_ins(self.store), Fate.STAND_IN)
        self._find_dead_ends()
        self._visit(self._night.with_fate(Fate.FLAWED if self._is_refresh else Fate.UNREAD, Fate.UNREAD))
        if self._is_blind or (self._is_refresh and "part" in self.store.meta.settings):
            self._visit(earlier.fingerprints(is_referred=not self._is_blind))
        position, query = 0, f"SELECT * FROM {self._to_visit} WHERE position > ? ORDER BY 1 LIMIT 1"
        while row := self._db.execute(query, (position,)).fetchone():
            position, fingerprint = row
            if not (version := self._worth_keeping(fingerprint, earlier)):
                continue
            self._db.execute(f"INSERT INTO {self._kept} VALUES ({', '.join('?' * len(version))})", version)
            if version.links is not None:
                self._visit(unpack(version.links))
            elif not self._is_blind:
                self._is_blind = True
                self._visit(earlier.fingerprints())

    def _visit(self, fingerprints: Iterable[int]) -> None:
        self._db.executemany(f"INSERT OR IGNORE INTO {self._to_visit} VALUES (NULL, ?)", zip(fingerprints))

    def _worth_keeping(self, fingerprint: int, earlier: Earlier) -> Version | None:
        fate = self._night.fate(fingerprint) if self._is_judged else None
        if fate in (None, Fate.UNREAD):
            return earlier.version(fingerprint)
        if fate not in (Fate.FLAWED, Fate.DIVERTED, Fate.STAND_IN) or not self._is_refresh:
            return None
        version = earlier.version(fingerprint)
        is_better = version and version.fate != fate and (fate != Fate.FLAWED or version.form == self.form)
        return version if is_better else None

    def _find_dead_ends(self) -> None:
        """A page that has moved to a URL that fails has not been read either."""
        night = self._night
        while any(night.with_fate(Fate.UNREAD, Fate.UNREAD)) and (
            ends := [source for source, target in night.moves() if night.fate(target) == Fate.UNREAD]
        ):
            night.set_fate(ends, Fate.UNREAD)
