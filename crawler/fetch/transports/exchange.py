"""What a transport is given, and what it gives back.

A transport moves bytes and has no policy. The headers, the deadline, the address guard, the bounds on bodies
and decompression, retries and the archive are all above it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from multidict import CIMultiDict

from ...core.addresses import is_public
from ...core.model import Error
from ...core.settings.headers import CONTROL
from ...core.urls import Origin
from ..proxies import is_socks


class Outgoing(NamedTuple):
    method: str
    url: str
    origin: Origin
    headers: CIMultiDict[str]
    """All that the site is to get, with Host first."""
    body: bytes
    proxy: str | None

    @property
    def relay(self) -> str | None:
        """The proxy, if it reads the request rather than carrying a tunnel."""
        return self.proxy if self.proxy and not (self.origin.secure or is_socks(self.proxy)) else None


@dataclass(slots=True)
class Attempt:
    """What a transport must ask about the request in hand, and what it tells of how far that got."""

    trusted: bool
    on_sent: Callable[[], None]
    """Called after the write, so that a pause of ours can only lengthen the delay."""
    refused: str | None = None
    """An address that the guard turned down."""
    is_allowed: bool = False
    """The guard has let an address through."""
    is_sent: bool = False
    """The server may have acted on the request."""
    is_stale: bool = False
    """A failure is likely to be the connection's, so the next try is free.

    If the request is also unsent, there is no bound on such tries. So that may be said only of a connection
    that has served another request, or of a protocol that will not be tried again.
    """

    def allows(self, address: str) -> bool:
        """The address guard. Ask it before connecting to any address of the site's."""
        if self.trusted or is_public(address):
            self.is_allowed = True
            return True
        self.refused = address
        return False


class TransportError(Exception):
    def __init__(self, error: Error, detail: str) -> None:
        super().__init__(detail)
        self.error = error


class Head(Protocol):
    @property
    def version(self) -> tuple[int, int]: ...
    @property
    def code(self) -> int: ...
    @property
    def reason(self) -> str: ...
    @property
    def raw_headers(self) -> Sequence[tuple[bytes, bytes]]:
        """Each is well-formed, and holds no line break."""


class Content(Protocol):
    """A body as it arrives, still in its Content-Encoding. Only a bounded part of it comes unasked."""

    is_ended: bool
    is_broken: bool
    """It has ended before it was whole."""

    async def read(self) -> bytes:
        """What has arrived. Whatever came before a failure is given before that is raised."""

    def close(self) -> None:
        """The server is stopped if it has more to send."""


class Reply(NamedTuple):
    head: Head
    content: Content
    sent_headers: Mapping[str, str]

    @property
    def content_length(self) -> int | None:
        lengths = (value for name, value in self.head.raw_headers if name.lower() == b"content-length")
        return next(map(int, lengths), None)


class Transport(Protocol):
    async def send(self, request: Outgoing, attempt: Attempt) -> Reply:
        """Sends it at most once, and waits for the head. Raises one of `failures.FAILURES`."""

    async def close(self) -> None: ...


def refuse_controls(text: str) -> None:
    if not text.isprintable() and CONTROL.search(text):
        raise ValueError("a header holds a control character")


def header_encoding(name: str) -> str:
    """A cookie must go back as the bytes that it came as."""
    return "latin-1" if name.lower() == "cookie" else "utf-8"
