"""Leading a shared crawl, and working for one."""

import asyncio
import logging
import os
import socket
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Any

from .. import __version__, engine
from ..fetch.http.client import HttpFetcher
from ..fetch.http.connections import within_file_limit
from ..frontier.local import LocalFrontier
from ..model import StateError, UsageError
from ..parse.pool import ParserPool
from ..settings import FLAGS, Settings, read_settings
from ..store.database import Store
from ..store.folder import StateFolder
from .bus import BEAT, LEASE_MARGIN, Bus
from .filter import SharedSeen
from .lead import Lead, vacant_epoch
from .remote import LeaseLostError, RemoteFrontier
from .server import FAULTS, Server

log = logging.getLogger(__name__)

MAX_WAIT = 600.0
"""How long a worker waits for a lead, or for Redis to come back."""
_GONE_AFTER = 5.0  # A live lead puts a lost job back sooner than this.


class Leadership:
    """A run's hold on a job."""

    def __init__(self, bus: Bus, old_epoch: str) -> None:
        self._bus, self._old_epoch = bus, old_epoch

    @classmethod
    @asynccontextmanager
    async def take(cls, settings: Settings, folder: StateFolder) -> AsyncIterator["Leadership"]:
        crawl_id = None
        with suppress(StateError), folder.reading() as store:
            crawl_id = store.meta.get("id")
        async with aclosing(_connect(settings)) as bus:
            old_epoch = await vacant_epoch(bus, crawl_id)
            yield cls(bus, old_epoch)
            with suppress(*FAULTS):
                await bus.replace(old_epoch)  # In case this run had nothing left to lead.

    def seen(self, store: Store, settings: Settings) -> SharedSeen:
        self._seen = SharedSeen(self._bus.server, store, settings)
        return self._seen

    @asynccontextmanager
    async def lead(self, local: LocalFrontier, store: Store, settings: Settings) -> AsyncIterator[Lead]:
        meta = store.meta
        offer = {
            "version": __version__,
            "crawl": meta.get("id"),
            "run": os.urandom(6).hex(),
            "settings": {name: value for name, value in meta.get("settings").items() if name not in _OWN},
            "used_secrets": meta.get("used_secrets"),
            "spans_sites": len(store.sites.first(2)) > 1,
        }
        lead = Lead(local, self._bus, offer, settings.concurrency, settings.timeout)
        await lead.open(self._old_epoch)
        log.info("Leading --job %s on %s.", settings.job, self._bus.server.name)
        rebuilding = asyncio.create_task(self._seen.keep())
        try:
            yield lead
        finally:
            rebuilding.cancel()
            await lead.close()


_OWN = {name for name, flag in FLAGS.items() if flag.of_worker} | {"known"}
"""The settings that describe a machine, and so do not pass from the lead to a worker."""


def _connect(settings: Settings) -> Bus:
    assert settings.redis is not None
    server = Server(settings.redis, settings.job)
    server.check()
    return Bus(server)


class Worker:
    def __init__(self, given: Mapping[str, Any]) -> None:
        self._given = given
        self._name = f"{socket.gethostname()}:{os.getpid()}"
        self._frontier: RemoteFrontier | None = None
        self._is_stopping = False

    async def work(self) -> None:
        """Until the crawl ends, or `stop` is called."""
        async with aclosing(_connect(Settings(**self._given))) as bus:
            log.info("Waiting for --job %s on %s.", bus.server.job, bus.server.name)
            while job := await self._wait_for_lead(bus):
                try:
                    await self._serve(bus, *job)
                except ExceptionGroup as failures:
                    if not isinstance(cause := engine.first_cause(failures), LeaseLostError):
                        raise cause from None
                if self._frontier and self._frontier.is_over:
                    break

    def stop(self) -> None:
        self._is_stopping = True
        if self._frontier:
            self._frontier.stop()

    async def _wait_for_lead(self, bus: Bus) -> tuple[str, dict[str, Any]] | None:
        """The epoch and the offer of a lead that shows signs of life. None if the crawl is over."""
        started = there_at = time.monotonic()
        beats = None
        while not self._is_stopping:
            try:
                (epoch, offer), before, beats = await bus.current(), beats, await bus.beats()
                trouble = f"no lead has run --job {bus.server.job} on {bus.server.name} for ten minutes"
                if epoch and before is not None and beats != before:
                    return epoch, offer
                if epoch:
                    there_at = time.monotonic()
                elif self._frontier and time.monotonic() - there_at > _GONE_AFTER:
                    return None
            except FAULTS as fault:
                trouble, there_at = bus.server.describe(fault), time.monotonic()
            if time.monotonic() - started > MAX_WAIT:
                raise StateError(trouble)
            await asyncio.sleep(BEAT / 5)
        return None

    async def _serve(self, bus: Bus, epoch: str, offer: dict[str, Any]) -> None:
        settings = self._settings_for(offer)
        async with HttpFetcher(settings, {}) as fetcher, ParserPool(settings) as parsers:
            if self._is_stopping:
                return
            log.info("Joined as %s.", self._name)
            introduction = [self._name, settings.concurrency, self._frontier and self._frontier.session]
            # A beat shorter than the lead's, so that we let go before it takes back.
            lease = settings.timeout + LEASE_MARGIN - 2 * BEAT
            frontier = self._frontier = RemoteFrontier(bus, epoch, lease, introduction)
            try:
                await engine.crawl(frontier, fetcher, parsers, settings.concurrency)
            finally:
                await frontier.leave()

    def _settings_for(self, offer: Mapping[str, Any]) -> Settings:
        if offer["version"] != __version__:
            raise UsageError(
                f"the lead runs bloom-crawler {offer['version']} and this is {__version__}: they must match"
            )
        settings = Settings(**read_settings(offer["settings"]) | dict(self._given))
        if offer["used_secrets"] and not (settings.header or settings.cookies):
            raise UsageError(
                "this crawl uses secrets, which are never shared: give this worker its own -H or --cookies"
            )
        if settings.login_header and offer["spans_sites"] and not settings.secrets_for:
            raise UsageError(
                f"the seeds span several sites: to send {settings.login_header}, give the lead --secrets-for"
            )
        return within_file_limit(settings)
