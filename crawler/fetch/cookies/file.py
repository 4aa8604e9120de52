"""Cookie files in Netscape's format, as curl, wget and browser extensions write them.

http.cookiejar refuses a file without its title line, and drops session cookies marked 0.
"""

import math
import re
import time
from codecs import BOM_UTF8
from contextlib import suppress
from pathlib import Path

from ...core import urls
from ...core.errors import UsageError
from .cookie import Cookie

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


def read_cookies(path: str) -> list[Cookie]:
    """Those that have not expired. No error repeats a line, since it holds a secret."""
    try:
        lines = Path(path).read_bytes().removeprefix(BOM_UTF8).splitlines()
    except OSError as error:
        raise UsageError(f"cannot read --cookies {path}: {error.strerror}") from None
    cookies = []
    for number, raw in enumerate(lines, 1):
        line = raw.decode("latin-1").lstrip(" \t")
        if match := _TABBED.fullmatch(line) or _SPACED.fullmatch(line.rstrip(" \t")):
            cookies.append(_cookie(*match.groups(""))._replace(http_only=line.startswith("#")))
        elif line and not line.startswith("#"):
            raise UsageError(f"{path}:{number}: not a cookie in Netscape's format (seven columns, UTF-8)")
    if valid := [cookie for cookie in cookies if cookie.expires > time.time() and cookie.pair]:
        return valid
    raise UsageError(f"--cookies {path} holds no cookie that is still valid")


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
