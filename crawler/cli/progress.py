"""Progress: a live display on a terminal, and a plain line now and then elsewhere."""

import asyncio
import os
import sys
import time
from collections import deque

from ..app.run import Run
from ..core import messages
from ..core.model import Progress
from . import terminal

_FRAME = 0.25
_RATE_WINDOW = 10.0
_FIRST_LINE, _LONGEST_GAP = 5.0, 60.0


class _Meter:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._started = time.monotonic()
        self._samples: deque[tuple[float, int]] = deque()

    def lines(self) -> list[str]:
        progress, now = self._run.progress(), time.monotonic()
        elapsed = messages.duration(now - self._started)
        if not isinstance(progress, Progress):
            return [f"{elapsed}  {progress}"]
        store = self._run.store
        totals, workers = store.totals(), store.counts("worker")
        pages, size, items = totals.pop("pages"), totals.pop("bytes"), totals.pop("items")
        failed = sum(count for status, count in store.counts("status").items() if status >= 400)
        figures = [
            messages.count(pages, "page"),
            *[messages.count(items, "item")] * self._run.settings.needs.items,
            *(f"{count:,} {label}" for label, count in totals.items() if count),
            f"{store.queue.length:,} queued",
            f"{messages.rate(self._rate(pages, now))} pages/s",
            messages.count(failed + sum(store.counts("error").values()), "error"),
        ]
        details = f"{messages.size(size)}, {progress.in_flight} in flight"
        hosts = ", ".join(f"{host} ({queued:,})" for host, queued in progress.busiest)
        return [
            f"{elapsed}  {', '.join(figures)}",
            f"{details}, filter {messages.size(progress.filter_bytes)}",
            f"busiest: {hosts or '-'}",
            *([f"workers: {messages.shares(workers)}"] if workers else []),
        ]

    def _rate(self, pages: int, now: float) -> float:
        self._samples.append((now, pages))
        while len(self._samples) > 2 and now - self._samples[1][0] >= _RATE_WINDOW:
            self._samples.popleft()
        then, pages_then = self._samples[0]
        return (pages - pages_then) / (now - then) if now > then else 0.0


async def show_progress(run: Run) -> None:
    """Until cancelled."""
    meter = _Meter(run)
    await asyncio.sleep(_FRAME)  # A crawl that is over at once needs no display.
    shares_screen = run.settings.output == "-" and sys.stdout.isatty()
    if sys.stderr.isatty() and os.environ.get("TERM") != "dumb" and not shares_screen:
        await _live(meter)
    gap = _FIRST_LINE
    meter.lines()
    while True:
        await asyncio.sleep(gap)
        terminal.say(", ".join(line for line in meter.lines() if not line.startswith("busiest")))
        gap = min(gap * 1.5, _LONGEST_GAP)


async def _live(meter: _Meter) -> None:
    from rich.console import Console, Group
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    spinner = Spinner("dots", style="green")
    with Live(
        console=Console(stderr=True, soft_wrap=False),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    ) as live:
        while True:
            first, *rest = map(messages.plain, meter.lines())
            spinner.update(text=Text(first, "bold"))
            lines = [Text(f"  {line}", "dim", no_wrap=True, overflow="ellipsis") for line in rest]
            live.update(Group(spinner, *lines), refresh=True)
            await asyncio.sleep(_FRAME)
