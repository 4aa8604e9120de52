"""URLs: the spelling that is requested, and the key under which it counts as seen.

Apart from `resolve`, every function takes a URL that `resolve` gave: absolute, http or https, ASCII,
with no fragment and no credentials. That is why plain string operations are enough for them. Under
`Needs.routes`, a URL may also end in a `route`.
"""

import ipaddress
import re
from functools import cache, lru_cache
from string import ascii_letters, digits, punctuation
from typing import Any, NamedTuple
from urllib.parse import quote

import mmh3
from ada_url import join_url

from .model import Kind, Link

MAX_LENGTH = 8000  # What RFC 9110, section 4.1, asks every server to accept.

_CACHED_LENGTH = 300  # No real host name is longer, so this bounds the caches in bytes.
_WEB_SCHEMES = ("https://", "http://")
_UNRESERVED = frozenset(ascii_letters + digits + "-._~")
_ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}")
_STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")
_CREDENTIALS = re.compile(r"(?<=//)[^/?#]*@")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_SESSION_NAMES = r"jsessionid|phpsessid|aspsessionid[a-z]*|cfid|cftoken|oscsid|zenid"
_IGNORED_PARAMETER = re.compile(
    r"(?:utm_[^=]*|gclid|gclsrc|dclid|gbraid|wbraid|gad_source|srsltid|fbclid|msclkid|yclid|twclid|ttclid"
    rf"|igshid|mc_cid|mc_eid|mkt_tok|_ga|_gl|_hsenc|_hsmi|{_SESSION_NAMES})(?:=|$)",
    re.IGNORECASE,
)
_PATH_SESSION = re.compile(rf";(?:{_SESSION_NAMES})=[^/;]*(?=;|$)", re.IGNORECASE)


def resolve(base: str, href: str, encoding: str = "utf-8") -> str | None:
    """The URL that a browser would request, or None for another scheme. ValueError if it is malformed."""
    if encoding != "utf-8" and "?" in href and not href.isascii():
        href = _encode_query(href, encoding)
    url = join_url(base, href).partition("#")[0]
    if not url.startswith(_WEB_SCHEMES):
        return None
    return without_credentials(url) if "@" in url else url


def route(href: str) -> str:
    """The fragment, with its mark, if a script would take it for the address of another page. Or else ""."""
    fragment = href.partition("#")[2]
    if not fragment.startswith(("/", "!")):
        return ""
    fragment = fragment.partition("#")[0].partition(":~:")[0].encode(errors="replace").decode()
    spelled = join_url("about:blank", f"#{fragment}").removeprefix("about:blank")
    return "" if spelled in ("#/", "#!", "#!/") else spelled


def is_a_place(fragment: str) -> bool:
    """Routes and parameters name no place in a page."""
    return fragment.lower() not in ("", "top") and fragment[0] not in "!/" and "=" not in fragment


def document(url: str) -> str:
    """What is requested from the server: the URL without its route."""
    return url.partition("#")[0]


def _encode_query(href: str, encoding: str) -> str:
    """Browsers send a path as UTF-8, but a query in the page's own encoding."""

    def escaped(match: re.Match[str]) -> str:
        return quote(match[0].encode(encoding, "xmlcharrefreplace"), safe="")

    if encoding.startswith("utf"):
        return href
    path, mark, query = href.partition("?")
    return path + mark + _NOT_ASCII.sub(escaped, query)


def from_header(value: bytes) -> str:
    """A Location header as text. Its encoding is unknown, so its bytes are kept, as escapes."""
    return quote(value.strip(), safe=punctuation)


def without_credentials(url: str) -> str:
    start = url.find("//") + 2
    match = _CREDENTIALS.match(url, start)
    return url[:start] + url[match.end() :] if match else url


def key(url: str) -> str:
    """One spelling for all the spellings of a URL."""
    if "%" in url:
        # Beside a stray percent sign, decoding could make a new escape out of what follows it.
        url = _ESCAPE.sub(_upper if _STRAY_PERCENT.search(url) else _plainest, url)
    if "?" not in url and ";" not in url:
        return url
    url, mark, fragment = url.partition("#")
    path, _, query = url.partition("?")
    if ";" in path:
        path = _PATH_SESSION.sub("", path)
    query = "&".join(part for part in query.split("&") if not _IGNORED_PARAMETER.match(part))
    return (f"{path}?{query}" if query else path) + mark + fragment


def drops_a_parameter(query: str) -> bool:
    return any(map(_IGNORED_PARAMETER.match, query.split("&")))


def _upper(escape: re.Match[str]) -> str:
    return escape[0].upper()


def _plainest(escape: re.Match[str]) -> str:
    character = chr(int(escape[0][1:], 16))
    return character if character in _UNRESERVED else escape[0].upper()


def fingerprint(url: str) -> int:
    """64 bits of the key's hash, signed, as SQLite stores them. This is part of the store's format."""
    return mmh3.mmh3_x64_128_stupledigest(key(url).encode())[0]


def link(url: str, kind: int) -> Link:
    # A URL over the limit will be refused. Keep just enough of it to show that.
    return url[: MAX_LENGTH + 1], fingerprint(url), kind


def invalid_link(text: str) -> Link:
    """A link that is not a URL, in a form that is safe to store and to show."""
    return link(quote(without_credentials(text.strip()), safe=punctuation, errors="replace"), Kind.INVALID)


class Origin(NamedTuple):
    url: str
    """Scheme, host and port."""
    host: str
    site: str
    """Host and port, without `www.` or a default port: what an origin shares with its twins."""

    @property
    def secure(self) -> bool:
        return self.url.startswith("https:")


def origin(url: str) -> Origin:
    start = url[: url.find("/", 8)]
    return _cached_origin(start) if len(start) < _CACHED_LENGTH else _origin(start)


def _origin(url: str) -> Origin:
    authority = url.partition("//")[2]
    host, colon, port = authority.rpartition(":")
    if not colon or authority.endswith("]"):
        host, colon, port = authority, "", ""
    host = host.removesuffix(".")
    return Origin(url, host, without_www(host) + colon + port)


_cached_origin = lru_cache(16_384)(_origin)


def without_www(host: str) -> str:
    return host[4:] if host.startswith("www.") else host


def with_parents(host: str) -> list[str]:
    """The host, and each domain that it is under."""
    labels = [host] if ip_address(host) else host.split(".")
    return [".".join(labels[start:]) for start in range(len(labels))]


def target(url: str) -> str:
    """The path, the query and any route."""
    return url[url.find("/", 8) :]


def ip_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    if not host[-1:].isdigit() and ":" not in host:
        return None
    try:
        return ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return None


def domain(host: str) -> str:
    """The registrable domain, by the Public Suffix List; the host itself if it has none."""
    return _domain(host[-_CACHED_LENGTH:])


@lru_cache(maxsize=16_384)
def _domain(host: str) -> str:
    return host if ip_address(host) else _public_suffixes().privatesuffix(host) or host


@cache
def _public_suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList  # Slow to load, and most crawls never need it.

    return PublicSuffixList()
