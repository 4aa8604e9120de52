"""Sitemaps, their indexes and text lists, and RSS, Atom and JSON feeds."""

import html
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from html.entities import html5
from typing import Any
from xml.parsers import expat

from ..core import codings, urls
from ..core.formats import MAX_SITEMAP_BYTES, MAX_SITEMAP_URLS, SNIFFED_BYTES
from ..core.model import Kind, Link, Links
from ..core.results import ParseResult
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
_PERMALINK = ("http:", "https:", "/")
_OLDER = ("next", "prev-archive")  # RFC 5005.
# The attribute that names the file, for the elements of RSS, Media RSS and podcasts that have one.
_ENCLOSURES = {"enclosure": "url", "content": "url", "thumbnail": "url", "image": "href"}
_ENCLOSURES |= {"transcript": "url", "chapters": "url"}


def unzip(body: bytes) -> tuple[bytes, bool]:
    """The body of a .gz file, or the body itself, and whether it is cut short."""
    if not body.startswith(codings.GZIP_MAGIC):
        return body, False
    try:
        body, is_whole = codings.decode(body, ["gzip"], MAX_SITEMAP_BYTES)
    except codings.CodingError:
        return b"", True
    return body, not is_whole


@dataclass(slots=True)
class _Listing:
    """What a sitemap or a feed names, as it was written."""

    entries: dict[str, None] = field(default_factory=dict)
    translations: dict[str, None] = field(default_factory=dict)
    enclosures: dict[str, None] = field(default_factory=dict)
    older_pages: dict[str, None] = field(default_factory=dict)
    is_index: bool = False
    is_cut: bool = False


def read(text: str, resolver: Resolver, cut: bool, with_assets: bool) -> ParseResult:
    root = _ROOT.search(text, 0, SNIFFED_BYTES)  # A script's warnings may have come before it.
    text = text[root.start() :] if root else text.lstrip()
    if text.startswith("<"):
        listing = _Reader(resolver.base).read(text)
    elif text.startswith("{"):
        listing = _json_feed(text)
    else:
        lines = text.splitlines()[:-1] if cut else text.splitlines()
        listing = _Listing({line: None for line in lines if line.lstrip().lower().startswith("http")})
    # Translations come last, so that they are the first to go at the limit.
    hrefs = list(listing.entries | listing.translations)
    enclosures = list(listing.enclosures) if with_assets else []
    kind = Kind.SITEMAP if listing.is_index else Kind.PAGE
    links = [*resolver.links(hrefs[:MAX_SITEMAP_URLS], kind).values()]
    links += resolver.links(enclosures[:MAX_SITEMAP_URLS], Kind.ASSET).values()
    if links:  # Some feeds name a next page for ever, and only an empty one marks their end.
        links += _older_pages(listing, resolver)
    cut = cut or listing.is_cut or max(len(hrefs), len(enclosures)) > MAX_SITEMAP_URLS
    return ParseResult(Links.of(links), is_sitemap=True, cut=cut)


def _older_pages(listing: _Listing, resolver: Resolver) -> Iterator[Link]:
    """No scope holds back a sitemap, so a page on another site is left as a plain link."""
    site = urls.origin(resolver.base).site
    for url, fingerprint, kind in resolver.links(listing.older_pages, Kind.PAGE).values():
        is_own = kind == Kind.PAGE and urls.origin(url).site == site
        yield url, fingerprint, Kind.SITEMAP if is_own else kind


def _json_feed(text: str) -> _Listing:
    """By jsonfeed.org/version/1.1."""
    try:
        feed = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return _Listing(is_cut=True)
    listing = _Listing(older_pages=_strings(feed, "next_url"))
    for item in _objects(feed, "items"):
        ids = {name: None for name in _strings(item, "id") if name.lower().startswith(_PERMALINK)}
        listing.entries |= _strings(item, "url") or ids
        listing.enclosures |= _strings(item, "image", "banner_image")
        for attachment in _objects(item, "attachments"):
            listing.enclosures |= _strings(attachment, "url")
    return listing


def _strings(parent: dict[str, Any], *keys: str) -> dict[str, None]:
    """JSON can spell half a surrogate pair, which no URL can hold."""
    values = (value for key in keys if isinstance(value := parent.get(key), str) and value)
    return {value.encode(errors="replace").decode(): None for value in values}


def _objects(parent: dict[str, Any], key: str) -> list[dict[str, Any]]:
    values = parent.get(key)
    return [value for value in values if isinstance(value, dict)] if isinstance(values, list) else []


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
        self._listing = _Listing()
        self._url = url
        self._open = [("", url)]  # The name and the xml:base of each open element.
        self._text: list[str] = []
        self._guid = ""
        self._is_permalink = self._has_link = False

    def read(self, xml: str) -> _Listing:
        """Gather what comes before the first error."""
        parser = expat.ParserCreate("utf-8")
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._text.append
        try:
            parser.Parse(_FLAW.sub(_mended, _CONTROL.sub("", xml)).encode(), True)
        except expat.ExpatError:
            self._listing.is_cut = bool(self._listing.entries or self._listing.enclosures)
        return self._listing

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        name = name.rpartition(":")[2]
        parent, base = self._open[-1]
        if "xml:base" in attributes:
            base = base_url(base, attributes["xml:base"])
        self._open.append((name, base))
        self._text.clear()
        if name == "link" and (href := attributes.get("href")):
            self._link(parent, href, attributes, base)
        elif name in _ENCLOSURES and (href := attributes.get(_ENCLOSURES[name])):
            self._add(self._listing.enclosures, href, base)
        elif name == "guid":
            self._is_permalink = attributes.get("isPermaLink", "true").strip().lower() == "true"
        elif name == "item":
            self._guid, self._has_link = "", False
        elif name == "sitemapindex":
            self._listing.is_index = True

    def _link(self, parent: str, href: str, attributes: dict[str, str], base: str) -> None:
        relation = attributes.get("rel", "alternate")
        if parent == "url" and "hreflang" in attributes:
            self._add(self._listing.translations, href, base)
        elif parent == "entry" and relation == "alternate":
            self._add(self._listing.entries, href, base)
        elif relation == "enclosure":
            self._add(self._listing.enclosures, href, base)
        elif parent in ("feed", "channel") and relation in _OLDER:
            self._add(self._listing.older_pages, href, base)

    def _end(self, _: str) -> None:
        name, base = self._open.pop()
        place = self._open[-1][0], name
        if place in _URL_ELEMENTS and (href := "".join(self._text).strip()):
            self._add(self._listing.entries, href, base)
            self._has_link = True
        elif place == ("item", "guid") and self._is_permalink:
            self._guid = "".join(self._text).strip()
        # Many feeds give a plain id, and forget to say that it is no permalink.
        elif name == "item" and not self._has_link and self._guid.lower().startswith(_PERMALINK):
            self._add(self._listing.entries, self._guid, base)

    def _add(self, hrefs: dict[str, None], href: str, base: str) -> None:
        if base != self._url:
            with suppress(ValueError):  # A malformed href is kept as it is, to be reported as invalid.
                href = urls.resolve(base, href) or href
        hrefs[href] = None
