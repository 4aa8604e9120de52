"""A site's text and URLs, as people read them."""

import re
from contextlib import suppress

_LONGEST = 500
# Controls, and the marks that reorder the text after them. Joiners and special spaces are part of writing.
_HIDDEN = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_URL = re.compile(r"https?://\S+")
_NOT_ASCII = re.compile("(?:%[89a-f][0-9a-f])+", re.IGNORECASE)
_FLAGS = r"(?<![\w/-])--[a-z][\w-]*(?:(?:,| or| and) --[\w-]+)*"
_ADVICE = re.compile(r"[^:]*?(?:(?<![\w/-])--[a-z]|`|[Rr]un (?:it )?again|The next run)")
_HOST = re.compile(r"^(https?://)([^/:]*xn--[^/:]*)")


def _escaped(text: str) -> str:
    return text if text.isprintable() else _HIDDEN.sub(lambda match: ascii(match[0])[1:-1], text)


def with_escapes(text: str) -> str:
    """For text of many lines, which keeps its layout."""
    return _HIDDEN.sub(lambda match: match[0] if match[0] in "\t\n\r" else ascii(match[0])[1:-1], text)


def readable(text: str) -> str:
    """With its URLs decoded, and cut if it is long."""
    if "://" in text:
        text = _URL.sub(lambda match: readable_url(match[0]), text)
    return _escaped(text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…")


def without_advice(sentence: str) -> str:
    """What happened, less the flags and commands that would change it."""
    ends = (end.start() for end in re.finditer(r"[:.;] ", sentence) if _ADVICE.match(sentence, end.end()))
    told = sentence[: next(ends, None)].removesuffix(".")
    told = re.sub(rf"(?<=past ){_FLAGS}", "the crawl's limit", told)
    told = re.sub(_FLAGS, "a setting", told)
    return f"{told[:1].upper()}{told[1:]}." if told.startswith("a setting") else f"{told}."


def readable_url(url: str) -> str:
    """Escapes that give a URL its structure, such as %2F, stay. So do those of anything invisible."""
    if "%" in url:
        url = _NOT_ASCII.sub(_decoded, url).replace("%20", " ")
    return _escaped(_HOST.sub(_decoded_host, url) if "xn--" in url else url)


def _decoded(escapes: re.Match[str]) -> str:
    with suppress(UnicodeDecodeError):
        text = bytes.fromhex(escapes[0].replace("%", "")).decode()
        if re.sub("[\u200c\u200d\u3000]", "", text).isprintable():
            return text
    return escapes[0]


def _decoded_host(start: re.Match[str]) -> str:
    with suppress(UnicodeError):
        return start[1] + start[2].encode().decode("idna")
    return start[0]
