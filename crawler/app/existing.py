"""What the crawl that is already in the state folder means for this run."""

import logging
import time
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from ..core import urls
from ..core.errors import StateError, UsageError
from ..core.settings import Settings
from ..store.database import Store
from ..store.hosts import HostState
from . import kept
from .arguments import Arguments
from .inputs import seeds
from .settings import build_settings

log = logging.getLogger(__name__)

_UNSPLIT = {"part": "not a part", "parts": "not in parts"}
_VERDICTS = ("fail_on_broken", "fail_on", "expect_redirects", "junit")


class ExistingCrawl(NamedTuple):
    starts_over: bool = True
    is_worth_keeping: bool = False
    """On starting over, it takes the previous crawl's place."""
    settings: Mapping[str, Any] = {}
    configured: Sequence[str] = ()
    """Those of its settings that came from a --config file, unless this run has one of its own."""
    built_site: Sequence[str] | None = None
    sites: Sequence[str] = ()
    """Two of its seeds' sites, which is enough to tell one from several."""
    sources: Sequence[seeds.SeedSource] = ()
    """The seeds that a new crawl takes from it."""
    has_other_seeds: bool = False
    passwords: seeds.Passwords = MappingProxyType({})
    troubled_hosts: Sequence[tuple[str, HostState]] = ()
    active_at: float = 0.0
    crawl_id: str = ""
    is_half_replayed: bool = False
    """It is about to be started over, and has stored responses that a replay has yet to read."""


def read_existing(arguments: Arguments) -> ExistingCrawl:
    """Raises UsageError if this run cannot carry it on."""
    given, sources = arguments.given, arguments.sources
    is_replaced = bool(given.get("restart") and sources)
    try:
        with arguments.folder.reading() as store:
            existing = ExistingCrawl(
                starts_over := _starts_over(given, store),
                settings=_settings(given, store, starts_over),
                configured=() if given.get("config") else store.meta.configured,
                active_at=store.meta.active_at,
                crawl_id=store.meta.id,
                is_half_replayed=starts_over and store.meta.is_replaying,
            )
            if not given.get("restart"):
                _check_same_part(given, store)
            if not is_replaced:
                _check_same_crawl(arguments, store)
                _check_script_given_again(given, store)
                existing = existing._replace(
                    built_site=None if sources else store.meta.built_site,
                    sites=store.sites.first(2),
                    has_other_seeds=any(source.stamp not in store.meta.loaded_seeds for source in sources),
                    passwords=_secrets_given_again(arguments, store),
                )
            if not sources or (given.get("refresh") and not is_replaced):
                by_stamp = {source.stamp: source for source in [*seeds.pending(store), seeds.PREVIOUS_CRAWL]}
                existing = existing._replace(sources=list(by_stamp.values()))
            is_refreshed_part = given.get("order") and given.get("refresh")
            if existing.starts_over and (is_refreshed_part or not given.get("restart")):
                existing = existing._replace(troubled_hosts=store.hosts.troubled(time.time()))
            return existing._replace(
                is_worth_keeping=_is_worth_keeping(store, needs_its_seeds=bool(existing.sources))
            )
    except StateError:
        if is_replaced:
            return ExistingCrawl(is_worth_keeping=True)
        raise


def check_new_credentials(arguments: Arguments, settings: Settings, has_nothing_else: bool) -> None:
    """A stranger's pages must not pass for a member's. To fetch them again unasked could repeat a POST."""
    if not settings.has_credentials or settings.retry_failed or arguments.given.get("order"):
        return
    with arguments.folder.reading() as store:
        meta, runs = store.meta, kept.earlier_runs(store)
        # Release 1.1, which stored no bodies, noted only that it had secrets of some kind.
        if not runs or meta.signed_in or (meta.used_secrets and not runs[-1].get("bodies")):
            return
        said = "this crawl's pages were read without credentials: --refresh reads them again"
        if has_nothing_else and "replay" not in arguments.given and store.has_run_its_course():
            raise UsageError(f"{said}, and --retry-failed only those that were refused")
        log.warning("%s", said)


