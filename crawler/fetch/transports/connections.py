"""Connections, direct or through a proxy, with a bound on idle ones. Both transports get theirs here."""

import asyncio
import logging
import math
import socket
import sys
from collections import OrderedDict
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, cast

from aiohttp import (
    ClientConnectorDNSError,
    ClientProxyConnectionError,
    ClientRequest,
    ClientTimeout,
    TCPConnector,
)
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection
from multidict import CIMultiDict
from yarl import URL

from ...core import urls
from ...core.settings import Settings
from ...core.urls import Origin
from ..proxies import authorization, is_socks, login, looks_up_names, without_login
from . import socks
from .exchange import Attempt, Outgoing
from .heads import Handler
from .resolver import DnsResolver
from .tls import Trust

log = logging.getLogger(__name__)

_OTHER_FILES = 100  # The store, the parsers' pipes, and the sockets of look-ups.
KEEP_ALIVE = 15.0
_MAX_UNRELIABLE = 10_000
_KEPT_ROUTES = 1024
_SOCKS_PORT = 1080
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


class IdleConnections:
    """aiohttp's `limit` leaves these out, so a broad crawl would run out of descriptors."""

    def __init__(self, settings: Settings) -> None:
        self._idle: OrderedDict[asyncio.Transport, None] = OrderedDict()
        # A request may hold two sockets while it races IPv4 against IPv6.
        self._limit = min(
            max(socket_budget() - 2 * settings.concurrency, 1), settings.tuning.idle_connections
        )

    def add(self, transport: asyncio.Transport) -> None:
        if not transport.is_closing():
            self._idle[transport] = None
        if len(self._idle) > self._limit:
            self._idle.popitem(last=False)[0].abort()

    def discard(self, transport: asyncio.Transport) -> None:
        self._idle.pop(transport, None)


class Route(ClientRequest):
    """This request is never sent. It tells aiohttp where to connect."""

    origin: Origin
    socks_proxy: str | None


class Connector(TCPConnector):
    handler = Handler

    def __init__(self, settings: Settings, resolver: DnsResolver) -> None:
        super().__init__(
            limit=0,
            resolver=resolver,
            use_dns_cache=False,
            keepalive_timeout=KEEP_ALIVE,
            socket_factory=_guarded_socket,
        )
        self._factory = cast(Any, partial(self.handler, asyncio.get_running_loop()))
        self._names, self._trust, self._user_agent = resolver, Trust(settings), settings.user_agent
        self._kept_route = lru_cache(_KEPT_ROUTES)(self._route)
        self.idle = IdleConnections(settings)
        self._unreliable: dict[URL, float] = {}
        """Until when each request to an origin gets a new connection.

        If it has sent more than it was asked for, that is for good: on a kept connection the excess could
        arrive just after the next request, and pass for its response. If it has closed a kept connection
        unannounced, that is for a while, so that the second try does not meet another such. A POST has no
        second try, so it gets a new connection from then on."""

    async def take(self, request: Outgoing, attempt: Attempt) -> Connection:
        """A connection on which that request can go, new or idle."""
        origin, proxy = request.origin, request.proxy
        route = (
            self._route(origin, proxy) if proxy and not is_socks(proxy) else self._kept_route(origin, proxy)
        )
        _dial.set(dial := _Dial(attempt, is_to_proxy=bool(proxy)))
        connection = await self.connect(route, [], _NO_TIMEOUT)
        is_unreliable = bool(self._unreliable) and self._is_unreliable(route.url, request.method)
        while is_unreliable and not dial.has_opened:
            connection.close()
            connection = await self.connect(route, [], _NO_TIMEOUT)
        attempt.is_stale = not dial.has_opened
        handler = cast(Handler, connection.protocol)
        if dial.has_opened:
            handler.on_excess = partial(self._distrust, route.url, math.inf)
            handler.on_stale = partial(self._distrust, route.url, KEEP_ALIVE)
        # Some proxies read one request, and then relay the rest unread, with the proxy's password.
        if is_unreliable or request.relay:
            handler.force_close()
        if (transport := connection.transport) is not None:
            self.idle.discard(transport)
            connection.add_callback(partial(self.idle.add, transport))
        return connection

    def _route(self, origin: Origin, proxy: str | None) -> Route:
        socks_proxy, proxy = (proxy, None) if proxy and is_socks(proxy) else (None, proxy)
        needs_tls = origin.secure or (proxy is not None and proxy.lower().startswith("https:"))
        for_proxy = CIMultiDict({"User-Agent": self._user_agent, **authorization(proxy)}) if proxy else None
        route = Route(
            "GET",
            url := URL(origin.url, encoded=True),
            loop=self._loop,
            proxy=URL(without_login(proxy)) if proxy else None,
            proxy_headers=for_proxy,
            ssl=self._trust.context if needs_tls else True,
            server_hostname=(url.raw_host or "").rstrip("."),
        )
        route.origin, route.socks_proxy = origin, socks_proxy
        return route

    async def _create_connection(self, req: ClientRequest, traces: Any, timeout: Any) -> ResponseHandler:
        if not (proxy := cast(Route, req).socks_proxy):
            return await super()._create_connection(req, traces, timeout)
        *others, last = await self._socks_targets(req, proxy)
        for target in others:
            with suppress(socks.UnreachableError):
                return await self._tunnel(req, proxy, target)
        return await self._tunnel(req, proxy, last)

    async def _socks_targets(self, route: ClientRequest, proxy: str) -> list[str]:
        """The addresses that the guard allows, or the name if the proxy is to look it up."""
        host = route.url.raw_host or ""
        if urls.ip_address(host):
            addresses = [host]
        elif looks_up_names(proxy) and not self._names.fixed(host):
            return [host]
        else:
            try:
                addresses = await self._names.addresses(host)
            except OSError as failure:
                raise ClientConnectorDNSError(route.connection_key, failure) from None
        if not (allowed := list(filter(_dial.get().attempt.allows, addresses))):
            raise PermissionError(f"{host} is not at a public address")
        return allowed

    async def _tunnel(self, route: ClientRequest, proxy: str, target: str) -> ResponseHandler:
        address = URL(without_login(proxy))
        address = address.with_port(address.port or _SOCKS_PORT).with_scheme("http")
        transport, handler = await self._create_direct_connection(
            ClientRequest("GET", address, loop=self._loop),
            [],
            _NO_TIMEOUT,
            client_error=ClientProxyConnectionError,
        )
        await socks.open_tunnel(transport, login(proxy), target, route.port or 0)
        return (
            (await self._start_tls_connection(transport, route, _NO_TIMEOUT))[1]
            if route.is_ssl()
            else handler
        )

    def _is_unreliable(self, origin: URL, method: str) -> bool:
        until = self._unreliable.get(origin)
        return until is not None and (until > self._loop.time() or method not in ("GET", "HEAD"))

    def _distrust(self, origin: URL, seconds: float) -> None:
        self._unreliable[origin] = max(self._unreliable.pop(origin, 0), self._loop.time() + seconds)
        if len(self._unreliable) > _MAX_UNRELIABLE:
            del self._unreliable[next(iter(self._unreliable))]
