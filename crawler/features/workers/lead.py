"""The lead's side: it deals the local frontier's leases out to itself and to its workers.

Invariants:
- A worker holds no more leases than it has slots, which also bounds what can wait in the streams.
- A worker's leases are taken back only when it has left, or when its session has run out on the server's
  clock, by when none of its requests can still be open. What it reports after that is ignored.
- No URL ends as unanswered on a worker's word alone, since the fault may be that worker's network.
- A crawl without credentials has one set of cookies: changes go to a worker ahead of its next lease.
- The store stays the truth. Without Redis the lead carries on alone, and it can put all back.
"""

import asyncio
import json
import logging
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from ...core import headers, politeness
from ...core.errors import StateError
from ...core.messages import Warnings
from ...core.model import Lease, Response
from ...core.results import Outcome
from ...core.settings import Settings
from ...core.waiting import wait_for_event
from ...fetch.cookies.jar import Jar
from ...fetch.keepers import Keepers
from ...frontier.decide import may_be_sent_again
from ...frontier.local import LocalFrontier
from . import encoding, relay
from .bus import BEAT, LEAD, SESSION_MARGIN, Bus, Letter, posted_at
from .member import MAX_FAILURES, Member
from .server import FAULTS
from .slots import GrantedSlots

log = logging.getLogger(__name__)

_SUSPECT_AFTER = 4 * BEAT
_FAREWELL = 3.0  # How long an ending lead waits for its workers to leave.
_MAX_STICKY = 10_000


