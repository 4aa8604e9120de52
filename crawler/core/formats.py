"""Which bodies are worth downloading, and how each is read."""

import re
from functools import lru_cache

from . import codings, robots
from .model import PAGE_KINDS, Format, Kind, Request, Response
from .settings import Settings

MAX_SITEMAP_BYTES = 50 * 1024 * 1024  # The limit of the protocol at sitemaps.org.
MAX_SITEMAP_URLS = 250_000  # Five times the protocol's limit, which real sites do overrun.
MAX_PDF_BYTES = 50 * 1024 * 1024  # Unless the user gives --max-bytes. The first part of a PDF gives no text.
SNIFFED_BYTES = 4096
PDF_TYPES = ("application/pdf", "application/x-pdf")
NEEDS_PDF_EXTRA = "the text of a PDF needs an extra: pip install 'bloom-crawler[pdf]'"
NEVER_HTML = re.compile(
    r"\.(avif|css|eot|gif|ico|jpe?g|m?js|mp[34]|[ot]tf|png|svg|web[mp]|woff2?)(\?|$)", re.IGNORECASE
)

_HTML_TYPES = ("text/html", "application/xhtml+xml")
_TEXT_TYPES = ("text/plain", "text/markdown")
SCRIPT_TYPES = ("text/javascript", "application/javascript", "application/x-javascript")
_HEADERS_READ: dict[int, tuple[str, ...]] = {
    Kind.ASSET: ("x-robots-tag",),
    **dict.fromkeys((*PAGE_KINDS, Kind.SITEMAP), ("x-robots-tag", "link", "refresh")),
}
_MEDIA_TYPE = re.compile(r"[a-z0-9.+-]{1,40}/[a-z0-9.+_-]{1,100}")
_MAY_HIDE_A_SITEMAP = re.compile(
    r"(?<!xhtml\+)(?<!svg\+)(?<!open)xml|gzip|rss|atom|(?:feed\+|/)json$|octet-stream|text/plain"
)
_NO_PDF = re.compile(r"^(?:image|audio|video|font|multipart)/|css|json|script$|xml|zip|event-stream")
_BOM = rb"(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?"
_PROLOGUE = _BOM + rb"\s*+(?><\?.*?\?>\s*|<!--.*?-->\s*|<!DOCTYPE[^>\[]*(?:\[.*?\])?>\s*)*+"
_SITEMAP_ROOT = re.compile(_PROLOGUE + rb"<(?:\w+:)?(?:urlset|sitemapindex|rss|feed|RDF)[\s>]", re.DOTALL)
_LATE_ROOT = re.compile(rb"<(?:urlset|sitemapindex)\s+xmlns")  # After a script's warnings, say.
_URL_LIST = re.compile(_BOM + rb"\s*https?://[^\s<]+[ \t]*(?:[\r\n]|$)")
_JSON_FEED = re.compile(
    _BOM + rb'\s*\{.*(?:jsonfeed\.org\\?/version|"(?:feed_url|home_page_url|content_html)"\s*:)', re.DOTALL
)
# A script's warnings may come first. The comment of binary bytes then tells a PDF from a page about PDFs.
_PDF = re.compile(_BOM + rb"\s*+(?:%PDF-\d|<.{1,1000}?%PDF-\d\.\d\s+%[\x80-\xff]{4})", re.DOTALL)
_MARKUP = re.compile(_PROLOGUE + rb"<[a-zA-Z]", re.DOTALL | re.IGNORECASE)


@lru_cache(maxsize=64)
def media_type(content_type: str) -> str | None:
    match = _MEDIA_TYPE.match(content_type.strip().lower())
    return match[0] if match else None


def is_html(media: str | None) -> bool:
    return media in _HTML_TYPES


def may_hide_a_sitemap(media: str | None) -> bool:
    return bool(media and _MAY_HIDE_A_SITEMAP.search(media))


def is_handled(request: Request, status: int | None, settings: Settings) -> bool:
    """Whether a handler gets the response."""
    if not settings.needs.chosen_links or status is None or request.kind not in PAGE_KINDS:
        return False
    return 200 <= status < 300 or status in request.accept


def by_headers(request: Request, status: int, media: str | None, settings: Settings) -> Format | None:
    """How to read the body, or None if its first bytes must tell."""
    if request.kind == Kind.CHECK and settings.needs.outside_pages and status == 200 and is_html(media):
        return Format.HTML
    if request.kind == Kind.CHECK:
        return Format.UNREAD
    if request.kind == Kind.ROBOTS:
        return Format.BYTES if 200 <= status < 300 else Format.UNREAD
    if request.kind in (Kind.LOGIN, Kind.RESOURCE):
        return Format.BYTES
    is_for_handler = is_handled(request, status, settings)
    if not 200 <= status < 300:
        return Format.BYTES if is_for_handler else _unparsed(settings)
    if request.kind == Kind.SITEMAP:
        return None if is_html(media) else Format.SITEMAP  # It may have been redirected to a page.
    if _may_hide_a_pdf(request, media, settings):
        return None
    if is_for_handler or request.kind == Kind.ASSET:
        return _of_asset_or_handled(request, media, settings)
    if media is None or _may_be_a_sitemap(request, media, settings):
        return None
    return Format.HTML if is_html(media) else _by_type(media, settings)


