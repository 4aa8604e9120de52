"""Starting a run. All that can be refused is refused before the state folder is made or changed."""

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core import access, urls
from ..core.errors import StateError, UsageError
from ..core.settings import Settings
from ..features.linkcheck import LinkCheckSettings
from ..features.parts import PartsSettings
from ..features.registry import FEATURES
from ..features.render import RenderSettings
from ..features.scripts import ScriptsSettings
from ..features.scripts.loading import source_hash
from ..fetch.fetcher import HttpFetcher
from ..fetch.transports.connections import within_file_limit
from ..store.database import Store
from ..store.files import DamagedError
from ..store.folder import BusyError, StateFolder
from . import export, replay, stored_settings
from .arguments import Arguments, Target, read_arguments
from .existing import ExistingCrawl, check_new_credentials, read_existing
from .inputs import known
from .kept import note_script
from .run import Run

if TYPE_CHECKING:
    from ..features.parts.part import Part
    from ..features.workers.leadership import Leadership

log = logging.getLogger(__name__)

_LOCK_WAIT = 1.5


@asynccontextmanager
async def open_run(
    targets: Sequence[Target], given: Mapping[str, Any], is_command: bool = False
) -> AsyncIterator[Run]:
    """Raises UsageError or StateError, having changed nothing."""
    with ExitStack() as cleanup:
        async with open_arguments(read_arguments(targets, given, cleanup), is_command) as run:
            yield run


@asynccontextmanager
async def open_arguments(arguments: Arguments, is_command: bool) -> AsyncIterator[Run]:
    async with AsyncExitStack() as stack:
        folder, existing = (
            arguments.folder,
            ExistingCrawl(is_worth_keeping=bool(arguments.folder.feature_files())),
        )
        if existed := folder.exists():
            await _lock(folder, stack)
            if folder.parts.is_dir():
                from .parts.catching_up import catch_up

                with suppress(DamagedError):  # The run itself says so, or starts that part afresh.
                    catch_up(folder)
            existing = read_existing(arguments)
        site = arguments.built_site or existing.built_site
        settings, to_store = stored_settings.merge(
            arguments.given, existing.settings, site[1] if site else None
        )
        if arguments.built_site and LinkCheckSettings.of(settings).markdown:
            from .inputs.sites import without_excluded

            files, *others = arguments.sources
            arguments = arguments._replace(sources=[without_excluded(files, settings.exclude), *others])
        _check(arguments, settings, existing)
        kind = _kind_of_run(PartsSettings.of(settings), is_command)
        settings = within_file_limit(settings)
        fetcher = await _open_fetcher(arguments, settings, site, stack)
        if settings.metrics_port:
            from .queries.metrics import serve_metrics  # Slow to load, and most runs serve none.

            stack.enter_context(serve_metrics(folder, settings.metrics_port))
        leadership, part = await _join_job(PartsSettings.of(settings), to_store, existing.crawl_id, stack)
        if not existed:
            await _lock(folder, stack)
        is_alone = kind is Run and not (leadership or part)
        if settings.refresh and existing.is_half_replayed and is_alone and not settings.restart:
            await _finish_replay(arguments, settings, to_store, existing, is_command)
            existing = existing._replace(is_worth_keeping=read_existing(arguments).is_worth_keeping)
        if existing.starts_over and (existed or not folder.exists()):
            _start_over(arguments, existing, site, settings, to_store)
        elif existed:
            _replay_if_due(arguments, settings, is_command)
            is_same = is_command and to_store == existing.settings and not existing.has_other_seeds
            check_new_credentials(arguments, settings, has_nothing_else=is_same)
        store = stack.enter_context(folder.writing())
        with store.transaction():
            _store_settings(store, arguments, settings, to_store, existing)
            if arguments.baseline or arguments.redirects:
                from .inputs import tables

                tables.keep(store, arguments.baseline, arguments.redirects)
        _recover(folder, store)
        cleanup = stack.enter_context(ExitStack())
        yield kind(arguments, settings, store, existing.passwords, fetcher, leadership, part, cleanup)


