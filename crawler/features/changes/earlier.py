"""The pages as they stood before this crawl: the previous crawl's, and those that it had kept."""

import sqlite3
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from itertools import chain

from ...core.errors import StateError
from ...store.database import Store
from ...store.folder import StateFolder
from . import ledger
from .night import Night, Summary, Version

_KEPT_PAGES = f"SELECT {', '.join(Summary._fields)} FROM kept WHERE crawl = ? AND is_page"


class Earlier:
    def __init__(self, db: sqlite3.Connection, previous: Store | None, crawl: str) -> None:
        self._db, self._previous = db, previous
        # A kill can come after previous/ has gone, and before this crawl has taken its place.
        self.crawl = ledger.name_of(previous) if previous else crawl
        self.lineage: str = (db.execute("SELECT crawl FROM lineage").fetchone() or [self.crawl])[0]
        """The same for all the crawls of one state folder."""
        self.is_lost = previous is None and self.lineage != crawl
        """There was a previous crawl, and it has been deleted or damaged."""

    @classmethod
    @contextmanager
    def of(cls, folder: StateFolder, store: Store) -> Iterator["Earlier"]:
        with ExitStack() as stack:
            db, previous = stack.enter_context(ledger.opened(folder)), None
            if folder.previous.exists():
                with suppress(StateError):
                    previous = stack.enter_context(folder.previous.reading())
            yield cls(db, previous, ledger.name_of(store))

    @cached_property
    def _night(self) -> Night | None:
        return Night(self._previous) if self._previous else None

    def version(self, fingerprint: int) -> Version | None:
        query = f"SELECT {ledger.VERSION_COLUMNS} FROM kept WHERE crawl = ? AND fingerprint = ?"
        if row := self._db.execute(query, (self.crawl, fingerprint)).fetchone():
            return Version._make(row)
        return self._night.version(fingerprint) if self._night else None

    def summary(self, fingerprint: int) -> Summary | None:
        """If it was a page."""
        row = self._db.execute(f"{_KEPT_PAGES} AND fingerprint = ?", (self.crawl, fingerprint)).fetchone()
        if row:
            return Summary._make(row)
        return self._night.summary(fingerprint) if self._night else None

    def fingerprints(self, is_referred: bool = False) -> Iterator[int]:
        """Some come twice."""
        query = "SELECT fingerprint FROM kept WHERE crawl = ? AND is_referred >= ?"
        kept = (fingerprint for (fingerprint,) in self._db.execute(query, (self.crawl, is_referred)))
        return chain(kept, self._night.answered(is_referred) if self._night else ())

    def was_kept(self) -> Callable[[int], bool]:
        """A test of a fingerprint, which takes eight bytes a kept page and needs no open file."""
        query = "SELECT fingerprint FROM kept WHERE crawl = ? AND is_page ORDER BY 1"
        kept = array("q", (fingerprint for (fingerprint,) in self._db.execute(query, (self.crawl,))))
        return lambda fingerprint: bisect_left(kept, fingerprint) < bisect_right(kept, fingerprint)

    def kept_pages(self) -> Iterator[Summary]:
        """Those that the previous crawl could not read."""
        return map(Summary._make, self._db.execute(_KEPT_PAGES, (self.crawl,)))

    def summaries(self) -> Iterator[Summary]:
        """Of the pages. If one comes twice, the first counts."""
        return chain(self.kept_pages(), self._night.summaries() if self._night else ())
