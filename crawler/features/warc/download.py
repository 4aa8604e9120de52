"""Downloading a body whole, for the archive. What is not wanted in memory goes to disk as it arrives."""

import asyncio
import io
import re
import time

import mmh3

from ...core import codings, cuts, messages, urls
from ...core.model import Error, Format, Kind, Lease, Response
from ...core.settings import DEFAULT_BODY_BYTES, Settings
from ...core.settings.headers import is_secret_header
from ...fetch.bodies import Body, Download, Downloader, SitemapMemory
from ...fetch.credentials import Credentials
from ...fetch.transports.exchange import Reply
from .packing import Packer, Payload
from .records import Exchange
from .spool import PIECE_BYTES, Spool

_LEAST_RATE = 1000  # Bytes a second, over each --timeout.
_LONGEST_REASON = 1000
_NOT_ARCHIVED = (Kind.CHECK, Kind.ROBOTS, Kind.LOGIN)


def downloader(settings: Settings, packer: Packer, credentials: Credentials) -> Downloader:
    def download(reply: Reply, lease: Lease, memory: SitemapMemory) -> Download:
        if lease.request.kind in _NOT_ARCHIVED:
            return Download(settings, reply, lease, memory)
        return ArchivedDownload(settings, reply, lease, memory, packer, credentials)

    return download


