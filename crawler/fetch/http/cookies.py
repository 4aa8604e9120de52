"""Cookies, in one jar for each registrable domain.

A single jar would accept `Domain=co.uk`, and would let a broad crawl push a login cookie out.
"""

import re
import time
from collections import OrderedDict
from collections.abc import Iterable
from http.cookies import Morsel
from pathlib import Path

from aiohttp import CookieJar
from yarl import URL

from ...model import UsageError
from ...policy import urls

_MAX_JARS = 2048
_FILE_LINE = re.compile(
    r"(?:#HttpOnly_)?([^#\s]\S*)\s+(TRUE|FALSE)\s+(\S*)\s+(TRUE|FALSE)\s+(-?[\d.]*)\s+(\S+)(?:\s(.*))?",
    re.IGNORECASE,
)


def _jar() -> CookieJar:
    return CookieJar(unsafe=True, quote_cookie=False)  # "Unsafe" only admits hosts that are IP addresses.


class Cookies:
    def __init__(self, path: str | None) -> None:
        self._given: dict[str, CookieJar] = {}
        self._received: OrderedDict[str, CookieJar] = OrderedDict()
        if path is not None:
            self._load(path)

    def has_given(self, host: str) -> bool:
        return urls.domain(host) in self._given

    def for_request(self, host: str, url: URL, secrets: bool) -> dict[str, str]:
        """By name. The user's own cookies are among them only where secrets may go."""
        if not self._given and not self._received:
            return {}
        domain = urls.domain(host)
        values: dict[str, Morsel[str]] = {}
        if secrets and domain in self._given:
            values |= self._given[domain].filter_cookies(url)
        if domain in self._received:
            self._received.move_to_end(domain)
            values |= self._received[domain].filter_cookies(url)
        return {name: cookie.coded_value for name, cookie in values.items()}

    def receive(self, host: str, url: URL, headers: Iterable[str]) -> None:
        domain = urls.domain(host)
        if domain not in self._received:
            self._received[domain] = _jar()
            if len(self._received) > _MAX_JARS:
                self._received.popitem(last=False)
        self._received[domain].update_cookies_from_headers(list(headers), url)

    def _load(self, path: str) -> None:
        # http.cookiejar refuses a file without its title line, and drops session cookies marked 0.
        try:
            lines = Path(path).read_text("utf-8-sig", "replace").splitlines()
        except OSError as error:
            raise UsageError(f"cannot read --cookies {path}: {error.strerror}") from None
        for number, line in enumerate(map(str.strip, lines), 1):
            if match := _FILE_LINE.fullmatch(line):
                self._add(*match.groups(""))
            elif line and not line.startswith("#"):
                raise UsageError(f"{path}:{number}: not a cookie in Netscape's format (seven columns, UTF-8)")
        if not self._given:
            raise UsageError(f"--cookies {path} holds no cookie that is still valid")

    def _add(
        self, scope: str, shared: str, path: str, secure: str, expires: str, name: str, value: str
    ) -> None:
        seconds = expires.partition(".")[0]
        if seconds.isdigit() and 0 < int(seconds) < time.time():
            return
        host = re.sub(r"^\.|(?<!:):\d+$", "", scope.lower())
        header = f"{name}={value}; Path={path}"
        header += f"; Domain={host}" if shared.upper() == "TRUE" else ""
        header += "; Secure" if secure.upper() == "TRUE" else ""
        source = URL.build(scheme="https", host=host, encoded=True)
        self._given.setdefault(urls.domain(host), _jar()).update_cookies_from_headers([header], source)
