"""Opening a crawl. All that can be refused is refused before the state folder is made or changed."""

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ..fetch.http.client import HttpFetcher
from ..fetch.http.connections import within_file_limit
from ..inputs import seeds
from ..model import StateError
from ..parse.pool import check_options
from ..policy import urls
from ..settings import Settings
from ..store.database import Store
from ..store.folder import BusyError, StateFolder
from .plan import (
    Plan,
    check_lists,
    check_same_crawl,
    check_secrets_aimed,
    check_secrets_given,
    has_reached_page_limit,
    inherit,
    make_plan,
    settle,
)

log = logging.getLogger(__name__)

_LOCK_WAIT = 1.5


class Opened(NamedTuple):
    plan: Plan
    settings: Settings
    store: Store
    fetcher: HttpFetcher


@dataclass
class _Past:
    """What the crawl that is already in the folder means for this run."""

    starts_over: bool = True
    is_worth_keeping: bool = False
    has_other_seeds: bool = False
    inherited: dict[str, Any] = field(default_factory=dict)
    sites: list[str] = field(default_factory=list)
    sources: list[seeds.Source] = field(default_factory=list)


@asynccontextmanager
async def open_crawl(
    targets: Sequence[str],
    given: Mapping[str, Any],
    before: Callable[[StateFolder, Settings], Awaitable[None]],
) -> AsyncIterator[Opened]:
    """`before` is called once the settings are known, and may still refuse them."""
    async with AsyncExitStack() as stack:
        plan = make_plan(targets, given, stack.enter_context(ExitStack()))
        folder, past = plan.folder, _Past(is_worth_keeping=bool(plan.folder.warc_files()))
        if existed := folder.exists():
            await _lock(folder, stack)
            past = _read_past(plan)
        settings, stored = settle(plan, past.inherited)
        check_secrets_aimed(plan, settings, past.sites)
        check_options(settings)
        check_lists(plan)
        settings = within_file_limit(settings)
        fetcher = await _open_fetcher(plan, settings, stack)
        await before(folder, settings)
        if not existed:
            await _lock(folder, stack)
        meta = {
            "settings": stored,
            "used_secrets": bool(settings.header or settings.cookies or plan.passwords),
            "used_proxy_password": "@" in (settings.proxy or ""),
        }
        if past.starts_over and (existed or not folder.exists()):
            _start_over(plan, past, meta)
        store = stack.enter_context(Store.writing(folder.store))
        with store.transaction():
            store.meta.set(**meta)
        yield Opened(plan, settings, store, fetcher)


async def _lock(folder: StateFolder, stack: AsyncExitStack) -> None:
    """Wait a moment for the lock: a reader may be asking about it, or a crawl of ours closing."""
    deadline = time.monotonic() + _LOCK_WAIT
    while True:
        try:
            return stack.enter_context(folder.locked())
        except BusyError:
            if time.monotonic() > deadline:
                raise
        await asyncio.sleep(0.02)


def _read_past(plan: Plan) -> _Past:
    is_replaced = bool(plan.given.get("restart") and plan.sources)
    try:
        with plan.folder.reading() as store:
            past = _Past(_starts_over(plan, store), inherited=inherit(plan, store))
            if not is_replaced:
                check_same_crawl(plan, store)
                check_secrets_given(plan, store)
                past.sites = store.sites.first(2)
                loaded = store.meta.get("loaded_seeds", [])
                past.has_other_seeds = any(source.stamp not in loaded for source in plan.sources)
            if not plan.sources or (plan.given.get("refresh") and not is_replaced):
                past.sources = list(
                    {it.stamp: it for it in [*seeds.pending(store), seeds.PREVIOUS_CRAWL]}.values()
                )
            past.is_worth_keeping = _is_worth_keeping(store, needs_its_seeds=bool(past.sources))
            return past
    except StateError:
        if is_replaced:
            return _Past(is_worth_keeping=True)
        raise


def _starts_over(plan: Plan, store: Store) -> bool:
    given = plan.given
    if given.get("refresh") and store.meta.get("is_refresh") and not given.get("restart"):
        # A refresh that was cut short carries on, or it would push out the crawl that it compares with.
        return store.is_finished() or has_reached_page_limit(store)
    is_stale_verdict = given.get("fail_on_broken") and store.is_finished()
    return bool(given.get("restart") or given.get("refresh") or is_stale_verdict)


def _is_worth_keeping(store: Store, needs_its_seeds: bool) -> bool:
    """Whether the crawl should take the previous one's place. One that got nothing should not."""
    if any(status < 400 for status in store.counts("status")):
        return True
    return needs_its_seeds and not store.meta.get("seeded_from_previous")


def _start_over(plan: Plan, past: _Past, meta: dict[str, Any]) -> None:
    plan.folder.start_afresh(
        past.is_worth_keeping,
        id=os.urandom(8).hex(),
        created_at=time.time(),
        built_site=plan.built_site,
        is_refresh=bool(plan.given.get("refresh")),
        seeded_from_previous=bool(past.sources),
        pending_seeds=[source.storable() for source in [*plan.sources, *past.sources]],
        **meta,
    )
    if past.is_worth_keeping:
        doing = "Refreshing" if plan.given.get("refresh") else "Starting over"
        log.info("%s. The previous crawl is kept in %s", doing, plan.folder.previous.path)
    if plan.sources and past.sources and past.has_other_seeds:
        log.info("Its seeds are crawled as well as these. --restart would drop them.")


async def _open_fetcher(plan: Plan, settings: Settings, stack: AsyncExitStack) -> HttpFetcher:
    stand_in = None
    if plan.built_site:
        from ..fetch.folder import serve_folder  # aiohttp's server is slow to load.

        stand_in = await stack.enter_async_context(serve_folder(Path(plan.built_site[0]), plan.built_site[1]))
    fetcher = await stack.enter_async_context(HttpFetcher(settings, plan.passwords, stand_in))
    hosts = (urls.origin(seed.url).host for seed in plan.seeds())
    if settings.cookies and plan.sources and not any(map(fetcher.cookies.has_given, hosts)):
        log.warning("--cookies %s holds no cookie for the seeds' hosts", settings.cookies)
    if fetcher.proxies and settings.private != "allow" and not plan.built_site:
        log.info("Through a proxy, only hosts that are IP addresses can be checked for being private.")
    return fetcher
