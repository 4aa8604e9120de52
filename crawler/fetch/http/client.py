"""One request for one claim. Whatever the site does, the result is a Response."""

import asyncio
import time
from collections.abc import Callable, Mapping
from typing import Self

import aiohttp
import mmh3
from multidict import CIMultiDict
from yarl import URL

from ...model import Claim, Error, Format, Kind, Response, Wire
from ...policy import codings, urls
from ...policy.addresses import is_plainly_private
from ...settings import Settings
from . import failures
from .bodies import Download
from .connections import Attempt, Connector, Request, attempt
from .cookies import Cookies
from .proxies import Proxies
from .resolver import Resolver

MAX_HEADER_BYTES = 128 * 1024
MAX_HEADERS = 1000
_ACCEPT = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"


class HttpFetcher:
    """`passwords` maps a site, and whether it is reached over https, to its Authorization header.

    `stand_in` may send a URL to a local server.
    """

    def __init__(
        self,
        settings: Settings,
        passwords: Mapping[tuple[str, bool], str],
        stand_in: Callable[[str], str | None] | None = None,
    ) -> None:
        self._settings = settings
        self._passwords = passwords
        self._stand_in = stand_in
        self._secret_headers = CIMultiDict(settings.headers)
        self.cookies = Cookies(settings.cookies)
        self.proxies = Proxies(settings.proxy)
        self._resolver = Resolver(settings.resolved)
        self._session = aiohttp.ClientSession(
            connector=Connector(settings, self._resolver),
            headers={
                "User-Agent": settings.user_agent,
                "Accept": _ACCEPT,
                "Accept-Encoding": codings.ACCEPTED,
            },
            request_class=Request,
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            auto_decompress=False,
            max_line_size=MAX_HEADER_BYTES,
            max_field_size=MAX_HEADER_BYTES,
            max_headers=MAX_HEADERS,
        )
        # Or aiohttp would send a request again by itself, with no regard for the host's delay.
        self._session._retry_connection = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *failure: object) -> None:
        await self._session.close()
        await self._resolver.close()

    async def fetch(self, claim: Claim, on_sent: Callable[[], None]) -> Response:
        origin = urls.origin(claim.request.url)
        local = self._stand_in(claim.request.url) if self._stand_in else None
        proxy = self.proxies.of(origin) if self.proxies and not local else None
        if claim.request.kind == Kind.LOOKUP:
            return Response(
                address="127.0.0.1" if local else None if proxy else await self._address(origin.host)
            )
        if proxy and not claim.trusted and is_plainly_private(origin.host):
            return Response(private=True, address=origin.host)
        attempt.set(current := Attempt(claim.trusted or bool(proxy or local), on_sent))
        response = await self._exchange(claim, local or claim.request.url, proxy)
        if response.status is not None:
            return response
        if current.refused and not current.opened:
            return Response(private=True, address=current.refused)
        return response._replace(stale=current.reused and response.error == Error.CONNECT)

    def release(self, claim: Claim) -> None:
        pass

    async def _address(self, host: str) -> str | None:
        try:
            async with asyncio.timeout(self._settings.timeout):
                return min(await self._resolver.addresses(host))
        except OSError:
            return None  # The request that follows will fail, and name the cause.

    async def _exchange(self, claim: Claim, address: str, proxy: str | None) -> Response:
        started_at, started = time.time(), time.monotonic()
        reply = download = error = detail = None
        body, truncated = b"", False
        try:
            try:
                async with asyncio.timeout(self._settings.timeout):
                    url = URL(address, encoded=True)
                    headers = self._headers(claim, url)
                    reply = await self._session.request(
                        "GET", url, headers=headers, allow_redirects=False, proxy=proxy
                    )
                    download = Download(reply, claim.request, self._settings)
                    await download.run()
            finally:
                if reply and download:
                    reply.release()  # This closes the connection if part of the body is still to come.
                    body, truncated = download.body()
        except failures.FAILURES as failure:
            error, detail = failures.name(failure, self._settings.timeout)
        elapsed = time.monotonic() - started
        if reply is None or download is None:
            return Response(started_at, elapsed, error=error, detail=detail)
        received = reply.headers
        if "Set-Cookie" in received:
            self.cookies.receive(urls.origin(claim.request.url).host, url, received.getall("Set-Cookie"))
        return Response(
            started_at,
            elapsed,
            reply.status,
            error,
            detail,
            headers=download.headers,
            format=download.format if body or not error else Format.UNREAD,
            body=body,
            size=len(body),
            digest=mmh3.mmh3_x64_128_stupledigest(body)[0] if body and reply.status < 300 else None,
            truncated=truncated,
            wire=self._wire(claim, reply, download) if self._settings.warc else None,
        )

    def _headers(self, claim: Claim, url: URL) -> CIMultiDict[str]:
        origin = urls.origin(claim.request.url)
        headers = self._secret_headers.copy() if claim.secrets else CIMultiDict()
        if self._passwords and (password := self._passwords.get((origin.site, origin.secure))):
            headers["Authorization"] = password
        if cookies := self.cookies.for_request(origin.host, url, claim.secrets):
            # The site's newer value takes the place of one that -H gave, as when it renews a session.
            typed = [pair.strip() for line in headers.getall("Cookie", ()) for pair in line.split(";")]
            kept = [pair for pair in typed if pair and pair.partition("=")[0] not in cookies]
            headers["Cookie"] = "; ".join([*kept, *map("=".join, cookies.items())])
        headers.update(claim.request.headers)
        return headers

    def _wire(self, claim: Claim, reply: aiohttp.ClientResponse, download: Download) -> Wire:
        left_out = {
            "host",
            "cookie",
            "authorization",
            "proxy-authorization",
            *map(str.lower, self._secret_headers),
        }
        request = [
            f"GET {urls.target(claim.request.url)} HTTP/1.1",
            f"Host: {urls.origin(claim.request.url).url.partition('//')[2]}",
        ]
        request += [f"{k}: {v}" for k, v in reply.request_info.headers.items() if k.lower() not in left_out]
        # The body has been de-chunked. A signed-in crawl's new cookies are as secret as its first ones.
        dropped = {b"transfer-encoding"}
        if self._settings.has_credentials or self._passwords:
            dropped.add(b"set-cookie")
        major, minor = reply.version or (1, 1)
        head = [f"HTTP/{major}.{minor} {reply.status} {_ascii(reply.reason) or ''}".encode()]
        head += [name + b": " + value for name, value in reply.raw_headers if name.lower() not in dropped]
        return Wire("\r\n".join([*request, "", ""]).encode(), b"\r\n".join([*head, b"", b""]), download.raw)


def _ascii(value: str | None) -> str | None:
    """A header's value, if it is fit to be stored and sent back."""
    if value is None or len(value) > 1000:
        return None
    return value if value.isascii() and value.isprintable() else "".join(c for c in value if " " <= c <= "~")
