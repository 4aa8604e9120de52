"""A worker's side: a frontier whose leases come from the lead, for pages and for side requests."""

import asyncio
import itertools
import math
import os
import time
from contextlib import suppress
from typing import Any

from ...core.model import Lease, SkipReason
from ...core.results import Outcome
from ...core.waiting import wait_for_event
from ...fetch.cookies.jar import Feed
from . import encoding
from .bus import BEAT, LEAD, Bus, Letter
from .server import FAULTS

_LETTER_BYTES = 4 << 20  # Of bodies, besides those of its last item.


class SessionLostError(Exception):
    """The lead may have taken this session's leases back. Drop them, and join again."""


class RemoteFrontier:
    """One session. It lasts as long as the lead is heard from within `session_time` seconds."""

    def __init__(self, bus: Bus, epoch: str, session_time: float, introduction: list[Any]) -> None:
        self.session = os.urandom(6).hex()
        self.is_over = False
        """The lead has said that the crawl has ended."""
        self.cookies: Feed | None = None
        """In a crawl without credentials, they go to the lead ahead of each outcome."""
        self._bus, self._epoch, self._session_time = bus, epoch, session_time
        self._leases: asyncio.Queue[Lease | None] = asyncio.Queue()
        self._side_tickets = itertools.count(-1, -1)
        self._asked: dict[int, asyncio.Future[Lease | SkipReason]] = {}
        self._unsent: list[list[Any]] = [["join", *introduction]]
        self._posting: Letter | None = None
        self._posted = asyncio.Event()
        self._letters_in = self._letters_out = 0
        self._heard_at = math.inf
        self.is_stopping = False

    async def lease(self) -> Lease | None:
        lease = None if self.is_stopping else await self._leases.get()
        self._check_session()
        return None if self.is_stopping else lease

    async def slot(self, url: str) -> Lease | SkipReason:
        ticket = next(self._side_tickets)
        self._asked[ticket] = asyncio.get_running_loop().create_future()
        self._say("ask", ticket, url)
        try:
            return await self._asked[ticket]
        except asyncio.CancelledError:
            self._say("release", ticket)
            raise
        finally:
            del self._asked[ticket]

    async def prerequisite(self) -> Lease:
        """There is never one: the lead makes those requests."""
        return await asyncio.Future[Lease]()

    def release(self, lease: Lease) -> None:
        self._say("release", lease.ticket)

    def sent(self, lease: Lease) -> None:
        self._say("sent", lease.ticket)

    def received(self, lease: Lease) -> None:
        self._say("received", lease.ticket)

    def complete(self, lease: Lease, outcome: Outcome) -> None:
        self._check_session()  # After a freeze, a timeout says nothing about the site.
        if self.cookies and (changes := self.cookies.take()):
            self._say("cookies", changes)
        self._say("complete", lease.ticket, encoding.encode_outcome(lease.request.kind, outcome))

    def stop(self) -> None:
        self.is_stopping = True
        self._say("stop")
        self._leases.put_nowait(None)

    async def keep(self) -> None:
        """Read and write until cancelled. Raises SessionLostError."""
        self._heard_at = time.monotonic()  # The session runs from here, however long a login has taken.
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._read())
            tasks.create_task(self._write())

    async def leave(self) -> None:
        """Hand in what is finished, and give back the rest."""
        self._say("leave")
        with suppress(*FAULTS):
            while (self._posting or self._unsent) and await self._post():
                pass

    def _say(self, *item: object) -> None:
        self._unsent.append(list(item))
        self._posted.set()

    def _check_session(self) -> None:
        if time.monotonic() - self._heard_at > self._session_time:
            raise SessionLostError

    async def _read(self) -> None:
        cursor, trimmed_at = b"0", time.monotonic()
        while not self.is_over:
            try:
                letters = await self._bus.read(self._epoch, self.session, cursor)
                self._check_session()
                for cursor, letter in letters:  # noqa: B007
                    self._hear(letter)
                if time.monotonic() - trimmed_at > BEAT:
                    trimmed_at = time.monotonic()
                    await self._bus.trim(self._epoch, self.session, cursor)
            except FAULTS:
                await asyncio.sleep(BEAT)
                self._check_session()

    def _hear(self, letter: Letter) -> None:
        if ["end"] in letter.items:
            self.is_over = True
            raise SessionLostError
        if letter.number > self._letters_in + 1:
            raise SessionLostError
        if letter.number > self._letters_in:
            self._letters_in, self._heard_at = letter.number, time.monotonic()
            for word, *details in letter.items:
                if word == "cookies":
                    if self.cookies:
                        self.cookies.apply(*details)
                elif details[0] > 0:
                    self._leases.put_nowait(encoding.decode_lease(*details))
                elif (asked := self._asked.get(details[0])) and not asked.done():
                    asked.set_result(
                        SkipReason(*details[1:]) if word == "skip" else encoding.decode_lease(*details)
                    )

    async def _write(self) -> None:
        while True:
            self._posted.clear()
            try:
                if not await self._post():
                    raise SessionLostError
            except FAULTS:
                await asyncio.sleep(BEAT)
                continue
            await wait_for_event(self._posted, 0 if self._unsent else BEAT)

    async def _post(self) -> bool:
        if self._posting is None:
            self._letters_out += 1
            sizes = itertools.accumulate(map(encoding.weight, self._unsent))
            count = 1 + sum(size < _LETTER_BYTES for size in sizes)
            self._posting = Letter(self.session, self._letters_out, self._unsent[:count])
            del self._unsent[:count]
        is_current = await self._bus.post(self._epoch, [(LEAD, self._posting)])
        self._posting = None
        return is_current
