"""URLs as people type them: without a scheme, in quotes, or among other words."""

import re

from ada_url import join_url

from ..policy import urls
from ..policy.addresses import is_loopback
from ..settings.readers import redacted

PADDING = " \t\r\n\"'<>“”‘’«»\u00a0\u200b\ufeff"  # noqa: RUF001

_SCHEME = re.compile(r"https?:[/\\]", re.IGNORECASE)
_WITHOUT_SCHEME = re.compile(
    r"(?://)?(?:(?:[\w-]+\.)+[^\W\d_][\w-]+\.?|localhost|\d{1,3}(?:\.\d{1,3}){3}|\[[\da-f:.]+\]"
    r"|[^\W\d_][\w-]*(?=:\d))(?::\d{1,5})?(?:[/?#].*)?",
    re.IGNORECASE,
)
_BULLET_OR_COMMENT = re.compile(r"^(?:\d+[.)]?|[-*•]) \s*|(?<!\s)\s+#.*")


def to_url(text: str) -> str:
    """The URL that a person means by some text, credentials and all. ValueError says why there is none."""
    if not _SCHEME.match(text):
        if not _WITHOUT_SCHEME.fullmatch(text):
            raise ValueError("it is not an http or https URL" if "://" in text else "it is not a URL")
        text = text.removeprefix("//")
        host = urls.origin(f"http://{re.split('[/?#]', text.lower())[0]}/").host
        text = f"{'http' if is_loopback(host) or urls.ip_address(host) else 'https'}://{text}"
    if "\ufffd" in text:
        raise ValueError("it has bytes that are not UTF-8: save the file as UTF-8")
    try:
        url = join_url("about:blank", text).partition("#")[0]
    except ValueError:
        raise ValueError("it is not a valid URL") from None
    if len(url) > urls.MAX_LENGTH:
        raise ValueError(f"it is longer than {urls.MAX_LENGTH:,} characters")
    if _is_odd_host(urls.origin(urls.without_credentials(url) if "@" in url else url).host):
        raise ValueError("its host name is not valid")
    return url


_is_odd_host = re.compile(r"[^\w.:\[\]-]|^$").search


def looks_like_url(text: str) -> bool:
    return bool(_SCHEME.match(text) or _WITHOUT_SCHEME.fullmatch(text))


def shown(text: str) -> str:
    """Fit for a message: short, and with no secret."""
    return repr(redacted(text)[:80])


def undecorated(text: str) -> str:
    """Without a list's bullet or number, and without a comment."""
    return _BULLET_OR_COMMENT.sub("", text)


def first_url(cells: list[str]) -> str | None:
    """A cell with a scheme is preferred, since a name such as Shop.com also looks like a URL."""
    return next(filter(_SCHEME.match, cells), None) or next(filter(looks_like_url, cells), None)


def urls_in(line: str) -> list[str]:
    """The URLs in a line of text. A single space inside a path is taken as part of it."""
    text = undecorated(line.strip()).rstrip(",;").strip(PADDING)
    words = [word.rstrip(",;").strip(PADDING) for word in re.split(r"\s+|(?<=[,;|])(?=https?://)", text)]
    found = list(filter(_SCHEME.match, words))
    if looks_like_url(text) and (line[0] in "\"'<" or len(text.split()) == 1):
        return [text]
    if (
        text
        and found == words[:1]
        and "  " not in text
        and re.match(r"[^/]*//[^/]*/.*[^/,;]$", text.split()[0])
    ):
        return [text]
    return found or ([text] if text else [])
