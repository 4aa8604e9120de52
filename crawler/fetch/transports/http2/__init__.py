"""HTTP/2 for the https servers that offer it, and HTTP/1.1 for all others.

The connections are the first transport's, so proxies, certificates, look-ups and the address guard are too.
"""

import asyncio
import ssl
from functools import partial
from typing import cast

from aiohttp import ClientRequest
from aiohttp.connector import Connection

from ....core.model import Error
from ....core.settings import Settings
from ....core.urls import Origin
from .. import http1
from ..connections import Connector, Route
from ..exchange import Attempt, Outgoing, Reply, TransportError
from ..heads import Handler
from ..resolver import DnsResolver
from ..tls import Trust
from .session import Session

_MAX_HTTP1_ONLY = 10_000


class Http2Transport:
    """Requests to an origin share a connection. Another opens only when the server takes no more on that."""

    def __init__(self, settings: Settings, resolver: DnsResolver) -> None:
        self._connector = _OfferingConnector(settings, resolver)
        self._sessions: dict[Origin, list[Session]] = {}
        self._opening: dict[Origin, asyncio.Event] = {}

    async def send(self, request: Outgoing, attempt: Attempt) -> Reply:
        origin = request.origin
        if not self._connector.offers_http2(origin):
            return await http1.send_on(await self._connector.take(request, attempt), request, attempt)
        # Only once, so that connections to a slow or HTTP/1.1 server do not open one after another.
        if not (session := self._with_room(origin)) and (opening := self._opening.get(origin)):
            await opening.wait()
            session = self._with_room(origin)
        way = session or await self._open(request, attempt)
        if isinstance(way, Session):
            return await way.send(request, attempt)
        return await http1.send_on(way, request, attempt)

    async def close(self) -> None:
        await self._connector.close()

    def _with_room(self, origin: Origin) -> Session | None:
        return next((session for session in self._sessions.get(origin, ()) if session.has_room), None)

    async def _open(self, request: Outgoing, attempt: Attempt) -> Session | Connection:
        opening = self._opening.setdefault(request.origin, asyncio.Event())
        try:
            connection = await self._connector.take(request, attempt)
            handler = cast(_Negotiated, connection.protocol)
            return await self._start(request.origin, connection, handler) if handler.is_http2 else connection
        finally:
            if self._opening.get(request.origin) is opening:
                del self._opening[request.origin]
            opening.set()

    async def _start(self, origin: Origin, connection: Connection, handler: "_Negotiated") -> Session:
        if (transport := handler.transport) is None or transport.is_closing():
            connection.close()
            raise TransportError(Error.CONNECT, "the connection was lost")
        session = Session(transport, self._connector.idle, partial(self._connector.keep_to_http1, origin))
        self._sessions.setdefault(origin, []).append(session)
        session.on_lost = partial(self._forget, origin, session, connection, handler)
        await session.start(handler.early)
        return session

    def _forget(self, origin: Origin, session: Session, connection: Connection, handler: Handler) -> None:
        self._sessions[origin].remove(session)
        if not self._sessions[origin]:
            del self._sessions[origin]
        handler.connection_lost(None)
        connection.close()


class _Negotiated(Handler):
    """An HTTP/2 server speaks first, so this keeps what it says until a session takes over."""

    is_http2, early = False, b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        tls = transport.get_extra_info("ssl_object")
        self.is_http2 = tls is not None and tls.selected_alpn_protocol() == "h2"

    def data_received(self, data: bytes) -> None:
        if self.is_http2 or self.transport is None:  # In a tunnel, data may come before `connection_made`.
            self.early += data
        else:
            super().data_received(data)


class _OfferingConnector(Connector):
    handler = _Negotiated

    def __init__(self, settings: Settings, resolver: DnsResolver) -> None:
        super().__init__(settings, resolver)
        self._offering = Trust(settings, ["h2", "http/1.1"])
        self._http1_only: dict[Origin, None] = {}

    def offers_http2(self, origin: Origin) -> bool:
        return origin.secure and origin not in self._http1_only

    def keep_to_http1(self, origin: Origin) -> None:
        self._http1_only[origin] = None
        if len(self._http1_only) > _MAX_HTTP1_ONLY:
            del self._http1_only[next(iter(self._http1_only))]

    def _get_ssl_context(self, req: ClientRequest) -> ssl.SSLContext | None:
        """A request that is no `Route` is to a proxy, which must not be offered HTTP/2."""
        if isinstance(req, Route) and self.offers_http2(req.origin):
            return self._offering.context
        return super()._get_ssl_context(req)
