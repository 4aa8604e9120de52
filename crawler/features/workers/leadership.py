"""A run that leads a shared crawl."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress

from ... import __version__
from ...core.errors import StateError
from ...core.settings.headers import is_secret_header
from ...fetch.fetcher import HttpFetcher
from ...frontier.local import LocalFrontier
from ...store.database import Store
from . import WorkersSettings
from .bus import BEAT, Bus
from .lead import Lead
from .server import FAULTS, Server
from .shared_filter import SharedSeen

log = logging.getLogger(__name__)

_BEATS_WATCHED = 6
_SITES_OFFERED = 1000
"""Only a worker's `login` needs the seeds' sites. It takes any further one for a stranger."""


class Leadership:
    """A run's hold on a job."""

    def __init__(self, bus: Bus, old_epoch: str) -> None:
        self._bus, self._old_epoch = bus, old_epoch

    @classmethod
    @asynccontextmanager
    async def take(cls, settings: WorkersSettings, crawl_id: str) -> AsyncIterator["Leadership"]:
        """`crawl_id` is that of the crawl in the state folder, if there is one."""
        async with aclosing(Bus(Server.connect(settings))) as bus:
            old_epoch = await _vacant_epoch(bus, crawl_id)
            yield cls(bus, old_epoch)
            with suppress(*FAULTS):
                await bus.replace(old_epoch)  # In case this run had nothing left to lead.

    def seen(self, store: Store, settings: WorkersSettings) -> SharedSeen:
        self._seen = SharedSeen(self._bus.server, store, settings)
        return self._seen

    @asynccontextmanager
    async def lead(
        self, local: LocalFrontier, store: Store, settings: WorkersSettings, http: HttpFetcher
    ) -> AsyncIterator[Lead]:
        meta = store.meta
        # The settings that describe a machine do not pass from the lead to a worker.
        own = {"known", *(name for name, flag in settings.flags.items() if flag.of_worker)}
        shared = {name: value for name, value in meta.settings.items() if name not in own}
        # It is never stored, yet changes how pages are read.
        shared["fail_on_broken"] = settings.checks_links
        offer = {
            "version": __version__,
            "crawl": meta.id,
            "run": os.urandom(6).hex(),
            "settings": shared,
            "signed_in": meta.signed_in,
            "headers": [header for header in settings.headers if not is_secret_header(header[0])],
            "used_script": meta.used_script,
            "sites": [(site, *(store.sites.get(site) or ())) for site in store.sites.first(_SITES_OFFERED)],
            "is_on_loopback": store.sites.are_on_loopback(),
        }
        cookies = http.credentials.shareable_cookies
        lead = Lead(local, self._bus, offer, settings, cookies, http.keepers)
        await lead.open(self._old_epoch)
        log.info("Leading --job %s on %s.", settings.job, self._bus.server.name)
        rebuilding = asyncio.create_task(self._seen.keep())
        try:
            yield lead
        finally:
            rebuilding.cancel()
            await lead.close()


async def _vacant_epoch(bus: Bus, crawl_id: str) -> str:
    """The epoch to take over from. Raises StateError if another crawl is alive under the job's name."""
    with bus.server.naming_faults():
        epoch, offer = await bus.current()
        if epoch and offer.get("crawl") != crawl_id:
            before = await bus.beats()
            for _ in range(_BEATS_WATCHED):
                await asyncio.sleep(BEAT)
                if await bus.beats() > before:
                    raise StateError(f"another crawl leads --job {bus.server.job} on {bus.server.name}")
    return epoch
