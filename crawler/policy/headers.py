"""What a response's headers say."""

from datetime import UTC
from email.utils import parsedate_to_datetime

from ..model import Headers, Response
from . import urls

REDIRECTS = frozenset({301, 302, 303, 307, 308})
_MAX_STORED = 1000
_MAX_RETRY_AFTER = 24 * 3600.0


def values(headers: Headers, name: str) -> list[str]:
    return headers[name].split("\n") if name in headers else []


def storable(headers: Headers, name: str) -> str | None:
    """A header's first value, in a form that is fit to be stored and sent back."""
    if name not in headers or len(value := headers[name].partition("\n")[0]) > _MAX_STORED:
        return None
    return value if value.isascii() and value.isprintable() else "".join(c for c in value if " " <= c <= "~")


def content_type(headers: Headers) -> str:
    return storable(headers, "content-type") or ""


def location(response: Response) -> str | None:
    """Where a redirect leads, as it was written."""
    if response.status not in REDIRECTS or "location" not in response.headers:
        return None
    return urls.from_header(values(response.headers, "location")[0].encode("latin-1"))


def retry_after(response: Response) -> float:
    """The seconds that Retry-After asks for, or 0. A date is measured on the server's clock, if given."""
    if not (header := storable(response.headers, "retry-after")):
        return 0.0
    if header.strip().replace(".", "", 1).isdigit():
        return min(float(header), _MAX_RETRY_AFTER)
    now = _timestamp(response.headers.get("date", "")) or response.started_at + response.elapsed
    return min(max((_timestamp(header) or now) - now, 0.0), _MAX_RETRY_AFTER)


def _timestamp(date: str) -> float | None:
    try:
        moment = parsedate_to_datetime(date)
    except (ValueError, OverflowError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
