"""A folder, which answers in place of the address at which it will be published."""

import asyncio
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from http.client import responses
from io import BytesIO
from typing import BinaryIO, NamedTuple

from ...core import urls
from ...core.folders import Answer
from .exchange import Attempt, Outgoing, Reply

_PIECE = 1 << 20


class _Head(NamedTuple):
    version: tuple[int, int]
    code: int
    reason: str
    raw_headers: Sequence[tuple[bytes, bytes]]


@dataclass
class _Content:
    file: BinaryIO
    is_ended: bool = False
    is_broken: bool = False

    async def read(self) -> bytes:
        piece = self.file.read(_PIECE)
        self.is_ended = len(piece) < _PIECE
        return piece

    def close(self) -> None:
        self.file.close()


class FolderTransport:
    """`answer` is given the path and the query of each request."""

    def __init__(self, base_url: str, answer: Callable[[str], Answer]) -> None:
        self._site, self._mount, self._answer = urls.origin(base_url).site, urls.target(base_url), answer

    def covers(self, url: str) -> bool:
        target = urls.target(url)
        is_inside = (target.partition("?")[0] + "/").startswith(self._mount) or target == "/robots.txt"
        return is_inside and urls.origin(url).site == self._site

    async def send(self, request: Outgoing, attempt: Attempt) -> Reply:
        await asyncio.sleep(0)
        attempt.is_sent = True
        attempt.on_sent()
        status, path, media, location = self._answer(urls.target(request.url))
        file: BinaryIO = BytesIO()
        try:
            file = path.open("rb") if path else file
        except OSError:
            status = 403
        fields = {
            "Content-Type": media,
            "Content-Length": str(file.seek(0, os.SEEK_END)),
            "Location": location,
        }
        if request.method != "HEAD":
            file.seek(0)
        raw = [(name.encode(), value.encode()) for name, value in fields.items() if value]
        return Reply(_Head((1, 1), status, responses.get(status, ""), raw), _Content(file), request.headers)

    async def close(self) -> None:
        pass
