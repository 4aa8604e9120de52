"""Sitemaps, their indexes and text lists, and RSS and Atom feeds."""

import html
import re
from contextlib import suppress
from html.entities import html5
from xml.parsers import expat

from ..model import Facts, Kind, Links
from ..policy import codings, urls
from ..policy.formats import MAX_SITEMAP_BYTES, MAX_SITEMAP_URLS, SNIFFED_BYTES
from .resolving import Resolver, base_url

# What real sitemaps have, and would stop expat: a bare & or <, and references that XML does not allow.
# Escaping every unknown reference also keeps the file's own entities from being expanded.
_FLAW = re.compile(
    r"<!\[CDATA\[.*?(?:\]\]>|\Z)|<(?![^\W\d]|[/!?])"
    r"|&(?!(?:amp|lt|gt|quot|apos);)(?:#[0-9]{1,99};?|#[xX][0-9a-fA-F]{1,99};?|[a-zA-Z0-9]{2,32};)?",
    re.DOTALL,
)
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_ROOT = re.compile(r"<(?:urlset|sitemapindex)\s+xmlns")
_URL_ELEMENTS = {("url", "loc"), ("sitemap", "loc"), ("item", "link")}


def unzip(body: bytes) -> tuple[bytes, bool]:
    """The body of a .gz file, or the body itself, and whether it is cut short."""
    if not body.startswith(codings.GZIP_MAGIC):
        return body, False
    try:
        body, is_whole = codings.decode(body, ["gzip"], MAX_SITEMAP_BYTES)
    except codings.CodingError:
        return b"", True
    return body, not is_whole


def read(text: str, resolver: Resolver, cut: bool) -> Facts:
    root = _ROOT.search(text, 0, SNIFFED_BYTES)  # A script's warnings may have come before it.
    text = text[root.start() :] if root else text.lstrip()
    if text.startswith("<"):
        reader = _Reader(resolver.base)
        is_whole = reader.read(text)
        # Translations come last, so that they are the first to go at the limit.
        hrefs = list(reader.hrefs | reader.translations)
        kind = Kind.SITEMAP if reader.is_index else Kind.PAGE
        cut = cut or (bool(hrefs) and not is_whole)
    else:
        lines = text.splitlines()[:-1] if cut else text.splitlines()
        hrefs, kind = [line for line in lines if line.lstrip().lower().startswith("http")], Kind.PAGE
    links = Links.of(resolver.links(hrefs[:MAX_SITEMAP_URLS], kind).values())
    return Facts(links, is_sitemap=True, cut=cut or len(hrefs) > MAX_SITEMAP_URLS)


def _mended(flaw: re.Match[str]) -> str:
    """Well-formed XML for it. A reference means what it would in HTML, and an unknown one stays as text."""
    text = flaw[0]
    if text.startswith("<!"):
        return text
    if text.startswith("&#") or text[1:] in html5:
        text = _CONTROL.sub("", html.unescape(text))
    return "".join([f"&#{ord(character)};" for character in text])


class _Reader:
    def __init__(self, url: str) -> None:
        self.hrefs: dict[str, None] = {}
        self.translations: dict[str, None] = {}
        self.is_index = False
        self._url = url
        self._open = [("", url)]  # The name and the xml:base of each open element.
        self._text: list[str] = []
        self._guid = ""
        self._is_permalink = self._has_link = False

    def read(self, xml: str) -> bool:
        """Gather what comes before the first fault. True if there was none."""
        parser = expat.ParserCreate("utf-8")
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._text.append
        with suppress(expat.ExpatError):
            parser.Parse(_FLAW.sub(_mended, _CONTROL.sub("", xml)).encode(), True)
            return True
        return False

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        name = name.rpartition(":")[2]
        parent, base = self._open[-1]
        if "xml:base" in attributes:
            base = base_url(base, attributes["xml:base"])
        self._open.append((name, base))
        self._text.clear()
        if name == "link" and (href := attributes.get("href")):
            if parent == "entry" and attributes.get("rel", "alternate") == "alternate":
                self._add(self.hrefs, href, base)
            elif parent == "url" and "hreflang" in attributes:
                self._add(self.translations, href, base)
        elif name == "guid":
            self._is_permalink = attributes.get("isPermaLink", "true").strip().lower() == "true"
        elif name == "item":
            self._guid, self._has_link = "", False
        elif name == "sitemapindex":
            self.is_index = True

    def _end(self, _: str) -> None:
        name, base = self._open.pop()
        place = self._open[-1][0], name
        if place in _URL_ELEMENTS and (href := "".join(self._text).strip()):
            self._add(self.hrefs, href, base)
            self._has_link = True
        elif place == ("item", "guid") and self._is_permalink:
            self._guid = "".join(self._text).strip()
        # Many feeds give a plain id, and forget to say that it is no permalink.
        elif (
            name == "item" and not self._has_link and self._guid.lower().startswith(("http:", "https:", "/"))
        ):
            self._add(self.hrefs, self._guid, base)

    def _add(self, hrefs: dict[str, None], href: str, base: str) -> None:
        if base != self._url:
            with suppress(ValueError):  # A malformed href is kept as it is, to be reported as invalid.
                href = urls.resolve(base, href) or href
        hrefs[href] = None
