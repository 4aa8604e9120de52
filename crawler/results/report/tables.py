"""The report's tables. Each is cut to a budget, so that the file stays small however large the crawl."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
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
_URLS_A_CELL = 5
_SKIPS_A_REASON = 40
_TABLE_BYTES = 400_000  # Eleven tables stay under 5 MB.
_MARKUP_BYTES = 50


class Cell(NamedTuple):
    text: str = ""
    value: float | None = None
    """What a column of numbers sorts by."""
    urls: Sequence[str] = ()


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

    def fill(self, rows: Iterable[Sequence[Cell | str | int | None]]) -> "Table":
        room = _TABLE_BYTES
        for row in rows:
            cells = [it if isinstance(it, Cell) else _cell(it) for it in row]
            texts = [text for cell in cells for text in (cell.text, *cell.urls, *cell.urls)]
            room -= sum(len(escape(messages.plain(text)).encode()) + _MARKUP_BYTES for text in texts)
            if room < 0 or len(self.rows) == _ROWS:
                break
            self.rows.append(cells)
        return self


def _cell(value: str | int | None) -> Cell:
    return Cell(f"{value:,}", value) if isinstance(value, int) else Cell((value or "")[:300])


def _urls(*urls: str, total: int = 0) -> Cell:
    return Cell(f"and {total - len(urls):,} more" if total > len(urls) else "", urls=urls)


def tables_of(folder: StateFolder, store: Store, figures: Mapping[str, Any]) -> list[Table]:
    check = links.LinkCheck(store)
    tables = [_broken(check)] if not store.meta.get("links_dropped") else []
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
    targets, total = links.by_target(check.broken(), _ROWS + 1, _URLS_A_CELL)
    table = Table(
        "broken", "Broken links", ["Link", "Problem", "Pages", "Found on"], "export broken", len(targets)
    )
    table.problem, table.tone = messages.count(total, "broken link"), "bad"
    if len(targets) > _ROWS:
        table.total = total
    elif total > len(targets):
        table.problem += f", to {messages.count(len(targets), 'URL')}"
    if unverified := check.unverified():
        table.note = (
            f"{messages.count(unverified, 'more link')} could not be verified: the site turns crawlers away."
        )
    return table.fill(
        (_urls(it.url), it.problem, it.holders, _urls(*it.sources, total=it.holders)) for it in targets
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
    first = []
    for change in comparison.changes():
        counts[change.change] += 1
        if counts[change.change] <= _ROWS // 3:
            first.append((_urls(change.url), change.change, change.summary))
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
    return table.fill(first)


def _redirects(graph: Graph) -> Table:
    rows, total, long = [], 0, 0
    for start, is_long in graph.chain_starts():
        total, long = total + 1, long + is_long
        if total <= _ROWS:
            hops = [graph.hop(it) for it in graph.chain(start)[:-1]]
            statuses = ", ".join(str(status) for _, status, _ in hops)
            rows.append((_urls(hops[0][0]), len(hops), statuses, _urls(*(target for _, _, target in hops))))
    table = Table("redirects", "Redirect chains", ["From", "Hops", "Statuses", "To"], "export", total)
    table.problem = f"{messages.count(long, 'redirect chain')} of more than one hop" if long else ""
    return table.fill(rows)


def _repeats(store: Store) -> Iterator[Table]:
    first, total = audit.duplicates(store, _ROWS, _URLS_A_CELL + 1)
    table = Table("duplicates", "Duplicate content", ["First page", "Copies", "Also at"], "export", total)
    table.problem = f"{messages.count(total, 'page')} with copies at other URLs"
    yield table.fill((_urls(urls[0]), size - 1, _urls(*urls[1:], total=size - 1)) for _, size, urls in first)

    first, total = audit.untitled(store, _ROWS)
    table = Table("untitled", "Missing titles", ["Page", "Depth"], "export", total)
    table.problem = f"{messages.count(total, 'page')} without a title"
    yield table.fill((_urls(url), depth) for url, depth in first)

    first, total = audit.repeated_titles(store, _ROWS, _URLS_A_CELL)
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
    return table.fill(
        (_urls(url), reason, detail)
        for reason in figures["skipped"]
        for url, detail in audit.skips(store, reason, _SKIPS_A_REASON)
    )
