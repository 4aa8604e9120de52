"""What a stored response would have been, had it been fetched under this run's settings."""

import mmh3

from . import formats, headers
from .model import Format, Kind, Original, Request, Response
from .settings import Settings

_BODILESS = (Format.UNREAD, Format.ARCHIVED)


def reread(stored: Response, request: Request, settings: Settings) -> Response | None:
    """None if more of it is needed than was kept. It comes with its body, and with its `original`."""
    assert stored.original
    if stored.status is None or (stored.error and stored.format in _BODILESS):
        return stored
    if (body_format := _format(stored, stored.status, stored.original, request, settings)) is None:
        return None
    if body_format is Format.UNREAD:
        return stored._replace(
            format=body_format, body=b"", size=0, digest=None, truncated=False, error=None, detail=None
        )
    if body_format is Format.ARCHIVED:
        return stored._replace(format=body_format, body=b"")
    limit = formats.size_limit(request.kind, body_format, settings)
    if stored.format in _BODILESS or (stored.truncated and limit > stored.size >= stored.original.limit):
        return None
    if len(stored.body) > limit:
        body = stored.body[:limit]
        digest = stored.digest and mmh3.mmh3_x64_128_stupledigest(body)[0]
        stored = stored._replace(body=body, size=limit, digest=digest, truncated=True)
    return stored._replace(format=body_format)


def original_of(response: Response, body: bytes, request: Request, settings: Settings) -> Original:
    """`body` is the response's own, compressed."""
    ruled_out = 0
    if response.format in _BODILESS and response.status:
        media = _media(response)
        if formats.by_headers(request, response.status, media, settings) is None:
            ruled_out = formats.sought(request, media, settings)
    limit = formats.size_limit(request.kind, Format(response.format), settings) if response.truncated else 0
    bare = response._replace(body=b"", capture=None)
    return Original(
        bare, body, ruled_out, limit, is_captured=settings.needs.exchanges and response.capture is not None
    )


def lacks_capture(original: Original, request: Request, settings: Settings) -> bool:
    is_wanted = settings.needs.exchanges and request.kind not in (Kind.CHECK, Kind.ROBOTS)
    return is_wanted and original.response.status is not None and not original.is_captured


def _format(
    stored: Response, status: int, original: Original, request: Request, settings: Settings
) -> Format | None:
    media = _media(stored)
    if (body_format := formats.by_headers(request, status, media, settings)) is not None:
        return body_format
    if stored.format in _BODILESS and formats.sought(request, media, settings) & ~original.ruled_out:
        return None
    return formats.by_first_bytes(request, media, stored.body[: formats.SNIFFED_BYTES], settings)


def _media(response: Response) -> str | None:
    return formats.media_type(headers.content_type(response.headers))
