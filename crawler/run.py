"""One run of a crawl, for the CLI and the library alike: prepare the store, turn the engine, and save."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any

from . import engine, seeds
from .frontier import revision
from .frontier.admission import Admission
from .frontier.doubts import Verifier
from .frontier.local import LocalFrontier
from .frontier.robots import RobotsCache
from .frontier.seen import Seen
from .model import Page, Progress
from .opening import Opened, open_crawl
from .parse.pool import ParserPool
from .policy import scope
from .settings import FLAGS, Settings
from .store.warc import Archive

log = logging.getLogger(__name__)

_UNREAD_RECORDS = 100


@asynccontextmanager
async def open_run(
    targets: Sequence[str], given: Mapping[str, Any], check: Callable[[Settings], None] = lambda _: None
) -> AsyncIterator["Run"]:
    """Raises UsageError or StateError, having changed nothing. `check` may refuse the settings too."""
    async with open_crawl(targets, given, check) as opened:
        yield Run(opened)


class Run:
    def __init__(self, opened: Opened) -> None:
        self.folder, self.store, self.settings = opened.plan.folder, opened.store, opened.settings
        self._plan, self._fetcher = opened.plan, opened.fetcher
        self._admission = Admission(
            self.store, self.settings, Seen(self.folder.checkpoint, self.store, self.settings)
        )
        self._loader = seeds.Loader(self.folder, self.store, self._admission, self._plan.passwords)
        self._frontier: LocalFrontier | None = None
        self._is_stopping = False
        self._committed = asyncio.Event()
        self._read_to: int | None = None
        self.is_out_of_time = False
        self.had_work = True

    async def crawl(self) -> None:
        """Cancelling this drops the pages in flight, and saves all the rest."""
        if self.settings.max_time:
            asyncio.get_running_loop().call_later(self.settings.max_time, self._run_out_of_time)
        try:
            await self._prepare()
            self.had_work = not self.store.is_finished()
            if self.had_work and not self._is_stopping:
                await self._turn_engine()
        except ExceptionGroup as failures:
            raise _first_cause(failures) from None
        finally:
            if not self.store.has_failed:
                if self._frontier:
                    self._frontier.close()
                self._admission.seen.checkpoint()

    def stop(self) -> None:
        """Finish the pages in flight, and take no more."""
        self._is_stopping = True
        if self._frontier:
            self._frontier.stop()

    async def records(
        self, after: int, crawling: asyncio.Task[None]
    ) -> AsyncIterator[list[tuple[int, Page]]]:
        """Later records as they are committed, to the crawl's end. The crawl waits for a slow reader."""
        crawling.add_done_callback(lambda _: self._committed.set())
        while True:
            self._read_to = after
            self._pace_to_reader()
            if batch := list(self.store.records.pages(after, _UNREAD_RECORDS // 4)):
                yield batch
                after = batch[-1][0]
            elif crawling.done():
                return
            else:
                self._read_to = self.store.records.last_sequence()  # Later ones have been replaced.
                self._pace_to_reader()
                self._committed.clear()
                await self._committed.wait()

    def progress(self) -> Progress | int:
        """Until the crawl begins, the number of seeds read."""
        return self._frontier.progress() if self._frontier else self._loader.read

    @property
    def is_cut_off(self) -> bool:
        return self._frontier is not None and self._frontier.is_cut_off

    def _run_out_of_time(self) -> None:
        self.is_out_of_time = True
        self.stop()

    def _on_commit(self) -> None:
        self._committed.set()
        self._pace_to_reader()

    def _pace_to_reader(self) -> None:
        if self._frontier and self._read_to is not None:
            self._frontier.hold(self.store.records.last_sequence() - self._read_to > _UNREAD_RECORDS)

    async def _turn_engine(self) -> None:
        archive = Archive(self.folder, self.store) if self.settings.warc or self.folder.warc_files() else None
        self._frontier = frontier = LocalFrontier(self.store, self.settings, self._admission, archive)
        frontier.on_commit = self._on_commit
        async with ParserPool(self.settings) as parsers, asyncio.TaskGroup() as tasks:
            if self._is_stopping:
                return
            keeping = tasks.create_task(frontier.keep())
            await engine.crawl(frontier, self._fetcher, parsers, self.settings.concurrency)
            keeping.cancel()

    async def _prepare(self) -> None:
        verifier = Verifier(self.store, self._admission)
        for must_verify in self._preparations():
            if must_verify or verifier.is_due:
                await verifier.verify(open_level=-1)
            await asyncio.sleep(0)
            if self._is_stopping:
                return

    def _preparations(self) -> Iterator[bool | None]:
        """Bring the store in line with the seeds and settings. Yields between steps; True asks for a pass."""
        store, settings, admission = self.store, self.settings, self._admission
        with store.transaction():
            store.hosts.recall_all()
            if seeds.store_scope(store) != settings.scope:
                store.sites.add_roots(
                    (scope.root(settings.scope, url) for url in store.urls.seeds()), replace=True
                )
                store.meta.set(scope=settings.scope)
        had = store.urls.last_id()
        yield from self._loader.load(self._plan.sources)
        yield not store.meta.get("prepared")
        if had and (added := store.urls.last_id() - had):
            log.info("Added %s new seed%s to the crawl.", f"{added:,}", "" if added == 1 else "s")
        admission.scope.signed_in = settings.has_credentials or bool(self._plan.passwords)
        judged_by = repr(
            [admission.scope.signed_in, *(getattr(settings, k) for k in FLAGS if FLAGS[k].judges)]
        )
        # A crawl that has judged nothing yet has no such entry.
        if store.meta.get("judged_by", judged_by) != judged_by or (settings.follow and had):
            with store.transaction():
                store.meta.set(judged_by=None, prepared=False)
            yield from revision.rejudge_skips(store, admission)
            yield from revision.rejudge_queue(store, admission)
            yield from revision.rejudge_checks(store, admission)
            if settings.sitemaps:
                yield from revision.offer_sitemaps(store, admission, RobotsCache(store, settings))
            yield True
        if settings.retry_failed:
            yield from revision.retry_failed(store, admission)
        with store.transaction():
            store.meta.set(judged_by=None if settings.follow else judged_by, prepared=True)


def _first_cause(failure: BaseException) -> BaseException:
    while isinstance(failure, BaseExceptionGroup):
        failure = failure.exceptions[0]
    return failure
