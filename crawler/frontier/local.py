"""The frontier of a crawl whose state is on this machine.

    lease:     queues ─► dispatch (scheduler, checks) ─► Lease
    complete:  Outcome ─► decide ─► complete ─► commit ─► admission (seen, doubts, gates) ─► queues

The clock is read here, and passed down.

Invariants:
- A URL stays in the queue on disk until the commit that records or skips it.
- The crawl ends only when nothing is in flight, waiting, uncommitted or in doubt.
- Under --depth, a level opens only when the same is true of the level before.
- In a replay, the URLs with no stored response wait until the same is true of all the others.
"""

import asyncio
import itertools
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass

from ..core import urls
from ..core.messages import log
from ..core.model import Entry, Kind, Lease, Progress, Response, SkipReason
from ..core.results import Outcome
from ..core.settings import Settings
from ..core.waiting import wait_for_event
from ..store.database import Store
from ..store.queue import HELD
from .admission import Admission
from .blocklist import Blocklist
from .cache import Cache, conditions
from .checks import Checks
from .commit import Batch
from .complete import Completer
from .dispatch import Dispatcher
from .doubts import Verifier
from .failures import Failures
from .host import Host
from .outage import Outage
from .reader import Reader
from .rescope import Rescope
from .robots import RobotsCache
from .seams import Seams
from .slots import SideSlots

MAX_HANDLER_FAILURES = 10
"""This many in a row stop the run."""
_COMMIT_INTERVAL = 0.5
_LEAST_COMMIT_INTERVAL = 0.005


@dataclass(slots=True)
class _Flight:
    host: Host
    entry: Entry
    started: float
    old: Response | None
    """What a 304 would stand for."""
    is_with_host: bool = True