class Lead:
    """The frontier of the lead's own engine."""

    def __init__(
        self,
        local: LocalFrontier,
        bus: Bus,
        offer: Mapping[str, Any],
        settings: Settings,
        cookies: Jar | None,
        keepers: Keepers,
    ) -> None:
        self._keepers = keepers
        self._local, self._bus, self._offer, self._cookies = local, bus, offer, cookies
        self.sent, self.received = local.sent, local.received
        self._renders = settings.needs.routes
        self._session_time = settings.timeout + SESSION_MARGIN
        self._own = Member(LEAD, settings.concurrency)
        self._own_leases: asyncio.Queue[Lease | None] = asyncio.Queue()
        self._members: dict[str, Member] = {}
        self._sticky: dict[str, Member] = {}
        self._failing = Warnings("workers that get no answers")
        self._epoch, self._cursor = "", b"0"
        self._server_time = 0.0
        self._down_since: float | None = None
        self._freed, self._posted = asyncio.Event(), asyncio.Event()

    async def lease(self) -> Lease | None:
        return await self._own_leases.get()

    def complete(self, lease: Lease, outcome: Outcome) -> None:
        self._complete(self._own, lease, outcome._replace(worker=LEAD))

    async def open(self, old_epoch: str) -> None:
        with self._bus.server.naming_faults():
            await self._begin_epoch(old_epoch)
        if old_epoch:  # The workers of a lead that was killed drop their requests at their next beat.
            await asyncio.sleep(BEAT)

    async def keep(self) -> None:
        """Deal, read and write, until cancelled."""
        async with asyncio.TaskGroup() as tasks:
            self._tasks = tasks
            for duty in (self._local.keep(), self._deal(), self._read(), self._write()):
                tasks.create_task(duty)

    async def close(self) -> None:
        """Tell the workers that it is over, and leave no key behind."""
        with suppress(*FAULTS):
            async with asyncio.timeout(_FAREWELL):
                ends = [(session, Letter(LEAD, 0, [["end"]])) for session in self._members]
                await self._bus.post(self._epoch, ends)
                waiting = {session for session, member in self._members.items() if self._is_there(member)}
                while waiting:
                    for letter_id, letter in await self._bus.read(self._epoch, LEAD, self._cursor):
                        self._cursor = letter_id
                        waiting -= {letter.session} if ["leave"] in letter.items else set()
        with suppress(*FAULTS):
            await self._bus.replace(self._epoch)

    async def _deal(self) -> None:
        while True:
            while self._least_busy() is None:
                await self._change()
            if (lease := await self._local.lease()) is None:
                break
            if lease.stored:  # It is here already.
                self._stick(lease.request.url, self._own)
                while not self._own.has_room(self._server_time):
                    await self._change()
            # A redirect stays with the worker that may just have been given a cookie for it.
            member = self._sticky.pop(lease.request.url, None)
            if not (member := member if member and self._is_there(member) else self._least_busy()):
                self._local.release(lease)
                continue
            member.leases[lease.ticket], member.last_ticket = lease, lease.ticket
            if member is self._own:
                self._own_leases.put_nowait(lease)
            else:
                if member.cookies and (changes := member.cookies.take()):
                    self._say(member, "cookies", changes)
                self._say(member, "lease", *encoding.encode_lease(lease))
        # A worker may hold many pages that wait for its browser. Those stay in the queue.
        with suppress(TimeoutError):
            async with asyncio.timeout(self._session_time if self._renders else None):
                while any(member.leases for member in self._members.values() if self._is_heard(member)):
                    await self._change()
        self._own_leases.put_nowait(None)

    def _say(self, member: Member, *item: object) -> None:
        member.unsent.append(list(item))
        self._posted.set()

    async def _change(self) -> None:
        self._freed.clear()
        await self._freed.wait()

    def _is_heard(self, member: Member) -> bool:
        return self._down_since is None and self._server_time - member.heard_at < _SUSPECT_AFTER

    def _is_there(self, member: Member) -> bool:
        return member is self._own or (member.slots > 0 and self._is_heard(member))

    def _least_busy(self) -> Member | None:
        members, now = (self._own, *self._members.values()), self._server_time
        free = (member for member in members if member.has_room(now) and self._is_there(member))
        return min(free, key=Member.load, default=None)

    def _complete(self, member: Member, lease: Lease, outcome: Outcome) -> None:
        del member.leases[lease.ticket]
        self._freed.set()
        if target := headers.redirect_target(lease.request.url, outcome.response):
            self._stick(target, member)
        if member is self._own or self._is_believed(member, lease, outcome.response):
            self._local.complete(lease, outcome)
        else:
            self._local.release(lease)

    def _is_believed(self, worker: Member, lease: Lease, response: Response) -> bool:
        """False if the URL is to be tried again as if this had not happened."""
        if relay.is_left_to_the_lead(lease.request, response):
            self._stick(lease.request.url, self._own)
            return False
        if response.status is not None:
            worker.failures = 0
            return True
        if response.error is None or not may_be_sent_again(lease.request, response):
            return True
        worker.failures, worker.failed_at = worker.failures + 1, self._server_time
        if worker.failures == MAX_FAILURES:
            self._failing.warn(f"worker {worker.name} gets no answers ({response.error}: {response.detail})")
        tries_left = 0 if worker.is_failing else self._local.tries_left(lease)
        if tries_left <= 1 or not politeness.may_pass(response):
            self._stick(lease.request.url, self._own)
        return tries_left > 0 and politeness.may_pass(response)

    def _stick(self, url: str, member: Member) -> None:
        if len(self._sticky) >= _MAX_STICKY:
            self._sticky.clear()
        self._sticky[url] = member

    async def _read(self) -> None:
        while True:
            epoch = self._epoch
            try:
                letters = await self._bus.read(epoch, LEAD, self._cursor)
            except FAULTS:
                await asyncio.sleep(BEAT)
                continue
            for _, letter in letters:
                await self._take_in([item for item in letter.items if item[0] == "complete"])
            for letter_id, letter in letters if epoch == self._epoch else ():
                self._cursor, self._server_time = letter_id, posted_at(letter_id)
                if letter.session == LEAD:
                    # Our own beat, so all that was posted before this time has been read.
                    self._expire(self._server_time - self._session_time)
                else:
                    self._hear(letter)
            self._freed.set()

    async def _take_in(self, completions: list[list[Any]]) -> None:
        """Put each outcome in place of its encoded form, once its body is kept."""
        outcomes = [encoding.decode_outcome(item[2]) for item in completions]
        if self._keepers.each:
            outcomes = await asyncio.gather(*(relay.kept(outcome, self._keepers) for outcome in outcomes))
        for item, outcome in zip(completions, outcomes, strict=True):
            item[2] = outcome

    def _hear(self, letter: Letter) -> None:
        if letter.number == 1 and letter.session not in self._members:
            _, name, slots, replaces = letter.items[0]
            self._dismiss(replaces, "has started again")
            self._members[letter.session] = Member(
                name, slots, cookies=self._cookies.feed() if self._cookies else None
            )
            log.info("Worker %s has joined.", name)
        member = self._members.get(letter.session)
        if member is None or not member.accept(letter, self._server_time):
            return
        for word, *details in letter.items:
            if word == "stop":
                member.slots = 0
            elif word == "leave":
                self._dismiss(letter.session, "has left")
            elif word == "cookies":
                if member.cookies:
                    member.cookies.apply(*details)
            elif word == "join":
                pass
            elif details[0] < 0:  # The ticket of a side request.
                member.granted = member.granted or GrantedSlots(self._local, partial(self._say, member))
                member.granted.hear(self._tasks, word, *details)
            elif lease := member.leases.get(details[0]):
                if word == "complete":
                    self._complete(member, lease, details[1]._replace(worker=member.name))
                else:
                    (self._local.sent if word == "sent" else self._local.received)(lease)

    def _expire(self, heard_before: float) -> None:
        for session, member in list(self._members.items()):
            if member.heard_at < heard_before:
                self._dismiss(session, "has gone silent")

    def _dismiss(self, session: str | None, cause: str) -> None:
        if member := self._members.pop(session or "", None):
            log.info(
                "Worker %s %s; %d of its leases go back in the queue.", member.name, cause, len(member.leases)
            )
            member.slots = 0
            for lease in member.leases.values():
                self._local.release(lease)
            if member.granted:
                member.granted.release()
            if member.cookies:
                member.cookies.close()
            self._freed.set()

    async def _write(self) -> None:
        next_beat = 0.0
        while True:
            self._posted.clear()
            if is_beat := time.monotonic() >= next_beat:
                next_beat = time.monotonic() + BEAT
            letters = self._letters(is_beat)
            while letters and not await self._send(letters, is_beat):
                await asyncio.sleep(BEAT)
            await wait_for_event(self._posted, next_beat - time.monotonic())

    def _letters(self, is_beat: bool) -> list[tuple[str, Letter]]:
        own = [(LEAD, Letter(LEAD, 0, []))] if is_beat else []
        members = self._members.items()
        return own + [
            (session, member.next_letter()) for session, member in members if member.unsent or is_beat
        ]

    async def _send(self, letters: list[tuple[str, Letter]], is_beat: bool) -> bool:
        try:
            if not await self._bus.post(self._epoch, letters):
                log.warning("%s has lost the job; putting it back", self._bus.server.name)
                await self._begin_epoch("")
            elif is_beat:
                await self._bus.trim(self._epoch, LEAD, self._cursor)
        except FAULTS as error:
            if self._down_since is None:
                self._down_since = time.monotonic()
                log.warning("%s (carrying on alone until it is back)", self._bus.server.describe(error))
            if time.monotonic() - self._down_since > self._session_time:
                self._expire(float("inf"))
            self._freed.set()
            return False
        if self._down_since is not None:
            self._down_since = None
            log.info("%s is back.", self._bus.server.name)
        return True

    async def _begin_epoch(self, old: str) -> None:
        epoch = os.urandom(6).hex()
        if not old and (current := await self._bus.current())[1].get("run") == self._offer["run"]:
            old = current[0]  # One of ours: a reply was lost, or the server has gone back to a snapshot.
        if not await self._bus.replace(old, epoch, json.dumps(self._offer)):
            raise StateError(
                f"another crawl has taken --job {self._bus.server.job} on {self._bus.server.name}"
            )
        self._epoch, self._cursor = epoch, b"0"
        for member in self._members.values():
            member.slots = 0