def _kind_of_run(settings: PartsSettings, is_command: bool) -> type[Run]:
    if not settings.parts:
        return Run
    if not is_command:
        raise UsageError("a crawl with --parts runs only from the command line")
    from .parts.whole import WholeRun

    return WholeRun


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


def _recover(folder: StateFolder, store: Store | None) -> None:
    """The files of a crawl in parts are those of its parts, which recover their own."""
    for feature in () if store and "parts" in store.meta.settings else FEATURES:
        feature.recover(folder, store)


def _check(arguments: Arguments, settings: Settings, existing: ExistingCrawl) -> None:
    for feature in FEATURES:
        feature.check(settings, arguments.given)
    if settings.replay and (settings.restart or settings.refresh):
        raise UsageError(
            "--replay reads this crawl again, and --restart, --refresh or a FOLDER starts another"
        )
    if settings.recheck_after and not settings.bodies:
        raise UsageError("--recheck-after reuses stored responses, and --no-bodies stores none")
    _check_who_gets_secrets(arguments, settings, existing.sites)
    own_folder = arguments.folder.path.resolve()
    known.check([path for path in arguments.given.get("known", ()) if Path(path).resolve() != own_folder])
    for path in (name for name in settings.block if not Path(name).is_file()):
        raise UsageError(f"cannot read --block {path}: there is no such file")
    if settings.output not in (None, "-"):
        export.format_of(settings.output)
        export.check_writable(settings.output)
    if junit := LinkCheckSettings.of(settings).junit:
        export.check_writable(junit)
    if not RenderSettings.of(settings).may_render:
        seeds = (seed for source in arguments.sources if source.requests for seed in source.read())
        if any(seed.keeps_route(routes=False) for seed in seeds):
            raise UsageError("a seed asks to be rendered, which without a handler needs --render auto")


def _check_who_gets_secrets(arguments: Arguments, settings: Settings, stored_sites: Sequence[str]) -> None:
    origins = (urls.origin(seed.url) for seed in arguments.seeds())
    if settings.secrets_for:
        if arguments.sources and not any(access.is_named(origin, settings) for origin in origins):
            log.warning("--secrets-for names none of the seeds' hosts, so they get no headers or cookies")
    elif settings.secret_header:
        sites = chain(stored_sites, (origin.site for origin in origins))
        first = next(sites, None)
        for second in (site for site in sites if site != first):
            raise UsageError(
                f"the seeds span several sites ({first}, {second}): say with --secrets-for HOST "
                f"which of them gets the {settings.secret_header} header"
            )


async def _open_fetcher(
    arguments: Arguments, settings: Settings, built_site: Sequence[str] | None, stack: AsyncExitStack
) -> HttpFetcher:
    stand_in = None
    if built_site:
        from .inputs.sites import transport

        stand_in = transport(built_site[0], built_site[1], LinkCheckSettings.of(settings).markdown)
    fetcher = await stack.enter_async_context(HttpFetcher(settings, stand_in))
    if not built_site:
        fetcher.proxies.check(urls.origin(seed.url) for seed in arguments.seeds())
    hosts = (urls.origin(seed.url).host for seed in arguments.seeds())
    if settings.cookies and arguments.sources and not any(map(fetcher.credentials.cookies.has_given, hosts)):
        log.warning("--cookies %s holds no cookie for the seeds' hosts", settings.cookies)
    if fetcher.proxies and settings.private != "allow" and not built_site:
        log.info("Through a proxy, only hosts that are IP addresses can be checked for being private.")
    return fetcher


async def _join_job(
    settings: PartsSettings, to_store: Mapping[str, Any], crawl_id: str, stack: AsyncExitStack
) -> tuple["Leadership | None", "Part | None"]:
    """With --redis, a run is either a lead or a part."""
    if settings.exchange:
        from ..features.parts.called import CalledPart

        return None, CalledPart(settings, to_store, crawl_id)
    if not settings.redis:
        return None, None
    if settings.part:
        from ..features.parts.place import take_place

        return None, await stack.enter_async_context(take_place(settings, to_store, crawl_id))
    from ..features.workers.leadership import Leadership

    return await stack.enter_async_context(Leadership.take(settings, crawl_id)), None


