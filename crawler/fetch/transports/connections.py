"""Connections, direct or through a proxy, with a bound on idle ones. Both transports get theirs here."""

import asyncio
import logging
import socket
import sys
from collections import OrderedDict
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, cast

from aiohttp import ClientRequest, ClientTimeout, TCPConnector
from aiohttp.connector import Connection
from multidict import CIMultiDict
from yarl import URL

from ...core.settings import Settings
from ...core.urls import Origin
from ..proxies import authorization, without_login
from .exchange import Attempt, Outgoing
from .heads import Handler
from .resolver import DnsResolver
from .tls import Trust

log = logging.getLogger(__name__)

_OTHER_FILES = 100  # The store, the parsers' pipes, and the sockets of look-ups.
_KEEP_ALIVE = 15.0
_MAX_UNRELIABLE = 10_000
_KEPT_ROUTES = 1024
_NO_TIMEOUT = ClientTimeout()  # The fetcher keeps one deadline for the whole request.


@dataclass(slots=True)
class _Dial:
    """One request's wait for a connection. aiohttp has no way to pass it to the socket factory."""

    attempt: Attempt
    is_to_proxy: bool
    has_opened: bool = False


_dial: ContextVar[_Dial] = ContextVar("dial")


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
    dial = _dial.get()
    if not (dial.is_to_proxy or dial.attempt.allows(address)):
        raise PermissionError(f"{address} is not a public address")
    dial.has_opened = True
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
        self._trust, self._user_agent = Trust(settings), settings.user_agent
        self._direct_route = lru_cache(_KEPT_ROUTES)(self._route)
        self._idle: OrderedDict[asyncio.Transport, None] = OrderedDict()
        self._unreliable: set[URL] = set()
        """Origins that have sent more than they were asked for. Each request gets a new connection, since
        on a kept one the excess could arrive just after the next request, and pass for its response."""
        # A request may hold two sockets while it races IPv4 against IPv6.
        self._idle_limit = min(
            max(socket_budget() - 2 * settings.concurrency, 1), settings.tuning.idle_connections
        )

    async def take(self, request: Outgoing, attempt: Attempt) -> Connection:
        """A connection on which that request can go, new or idle."""
        origin, proxy = request.origin, request.proxy
        route = self._route(origin, proxy) if proxy else self._direct_route(origin, None)
        _dial.set(dial := _Dial(attempt, is_to_proxy=bool(proxy)))
        connection = await self.connect(route, [], _NO_TIMEOUT)
        is_unreliable = bool(self._unreliable) and route.url in self._unreliable
        while is_unreliable and not dial.has_opened:
            connection.close()
            connection = await self.connect(route, [], _NO_TIMEOUT)
        attempt.is_stale = not dial.has_opened
        handler = cast(Handler, connection.protocol)
        if dial.has_opened:
            handler.on_excess = partial(self._distrust, route.url)
        # Some proxies read one request, and then relay the rest unread, with the proxy's password.
        if is_unreliable or request.relay:
            handler.force_close()
        if (transport := connection.transport) is not None:
            self._idle.pop(transport, None)
            connection.add_callback(partial(self._rest, transport))
        return connection

    def _route(self, origin: Origin, proxy: str | None) -> ClientRequest:
        """This request is never sent. It tells aiohttp where to connect."""
        needs_tls = origin.secure or (proxy is not None and proxy.lower().startswith("https:"))
        for_proxy = CIMultiDict({"User-Agent": self._user_agent, **authorization(proxy)}) if proxy else None
        return ClientRequest(
            "GET",
            URL(origin.url, encoded=True),
            loop=self._loop,
            proxy=URL(without_login(proxy)) if proxy else None,
            proxy_headers=for_proxy,
            ssl=self._trust.context if needs_tls else True,
        )

    def _distrust(self, origin: URL) -> None:
        if len(self._unreliable) >= _MAX_UNRELIABLE:
            self._unreliable.pop()
        self._unreliable.add(origin)

    def _rest(self, transport: asyncio.Transport) -> None:
        self._idle[transport] = None
        if len(self._idle) > self._idle_limit:
            self._idle.popitem(last=False)[0].abort()
