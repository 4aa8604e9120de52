"""The seams between the engine and what it drives."""

from collections.abc import Awaitable, Callable
from typing import Protocol

from .model import Lease, Request, Response
from .results import Outcome, ParseResult


class Frontier(Protocol):
    async def lease(self) -> Lease | None:
        """Wait until a request may be made. None means that there will be no more. One caller at a time."""

    def sent(self, lease: Lease) -> None:
        """The request is going out now. The host's delay runs from here, not from the lease."""

    def received(self, lease: Lease) -> None:
        """The host has done its part, and is free for another request while the page is parsed."""

    def complete(self, lease: Lease, outcome: Outcome) -> None:
        """End a lease. This stands for `sent` and `received` too, if they were not called."""

    async def keep(self) -> None:
        """Do what must go on beside the leases, until cancelled."""


class Fetcher(Protocol):
    async def fetch(self, lease: Lease, on_sent: Callable[[], None]) -> Response:
        """Send the request once. Whatever the site does, the result is a Response."""

    def free(self, lease: Lease) -> None:
        """The response's body is no longer needed."""


class Parsers(Protocol):
    def parse(self, request: Request, response: Response) -> Awaitable[ParseResult]: ...


class Stage(Protocol):
    """What a feature does to each outcome, after it is parsed and before it is completed."""

    async def process(self, lease: Lease, outcome: Outcome, /) -> Outcome | None:
        """None if the run has stopped first. The URL then stays in the queue."""

    async def keep(self) -> None:
        """Do what must go on beside the leases, until cancelled."""
