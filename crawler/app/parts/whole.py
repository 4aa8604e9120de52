"""A run with --parts. The parts do the crawling, and the store of the whole is then made from theirs.

All else is that of any run: the settings, the seeds, starting over, and what follows the last page.
"""

import asyncio
import gzip
import hashlib
import io
import json
import time
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from typing import Any

from ...core import urls
from ...core.errors import UsageError
from ...core.model import Kind, Progress
from ...features.parts import PartsSettings
from ...features.parts.caller import Caller
from ...features.parts.homes import Homes
from ...features.parts.messages import Order
from ...store.schema import ADD_TO_TALLY
from ...store.skips import WAITING
from ..inputs.seeds import Seed
from ..run import Run
from ..settings import FLAGS, build_settings
from .merge import merge

_NOT_FOR_PARTS = (
    *("seeds", "state", "config", "block", "restart", "refresh", "max_pages", "max_time", "metrics_port"),
    *("parts", "cluster", "collect", "output", "junit", "fail_on", "baseline"),
)
_FILES = ("script", "cookies", "ca_file")
_TALLY_INTERVAL = 0.5


class WholeRun(Run):
    _caller: Caller | None = None
    _is_merging = False

    def stop(self) -> None:
        super().stop()
        if self._caller:
            self._caller.stop()

    def progress(self) -> Progress | str:
        if self._is_merging or not self._caller:
            return "putting the parts together" if self._is_merging else super().progress()
        if not (each := self._caller.figures.values()):
            return "starting the parts"
        busiest = sorted((host for part in each for host in part.busiest), key=lambda host: -host[1])
        return Progress(
            sum(part.in_flight for part in each), sum(part.filter_bytes for part in each), busiest[:3]
        )

    async def _crawl(self, loop: Callable[..., Awaitable[None]]) -> None:
        store, settings = self.store, PartsSettings.of(self.settings)
        if Homes(self.folder.parts).away and not (settings.cluster or settings.restart):
            raise UsageError("this crawl's parts are on a cluster: give --cluster again, or --restart")
        await self._open_features(build_settings({**settings.chosen, "warc": False}))  # The parts archive.
        self._admission.seen.close()
        self._admission.seen.is_whole = False  # It must not be saved again, since the URLs will change.
        self._caller = caller = Caller(settings, self.folder, self._order(), f"{__package__}.member")
        with store.transaction():
            store.meta.awaits_parts, store.meta.gaps_in_parts, store.meta.stopped_by = True, [], None
        if self._is_stopping:
            caller.stop()
        tallying = asyncio.create_task(self._keep_tallies(caller, time.monotonic() - store.meta.seconds))
        try:
            await caller.run()
        finally:
            tallying.cancel()
            await asyncio.wait([tallying])
        endings = caller.endings.values()
        if caller.homes.away:
            with store.transaction():
                store.meta.gaps_in_parts = [list(gap) for ending in endings for gap in ending.gaps]
                store.meta.awaits_parts = sum(ending.is_finished for ending in endings) != settings.parts
                store.meta.awaits_walls &= store.meta.awaits_parts
        else:
            self._is_merging = True
            for _ in merge(self.folder, store):
                await asyncio.sleep(0)
        for error in filter(None, (ending.error for ending in endings)):
            raise error

    def _has_work(self) -> bool:
        """Without the parts' records, only they can tell."""
        return self.store.meta.gaps_in_parts is not None or super()._has_work()

    def _is_cut_off(self) -> bool:
        return self.store.meta.stopped_by == "outage"

    def _order(self) -> Order:
        meta, chosen = self.store.meta, self.settings.chosen
        given: dict[str, Any] = {
            name: value
            for name, value in chosen.items()
            if (name in FLAGS or name == "tuning") and name not in _NOT_FOR_PARTS
        }
        given |= {"fail_on_broken": True} if chosen.get("junit") else {}  # Both need the same of a crawl.
        if given.get("replay"):  # A part knows of a replay by the whole's new id.
            del given["replay"]
        own = self.folder.path.resolve()
        given["known"] = tuple("" if Path(path).resolve() == own else path for path in self.settings.known)
        paths = {name: Path(given[name]).absolute() for name in _FILES if given.get(name)}
        try:
            files = {name: path.read_bytes() for name, path in paths.items()}
        except OSError as error:
            raise UsageError(f"cannot read {error.filename}: {error.strerror}") from None
        given |= {name: str(path) for name, path in paths.items()}
        seeds, stamp = self._packed_seeds()
        whole = meta.id, meta.created_at, meta.is_refresh, meta.awaits_walls, len(meta.runs)
        return Order(given, files, seeds, stamp, *whole, self.settings.max_pages is not None)

    def _packed_seeds(self) -> tuple[bytes, str]:
        """With a stamp that ignores their order, which a merge changes, and their passwords."""
        packed, stamp = io.BytesIO(), 0
        with gzip.open(packed, "wt", compresslevel=1) as lines:
            for seed in self._seeds():
                lines.write(json.dumps(seed) + "\n")
                stamp += int.from_bytes(hashlib.md5(json.dumps([seed.url, seed.request]).encode()).digest())
        return packed.getvalue(), f"{stamp:x}"

    def _seeds(self) -> Iterator[Seed]:
        store, passwords = self.store, self._reconciler.passwords
        refused = store.db.execute(f"SELECT url, request FROM skips WHERE kind = {Kind.SEED} AND id IS NULL")
        for rows in store.urls.seeds(), refused:
            for url, request in rows:
                site = store.sites.get((origin := urls.origin(url)).site)
                yield Seed(
                    url, bool(site and site.trusted), passwords.get((origin.site, origin.secure)), request
                )

    async def _keep_tallies(self, caller: Caller, zero: float) -> None:
        """So that the progress bar, `stats` and the metrics read the parts' counts as one crawl's."""
        try:
            while True:
                await asyncio.sleep(_TALLY_INTERVAL)
                self._tally(caller, zero)
        finally:
            self._tally(caller, zero)

    def _tally(self, caller: Caller, zero: float) -> None:
        store, each = self.store, caller.figures.values()
        if store.has_failed or len(each) != PartsSettings.of(self.settings).parts:
            return
        store.queue.length = queued = sum(part.queued for part in each)
        # The parts' queues are out of this store's reach, as are the links that a gate holds back.
        rows = [("skip", WAITING.reason, queued, 0), *(row for part in each for row in part.tallies)]
        with store.transaction():
            store.db.execute("DELETE FROM tallies")
            store.db.execute("DELETE FROM queue")
            store.db.execute("UPDATE hosts SET queued = 0 WHERE queued")
            store.db.executemany(f"INSERT INTO tallies VALUES (?, ?, ?, ?) {ADD_TO_TALLY}", rows)
            store.meta.seconds, store.meta.active_at = time.monotonic() - zero, time.time()
