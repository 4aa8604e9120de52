"""Reading lists of hosts to block: plain lists, hosts files, and the host rules of ad blockers."""

import re
from collections.abc import Iterator

from ...core import urls
from ...core.messages import Warnings
from . import lists

_HOSTS_LINE = re.compile(
    r"(?:0|0\.0\.0\.0|127\.0\.0\.1|255\.255\.255\.255|[\da-f]*::[\da-f]*(?:%\w+)?)\s+([^#]+)", re.I
)
_THIS_MACHINE = re.compile(r"localhost(?:\.localdomain)?|local|broadcasthost|ip6-[\w-]+|0\.0\.0\.0")
_WILDCARD = re.compile(r"^(?:\*?\.|\|\|)|\^$")


def to_host(text: str) -> str:
    """The host name that some text means: itself, a wildcard or a URL. ValueError says why there is none."""
    text = _WILDCARD.sub("", text.strip())
    if re.fullmatch(r"(?:[a-z0-9_-]+\.)+[a-z]+", text):
        return text
    if re.fullmatch(r"[\da-fA-F:.]+/\d{1,3}", text) and urls.ip_address(text.partition("/")[0]):
        raise ValueError("it is a range of addresses, and the blocklist holds only hosts")
    if (address := urls.ip_address(text)) and address.version == 6:
        return f"[{address}]"
    try:
        return urls.origin(urls.without_credentials(lists.to_url(text))).host
    except ValueError:
        raise ValueError("it is not a host name") from None


def read_hosts(path: str, column: str | None = None) -> Iterator[str]:
    bad_lines = Warnings("bad lines", shown=20)
    number = 0
    lines = (
        (at, part) for at, line in lists.read_lines(path, path) for part in _without_syntax(line) if part
    )
    for number, text in lists.entries(lines, path, bad_lines.warn, column):
        try:
            yield to_host(text)
        except ValueError as error:
            bad_lines.warn(f"{path}:{number}: skipped {lists.shown(text)}: {error}")
    if not number:
        bad_lines.warn(f"{path} holds no host")


def _without_syntax(line: str) -> list[str]:
    """The names in a line of a hosts file or in an ad blocker's rule. Any other line is left as it is."""
    if match := _HOSTS_LINE.match(line.strip()):
        return [name for name in match[1].split() if not _THIS_MACHINE.fullmatch(name)]
    return [] if line.startswith("!") else [_WILDCARD.sub("", line)]
