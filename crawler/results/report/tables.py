"""The report's tables. Each is limited in rows and bytes, so the file stays small for any crawl."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, NamedTuple

from markupsafe import escape

from ... import messages
from ...store import audit, queries
from ...store.database import Store
from ...store.folder import StateFolder
from ...store.graph import Graph
from .. import links
from ..diff import Comparison

_ROWS = 500
_TOP = 50
_URLS_PER_CELL = 5
_SKIPS_PER_REASON = 40
_TABLE_BYTES = 400_000  # Eleven tables stay under 5 MB.
_MARKUP_BYTES = 50


class Cell(NamedTuple):
    text: str = ""
    value: float | None = None
    """What a column of numbers sorts by."""
    urls: Sequence[str] = ()


Row = Sequence[Cell | str | int | None]


@dataclass
class Table:
    id: str
    title: str
    columns: Sequence[str]
    export: str
    """The command that has all the rows."""
    total: int
    problem: str = ""
    """What the top of the report says of it, if it has rows."""
    tone: str = "warn"
    note: str = ""
    rows: list[list[Cell]] = field(default_factory=list)

    def fill(self, rows: Iterable[Row]) -> "Table":
        room = _TABLE_BYTES
        for row in rows:
            cells = [it if isinstance(it, Cell) else _cell(it) for it in row]
            texts = [text for cell in cells for text in (cell.text, *cell.urls, *cell.urls)]
            room -= sum(len(escape(messages.plain(text)).encode()) + _MARKUP_BYTES for text in texts)
            if room < 0 or len(self.rows) == _ROWS:
                break
            self.rows.append(cells)
        return self

    def fill_evenly(self, groups: list[list[Row]]) -> "Table":
        """Take a row from each group in turn, so that a large group cannot crowd out the others."""
        turns = [(at, row) for rows in zip_longest(*groups) for at, row in enumerate(rows) if row]
        kept = zip(turns, self.fill(row for _, row in turns).rows, strict=False)
        self.rows = [cells for _, cells in sorted(kept, key=lambda it: it[0][0])]
        return self


def _cell(value: str | int | None) -> Cell:
    return Cell(f"{value:,}", value) if isinstance(value, int) else Cell((value or "")[:300])


def _urls(*urls: str, total: int = 0) -> Cell:
    return Cell(f"and {total - len(urls):,} more" if total > len(urls) else "", urls=urls)


def tables_of(folder: StateFolder, store: Store, figures: Mapping[str, Any]) -> list[Table]:
    check = links.LinkCheck(store)
    tables = [_broken(check)] if not store.meta.links_dropped else []
    tables.append(_failures(store))
    if folder.previous.exists():
        with folder.previous.reading() as old:
            tables.append(_changes(Comparison(old, store)))
    tables += [
        _redirects(check.graph),
        *_repeats(store),
        *_extremes(store),
        _hosts(store, figures),
        _skips(store, figures),
    ]
    return tables


def _broken(check: links.LinkCheck) -> Table:
    targets, urls, total = check.most_linked(_ROWS, _URLS_PER_CELL)
    table = Table("broken", "Broken links", ["Link", "Problem", "Pages", "Found on"], "export broken", urls)
    table.problem, table.tone = messages.count(total, "broken link"), "bad"
    if total > urls:
        table.problem += f", to {messages.count(urls, 'URL')}"
    if unverified := check.unverified():
        table.note = (
            f"{messages.count(unverified, 'more link')} could not be verified: the site turns crawlers away."
        )
    return table.fill(
        (_urls(it.url), it.problem, it.pages, _urls(*it.sources, total=it.pages)) for it in targets
    )


def _failures(store: Store) -> Table:
    first, total = audit.failures(store, _ROWS)
    table = Table("failures", "Failed requests", ["URL", "Failure", "Detail"], "export", total, tone="bad")
    table.problem = f"{messages.count(total, 'request')} failed or cut short"
    return table.fill(
        (_urls(url), error or (str(status) if status >= 400 else "truncated"), detail)
        for url, status, error, detail in first
    )


def _changes(comparison: Comparison) -> Table:
    counts: Counter[str] = Counter()
    first: dict[str, list[Row]] = {"removed": [], "changed": [], "added": []}
    for change in comparison.changes():
        counts[change.change] += 1
        if counts[change.change] <= _ROWS:
            first[change.change].append((_urls(change.url), change.change, change.summary))
    table = Table(
        "changes",
        "Changes since the previous crawl",
        ["Page", "Change", "What"],
        "diff",
        counts.total(),
        tone="info",
    )
    table.problem = (
        ", ".join(f"{count:,} {name}" for name, count in sorted(counts.items())) + " since the previous crawl"
    )
    if comparison.blind_spot:
        table.note = f"Pages that are merely absent are not listed as removed, since {comparison.blind_spot}."
    return table.fill_evenly(list(first.values()))


def _redirects(graph: Graph) -> Table:
    counts: Counter[int] = Counter()

    def length(chain: list[int]) -> int:
        counts[len(chain) - 1] += 1
        return len(chain)

    longest = heapq.nlargest(_ROWS, graph.chains(), length)
    table = Table(
        "redirects", "Redirect chains", ["From", "Hops", "Statuses", "To"], "export", counts.total()
    )
    if long := counts.total() - counts[1]:
        table.problem = f"{messages.count(long, 'redirect chain')} of more than one hop"
    return table.fill(_redirect_row([graph.hop(it) for it in chain[:-1]]) for chain in longest)


def _redirect_row(hops: list[tuple[str, int, str]]) -> Row:
    urls, statuses, targets = zip(*hops, strict=True)
    return _urls(urls[0]), len(hops), ", ".join(map(str, statuses)), _urls(*targets)


def _repeats(store: Store) -> Iterator[Table]:
    first, total = audit.duplicates(store, _ROWS, _URLS_PER_CELL + 1)
    table = Table("duplicates", "Duplicate content", ["First page", "Copies", "Also at"], "export", total)
    table.problem = f"{messages.count(total, 'page')} with copies at other URLs"
    yield table.fill((_urls(urls[0]), size - 1, _urls(*urls[1:], total=size - 1)) for _, size, urls in first)

    first, total = audit.untitled(store, _ROWS)
    table = Table("untitled", "Missing titles", ["Page", "Depth"], "export", total)
    table.problem = f"{messages.count(total, 'page')} without a title"
    yield table.fill((_urls(url), depth) for url, depth in first)

    first, total = audit.repeated_titles(store, _ROWS, _URLS_PER_CELL)
    table = Table("titles", "Repeated titles", ["Title", "Pages", "Used by"], "export", total)
    table.problem = f"{messages.count(total, 'title')} used by several pages"
    yield table.fill((title, size, _urls(*urls, total=size)) for title, size, urls in first)


def _extremes(store: Store) -> Iterator[Table]:
    first, total = audit.slowest(store, _TOP)
    table = Table("slowest", "Slowest pages", ["Page", "Status", "Time"], "export", total)
    yield table.fill((_urls(url), status, Cell(f"{ms:,.0f} ms", ms)) for url, status, ms in first)
    first, total = audit.largest(store, _TOP)
    table = Table("largest", "Largest pages", ["Page", "Type", "Size"], "export", total)
    yield table.fill((_urls(url), media, Cell(messages.size(size), size)) for url, media, size in first)


def _hosts(store: Store, figures: Mapping[str, Any]) -> Table:
    hosts = queries.top_hosts(store, _ROWS)
    total = figures["hosts"] if len(hosts) == _ROWS else len(hosts)
    return Table("hosts", "Hosts", ["Host", "Fetched", "Failed", "Queued", "Size"], "export", total).fill(
        (
            it["host"],
            it["records"],
            it["failures"],
            it["queued"],
            Cell(messages.size(it["bytes"]), it["bytes"]),
        )
        for it in hosts
    )


def _skips(store: Store, figures: Mapping[str, Any]) -> Table:
    table = Table(
        "skipped",
        "Skipped URLs",
        ["URL", "Reason", "Rule"],
        "export skipped",
        sum(figures["skipped"].values()),
    )
    return table.fill_evenly(
        [
            [(_urls(url), reason, detail) for url, detail in audit.skips(store, reason, _SKIPS_PER_REASON)]
            for reason in figures["skipped"]
        ]
    )
