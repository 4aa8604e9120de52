"""The crawler as a library."""

import asyncio
import json
import logging
import os
import tempfile
import warnings
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, aclosing, suppress
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from .app.arguments import Target
from .app.open import open_run
from .app.run import Run
from .app.settings import FLAGS, read_settings
from .app.verdict.ending import Verdict
from .core import requests
from .core.errors import HandlerError, StateError, UsageError
from .core.gaps import Code, Gap, IncompleteError
from .core.results import Page
from .core.settings.flags import Life
from .features.scripts.request import Handler, Request, to_send
from .features.scripts.script import Handlers, checked

if TYPE_CHECKING:
    from .features.scripts.login import Login

log = logging.getLogger("crawler")

T = TypeVar("T")
Seed = str | os.PathLike[str] | Request


def crawl(urls: Seed | Iterable[Seed] = (), **settings: Any) -> AsyncGenerator[Page, None]:
    """Crawl from some URLs, or a built folder, and yield each page's record once it is safely stored.

    The command line's flags are keywords, such as `depth=2` or `seeds="seeds.txt"`. `follow` takes a
    function from a link's URL to whether to follow it. Without `state`, the state is temporary. With
    it, a later call resumes, and yields the records that this one did not get to.

    The crawl waits for a slow reader, and stops at `break` or cancellation. Raises UsageError for a
    bad setting or input, and StateError if the state folder cannot be used.
    """
    return pages(*_arguments(urls, settings, {}))


def scrape(
    urls: Seed | Iterable[Seed] = (),
    handle: Handler | None = None,
    *,
    login: "Login | None" = None,
    **settings: Any,
) -> AsyncGenerator[dict[str, Any], None]:
    """Give each response to `handle`, follow the requests that it yields, and yield its items once stored.

    `login` runs first, and again whenever the session expires. The settings are those of `crawl`. An item
    counts as delivered when the next is asked for, so with `state`, the one in hand at a `break` or an
    exception comes again. At its end it raises HandlerError if a handler has failed on any page, and
    IncompleteError if pages that may hold items could not be read.
    """
    if handle is None and not (settings.get("each") or settings.get("script") or settings.get("config")):
        raise UsageError("scrape needs a handler, or each= with extract=")
    return items(*_arguments(urls, settings, checked(handle, login)))


def _arguments(
    urls: Seed | Iterable[Seed], settings: Mapping[str, Any], functions: Mapping[str, Any]
) -> tuple[list[Target], dict[str, Any]]:
    given = read_settings(settings, label=str)
    for name in (name for name in given if FLAGS[name].life is Life.COMMAND):
        raise UsageError(f"{name} is only for the command line")
    seeds = [urls] if isinstance(urls, str | os.PathLike | Request) else urls
    targets = [_target(seed, functions.get("handle")) for seed in seeds]
    if not (targets or given.get("seeds") or given.get("config") or given.get("state")):
        raise UsageError("give URLs or seeds to crawl, or a state to resume")
    if given.get("warc") and not given.get("state"):
        warnings.warn("without state=, the archive is deleted when the crawl ends", stacklevel=3)
    return targets, {**given, **functions}


def _target(seed: Seed, first: Handler | None) -> Target:
    if not isinstance(seed, Request):
        return os.fspath(seed)
    if seed.handler and not first:
        raise UsageError("a seed has a handler, so scrape needs one too")
    name = Handlers(first).name_of(seed.handler) if first and seed.handler else ""
    return seed.url, requests.stored(to_send(seed, name))


class _Stream(Generic[T]):
    """Rows on their way from a crawl to its reader, and how far the reader has got.

    All that needs closing lives in a task of its own. Python closes an abandoned generator late or not at
    all, but a task is at least cancelled when its loop ends.
    """

    def __init__(
        self,
        rows: Callable[[Run, int, asyncio.Task[None]], AsyncGenerator[list[tuple[int, T]], None]],
        meta_key: str,
        is_scrape: bool,
    ) -> None:
        self._rows, self._key, self._is_scrape = rows, meta_key, is_scrape
        self._offered: asyncio.Queue[tuple[int, T] | None] = asyncio.Queue()
        self._delivered = 0

    async def read(
        self, targets: Sequence[Target], given: Mapping[str, Any], convert: Callable[[T], Any]
    ) -> AsyncGenerator[Any, None]:
        producing = asyncio.create_task(self._produce(targets, given))
        producing.add_done_callback(lambda _: self._offered.put_nowait(None))
        try:
            while offer := await self._offered.get():
                if not self._is_scrape:
                    self._deliver(offer[0])
                yield convert(offer[1])
                if self._is_scrape:
                    self._deliver(offer[0])
            await producing
        finally:
            producing.cancel()
            await asyncio.wait([producing])

    def _deliver(self, sequence: int) -> None:
        self._delivered = sequence
        self._offered.task_done()

    async def _produce(self, targets: Sequence[Target], given: Mapping[str, Any]) -> None:
        with ExitStack() as cleanup:
            if not given.get("state"):
                given = {
                    **given,
                    "state": cleanup.enter_context(tempfile.TemporaryDirectory(prefix="crawler-")),
                }
            async with open_run(targets, given) as run:
                self._delivered = getattr(run.store.meta, self._key)
                crawling = asyncio.create_task(run.crawl())
                try:
                    await self._offer(run, crawling)
                    await crawling
                    _conclude(run, self._is_scrape)
                finally:
                    crawling.cancel()
                    while not crawling.done():  # Another cancellation must not close the store under it.
                        with suppress(asyncio.CancelledError):
                            await asyncio.wait([crawling])
                    self._save(run, self._delivered)

    async def _offer(self, run: Run, crawling: asyncio.Task[None]) -> None:
        async with aclosing(self._rows(run, self._delivered, crawling)) as batches:
            async for batch in batches:
                for offer in batch:
                    self._offered.put_nowait(offer)
                await self._offered.join()
                self._save(run, self._delivered - (not self._is_scrape))  # Not one that is still in hand.

    def _save(self, run: Run, sequence: int) -> None:
        if not run.store.has_failed:
            with run.store.transaction():
                setattr(run.store.meta, self._key, sequence)


def _conclude(run: Run, is_scrape: bool) -> None:
    verdict = Verdict(run.store, run.settings)
    for warning in verdict.warnings:
        log.warning("%s", warning)
    match verdict.failure:
        case Gap(code=Code.LOGIN_FAILED, hint=hint):
            raise StateError(hint)
        case Gap(code=Code.HANDLER_FAILED, hint=hint):
            raise HandlerError(hint) from run.handler_exception
        case Gap(hint=hint) if not is_scrape:
            log.warning("%s", hint)
    if is_scrape and verdict.status:
        cause = next(gap.hint for gap in verdict.gaps if gap.is_fatal)
        raise IncompleteError(cause, [gap.as_json() for gap in verdict.gaps])


def pages(targets: Sequence[Target], given: Mapping[str, Any]) -> AsyncGenerator[Page, None]:
    """`crawl`, for settings that have been checked."""
    return _Stream(Run.records, "delivered", is_scrape=False).read(targets, given, lambda page: page)


def items(targets: Sequence[Target], given: Mapping[str, Any]) -> AsyncGenerator[dict[str, Any], None]:
    """`scrape`, for settings that have been checked."""
    return _Stream(Run.items, "items_delivered", is_scrape=True).read(targets, given, json.loads)
