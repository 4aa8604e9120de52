"""Connections: the address guard, a bound on idle ones, and word of the moment a request goes out."""

import asyncio
import logging
import socket
import sys
from collections import OrderedDict
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

from aiohttp import ClientRequest, ClientResponse, ClientTimeout, TCPConnector
from aiohttp.connector import Connection

from ...policy.addresses import is_public
from ...settings import Settings
from .heads import Handler
from .resolver import Resolver

log = logging.getLogger(__name__)

_OTHER_FILES = 100  # The store, the parsers' pipes, and the sockets of look-ups.
_KEEP_ALIVE = 15.0
_NO_TIMEOUT = ClientTimeout()  # The fetcher keeps one deadline for the whole request.
_BUFFER_BYTES = 1 << 18
MAX_HEADER_BYTES = 128 * 1024
MAX_HEADERS = 1000


@dataclass(slots=True)
class Attempt:
    """What the connector must know of the request in hand, and what it learns."""

    trusted: bool
    on_sent: Callable[[], None]
    reused: bool = False
    refused: str | None = None
    """An address that the guard turned down."""
    opened: bool = False
    is_connected: bool = False


attempt: ContextVar[Attempt] = ContextVar("attempt")


def socket_budget() -> int:
    """How many sockets this process can afford."""
    if sys.platform == "win32":
        return 8192
    import resource

    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return 1 << 20 if limit < 0 else max(limit - _OTHER_FILES, limit // 4)


def within_file_limit(settings: Settings) -> Settings:
    files_a_request = 2 if settings.warc else 1  # A large body goes to a file as it arrives.
    if settings.concurrency <= (budget := socket_budget() * 9 // 10 // files_a_request):
        return settings
    log.warning("--concurrency is lowered to %d, to fit the limit on open files (ulimit -n)", budget)
    return replace(settings, concurrency=budget)


def _guarded_socket(address_info: tuple[Any, ...]) -> socket.socket:
    """Every connection passes here with its final address, so no DNS answer gets around the guard."""
    family, kind, protocol, _, (address, *_) = address_info
    current = attempt.get()
    if not current.trusted and not is_public(address):
        current.refused = address
        raise PermissionError(f"{address} is not a public address")
    current.opened = True
    return socket.socket(family, kind, protocol)


class _Latin1Cookies:
    """Stands in for a transport while a request is written.

    aiohttp writes headers as UTF-8, but a cookie must go back as the bytes that it came as.
    """

    def __init__(self, transport: asyncio.Transport, cookies: str) -> None:
        self._transport, self._line = transport, f"\r\nCookie: {cookies}\r\n"
        self.is_closing = transport.is_closing

    def write(self, data: bytes) -> None:
        self._transport.write(data.replace(self._line.encode(), self._line.encode("latin-1"), 1))


class Request(ClientRequest):
    async def send(self, conn: Connection) -> ClientResponse:
        cookies = self.headers.get("Cookie", "")
        if cookies.isascii() or conn.protocol is None or (transport := conn.transport) is None:
            reply = await super().send(conn)
        else:
            conn.protocol.transport = cast(asyncio.Transport, _Latin1Cookies(transport, cookies))
            try:
                reply = await super().send(conn)
            finally:
                conn.protocol.transport = transport
        attempt.get().on_sent()  # After the write, so that a pause of ours can only lengthen the delay.
        return reply


class Connector(TCPConnector):
    """aiohttp's `limit` leaves out idle connections, so a broad crawl would run out of descriptors."""

    def __init__(self, settings: Settings, resolver: Resolver) -> None:
        super().__init__(
            limit=0,
            resolver=resolver,
            use_dns_cache=False,
            keepalive_timeout=_KEEP_ALIVE,
            socket_factory=_guarded_socket,
        )
        self.loop = asyncio.get_running_loop()
        self._factory = cast(Any, partial(Handler, self.loop))
        self._idle: OrderedDict[asyncio.Transport, None] = OrderedDict()
        # A request may hold two sockets while it races IPv4 against IPv6.
        self._idle_limit = min(
            max(socket_budget() - 2 * settings.concurrency, 1), settings.tuning.idle_connections
        )

    async def exchange(self, request: Request) -> ClientResponse:
        """Send the request, and read the head of its answer.

        A ClientSession would cost a tenth more CPU, for redirects, cookies and retries that we do not want.
        """
        connection = await self.connect(request, [], _NO_TIMEOUT)
        try:
            self._prepare(connection, request)
            reply = await request.send(connection)
            try:
                return await reply.start(connection)
            except BaseException:
                reply.close()
                raise
        except BaseException:
            connection.close()
            raise

    def _prepare(self, connection: Connection, request: Request) -> None:
        current = attempt.get()
        current.reused, current.is_connected = not current.opened, True
        handler = cast(Handler, connection.protocol)
        handler.awaits_head = True
        handler.set_response_params(
            skip_payload=request.method == "HEAD",
            read_until_eof=True,
            auto_decompress=False,
            read_bufsize=_BUFFER_BYTES,
            max_line_size=MAX_HEADER_BYTES,
            max_field_size=MAX_HEADER_BYTES,
            max_headers=MAX_HEADERS,
        )
        if request.proxy and not request.is_ssl():
            # Some proxies read one request, and then relay the rest unread, with the proxy's password.
            handler.force_close()
        if (transport := connection.transport) is not None:
            self._idle.pop(transport, None)
            connection.add_callback(partial(self._rest, transport))

    def _rest(self, transport: asyncio.Transport) -> None:
        self._idle[transport] = None
        if len(self._idle) > self._idle_limit:
            self._idle.popitem(last=False)[0].abort()
