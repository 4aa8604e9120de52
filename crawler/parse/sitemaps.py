"""Sitemaps, their indexes and text lists, and RSS and Atom feeds."""

import re
import zlib
from contextlib import suppress
from xml.parsers import expat

from ..model import Facts, Kind, Links
from ..policy.formats import GZIP_MAGIC, MAX_SITEMAP_BYTES, MAX_SITEMAP_URLS, SNIFFED_BYTES
from .resolving import Resolver

# Real sitemaps have a bare & or <, and control characters, which would stop expat. Escaping every
# reference that XML does not define also keeps a document's own entities from being expanded.
_FLAW = re.compile(
    r"(<!\[CDATA\[.*?(?:\]\]>|\Z))|&(?!(?:amp|lt|gt|quot|apos|#\d{2,7}|#x[0-9a-fA-F]{2,6});)|<(?![^\W\d]|[/!?])",
    re.DOTALL,
)
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_ROOT = re.compile(r"<(?:urlset|sitemapindex)\s+xmlns")
_HOLDERS = {("url", "loc"), ("sitemap", "loc"), ("item", "link")}


def unzip(body: bytes) -> tuple[bytes, bool]:
    """The body of a .gz file, or the body itself, and whether it is cut short."""
    if not body.startswith(GZIP_MAGIC):
        return body, False
    decoder = zlib.decompressobj(wbits=31)
    try:
        return decoder.decompress(body, MAX_SITEMAP_BYTES + 1), not decoder.eof
    except zlib.error:
        return b"", True


def read(text: str, resolver: Resolver, cut: bool) -> Facts:
    root = _ROOT.search(text, 0, SNIFFED_BYTES)  # A script's warnings may have come before it.
    text = text[root.start() :] if root else text.lstrip()
    if text.startswith("<"):
        reader = _Reader()
        is_whole = reader.read(text)
        hrefs, kind = reader.hrefs, Kind.SITEMAP if reader.is_index else Kind.PAGE
        cut = cut or (bool(hrefs) and not is_whole)
    else:
        lines = text.splitlines()[:-1] if cut else text.splitlines()
        hrefs, kind = [line for line in lines if line.lstrip().lower().startswith("http")], Kind.PAGE
    links = Links.of(resolver.links(hrefs[:MAX_SITEMAP_URLS], kind).values())
    return Facts(links, is_sitemap=True, cut=cut or len(hrefs) > MAX_SITEMAP_URLS)


class _Reader:
    def __init__(self) -> None:
        self.hrefs: list[str] = []
        self.is_index = False
        self._open = [""]
        self._text: list[str] = []

    def read(self, xml: str) -> bool:
        """Gather what comes before the first fault. True if there was none."""
        parser = expat.ParserCreate("utf-8")
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._text.append
        with suppress(expat.ExpatError):
            parser.Parse(
                _FLAW.sub(lambda flaw: flaw[1] or f"&#{ord(flaw[0])};", _CONTROL.sub("", xml)).encode(), True
            )
            return True
        return False

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        name = name.rpartition(":")[2]
        self.is_index = self.is_index or name == "sitemapindex"
        is_entry_link = (self._open[-1], name) == ("entry", "link")
        if is_entry_link and attributes.get("rel", "alternate") == "alternate" and attributes.get("href"):
            self.hrefs.append(attributes["href"])
        self._open.append(name)
        self._text.clear()

    def _end(self, _: str) -> None:
        name = self._open.pop()
        if (self._open[-1], name) in _HOLDERS and (href := "".join(self._text).strip()):
            self.hrefs.append(href)
