"""Lines of a CDXJ index, keyed as pywb keys them: https://specs.webrecorder.net/cdxj/0.1.0/"""

import base64
import json
import re
import string
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from email import message_from_bytes
from typing import Any
from urllib.parse import quote, unquote_plus, unquote_to_bytes, urlencode, urlsplit

from ...core import formats
from .reading import Message, Stored

_UNESCAPED = "".join(sorted(set(string.punctuation) - set("#%")))
_MAX_ESCAPES = 10  # Of one character, one inside the other.
_MAX_BODY_QUERY = 4096
_SESSION_IN_QUERY = re.compile(
    r"(?:(?:jsessionid|phpsessid|sid)=[0-9a-z]{32}|aspsessionid[a-z]{8}=[a-z]{24}|cfid=[^&]+&cftoken=[^&]+)"
    r"(?:&|$)"
)
_SESSION_IN_PATH = re.compile(r"(?<=/)\((?:(?:[a-z]\([0-9a-z]{24}\))+|[0-9a-z]{24})\)/(?=.+\.aspx)")


def line(response: Stored, request: Stored, filename: str) -> bytes:
    url = keyed = response.fields["warc-target-uri"]
    entry = {
        "url": url,
        "mime": "warc/revisit" if response.kind == "revisit" else media_type(response) or "unk",
        "status": str(response.status),
        "digest": response.digest,
        "length": str(response.end - response.offset),
        "offset": str(response.offset),
        "filename": filename,
    }
    if (method := request.http.first_line.partition(" ")[0]) != "GET":
        body = _as_query(request.http)[:_MAX_BODY_QUERY] if method in ("POST", "PUT") else ""
        entry |= {"method": method, "requestBody": body}
        keyed += f"{'&' if '?' in url else '?'}__wb_method={method}{body and '&'}{body}"
    timestamp = re.sub(r"\D", "", response.fields["warc-date"])[:14]
    return f"{surt(keyed)} {timestamp} {json.dumps(entry)}\n".encode()


def media_type(response: Stored) -> str | None:
    return formats.media_type(response.http.fields.get("content-type", ""))


def surt(url: str) -> str:
    """The Internet Archive's sort-friendly form of a URL, such as `org,example)/a?b=1`."""
    parts = urlsplit(url)
    host = ",".join(reversed(re.sub(r"^www\d*\.", "", (parts.hostname or "").strip(".")).split(".")))
    port = f":{parts.port}" if parts.port else ""
    path = _SESSION_IN_PATH.sub("", "/" + "/".join(filter(None, _escaped_once(parts.path).split("/"))))
    query = _SESSION_IN_QUERY.sub("", _escaped_once(parts.query))
    query = "&".join(sorted(query.split("&"), key=lambda pair: pair.split("=", 1)))
    return f"{host}{port}){path}{query and '?'}{query}"


def _escaped_once(text: str) -> str:
    data = text.encode(errors="replace")
    for _ in range(_MAX_ESCAPES):
        if b"%" in data:
            data = unquote_to_bytes(data)
    return quote(data, _UNESCAPED).lower()


def _as_query(request: Message) -> str:
    """By Webrecorder's "Request Body Canonicalization", so that replay can tell two POSTs apart."""
    content_type, body = request.fields.get("content-type", ""), request.rest
    with suppress(ValueError, RecursionError):
        if content_type.startswith("application/x-www-form-urlencoded"):
            return unquote_plus(body.decode())
        if content_type.startswith(("application/json", "text/plain")):
            return urlencode(list(_numbered(_leaves(json.loads(body), ""))))
        if content_type.startswith("multipart/") and "boundary=" in content_type:
            form = message_from_bytes(f"Content-Type: {content_type}\r\n\r\n".encode() + body)
            parts = [part for part in form.walk() if not part.is_multipart()]
            names = (str(part.get_param("name", "", "content-disposition")) for part in parts)
            return urlencode(list(zip(names, (part.get_payload(decode=True) for part in parts), strict=True)))
    if not body or content_type.startswith("application/json"):
        return ""
    return f"__wb_post_data={base64.b64encode(body).decode()}"


def _leaves(value: Any, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, name)
    elif name:  # Values are spelled as in JavaScript.
        value = int(value) if isinstance(value, float) and value.is_integer() else value
        yield name, value if isinstance(value, str) else json.dumps(value)


def _numbered(pairs: Iterator[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    counts: Counter[str] = Counter()
    for name, value in pairs:
        counts[name] += 1
        yield name if counts[name] == 1 else f"{name}.{counts[name]}_", value
