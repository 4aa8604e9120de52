"""Handing rows to a reader as they are committed. The crawl waits for a slow one."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterable
from typing import TypeVar

T = TypeVar("T")

_MAX_UNREAD = 100
_BATCH = 25


class Reader:
    def __init__(self) -> None:
        self.is_behind = False
        self.on_catching_up: Callable[[], None] = lambda: None
        self._positions: dict[asyncio.Event, tuple[Callable[[], int], int]] = {}
        """By the event that wakes each stream: how to get its last sequence number, and how far it is."""

    def notify(self) -> None:
        """There has been a commit."""
        for committed in self._positions:
            committed.set()
        self._compare()

    async def follow(
        self,
        rows: Callable[[int, int], Iterable[tuple[int, T]]],
        last: Callable[[], int],
        after: int,
        crawling: asyncio.Task[None],
    ) -> AsyncGenerator[list[tuple[int, T]], None]:
        """Batches, to the crawl's end. `rows` reads after a sequence number, and `last` gives the highest."""
        committed = asyncio.Event()
        crawling.add_done_callback(lambda _: committed.set())
        while True:
            batch = list(rows(after, _BATCH))
            # Rows that were replaced leave gaps in the numbers, which nobody has to read.
            self._positions[committed] = last, batch[0][0] - 1 if batch else last()
            self._compare()
            if batch:
                yield batch
                after = batch[-1][0]
            elif crawling.done():
                return
            else:
                committed.clear()
                await committed.wait()

    def _compare(self) -> None:
        was_behind = self.is_behind
        self.is_behind = any(last() - read_to > _MAX_UNREAD for last, read_to in self._positions.values())
        if was_behind and not self.is_behind:
            self.on_catching_up()
