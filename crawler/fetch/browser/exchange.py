"""From the browser's requests to ours, and from our responses to the browser's. Nothing here does I/O."""

from base64 import b64decode, b64encode
from collections.abc import Collection
from enum import Enum, auto

from w3lib.encoding import html_to_unicode

from ...model import Headers, Kind, Request, Response
from ...policy import formats, headers, urls
from .cdp import Message

MAX_POST_BYTES = 1 << 20

_DATA_TYPES = ("XHR", "Fetch")
_LEFT_TO_THE_FETCHER = (
    *("accept-encoding", "connection", "content-length", "cookie", "host", "proxy-", "sec-", "user-agent"),
    *("range", "if-", "upgrade-insecure-requests"),
)
# The body has been decoded, the jar has the cookies, and the rest would cause requests or change the process.
_KEPT_FROM_THE_BROWSER = (
    *("content-encoding", "content-length", "transfer-encoding", "content-disposition", "set-cookie"),
    *(
        "refresh",
        "speculation-rules",
        "clear-site-data",
        "cross-origin-opener-policy",
        "origin-agent-cluster",
    ),
    *("critical-ch", "report-to", "reporting-endpoints", "nel"),
)


class Use(Enum):
    """What the page wants a request for."""

    CODE = auto()  # A script or a style sheet.
    DATA = auto()  # Also a frame's document.
    MEDIA = auto()  # An image, a font, sound or video.
    PREFLIGHT = auto()


def use_of(paused: Message) -> Use | None:
    """None for what is never sent: beacons, reports, streams, prefetches, and methods that may do harm."""
    kind, method = paused["resourceType"], paused["request"]["method"]
    sent = {name.lower(): value for name, value in paused["request"]["headers"].items()}
    if method == "OPTIONS" and "access-control-request-method" in sent:
        return Use.PREFLIGHT
    purposes = sent.get("sec-purpose", "") + sent.get("purpose", "")
    if "prefetch" in purposes or "next-router-prefetch" in sent or sent.get("accept") == "text/event-stream":
        return None
    if kind in _DATA_TYPES:
        return Use.DATA if method in ("GET", "POST") else None
    if method != "GET":
        return None
    if kind in ("Image", "Font", "Media", "TextTrack") or sent.get("accept", "").startswith("image/"):
        return Use.MEDIA
    return Use.DATA if kind == "Document" else Use.CODE if kind in ("Script", "Stylesheet", "Other") else None


def request_of(paused: Message, users_headers: Collection[str]) -> Request | None:
    """None if it cannot be sent as it is. The user's own headers take the place of the page's."""
    asked = paused["request"]
    try:
        url = urls.resolve(asked["url"], asked["url"])
    except ValueError:
        return None
    pieces = [entry.get("bytes") for entry in asked.get("postDataEntries", ())]
    if url is None or len(url) > urls.MAX_LENGTH or None in pieces:
        return None
    body = b"".join(map(b64decode, pieces))
    sent = {
        name.lower(): value
        for name, value in asked["headers"].items()
        if not name.lower().startswith(_LEFT_TO_THE_FETCHER) and value.isprintable()
    }
    sent = {name: value for name, value in sent.items() if name not in users_headers}
    return (
        Request(url, Kind.RESOURCE, 0, sent, asked["method"], body) if len(body) <= MAX_POST_BYTES else None
    )


def answer(response: Response, is_shared: bool = False) -> Message:
    """The parameters of Fetch.fulfillRequest."""
    kept = {name: it for name, it in response.headers.items() if not name.startswith(_KEPT_FROM_THE_BROWSER)}
    if is_shared:  # The tab then keeps it too, with its compiled code, and does not ask for each page.
        kept = {name: it for name, it in kept.items() if name not in ("age", "date", "pragma", "vary")}
        kept["cache-control"] = "max-age=86400"
    return _fulfilment(response.status or 200, kept, response.body)


def document(response: Response) -> Message:
    """In UTF-8, so that the browser reads the same text as the parser, and makes no guess of its own."""
    # w3lib 2.6.0 panics on a body that ends in "<meta".
    _, text = html_to_unicode(headers.content_type(response.headers), response.body + b"\n")
    return answer(as_utf8(response._replace(status=200), text.removesuffix("\n").encode(errors="replace")))


def as_utf8(response: Response, body: bytes) -> Response:
    media = formats.media_type(headers.content_type(response.headers)) or "text/html"
    return response._replace(
        headers={**response.headers, "content-type": f"{media}; charset=utf-8"}, body=body
    )


def preflight(paused: Message) -> Message:
    """Allow the request without asking. The server's answer to it must still allow the page to read it."""
    sent = {name.lower(): value for name, value in paused["request"]["headers"].items()}
    allowed = {
        "access-control-allow-origin": sent.get("origin", "*"),
        "access-control-allow-methods": "GET, POST",
        "access-control-allow-headers": sent.get("access-control-request-headers", ""),
        "access-control-allow-credentials": "true",
    }
    return _fulfilment(204, allowed, b"")


def no_content() -> Message:
    """To a navigation, this means that the frame keeps its document."""
    return _fulfilment(204, {}, b"")


def _fulfilment(status: int, kept: Headers, body: bytes) -> Message:
    lines = (f"{name}: {value}" for name in kept for value in headers.values(kept, name))
    return {
        "responseCode": status,
        "responsePhrase": "OK",  # Without one, the browser refuses a status that it does not know.
        "binaryResponseHeaders": b64encode("\0".join(lines).encode("latin-1", "replace")).decode(),
        "body": b64encode(body).decode(),
    }
