"""The links and anchors of a Markdown text, which pulldown-cmark reads as CommonMark with GitHub's tables."""

import re
import unicodedata
from bisect import bisect_left
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from html.parser import HTMLParser
from typing import Any

import pyromark
from pyromark import Options

_OPTIONS = (
    Options.ENABLE_TABLES | Options.ENABLE_FOOTNOTES | Options.ENABLE_STRIKETHROUGH | Options.ENABLE_MATH
)
# The library's own option would also take a passage between two rules, further down, for front matter.
_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\n(?=\S).*?^(\1|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_BARE_URL = re.compile(
    r"""(?<![A-Za-z0-9/])https?://[\w\[][^\s<>"`\u3000-\u303f\uff01-\uff0f\uff1a-\uff1f]{,8000}"""
)
_EXPLICIT_ID = re.compile(r"\{(?::|/\*)?\s*#([^\s{}*]+)[^{}]*\}\s*$")  # Of MkDocs, Docusaurus and Hugo.
_ASCII_PUNCTUATION = dict.fromkeys(code for code in range(128) if not re.match(r"[\w -]", chr(code)))
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_CODE = ("code", "pre", "kbd", "samp", "tt")
_SOURCES = ("src", "poster", "srcset")


@dataclass(slots=True)
class Occurrence:
    href: str
    offset: int
    """In bytes."""
    is_image: bool = False
    lines_below: int = 0
    text: str = ""


class Source(HTMLParser):
    """Markdown's links and headings are noted by the same methods as those of the HTML in it."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self.links: list[Occurrence] = []
        self.anchors = ["readme"]
        self._slugs = Counter[str]()
        self._open: list[Occurrence] = []
        self._heading: list[str] | None = None
        self._offset, self._in_code = 0, False
        self._text = text.replace("\r\n", "\n").replace("\r", "\n").encode(errors="replace").decode()
        if front := _FRONT_MATTER.match(self._text):
            self._bare_urls(front[0], 0)
            self._text = "\n" * front[0].count("\n") + self._text[front.end() :]
        self._read()

    def line_of(self, link: Occurrence) -> int:
        return bisect_left(self._line_ends, link.offset) + link.lines_below + 1

    @cached_property
    def _line_ends(self) -> list[int]:
        return [found.start() for found in re.finditer(b"\n", self._text.encode())]

    def _read(self) -> None:
        block: list[str] = []
        prose: list[str] = []  # A bare URL may go on over several pieces of text.
        events: Any = pyromark.events_with_range(self._text, options=_OPTIONS)
        for event, place in events:
            ((kind, value),) = event.items() if type(event) is dict else ((event, " "),)
            if kind == "Text" and (prose or ("://" in value and not (self._open or self._in_code))):
                self._offset = self._offset if prose else place["start"]
                prose.append(value)
            elif prose:
                self._bare_urls("".join(prose), self._offset)
                prose.clear()
            if kind in ("Text", "Code", "InlineMath", "SoftBreak"):
                if self._open or self._heading is not None:
                    self.handle_data(value)
            elif kind == "Html":
                block.append(value)
            elif kind == "InlineHtml" or (kind == "End" and value == "HtmlBlock"):
                self._html(value if kind == "InlineHtml" else "".join(block), place["start"])
                block.clear()
            elif kind == "Start" and type(value) is dict:
                self._start(value, place["start"])
            elif kind == "End" and (self._open or self._in_code or self._heading is not None):
                self._end(value)

    def _start(self, tag: dict[str, Any], offset: int) -> None:
        if link := tag.get("Link") or tag.get("Image"):
            href = f"mailto:{link['dest_url']}" if link["link_type"] == "Email" else link["dest_url"]
            self._open.append(Occurrence(href, offset, "Image" in tag))
            self.links.append(self._open[-1])
        elif "Heading" in tag:
            self._heading = []
        elif "CodeBlock" in tag:
            self._in_code = True

    def _end(self, tag: Any) -> None:
        if tag in ("Link", "Image"):
            del self._open[-1:]
        elif tag in ("Paragraph", "CodeBlock", "Item", "TableCell") or "Heading" in tag:
            self._end_heading()
            self._open.clear()
            self._in_code = False

    def _end_heading(self) -> None:
        if self._heading is None:
            return
        text, self._heading = "".join(self._heading), None
        slug = base = _slug(text)
        while slug in self._slugs:
            self._slugs[base] += 1
            slug = f"{base}-{self._slugs[base]}"
        self._slugs[slug] = 0
        self.anchors += [slug, _slug(text.strip())]
        if explicit := _EXPLICIT_ID.search(text):
            self.anchors.append(explicit[1])

    def _bare_urls(self, text: str, offset: int) -> None:
        """https://github.github.com/gfm/#autolinks-extension-"""
        below = counted = 0
        for found in _BARE_URL.finditer(text):
            url = found[0].rstrip(".,:;!?*_~'")
            while (pair := {")": "(", "]": "["}.get(url[-1])) and url.count(url[-1]) > url.count(pair):
                url = url[:-1].rstrip(".,:;!?*_~'")
            below, counted = below + text.count("\n", counted, found.start()), found.start()
            self.links.append(Occurrence(url, offset, lines_below=below))

    def _html(self, markup: str, offset: int) -> None:
        self._offset = offset
        with suppress(AssertionError):  # Which the parser raises for a malformed declaration.
            self.feed(markup)
        self.reset()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        below, given = self.getpos()[0] - 1, {name: value.strip() for name, value in attrs if value}
        self.anchors += filter(None, [given.get("id"), given.get("name")])
        if tag in ("a", "area") and "href" in given:
            self.links.append(Occurrence(given["href"], self._offset, False, below))
            self._open = self.links[-1:]
        for name in filter(given.get, _SOURCES):
            listed = re.findall(r"(?:^|,)\s*([^\s,]\S*[^\s,])", given[name]) if name == "srcset" else None
            for href in listed or [given[name]]:
                self.links.append(Occurrence(href, self._offset, True, below, given.get("alt", "")))
        self._in_code |= tag in _CODE
        if tag in _HEADINGS:
            self._heading = []

    def handle_endtag(self, tag: str) -> None:
        self._in_code &= tag not in _CODE
        if tag == "a":
            self._open.clear()
        elif tag in _HEADINGS:
            self._end_heading()

    def handle_data(self, data: str) -> None:
        for link in self._open:
            link.text = (link.text + data)[:1000]
        if self._heading is not None and not (self._open and self._open[-1].is_image):
            self._heading.append(data)


def _slug(heading: str) -> str:
    """As GitHub makes it: letters, marks, numbers, _ and - are kept, and each space becomes a hyphen."""
    kept = heading.lower().translate(_ASCII_PUNCTUATION).replace(" ", "-")
    return (
        kept
        if kept.isascii()
        else "".join(c for c in kept if c in "-_" or unicodedata.category(c)[0] in "LMN")
    )
