"""One HTTP/2 connection (RFC 9113). The h2 library does the framing.

- A stream holds at most a window of unread bytes, and the connection's window exceeds all of those together.
  So a reader that pauses holds up no other.
- A stream that is closed early is reset, which stops the server and leaves the others alone.
- After a GOAWAY, the streams that the server has taken go on to their end. The others count as never sent.
- A connection that takes no more requests closes with its last stream.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.exceptions import H2Error, StreamClosedError
from h2.settings import SettingCodes, Settings

from ....core import urls
from ....core.model import Error
from ..connections import KEEP_ALIVE, IdleConnections
from ..exchange import Attempt, Outgoing, Reply, TransportError, header_encoding, refuse_controls
from .stream import Stream

_STREAM_WINDOW = 1 << 20
_MAX_STREAMS = 256
_CONNECTION_WINDOW = 4 * _MAX_STREAMS * _STREAM_WINDOW  # h2 renews a window only when half of it is used.
_MAX_REQUESTS = 10_000  # h2 remembers the streams that have closed.
_SETTINGS = {
    SettingCodes.ENABLE_PUSH: 0,
    SettingCodes.INITIAL_WINDOW_SIZE: _STREAM_WINDOW,
    SettingCodes.MAX_HEADER_LIST_SIZE: H2Connection.DEFAULT_MAX_HEADER_LIST_SIZE,
}
_NEEDS_HTTP1 = (
    ErrorCodes.HTTP_1_1_REQUIRED,
    ErrorCodes.PROTOCOL_ERROR,
    ErrorCodes.COMPRESSION_ERROR,
    ErrorCodes.INADEQUATE_SECURITY,
)


class _Framing(H2Connection):
    def _receive_goaway_frame(self, frame: Any) -> tuple[list[Any], list[events.Event]]:
        """h2 would refuse every later frame, and so lose the responses that are still on their way."""
        event = events.ConnectionTerminated()
        event.error_code, event.last_stream_id = frame.error_code, frame.last_stream_id
        return [], [event]


class Session(asyncio.Protocol):
    """`on_fault` is called if the server's HTTP/2 does not work, or if it asks for HTTP/1.1."""

    def __init__(
        self, transport: asyncio.Transport, idle: IdleConnections, on_fault: Callable[[], None]
    ) -> None:
        self._transport, self._idle, self._on_fault = transport, idle, on_fault
        self.on_lost: Callable[[], None] = lambda: None
        self._h2 = _Framing(H2Configuration(validate_outbound_headers=False, normalize_inbound_headers=False))
        self._h2.local_settings = Settings(initial_values=_SETTINGS)
        self._streams: dict[int, Stream] = {}
        self._uploads: dict[int, memoryview] = {}
        self._requests = 0
        self._is_greeted = self._is_retired = self._is_faulty = False
        self._changed = asyncio.Event()
        self._cause = "the server closed the connection without an answer"
        self._expiry: asyncio.TimerHandle | None = None

    async def start(self, early: bytes) -> None:
        """Waits for the server's settings, which say how many streams it takes."""
        self._transport.set_protocol(self)
        self._h2.initiate_connection()
        self._h2.increment_flow_control_window(_CONNECTION_WINDOW)
        self.data_received(early)
        try:
            await self._changed.wait()
        except BaseException:
            self._transport.abort()
            raise

    @property
    def has_room(self) -> bool:
        is_open = self._is_greeted and not (self._is_retired or self._transport.is_closing())
        return is_open and len(self._streams) < min(
            self._h2.remote_settings.max_concurrent_streams, _MAX_STREAMS
        )

    async def send(self, request: Outgoing, attempt: Attempt) -> Reply:
        try:
            if not self.has_room:  # It is new, and the server has turned it away.
                attempt.is_stale = self._is_faulty
                raise TransportError(Error.PROTOCOL if self._is_faulty else Error.CONNECT, self._cause)
            stream = self._open(request, attempt)
        except BaseException:
            self.retire()
            raise
        try:
            attempt.on_sent()
            return Reply(await stream.head(), stream, request.headers)
        except BaseException:
            stream.close()
            raise

    def _open(self, request: Outgoing, attempt: Attempt) -> Stream:
        number = self._h2.get_next_available_stream_id()
        self._h2.send_headers(number, _fields(request), end_stream=not request.body)
        self._streams[number] = stream = Stream(self, number, attempt, has_body=request.method != "HEAD")
        if request.body:
            self._uploads[number] = memoryview(request.body)
        self._flush()
        attempt.is_sent, attempt.is_stale = True, self._requests > 0
        self._requests += 1
        self._is_retired |= self._requests >= _MAX_REQUESTS
        self._wake()
        return stream

    def acknowledge(self, number: int, size: int) -> None:
        """That many bytes have been read, so the server may send more."""
        self._h2.acknowledge_received_data(size, number)
        self._flush()

    def release(self, number: int, unread: int) -> None:
        del self._streams[number]
        self._uploads.pop(number, None)
        if not self._transport.is_closing():
            with suppress(StreamClosedError):
                if (state := self._h2.streams.get(number)) and not state.closed:
                    self._h2.reset_stream(number, ErrorCodes.CANCEL)
            self.acknowledge(number, unread)
        if self._is_retired:
            self.retire()
        elif not self._streams:
            self._idle.add(self._transport)
            self._expiry = asyncio.get_running_loop().call_later(KEEP_ALIVE, self.retire)

    def retire(self) -> None:
        """It takes no more requests."""
        self._is_retired = True
        if not self._streams:
            self._transport.abort()

    def data_received(self, data: bytes) -> None:
        try:
            for event in self._h2.receive_data(data):
                self._handle(event)
            self._flush()
        except (H2Error, ValueError):  # Its message may quote a cookie.
            self._fall_back("not valid HTTP/2")
            self._transport.abort()

    def pause_writing(self) -> None:
        """A server that does not read could otherwise pile up our answers to its pings."""
        self._transport.pause_reading()

    def resume_writing(self) -> None:
        self._transport.resume_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        self._is_retired = True
        for stream in self._streams.values():
            stream.fail(self._cause, self._is_faulty)
        self._changed.set()
        self._wake()
        self.on_lost()

    def _handle(self, event: events.Event) -> None:
        if isinstance(event, events.RemoteSettingsChanged):
            self._is_greeted = True
            self._changed.set()
        elif isinstance(event, events.ConnectionTerminated):
            self._go_away(event.error_code or 0, event.last_stream_id or 0)
        elif stream := self._streams.get(getattr(event, "stream_id", 0)):
            match event:
                case events.ResponseReceived():
                    stream.begin(event.headers)
                case events.DataReceived():
                    stream.feed(event.data, event.flow_controlled_length)
                case events.StreamEnded():
                    stream.end()
                case events.StreamReset():
                    self._reset(stream, event.error_code)

    def _reset(self, stream: Stream, code: int) -> None:
        self._uploads.pop(stream.number, None)
        cause = f"the server reset the stream ({_name(code)})"
        if code == ErrorCodes.HTTP_1_1_REQUIRED:
            stream.refuse(cause, is_stale=True)
            self._on_fault()
            self.retire()
        elif code == ErrorCodes.REFUSED_STREAM:
            stream.refuse(cause, is_stale=False)
        else:  # Even PROTOCOL_ERROR says nothing of other requests: it is how nginx drops one.
            stream.fail(cause, is_fault=False, is_stale=False)

    def _go_away(self, code: int, last: int) -> None:
        cause = f"the server ended the connection ({_name(code)})"
        if code in _NEEDS_HTTP1:
            self._fall_back(cause)
        self._cause = cause
        for number, stream in self._streams.items():
            if number > last:
                # If it has taken no request at all, trying again for free might never end.
                stream.refuse(cause, is_stale=last > 0 or self._is_faulty)
        self.retire()
        if self._is_faulty:  # It will answer no more, and may not hang up.
            self._transport.abort()

    def _fall_back(self, cause: str) -> None:
        self._cause, self._is_faulty = cause, True
        self._on_fault()

    def _flush(self) -> None:
        if self._transport.is_closing():
            return
        for number, body in list(self._uploads.items()):
            rest = body
            while rest and (room := self._h2.local_flow_control_window(number)) > 0:
                size = min(room, self._h2.max_outbound_frame_size)
                self._h2.send_data(number, bytes(rest[:size]), end_stream=size >= len(rest))
                self._uploads[number] = rest = rest[size:]
            if not rest:
                del self._uploads[number]
        if data := self._h2.data_to_send():
            self._transport.write(data)

    def _wake(self) -> None:
        if self._expiry:
            self._expiry.cancel()
            self._expiry = None
            self._idle.discard(self._transport)


def _fields(request: Outgoing) -> list[tuple[bytes, bytes]]:
    """h2 leaves out the other headers that are for HTTP/1.1 alone."""
    fields = [
        (":method", request.method),
        (":authority", request.headers["Host"]),
        (":scheme", "https"),
        (":path", urls.target(request.url)),
        *(field for field in request.headers.items() if field[0].lower() not in ("host", "te")),
    ]
    refuse_controls("".join(map("".join, fields)))
    return [(name.encode(), value.encode(header_encoding(name))) for name, value in fields]


def _name(code: int) -> str:
    return next((known.name for known in ErrorCodes if known == code), str(code))
