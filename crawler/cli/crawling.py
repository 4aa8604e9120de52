"""A crawl from the command line: signals, progress, streamed records and the closing summary."""

import asyncio
import gc
import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from ..results import export
from ..run import Run, open_run
from ..settings import Settings
from . import summary, terminal
from .progress import show_progress


def run_crawl(targets: Sequence[str], given: Mapping[str, Any]) -> int:
    """Gives the exit status."""
    _raise_file_limit()
    if given.get("quiet"):
        terminal.be_quiet()
    # The crawl makes few cycles, and would otherwise spend its time walking the modules and the caches.
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)
    if sys.platform == "win32":
        return asyncio.run(_crawl(targets, given))
    import uvloop

    return uvloop.run(_crawl(targets, given))


def _raise_file_limit() -> None:
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (max(soft, min(hard, 65_536) if hard > 0 else 10_240), hard)
            )


class _Signals:
    """The first stops the crawl gently. The second drops the requests in flight."""

    def __init__(self) -> None:
        self.received: int | None = None
        self._run: Run | None = None
        self._crawling: asyncio.Task[None] | None = None

    def watch(self, run: Run, crawling: asyncio.Task[None]) -> None:
        self._run, self._crawling = run, crawling
        loop = asyncio.get_running_loop()
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            number = getattr(signal, name, None)
            if number is None or (
                name == "SIGHUP" and signal.getsignal(number) is signal.SIG_IGN
            ):  # As by nohup.
                continue
            if sys.platform == "win32":
                signal.signal(number, lambda received, _: loop.call_soon_threadsafe(self._handle, received))
            else:
                loop.add_signal_handler(number, self._handle, number)

    def _handle(self, number: int) -> None:
        assert self._run is not None and self._crawling is not None
        if self.received is None:
            self.received = number
            self._run.stop()
            terminal.say("Stopping once the requests in flight are done. Ctrl-C again stops at once.")
        else:
            self._crawling.cancel()


async def _crawl(targets: Sequence[str], given: Mapping[str, Any]) -> int:
    signals = _Signals()
    async with open_run(targets, given, _check_output) as run:
        settings = run.settings
        if settings.quiet:
            terminal.be_quiet()
        start = summary.Start.of(run)
        crawling = asyncio.create_task(run.crawl())
        signals.watch(run, crawling)
        helpers = [] if settings.quiet else [asyncio.create_task(show_progress(run))]
        stream = (
            asyncio.create_task(_stream(run, crawling))
            if settings.output == "-" or settings.verbose
            else None
        )
        await asyncio.wait([crawling])
        for helper in helpers:
            helper.cancel()
        await asyncio.gather(*helpers, return_exceptions=True)
        if stream:
            await stream
        if not crawling.cancelled():
            crawling.result()
        if settings.output not in (None, "-"):
            with export.replacing(settings.output) as out:
                export.write(export.table("pages", run.store), export.format_of(settings.output), out)
        return summary.conclude(run, start, signals.received)


def _check_output(settings: Settings) -> None:
    if settings.output not in (None, "-"):
        export.format_of(settings.output)
        export.check_writable(settings.output)


async def _stream(run: Run, crawling: asyncio.Task[None]) -> None:
    """Print this run's records as they are committed."""
    async for batch in run.records(run.store.records.last_sequence(), crawling):
        if run.settings.verbose:
            for _, page in batch:
                moved = f" -> {page.redirect}" if page.redirect else ""
                terminal.say(f"{page.error or page.status} {page.url}{moved} ({page.elapsed_ms:,.0f} ms)")
        if run.settings.output == "-":
            lines = "".join(export.json_line(export.page_row(page)) for _, page in batch)
            try:
                # In a thread, so that a slow reader does not time out the requests in flight.
                await asyncio.to_thread(_write, lines)
            except OSError as error:
                terminal.close_output()
                run.stop()
                if isinstance(error, BrokenPipeError):
                    return
                raise


def _write(lines: str) -> None:
    sys.stdout.write(lines)
    sys.stdout.flush()
