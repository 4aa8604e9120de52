"""One run of a crawl, for the CLI and the library alike: prepare the store, turn the engine, and save."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, nullcontext
from typing import TYPE_CHECKING, Any

from .. import engine
from ..archive.warc import Archive
from ..frontier.checkpoint import LocalSeen
from ..frontier.local import LocalFrontier
from ..frontier.previous import Previous
from ..model import Page, Progress
from ..parse.pool import ParserPool
from ..settings import Settings
from ..store.folder import StateFolder
from .opening import Opened, open_crawl
from .reconcile import Preparation

if TYPE_CHECKING:
    from ..cluster.sharing import Leadership

_UNREAD_RECORDS = 100


@asynccontextmanager
async def open_run(
    targets: Sequence[str], given: Mapping[str, Any], check: Callable[[Settings], None] = lambda _: None
) -> AsyncIterator["Run"]:
    """Raises UsageError or StateError, having changed nothing. `check` may refuse the settings too."""
    async with AsyncExitStack() as services:
        leadership: Leadership | None = None

        async def before(folder: StateFolder, settings: Settings) -> None:
            nonlocal leadership
            check(settings)
            # Most runs use neither of these, and both are slow to load.
            if settings.metrics_port:
                from ..results.metrics import serve_metrics

                services.enter_context(serve_metrics(folder, settings.metrics_port))
            if settings.redis:
                from ..cluster.sharing import Leadership

                leadership = await services.enter_async_context(Leadership.take(settings, folder))

        async with open_crawl(targets, given, before) as opened:
            with ExitStack() as cleanup:
                yield Run(opened, leadership, cleanup)


class Run:
    def __init__(self, opened: Opened, leadership: "Leadership | None", cleanup: ExitStack) -> None:
        self.folder, self.store, self.settings = opened.plan.folder, opened.store, opened.settings
        self._opened, self._leadership, self._cleanup = opened, leadership, cleanup
        seen = (
            leadership.seen(self.store, self.settings)
            if leadership
            else LocalSeen(self.folder.checkpoint, self.store, self.settings)
        )
        self._preparation = Preparation(opened, seen, cleanup)
        self._frontier: LocalFrontier | None = None
        self._committed = asyncio.Event()
        self._read_to: int | None = None
        self._is_stopping = False
        self.is_out_of_time = False
        self.had_work = True

    async def crawl(self) -> None:
        """Cancelling this drops the pages in flight, and saves all the rest."""
        if self.settings.max_time:
            timer = asyncio.get_running_loop().call_later(self.settings.max_time, self._run_out_of_time)
            self._cleanup.callback(timer.cancel)
        try:
            await self._preparation.run(lambda: self._is_stopping)
            self.had_work = not self.store.is_finished()
            if self.had_work and not self._is_stopping:
                await self._turn_engine()
        except ExceptionGroup as failures:
            raise engine.first_cause(failures) from None
        finally:
            if self._frontier and not self.store.has_failed:
                self._frontier.close()
            self._preparation.admission.seen.close()

    def stop(self) -> None:
        """Finish the pages in flight, and take no more."""
        self._is_stopping = True
        if self._frontier:
            self._frontier.stop()

    async def records(
        self, after: int, crawling: asyncio.Task[None]
    ) -> AsyncGenerator[list[tuple[int, Page]], None]:
        """Later records as they are committed, to the crawl's end. The crawl waits for a slow reader."""
        crawling.add_done_callback(lambda _: self._committed.set())
        while True:
            batch = list(self.store.records.pages(after, _UNREAD_RECORDS // 4))
            # Records that were replaced leave gaps in the numbers, which nobody has to read.
            self._read_to = batch[0][0] - 1 if batch else self.store.records.last_sequence()
            self._pace_to_reader()
            if batch:
                yield batch
                after = batch[-1][0]
            elif crawling.done():
                return
            else:
                self._committed.clear()
                await self._committed.wait()

    def progress(self) -> Progress | str:
        """Until the crawl begins, what is being done for it."""
        return self._frontier.progress() if self._frontier else self._preparation.activity

    @property
    def is_cut_off(self) -> bool:
        return self._frontier is not None and self._frontier.is_cut_off

    async def _turn_engine(self) -> None:
        self._frontier = local = self._open_frontier()
        local.on_commit = self._on_commit
        shared = (
            self._leadership.lead(local, self.store, self.settings)
            if self._leadership
            else nullcontext(local)
        )
        async with ParserPool(self.settings) as parsers, shared as frontier:
            await engine.crawl(frontier, self._opened.fetcher, parsers, self.settings.concurrency)

    def _open_frontier(self) -> LocalFrontier:
        folder, store, settings = self.folder, self.store, self.settings
        archive = Archive(folder, store) if settings.warc or folder.warc_files() else None
        previous = None
        # An archive needs every body, so with --warc no request is conditional.
        if store.meta.get("is_refresh") and folder.previous.exists() and not settings.warc:
            previous = Previous(self._cleanup.enter_context(folder.previous.reading()), settings)
        preparation = self._preparation
        return LocalFrontier(store, settings, preparation.admission, preparation.blocklist, archive, previous)

    def _run_out_of_time(self) -> None:
        self.is_out_of_time = True
        self.stop()

    def _on_commit(self) -> None:
        self._committed.set()
        self._pace_to_reader()

    def _pace_to_reader(self) -> None:
        if self._frontier and self._read_to is not None:
            self._frontier.hold(self.store.records.last_sequence() - self._read_to > _UNREAD_RECORDS)
