"""What a response's headers say."""

import re
from datetime import UTC
from functools import lru_cache

from . import urls
from .model import Headers, Response

REDIRECTS = frozenset({301, 302, 303, 307, 308})
_MAX_STORED = 1000
_MAX_RETRY_AFTER = 24 * 3600.0
_LIST_ITEM = re.compile(r"""(?:[^,"\n]++|"(?:[^"\\\n]++|\\.)*+"?)++""")
_TOKEN = r"[-!#$%&'*+.^_`|~0-9A-Za-z]++"
_ESSENCE = re.compile(rf"[ \t]*+({_TOKEN}/{_TOKEN})[ \t]*+(?:;|$)")
_CHARSET = re.compile(r""";[ \t]*+charset=(?:"[^"]*"|[^;]+)""", re.IGNORECASE)


def values(headers: Headers, name: str) -> list[str]:
    return headers[name].split("\n") if name in headers else []


def storable(headers: Headers, name: str) -> str | None:
    """A header's first value, in a form that is fit to be stored and sent back."""
    return _printable(headers[name].partition("\n")[0]) if name in headers else None


def _printable(value: str) -> str | None:
    if len(value) > _MAX_STORED:
        return None
    return value if value.isascii() and value.isprintable() else "".join(c for c in value if " " <= c <= "~")


def content_type(headers: Headers) -> str:
    """Of several, the last valid one, by "extract a MIME type" in the Fetch standard."""
    header = headers.get("content-type", "")
    return _cached_type(header) if len(header) < _MAX_STORED else _content_type(header)


def _content_type(header: str) -> str:
    if "," not in header and "\n" not in header:
        return _printable(header) or ""
    chosen, essence, charset = header.partition("\n")[0], "", ""
    for value in _LIST_ITEM.findall(header):
        if (match := _ESSENCE.match(value)) and match[1] != "*/*":
            own = _CHARSET.search(value)
            if match[1].lower() != essence:
                essence, charset = match[1].lower(), own[0] if own else ""
            chosen = value.strip() + ("" if own else charset)
    return _printable(chosen) or ""


_cached_type = lru_cache(256)(_content_type)


def location(response: Response) -> str | None:
    """Where a redirect leads, as it was written."""
    if response.status not in REDIRECTS or "location" not in response.headers:
        return None
    return urls.from_header(values(response.headers, "location")[0].encode("latin-1"))


def redirect_target(url: str, response: Response) -> str | None:
    """The URL to which the response from `url` redirects, if that is a valid one on the web."""
    try:
        return None if (href := location(response)) is None else urls.resolve(url, href)
    except ValueError:
        return None


def retry_after(response: Response) -> float:
    """The seconds that Retry-After asks for, or 0. A date is measured on the server's clock, if given."""
    if not (header := storable(response.headers, "retry-after")):
        return 0.0
    if header.strip().replace(".", "", 1).isdigit():
        return min(float(header), _MAX_RETRY_AFTER)
    now = timestamp(response.headers.get("date", "")) or response.started_at + response.elapsed
    return min(max((timestamp(header) or now) - now, 0.0), _MAX_RETRY_AFTER)


def timestamp(date: str) -> float | None:
    from email.utils import parsedate_to_datetime  # Slow to load, and the parsers never need it.

    try:
        moment = parsedate_to_datetime(date)
    except (ValueError, OverflowError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