class ArchivedDownload(Download):
    def __init__(
        self,
        settings: Settings,
        reply: Reply,
        lease: Lease,
        memory: SitemapMemory,
        packer: Packer,
        credentials: Credentials,
    ) -> None:
        super().__init__(settings, reply, lease, memory)
        self._packer, self._credentials = packer, credentials
        self._start: bytes | None = None
        """Once this is set, `_received` holds what has yet to go to the spool."""
        self._spool: Spool | None = None
        self._moved = 0
        self._is_endless = self._is_paced = False
        is_declared = reply.content_length is not None and "transfer-encoding" not in self.headers
        self._size_limit = settings.explicit_max_bytes or (
            None if is_declared else settings.tuning.stream_bytes
        )
        self._time_limit = None if is_declared else cuts.STREAM_TIMEOUTS * settings.timeout

    @property
    def raw(self) -> bytes:
        return super().raw if self._start is None else self._start

    async def body(self) -> Body:
        if self._start is not None:
            await self._move_to_spool()
        if self.format is not Format.ARCHIVED:
            return await super().body()
        if self._size <= PIECE_BYTES and not self._codings:
            return self._measure()
        return await self._packer.in_thread(self._measure)

    async def finish(self, response: Response, url: str) -> Response:
        """The response with its records, and with the cause if they are not whole."""
        cut, detail = self._cut(response)
        protocol = "h2" if self._reply.head.version[0] == 2 else None
        exchange = Exchange(url, response.started_at, self._as_sent(), self._head(), cut, protocol)
        capture = await self._packer.pack(exchange, self._reply.head.code, self._payload)
        truncated = response.truncated or cut is not None
        return response._replace(capture=capture, truncated=truncated, detail=detail or response.detail)

    @property
    def _size(self) -> int:
        return self._moved + self._received.tell()

    @property
    def _payload(self) -> Payload:
        return Payload(self.raw, self._spool, min(self._size, self._size_limit or self._size))

    async def _read(self, deadline: asyncio.Timeout) -> None:
        if self.format is Format.SITEMAP and self._size_limit:
            self._size_limit = max(self._size_limit, self._limit)
        if self.format in (Format.HTML, Format.SITEMAP):  # The crawl waits for their links.
            await super()._read(deadline)
        if not self._ended:
            await self._read_while_it_flows(deadline)

    async def _read_while_it_flows(self, deadline: asyncio.Timeout) -> None:
        timeout, clock, began = self._settings.timeout, asyncio.get_running_loop().time, time.monotonic()
        in_memory = PIECE_BYTES if self.format is Format.ARCHIVED else self._limit
        self._is_paced, due = True, 0.0
        while not (self._ended or self._is_too_long or self._is_endless):
            if self._received.tell() > (in_memory if self._start is None else PIECE_BYTES):
                deadline.reschedule(None)  # A slow disk is not the server's fault.
                await self._move_to_spool()
                due = 0
            if self._size >= due:
                deadline.reschedule(clock() + timeout)
                due = self._size + _LEAST_RATE * timeout
            await self._read_past(self._received.tell())
            if self._time_limit and not self._ended:
                self._is_endless = time.monotonic() - began > self._time_limit

    @property
    def _is_too_long(self) -> bool:
        return self._size_limit is not None and self._size > self._size_limit

    async def _move_to_spool(self) -> None:
        data, self._received = self._received.getvalue(), io.BytesIO()
        self._moved += len(data)
        if self._start is None:
            self._start = data
        elif data:
            self._spool = self._spool or self._packer.new_spool()
            await self._packer.in_thread(self._spool.write, data)

    def _measure(self) -> Body:
        """As for any other body, the size and the digest are of its decoded form, unless that is large."""
        payload, hasher = self._payload, mmh3.mmh3_x64_128()
        pieces, size, is_whole = self._packer.pieces(payload), payload.size, True
        if self._codings and size <= DEFAULT_BODY_BYTES:
            decoded, is_whole = codings.decode(raw := b"".join(pieces), self._codings, DEFAULT_BODY_BYTES)
            if not is_whole and len(decoded) == DEFAULT_BODY_BYTES:
                decoded, is_whole = raw, True
            pieces, size = iter([decoded]), len(decoded)
        for piece in pieces:
            hasher.update(piece)
        return Body(b"", size, hasher.stupledigest()[0] if size else None, not is_whole)

    def _cut(self, response: Response) -> tuple[str | None, str | None]:
        """The value of WARC-Truncated, and the record's detail."""
        if self._is_too_long:
            size = messages.size(self._size_limit or 0)
            return (
                "length",
                f"{cuts.AT_MAX_BYTES if self._settings.explicit_max_bytes else cuts.AT_SIZE} {size}",
            )
        if self._is_endless:
            return "time", f"{cuts.AT_TIME} {messages.duration(self._time_limit or 0)}"
        if response.error == Error.TIMEOUT:
            stalled = (
                f"the body came at under {_LEAST_RATE:,} bytes a second for {self._settings.timeout:g} s"
            )
            return "time", stalled if self._is_paced else None
        if self._broken:
            return "disconnect", cuts.BROKEN
        limit = DEFAULT_BODY_BYTES if self.format is Format.ARCHIVED else self._limit
        has_torn_coding = response.truncated and response.size < limit and self._size <= limit
        if has_torn_coding or not self._ended:
            return "unspecified", None
        return None, f"{cuts.PARTLY_READ} {messages.size(limit)}" if response.truncated else None

    def _as_sent(self) -> bytes:
        """The request, less the user's secrets."""
        lease, reply = self._lease, self._reply
        request = [
            f"{lease.request.method} {urls.target(lease.request.url)} HTTP/1.1",
            f"Host: {urls.origin(lease.request.url).url.partition('//')[2]}",
        ]
        request += [
            f"{name}: {value}"
            for name, value in reply.sent_headers.items()
            if name == "Content-Length" or not is_secret_header(name)
        ]
        return "\r\n".join([*request, "", ""]).encode() + lease.request.body

    def _head(self) -> bytes:
        reply = self._reply
        # The body has been de-chunked.
        dropped = {b"transfer-encoding", *map(str.encode, self._credentials.secret_in_responses)}
        major, minor = min(reply.head.version, (1, 1))
        reason = re.sub(r"[^ -~]", "", reply.head.reason or "")[:_LONGEST_REASON]
        head = [f"HTTP/{major}.{minor} {reply.head.code} {reason}".encode()]
        head += [
            name + b": " + value for name, value in reply.head.raw_headers if name.lower() not in dropped
        ]
        return b"\r\n".join([*head, b"", b""])
