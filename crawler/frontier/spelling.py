"""URLs that lead nowhere, or that would do harm if they were requested."""

import re
from collections import Counter

from ..core.urls import MAX_LENGTH, key, target

MAX_REPEATS = 3

# A whole word, so that /posts/7/delete and ?action=logout match, but not /deleted or /blogout.
_LOGS_OUT = re.compile(r"(?<![a-z])(?:user)?(?:log|sign)[-_]?(?:out|off)(?![a-z])", re.IGNORECASE)
_DESTROYS = re.compile(
    r"(?:^|[/?&=_])(?:delete|destroy|remove|trash|unsubscribe|deactivate|revoke)"
    r"(?:[-_]?[a-z]+)?(?<!ed)(?=$|[/?&=]|\.(?:php|aspx?|jsp|do|cgi))",
    re.IGNORECASE,
)
_VERBS = (
    "rollback|revert|undo|restore|reset|purge|cancel|accept|reject|toggle|vote|activate|enable|disable"
    "|(?:un)?(?:approve|publish|watch|block|ban|lock|spam|subscribe)|mark[-_]?(?:as)?(?:read|patrolled)"
)
_ACTS = re.compile(
    rf"[?&](?:action|act|do|op|cmd|task)=(?:{_VERBS})(?:[-_][^&]*)?(?:&|$)"
    # WordPress, DokuWiki, Moodle and Jira put their token against forgery only in links that act.
    r"|[?&](?:_wpnonce|sectok|sesskey|atl_token)=[^&]"
    # The editors of the first two make a draft, or lock a page against other people, when they are opened.
    r"|[?&]do=edit(?:&|$)|/wp-admin/(?:post-new\.php|post\.php\?.*\baction=edit(?:&|$))",
    re.IGNORECASE,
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
    return "it looks like a link that deletes something" if _DESTROYS.search(plain) else None


def side_effect(url: str, is_chosen: bool) -> str | None:
    """The same, of what a user would have to click. A page's own requests for data carry such tokens too.

    Many of WordPress's admin pages write when they are opened, so only a script's links lead into them.
    """
    plain = target(key(url))
    if _ACTS.search(plain) or ("/wp-admin/" in plain and not is_chosen):
        return "it looks like a link that changes something"
    return None
