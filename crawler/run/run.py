"""A run that has been opened, for the CLI and the library alike: reconcile the store, crawl, and save."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, ExitStack, nullcontext
from typing import TYPE_CHECKING

from .. import engine, messages
from ..archive.warc import Archive
from ..fetch.http.client import HttpFetcher
from ..frontier import unlinked
from ..frontier.admission import Admission
from ..frontier.blocklist import Blocklist
from ..frontier.checkpoint import LocalSeen
from ..frontier.local import MAX_HANDLER_FAILURES, LocalFrontier
from ..frontier.protocol import Frontier
from ..frontier.reader import Reader
from ..frontier.recheck import GoodAnswers
from ..frontier.refresh import Previous, kept_by
from ..inputs.seeds import Passwords
from ..model import Error, HandlerError, Page, Progress, StateError
from ..policy.novelty import title_mark
from ..settings import Settings
from ..stages import open_stages
from ..store import records
from ..store.database import Store
from ..store.logins import redirects_to_login, turned_away_every_seed
from ..store.meta import RunNote
from .arguments import Arguments
from .reconcile import Reconciler

if TYPE_CHECKING:
    from ..cluster.leadership import Leadership
    from ..cluster.parts.part import Part
    from ..scraping.scraper import Scraper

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
                await self._crawl(loop)
                self._warn_of_logouts()
                self._warn_of_unhandled()
            # A part that was interrupted is likely to be started again, so the others wait for it.
            if self.part and self.had_work and (self.is_out_of_time or not self._is_stopping):
                await self.part.leave()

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

    def check_login(self) -> None:
        """Raises StateError if it opened no seed. Many forms answer a wrong password with 200."""
        if self.settings.login and turned_away_every_seed(self.store):
            raise StateError(
                "login does not work: the site refused every seed after it. "
                "Mend it, and run again with --retry-failed"
            )

    def check_handlers(self) -> None:
        """Raises HandlerError if a handler has failed on any page of the crawl, in this run or before."""
        if failed := self.store.counts("error").get(Error.HANDLER):
            is_stopped = self._frontier and self._frontier.has_failing_handler
            raise HandlerError(
                f"a handler failed on {messages.count(failed, 'page')}"
                + (f", and {MAX_HANDLER_FAILURES} in a row stopped the run" if is_stopped else "")
                + ". Mend it, and run again with --retry-failed"
            ) from (self._scraper.first_exception if self._scraper else None)

    def progress(self) -> Progress | str:
        """Until the crawl begins, what is being done for it."""
        return self._frontier.progress() if self._frontier else self._reconciler.activity

    @property
    def is_cut_off(self) -> bool:
        return self._frontier is not None and self._frontier.is_cut_off

    async def _crawl(self, loop: Callable[..., Awaitable[None]]) -> None:
        archive = await self._open_archive() if self.settings.warc else None
        self._frontier = local = self._open_frontier(archive)
        if self._is_stopping:
            local.stop()
        shared: AbstractAsyncContextManager[Frontier] = (
            self._leadership.lead(local, self.store, self.settings)
            if self._leadership
            else nullcontext(self.part.around(local) if self.part else local)
        )
        titles = tuple({title_mark(*it) for it in self.store.sampling.titles_not_new()})
        try:
            async with open_stages(self.settings, self._fetcher, local, local.access, titles) as stages:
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

    def _open_frontier(self, archive: Archive | None) -> LocalFrontier:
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
            store, settings, self._admission, self._blocklist, archive, previous, good_answers, self._reader
        )

    def _warn_of_logouts(self) -> None:
        if self._admission.scope.signed_in and (count := sum(1 for _ in redirects_to_login(self.store))):
            log.warning(
                "%s redirected to a page with a password field, so the login may have expired: "
                "run again with fresh credentials and --retry-failed",
                messages.count(count, "URL"),
            )

    def _warn_of_unhandled(self) -> None:
        batches = self.store.records.batches(records.NOT_HANDLED, 5000) if self.settings.makes_items else ()
        failed = (url.url for batch in batches for url, it in batch if not records.was_accepted(url, it))
        if first := next(failed, None):
            log.warning(
                "%s failed and %s, such as %s: `export pages` has each cause",
                messages.count(1 + sum(1 for _ in failed), "request"),
                "reached no handler" if self.settings.handle else "gave no items",
                first,
            )

    def _run_out_of_time(self) -> None:
        self.is_out_of_time = True
        self.stop()
