"""The frontier of a part: the local one, which waits for the other parts when it has run dry.

Invariants:
- It says that it is idle only while the local frontier has nothing to give, and no link has come since.
- The crawl never waits for the exchange. Without it, the outboxes grow on disk.
"""

import asyncio
import json
import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from ...core import messages
from ...core.errors import UsageError
from ...core.model import Lease, Reason
from ...core.waiting import wait_for_event
from ...frontier.admission import Admission
from ...frontier.local import LocalFrontier
from ...store.database import Store
from . import PartsSettings
from .exchange import Exchange, ExchangeError
from .gate import LinkExchange
from .membership import State, Status, conflict, is_all_delivered, is_over
from .peers import Peers

log = logging.getLogger(__name__)

_SHORTEST_PAUSE = 0.1
_BUSY = 50  # Requests a second, from which larger batches are worth a longer pause.
_SILENCE = 5.0  # After this long, it says which parts it is waiting for.
_FAREWELL = 3.0  # How long a part that is leaving tries to deliver its links.


def longest_pause(parts: int) -> float:
    return max(0.5, parts / 40)


class Part:
    def __init__(
        self, exchange: Exchange, settings: PartsSettings, own: Status, found: Sequence[Status]
    ) -> None:
        """`found` is what the job held before this run."""
        self._exchange, self._settings, self._own, self._found = exchange, settings, own, found
        self._replaces = next((peer.run for peer in found if peer.number == own.number), "")
        self._first_beats: dict[str, int] = {}
        self._is_idle = self._is_over = self._is_down = self._has_links = False
        self._leases, self._awaited = 0, list[int]()
        self._changed = asyncio.Event()

    def join(self, store: Store, admission: Admission, has_work: bool) -> bool:
        """False if the parts have finished, and nothing has changed since."""
        self._store, self._admission, self._gate = store, admission, admission.gate(LinkExchange)
        seeds = None if store.meta.pending_seeds else self._gate.seeds.digest()
        self._own = own = self._own._replace(crawl=store.meta.id, seeds=seeds)
        self._joined_at = time.monotonic()
        self._peers = Peers(store, admission, self._gate, own, self._joined_at)
        is_needed = any(
            not (peer.has_ended or peer.number == own.number or conflict(own, peer)) for peer in self._found
        )
        has_work = has_work or self._settings.retry_failed or Reason.PART in store.counts("skip")
        if not (has_work or is_needed) and store.meta.parts_finished_on == self._agreement():
            return False
        with store.transaction():
            store.meta.awaits_parts, store.meta.parts_finished_on = True, None
        log.info("Part %s of %s.", self._settings.part, self._exchange.name)
        return True

    def around(self, local: LocalFrontier) -> "Part":
        self._local = local
        self.sent, self.received, self.complete = local.sent, local.received, local.complete
        return self

    def wake(self) -> None:
        """It may have new work."""
        self._is_idle, self._has_links = False, True
        self._local.wake()

    async def lease(self) -> Lease | None:
        while True:
            self._has_links = False
            if lease := await self._local.lease():
                self._leases += 1
                return lease
            self._is_idle = not (self._has_links or self._local.is_stopping or await self._send_skipped())
            while self._is_idle and not (self._is_over or self._local.is_stopping):
                self._changed.clear()
                await wait_for_event(self._changed, _SHORTEST_PAUSE)
            if self._is_over or self._local.is_stopping:
                return None

    async def keep(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._local.keep())
            await self._send_skipped()
            pause = 0.0
            while not self._is_over:
                await asyncio.sleep(pause)
                await self._beat()
                self._is_over = self._is_idle and self._has_all_ended(time.monotonic())
                self._changed.set()
                pause, self._leases = self._next_pause(pause), 0

    def _next_pause(self, last: float) -> float:
        """Short while a part may be waiting for links. Otherwise long, which makes larger batches."""
        is_busy = self._leases > _BUSY * last and not (self._is_idle or self._peers.has_backlog)
        return longest_pause(self._own.parts) / (1 if is_busy or self._is_down else 5)

    async def leave(self) -> None:
        """Deliver what can be in a moment, and tell the others not to wait for this part."""
        if not self._is_over:
            await self._flush()
        statuses = self._statuses()
        behind = [status.state for status in statuses.values() if status.queued]
        is_cut_short = State.LEFT in behind or State.WORKING in behind
        is_whole = self._is_over and is_all_delivered(statuses, self._own.parts) and not is_cut_short
        with self._store.transaction():
            self._store.meta.awaits_parts = not is_whole
            # A crawl that has read nothing is tried again, and then each part may be needed.
            if is_whole and not behind and any(status.has_read_a_page for status in statuses.values()):
                self._store.meta.parts_finished_on = self._agreement()
        last = self._status()._replace(state=State.FINISHED if self._is_over else State.LEFT)
        with suppress(TimeoutError, ExchangeError):
            async with asyncio.timeout(_FAREWELL):
                reply = await self._exchange.post(last, self._replaces, {})
                if reply and sum(peer.has_ended for peer in reply[0]) == len(reply[0]) >= self._own.parts:
                    await self._exchange.clear(max(peer.parts for peer in reply[0]))

    def unfinished(self) -> Iterator[str]:
        """What the other parts had left to do, when this one last heard."""
        for number in self._peers.numbers:
            name, peer = f"part {number}/{self._own.parts}", self._peers.statuses.get(number)
            if peer is None:
                yield f"{name} has not been heard from"
            elif peer.queued and peer.state != State.WORKING:
                yield f"{name} has stopped with {messages.count(peer.queued, 'URL')} queued"
            elif peer.state == State.WORKING:
                yield f"{name} had not finished"
            elif peer.sent.get(str(self._own.number), 0) > (self._status().taken_from(peer) or 0):
                yield f"{name} still has links for this part in its outbox"

    def _agreement(self) -> str:
        """A change in any of this may give some part work, and so links for this one."""
        return json.dumps([self._own.terms, self._own.seeds, self._store.meta.judged_by], sort_keys=True)

    async def _send_skipped(self) -> bool:
        has_any = Reason.PART in self._store.counts("skip")
        for _ in self._gate.send_skipped() if has_any else ():
            await asyncio.sleep(0)
        return has_any

    def _status(self) -> Status:
        return self._own._replace(
            state=State.IDLE if self._is_idle else State.WORKING,
            queued=self._store.queue.length + self._admission.doubts,
            sent=self._peers.sent(),
            received=dict(self._peers.received),
            gone=self._gone(time.monotonic()),
            has_read_a_page=self._store.has_read_a_page(),
        )

    def _statuses(self) -> dict[int, Status]:
        return self._peers.statuses | {self._own.number: self._status()}

    def _gone(self, now: float) -> list[int]:
        statuses, max_wait = self._peers.statuses, self._settings.tuning.max_part_wait
        return [
            number
            for number, heard_at in self._peers.heard_at.items()
            if now - heard_at > max_wait or (number in statuses and statuses[number].has_ended)
        ]

    def _has_all_ended(self, now: float) -> bool:
        statuses, parts, gone = self._statuses(), self._own.parts, self._gone(now)
        heard_at = self._peers.heard_at
        silent = [number for number in heard_at if now - heard_at[number] > _SILENCE and number not in gone]
        if silent and silent != self._awaited and not self._is_down:
            log.info("Waiting for %s.", ", ".join(f"part {number}/{parts}" for number in silent))
        self._awaited = silent
        if not is_over(statuses, parts, gone):
            return False
        # When all the parts are started again, the first finds that the others have left.
        had_left = any(
            peer.has_ended and peer.run == statuses.get(peer.number, self._own).run for peer in self._found
        )
        is_whole = is_all_delivered(statuses, parts) and not any(peer.queued for peer in statuses.values())
        return is_whole or not had_left or now - self._joined_at > self._settings.tuning.part_restart_wait

    async def _flush(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_FAREWELL):
                await self._beat()
                while not self._is_down and self._has_links_to_deliver():
                    await asyncio.sleep(_SHORTEST_PAUSE)
                    await self._beat()

    def _has_links_to_deliver(self) -> bool:
        own = self._status()
        return any(not (peer.has_ended or peer.has_all_from(own)) for peer in self._peers.statuses.values())

    async def _beat(self) -> None:
        """One round with the exchange."""
        self._own = self._own._replace(beat=self._own.beat + 1)
        try:
            reply = await self._exchange.post(self._status(), self._replaces, self._peers.batches())
        except ExchangeError as error:
            if not self._is_down:
                log.warning("%s (links for other parts wait on disk until it is back)", error)
            self._is_down = True
            return
        if self._is_down:
            self._is_down = False
            log.info("%s is back.", self._exchange.name)
        if cause := self._conflict(reply[0] if reply else None):
            raise UsageError(f"{self._exchange.name} {cause}")
        assert reply
        self._peers.hear(reply[0], time.monotonic())
        if self._peers.commit(reply[1]):
            self.wake()

    def _conflict(self, statuses: Sequence[Status] | None) -> str | None:
        """Of two running parts that disagree, the one that started later gives way."""
        if statuses is None:
            return f"has another part {self._settings.part} running"
        for peer in statuses:
            is_running = self._first_beats.setdefault(peer.run, peer.beat) != peer.beat and not peer.has_ended
            if is_running and peer.started < self._own.started and (cause := conflict(self._own, peer)):
                return cause
        return None
