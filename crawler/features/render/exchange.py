"""From the browser's requests to ours, and from our responses to the browser's. Nothing here does I/O."""

import re
from base64 import b64decode, b64encode
from collections.abc import Collection
from enum import Enum, auto

from w3lib.encoding import resolve_encoding, to_unicode

from ...core import formats, headers, urls
from ...core.model import Headers, Kind, Request, Response
from .cdp import Message

MAX_POST_BYTES = 1 << 20

DATA_TYPES = ("XHR", "Fetch")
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
# By Python's name, the Encoding Standard's, for each legacy encoding that URLs' queries are written in.
_CHARSETS = {
    resolve_encoding(name): name
    for name in (
        *("gbk", "gb18030", "big5", "euc-jp", "iso-2022-jp", "shift_jis", "euc-kr"),
        *("ibm866", "koi8-r", "koi8-u", "macintosh", "x-mac-cyrillic"),
        *(f"iso-8859-{part}" for part in (2, 3, 4, 5, 6, 7, 8, 10, 13, 14, 15, 16)),
        *(f"windows-{page}" for page in (874, *range(1250, 1259))),
    )
}
_POLICY = "content-security-policy"
_SANDBOX_WITHOUT_SCRIPTS = re.compile(
    r"(?:^|[;,\n])\s*sandbox(?![\w-])(?![^;,\n]*allow-scripts)", re.IGNORECASE
)


class Use(Enum):
    """What the page wants a request for."""

    CODE = auto()  # A script or a style sheet.
    DATA = auto()  # Also a frame's document.
    MEDIA = auto()  # An image, a font, sound or video.
    PREFLIGHT = auto()


def use_of(paused: Message, sends_forms: bool) -> Use | None:
    """None for what is never sent: beacons, reports, streams, prefetches, and methods that may do harm."""
    kind, method = paused["resourceType"], paused["request"]["method"]
    sent = {name.lower(): value for name, value in paused["request"]["headers"].items()}
    if method == "OPTIONS" and "access-control-request-method" in sent:
        return Use.PREFLIGHT
    purposes = sent.get("sec-purpose", "") + sent.get("purpose", "")
    if "prefetch" in purposes or "next-router-prefetch" in sent or sent.get("accept") == "text/event-stream":
        return None
    if kind in DATA_TYPES or (kind == "Document" and sends_forms):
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


def fulfilment(response: Response, is_shared: bool = False) -> Message:
    """The parameters of Fetch.fulfillRequest."""
    kept = {
        name: value for name, value in response.headers.items() if not name.startswith(_KEPT_FROM_THE_BROWSER)
    }
    if is_shared:  # The tab then keeps it too, with its compiled code, and does not ask for each page.
        kept = {name: value for name, value in kept.items() if name not in ("age", "date", "pragma", "vary")}
        kept["cache-control"] = "max-age=86400"
    return _parameters(response.status or 200, kept, response.body)


def document(response: Response, encoding: str) -> Message:
    """In the encoding that the parser found, which the page's scripts, styles, frames and queries inherit."""
    response = response._replace(status=200, headers=_with_our_script_allowed(response.headers))
    if charset := _charset(encoding):
        return fulfilment(_with_body(response, response.body, charset))
    return fulfilment(
        _with_body(response, to_unicode(response.body, encoding).encode(errors="replace"), "utf-8")
    )


def rendered(response: Response, body: bytes, encoding: str) -> Response:
    """The body is in UTF-8, since scripts may write any character. `decoding.html_text` reads `original`."""
    charset = _charset(encoding)
    return _with_body(response, body, f"utf-8; original={charset}" if charset else "utf-8")


def is_event_stream(response: Response) -> bool:
    return formats.media_type(headers.content_type(response.headers)) == "text/event-stream"


def preflight(paused: Message) -> Message:
    """Allow the request without asking. The server's answer to it must still allow the page to read it."""
    sent = {name.lower(): value for name, value in paused["request"]["headers"].items()}
    allowed = {
        "access-control-allow-origin": sent.get("origin", "*"),
        "access-control-allow-methods": "GET, POST",
        "access-control-allow-headers": sent.get("access-control-request-headers", ""),
        "access-control-allow-credentials": "true",
    }
    return _parameters(204, allowed, b"")


def no_content() -> Message:
    """To a navigation, this means that the frame keeps its document."""
    return _parameters(204, {}, b"")


def _charset(encoding: str) -> str | None:
    return _CHARSETS.get(resolve_encoding(encoding))


def _with_body(response: Response, body: bytes, charset: str) -> Response:
    media = formats.media_type(headers.content_type(response.headers)) or "text/html"
    return response._replace(
        headers={**response.headers, "content-type": f"{media}; charset={charset}"}, body=body
    )


def _with_our_script_allowed(received: Headers) -> Headers:
    """A sandbox would stop the timers of page.js too, so another policy stops the page's own scripts."""
    policy, count = _SANDBOX_WITHOUT_SCRIPTS.subn(r"\g<0> allow-scripts", received.get(_POLICY, ""))
    return {**received, _POLICY: f"{policy}\nscript-src 'none'"} if count else received


def _parameters(status: int, kept: Headers, body: bytes) -> Message:
    lines = (f"{name}: {value}" for name in kept for value in headers.values(kept, name))
    return {
        "responseCode": status,
        "responsePhrase": "OK",  # Without one, the browser refuses a status that it does not know.
        "binaryResponseHeaders": b64encode("\0".join(lines).encode("latin-1", "replace")).decode(),
        "body": b64encode(body).decode(),
    }
