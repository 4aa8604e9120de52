"""The seams between the engine and what it drives."""

from collections.abc import Awaitable, Callable
from typing import Protocol

from .model import Claim, Facts, Outcome, Request, Response


class Frontier(Protocol):
    async def claim(self) -> Claim | None:
        """Wait until a request may be made. None means that there will be no more. One caller at a time."""

    def sent(self, claim: Claim) -> None:
        """The request is going out now. The host's delay runs from here, not from the claim."""

    def received(self, claim: Claim) -> None:
        """The host has done its part, and is free for another request while the page is parsed."""

    def settle(self, claim: Claim, outcome: Outcome) -> None:
        """End a claim. This stands for `sent` and `received` too, if they were not called."""

    async def keep(self) -> None:
        """Do what must go on beside the claims, until cancelled."""


class Fetcher(Protocol):
    async def fetch(self, claim: Claim, on_sent: Callable[[], None]) -> Response:
        """Send the request once. Whatever the site does, the result is a Response."""

    def release(self, claim: Claim) -> None:
        """The response's body is no longer needed."""


class Parsers(Protocol):
    def parse(self, request: Request, response: Response) -> Awaitable[Facts]: ...


class Stage(Protocol):
    """What a feature does to each outcome, after it is parsed and before it is settled."""

    async def process(self, claim: Claim, outcome: Outcome, /) -> Outcome | None:
        """None if the run has stopped first. The URL then stays in the queue."""

    async def keep(self) -> None:
        """Do what must go on beside the claims, until cancelled."""
