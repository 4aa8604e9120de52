"""Cookie files in Netscape's format, as curl, wget and browser extensions write them, and Playwright's.

http.cookiejar refuses a file without its title line, and drops session cookies marked 0.
"""

import json
import math
import re
import time
from codecs import BOM_UTF8
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...core import urls
from ...core.errors import UsageError
from ...core.settings.headers import CONTROL
from .cookie import Cookie

Storage = dict[str, dict[str, Any]]
"""By origin, and then under `localStorage` or `sessionStorage`: pairs of a name and a value."""

_TEXT = r"[^\x00-\x1f\x7f]"
_WORD = r"[^\x00-\x20\x7f]"
_START = rf"(?:#HttpOnly_)?(?!#)({_WORD}+)"
_FLAG = "(TRUE|FALSE)"
_EXPIRY = r"(-?\d+(?:\.\d*)?|)"
_VALUE = r"([^\x00-\x08\x0a-\x1f\x7f]*)"
_FLAGS = re.IGNORECASE | re.ASCII
_TABBED = re.compile(rf"{_START}\t{_FLAG}\t({_TEXT}*)\t{_FLAG}\t{_EXPIRY}\t({_TEXT}*)(?:\t{_VALUE})?", _FLAGS)
# Copying a file through a terminal or an editor turns its tabs into spaces.
_SPACED = re.compile(
    rf"{_START}\s++{_FLAG}\s++(?:({_WORD}+)\s++)?{_FLAG}\s+{_EXPIRY}\s++({_WORD}+)(?:\s++{_VALUE})?", _FLAGS
)
_PORT = re.compile(r"(?<!:):\d+$")


def read_cookies(path: str) -> tuple[list[Cookie], Storage]:
    """Those that have not expired. No error repeats a line, since it holds a secret."""
    try:
        data = Path(path).read_bytes().removeprefix(BOM_UTF8)
    except OSError as error:
        raise UsageError(f"cannot read --cookies {path}: {error.strerror}") from None
    is_json = data.lstrip().startswith(b"{")
    cookies, storage = _storage_state(path, data) if is_json else (_netscape(path, data.splitlines()), {})
    if (valid := [cookie for cookie in cookies if cookie.expires > time.time() and cookie.pair]) or storage:
        return valid, storage
    raise UsageError(f"--cookies {path} holds no cookie that is still valid")


def _storage_state(path: str, data: bytes) -> tuple[list[Cookie], Storage]:
    try:
        state = json.loads(data)
        cookies = list(map(_of_playwright, state.get("cookies", ())))
        return cookies, {
            str(site["origin"]): {"localStorage": [(item["name"], item["value"]) for item in items]}
            for site in state.get("origins", ())
            if (items := site.get("localStorage"))
        }
    except (ValueError, TypeError, KeyError, AttributeError):
        raise UsageError(f"--cookies {path} is not a storage state as Playwright saves it") from None


def _of_playwright(cookie: dict[str, Any]) -> Cookie:
    domain, name, value = (cookie[part].encode().decode("latin-1") for part in ("domain", "name", "value"))
    if CONTROL.search(name + value):
        raise ValueError
    path, secure, expiry = cookie.get("path", "/"), str(cookie.get("secure")), str(cookie.get("expires", 0))
    read = _cookie(domain, str(domain.startswith(".")), path, secure, expiry, name, value)
    return read._replace(http_only=bool(cookie.get("httpOnly")))


def _netscape(path: str, lines: list[bytes]) -> list[Cookie]:
    cookies = []
    for number, raw in enumerate(lines, 1):
        line = raw.decode("latin-1").lstrip(" \t")
        if match := _TABBED.fullmatch(line) or _SPACED.fullmatch(line.rstrip(" \t")):
            cookies.append(_cookie(*match.groups(""))._replace(http_only=line.startswith("#")))
        elif line and not line.startswith("#"):
            raise UsageError(f"{path}:{number}: not a cookie in Netscape's format (seven columns, UTF-8)")
    return cookies


def _cookie(domain: str, shared: str, path: str, secure: str, expiry: str, name: str, value: str) -> Cookie:
    host, seconds = _host(domain), float(expiry or 0)
    return Cookie(
        name,
        value.strip(" \t"),
        host,
        host_only=shared.upper() == "FALSE" or urls.ip_address(host) is not None,
        path=path if path.startswith("/") else "/",
        secure=secure.upper() == "TRUE",
        expires=seconds if seconds >= 1 else math.inf,
    )


def _host(domain: str) -> str:
    """As URLs spell it. curl writes an IPv6 address without brackets, and wget adds the port."""
    host = domain.encode("latin-1").decode(errors="replace").removeprefix(".")
    host = f"[{host.strip('[]')}]" if ":" in host and urls.ip_address(host) else _PORT.sub("", host)
    with suppress(ValueError):
        return urls.origin(urls.resolve("http://localhost/", f"http://{host}/") or "").host
    return host
