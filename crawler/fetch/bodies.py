"""Downloading a body, no further than it is wanted."""

from aiohttp import ClientError, ClientResponse
from aiohttp.http import HttpProcessingError

from ..model import Claim, Format
from ..policy import formats
from ..settings import Settings
from . import codings


class Download:
    """What has arrived of one body. It stays usable when the request times out."""

    def __init__(self, reply: ClientResponse, claim: Claim, settings: Settings) -> None:
        self._reply, self._claim, self._settings = reply, claim, settings
        self._pieces: list[bytes] = []
        self._size = 0
        self._codings: list[str] = []
        self._ended = self._broken = False
        self.content_type = reply.headers.get("Content-Type", "")
        self.format = Format.UNREAD

    async def run(self) -> None:
        claim, settings, media = self._claim, self._settings, formats.media_type(self.content_type)
        body_format = formats.by_headers(claim, self._reply.status, media, settings)
        if body_format is Format.UNREAD:
            return
        if "Content-Encoding" in self._reply.headers:
            self._codings = codings.named_in(",".join(self._reply.headers.getall("Content-Encoding")))
        if body_format is None:
            self.format = Format.HTML if formats.is_html(media) else Format.UNREAD  # Should time run out.
            await self._read_past(formats.SNIFFED_BYTES)
            start, _ = codings.decode(self.raw, self._codings, formats.SNIFFED_BYTES)
            body_format = formats.by_first_bytes(claim, media, start, settings)
        self.format = body_format
        if body_format is not Format.UNREAD:
            await self._read_past(self._limit)

    @property
    def raw(self) -> bytes:
        return b"".join(self._pieces)

    @property
    def is_whole(self) -> bool:
        return self._ended and not self._broken

    def body(self) -> tuple[bytes, bool]:
        """The decoded body, and whether it is truncated."""
        if self.format is Format.UNREAD:
            return b"", False
        body, whole = codings.decode(self.raw, self._codings, self._limit)
        return body, not (whole and self.is_whole)

    @property
    def _limit(self) -> int:
        return formats.size_limit(self._claim.kind, self.format, self._settings)

    async def _read_past(self, size: int) -> None:
        stream = self._reply.content
        try:
            while self._size <= size and not self._ended:
                piece = await stream.readany()
                self._pieces.append(piece)
                self._size += len(piece)
                self._ended = not piece or stream.at_eof()
        except (ClientError, HttpProcessingError):
            # aiohttp raises before it hands over what arrived together with the break.
            self._pieces.extend(stream._buffer)
            self._ended = self._broken = True
