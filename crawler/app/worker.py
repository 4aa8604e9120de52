"""A process that works for a shared crawl."""

import asyncio
import logging
import os
import socket
import time
from collections.abc import Mapping
from contextlib import aclosing, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from .. import __version__
from ..core import access, engine
from ..core.errors import StateError, UsageError
from ..core.settings import Settings
from ..features.scripts.loading import script_functions
from ..features.workers import WorkersSettings
from ..features.workers.bus import BEAT, SESSION_MARGIN, Bus
from ..features.workers.relay import Relay
from ..features.workers.remote import RemoteFrontier, SessionLostError
from ..features.workers.server import FAULTS, Server
from ..fetch.fetcher import HttpFetcher
from ..fetch.transports.connections import within_file_limit
from .pipeline import open_pipeline
from .settings import build_settings, read_settings

log = logging.getLogger(__name__)

MAX_WAIT = 600.0
"""How long a worker waits for a lead, or for Redis to come back."""
_GONE_AFTER = 5.0  # A live lead puts a lost job back sooner than this.


class Worker:
    def __init__(self, given: Mapping[str, Any]) -> None:
        self._given = {**given, **script_functions(given)}
        self._name = f"{socket.gethostname()}:{os.getpid()}"
        self._frontier: RemoteFrontier | None = None
        self._is_stopping = False

    async def work(self) -> None:
        """Until the crawl ends, or `stop` is called."""
        async with aclosing(Bus(Server.connect(WorkersSettings.of(build_settings(self._given))))) as bus:
            log.info("Waiting for --job %s on %s.", bus.server.job, bus.server.name)
            with suppress(*FAULTS):
                if await bus.has_parts():  # No error, since parts that were killed leave their keys.
                    log.warning("that job has parts, which take no workers")
            while job := await self._wait_for_lead(bus):
                try:
                    await self._serve(bus, *job)
                except ExceptionGroup as failures:
                    if not isinstance(cause := engine.first_cause(failures), SessionLostError):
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
        introduction = [self._name, settings.concurrency, self._frontier and self._frontier.session]
        # A beat shorter than the lead's, so that we let go before it takes back.
        session_time = settings.timeout + SESSION_MARGIN - 2 * BEAT
        frontier = RemoteFrontier(bus, epoch, session_time, introduction)
        (sites := access.NamedSites()).add(offer["sites"])
        allowed = partial(access.allowed, sites, settings)
        async with (
            HttpFetcher(settings) as http,
            open_pipeline(
                settings, http, frontier, allowed, offer["is_on_loopback"], spans_sites=len(sites) > 1
            ) as pipeline,
        ):
            if self._is_stopping:
                return
            log.info("Joined as %s.", self._name)
            self._frontier = frontier
            if settings.needs.whole_bodies:
                http.keepers.each.append(Relay())
            if jar := http.credentials.shareable_cookies:
                frontier.cookies = jar.feed()
            try:
                await engine.crawl(
                    frontier, pipeline.fetcher, pipeline.parsers, pipeline.stages, settings.concurrency
                )
            finally:
                await frontier.leave()

    def _settings_for(self, offer: Mapping[str, Any]) -> Settings:
        if offer["version"] != __version__:
            raise UsageError(
                f"the lead runs bloom-crawler {offer['version']} and this is {__version__}: they must match"
            )
        settings = build_settings(read_settings(offer["settings"]) | dict(self._given))
        own = {name.lower() for name, _ in settings.headers}
        inherited = (f"{name}: {value}" for name, value in offer["headers"] if name.lower() not in own)
        settings = replace(settings, header=(*inherited, *settings.header))
        if offer["signed_in"] and not settings.has_credentials:
            raise UsageError(
                "this crawl uses secrets, which are never shared: give this worker its own -H or --cookies"
            )
        if offer["used_script"] != settings.needs.chosen_links:
            raise UsageError(
                "a script is never shared: give --script to the lead and to each worker, or to none"
            )
        if settings.secret_header and len(offer["sites"]) > 1 and not settings.secrets_for:
            raise UsageError(
                f"the seeds span several sites: to send {settings.secret_header}, give the lead --secrets-for"
            )
        return within_file_limit(settings)
