"""A crawl from the command line: signals, progress, streamed records and the closing summary."""

import asyncio
import json
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

from ..app import export
from ..app.open import open_run
from ..app.run import Run
from ..core.errors import StateError
from ..core.tables import Row
from . import finishing, loop, summary, terminal
from .progress import show_progress


def run_crawl(targets: Sequence[str], given: Mapping[str, Any]) -> int:
    """Gives the exit status."""
    if given.get("quiet"):
        terminal.be_quiet()
    return loop.run(_crawl(targets, given))


async def _crawl(targets: Sequence[str], given: Mapping[str, Any]) -> int:
    async with open_run(targets, given, is_command=True) as run:
        settings = run.settings
        if settings.quiet:
            terminal.be_quiet()
        if settings.needs.chosen_links:
            # Otherwise a busy handler's thread would hold up each call into SQLite for 5 ms.
            sys.setswitchinterval(0.0005)
        finishing.withdraw_junit(settings)
        start = summary.Start.of(run)
        crawling = asyncio.create_task(run.crawl())
        signals = loop.Signals(run.stop, crawling)
        helpers = [] if settings.quiet else [asyncio.create_task(show_progress(run))]
        streams = [asyncio.create_task(_list_records(run, crawling))] if settings.verbose else []
        streams += [asyncio.create_task(_stream(run, crawling))] if settings.output == "-" else []
        await asyncio.wait([crawling])
        for helper in helpers:
            helper.cancel()
        await asyncio.gather(*helpers, return_exceptions=True)
        await asyncio.gather(*streams)
        if not crawling.cancelled() and (failure := crawling.exception()):
            if isinstance(failure, StateError) and not run.store.has_failed:
                finishing.write_reports(run)
            raise failure
        return finishing.finish(run, start, signals.received)


async def _list_records(run: Run, crawling: asyncio.Task[None]) -> None:
    async for batch in run.records(run.store.records.last_sequence(), crawling):
        for _, page in batch:
            moved = f" -> {page.redirect}" if page.redirect else ""
            terminal.say(f"{page.error or page.status} {page.url}{moved} ({page.elapsed_ms:,.0f} ms)")


async def _stream(run: Run, crawling: asyncio.Task[None]) -> None:
    """Print this run's items, or else its records, as they are committed."""
    async for rows in _rows(run, crawling):
        try:
            # In a thread, so that a slow reader does not time out the requests in flight.
            await asyncio.to_thread(_write, "".join(map(export.json_line, rows)))
        except OSError as error:
            terminal.close_output()
            run.stop()
            if isinstance(error, BrokenPipeError):
                return
            raise


async def _rows(run: Run, crawling: asyncio.Task[None]) -> AsyncIterator[list[Row]]:
    if run.settings.needs.items:
        async for items in run.items(run.store.items.last_sequence(), crawling):
            yield [json.loads(item) for _, item in items]
    else:
        async for pages in run.records(run.store.records.last_sequence(), crawling):
            yield [export.page_row(page) for _, page in pages]


def _write(lines: str) -> None:
    sys.stdout.write(lines)
    sys.stdout.flush()
