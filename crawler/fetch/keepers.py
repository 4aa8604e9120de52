"""Those that keep whole bodies, such as an archive and a mirror, and the threads in which they work."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar
from weakref import WeakKeyDictionary

from ..core.model import Capture, Response
from .spool import Payload, naming_disk_errors

T = TypeVar("T")

_THREADS = 32
_QUICK_BYTES = 16 << 10  # Keeping this much takes about as long as handing it to a thread.


class StoppedError(Exception):
    """The crawl has ended, and a thread's work is no longer wanted."""


class Exchange(NamedTuple):
    """A request and the head of its response, less the user's secrets."""

    url: str
    """It has a fragment if the page is a script's route."""
    started_at: float
    request: bytes
    head: bytes
    cut: str | None = None
    """Why the body is not whole, in the words of WARC-Truncated."""
    protocol: str | None = None
    """If it was not HTTP/1. The request and the head have that form even so, since replay tools need it."""
    is_side_request: bool = False


class Keeper(Protocol):
    @property
    def folder(self) -> Path:
        """Where a large body may wait."""

    def room(self, promised: int) -> int:
        """The size of the largest body that it can take, besides the bytes that are on their way."""

    def keep(self, exchange: Exchange, response: Response, payload: Payload) -> Capture | None:
        """Any thread may call this. What it gives goes to the commit."""


class Captures(NamedTuple):
    """What the keepers have made of one exchange."""

    parts: tuple[Capture, ...] = ()

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)


def parts_of(captures: Iterable[Capture | None], kind: type[T]) -> list[T]:
    parts = (part for each in captures if isinstance(each, Captures) for part in each.parts)
    return [part for part in parts if isinstance(part, kind)]


class Keepers:
    def __init__(self) -> None:
        self.each: list[Keeper] = []
        self.promised: WeakKeyDictionary[object, int] = WeakKeyDictionary()
        """The declared length of each large download that is under way."""
        self._threads = ThreadPoolExecutor(_THREADS, "keeper")
        self._is_closed = False

    def close(self) -> None:
        self._is_closed = True
        self._threads.shutdown(cancel_futures=True)

    def check(self) -> None:
        """Long work in a thread calls this between its steps."""
        if self._is_closed:
            raise StoppedError

    def room(self) -> int:
        return min(keeper.room(sum(self.promised.values())) for keeper in self.each)

    async def in_thread(self, work: Callable[..., T], *arguments: object) -> T:
        return await asyncio.wrap_future(self._threads.submit(work, *arguments))

    def pieces(self, payload: Payload) -> Iterator[bytes]:
        with naming_disk_errors(self.each[0].folder):
            for piece in payload.pieces():
                self.check()
                yield piece

    async def keep(self, exchange: Exchange, response: Response, payload: Payload) -> Captures:
        if payload.size + len(exchange.request) <= _QUICK_BYTES:
            return self._keep(exchange, response, payload)
        return await self.in_thread(self._keep, exchange, response, payload)

    def _keep(self, exchange: Exchange, response: Response, payload: Payload) -> Captures:
        try:
            kept = (keeper.keep(exchange, response, payload) for keeper in self.each)
            return Captures(tuple(filter(None, kept)))
        finally:
            if payload.rest:
                payload.rest.close()  # Freeing a large file is slow too.
