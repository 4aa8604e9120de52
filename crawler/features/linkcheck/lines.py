"""In which file of a folder a link stands, and on which line. The parser's tree has no positions."""

import html
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from os.path import isfile
from pathlib import Path
from typing import NamedTuple

from ...core import folders, urls
from ...parse import assets, decoding, links
from ...parse.resolving import Resolvers, base_url
from . import markup

_PLACES = re.compile(
    r"""<!--.*?(?:-->|\Z)|<script\b(?![^<>]*\bsrc)[^<>]*>.*?(?:</script|\Z)"""  # Neither holds a link.
    r"""|(?P<base><base\b[^<>]*?)?(?<=[\s"'])(?P<name>(?:xlink:)?href|(?:data-[\w-]*|image)?src(?:set)?"""
    r"""|data|data-original|poster|content|style)\s*=\s*(?P<value>"[^"]*"|'[^']*'|[^\s>]+)"""
    r"""|(?P<css>url\([^()]*\)|(?:@import|image-set\((?=["']))[^;\n]*)|<loc>(?P<listed>[^<]*)""",
    re.IGNORECASE | re.DOTALL,
)


class Place(NamedTuple):
    file: str | None = None
    line: int | None = None
    text: str | None = None


_Found = Iterator[tuple[int, str, int, str | None]]
"""Each link's fingerprint, fragment, line and perhaps text."""


class LineFinder:
    """The files are read as they are now, so that a line is the one that an editor shows."""

    def __init__(self, folder: str, base_url: str, strip_params: Sequence[str], is_markdown: bool) -> None:
        self._folder, self._base_url, self._is_markdown = Path(folder), base_url, is_markdown
        self._resolvers = Resolvers(strip_params=strip_params, is_strict=True)
        self._index = lru_cache(1)(self._read)

    def find(self, page: str, fingerprint: int, fragment: str | None) -> list[Place]:
        """Every place in a Markdown file, and the first in any other. At least one, perhaps empty."""
        file, places = self._index(page)
        return places.get((fingerprint, fragment), [Place(file)])[: None if self._is_markdown else 1]

    def of_url(self, page: str, url: str) -> Place:
        address, _, fragment = url.partition("#")
        is_web = page.startswith(("http://", "https://"))
        return self.find(page, urls.fingerprint(address), fragment or None)[0] if is_web else Place()

    def _read(self, page: str) -> tuple[str | None, dict[tuple[int, str | None], list[Place]]]:
        paths = (self._folder / name for name in folders.files_at(self._base_url, page))
        places: dict[tuple[int, str | None], list[Place]] = {}
        if (path := next(filter(isfile, paths), None)) is None:
            return None, places
        file, read = (
            str(path).encode(errors="replace").decode(),
            self._in_markdown if self._is_markdown else self._links,
        )
        with suppress(OSError):
            for fingerprint, fragment, line, text in read(page, path.read_bytes()):
                for key in (fingerprint, fragment.partition(":~:")[0]), (fingerprint, None):
                    places.setdefault(key, []).append(Place(file, line, text))
        return file, places

    def _in_markdown(self, url: str, body: bytes) -> _Found:
        from .markdown.extractor import checked_links
        from .markdown.reader import Source

        source, resolver = Source(decoding.other_text("", body)[1]), self._resolvers.at(url)
        for href, occurrence in checked_links(source, url, self._base_url):
            address, _, fragment = href.partition("#")
            if link := resolver.link(address):
                yield link[1], fragment, source.line_of(occurrence), markup.line(occurrence.text)

    def _links(self, url: str, body: bytes) -> _Found:
        """Those of an HTML file, a style sheet or a sitemap."""
        encoding, text = decoding.html_text("", body)
        resolver, line, counted = self._resolvers.at(url, encoding), 1, 0
        for match in _PLACES.finditer(text):
            line, counted = line + text.count("\n", counted, match.start()), match.start()
            for href in _hrefs(match):
                address, _, fragment = href.strip().partition("#")
                if match["base"]:
                    resolver = self._resolvers.at(base_url(url, href), encoding)
                elif link := resolver.link(address):
                    yield link[1], fragment, line, None


def _hrefs(match: re.Match[str]) -> list[str]:
    if match["css"]:
        return assets.in_css(match["css"])
    if match["listed"]:
        return [html.unescape(match["listed"])]
    name, value = (match["name"] or "").lower(), match["value"] or ""
    value = html.unescape(value[1:-1] if value.startswith(("'", '"')) else value)
    if name == "style":
        return assets.in_css(value)
    if name.endswith("srcset"):
        return [words[0] for candidate in value.split(",") if (words := candidate.split())]
    return list(filter(None, [links.refresh_target(value) if name == "content" else value]))
