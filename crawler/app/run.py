"""A run that has been opened, for the CLI and the library alike: reconcile the store, crawl, and save."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING

from ..core import engine
from ..core.errors import StateError
from ..core.model import Progress, Response, SkipReason
from ..core.protocols import Frontier, Stage
from ..core.results import Page
from ..core.settings import Settings
from ..features.feature import Crawl, Pipeline
from ..features.registry import FEATURES
from ..features.workers import WorkersSettings
from ..fetch.cookies.table import CookieWriter
from ..fetch.fetcher import HttpFetcher
from ..frontier.admission import Admission
from ..frontier.blocklist import Blocklist
from ..frontier.cache import Cache
from ..frontier.checkpoint import LocalSeen
from ..frontier.local import LocalFrontier
from ..frontier.reader import Reader
from ..frontier.seams import Seams
from ..frontier.side_requests import SideRequests
from ..store.database import Store
from ..store.meta import RunNote
from ..store.responses import Responses
from .arguments import Arguments
from .folders import previous_crawl
from .inputs.seeds import Passwords
from .kept import kept_by
from .pipeline import open_pipeline
from .reconcile import Reconciler
from .verdict.gaps import of_the_start

if TYPE_CHECKING:
    from ..features.parts.part import Part
    from ..features.workers.leadership import Leadership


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
            leadership.seen(store, WorkersSettings.of(settings))
            if leadership
            else LocalSeen(self.folder.checkpoint, store, settings)
        )
        self._admission = Admission(store, settings, seen)
        for feature in FEATURES:
            self._admission.gates += filter(None, [feature.gate(settings, store, self._admission)])
        self._blocklist = Blocklist(self.folder.blocklist, cleanup)
        has_responses = settings.bodies or self.folder.responses.exists()
        self._responses = cleanup.enter_context(
            (Responses.writing if has_responses else Responses.reading)(
                self.folder.path, store.meta.created_at
            )
        )
        self._reconciler = Reconciler(
            arguments, settings, store, self._admission, self._blocklist, passwords, self._responses
        )
        self._frontier: LocalFrontier | None = None
        self._stages: list[Stage] = []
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
            closing.enter_context(self._noting_failure())
            passwords = await self._reconciler.run(lambda: self._is_stopping)
            self.had_work = self._has_work()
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
            await self._publish()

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
        from ..features.scripts.scraper import Scraper

        return next((stage.first_exception for stage in self._stages if isinstance(stage, Scraper)), None)

    def progress(self) -> Progress | str:
        """Until the crawl begins, what is being done for it."""
        return self._frontier.progress() if self._frontier else self._reconciler.activity

    def _has_work(self) -> bool:
        return not self.store.is_finished() or self._admission.last_links() is not None

    def _is_cut_off(self) -> bool:
        return self._frontier is not None and self._frontier.is_cut_off

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        """So that whoever reads this crawl later hears why it stopped."""
        self._note_failure(None)
        try:
            yield
        except StateError as error:
            self._note_failure(str(error))
            raise

    def _note_failure(self, message: str | None) -> None:
        if not self.store.has_failed and self.store.meta.failure != message:
            with self.store.transaction():
                self.store.meta.failure = message

    async def _conclude(self) -> None:
        store, frontier = self.store, self._frontier
        with store.transaction():
            store.meta.stopped_by = (
                "outage" if self._is_cut_off() else "time" if self.is_out_of_time else None
            )
        if not (store.has_run_its_course() or store.has_reached_page_limit()):
            return
        if store.meta.awaits_walls and frontier and not frontier.is_stopping:
            await self._judge_walls(frontier)
        for feature in () if store.meta.awaits_walls else FEATURES:
            feature.conclude(self.settings, self.folder, store)

    async def _publish(self) -> None:
        if self.store.meta.awaits_walls or (self._is_stopping and not self.is_out_of_time):
            return
        for feature in FEATURES:
            for _ in feature.publish(self.settings, self.folder, self.store):
                await asyncio.sleep(0)
                if self._is_stopping and not self.is_out_of_time:
                    return

    async def _judge_walls(self, frontier: LocalFrontier) -> None:
        from ..features.changes.earlier import Earlier  # Most runs are no refresh.
        from ..features.refresh.walls import Walls

        if not self.folder.previous.exists():
            with self.store.transaction():
                self.store.meta.awaits_walls = False
            return
        failures = [gap for gap in of_the_start(self.store, is_scrape=False) if gap.is_fatal]
        with self.folder.previous.reading() as old, Earlier.of(self.folder, self.store) as earlier:
            walls = Walls(self.store, old, earlier, self.settings, self._admission)
            await walls.judge(partial(self._ask, frontier), failures)
        self._reader.notify()

    async def _ask(self, frontier: LocalFrontier, urls: Sequence[str]) -> list[Response | SkipReason]:
        async with self._pipeline(frontier, has_stages=False) as pipeline:
            return await SideRequests(self.settings, frontier, pipeline.fetcher).check(urls)

    async def _crawl(self, loop: Callable[..., Awaitable[None]]) -> None:
        seams, jar = await self._open_features(self.settings), self._fetcher.credentials.shareable_cookies
        if jar:
            seams.writers.append(CookieWriter(self.store.db, jar.feed()))
        store, settings = self.store, self.settings
        previous = previous_crawl(self.folder) if store.meta.is_refresh or settings.recheck_after else None
        cache = Cache(store, settings, self._admission.scope, self._responses, previous, seams)
        self._frontier = local = LocalFrontier(
            store, settings, self._admission, self._blocklist, seams, self._reader, cache
        )
        if self._is_stopping:
            local.stop()
        shared: AbstractAsyncContextManager[Frontier] = (
            self._leadership.lead(local, self.store, WorkersSettings.of(self.settings), self._fetcher)
            if self._leadership
            else nullcontext(self.part.around(local) if self.part else local)
        )
        try:
            async with self._pipeline(local) as pipeline, shared as frontier:
                self._stages = stages = pipeline.stages
                await loop(frontier, pipeline.fetcher, pipeline.parsers, stages, self.settings.concurrency)
        except ExceptionGroup as failures:
            raise engine.first_cause(failures) from None
        finally:
            if not self.store.has_failed:
                local.close()

    async def _open_features(self, settings: Settings) -> Seams:
        store, kept = self.store, kept_by(self.settings, self.store.meta.script_hash)
        crawl = Crawl(
            *(self.folder, store, self._admission, self._fetcher, Seams(), self._cleanup),
            is_stopping=lambda: self._is_stopping,
            show_activity=partial(setattr, self._reconciler, "activity"),
        )
        for feature in FEATURES:
            await feature.open(settings, crawl)
        note = RunNote(
            at=time.time(), seconds=store.meta.seconds, after=store.records.last_sequence(), kept=kept
        )
        with store.transaction():
            store.meta.runs += [note]
            store.meta.links_dropped |= not self.settings.links
        return crawl.seams

    def _pipeline(
        self, local: LocalFrontier, has_stages: bool = True
    ) -> AbstractAsyncContextManager[Pipeline]:
        settings, store = self.settings, self.store
        is_own_site = bool(settings.base_url) or store.sites.are_on_loopback()
        return open_pipeline(
            *(settings, self._fetcher, local, local.access, is_own_site, store, has_stages),
            spans_sites=len(store.sites.first(2)) > 1,
            failures=local.failures,
        )

    def _run_out_of_time(self) -> None:
        self.is_out_of_time = True
        self.stop()
