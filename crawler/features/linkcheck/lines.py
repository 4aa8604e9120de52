"""On which line of a file a link stands. The parser's tree has no positions, so this reads the text."""

import html
import re
from collections.abc import Iterator, Sequence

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
    def __init__(self, strip_params: Sequence[str]) -> None:
        self._resolvers = Resolvers(strip_params=strip_params, is_strict=True)

    def lines(self, url: str, body: bytes) -> Iterator[tuple[int, str, int]]:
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
        return [words[0] for it in value.split(",") if (words := it.split())]
    return list(filter(None, [links.refresh_target(value) if name == "content" else value]))
