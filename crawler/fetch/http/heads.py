"""A response's status line and headers, put right before aiohttp's parser sees them.

That parser refuses a whole page for one malformed line, where curl and browsers pass over the line.
"""

import asyncio
import re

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
_TO_SPACES = bytes.maketrans(b"\r\0", b"  ")  # RFC 9110, section 5.5.


class Handler(ResponseHandler):
    """One connection. `awaits_head` is set before each request."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(loop)
        self.awaits_head = True
        self._unread = bytearray()

    def data_received(self, data: bytes) -> None:
        if not self.awaits_head or not data:
            super().data_received(data)
        elif not self._unread and (head := _WELL_FORMED.match(data)) and head.end() <= MAX_HEAD_BYTES:
            self._pass_on(data, head)
        else:
            try:
                self._gather(data)
            except HttpProcessingError as error:
                self.abort()
                self.set_exception(error)

    def _gather(self, data: bytes) -> None:
        """Collect a head that is malformed, comes in pieces, or follows interim (1xx) ones."""
        unread, searched = self._unread, max(len(self._unread) - 2, 0)
        unread += data if unread else data.lstrip()
        while end := _END.search(unread, searched, MAX_HEAD_BYTES):
            head, searched = repair(bytes(unread[: end.start()]).lstrip()), 0
            del unread[: end.end()]
            if not _INTERIM.match(head):
                data, self._unread = head + unread, bytearray()
                self._pass_on(data, _WELL_FORMED.match(data))
                return
        if not b"HTTP/".startswith(unread[:5].lstrip().upper()):
            raise HttpProcessingError(message="it has no status line")
        if len(unread) > MAX_HEAD_BYTES:
            raise HttpProcessingError(message=f"its headers exceed {MAX_HEAD_BYTES >> 20} MB")

    def _pass_on(self, data: bytes, head: re.Match[bytes] | None) -> None:
        self.awaits_head = False
        length = head and (b"0" if head["status"] in (b"204", b"304") else head["length"])
        if head and length and len(data) > (end := head.end() + int(length)):
            data = data[:end]  # The parser would take the excess for a second response, and refuse both.
            self.force_close()
        super().data_received(data)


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
