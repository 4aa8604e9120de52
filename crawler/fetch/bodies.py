"""Downloading a body, no further than it is wanted."""

import asyncio
import io
from contextlib import suppress
from typing import NamedTuple

import mmh3

from ..core import codings, formats, headers
from ..core.model import Error, Format, Headers, Kind, Lease, Response
from ..core.settings import Settings
from .budget import Budget
from .transports.exchange import Attempt, Reply, TransportError

SITEMAP_BUDGET = 80 << 20
_SMALL_SITEMAP = 1 << 20
_EVENT_STREAM_TIME = 3.0  # One may never end, so the page that loads it gets what has come by then.
_NOTICEABLE_WAIT = 1.0  # A server may give up on a reader that pauses this long. An error earns a retry.


class SitemapMemory:
    """What sitemaps may hold beyond `allowance` bytes each, which they never wait for.

    Decoding has a budget of its own, so that a slow server cannot hold up a body that has arrived.
    """

    def __init__(self, settings: Settings, size: int) -> None:
        self.allowance = max(settings.max_bytes, _SMALL_SITEMAP)
        self.received, self.decoded = Budget(size * 4 // 5), Budget(size // 5)

    def release(self, ticket: int) -> None:
        self.received.release(ticket)
        self.decoded.release(ticket)


class Body(NamedTuple):
    data: bytes = b""
    """Decoded."""
    size: int = 0
    digest: int | None = None
    truncated: bool = False


class Download:
    """What has arrived of one body. It stays usable when the request times out."""

    def __init__(self, settings: Settings, reply: Reply, lease: Lease, memory: SitemapMemory) -> None:
        self._reply, self._lease, self._settings, self._memory = reply, lease, settings, memory
        self._received = io.BytesIO()  # Unlike a bytearray, it gives its bytes without a copy.
        self._codings: list[str] = []
        self.status, self.headers = reply.head.code, headers_of(reply)
        self.format = Format.UNREAD
        self._limit = settings.max_bytes
        self.waited = 0.0
        """Seconds spent waiting for memory, or for another try, while the body arrived."""

    async def run(self, deadline: asyncio.Timeout) -> None:
        request, settings = self._lease.request, self._settings
        media = formats.media_type(headers.content_type(self.headers))
        body_format = formats.by_headers(request, self.status, media, settings)
        if body_format is Format.UNREAD:
            return
        if "content-encoding" in self.headers:
            self._codings = codings.named_in(self.headers["content-encoding"].replace("\n", ","))
        if body_format is None:
            self.format = Format.HTML if formats.is_html(media) else Format.UNREAD  # Should time run out.
            await self._read_past(formats.SNIFFED_BYTES)
            start, _ = codings.decode(self.raw, self._codings, formats.SNIFFED_BYTES)
            body_format = formats.by_first_bytes(request, media, start, settings)
        self.format = body_format
        if body_format is Format.UNREAD:
            return
        self._limit = formats.size_limit(request.kind, body_format, settings)
        if request.kind == Kind.RESOURCE and media == "text/event-stream":
            with suppress(TimeoutError):
                async with asyncio.timeout(min(_EVENT_STREAM_TIME, settings.timeout / 2)):
                    await self._read_past(self._limit)
        else:
            await self._read(deadline)

    @property
    def raw(self) -> bytes:
        return self._received.getvalue()

    @property
    def _ended(self) -> bool:
        return self._reply.content.is_ended

    @property
    def _broken(self) -> bool:
        return self._reply.content.is_broken

    async def body(self) -> Body:
        """A large sitemap may have to wait for memory."""
        if self.format is Format.UNREAD:
            return Body()
        limit, allowance = self._limit, self._memory.allowance
        if self._codings and limit > allowance and self._decodes_past(allowance):
            await self._memory.decoded.wait(self._lease.ticket)
            body, whole = codings.decode(self.raw, self._codings, limit)
            self._memory.decoded.charge(self._lease.ticket, len(body))
        else:
            body, whole = codings.decode(self.raw, self._codings, limit)
        digest = mmh3.mmh3_x64_128_stupledigest(body)[0] if body else None
        return Body(body, len(body), digest, self._broken or not (whole and self._ended))

    async def another_try(self, error: Error | None, attempt: Attempt) -> Headers | None:
        """If the body is to be asked for again, waits until it may be, and gives the headers to add."""
        return None

    def going_on(self, reply: Reply) -> "Download | None":
        """The download that reads the answer to `another_try`. None if that is of no use."""
        return None

    async def finish(self, response: Response, url: str) -> Response:
        """`url` is as it was asked for, with any route."""
        return response

    async def _read(self, deadline: asyncio.Timeout) -> None:
        if self._limit <= self._memory.allowance:
            await self._read_past(self._limit)
        else:
            await self._read_on_budget(deadline)

    def _decodes_past(self, size: int) -> bool:
        # A trial of stacked codings could be cut short between two of them, and so look small.
        return len(self._codings) > 1 or len(codings.decode(self.raw, self._codings, size + 1)[0]) > size

    async def _read_on_budget(self, deadline: asyncio.Timeout) -> None:
        allowance = self._memory.allowance
        await self._read_past(_SMALL_SITEMAP if (self._reply.content_length or 0) > allowance else allowance)
        budget, ticket, clock = self._memory.received, self._lease.ticket, asyncio.get_running_loop().time
        while (size := self._received.tell()) <= self._limit and not self._ended:
            began, ends = clock(), deadline.when() or 0.0
            deadline.reschedule(None)
            await budget.wait(ticket)
            waited = clock() - began
            deadline.reschedule(ends + waited)
            self.waited += waited
            await self._read_past(size)
            budget.charge(ticket, self._received.tell() - size)
        if self._broken and self.waited > _NOTICEABLE_WAIT:
            raise TransportError(Error.CONNECT, "the server hung up while this sitemap waited for memory")

    async def _read_past(self, size: int) -> None:
        content = self._reply.content
        while self._received.tell() <= size and not content.is_ended:
            self._keep(await content.read())

    def _keep(self, piece: bytes) -> None:
        if self._received.tell():
            self._received.write(piece)
        else:  # Most bodies come in one piece, which this does not copy.
            self._received = io.BytesIO(piece)
            self._received.seek(len(piece))


def headers_of(reply: Reply) -> dict[str, str]:
    received: dict[str, str] = {}
    for raw_name, raw_value in reply.head.raw_headers:
        name, value = raw_name.lower().decode("latin-1"), raw_value.decode("latin-1")
        received[name] = f"{received[name]}\n{value}" if name in received else value
    return received
