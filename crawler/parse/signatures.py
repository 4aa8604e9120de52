"""What a page says, reduced to the hashes by which it is compared with the other pages of its site."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from ..model import Facts, Kind
from ..policy import dates, patterns, sketches
from ..policy.novelty import Signature, hashed, names_another, title_mark
from .resolving import Resolver
from .scripts import SHELL_TEXT

PASSAGE_LENGTH = 100
MAX_HASHES = 5000
"""Of each sort, for one page."""

_REMEMBERED_TITLES = 100_000
_MOST_CHARACTERS = 1_000_000
_UNSEEN = ["script", "style", "noscript", "template", "svg", "select", "button"]
_FURNITURE = (
    "nav, [role=navigation], [role=search], [role=banner], [role=contentinfo], [role=complementary], "
    ":is(aside, footer):not(article *), body > header"
)
_PICTURES = "img, object, [src], [srcset], [poster], [style*='url(']"
_LINKS = "a[href]:not([href^='mailto:'], [href^='tel:'])"
_BACKGROUND = re.compile(r"""url\(["' ]*([^"')]+)""")
_INLINE_TAG = re.compile(
    r"</?(?:a|abbr|b|bdi|big|cite|code|em|font|i|kbd|mark|q|s|small|span|strong|sub|sup|time|tt|u|var)"
    r"(?: [^<>]*)?>|<!--[^<>]*-->"
)
_TAG = re.compile(r"<[^<>]*>")
_LINK_TAG = re.compile(r"<a [^<>]*>")
_WORD_CHARACTER = re.compile(r"\w")
_DIGITS = re.compile(r"\d+")
_SYMBOL = re.compile(r'[{}\[\]"=|]|&[lg]t;')
_CLOCK = re.compile(r"\d+(?::\d\d)+")
_TERM = re.compile(r"\w+(?:[.,]\d+)*")


class Titles:
    """Most pages are indexable and have a title of their own. They are new, and need no signature."""

    def __init__(self, seen: Iterable[int]) -> None:
        self._titles = set(seen)

    def is_plainly_new(
        self, url: str, facts: Facts, noindex: bool, size: int, headings: LexborHTMLParser
    ) -> bool:
        """Whether the page is unlike the others by its title, its main heading or its great size."""
        if not facts.title or noindex or patterns.is_combination(url) or names_another(url, facts.canonical):
            return False
        if patterns.date_of(url, _pages(facts)):
            return False
        if self._is_unseen(url, facts.title) or ("?" not in url and size > _MOST_CHARACTERS):
            return True
        heading = headings.css_first("h1")
        is_unseen = self._is_unseen(url, f"{facts.title}\n{heading.text() if heading else ''}")
        # The first page's heading was never read, so the second page's may be the same.
        return not self._is_unseen(url, f"{facts.title}\0") and is_unseen

    def _is_unseen(self, url: str, title: str) -> bool:
        if len(self._titles) >= _REMEMBERED_TITLES:
            self._titles.clear()
        before = len(self._titles)
        self._titles.add(title_mark(url, title))
        return len(self._titles) > before


def sign(tree: LexborHTMLParser, url: str, facts: Facts, noindex: bool, resolver: Resolver) -> str | None:
    if tree.body is None:
        return None
    target = patterns.decoded_target(url)
    dated, is_combination = patterns.date_of(url, _pages(facts)), patterns.is_combination(url)
    text, hints = _read(tree, tree.body, resolver, noindex), list[str]()
    blocks = [facts.title or "", *text.blocks]
    if not dated and (text.is_shell or not (any(blocks) or text.pictures or is_combination)):
        # Once it has some text, as after rendering, a page that differs only by its links is a copy.
        whole = hashed(_LINK_TAG.sub("", tree.html or "") if text.blocks else tree.html or "")
        return Signature(whole, whole, [whole]).encode()
    blocks += text.scripts
    if dated:
        blocks, hints = dates.DateMask(target, dated).apply(blocks)
    if is_combination and not patterns.is_a_listing(choices := patterns.choices(url, _pages(facts))):
        said = "\n".join(blocks)  # It may be a product whose name recombines words that others have had.
        hints.append(_without_echoes(said, set(_DIGITS.findall(target))) if choices else said)
    return _signature(target, blocks, text.pictures, hints, is_combination).encode()


def sketch(tree: LexborHTMLParser) -> str | None:
    """For finding near-duplicates, in hexadecimal."""
    text = " ".join(part.text(separator=" ") for part in _main_parts(tree.body)) if tree.body else ""
    packed = sketches.sketch(text)
    return packed.hex() if packed else None


def _pages(facts: Facts) -> Iterable[str]:
    yield from (url for url, _, kind in facts.links.each() if kind in (Kind.PAGE, Kind.NOFOLLOW))


class _Text(NamedTuple):
    blocks: list[str]
    pictures: list[str]
    is_shell: bool
    scripts: list[str]
    """If the page has nothing else to show, the data in its scripts may be its content."""


def _read(tree: LexborHTMLParser, body: LexborNode, resolver: Resolver, noindex: bool) -> _Text:
    blocks, pictures = [], []
    for part in _main_parts(body):
        if noindex:  # A form for editing restates another page.
            part.strip_tags(["textarea"], recursive=True)
        pictures += [resolver.url(it) or it for it in map(_picture, part.css(_PICTURES)) if it]
        for link in reversed(part.css(_LINKS)):
            link.decompose()
        markup = _INLINE_TAG.sub("", part.html or "").replace("&nbsp;", " ")
        blocks += [" ".join(it.split()) for it in _TAG.split(markup) if _WORD_CHARACTER.search(it)]
    if sum(map(len, blocks)) >= SHELL_TEXT or not (scripts := tree.css("script")):
        return _Text(blocks, pictures, False, [])
    visible = body.clone()
    visible.strip_tags(_UNSEEN, recursive=True)
    is_shell = len(" ".join(visible.text().split())) < SHELL_TEXT
    return _Text(blocks, pictures, is_shell, [it.text() for it in scripts] if is_shell or not blocks else [])


def _picture(node: LexborNode) -> str | None:
    attributes = node.attributes
    sources = [attributes.get(name) for name in ("data-src", "src", "srcset", "data", "poster")]
    return next(filter(None, [*sources, *_BACKGROUND.findall(attributes.get("style") or "")]), None)


def _main_parts(body: LexborNode) -> list[LexborNode]:
    """Copies of what the page marks as its main part, or else of its body, without the furniture."""
    marked = body.css("main:not(main *, [role=main] *), [role=main]:not(main, main *, [role=main] *)")
    parts = [node.clone() for node in marked or [body]]
    for part in parts:
        part.strip_tags(_UNSEEN, recursive=True)
        for node in reversed(list(dict.fromkeys(part.css(_FURNITURE)))):
            if node.mem_id != part.mem_id:
                node.decompose()
    return parts


def _signature(
    target: str, blocks: list[str], pictures: list[str], hints: list[str], is_combination: bool
) -> Signature:
    # A set, since a listing in another order says the same, and so does a month with one more empty day.
    distinct = sorted(set(filter(None, blocks)))
    text, shown = "\n".join(distinct), "\n".join(sorted(set(pictures)))
    echoes = set(_DIGITS.findall(target))
    passages = _hashes(_without_echoes(it, echoes) for it in distinct if _is_a_passage(it))
    terms = []
    if is_combination:
        words = dict.fromkeys(_TERM.findall(text[:_MOST_CHARACTERS].lower()))
        terms = [*_hashes(it for it in words if not it[0].isdigit()), *_hashes(pictures), *passages]
        hints = [*hints, *(it for it in words if it[0].isdigit() and it not in echoes)]
    wording = hashed("wording " + _DIGITS.sub("", text[:_MOST_CHARACTERS].replace(target, "")))
    return Signature(
        hashed(f"text {text}\n{shown}"), wording, terms, passages, _hashes(f"? {it}" for it in hints)
    )


def _is_a_passage(block: str) -> bool:
    """Prose, and not a dump of data. A character that counts as a word says as much as three letters."""
    length = len(block) + 2 * len(re.findall(sketches.UNSPACED, block[:PASSAGE_LENGTH]))
    return length >= PASSAGE_LENGTH and len(_SYMBOL.findall(block, 0, 1000)) * 20 < min(len(block), 1000)


def _without_echoes(passage: str, echoes: set[str]) -> str:
    """A passage is no new one for telling the time, or for quoting a number from the URL."""
    timeless = _CLOCK.sub("", passage[:_MOST_CHARACTERS])
    return _DIGITS.sub(lambda digits: "" if digits[0] in echoes else digits[0], timeless)


def _hashes(texts: Iterable[str]) -> list[int]:
    return list(map(hashed, islice(dict.fromkeys(texts), MAX_HASHES)))
