"""A run that leads a shared crawl."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress

from .. import __version__
from ..frontier.local import LocalFrontier
from ..model import StateError
from ..settings import FLAGS, Settings
from ..store.database import Store
from ..store.folder import StateFolder
from .bus import Bus
from .filter import SharedSeen
from .lead import Lead, vacant_epoch
from .server import FAULTS, Server

log = logging.getLogger(__name__)


class Leadership:
    """A run's hold on a job."""

    def __init__(self, bus: Bus, old_epoch: str) -> None:
        self._bus, self._old_epoch = bus, old_epoch

    @classmethod
    @asynccontextmanager
    async def take(cls, settings: Settings, folder: StateFolder) -> AsyncIterator["Leadership"]:
        crawl_id = None
        with suppress(StateError), folder.reading() as store:
            crawl_id = store.meta.id
        async with aclosing(connect(settings)) as bus:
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
            "crawl": meta.id,
            "run": os.urandom(6).hex(),
            "settings": {name: value for name, value in meta.settings.items() if name not in _OWN}
            | {
                "fail_on_broken": settings.checks_links
            },  # It is never stored, yet changes how pages are read.
            "used_secrets": meta.used_secrets,
            "used_script": meta.used_script,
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


def connect(settings: Settings) -> Bus:
    assert settings.redis is not None
    server = Server(settings.redis, settings.job)
    server.check()
    return Bus(server)
