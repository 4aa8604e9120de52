"""Handing a request's final failure to a listener, which may add items and links to its record.

Only the frontier knows that a try was the last, and it may know that long after the lease has ended.

Invariant: a URL stays in the queue until its listener has returned, so a kill loses nothing that it adds.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial

from ..core.model import Entry, Request
from ..core.results import Outcome
from .admission import found_on
from .commit import Batch
from .host import Host

Hearing = Callable[[], Awaitable[Outcome]]
Listener = Callable[[Request, Outcome], Hearing | None]
"""It is shown each outcome that is about to be recorded, and gives None to leave it alone."""

_MAX_PENDING = 50


class Failures:
    def __init__(self, batch: Batch, on_change: Callable[[], None]) -> None:
        self._batch, self._on_change = batch, on_change
        self._listener: Listener | None = None
        self.pending: dict[int, tuple[asyncio.Task[None], Callable[[], None]]] = {}
        """By the URL's id: the task that hears of it, and how to record it unheard."""

    @property
    def is_behind(self) -> bool:
        return len(self.pending) >= _MAX_PENDING

    @asynccontextmanager
    async def heard_by(self, listener: Listener) -> AsyncIterator[None]:
        """At its end, this waits for the listener."""
        async with asyncio.TaskGroup() as self._tasks:
            self._listener = listener
            try:
                yield
            finally:
                self._listener = None

    def record(self, host: Host, entry: Entry, outcome: Outcome, kind: int | None = None) -> None:
        if self._listener and (hearing := self._listener(entry.request, outcome)):
            task = self._tasks.create_task(self._hear(host, entry, hearing))
            self.pending[entry.id] = task, partial(self._batch.record, host, entry, outcome)
        else:
            self._batch.record(host, entry, outcome, kind)

    def requeue(self, url_id: int) -> None:
        """Its host has turned out to be down, so its failure was not final after all."""
        if url_id in self.pending:
            task, record_unheard = self.pending.pop(url_id)
            task.cancel()
            record_unheard()
        self._batch.requeue(url_id)

    async def _hear(self, host: Host, entry: Entry, hearing: Hearing) -> None:
        outcome = await hearing()
        if self.pending.pop(entry.id, None):
            self._batch.record(host, entry, outcome)
            outlinks = found_on(entry.id, entry.request.depth, outcome.parsed.links)
            if outlinks.links.kinds:
                self._batch.offer(host, outlinks._replace(requests=dict(outcome.parsed.requests)))
            self._on_change()
