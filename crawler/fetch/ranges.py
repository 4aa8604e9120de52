"""Asking for the rest of a body that broke off (RFC 9110, section 14)."""

import re

from ..core import headers
from ..core.model import Headers

_CONTENT_RANGE = re.compile(r"bytes[ =]*(\d+)-(\d+)/(\d+)", re.IGNORECASE)


def asking(first: Headers, received: int) -> dict[str, str]:
    """The request's headers. There are none if nothing could show that the rest is of the same body."""
    etag = headers.storable(first, "etag")
    version = etag if etag and not etag.startswith("W/") else headers.storable(first, "last-modified")
    if not (version and received) or first.get("accept-ranges", "").lower() == "none":
        return {}
    return {"range": f"bytes={received}-", "if-range": version}


def is_the_rest(first: Headers, part: Headers, received: int, length: int | None) -> bool:
    """Of a 206. Some servers pass over If-Range, and some give a part of a body that they had compressed."""
    if not (match := _CONTENT_RANGE.fullmatch(part.get("content-range", ""))):
        return False
    start, last, total = map(int, match.groups())
    versions = (name for name in ("etag", "last-modified") if name in first and name in part)
    return (
        (start, last + 1, total) == (received, total, length or total)
        and all(first[name] == part[name] for name in versions)
        and first.get("content-encoding") == part.get("content-encoding")
    )
