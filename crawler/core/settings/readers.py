"""Readers for the values of settings.

Each takes text from the command line, or a value from TOML or from Python, and gives the value that
the crawler uses. It raises ValueError with words that follow the flag's name.

A secret may be given to any setting by mistake, so no message repeats a value except through `_shown`.
"""

import inspect
import math
import os
import re
from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from .headers import CONTROL

Reader = Callable[[Any], Any]

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}
_BYTES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12, "ki": 2**10, "mi": 2**20, "gi": 2**30}
_AMOUNT = r"(\d+\.?\d*|\.\d+) *"
_URL_WITH_PASSWORD = re.compile(r"(?:https?|ftps?|rediss?|socks\w*):/.*@", re.IGNORECASE)


def redacted(text: str) -> str:
    """Without what may be a password, or the value of a cookie, a header or a URL's parameter."""
    if scheme := re.match(r"\w+://", text):
        return scheme[0] + re.sub(r"(?s)=.+", "=...", text[scheme.end() :].rpartition("@")[2])
    return re.sub(r"(?is)([=:]|\bbearer |\bbasic ).+", r"\1...", text).rpartition("@")[2]


def _shown(value: Any) -> str:
    if isinstance(value, str):
        return repr(redacted(value)[:80])
    return repr(value) if isinstance(value, int | float | None) else f"a value of type {type(value).__name__}"


def _number(value: Any) -> float:
    """NaN, which fails every range check, for what is not a number."""
    if isinstance(value, str) and re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", value.strip()):
        value = value.replace(",", "")
    try:
        return math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def whole(least: int, most: int = 10**15) -> Reader:
    def read(value: Any) -> int:
        number = _number(value)
        if not least <= number <= most or not number.is_integer():
            bounds = f"from {least:,} to {most:,}" if most < 10**15 else f"of at least {least}"
            raise ValueError(f"must be a whole number {bounds}, not {_shown(value)}")
        return int(number)

    return read


def part(value: Any) -> str:
    match = re.fullmatch(r"([0-9]{1,5}) */ *([0-9]{1,5})", value.strip()) if isinstance(value, str) else None
    if not match or not 1 <= int(match[1]) <= int(match[2]) <= 10_000:
        raise ValueError(
            f"must be K/N such as 2/8, with K from 1 to N and N up to 10,000, not {_shown(value)}"
        )
    return f"{int(match[1])}/{int(match[2])}"


def rate(value: Any) -> float:
    if not 1e-18 <= (number := _number(value)) < 1:
        raise ValueError(f"must be between 1e-18 and 1, such as 1e-6 or 0.01, not {_shown(value)}")
    return number


def seconds(value: Any) -> float:
    number, part = _number(value), _AMOUNT + "(ms|min|[smhd]) *"
    if isinstance(value, str) and re.fullmatch(f"(?:{part})+", spelled := value.strip().lower()):
        number = sum(float(amount) * _SECONDS[unit] for amount, unit in re.findall(part, spelled))
    if not 0 <= number < 1e9:
        raise ValueError(f"must be a time such as 0.5, 90, 10m or 2h, not {_shown(value)}")
    return number


def positive_seconds(value: Any) -> float:
    if not (number := seconds(value)):
        raise ValueError("must be more than 0")
    return number


def size(value: Any) -> int:
    number = _number(value)
    if isinstance(value, str) and (
        match := re.fullmatch(_AMOUNT + "((?:[kmg]i?|t)?)b?", value.strip().lower())
    ):
        number = float(match[1]) * _BYTES[match[2]]
    if not 1 <= number <= 10**15:
        raise ValueError(f"must be a size such as 500000 or 10MB, not {_shown(value)}")
    return int(number)


def size_or_none(value: Any) -> int | str:
    return "none" if value == "none" else size(value)


def switch(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"must be true or false, not {_shown(value)}")
    return value


def text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip() or CONTROL.search(value):
        raise ValueError(f"must be one line of text, not {_shown(value)}")
    return value


def choice(*choices: str) -> Reader:
    def read(value: Any) -> str:
        if str(value).lower() not in choices:
            raise ValueError(f"must be {', '.join(choices[:-1])} or {choices[-1]}, not {_shown(value)}")
        return str(value).lower()

    return read


def path(value: Any) -> str:
    if not isinstance(value, str | os.PathLike) or not str(value) or "\0" in str(value):
        raise ValueError(f"must be a path, not {_shown(value)}")
    if _URL_WITH_PASSWORD.search(str(value)):
        raise ValueError("must be a path, not a URL")
    return os.path.expanduser(value)  # noqa: PTH111


def cookie_file(value: Any) -> str:
    """Refuses cookies in place of the file's name, which a later "cannot read" would print."""
    name = path(value) if isinstance(value, str | os.PathLike) else None
    if name is None or (re.search("[=:]", name) and not os.path.exists(name)):  # noqa: PTH110
        raise ValueError("must name a cookie file. To send cookies as text, use -H 'Cookie: NAME=VALUE'")
    return name


def stored_path(value: Any) -> str:
    """A path that still holds when a later run starts in another folder."""
    return str(Path(path(value)).absolute())


def pattern(value: Any) -> str:
    try:
        re.compile(text(value))
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"{_shown(value)} is not a regular expression: {error}") from None
    return str(value)


def header(value: Any) -> str:
    # The value may be a secret, so the message does not repeat it.
    if not isinstance(value, str) or not re.match(r"[\w!#$%&'*+.^`|~-]+ *:", value, re.ASCII):
        raise ValueError("must look like 'Name: value'")
    if CONTROL.search(value):
        raise ValueError(f"{value.partition(':')[0]} has a line break or a control character in its value")
    return value


def resolution(value: Any) -> str:
    host, _, address = text(value).partition(":")
    with suppress(ValueError):
        return f"{host.encode('idna').decode().lower()}:{ip_address(address.strip('[]'))}"
    raise ValueError(f"must look like example.org:127.0.0.1, not {_shown(value)}")


def url(*schemes: str) -> Reader:
    def read(value: Any) -> str:
        full = value if "://" in str(value) else f"{schemes[0]}://{value}"
        with suppress(ValueError):
            parts = urlsplit(text(full))
            if isinstance(value, str) and parts.scheme in schemes and parts.hostname and parts.port != 0:
                return str(full)
        # It may hold a password, so the message does not repeat it.
        raise ValueError(f"must be a URL that starts with {':// or '.join(schemes)}://")

    return read


proxy = url("http", "https", "socks5", "socks5h")


def extraction(value: Any) -> str:
    if not re.fullmatch(r"[\w .-]+=.*\S.*", text(value)):
        raise ValueError(f"must look like NAME=CSS or NAME=CSS@ATTRIBUTE, not {_shown(value)}")
    return str(value)


def function(value: Any) -> Any:
    if not callable(value) or inspect.iscoroutinefunction(value):
        raise ValueError(f"must be a plain function from a URL to true or false, not {_shown(value)}")
    return value