def by_first_bytes(request: Request, media: str | None, start: bytes, settings: Settings) -> Format:
    if _PDF.match(start):
        media = PDF_TYPES[0]
    if is_handled(request, 200, settings) or request.kind == Kind.ASSET:
        return _of_asset_or_handled(request, media, settings)
    if _may_be_a_sitemap(request, media, settings) and _starts_a_sitemap(start, media):
        return Format.SITEMAP
    if is_html(media) or (media is None and _MARKUP.match(start)):
        return Format.HTML
    return _by_type(media, settings)


def sought(request: Request, media: str | None, settings: Settings) -> int:
    """A bit for each Format that `by_first_bytes` might give, where the headers alone would not."""
    is_plain = not (is_handled(request, 200, settings) or request.kind == Kind.ASSET)
    return (
        (is_plain and media is None) << Format.HTML
        | (is_plain and _may_be_a_sitemap(request, media, settings)) << Format.SITEMAP
        | settings.needs.pdf_text << Format.PDF
    )


def _of_asset_or_handled(request: Request, media: str | None, settings: Settings) -> Format:
    body_format = Format.HTML if is_html(media) else _by_type(media, settings)
    if request.kind != Kind.ASSET:
        return body_format if body_format in (Format.HTML, Format.TEXT, Format.PDF) else Format.BYTES
    # Many sites answer for a missing image with a page, full of more assets. A frame has no such name.
    if body_format == Format.HTML and settings.needs.whole_bodies and not NEVER_HTML.search(request.url):
        return body_format
    return body_format if body_format in (Format.CSS, Format.SCRIPT, Format.PDF) else _unparsed(settings)


def needs_parser(request: Request, response: Response) -> bool:
    """Whether the body, or failing that the headers, may hold anything to parse."""
    if response.format not in (Format.UNREAD, Format.BYTES, Format.ARCHIVED):
        return True
    names = _HEADERS_READ.get(request.kind, ())
    return 200 <= (response.status or 0) < 300 and any(name in response.headers for name in names)


def size_limit(kind: int, body_format: Format, settings: Settings) -> int:
    if kind == Kind.ROBOTS:
        return robots.MAX_BYTES
    if body_format == Format.PDF and not settings.explicit_max_bytes:
        return max(settings.max_bytes, MAX_PDF_BYTES)
    return max(settings.max_bytes, MAX_SITEMAP_BYTES) if body_format == Format.SITEMAP else settings.max_bytes


def _may_hide_a_pdf(request: Request, media: str | None, settings: Settings) -> bool:
    """Download scripts send PDFs under every type, and under text/html if they forget to name one."""
    if not settings.needs.pdfs or media in PDF_TYPES:
        return False
    is_likely = not (media and _NO_PDF.search(media)) or "pdf" in f"{media} {request.url}".lower()
    return is_likely and (is_html(media) or media in _TEXT_TYPES or settings.needs.pdf_text)


def _may_be_a_sitemap(request: Request, media: str | None, settings: Settings) -> bool:
    if request.kind == Kind.SITEMAP:
        return True
    if is_html(media):
        return request.depth == 0
    return (request.depth == 0 or settings.sitemaps) and (media is None or may_hide_a_sitemap(media))


def _starts_a_sitemap(start: bytes, media: str | None) -> bool:
    if start.startswith(codings.GZIP_MAGIC):
        try:
            start, _ = codings.decode(start, ["gzip"], SNIFFED_BYTES)
        except codings.CodingError:
            return False
    start = start[:SNIFFED_BYTES].replace(b"\0", b"")  # That leaves the ASCII of UTF-16 readable.
    if media == "application/feed+json" or _JSON_FEED.match(start):
        return True
    return bool(
        _SITEMAP_ROOT.match(start)
        or _LATE_ROOT.search(start)
        or (not is_html(media) and _URL_LIST.match(start))
    )


def _by_type(media: str | None, settings: Settings) -> Format:
    if media == "text/css" and settings.assets:
        return Format.CSS
    if media in SCRIPT_TYPES and settings.assets and settings.needs.whole_bodies:
        return Format.SCRIPT
    if media in PDF_TYPES and settings.needs.pdf_text:
        return Format.PDF
    return Format.TEXT if media in _TEXT_TYPES and settings.needs.plain_text else _unparsed(settings)


def _unparsed(settings: Settings) -> Format:
    return Format.ARCHIVED if settings.needs.whole_bodies else Format.UNREAD
