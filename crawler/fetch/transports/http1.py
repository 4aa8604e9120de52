"""HTTP/1.1, on a connection of aiohttp's and through its parser.

A ClientSession would cost the crawl's process a fifth more CPU, for redirects, cookies and retries that
we do not want.
"""

from collections.abc import Mapping
from typing import cast

from aiohttp import ClientConnectionResetError, ClientError, StreamReader
from aiohttp.connector import Connection
from aiohttp.http import HttpProcessingError

from ...core import urls
from ..proxies import authorization
from .connections import Connector
from .exchange import Attempt, Outgoing, Reply, header_encoding, refuse_controls
from .failures import proxy_refusal
from .heads import Handler

MAX_HEADER_BYTES = 128 * 1024
MAX_HEADERS = 1000
_BUFFER_BYTES = 1 << 18


class Http1Transport:
    def __init__(self, connector: Connector) -> None:
        self._connector = connector

    async def send(self, request: Outgoing, attempt: Attempt) -> Reply:
        return await send_on(await self._connector.take(request, attempt), request, attempt)

    async def close(self) -> None:
        await self._connector.close()


async def send_on(connection: Connection, request: Outgoing, attempt: Attempt) -> Reply:
    target, headers = urls.target(request.url), request.headers
    if relay := request.relay:
        target, headers = request.url, headers.copy()
        headers.update({name: value for name, value in authorization(relay).items() if name not in headers})
    handler = cast(Handler, connection.protocol)
    try:
        _write(handler, request.method, target, headers, request.body)
        attempt.is_sent = True
        attempt.on_sent()
        head, stream = await handler.read()
        if relay and head.code == 407:  # Inside a tunnel, only the site can answer.
            raise proxy_refusal(head.code)
    except BaseException as failure:
        connection.close()
        if attempt.is_stale and isinstance(failure, ClientError) and handler.on_stale:
            handler.on_stale()
        raise
    attempt.is_stale = False
    return Reply(head, _Content(stream, connection), request.headers)


class _Content:
    __slots__ = ("_connection", "_stream", "is_broken", "is_ended")

    def __init__(self, stream: StreamReader, connection: Connection) -> None:
        self._stream, self._connection = stream, connection
        self.is_ended = self.is_broken = False

    async def read(self) -> bytes:
        stream = self._stream
        try:
            piece = await stream.readany()
        except (ClientError, HttpProcessingError) as failure:
            # aiohttp raises before it hands over what arrived together with the break.
            if piece := b"".join(stream._buffer):
                stream._buffer.clear()
                return piece
            self.is_ended = self.is_broken = True
            if isinstance(failure, HttpProcessingError):  # A malformed chunk.
                raise
        self.is_ended = not piece or stream.at_eof()
        return piece

    def close(self) -> None:
        self._connection.release()  # This closes it if part of the body is still to come.


def _write(handler: Handler, method: str, target: str, headers: Mapping[str, str], body: bytes) -> None:
    if (transport := handler.transport) is None or transport.is_closing():
        raise ClientConnectionResetError("the connection was lost")
    handler.expect(has_body=method != "HEAD")
    handler.set_response_params(
        skip_payload=method == "HEAD",
        read_until_eof=True,
        auto_decompress=False,
        read_bufsize=_BUFFER_BYTES,
        max_line_size=MAX_HEADER_BYTES,
        max_field_size=MAX_HEADER_BYTES,
        max_headers=MAX_HEADERS,
    )
    transport.write(_head(f"{method} {target} HTTP/1.1", headers) + body)


def _head(first_line: str, headers: Mapping[str, str]) -> bytes:
    lines = [first_line, *map(": ".join, headers.items())]
    refuse_controls(text := "".join(lines))
    if text.isascii():
        return "\r\n".join([*lines, "\r\n"]).encode()
    return b"\r\n".join([*(line.encode(header_encoding(line.partition(":")[0])) for line in lines), b"\r\n"])
