"""Whether a page adds something to its site."""

from base64 import b64decode, b64encode
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import NamedTuple

import mmh3

from ..model import pack, unpack
from . import urls


def hashed(text: str) -> int:
    return mmh3.mmh3_x64_128_stupledigest(text.encode(errors="replace"))[0]


def title_mark(url: str, title: str) -> int:
    """The same for the pages of one site that share a title."""
    return hashed(f"{urls.origin(url).site} {title}")


class Signature(NamedTuple):
    """Hashes of what a page says, less its links, its furniture and the dates that follow from its URL."""

    text: int
    wording: int
    """Of the text without its figures, and without its own path."""
    terms: Sequence[int] = ()
    """Words, pictures and passages, if the URL combines parameters."""
    passages: Sequence[int] = ()
    hints: Sequence[int] = ()
    """What may be its own, or only an effect of its URL: a word beside a date, a figure in a listing."""

    def encode(self) -> str:
        lengths = len(self.terms), len(self.passages)
        numbers = self.text, self.wording, *lengths, *self.terms, *self.passages, *self.hints
        return b64encode(pack(numbers)).decode()

    @classmethod
    def decode(cls, encoded: str) -> "Signature":
        text, wording, terms, passages, *rest = unpack(b64decode(encoded))
        return cls(text, wording, rest[:terms], rest[terms : terms + passages], rest[terms + passages :])


class Worth(IntEnum):
    NOTHING = 0
    FIND = 1
    """It keeps its pattern open, but its links are only sampled."""
    NEW = 2


def names_another(url: str, canonical: str | None) -> bool:
    """The same path on another host does not count: a staging site names the live one."""
    if not canonical or canonical == url:
        return False
    own, named = (urls.target(urls.key(it.partition("#")[0])).removesuffix("/") for it in (url, canonical))
    return own != named


class Standing(IntEnum):
    """What a site says of one of its pages."""

    INDEXED = 0
    NAMES_HOME = 1
    """Its canonical URL is the home page, which is often a mistake."""
    DISOWNED = 2


def standing(url: str, canonical: str | None, noindex: bool) -> Standing:
    if noindex:
        return Standing.DISOWNED
    if not canonical or not names_another(url, canonical):
        return Standing.INDEXED
    return Standing.NAMES_HOME if urls.target(canonical) == "/" else Standing.DISOWNED


def worth(
    signature: Signature,
    standing: Standing,
    is_combination: bool,
    any_unseen: Callable[[Sequence[int]], bool],
) -> Worth:
    """`any_unseen` says whether the site has yet to show one of the hashes, and remembers them all."""

    def any_first(hashes: Sequence[int]) -> bool:
        """Remembered apart, so that the page which the site does index is still new with the same words."""
        return any_unseen([~it for it in hashes])

    is_a_find = any_first(signature.passages)
    if standing == Standing.NAMES_HOME:
        is_a_find |= any_first(signature.terms if is_combination else [signature.wording])
    if standing != Standing.INDEXED:
        return Worth.FIND if is_a_find else Worth.NOTHING
    has_text, has_term, has_hint = map(any_unseen, ([signature.text], signature.terms, signature.hints))
    if has_text and (has_term or not is_combination):
        return Worth.NEW
    return Worth.FIND if has_hint else Worth.NOTHING
