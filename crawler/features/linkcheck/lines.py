"""In which file of a folder a link stands, and on which line. The parser's tree has no positions."""

import html
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from os.path import isfile
from pathlib import Path

from ...core import folders
from ...parse import assets, decoding, links
from ...parse.resolving import Resolvers, base_url

_PLACES = re.compile(
    r"""<!--.*?(?:-->|\Z)|<script\b(?![^<>]*\bsrc)[^<>]*>.*?(?:</script|\Z)"""  # Neither holds a link.
    r"""|(?P<base><base\b[^<>]*?)?(?<=[\s"'])(?P<name>(?:xlink:)?href|(?:data-[\w-]*|image)?src(?:set)?"""
    r"""|data|data-original|poster|content|style)\s*=\s*(?P<value>"[^"]*"|'[^']*'|[^\s>]+)"""
    r"""|(?P<css>url\([^()]*\)|(?:@import|image-set\((?=["']))[^;\n]*)|<loc>(?P<listed>[^<]*)""",
    re.IGNORECASE | re.DOTALL,
)


class LineFinder:
    """The files are read as they are now, so that a line is the one that an editor shows."""

    def __init__(self, folder: str, base_url: str, strip_params: Sequence[str]) -> None:
        self._folder, self._base_url = Path(folder), base_url
        self._resolvers = Resolvers(strip_params=strip_params, is_strict=True)
        self._index = lru_cache(1)(self._read)

    def find(self, page: str, fingerprint: int, fragment: str | None) -> tuple[str | None, int | None]:
        """The file, and the first line that has the link. Either is None if it is no longer there."""
        file, lines = self._index(page)
        return file, lines.get((fingerprint, fragment))

    def _read(self, page: str) -> tuple[str | None, dict[tuple[int, str | None], int]]:
        paths = (self._folder / name for name in folders.files_at(self._base_url, page))
        lines: dict[tuple[int, str | None], int] = {}
        if (path := next(filter(isfile, paths), None)) is None:
            return None, lines
        with suppress(OSError):
            for fingerprint, fragment, line in self._links(page, path.read_bytes()):
                lines.setdefault((fingerprint, fragment), line)
                lines.setdefault((fingerprint, None), line)
        return str(path).encode(errors="replace").decode(), lines

    def _links(self, url: str, body: bytes) -> Iterator[tuple[int, str, int]]:
        """Each link's fingerprint, fragment and line, in an HTML file, a style sheet or a sitemap."""
        encoding, text = decoding.html_text("", body)
        resolver, line, counted = self._resolvers.at(url, encoding), 1, 0
        for match in _PLACES.finditer(text):
            line, counted = line + text.count("\n", counted, match.start()), match.start()
            for href in _hrefs(match):
                address, _, fragment = href.strip().partition("#")
                if match["base"]:
                    resolver = self._resolvers.at(base_url(url, href), encoding)
                elif link := resolver.link(address):
                    yield link[1], fragment.partition(":~:")[0], line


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
