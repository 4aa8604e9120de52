"""What a page says, less what its URL predicts."""

import re
from base64 import b64decode, b64encode
from collections.abc import Sequence
from itertools import chain, filterfalse
from typing import NamedTuple

import mmh3

from ...core import urls
from ...core.model import pack, unpack
from . import patterns

WORD = re.compile(r"\d+(?:[.,:]\d+)*|[^\W\d_]+")
_LOWER_ASCII_WORD = re.compile(r"[a-z]+|[0-9]+(?:[.,:][0-9]+)*")  # The same for such text, and faster.
SEARCH = re.compile(r"search|[?&](?:q|s|query)=", re.IGNORECASE)
_FIRST_UNSPACED = "\u0e00"  # From Thai on, a script may put no spaces between its words.


def hashed(text: str) -> int:
    return mmh3.mmh3_x64_128_stupledigest(text.encode(errors="replace"))[0]


class UrlWords:
    """The words and numbers of a URL, which its page may only be repeating."""

    def __init__(self, url: str) -> None:
        target = patterns.decoded_target(url).lower()
        self._words = set(WORD.findall(target.replace(",", " ")))
        self._unspaced = [] if target.isascii() else [w for w in self._words if w >= _FIRST_UNSPACED]
        numbers = [word for word in self._words if word[0].isdigit()]
        self.number = numbers[0] if len(numbers) == 1 and not SEARCH.search(target) else None
        """Its only number, which may be an id."""

    def strip(self, text: str, keep: str | None = None) -> str:
        text = text.lower()
        for word in sorted(self._unspaced, key=len, reverse=True):
            text = text.replace(word, " ")
        echoes = self._words - {keep}
        words = (_LOWER_ASCII_WORD if text.isascii() else WORD).findall(text)
        return " ".join(filterfalse(echoes.__contains__, dict.fromkeys(words)))


def title_mark(url: str, title: str) -> int:
    """The same for the pages of one site whose titles differ only in words from their URLs."""
    words = UrlWords(url)
    return hashed(f"{urls.origin(url).site} {words.strip(title, keep=words.number)}")


class Signature(NamedTuple):
    content: int
    """The same for copies of a page."""
    wording: int
    """The same for pages that differ only in their figures."""
    features: Sequence[tuple[int, int]]
    """Each block of text, picture and item, hashed as it stands and without the URL's words.

    A feature is new if both of its hashes are.
    """

    def encode(self) -> str:
        return b64encode(pack([self.content, self.wording, *chain(*self.features)])).decode()

    @classmethod
    def decode(cls, encoded: str) -> "Signature":
        content, wording, *rest = unpack(b64decode(encoded))
        return cls(content, wording, list(zip(rest[::2], rest[1::2], strict=True)))


def names_another(url: str, canonical: str | None) -> bool:
    """The same path on another host does not count: a staging site names the live one."""
    if not canonical or canonical == url:
        return False
    own, named = (urls.target(urls.key(each.partition("#")[0])) for each in (url, canonical))
    return own.removesuffix("/") != named.removesuffix("/")