class LocalFrontier:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        admission: Admission,
        blocklist: Blocklist,
        seams: Seams,
        reader: Reader,
        cache: Cache,
    ) -> None:
        self._store, self._settings = store, settings
        self._admission, self._hosts = admission, admission.hosts
        self._blocklist, self._cache, self._reader = blocklist, cache, reader
        self._batch = batch = Batch(store, settings, admission, seams.writers, cache)
        self._changed = asyncio.Event()
        self.failures = Failures(batch, self._changed.set)
        self._outage = Outage(settings.tuning, self.failures.record, self.failures.requeue)
        robots = RobotsCache(store, settings, admission, batch, blocklist, self._outage)
        self._checks = Checks(store, settings, blocklist, robots, batch.budget, cache)
        self.access = self._checks.access
        self._dispatcher = Dispatcher(settings, self._hosts, self._checks, batch, self._outage, cache)
        self._scheduler = self._dispatcher.scheduler
        self._completer = Completer(
            store, settings, admission, batch, self._dispatcher, robots, seams.probe, self.failures
        )
        self._verifier = Verifier(store, settings, admission)
        self._rescope = Rescope(store, settings, admission)
        self._flights: dict[int, _Flight] = {}
        self._tickets = itertools.count(1)
        self._resources = SideSlots(
            self._hosts, self._checks, self._dispatcher, admission.scope, self._changed
        )
        reader.on_catching_up = self._changed.set
        self._committed_at = time.monotonic()
        self._zero = self._committed_at - store.meta.seconds
        self._is_stopping = self._blocks_changed = False

    async def lease(self) -> Lease | None:
        while not self.is_stopping:
            now = time.monotonic()
            self._changed.clear()
            if self._batch.is_full or now >= self._early_commit():
                self._commit()
                await asyncio.sleep(0)
            elif self._dispatcher.take_break():
                await asyncio.sleep(0)
            elif self._blocks_changed:
                self._blocks_changed = False
                await self._run_steps(self._rescope.lift_blocks(self._blocklist))
            elif self._verifier.is_due:
                await self._verifier.verify()
            elif self._reader.is_behind or self.failures.is_behind:
                await self._changed.wait()
            elif due := self._dispatcher.next(now):
                return self._launch(*due, now)
            elif not (self._dispatcher.needs_break or await self._wait() or await self._advance()):
                break
        return None

    async def slot(self, url: str) -> Lease | SkipReason:
        return await self._resources.slot(url, self.release)

    async def prerequisite(self) -> Lease:
        return await self._resources.prerequisite(self._launch)

    def sent(self, lease: Lease) -> None:
        if self._flights[lease.ticket].host.sent(time.monotonic()):
            self._changed.set()

    def received(self, lease: Lease) -> None:
        flight = self._flights[lease.ticket]
        if flight.is_with_host:
            flight.is_with_host = False
            self._scheduler.end(flight.host)
        self._changed.set()

    def complete(self, lease: Lease, outcome: Outcome) -> None:
        flight = self._flights[lease.ticket]
        self.received(lease)
        del self._flights[lease.ticket]
        if flight.old and outcome.response.status == 304:
            self._confirm(flight, flight.old, outcome.response)
        else:
            self._completer.complete(flight.host, flight.entry, outcome, flight.started, time.monotonic())
        if self._completer.handler_failures >= MAX_HANDLER_FAILURES and not self._is_stopping:
            log.warning("handlers have failed on %d pages in a row, so the run stops", MAX_HANDLER_FAILURES)
            self.stop()
        if self._batch.is_full:
            self._commit()

    def release(self, lease: Lease) -> None:
        """End a lease that will not be completed. Its request is given out again."""
        self.received(lease)
        flight = self._flights.pop(lease.ticket)
        if lease.request.kind not in (Kind.LOOKUP, Kind.RESOURCE):
            flight.host.retry(flight.entry)

    def tries_left(self, lease: Lease) -> int:
        """How many more tries its URL would get, should this one fail."""
        flight = self._flights[lease.ticket]
        return (
            0
            if flight.host.aside or flight.entry.is_probe
            else self._settings.retries - flight.entry.failures
        )

    async def keep(self) -> None:
        """Commit and probe at intervals, until cancelled. `lease` cannot: it waits for a free slot."""
        while True:
            await asyncio.sleep(_COMMIT_INTERVAL)
            self._commit()
            self._completer.probe_hosts(time.monotonic())
            self._blocks_changed |= self._blocklist.update()

    def wake(self) -> None:
        """URLs have been admitted from outside."""
        self._changed.set()

    def stop(self) -> None:
        self._is_stopping = True
        self._changed.set()

    def close(self) -> None:
        """Commit what is completed. The rest stays queued. Raises what the user's `follow` has raised."""
        self._commit()
        with self._store.transaction():
            self._admission.conclude()
        if self._checks.failure:
            raise self._checks.failure

    @property
    def is_stopping(self) -> bool:
        return self._is_stopping or self._checks.failure is not None or self.is_cut_off

    @property
    def is_cut_off(self) -> bool:
        """An outage has lasted longer than we wait."""
        return self._outage.is_too_long(time.monotonic())

    def progress(self) -> Progress:
        busiest = self._store.hosts.busiest(self._hosts.active, 3)
        return Progress(len(self._flights), self._admission.seen.filter.nbytes, busiest)

    def _launch(self, host: Host, entry: Entry, now: float) -> Lease:
        request, stored = entry.request, entry.stored
        if old := self._cache.revalidates and not stored and self._cache.earlier(entry):
            request = request._replace(headers={**request.headers, **conditions(old)})
        access = self.access(urls.origin(request.url))
        lease = Lease(next(self._tickets), request, *access, host.rate.delay, stored=stored)
        entry.has_credentials = lease.secrets and self._admission.scope.signed_in
        self._flights[lease.ticket] = _Flight(host, entry, now, old or None, is_with_host=not stored)
        return lease

    def _confirm(self, flight: _Flight, old: Response, new: Response) -> None:
        """After a 304, the stored response gets a lease of its own, to be parsed wherever the store is."""
        host, entry = flight.host, flight.entry
        self._completer.note_answer(host, entry, new, flight.started, time.monotonic())
        host.answered()
        if self._cache.confirm(entry, old, new):
            self._dispatcher.ready.append((host, entry))
        else:
            host.retry(entry)

    def _early_commit(self) -> float:
        return max(
            self._dispatcher.commit_by - _LEAST_COMMIT_INTERVAL, self._committed_at + _LEAST_COMMIT_INTERVAL
        )

    def _commit(self) -> None:
        self._committed_at, self._dispatcher.commit_by = time.monotonic(), math.inf
        self._batch.commit(seconds=self._committed_at - self._zero)
        self._admission.seen.save_if_due()
        self._reader.notify()
        self._changed.set()

    def _admit_held(self) -> bool:
        with self._store.transaction():
            return self._admission.admit_held()

    async def _run_steps(self, steps: Iterator[None]) -> None:
        self._commit()
        for _ in steps:
            await asyncio.sleep(0)
        for host_id in self._hosts.active:
            self._hosts.review(host_id)

    async def _wait(self) -> bool:
        """Wait for a change, or for the next thing that is due. False if there is nothing to wait for."""
        times = [at for at in (self._scheduler.next_time(), self._outage.next_probe) if at is not None]
        if not (self._flights or times or self.failures.pending):
            return False
        if (until := min(self._early_commit(), *times, math.inf)) == math.inf:
            await self._changed.wait()  # `keep` ends this at its next commit, if nothing else does.
        else:
            await wait_for_event(self._changed, until - time.monotonic())
        return True

    async def _advance(self) -> bool:
        """Nothing is in flight or due. Do the next thing that may bring more work; False if there is none."""
        limits = self._hosts.limits
        if not self._batch.is_empty or self._hosts.changes.to_save:
            self._commit()
        elif self._store.meta.scope_has_grown:
            await self._run_steps(self._rescope.after_scope_has_grown())
        elif self._outage.confirm() or await self._verifier.verify() or self._hosts.changes.to_review:
            pass
        elif not limits.is_reached and self._admit_held():
            await asyncio.sleep(0)
        elif not limits.is_reached and limits.level < (level := self._store.hosts.lowest_level()) < HELD:
            limits.level = level
        elif self._cache.is_replaying:
            with self._store.transaction():
                self._cache.end_replay()
            self._dispatcher.end_replay()
        elif steps := self._admission.last_links():
            await self._run_steps(steps)
        else:
            return False
        return True
