"""One response on an HTTP/2 connection: what has arrived of it, and how it ended."""

import asyncio
import re
from http.client import responses
from typing import TYPE_CHECKING, NamedTuple

from ....core.model import Error
from ..exchange import Attempt, TransportError

if TYPE_CHECKING:
    from .session import Session

_STATUS = re.compile(rb"[2-9]\d\d")


class _Head(NamedTuple):
    code: int
    reason: str
    raw_headers: list[tuple[bytes, bytes]]
    version: tuple[int, int] = (2, 0)


class Stream:
    """The session fills it, and the fetcher reads it as a `Content`."""

    def __init__(self, session: "Session", number: int, attempt: Attempt, has_body: bool) -> None:
        self._session, self.number, self._attempt, self._has_body = session, number, attempt, has_body
        self.is_ended = self.is_broken = False
        self._head: _Head | None = None
        self._arrived = bytearray()
        self._owed = 0
        """Of the window: what has arrived, and its padding."""
        self._missing = 0
        """Of the declared length."""
        self._is_over = False
        self._failure: TransportError | None = None
        self._changed = asyncio.Event()

    async def head(self) -> _Head:
        while self._head is None:
            if self._failure:
                raise self._failure
            await self._wait()
        return self._head

    async def read(self) -> bytes:
        while not (self._arrived or self._is_over):
            self._acknowledge()
            await self._wait()
        piece, self._arrived = bytes(self._arrived), bytearray()
        if not self._is_over:
            self._acknowledge()
        elif not (piece and self._failure):
            self.is_ended, self.is_broken = True, bool(self._failure) or self._missing > 0
            if self._failure and self._failure.error == Error.PROTOCOL:
                raise self._failure
        return piece

    def close(self) -> None:
        self._session.release(self.number, self._owed)

    def begin(self, fields: list[tuple[bytes, bytes]]) -> None:
        """h2 has checked that the status is first, and that the names and values are well-formed."""
        (_, status), *headers = fields
        if not _STATUS.fullmatch(status):
            raise ValueError("not a status")
        self._head = head = _Head(int(status), responses.get(int(status), "Unknown"), headers)
        if self._has_body and head.code not in (204, 304):
            self._missing = int(dict(headers).get(b"content-length", 0))
        self._attempt.is_stale = False
        self._changed.set()

    def feed(self, data: bytes, size: int) -> None:
        self._arrived += data
        self._owed += size
        self._missing -= len(data)
        self._changed.set()

    def end(self) -> None:
        self._is_over = True
        self._changed.set()

    def fail(self, cause: str, is_fault: bool, is_stale: bool = True) -> None:
        """After a fault the next try is over HTTP/1.1, and is free."""
        if not self._is_over:
            self._attempt.is_stale = is_fault or (is_stale and self._attempt.is_stale)
            self._failure = TransportError(Error.PROTOCOL if is_fault else Error.CONNECT, cause)
            self.end()

    def refuse(self, cause: str, is_stale: bool) -> None:
        """The server says that it has not acted on the request (RFC 9113, section 8.7)."""
        if not (self._head or self._is_over):
            self._attempt.is_sent, self._attempt.is_stale = False, is_stale
        self.fail(cause, is_fault=False)

    def _acknowledge(self) -> None:
        if self._owed:
            self._session.acknowledge(self.number, self._owed)
            self._owed = 0

    async def _wait(self) -> None:
        self._changed.clear()
        try:
            await self._changed.wait()
        except asyncio.CancelledError:  # Time has run out, perhaps because the connection is dead.
            self._session.retire()
            raise
