"""A worker's browser takes its turns from the lead, so each host has one pace over all processes.

Only the URL crosses the network. A request's headers and body stay with the worker.

    worker: ask NUMBER URL ─► lead: lease NUMBER CLAIM, or refusal NUMBER REASON DETAIL
    worker: sent NUMBER and then complete NUMBER OUTCOME, or at any time drop NUMBER

The lease's ticket is minus the number, so that it differs from those of the worker's pages.
"""

import asyncio
import itertools
from collections.abc import Callable
from typing import Any

from ...core.model import Lease, SkipReason
from ...core.results import Outcome
from ...frontier.local import LocalFrontier
from . import encoding

Say = Callable[..., None]


class RequestedSlots:
    """The worker's side."""

    def __init__(self, say: Say) -> None:
        self._say, self._numbers = say, itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Lease | SkipReason]] = {}
        self.is_stopping = False

    async def slot(self, url: str) -> Lease | SkipReason:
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

    async def prerequisite(self) -> Lease:
        """There is never one: the lead makes those requests."""
        never: asyncio.Future[Lease] = asyncio.get_running_loop().create_future()
        return await never

    def sent(self, lease: Lease) -> None:
        self._say("turn", "sent", -lease.ticket)

    def complete(self, lease: Lease, outcome: Outcome) -> None:
        self._say("turn", "complete", -lease.ticket, encoding.encode_outcome(lease.request.kind, outcome))

    def release(self, lease: Lease) -> None:
        self._say("turn", "drop", -lease.ticket)

    def hear(self, word: str, number: int, *details: Any) -> None:
        if (waiting := self._waiting.get(number)) and not waiting.done():
            waiting.set_result(SkipReason(*details) if word == "refusal" else encoding.decode_lease(*details))


class GrantedSlots:
    """The lead's side, for one worker."""

    def __init__(self, local: LocalFrontier, say: Say) -> None:
        self._local, self._say = local, say
        self._waiting: dict[int, asyncio.Task[None]] = {}
        self._given: dict[int, Lease] = {}

    def hear(self, tasks: asyncio.TaskGroup, word: str, number: int, *details: Any) -> None:
        if word == "ask":
            self._waiting[number] = tasks.create_task(self._give(number, *details))
        elif waiting := self._waiting.pop(number, None):
            waiting.cancel()
        elif number not in self._given:
            pass
        elif word == "sent":
            self._local.sent(self._given[number])
        elif word == "complete":
            self._local.complete(self._given.pop(number), encoding.decode_outcome(details[0], ""))
        else:
            self._local.release(self._given.pop(number))

    def release(self) -> None:
        """The worker has gone."""
        while self._waiting:
            self._waiting.popitem()[1].cancel()
        while self._given:
            self._local.release(self._given.popitem()[1])

    async def _give(self, number: int, url: str) -> None:
        turn = await self._local.slot(url)
        del self._waiting[number]
        if isinstance(turn, SkipReason):
            self._say("turn", "refusal", number, *turn)
        else:
            self._given[number] = turn
            self._say("turn", "lease", number, *encoding.encode_lease(turn._replace(ticket=-number)))
