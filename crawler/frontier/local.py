"""The frontier of a crawl whose state is on this machine.

    claim:   queues ─► dispatch (schedule, robots) ─► Claim
    settle:  Outcome ─► outcomes (health) ─► ledger ─► commit ─► admission (seen, doubts) ─► queues

Invariants:
- A URL stays in the queue on disk until the commit that settles it.
- The crawl ends only when nothing is in flight, waiting, uncommitted or in doubt.
- Under --depth, a level opens only when the same is true of the level before.
"""

import asyncio
import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass

from ..archive.warc import Archive
from ..model import Claim, Kind, Outcome, Progress
from ..settings import Settings
from ..store.database import Store
from . import revision
from .admission import Admission
from .blocklist import Blocklist
from .dispatch import Dispatcher
from .doubts import Verifier
from .hosts import Entry, Host, Work
from .ledger import Ledger
from .outcomes import Outcomes
from .previous import Previous, conditions, confirmed, kept_by
from .queues import Queues

_COMMIT_INTERVAL = 0.5
_LEAST_COMMIT_INTERVAL = 0.005


@dataclass(slots=True)
class _Flight:
    host: Host
    work: Work
    started: float
    old: Outcome | None
    """What a 304 would stand for."""
    is_with_host: bool = True


class LocalFrontier:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        admission: Admission,
        blocklist: Blocklist,
        archive: Archive | None,
        previous: Previous | None,
    ) -> None:
        self._store, self._admission, self._blocklist, self._previous = store, admission, blocklist, previous
        self._retries = settings.retries
        self._queues = Queues(store, settings)
        self._ledger = Ledger(store, settings, self._queues, admission, archive)
        self._dispatcher = Dispatcher(store, settings, self._queues, self._ledger, blocklist)
        self._outcomes = Outcomes(
            store, settings, admission.scope, self._queues, self._ledger, self._dispatcher
        )
        self._verifier = Verifier(store, settings, admission)
        self._flights: dict[int, _Flight] = {}
        self._tickets = itertools.count(1)
        self._changed = asyncio.Event()
        self._committed_at = time.monotonic()
        seconds = store.meta.get("seconds", 0.0)
        self._zero = self._committed_at - seconds
        self._queued_offset = store.hosts.totals()[1] - store.queue.change
        self._is_stopping = self._is_held = self._blocks_changed = False
        self.on_commit: Callable[[], None] = lambda: None
        run = {
            "at": time.time(),
            "seconds": seconds,
            "after": store.records.last_sequence(),
            "kept": kept_by(settings),
        }
        with store.transaction():
            store.meta.set(runs=[*store.meta.get("runs", []), run])
            if not settings.links:
                store.meta.set(links_dropped=True)

    async def claim(self) -> Claim | None:
        dispatcher, ledger = self._dispatcher, self._ledger
        while not self._is_stopping and not self.is_cut_off:
            self._changed.clear()
            self._outcomes.health.review_held()
            now = time.monotonic()
            if ledger.is_full or now >= self._early_commit():
                self._commit()
                await asyncio.sleep(0)
            elif self._blocks_changed:
                await self._apply_blocks()
            elif self._verifier.is_due:
                await self._verify()
            elif self._is_held:
                await self._changed.wait()
            elif turn := dispatcher.next(now):
                return self._launch(*turn, now)
            elif not ledger.is_full and not await self._wait() and not await self._turn_over():
                break
        return None

    def sent(self, claim: Claim) -> None:
        host = self._flights[claim.ticket].host
        was_starting = host.starting
        self._dispatcher.schedule.sent(host, time.monotonic())
        if was_starting:
            self._consider(host)

    def received(self, claim: Claim) -> None:
        flight = self._flights[claim.ticket]
        flight.is_with_host = False
        self._dispatcher.schedule.end(flight.host)
        self._consider(flight.host)

    def settle(self, claim: Claim, outcome: Outcome) -> None:
        flight = self._flights.pop(claim.ticket)
        if flight.is_with_host:
            self._dispatcher.schedule.end(flight.host)
        if flight.old and outcome.response.status == 304:
            outcome = confirmed(flight.old, outcome)
        self._outcomes.settle(flight.host, flight.work, outcome, flight.started, claim.secrets)
        self._consider(flight.host)
        if self._ledger.is_full:
            self._commit()

    def take_back(self, claim: Claim) -> None:
        """End a claim that will never be settled. Its work is given out again."""
        flight = self._flights.pop(claim.ticket)
        if flight.is_with_host:
            self._dispatcher.schedule.end(flight.host)
        if claim.request.kind != Kind.LOOKUP:
            self._outcomes.health.try_again(flight.host, flight.work)
        self._consider(flight.host)

    def tries_left(self, claim: Claim) -> int:
        """How many more tries its URL would get, should this one fail."""
        flight = self._flights[claim.ticket]
        is_probe = flight.host.aside or (isinstance(flight.work, Entry) and flight.work.is_probe)
        return 0 if is_probe else self._retries - flight.work.failures

    async def keep(self) -> None:
        """Commit and probe at intervals, until cancelled. `claim` cannot: it waits for a free slot."""
        while True:
            await asyncio.sleep(_COMMIT_INTERVAL)
            self._commit()
            self._outcomes.health.send_probes()
            self._blocks_changed |= self._blocklist.update()
            self._changed.set()

    def hold(self, is_held: bool) -> None:
        """Give out no claims for now."""
        self._is_held = is_held
        self._changed.set()

    def stop(self) -> None:
        self._is_stopping = True
        self._changed.set()

    def close(self) -> None:
        """Commit what is settled. The rest stays queued."""
        self._commit()

    @property
    def is_cut_off(self) -> bool:
        """An outage has lasted longer than we wait."""
        return self._dispatcher.outage.is_too_long(time.monotonic())

    def progress(self) -> Progress:
        store = self._store
        records = store.tallies("record")
        failures = sum(store.counts("error").values())
        failures += sum(count for status, count in store.counts("status").items() if status >= 400)
        return Progress(
            pages=records.get("page", (0, 0))[0],
            queued=self._queued_offset + store.queue.change,
            errors=failures,
            bytes=sum(size for _, size in records.values()),
            in_flight=len(self._flights),
            filter_bytes=self._admission.seen.filter.nbytes,
            workers=store.counts("worker"),
            busiest=store.hosts.busiest(self._queues.working, 3),
        )

    def _launch(self, host: Host, work: Work, now: float) -> Claim:
        claim = self._dispatcher.claim(next(self._tickets), work)
        old = self._previous.outcome(work) if self._previous and isinstance(work, Entry) else None
        self._flights[claim.ticket] = _Flight(host, work, now, old)
        return claim._replace(request=claim.request._replace(headers=conditions(old))) if old else claim

    async def _apply_blocks(self) -> None:
        self._blocks_changed = False
        self._commit()
        for _ in revision.lift_blocks(self._store, self._admission, self._blocklist):
            await asyncio.sleep(0)
        self._commit()
        for host in list(self._queues.working.values()):
            self._consider(host)

    def _consider(self, host: Host) -> None:
        self._dispatcher.consider(host)
        self._changed.set()

    def _early_commit(self) -> float:
        return max(
            self._dispatcher.hunger - _LEAST_COMMIT_INTERVAL, self._committed_at + _LEAST_COMMIT_INTERVAL
        )

    def _commit(self) -> None:
        self._committed_at, self._dispatcher.hunger = time.monotonic(), float("inf")
        for host in self._ledger.commit(seconds=self._committed_at - self._zero):
            self._consider(host)
        self._admission.seen.save_if_due()
        self.on_commit()

    async def _verify(self) -> None:
        await self._verifier.verify(self._queues.level)
        self._commit()

    async def _wait(self) -> bool:
        """Wait for a change, or for the next thing that is due. False if there is nothing to wait for."""
        outage = self._dispatcher.outage
        times = [self._dispatcher.schedule.next_time(), None if outage.since is None else outage.next_probe]
        if not self._flights and times == [None, None]:
            return False
        until = min(when for when in (*times, self._early_commit()) if when is not None)
        if until == float("inf"):
            await self._changed.wait()
            return True
        # The event loop's timers count whole milliseconds, and would otherwise fire just too soon.
        timer = asyncio.get_running_loop().call_later(until - time.monotonic() + 0.001, self._changed.set)
        await self._changed.wait()
        timer.cancel()
        return True

    async def _turn_over(self) -> bool:
        """All is quiet. Clear up, or open the next level. False if there was nothing to do."""
        if not self._ledger.is_empty or self._queues.changed:
            self._commit()
        elif self._ledger.held:
            self._ledger.release_held()
        elif self._admission.doubts:
            await self._verify()
        elif self._queues.ceiling == self._queues.level < (rank := self._store.hosts.lowest_rank() or 0):
            self._queues.level = rank
            self._queues.sweep()
        else:
            return False
        return True
