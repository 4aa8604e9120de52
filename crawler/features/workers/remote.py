"""A worker's side: a frontier whose claims come from the lead."""

import asyncio
import math
import os
import time
from contextlib import suppress
from typing import Any

from ...core.model import Claim, Outcome
from ...fetch.cookies.jar import Feed
from . import encoding
from .bus import BEAT, LEAD, Bus, Letter
from .server import FAULTS
from .turns import AskedTurns


class LeaseLostError(Exception):
    """The lead may have taken this session's claims back. Drop them, and join again."""


class RemoteFrontier:
    """One session. It lasts as long as the lead is heard from within `lease` seconds."""

    def __init__(self, bus: Bus, epoch: str, lease: float, introduction: list[Any]) -> None:
        self.session = os.urandom(6).hex()
        self.is_over = False
        """The lead has said that the crawl has ended."""
        self.turns = AskedTurns(self._say)
        self.cookies: Feed | None = None
        """In a crawl without credentials, they go to the lead ahead of each outcome."""
        self._bus, self._epoch, self._lease = bus, epoch, lease
        self._claims: asyncio.Queue[Claim | None] = asyncio.Queue()
        self._unsent: list[list[Any]] = [["join", *introduction]]
        self._posting: Letter | None = None
        self._posted = asyncio.Event()
        self._letters_in = self._letters_out = 0
        self._heard_at = math.inf
        self._is_stopping = False

    async def claim(self) -> Claim | None:
        claim = None if self._is_stopping else await self._claims.get()
        self._check_lease()
        return None if self._is_stopping else claim

    def sent(self, claim: Claim) -> None:
        self._say("sent", claim.ticket)

    def received(self, claim: Claim) -> None:
        self._say("received", claim.ticket)

    def settle(self, claim: Claim, outcome: Outcome) -> None:
        self._check_lease()  # After a freeze, a timeout says nothing about the site.
        if self.cookies and (changes := self.cookies.take()):
            self._say("cookies", changes)
        self._say("settle", claim.ticket, encoding.encode_outcome(claim.request.kind, outcome))

    def stop(self) -> None:
        self._is_stopping = self.turns.is_stopping = True
        self._say("stop")
        self._claims.put_nowait(None)

    async def keep(self) -> None:
        """Read and write until cancelled. Raises LeaseLostError."""
        self._heard_at = time.monotonic()  # The lease runs from here, however long a login has taken.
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

    def _check_lease(self) -> None:
        if time.monotonic() - self._heard_at > self._lease:
            raise LeaseLostError

    async def _read(self) -> None:
        cursor, trimmed_at = b"0", time.monotonic()
        while not self.is_over:
            try:
                letters = await self._bus.read(self._epoch, self.session, cursor)
                self._check_lease()
                for cursor, letter in letters:  # noqa: B007
                    self._hear(letter)
                if time.monotonic() - trimmed_at > BEAT:
                    trimmed_at = time.monotonic()
                    await self._bus.trim(self._epoch, self.session, cursor)
            except FAULTS:
                await asyncio.sleep(BEAT)
                self._check_lease()

    def _hear(self, letter: Letter) -> None:
        if ["end"] in letter.items:
            self.is_over = True
            raise LeaseLostError
        if letter.number > self._letters_in + 1:
            raise LeaseLostError
        if letter.number > self._letters_in:
            self._letters_in, self._heard_at = letter.number, time.monotonic()
            for word, *details in letter.items:
                if word == "turn":
                    self.turns.hear(*details)
                elif word == "cookies":
                    if self.cookies:
                        self.cookies.apply(*details)
                else:
                    self._claims.put_nowait(encoding.decode_claim(*details))

    async def _write(self) -> None:
        while True:
            self._posted.clear()
            try:
                if not await self._post():
                    raise LeaseLostError
            except FAULTS:
                await asyncio.sleep(BEAT)
                continue
            with suppress(TimeoutError):
                async with asyncio.timeout(0 if self._unsent else BEAT):
                    await self._posted.wait()

    async def _post(self) -> bool:
        if self._posting is None:
            self._letters_out += 1
            self._posting, self._unsent = Letter(self.session, self._letters_out, self._unsent), []
        is_current = await self._bus.post(self._epoch, [(LEAD, self._posting)])
        self._posting = None
        return is_current
