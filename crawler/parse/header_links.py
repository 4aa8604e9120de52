"""The links in a response's Link (RFC 8288) and Refresh headers."""

import re
from collections.abc import Iterator

from ..core import headers, urls
from ..core.model import Headers
from . import assets, links

_QUOTED = r'"((?:[^"\\]|\\.)*+)"?'
_LINK = re.compile(rf'<([^<>]*)>((?:{_QUOTED}|[^",])*+)')
_PARAMETER = re.compile(rf";\s*+([^\s;=]+)\s*(?:=\s*(?:{_QUOTED}|([^;]*)))?")


def read(received: Headers) -> links.Hrefs:
    """They are relative to the response's URL, whatever the page's <base>."""
    hrefs = links.Hrefs()
    for value in headers.values(received, "refresh"):
        hrefs.add(_escaped(links.refresh_target(value) or ""), {})
    for href, parameters in _links(received):
        hrefs.add_related(href, parameters)
        if assets.RELATIONS.intersection(parameters.get("rel", "").lower().split()):
            hrefs.assets.append(href)
    return hrefs


def _links(received: Headers) -> Iterator[tuple[str, dict[str, str]]]:
    for value in headers.values(received, "link"):
        for href, rest, _ in _LINK.findall(value):
            # Of a repeated parameter, the first counts.
            parameters = {name.lower(): a or b for name, a, b in reversed(_PARAMETER.findall(rest))}
            if not parameters.get("anchor"):  # With one, the link belongs to some other resource.
                yield _escaped(href), parameters


def _escaped(href: str) -> str:
    return urls.from_header(href.encode("latin-1"))
