"""Connections: the address guard, and a bound on idle ones."""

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

from aiohttp import ClientRequest, ClientTimeout, TCPConnector
from aiohttp.connector import Connection
from yarl import URL

from ...core.addresses import is_public
from ...core.settings import Settings
from .heads import Handler
from .resolver import DnsResolver

log = logging.getLogger(__name__)

_OTHER_FILES = 100  # The store, the parsers' pipes, and the sockets of look-ups.
_KEEP_ALIVE = 15.0
_MAX_UNRELIABLE = 10_000
_NO_TIMEOUT = ClientTimeout()  # The fetcher keeps one deadline for the whole request.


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
    files_a_request = 2 if settings.needs.whole_bodies else 1  # A large body goes to a file as it arrives.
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


class Connector(TCPConnector):
    """aiohttp's `limit` leaves out idle connections, so a broad crawl would run out of descriptors."""

    def __init__(self, settings: Settings, resolver: DnsResolver) -> None:
        super().__init__(
            limit=0,
            resolver=resolver,
            use_dns_cache=False,
            keepalive_timeout=_KEEP_ALIVE,
            socket_factory=_guarded_socket,
        )
        self._factory = cast(Any, partial(Handler, asyncio.get_running_loop()))
        self._idle: OrderedDict[asyncio.Transport, None] = OrderedDict()
        self._unreliable: set[URL] = set()
        """Origins that have sent more than they were asked for. Each request gets a new connection, since
        on a kept one the excess could arrive just after the next request, and pass for its response."""
        # A request may hold two sockets while it races IPv4 against IPv6.
        self._idle_limit = min(
            max(socket_budget() - 2 * settings.concurrency, 1), settings.tuning.idle_connections
        )

    async def take(self, route: ClientRequest) -> Connection:
        """A connection to where that request would go, new or idle."""
        connection = await self.connect(route, [], _NO_TIMEOUT)
        current = attempt.get()
        is_unreliable = bool(self._unreliable) and route.url in self._unreliable
        while is_unreliable and not current.opened:
            connection.close()
            connection = await self.connect(route, [], _NO_TIMEOUT)
        current.reused, current.is_connected = not current.opened, True
        handler = cast(Handler, connection.protocol)
        if current.opened:
            handler.on_excess = partial(self._distrust, route.url)
        # Some proxies read one request, and then relay the rest unread, with the proxy's password.
        if is_unreliable or (route.proxy and not route.is_ssl()):
            handler.force_close()
        if (transport := connection.transport) is not None:
            self._idle.pop(transport, None)
            connection.add_callback(partial(self._rest, transport))
        return connection

    def _distrust(self, origin: URL) -> None:
        if len(self._unreliable) >= _MAX_UNRELIABLE:
            self._unreliable.pop()
        self._unreliable.add(origin)

    def _rest(self, transport: asyncio.Transport) -> None:
        self._idle[transport] = None
        if len(self._idle) > self._idle_limit:
            self._idle.popitem(last=False)[0].abort()
