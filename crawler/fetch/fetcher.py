"""One request for one lease. Whatever the site does, the result is a Response."""

import asyncio
import logging
import time
from collections.abc import Callable
from functools import lru_cache, partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Self

from multidict import CIMultiDict
from yarl import URL

from ..core import codings, requests, urls
from ..core.addresses import is_plainly_private
from ..core.errors import UsageError
from ..core.model import Error, Format, Kind, Lease, Response
from ..core.settings import Settings
from .bodies import SITEMAP_BUDGET, Body, Download, SitemapMemory
from .credentials import Credentials
from .keepers import Keepers
from .proxies import Proxies, looks_up_names
from .transports import failures
from .transports.connections import Connector
from .transports.exchange import Attempt, Outgoing, Reply, Transport
from .transports.http1 import Http1Transport
from .transports.resolver import DnsResolver
from .whole import WholeDownload

if TYPE_CHECKING:
    from .transports.folder import FolderTransport

log = logging.getLogger(__name__)

_BODILESS = ("GET", "HEAD", "OPTIONS", "TRACE")
_NOT_KEPT = (Kind.CHECK, Kind.ROBOTS, Kind.LOGIN)
_KEPT_ORIGINS = 1024
_ACCEPT = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"


class HttpFetcher:
    """`stand_in` answers for the URLs that it covers. Large sitemaps share `sitemap_budget` bytes."""

    def __init__(
        self,
        settings: Settings,
        stand_in: "FolderTransport | None" = None,
        sitemap_budget: int = SITEMAP_BUDGET,
    ) -> None:
        self._settings = settings
        self._stand_in = stand_in
        self.credentials = Credentials(settings)
        self.proxies = Proxies(settings.proxy)
        self.keepers = Keepers()
        self._has_warned_of_proxy = False
        self._memory = SitemapMemory(settings, sitemap_budget)
        self._resolver = DnsResolver(settings.resolved)
        self._transport = _transport(settings, self._resolver)
        self._usual_headers = lru_cache(_KEPT_ORIGINS)(partial(_usual_headers, settings))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *failure: object) -> None:
        self.keepers.close()
        await self._transport.close()
        await self._resolver.close()

    async def fetch(self, lease: Lease, on_sent: Callable[[], None]) -> Response:
        if "#" in (asked_for := lease.request.url):
            lease = lease._replace(request=lease.request._replace(url=urls.document(lease.request.url)))
        origin = urls.origin(lease.request.url)
        local = self._transport_for(lease.request.url) is self._stand_in
        try:
            proxy = None if local else self.proxies.of(origin)
        except UsageError as error:
            return self._without_proxy(error)
        if lease.request.kind == Kind.LOOKUP:
            if proxy and looks_up_names(proxy):
                return Response()
            return Response(address="127.0.0.1" if local else await self._address(origin.host))
        if proxy and not lease.trusted and is_plainly_private(origin.host):
            return Response(private=True, address=origin.host)
        attempt = Attempt(lease.trusted, on_sent)
        try:
            response = await self._exchange(lease, lease.request.url, proxy, attempt, asked_for)
        except asyncio.CancelledError:
            self.free(lease)
            raise
        if response.error is None:
            return response
        if attempt.refused and not attempt.is_allowed:
            return Response(private=True, address=attempt.refused)
        is_stale = attempt.is_stale and response.error in (Error.CONNECT, Error.PROTOCOL)
        return response._replace(stale=is_stale, unsent=not attempt.is_sent)

    def free(self, lease: Lease) -> None:
        self._memory.release(lease.ticket)

    def _transport_for(self, url: str) -> Transport:
        return self._stand_in if self._stand_in and self._stand_in.covers(url) else self._transport

    def _without_proxy(self, error: UsageError) -> Response:
        """A link must not end the crawl, and must not be requested without its proxy either."""
        if not self._has_warned_of_proxy:
            self._has_warned_of_proxy = True
            log.warning("%s, so the requests that need it fail", error)
        return Response(time.time(), error=Error.CONNECT, detail=str(error), unsent=True)

    async def _address(self, host: str) -> str | None:
        try:
            async with asyncio.timeout(self._settings.timeout):
                return min(await self._resolver.addresses(host))
        except OSError:
            return None  # The request that follows will fail, and name the cause.

    async def _exchange(
        self, lease: Lease, url: str, proxy: str | None, attempt: Attempt, asked_for: str
    ) -> Response:
        started_at, started = time.time(), time.monotonic()
        download, error, detail = await self._send(lease, url, proxy, attempt)
        while download and (added := await download.another_try(error, attempt)) is not None:
            again = lease._replace(request=lease.request._replace(headers={**lease.request.headers, **added}))
            attempt = Attempt(attempt.trusted, attempt.on_sent)
            tried = await self._send(again, url, proxy, attempt, download)
            download, error, detail = tried if tried[0] else (download, error, detail)
        elapsed, body = time.monotonic() - started, Body()
        if download is None:
            return Response(started_at, elapsed, error=error, detail=detail)
        try:
            body = await download.body()
        except codings.CodingError as failure:
            error, detail = failures.name(failure, self._settings.timeout)
        response = Response(
            started_at,
            elapsed - download.waited,
            download.status,
            error,
            detail,
            headers=download.headers,
            format=download.format if body.size or not error else Format.UNREAD,
            body=body.data,
            size=body.size,
            digest=body.digest if download.status < 300 else None,
            truncated=body.truncated,
        )
        return await download.finish(response, asked_for)

    async def _send(
        self, lease: Lease, url: str, proxy: str | None, attempt: Attempt, earlier: Download | None = None
    ) -> tuple[Download | None, Error | None, str | None]:
        reply = download = None
        try:
            async with asyncio.timeout(self._settings.timeout) as deadline:
                reply = await self._transport_for(url).send(self._outgoing(lease, url, proxy), attempt)
                if download := earlier.going_on(reply) if earlier else self._download(reply, lease):
                    self.credentials.receive(lease, download.headers)
                    await download.run(deadline)
        except failures.FAILURES as failure:
            return download, *failures.name(failure, self._settings.timeout)
        finally:
            if reply is not None:
                reply.content.close()
        return download, None, None

    def _download(self, reply: Reply, lease: Lease) -> Download:
        if self.keepers.each and lease.request.kind not in _NOT_KEPT:
            return WholeDownload(self._settings, reply, lease, self._memory, self.keepers, self.credentials)
        return Download(self._settings, reply, lease, self._memory)

    def _outgoing(self, lease: Lease, url: str, proxy: str | None) -> Outgoing:
        origin = urls.origin(url)
        headers = self._usual_headers(origin.url).copy()
        headers.update(self._own_headers(lease))
        return Outgoing(lease.request.method, url, origin, headers, lease.request.body, proxy)

    def _own_headers(self, lease: Lease) -> CIMultiDict[str]:
        request, headers = lease.request, self.credentials.headers(lease)
        for name, value in request.headers.items():
            if name == "cookie":
                if value:
                    headers[name] = f"{headers[name]}; {value}" if name in headers else value
            elif value != requests.ACCEPT_JSON or name not in headers:  # That one gives way to -H.
                headers[name] = value
        if request.body or request.method not in _BODILESS:
            headers["Content-Length"] = str(len(request.body))
        if request.body:
            headers.setdefault("Content-Type", "application/octet-stream")
        return headers


def _transport(settings: Settings, resolver: DnsResolver) -> Transport:
    if not settings.http2:
        return Http1Transport(Connector(settings, resolver))
    if not find_spec("h2"):
        raise UsageError("--http2 needs an extra: pip install 'bloom-crawler[http2]'")
    from .transports.http2 import Http2Transport

    return Http2Transport(settings, resolver)


def _usual_headers(settings: Settings, origin: str) -> CIMultiDict[str]:
    return CIMultiDict(
        {
            "Host": URL(origin, encoded=True).host_port_subcomponent or "",
            "User-Agent": settings.user_agent,
            "Accept": _ACCEPT,
            "Accept-Encoding": codings.REPLAYABLE if settings.needs.whole_bodies else codings.ACCEPTED,
        }
    )
