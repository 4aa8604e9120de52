"""A response's status line and headers, put right before aiohttp's parser sees them.

That parser refuses a whole page for one malformed line, where curl and browsers pass over the line.
"""

import asyncio
import re
from collections.abc import Callable

from aiohttp.client_proto import ResponseHandler
from aiohttp.http import HttpProcessingError

MAX_HEAD_BYTES = 1 << 20

_NAME = rb"[-!#$%&'*+.^_`|~0-9A-Za-z]++"
_REST = rb"[\x01-\t\x0b\x0c\x0e-\xff]*+\r\n"  # Any byte but NUL, CR and LF, to the end of the line.
_OTHERS = rb"(?:(?!(?i:content-length|transfer-encoding):)" + _NAME + b":" + _REST + b")*+"
_FRAMING = rb"(?i:content-length: ?(?P<length>[0-9]{1,18})|transfer-encoding: ?chunked)\r\n"
_WELL_FORMED = re.compile(
    rb"HTTP/1\.[01] (?P<status>[02-9]\d\d|101) %b%b(?:%b%b)?\r\n" % (_REST, _OTHERS, _FRAMING, _OTHERS)
)
_END = re.compile(rb"\n\r?\n")
_STATUS_LINE = re.compile(rb"(?i:HTTP)/(\d(?:\.\d)?)[ \t]+(\d{3})(?!\d)(.*)")
_HEADER = re.compile(b"(" + _NAME + rb")[ \t]*:(.*)")
_FOLD = re.compile(rb"\n[ \t]+")
_INTERIM = re.compile(rb"HTTP/1\.. 1(?!01)")
_HARMLESS_EXCESS = re.compile(rb"\s*+(?:$|HTTP/1\.. 408)")  # Some servers end an idle connection with a 408.
_TO_SPACES = bytes.maketrans(b"\r\0", b"  ")  # RFC 9110, section 5.5.


class Handler(ResponseHandler):
    """One connection. Bytes that no request has asked for end it, and never become a response."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(loop)
        self.on_excess: Callable[[], None] | None = None
        """Called when the server has sent such bytes."""
        self.on_stale: Callable[[], None] | None = None
        """Called when the connection was kept for a request, and proved to be closed."""
        self.expect(has_body=True)

    def expect(self, has_body: bool) -> None:
        """Call this before each request."""
        self._awaits_head, self._has_body, self._unread = True, has_body, bytearray()
        self._left: int | None = None
        """Of the response, if its length is known."""
        if not has_body:
            self.force_close()  # Some servers answer HEAD as if it were GET.

    def data_received(self, data: bytes) -> None:
        if not data:  # aiohttp resumes its parser this way.
            super().data_received(data)
        elif not self._awaits_head:
            self._pass_on(data)
        elif not self._unread and (head := _WELL_FORMED.match(data)) and head.end() <= MAX_HEAD_BYTES:
            self._begin(data, head)
        else:
            try:
                self._gather(data)
            except HttpProcessingError as error:
                self.abort()
                self.set_exception(error)

    def set_exception(self, exc: BaseException, *cause: BaseException) -> None:
        """aiohttp does not tell a body's reader of a malformed chunk, so it would wait out its time."""
        super().set_exception(exc, *cause)
        if isinstance(exc, HttpProcessingError):
            if self._awaits_head or self._payload is None or self._payload.is_eof():
                self._note_excess()
            else:
                self._payload.set_exception(exc)

    def _gather(self, data: bytes) -> None:
        """Collect a head that is malformed, comes in pieces, or follows interim (1xx) ones."""
        unread, searched = self._unread, max(len(self._unread) - 2, 0)
        unread += data if unread else data.lstrip()
        while end := _END.search(unread, searched, MAX_HEAD_BYTES):
            head, searched = repair(bytes(unread[: end.start()]).lstrip()), 0
            del unread[: end.end()]
            if not _INTERIM.match(head):
                data, self._unread = head + unread, bytearray()
                self._begin(data, _WELL_FORMED.match(data))
                return
        if not b"HTTP/".startswith(unread[:5].lstrip().upper()):
            raise HttpProcessingError(message="it has no status line")
        if len(unread) > MAX_HEAD_BYTES:
            raise HttpProcessingError(message=f"its headers exceed {MAX_HEAD_BYTES >> 20} MB")

    def _begin(self, data: bytes, head: re.Match[bytes] | None) -> None:
        self._awaits_head, self._payload = False, None
        if head is None:
            super().data_received(data)
            return
        length = head["length"] if self._has_body and head["status"] not in (b"204", b"304") else 0
        if length is None:  # The parser drops a head that comes together with a fault, so it gets that first.
            super().data_received(data[: head.end()])
            data = data[head.end() :]
        else:
            self._left = head.end() + int(length)
        if data:
            self._pass_on(data)

    def _pass_on(self, data: bytes) -> None:
        excess = b""
        if self._left is not None:
            if len(data) > self._left:
                data, excess = data[: self._left], data[self._left :]
            self._left -= len(data)
        elif self._payload is not None and self._payload.is_eof():
            data, excess = b"", data
        body = self._payload
        if data:
            super().data_received(data)
        if body is not None and self._payload is not body:  # A second response followed the last chunk.
            self._left, excess = 0, data
        if excess:
            self.force_close()
            if self._payload is None or self._payload.is_eof():  # Otherwise the parser has paused.
                self.abort()
            if not _HARMLESS_EXCESS.match(excess):
                self._note_excess()

    def _note_excess(self) -> None:
        if self.on_excess:
            self.on_excess()


def repair(head: bytes) -> bytes:
    """A head without its final blank line, as a well-formed one. Lines that are no headers are left out."""
    first, _, rest = head.translate(_TO_SPACES).partition(b"\n")
    if not (status := _STATUS_LINE.match(first)):
        raise HttpProcessingError(message="it has no status line")
    version = b"1.0" if status[1] <= b"1.0" else b"1.1"
    lines = [b"HTTP/%b %b %b" % (version, status[2], status[3].strip())]
    framing: dict[bytes, set[bytes]] = {b"content-length": set(), b"transfer-encoding": set()}
    for header in filter(None, map(_HEADER.match, _FOLD.sub(b" ", rest.replace(b" \n", b"\n")).split(b"\n"))):
        if (values := framing.get(header[1].lower())) is None:
            lines.append(header[1] + b": " + header[2].strip())
        else:
            values.update(filter(None, map(bytes.strip, header[2].lower().split(b","))))
    return b"\r\n".join([*lines, *_framing(*framing.values()), b"", b""])


def _framing(lengths: set[bytes], codings: set[bytes]) -> list[bytes]:
    """The one header, if any, that says where the body ends (RFC 9112, section 6.3)."""
    if b"chunked" in codings:
        return [b"Transfer-Encoding: chunked"]
    lengths = {length.lstrip(b"0") or b"0" for length in lengths}
    if len(lengths) > 1:
        raise HttpProcessingError(message="its Content-Length headers disagree")
    return [b"Content-Length: " + length for length in lengths if length.isdigit() and len(length) <= 18]
