"""What the engine asks of a fetcher."""

from collections.abc import Callable
from typing import Protocol

from ..model import Claim, Response


class Fetcher(Protocol):
    async def fetch(self, claim: Claim, on_sent: Callable[[], None]) -> Response:
        """Send the request once. Whatever the site does, the result is a Response."""

    def release(self, claim: Claim) -> None:
        """The response's body is no longer needed."""
