"""A worker's browser takes its turns from the lead, so each host has one pace over all processes.

Only the URL crosses the network. A request's headers and body stay with the worker.

    worker: ask NUMBER URL ─► lead: claim NUMBER CLAIM, or refusal NUMBER REASON DETAIL
    worker: sent NUMBER and then settle NUMBER OUTCOME, or at any time drop NUMBER

The claim's ticket is minus the number, so that it differs from those of the worker's pages.
"""

import asyncio
import itertools
from collections.abc import Callable
from typing import Any

from ...core.model import Claim, Outcome, Refusal
from ...frontier.local import LocalFrontier
from . import encoding

Say = Callable[..., None]


class AskedTurns:
    """The worker's side."""

    def __init__(self, say: Say) -> None:
        self._say, self._numbers = say, itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Claim | Refusal]] = {}
        self.is_stopping = False

    async def turn(self, url: str) -> Claim | Refusal:
        number = next(self._numbers)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        self._say("turn", "ask", number, url)
        try:
            return await self._waiting[number]
        except asyncio.CancelledError:
            self._say("turn", "drop", number)
            raise
        finally:
            del self._waiting[number]

    async def prerequisite(self) -> Claim:
        """There is never one: the lead makes those requests."""
        never: asyncio.Future[Claim] = asyncio.get_running_loop().create_future()
        return await never

    def sent(self, claim: Claim) -> None:
        self._say("turn", "sent", -claim.ticket)

    def settle(self, claim: Claim, outcome: Outcome) -> None:
        self._say("turn", "settle", -claim.ticket, encoding.encode_outcome(claim.request.kind, outcome))

    def take_back(self, claim: Claim) -> None:
        self._say("turn", "drop", -claim.ticket)

    def hear(self, word: str, number: int, *details: Any) -> None:
        if (waiting := self._waiting.get(number)) and not waiting.done():
            waiting.set_result(Refusal(*details) if word == "refusal" else encoding.decode_claim(*details))


class GivenTurns:
    """The lead's side, for one worker."""

    def __init__(self, local: LocalFrontier, say: Say) -> None:
        self._local, self._say = local, say
        self._waiting: dict[int, asyncio.Task[None]] = {}
        self._given: dict[int, Claim] = {}

    def hear(self, tasks: asyncio.TaskGroup, word: str, number: int, *details: Any) -> None:
        if word == "ask":
            self._waiting[number] = tasks.create_task(self._give(number, *details))
        elif waiting := self._waiting.pop(number, None):
            waiting.cancel()
        elif number not in self._given:
            pass
        elif word == "sent":
            self._local.sent(self._given[number])
        elif word == "settle":
            self._local.settle(self._given.pop(number), encoding.decode_outcome(details[0], ""))
        else:
            self._local.take_back(self._given.pop(number))

    def take_back(self) -> None:
        """The worker has gone."""
        while self._waiting:
            self._waiting.popitem()[1].cancel()
        while self._given:
            self._local.take_back(self._given.popitem()[1])

    async def _give(self, number: int, url: str) -> None:
        turn = await self._local.turn(url)
        del self._waiting[number]
        if isinstance(turn, Refusal):
            self._say("turn", "refusal", number, *turn)
        else:
            self._given[number] = turn
            self._say("turn", "claim", number, *encoding.encode_claim(turn._replace(ticket=-number)))
