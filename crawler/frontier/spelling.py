"""URLs that lead nowhere, or that would do harm if they were requested."""

import re
from collections import Counter

from ..core.urls import MAX_LENGTH, key, target

MAX_REPEATS = 3

# A whole word, so that /posts/7/delete and ?action=logout match, but not /deleted or /blogout.
_LOGS_OUT = re.compile(r"(?<![a-z])(?:log|sign)[-_]?(?:out|off)(?![a-z])", re.IGNORECASE)
_DESTROYS = re.compile(
    r"(?:^|[/?&=_])(?:delete|destroy|remove|trash|unsubscribe|deactivate|revoke)"
    r"(?:[-_]?[a-z]+)?(?<!ed)(?=$|[/?&=]|\.(?:php|aspx?|jsp|do|cgi))",
    re.IGNORECASE,
)
# WordPress, DokuWiki, Moodle and Jira put their token against forgery only in links that act. The editors
# of the first two lock a page against other people as soon as they are opened.
_ACTS = re.compile(
    r"[?&](?:_wpnonce|sectok|sesskey|atl_token)=[^&]|[?&]do=edit(?:&|$)|/post\.php\?.*\baction=edit(?:&|$)"
)


def trap(url: str) -> str | None:
    """What makes the URL look like one of an endless series, if anything does."""
    if len(url) > MAX_LENGTH:
        return f"the URL is longer than {MAX_LENGTH:,} characters"
    path, _, query = target(url).partition("?")
    if path.count("/") > MAX_REPEATS and (segment := _repeated(path.strip("/").split("/"))) is not None:
        return f"the path segment '{segment}' occurs more than {MAX_REPEATS} times"
    if query.count("&") >= MAX_REPEATS:
        # A query that is escaped again on each round grows "amp;" before its names.
        names = [part.partition("=")[0].replace("amp;", "") for part in query.split("&")]
        if (name := _repeated(names)) is not None:
            return f"the parameter '{name}' occurs more than {MAX_REPEATS} times"
    return None


def _repeated(parts: list[str]) -> str | None:
    if len(parts) - len(set(parts)) < MAX_REPEATS:
        return None
    part, count = Counter(parts).most_common(1)[0]
    return part if count > MAX_REPEATS else None


def harm(url: str) -> str | None:
    """What the link looks like it would do to a signed-in user, if anything."""
    plain = target(key(url))
    if _LOGS_OUT.search(plain):
        return "it looks like a link that logs out"
    if _DESTROYS.search(plain):
        return "it looks like a link that deletes something"
    return "it looks like a link that changes something" if _ACTS.search(plain) else None
