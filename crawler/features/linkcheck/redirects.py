"""Each chain of redirects, and how it differs from what a map of old and new URLs expects."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from urllib.parse import unquote

from ...core import urls
from ...core.model import Error
from ...core.results import FRAGMENTS
from ...store.database import Store
from ...store.graph import Graph
from ...store.records import Record
from ...store.scratch import temp_table

PERMANENT = (301, 308)
UNCHECKED = "unchecked"
"""The problem of a row of the map that the crawl has not followed to its end."""


class RedirectRow(NamedTuple):
    url: str
    hops: int
    final_url: str
    final_status: int | None
    """None if the final URL was not fetched, or gave no answer."""
    statuses: list[int]
    """Of each redirect."""
    expected: str | None
    problem: str | None

    @property
    def outcome(self) -> str:
        """For people."""
        end = self.final_status or ("not fetched" if self.problem == UNCHECKED else "no answer")
        moves = f"{', '.join(map(str, self.statuses))} to {self.final_url}" if self.hops else ""
        told = str(end) if not moves else moves if self.problem == "loop" else f"{moves} ({end})"
        return told if self.final_url == self.expected else f"{told}; expected {self.expected}"


def expect(store: Store, pairs: Iterable[tuple[str, str]]) -> None:
    store.db.execute("DELETE FROM expected")
    rows = (tuple(map(urls.without_credentials, pair)) for pair in pairs)
    store.db.executemany("INSERT OR IGNORE INTO expected VALUES (?, ?)", rows)


class Redirects:
    def __init__(self, store: Store) -> None:
        self._store, self._graph = store, Graph(store)
        self._listed = temp_table(store.db, "(fingerprint INTEGER PRIMARY KEY)")

    def of_map(self) -> Iterator[RedirectRow]:
        for url, expected in self._store.db.execute("SELECT * FROM expected ORDER BY rowid"):
            yield self._row(url, self._graph.chain(urls.fingerprint(url)), expected)

    def rows(self) -> Iterator[RedirectRow]:
        """The map's, then one for each other chain, and for each loop."""
        yield from self.of_map()
        db, graph = self._store.db, self._graph
        # A loop's last record has an error in place of its redirect.
        loops = db.execute(
            "SELECT fingerprint FROM records JOIN urls USING (id) WHERE error = 'redirect_loop'"
        )
        for start in itertools.chain((fingerprint for (fingerprint,) in loops), graph.chain_starts()):
            if not db.execute(f"SELECT 1 FROM {self._listed} WHERE fingerprint = ?", (start,)).fetchone():
                yield self._row(graph.url(start) or "", graph.chain(start), None)

    def _row(self, url: str, chain: list[int], expected: str | None) -> RedirectRow:
        self._store.db.executemany(f"INSERT OR IGNORE INTO {self._listed} VALUES (?)", zip(chain))
        hops = [self._graph.hop(fingerprint) for fingerprint in chain[:-1]]
        statuses, final_url = [status for _, status, _ in hops], hops[-1][2] if hops else url
        final = self._store.records.get(self._graph.id_of(chain[-1]) or 0)
        statuses += [final.status] if final and final.status and final.error == Error.REDIRECT_LOOP else []
        page, _, place = (expected or "").partition("#")
        problem = _problem(chain, statuses, final, urls.fingerprint(page) if page else None)
        if place and hops:
            final_url += (given := self._place(chain[-2]))
            problem = problem or (None if unquote(given) == unquote(f"#{place}") else "wrong-target")
        return RedirectRow(url, len(statuses), final_url, final and final.status, statuses, expected, problem)

    def _place(self, redirect: int) -> str:
        """The fragment of its Location, with the mark."""
        record = self._store.records.get(self._graph.id_of(redirect) or 0)
        given = record and self._store.records.parsed(record)[1].get(FRAGMENTS)
        return f"#{given[0][1]}" if given else ""


def _problem(chain: list[int], statuses: list[int], final: Record | None, expected: int | None) -> str | None:
    """A row whose new URL is its old one expects the page to stay."""
    if chain[-1] in chain[:-1] or (final and final.error == Error.REDIRECT_LOOP):
        return "loop"
    if expected is not None and statuses and expected not in chain[1:]:
        return "wrong-target"
    if expected not in (None, *chain) and final and final.status:
        return "no-redirect"
    if final and not (final.is_success if expected is None else final.status == 200):
        return "broken"
    if any(statuses[1:]) or any(status not in PERMANENT for status in statuses):
        return "chain" if statuses[1:] else "temporary"
    return UNCHECKED if expected is not None and not final else None