def _start_over(
    arguments: Arguments,
    existing: ExistingCrawl,
    built_site: Sequence[str] | None,
    settings: Settings,
    to_store: dict[str, Any],
) -> None:
    folder = arguments.folder
    try:
        with folder.reading() as old:
            _recover(folder, old)
    except StateError:
        _recover(folder, None)
    if existing.is_worth_keeping and folder.exists():
        from ..features.changes.current import remember  # A first crawl has nothing to remember.

        remember(folder)
    with folder.starting_afresh(existing.is_worth_keeping) as store:
        meta = store.meta
        meta.id, meta.active_at = os.urandom(8).hex(), existing.active_at
        meta.created_at = order.created_at if (order := PartsSettings.of(settings).order) else time.time()
        meta.built_site, meta.is_refresh = list(built_site) if built_site else None, settings.refresh
        has_previous = existing.is_worth_keeping or folder.previous.exists()
        meta.awaits_walls = settings.refresh and not settings.restart and has_previous
        meta.seeded_from_previous = bool(existing.sources)
        meta.pending_seeds = [source.as_json() for source in [*arguments.sources, *existing.sources]]
        store.hosts.save(
            [(store.hosts.id_of(name), state._replace(aside=None)) for name, state in existing.troubled_hosts]
        )
        _store_settings(store, arguments, settings, to_store, existing)
    if existing.is_worth_keeping:
        doing = "Refreshing" if settings.refresh else "Starting over"
        log.info("%s. The previous crawl is kept in %s", doing, folder.previous.path)
    if arguments.sources and existing.sources and existing.has_other_seeds:
        log.info("Its seeds are crawled as well as these. --restart would drop them.")


def _replay_if_due(arguments: Arguments, settings: Settings, is_command: bool) -> None:
    folder = arguments.folder
    with ExitStack() as reading:
        old = reading.enter_context(folder.reading())
        if cause := replay.cause(folder, old, settings, arguments.given, is_command):
            _recover(folder, old)
            with folder.starting_afresh(keep_current=False, inherit_files=True) as new:
                replay.start(folder, old, new, cause)
                reading.close()


async def _finish_replay(
    arguments: Arguments,
    settings: Settings,
    to_store: dict[str, Any],
    existing: ExistingCrawl,
    is_command: bool,
) -> None:
    """A refresh that was compared with half a crawl would miss a wall, and have no pages to keep."""
    log.info("Finishing the replay that was cut short, so that the refresh can be compared with it.")
    _replay_if_due(arguments, settings, is_command)
    async with AsyncExitStack() as stack:
        fetcher = await _open_fetcher(arguments, settings, existing.built_site, stack)
        store, cleanup = stack.enter_context(arguments.folder.writing()), stack.enter_context(ExitStack())
        with store.transaction():
            _store_settings(store, arguments, settings, to_store, existing)
        _recover(arguments.folder, store)
        run = Run(arguments, settings, store, existing.passwords, fetcher, None, None, cleanup)
        stack.callback(asyncio.create_task(_stop_when_replayed(run)).cancel)
        await run.crawl()


async def _stop_when_replayed(run: Run) -> None:
    """What was never stored is left to the refresh."""
    while run.store.meta.is_replaying:
        await asyncio.sleep(0.02)
    run.stop()


def _store_settings(
    store: Store, arguments: Arguments, settings: Settings, to_store: dict[str, Any], existing: ExistingCrawl
) -> None:
    store.meta.settings, script = to_store, ScriptsSettings.of(settings)
    store.meta.used_secrets = bool(settings.header or settings.cookies or script.login or existing.passwords)
    store.meta.signed_in = settings.has_credentials or bool(existing.passwords)
    store.meta.used_script, store.meta.used_login = script.handle is not None, script.login is not None
    note_script(store, source_hash(script.handle) if script.handle else None)
    inherited = set(existing.configured).difference(arguments.given)
    store.meta.configured = sorted(to_store.keys() & (arguments.configured | inherited))
    store.meta.used_proxy_password = "@" in (settings.proxy or "")