def _starts_over(given: Mapping[str, Any], store: Store) -> bool:
    if given.get("order"):  # The whole crawl has decided for its part.
        return bool(given.get("restart"))
    is_judged = store.is_concluded()
    if given.get("refresh") and store.meta.is_refresh and not given.get("restart"):
        # A refresh that was cut short carries on, or it would push out the crawl that it compares with.
        if store.meta.replayed_up_to:
            return not store.meta.awaits_walls
        return is_judged and (store.has_run_its_course() or store.has_reached_page_limit())
    needs_fresh_verdict = any(map(given.get, _VERDICTS)) and not given.get("replay")
    is_stale = needs_fresh_verdict and is_judged and store.has_run_its_course()
    return bool(given.get("restart") or given.get("refresh") or is_stale)


def _settings(given: Mapping[str, Any], store: Store, starts_over: bool) -> dict[str, Any]:
    stored = store.meta.settings
    if given.get("forget_settings"):
        return {name: value for name, value in stored.items() if name in ("part", "parts")}
    dropped = set(store.meta.configured if given.get("config") else ())  # The file says which still hold.
    if store.has_reached_page_limit() and store.is_concluded() and not starts_over:
        dropped.add("max_pages")
    return {name: value for name, value in stored.items() if name not in dropped}


def _is_worth_keeping(store: Store, needs_its_seeds: bool) -> bool:
    """A crawl that got nothing should not push out the one before it."""
    if any(status < 400 for status in store.counts("status")):
        return True
    return needs_its_seeds and not store.meta.seeded_from_previous


def _check_same_crawl(arguments: Arguments, store: Store) -> None:
    """New seeds must have something to do with the stored ones."""
    stamps = {*store.meta.loaded_seeds, *(source.stamp for source in seeds.pending(store))}
    if (
        not arguments.sources
        or not store.sites.first(1)
        or stamps & {source.stamp for source in arguments.sources}
    ):
        return
    if not any(
        store.sites.has_host(urls.without_www(urls.origin(seed.url).host)) for seed in arguments.seeds()
    ):
        raise UsageError(
            f"{arguments.folder.path} holds a crawl of {', '.join(store.sites.first(3))}, and these seeds "
            "share no host with it: use --state for another folder, or --restart to replace it"
        )


def _check_same_part(given: Mapping[str, Any], store: Store) -> None:
    for name, which in ("part", "part {}"), ("parts", "in {} parts"):
        if given.get(name, stored := store.meta.settings.get(name)) != stored:
            raise UsageError(
                f"this crawl is {which.format(stored) if stored else _UNSPLIT[name]}, and --{name} cannot "
                "change: use --state for another folder, or --restart to replace it"
            )
    if store.meta.parts_by_hand:
        raise UsageError("this crawl's parts were started by hand: run each again, with its own --state")


def _check_script_given_again(given: Mapping[str, Any], store: Store) -> None:
    """A script is never stored, so that no state folder can run code."""
    if store.meta.used_script and not given.get("handle") and not given.get("restart"):
        raise UsageError("this crawl had a script, which is never stored: give --script again, or --restart")


def _secrets_given_again(arguments: Arguments, store: Store) -> seeds.Passwords:
    """Secrets are never stored, and a crawl that went on without them would record the wrong pages."""
    given = arguments.given
    passwords = seeds.passwords_in(arguments.seeds()) if store.meta.used_secrets else {}
    if given.get("forget_settings"):
        return passwords
    has_credentials = passwords or build_settings(given).has_credentials
    if store.meta.used_secrets and not has_credentials and (store.meta.signed_in or not given.get("header")):
        raise UsageError(
            "this crawl used secrets, which are never stored: give -H, --cookies, passwords or login again "
            "(or --forget-settings, to go on without)"
        )
    if store.meta.used_proxy_password and "proxy" not in given:
        raise UsageError("this crawl's proxy has a password, which is never stored: give --proxy again")
    return passwords
