"""What carries statuses and links between the parts: Redis, or the command that runs them on Dask."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from .gate import LinkBatch
from .membership import Status


class Envelope(NamedTuple):
    """A batch of links, on its way from one part to another."""

    sender: int
    sender_crawl: str
    receiver_crawl: str
    after: int
    """The number of the link before its first."""
    last: int
    link_batches: Sequence[LinkBatch]


class ExchangeError(Exception):
    """It cannot be reached for now."""


class Exchange(Protocol):
    """It keeps at most one batch from each part to each other, and may lose anything.

    Posting and reading are one step, so a part that sees another's last status has had its last batch too.
    """

    name: str

    async def post(
        self, own: Status, replaces: str, batches: Mapping[int, Envelope]
    ) -> tuple[list[Status], list[Envelope]] | None:
        """Post, and read all statuses and our batches. None if another run has our number."""

    async def clear(self, parts: int) -> None:
        """All the parts have ended."""
