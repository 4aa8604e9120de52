"""A run that has been opened, for the CLI and the library alike: reconcile the store, crawl, and save."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import ExitStack, nullcontext
from typing import TYPE_CHECKING

from .. import engine
from ..archive.warc import Archive
from ..fetch.http.client import HttpFetcher
from ..frontier.admission import Admission
from ..frontier.blocklist import Blocklist
from ..frontier.checkpoint import LocalSeen
from ..frontier.local import LocalFrontier
from ..frontier.reader import Reader
from ..frontier.refresh import Previous, kept_by
from ..inputs.seeds import Passwords
from ..model import Page, Progress
from ..parse.pool import ParserPool
from ..settings import Settings
from ..store.database import Store
from ..store.meta import RunNote
from .arguments import Arguments
from .reconcile import Reconciler

if TYPE_CHECKING:
    from ..cluster.leadership import Leadership


class Run:
    def __init__(
        self,
        arguments: Arguments,
        settings: Settings,
        store: Store,
        passwords: Passwords,
        fetcher: HttpFetcher,
        leadership: "Leadership | None",
        cleanup: ExitStack,
    ) -> None:
        self.folder, self.settings, self.store = arguments.folder, settings, store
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
        self._reader = Reader()
        self._is_stopping = self.is_out_of_time = False
        self.had_work = True

    async def crawl(self) -> None:
        """Cancelling this drops the pages in flight, and saves all the rest."""
        with ExitStack() as closing:
            if self.settings.max_time:
                timer = asyncio.get_running_loop().call_later(self.settings.max_time, self._run_out_of_time)
                closing.callback(timer.cancel)
            closing.callback(self._admission.seen.close)
            passwords = await self._reconciler.run(lambda: self._is_stopping)
            self.had_work = not self.store.is_finished()
            if self.had_work and not self._is_stopping:
                self._fetcher.credentials.use_passwords(passwords)
                await self._crawl()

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

    def progress(self) -> Progress | str:
        """Until the crawl begins, what is being done for it."""
        return self._frontier.progress() if self._frontier else self._reconciler.activity

    @property
    def is_cut_off(self) -> bool:
        return self._frontier is not None and self._frontier.is_cut_off

    async def _crawl(self) -> None:
        self._frontier = local = self._open_frontier()
        shared = (
            self._leadership.lead(local, self.store, self.settings)
            if self._leadership
            else nullcontext(local)
        )
        try:
            async with ParserPool(self.settings) as parsers, shared as frontier:
                await engine.crawl(frontier, self._fetcher, parsers, self.settings.concurrency)
        except ExceptionGroup as failures:
            raise engine.first_cause(failures) from None
        finally:
            if not self.store.has_failed:
                local.close()

    def _open_frontier(self) -> LocalFrontier:
        folder, store, settings = self.folder, self.store, self.settings
        archive = (
            Archive(folder, store, settings.tuning.warc_bytes)
            if settings.warc or folder.warc_files()
            else None
        )
        previous = None
        # An archive needs every body, so with --warc no request is conditional.
        if store.meta.is_refresh and folder.previous.exists() and not settings.warc:
            previous = Previous(self._cleanup.enter_context(folder.previous.reading()), settings)
        after = store.records.last_sequence()
        with store.transaction():
            store.meta.runs += [
                RunNote(at=time.time(), seconds=store.meta.seconds, after=after, kept=kept_by(settings))
            ]
            store.meta.links_dropped |= not settings.links
        return LocalFrontier(
            store, settings, self._admission, self._blocklist, archive, previous, self._reader
        )

    def _run_out_of_time(self) -> None:
        self.is_out_of_time = True
        self.stop()
