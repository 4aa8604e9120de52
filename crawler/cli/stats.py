"""`stats` for people."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.columns import Columns
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..app.folders import SCHEMA
from ..core import messages
from ..core.messages import plain
from ..store.folder import StateFolder

_ROWS = 12


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # Rich would exit with 1.


def print_stats(folders: Sequence[StateFolder], figures: Mapping[str, Any]) -> None:
    console = _Console(highlight=False, markup=False, emoji=False)
    totals = [
        messages.count(figures["pages"], "page"),
        *([messages.count(figures["items"], "item")] if figures["items"] else []),
        *(f"{figures[label]:,} {label}" for label in SCHEMA.totals if figures[label]),
        messages.count(figures["redirects"], "redirect"),
        f"{figures['queued']:,} queued",
        messages.count(figures["hosts"], "host"),
        messages.size(figures["bytes"]),
    ]
    names = ", ".join(plain(folder.path) for folder in folders)
    console.print(Text(f"{names}: {figures['state']}", "bold"), soft_wrap=True)
    console.print(", ".join(totals))
    console.print(
        f"{messages.duration(figures['seconds'])} in {messages.count(figures['runs'], 'run')}: "
        f"{messages.rate(figures['pages_per_second'])} pages/s, "
        f"{messages.size(figures['bytes_per_second'])}/s"
    )
    statuses = {messages.status(code): count for code, count in figures["by_status"].items()}
    times = [(name, f"{ms:,g} ms") for name, ms in figures["response_ms"].items() if ms is not None]
    groups = [
        [
            _counts("Status", statuses),
            _counts("Error", figures["by_error"]),
            _counts("Skipped", figures["skipped"]),
        ],
        [
            _counts("Depth", figures["by_depth"]),
            _counts("Content type", figures["by_content_type"]),
            _table(["Response", "Time"], times),
        ],
        [_hosts(figures), _counts("Worker", figures["by_worker"])],
        [_layers(figures["filter"])],
    ]
    for group in groups:
        if tables := [table for table in group if table.row_count]:
            console.print()
            console.print(Columns(tables, padding=(1, 4)))
    for line in _notes(figures):
        console.print(plain(line))


def _table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, header in enumerate(headers):
        table.add_column(header, justify="right" if position else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(f"{cell:,}" if isinstance(cell, int) else plain(cell)) for cell in row))
    return table


def _counts(title: str, counts: Mapping[str, int]) -> Table:
    rows = list(counts.items())
    if len(rows) > _ROWS + 1:
        rows[_ROWS:] = [(f"{len(rows) - _ROWS:,} others", sum(count for _, count in rows[_ROWS:]))]
    return _table([title, "URLs"], rows)


def _hosts(figures: Mapping[str, Any]) -> Table:
    rows = [
        (host["host"], host["records"], host["failures"], host["queued"], messages.size(host["bytes"]))
        for host in figures["top_hosts"][:_ROWS]
    ]
    title = "Host" if figures["hosts"] <= _ROWS else f"Host (top {len(rows)})"
    return _table([title, "Fetched", "Failed", "Queued", "Size"], rows)


def _layers(seen: Mapping[str, Any]) -> Table:
    rows = [
        (
            number,
            layer["urls"],
            layer["capacity"],
            messages.size(layer["bytes"]),
            f"{layer['fill']:.1%}",
            f"{layer['error_rate']:.1e}",
        )
        for number, layer in enumerate(seen["by_layer"], 1)
    ]
    return _table(["Filter layer", "URLs", "Capacity", "Size", "Fill", "Error rate"], rows)


def _notes(figures: Mapping[str, Any]) -> Iterable[str]:
    seen = figures["filter"]
    yield ""
    if figures["bodies_bytes"]:
        yield f"The stored responses take {messages.size(figures['bodies_bytes'])} on disk."
    yield (
        f"The filter holds {messages.count(seen['urls'], 'URL')} in {messages.size(seen['bytes'])}. "
        f"Its error rate is {seen['error_rate']:.1e}, under a bound of {seen['error_rate_bound']:g}."
    )
    if seen["verified"] or seen["false_positives"]:
        yield f"False positives found and crawled: {seen['false_positives']:,}."
    if not seen["verified"] or seen["estimated_lost"]:
        yield f"Estimated loss to --no-verify: {seen['estimated_lost']:,.1f} URLs, and all behind them."
    for part, links in figures.get("outbox", {}).items():
        yield f"In the outbox for part {part}: {messages.count(links, 'link')}."
    for trap in figures["traps"][:10]:
        yield f"Closed: {trap['pattern']}, with {trap['skipped']:,} skipped ({trap['evidence']})."
    for gap in figures["gaps"]:
        yield f"Gap: {gap['hint']}."
