"""A worker's side requests get their leases from the lead, so each host has one rate over all processes.

Only the URL crosses the network. A request's headers and body stay with the worker.

    worker: ask TICKET URL ─► lead: lease TICKET ..., or skip TICKET REASON DETAIL
    worker: sent TICKET and then complete TICKET OUTCOME, or at any time release TICKET

The worker chooses the ticket. It is negative, so that it differs from those of the worker's pages.
"""

import asyncio
from collections.abc import Callable
from typing import Any

from ...core.model import Lease, SkipReason
from ...frontier.local import LocalFrontier
from . import encoding


class GrantedSlots:
    """The lead's side, for one worker."""

    def __init__(self, local: LocalFrontier, say: Callable[..., None]) -> None:
        self._local, self._say = local, say
        self._waiting: dict[int, asyncio.Task[None]] = {}
        self._given: dict[int, Lease] = {}

    def hear(self, tasks: asyncio.TaskGroup, word: str, ticket: int, *details: Any) -> None:
        if word == "ask":
            self._waiting[ticket] = tasks.create_task(self._give(ticket, *details))
        elif waiting := self._waiting.pop(ticket, None):
            waiting.cancel()
        elif ticket not in self._given:
            pass
        elif word == "sent":
            self._local.sent(self._given[ticket])
        elif word == "complete":
            self._local.complete(self._given.pop(ticket), details[0])
        else:
            self._local.release(self._given.pop(ticket))

    def release(self) -> None:
        """The worker has gone."""
        while self._waiting:
            self._waiting.popitem()[1].cancel()
        while self._given:
            self._local.release(self._given.popitem()[1])

    async def _give(self, ticket: int, url: str) -> None:
        lease = await self._local.slot(url)
        del self._waiting[ticket]
        if isinstance(lease, SkipReason):
            self._say("skip", ticket, *lease)
        else:
            self._given[ticket] = lease
            self._say("lease", *encoding.encode_lease(lease._replace(ticket=ticket)))
