"""A bound on the bytes that several requests hold together."""

import asyncio


class Budget:
    """Once it is spent, one request at a time is exempt from it, so that some request can always finish.

    That is the waiting request that holds the most, which is unlikely to be a slow server's. What it
    holds no longer counts, so the others can go on should it stall.
    """

    def __init__(self, size: int) -> None:
        self._left = size
        self._held: dict[int, int] = {}
        self._waiting: list[int] = []
        self._exempt: int | None = None
        self._released = asyncio.Event()

    async def wait(self, ticket: int) -> None:
        """Until this request may be charged more."""
        self._waiting.append(ticket)
        try:
            while self._left <= 0 and self._exempt != ticket:
                if self._exempt is None:
                    self._exempt = max(self._waiting, key=lambda ticket: self._held.get(ticket, 0))
                    self._refund(self._exempt)
                else:
                    await self._released.wait()
        finally:
            self._waiting.remove(ticket)

    def charge(self, ticket: int, size: int) -> None:
        if ticket != self._exempt:
            self._left -= size
            self._held[ticket] = self._held.get(ticket, 0) + size

    def release(self, ticket: int) -> None:
        if ticket == self._exempt:
            self._exempt = None
        elif ticket not in self._held:
            return
        self._refund(ticket)

    def _refund(self, ticket: int) -> None:
        self._left += self._held.pop(ticket, 0)
        self._released.set()
        self._released.clear()
