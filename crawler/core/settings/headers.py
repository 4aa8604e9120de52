"""Which request headers are secrets, and what none may hold."""

import re

CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")
_HARMLESS = re.compile(
    r"accept(-(language|encoding|charset))?|content-type|cache-control|pragma|dnt|from|origin|referer|priority"
    r"|user-agent|x-requested-with|upgrade-insecure-requests|sec-gpc|sec-(fetch|ch)-[a-z-]+",
    re.IGNORECASE,
)


def is_secret_header(name: str) -> bool:
    """A site may take its key in any header, so only those that every browser sends are known to be none."""
    return not _HARMLESS.fullmatch(name)
