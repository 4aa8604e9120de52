"""A run that has been opened, for the CLI and the library alike: reconcile the store, crawl, and save."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, ExitStack, nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from ..core import engine
from ..core.model import Claim, Kind, Page, Progress, Refusal, Request, Response
from ..core.protocols import Frontier
from ..core.settings import Settings
from ..features.linkcheck import unlinked
from ..features.refresh.previous import Previous, kept_by
from ..features.refresh.recheck import GoodAnswers
from ..features.traps.signature import title_mark
from ..features.warc.archive import Archive
from ..fetch.cookies.table import CookieWriter
from ..fetch.fetcher import HttpFetcher
from ..frontier.admission import Admission
from ..frontier.blocklist import Blocklist
from ..frontier.checkpoint import LocalSeen
from ..frontier.commit import Writer
from ..frontier.local import LocalFrontier
from ..frontier.reader import Reader
from ..store.database import Store
from ..store.meta import RunNote
from .arguments import Arguments
from .inputs.seeds import Passwords
from .pipeline import open_stages
from .reconcile import Reconciler

if TYPE_CHECKING:
    from ..features.parts.part import Part
    from ..features.scripts.scraper import Scraper
    from ..features.workers.leadership import Leadership

log = logging.getLogger(__name__)


class Run:
    def __init__(
        self,
        arguments: Arguments,
        settings: Settings,
        store: Store,
        passwords: Passwords,
        fetcher: HttpFetcher,
        leadership: "Leadership | None",
        part: "Part | None",
        cleanup: ExitStack,
    ) -> None:
        self.folder, self.settings, self.store, self.part = arguments.folder, settings, store, part
        self._fetcher, self._leadership, self._cleanup = fetcher, leadership, cleanup
        seen = (
            leadership.seen(store, settings)
            if leadership
            else LocalSeen(self.folder.checkpoint, store, settings)
        )
        self._admission = Admission(store, settings, seen)
        self._blocklist = Blocklist(self.folder.blocklist, cleanup)
        self._reconciler = Reconciler(arguments, settings, store, self._admission, self._blocklist, passwords)
        self._frontier: LocalFrontier | None = None
        self._scraper: Scraper | None = None
        self._reader = Reader()
        self._is_stopping = self.is_out_of_time = False
        self.had_work = True

    async def crawl(self, loop: Callable[..., Awaitable[None]] = engine.crawl) -> None:
        """Cancelling this drops the pages in flight, and saves all the rest. Tests pass their own loop."""
        with ExitStack() as closing:
            if self.settings.max_time:
                timer = asyncio.get_running_loop().call_later(self.settings.max_time, self._run_out_of_time)
                closing.callback(timer.cancel)
            closing.callback(self._admission.seen.close)
            passwords = await self._reconciler.run(lambda: self._is_stopping)
            self.had_work = not self.store.is_finished() or unlinked.are_due(self.store, self.settings)
            if self.part:
                self.had_work = self.part.join(self.store, self._admission, self.had_work)
            if self.had_work and not self._is_stopping:
                self._fetcher.credentials.use_passwords(passwords)
                self.folder.report.unlink(missing_ok=True)  # It would be older than the crawl.
                await self._crawl(loop)
            # A part that was interrupted is likely to be started again, so the others wait for it.
            if self.part and self.had_work and (self.is_out_of_time or not self._is_stopping):
                await self.part.leave()
            if self.had_work:
                await self._conclude()

    def stop(self) -> None:
        """Finish the pages in flight, and take no more."""
        self._is_stopping = True
        if self._frontier:
            self._frontier.stop()

    def records(
        self, after: int, crawling: asyncio.Task[None]
    ) -> AsyncGenerator[list[tuple[int, Page]], None]:
        """Later records as they are committed, to the crawl's end. The crawl waits for a slow reader."""
        return self._reader.follow(
            self.store.records.pages, self.store.records.last_sequence, after, crawling
        )

    def items(self, after: int, crawling: asyncio.Task[None]) -> AsyncGenerator[list[tuple[int, str]], None]:
        """The same for items, as JSON."""
        return self._reader.follow(self.store.items.after, self.store.items.last_sequence, after, crawling)

    @property
    def handler_exception(self) -> BaseException | None:
        """The first that a handler has raised in this run."""
        return self._scraper.first_exception if self._scraper else None

    def progress(self) -> Progress | str:
        """Until the crawl begins, what is being done for it."""
        return self._frontier.progress() if self._frontier else self._reconciler.activity

    async def _conclude(self) -> None:
        store, frontier = self.store, self._frontier
        is_cut_off = frontier is not None and frontier.is_cut_off
        with store.transaction():
            store.meta.stopped_by = "outage" if is_cut_off else "time" if self.is_out_of_time else None
        is_due = store.meta.awaits_walls and (store.has_run_its_course() or store.has_reached_page_limit())
        if is_due and frontier and not frontier.is_stopping:
            await self._judge_walls(frontier)

    async def _judge_walls(self, frontier: LocalFrontier) -> None:
        from ..features.refresh.walls import Walls  # Most runs are no refresh.

        if not self.folder.previous.exists():
            with self.store.transaction():
                self.store.meta.awaits_walls = False
            return
        with self.folder.previous.reading() as old:
            await Walls(self.store, old).judge(self._admission, partial(self._ask, frontier))
        self._reader.notify()

    async def _ask(self, frontier: LocalFrontier, urls: Sequence[str]) -> list[Response | Refusal]:
        """Whether these URLs answer. They take their hosts' turns, and leave no record."""
        from ..frontier.side_requests import Resources

        settings = replace(self.settings, render="never", handle=None)
        async with open_stages(settings, self._fetcher, frontier, frontier.access) as stages:
            resources, slots = (
                Resources(settings, frontier, stages.fetcher),
                asyncio.Semaphore(settings.concurrency),
            )

            async def ask(request: Request) -> Response | Refusal:
                async with slots:
                    return await resources.fetch(request, Claim(0, request, True, True), nullcontext)

            serving = asyncio.create_task(resources.fetch_prerequisites())
            try:
                return await asyncio.gather(*(ask(Request(url, Kind.CHECK)) for url in urls))
            finally:
                serving.cancel()

    async def _crawl(self, loop: Callable[..., Awaitable[None]]) -> None:
        writers: list[Writer] = [await self._open_archive()] if self.settings.warc else []
        if jar := self._fetcher.credentials.shareable_cookies:
            writers.append(CookieWriter(self.store.db, jar.feed()))
        self._frontier = local = self._open_frontier(writers)
        if self._is_stopping:
            local.stop()
        shared: AbstractAsyncContextManager[Frontier] = (
            self._leadership.lead(local, self.store, self.settings, jar)
            if self._leadership
            else nullcontext(self.part.around(local) if self.part else local)
        )
        settings = self.settings
        if settings.base_url or self.store.sites.are_on_loopback():  # The user's own pages need no sandbox.
            settings = replace(settings, sandbox=False)
        titles = tuple({title_mark(*it) for it in self.store.sampling.titles_not_new()})
        try:
            async with open_stages(settings, self._fetcher, local, local.access, titles) as stages:
                self._scraper = stages.scraper
                async with shared as frontier:
                    await loop(frontier, *stages, self.settings.concurrency)
        except ExceptionGroup as failures:
            raise engine.first_cause(failures) from None
        finally:
            if not self.store.has_failed:
                local.close()

    async def _open_archive(self) -> Archive:
        archive = Archive(self.folder, self.store, self.settings)
        self._cleanup.callback(archive.close)
        self._reconciler.activity = "reading the earlier captures"
        await archive.prepare(lambda: self._is_stopping)
        self._fetcher.packer = archive.packer
        return archive

    def _open_frontier(self, writers: list[Writer]) -> LocalFrontier:
        folder, store, settings = self.folder, self.store, self.settings
        previous = None
        # An archive needs every body, so with --warc no request is conditional.
        if store.meta.is_refresh and folder.previous.exists() and not settings.warc:
            previous = Previous(self._cleanup.enter_context(folder.previous.reading()), settings)
        good_answers = None
        if settings.recheck_after and folder.previous.exists():
            old = self._cleanup.enter_context(folder.previous.reading())
            good_answers = GoodAnswers(old, settings, self._admission.scope)
        after = store.records.last_sequence()
        with store.transaction():
            store.meta.runs += [
                RunNote(at=time.time(), seconds=store.meta.seconds, after=after, kept=kept_by(settings))
            ]
            store.meta.links_dropped |= not settings.links
        return LocalFrontier(
            store, settings, self._admission, self._blocklist, writers, previous, good_answers, self._reader
        )

    def _run_out_of_time(self) -> None:
        self.is_out_of_time = True
        self.stop()
