"""Downloading a body whole, for the keepers. What is not wanted in memory goes to disk as it arrives."""

import asyncio
import io
import re
import time

import mmh3

from ..core import codings, cuts, messages, politeness, urls
from ..core.model import Error, Format, Headers, Kind, Lease, Response
from ..core.settings import DEFAULT_BODY_BYTES, Settings
from ..core.settings.headers import is_secret_header
from . import ranges
from .bodies import Body, Download, SitemapMemory, headers_of
from .credentials import Credentials
from .keepers import Exchange, Keepers
from .spool import PIECE_BYTES, Payload, Spool
from .transports.exchange import Attempt, Reply

_LEAST_RATE = 1000  # Bytes a second, over each --timeout.
_LEAST_PROGRESS = 1000  # A try that brings fewer bytes counts against --retries.
_LONGEST_REASON = 1000


class WholeDownload(Download):
    def __init__(
        self,
        settings: Settings,
        reply: Reply,
        lease: Lease,
        memory: SitemapMemory,
        keepers: Keepers,
        credentials: Credentials,
    ) -> None:
        super().__init__(settings, reply, lease, memory)
        self._keepers, self._credentials = keepers, credentials
        self._start: bytes | None = None
        """Once this is set, `_received` holds what has yet to go to the spool."""
        self._spool: Spool | None = None
        self._moved = 0
        self._is_endless = self._is_paced = False
        self._length = None if "transfer-encoding" in self.headers else reply.content_length
        is_declared = self._length is not None
        self._size_limit = settings.explicit_max_bytes or (
            None if is_declared else settings.tuning.stream_bytes
        )
        self._time_limit = None if is_declared else settings.tuning.stream_timeouts * settings.timeout
        self._began = time.monotonic()
        self._unfit = 0
        """The size for which there has turned out to be no room."""
        self._failures = self._size_at_try = 0
        self._takes_ranges, self._has_progressed, self._is_resent = True, False, False

    @property
    def raw(self) -> bytes:
        return super().raw if self._start is None else self._start

    async def body(self) -> Body:
        if self._start is not None:
            await self._move_to_spool()
        if self._lease.request.kind == Kind.RESOURCE and self._size > self._limit and self._is_whole:
            self.format = Format.ARCHIVED  # The browser can do nothing with a part of it.
        if self.format is not Format.ARCHIVED:
            return await super().body()
        if self._size <= PIECE_BYTES and not self._codings:
            return self._measure()
        return await self._keepers.in_thread(self._measure)

    async def another_try(self, error: Error | None, attempt: Attempt) -> Headers | None:
        """One that stalled and cannot go on where it stopped is left to the frontier, like any timeout."""
        request, settings = self._lease.request, self._settings
        if not (error == Error.TIMEOUT or (self._broken and not error)) or self._is_too_long:
            return None
        added = ranges.asking(self.headers, self._size) if self._takes_ranges else {}
        if (request.method, self.status) != ("GET", 200) or (error and not added) or self._is_endless:
            return None
        least = _LEAST_RATE * settings.timeout if error else _LEAST_PROGRESS
        self._is_resent = attempt.is_stale and not self._is_resent  # As in the frontier, that is free once.
        if not self._is_resent:
            self._has_progressed = bool(added) and self._size - self._size_at_try >= least
        has_failed = not (self._has_progressed or self._is_resent)
        self._failures, self._size_at_try = self._failures + has_failed, self._size
        if self._failures > settings.retries:
            return None
        pause = settings.tuning.first_retry * politeness.retry_wait(self._failures, 0) * has_failed
        await asyncio.sleep(pause)
        for _ in range(2):  # The host's delay runs from each call, so no other request goes out meanwhile.
            attempt.on_sent()
            await asyncio.sleep(self._lease.delay / 2)
        self.waited += pause + self._lease.delay
        return added

    def going_on(self, reply: Reply) -> Download | None:
        if reply.head.code == 200:  # The body has changed, or the server gives no ranges.
            self._keepers.promised.pop(self, None)
            reply = reply._replace(sent_headers=self._reply.sent_headers)
            anew = WholeDownload(
                self._settings, reply, self._lease, self._memory, self._keepers, self._credentials
            )
            anew._failures, anew.waited = self._failures + self._has_progressed, self.waited
            return anew
        if reply.head.code == 206 and ranges.is_the_rest(
            self.headers, headers_of(reply), self._size, self._length
        ):
            self._reply = self._reply._replace(content=reply.content)
            return self
        self._takes_ranges &= reply.head.code not in (206, 416)
        if "retry-after" in headers_of(reply):  # The site wants a rest, so this was the last try.
            self._failures = self._settings.retries
        return None

    async def finish(self, response: Response, url: str) -> Response:
        """The response with its captures, and with the cause if they are not whole."""
        cut, detail = self._cut(response)
        protocol = "h2" if self._reply.head.version[0] == 2 else None
        is_side = self._lease.request.kind in (Kind.RESOURCE, Kind.SOFT_404_PROBE)
        exchange = Exchange(url, response.started_at, self._as_sent(), self._head(), cut, protocol, is_side)
        truncated = response.truncated or cut is not None
        response = response._replace(truncated=truncated, detail=detail or response.detail)
        capture = await self._keepers.keep(exchange, response, self._payload)
        self._keepers.promised.pop(self, None)
        return response._replace(capture=capture)

    @property
    def _is_whole(self) -> bool:
        return self._ended and not (self._broken or self._is_too_long)

    @property
    def _size(self) -> int:
        return self._moved + self._received.tell()

    @property
    def _payload(self) -> Payload:
        return Payload(self.raw, self._spool, min(self._size, self._size_limit or self._size))

    async def _read(self, deadline: asyncio.Timeout) -> None:
        if self.format is Format.SITEMAP and self._size_limit:
            self._size_limit = max(self._size_limit, self._limit)
        expected = min(self._length or 0, self._size_limit or self._length or 0)
        if expected > PIECE_BYTES and not self._ended and self not in self._keepers.promised:
            if expected > self._keepers.room():
                self._unfit = expected
                return
            self._keepers.promised[self] = expected
        if self.format in (Format.HTML, Format.SITEMAP):  # The crawl waits for their links.
            await super()._read(deadline)
        if not self._ended:
            await self._read_while_it_flows(deadline)

    async def _read_while_it_flows(self, deadline: asyncio.Timeout) -> None:
        timeout, clock = self._settings.timeout, asyncio.get_running_loop().time
        in_memory = PIECE_BYTES if self.format is Format.ARCHIVED else self._limit
        self._is_paced, due = True, 0.0
        while not (self._ended or self._is_too_long or self._is_endless or self._unfit):
            if self._received.tell() > (in_memory if self._start is None else PIECE_BYTES):
                deadline.reschedule(None)  # A slow disk is not the server's fault.
                await self._move_to_spool()
                due = 0
                if self._length is None and self._size > self._keepers.room():
                    self._unfit = self._size
            if self._size >= due:
                deadline.reschedule(clock() + timeout)
                due = self._size + _LEAST_RATE * timeout
            await self._read_past(self._received.tell())
            if self._time_limit and not self._ended:
                self._is_endless = time.monotonic() - self._began > self._time_limit

    @property
    def _is_too_long(self) -> bool:
        return self._size_limit is not None and self._size > self._size_limit

    async def _move_to_spool(self) -> None:
        data, self._received = self._received.getvalue(), io.BytesIO()
        self._moved += len(data)
        if self._start is None:
            self._start = data
        elif data:
            self._spool = self._spool or Spool(self._keepers.each[0].folder)
            await self._keepers.in_thread(self._spool.write, data)

    def _measure(self) -> Body:
        """As for any other body, the size and the digest are of its decoded form, unless that is large."""
        payload, hasher, data = self._payload, mmh3.mmh3_x64_128(), b""
        pieces, size, is_whole = self._keepers.pieces(payload), payload.size, True
        is_wanted = self._settings.needs.kept_bodies
        if (self._codings or is_wanted) and size <= DEFAULT_BODY_BYTES:
            data, is_whole = codings.decode(raw := b"".join(pieces), self._codings, DEFAULT_BODY_BYTES)
            if not is_whole and len(data) == DEFAULT_BODY_BYTES:
                data, is_whole, is_wanted = raw, True, False
            pieces, size = iter([data]), len(data)
        for piece in pieces:
            hasher.update(piece)
        return Body(data * is_wanted, size, hasher.stupledigest()[0] if size else None, not is_whole)

    def _cut(self, response: Response) -> tuple[str | None, str | None]:
        """The value of WARC-Truncated, and the record's detail."""
        if self._is_too_long:
            size = messages.size(self._size_limit or 0)
            return (
                "length",
                f"{cuts.AT_MAX_BYTES if self._settings.explicit_max_bytes else cuts.AT_SIZE} {size}",
            )
        if self._unfit and not self._ended:
            return (
                "length",
                f"{cuts.NO_ROOM} {messages.size(self._unfit)}{'' if self._length else ' and more'}",
            )
        if self._is_endless:
            return "time", f"{cuts.AT_TIME} {messages.duration(self._time_limit or 0)}"
        if response.error == Error.TIMEOUT:
            stalled = (
                f"the body came at under {_LEAST_RATE:,} bytes a second for {self._settings.timeout:g} s"
            )
            return "time", stalled if self._is_paced else None
        limit = DEFAULT_BODY_BYTES if self.format is Format.ARCHIVED else self._limit
        has_torn_coding = response.truncated and response.size < limit and self._size <= limit
        ends_by_closing = self._length is None and "transfer-encoding" not in self.headers
        if self._broken or (has_torn_coding and ends_by_closing):  # Then only its coding shows the break.
            return "disconnect", cuts.BROKEN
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
        reply, credentials = self._reply, self._credentials
        secret = *credentials.secret_in_responses, *credentials.secrets_among(self.headers, self._lease)
        dropped = {b"transfer-encoding", *map(str.encode, secret)}  # The body has been de-chunked.
        major, minor = min(reply.head.version, (1, 1))
        reason = re.sub(r"[^ -~]", "", reply.head.reason or "")[:_LONGEST_REASON]
        head = [f"HTTP/{major}.{minor} {reply.head.code} {reason}".encode()]
        head += [
            name + b": " + value for name, value in reply.head.raw_headers if name.lower() not in dropped
        ]
        return b"\r\n".join([*head, b"", b""])
