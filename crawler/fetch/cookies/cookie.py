"""One cookie: how a Set-Cookie header describes it, and which requests it fits."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

from ...core import headers, urls
from ...core.addresses import is_loopback
from ...core.settings.headers import CONTROL

_MAX_BYTES = 4096
_MAX_ATTRIBUTE_BYTES = 1024
_BLANKS = " \t"
_SECONDS = re.compile(r"-?[0-9]+")

Key = tuple[str, str, bool, str]


class Cookie(NamedTuple):
    name: str
    value: str
    domain: str
    host_only: bool = True
    path: str = "/"
    secure: bool = False
    expires: float = math.inf
    http_only: bool = False

    @property
    def key(self) -> Key:
        """A cookie replaces the one that has the same key."""
        return self.name, self.domain, self.host_only, self.path

    @property
    def pair(self) -> str:
        return f"{self.name}={self.value}" if self.name else self.value

    def fits(self, origin: urls.Origin, path: str) -> bool:
        """Whether it goes with a request to its domain, or to a host under that."""
        if (self.host_only and self.domain != origin.host) or (self.secure and not _is_secure(origin)):
            return False
        return path == self.path or path.startswith(self.path if self.path[-1] == "/" else self.path + "/")


@lru_cache(maxsize=4096)
def domains_of(host: str) -> list[str]:
    """The domains whose cookies a host may set and get: itself and its parents, short of a public suffix."""
    return [domain for domain in urls.with_parents(host) if len(domain) >= len(urls.domain(host))]


def path_of(url: str) -> str:
    return urls.target(url).partition("?")[0]


def parse(header: str, url: str, now: float) -> Cookie | None:
    """The cookie that a Set-Cookie header from `url` sets, or None if a browser would refuse it."""
    pair, *rest = header.split(";")
    name, value = _split(pair) if "=" in pair else ("", pair.strip(_BLANKS))
    if not 0 < len(name) + len(value) <= _MAX_BYTES or CONTROL.search(header):
        return None
    listed = [(key.lower(), text) for key, text in map(_split, rest) if len(text) <= _MAX_ATTRIBUTE_BYTES]
    attributes, origin = dict(listed), urls.origin(url)
    domain, path = attributes.get("domain", "").removeprefix(".").lower(), attributes.get("path", "")
    cookie = Cookie(
        name,
        value,
        domain or origin.host,
        host_only=not domain or urls.ip_address(domain) is not None,
        path=path if path.startswith("/") else path_of(url).rpartition("/")[0] or "/",
        secure="secure" in attributes,
        expires=_expiry(listed, now),
        http_only="httponly" in attributes,
    )
    is_allowed = cookie.domain in domains_of(origin.host) and (_is_secure(origin) or not cookie.secure)
    return cookie if is_allowed and _honours_prefix(cookie) else None


def _split(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    return name.strip(_BLANKS), value.strip(_BLANKS)


def _is_secure(origin: urls.Origin) -> bool:
    """curl and browsers count this machine as secure, for the sake of development servers."""
    return origin.secure or is_loopback(origin.host)


def _expiry(attributes: list[tuple[str, str]], now: float) -> float:
    """The last valid Max-Age decides, or else the last valid Expires."""
    for name, value in reversed(attributes):
        if name == "max-age" and _SECONDS.fullmatch(value):
            return now + float(value) if float(value) > 0 else -math.inf
    for name, value in reversed(attributes):
        if name == "expires" and (moment := headers.timestamp(value)) is not None:
            return moment
    return math.inf


def _honours_prefix(cookie: Cookie) -> bool:
    """RFC 6265bis, section 4.1.3: these names promise the server how the cookie was set."""
    pair = cookie.pair.lower()
    if pair.startswith("__host-") and not (cookie.host_only and cookie.path == "/"):
        return False
    return not pair.startswith(("__host-", "__secure-")) or (cookie.secure and bool(cookie.name))
