"""One request and the head of its answer, on a connection of aiohttp's and through its parser.

A ClientSession would cost the crawl's process a fifth more CPU, for redirects, cookies and retries that
we do not want.
"""

from collections.abc import Mapping
from typing import NamedTuple, cast

from aiohttp import ClientConnectionResetError, StreamReader
from aiohttp.connector import Connection
from aiohttp.http import RawResponseMessage

from ...core.settings.headers import CONTROL
from .heads import Handler

MAX_HEADER_BYTES = 128 * 1024
MAX_HEADERS = 1000
_BUFFER_BYTES = 1 << 18


class Reply(NamedTuple):
    head: RawResponseMessage
    content: StreamReader
    connection: Connection
    sent_headers: Mapping[str, str]

    @property
    def content_length(self) -> int | None:
        length = self.head.headers.get("Content-Length")
        return int(length) if length else None


def send(
    connection: Connection, method: str, target: str, headers: Mapping[str, str], body: bytes
) -> Handler:
    handler = cast(Handler, connection.protocol)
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
    return handler


def _head(first_line: str, headers: Mapping[str, str]) -> bytes:
    lines = [first_line, *map(": ".join, headers.items())]
    text = "".join(lines)
    if not text.isprintable() and CONTROL.search(text):
        raise ValueError("a header holds a control character")
    if text.isascii():
        return "\r\n".join([*lines, "\r\n"]).encode()
    # A cookie must go back as the bytes that it came as.
    encoded = [line.encode("latin-1" if line.lower().startswith("cookie:") else "utf-8") for line in lines]
    return b"\r\n".join([*encoded, b"\r\n"])
