"""Downloading a body, no further than it is wanted."""

from aiohttp import ClientError, ClientResponse
from aiohttp.http import HttpProcessingError

from ...model import Format, Request
from ...policy import codings, formats, headers
from ...settings import Settings


class Download:
    """What has arrived of one body. It stays usable when the request times out."""

    def __init__(self, reply: ClientResponse, request: Request, settings: Settings) -> None:
        self._reply, self._request, self._settings = reply, request, settings
        self._pieces: list[bytes] = []
        self._size = 0
        self._codings: list[str] = []
        self._ended = self._broken = False
        self.headers: dict[str, str] = {}
        for raw_name, raw_value in reply.raw_headers:
            name, value = raw_name.lower().decode("latin-1"), raw_value.decode("latin-1")
            self.headers[name] = f"{self.headers[name]}\n{value}" if name in self.headers else value
        self.format = Format.UNREAD

    async def run(self) -> None:
        request, settings, media = (
            self._request,
            self._settings,
            formats.media_type(headers.content_type(self.headers)),
        )
        body_format = formats.by_headers(request, self._reply.status, media, settings)
        if body_format is Format.UNREAD:
            return
        if "Content-Encoding" in self._reply.headers:
            self._codings = codings.named_in(",".join(self._reply.headers.getall("Content-Encoding")))
        if body_format is None:
            self.format = Format.HTML if formats.is_html(media) else Format.UNREAD  # Should time run out.
            await self._read_past(formats.SNIFFED_BYTES)
            start, _ = codings.decode(self.raw, self._codings, formats.SNIFFED_BYTES)
            body_format = formats.by_first_bytes(request, media, start, settings)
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
        return formats.size_limit(self._request.kind, self.format, self._settings)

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
