"""A PDF's text, its links and what it declares about itself, or else why it gives none."""

import ctypes
import re
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

from ...core import urls
from ...core.formats import NEEDS_PDF_EXTRA
from ...core.model import Kind, Links
from ...core.results import ParseResult
from ...parse import jobs
from ...parse.head import MAX_TEXT
from ...parse.resolving import Resolver
from . import AUTHOR, PUBLISHED
from .convert import escape_markdown, with_content
from .metadata import MAX_AUTHOR, iso_date

_WANTS_A_PASSWORD = (4, 5)  # PDFium's FPDF_ERR_PASSWORD and FPDF_ERR_SECURITY.
# PDFium marks with U+0002 or U+FFFE a hyphen at which it has joined two lines.
_NOT_TEXT = re.compile("[\x00-\x08\x0b-\x1f\ufffe]")


def read(
    body: bytes,
    form: str,
    max_bytes: int | None,
    resolver: Resolver,
    seconds: float = jobs.LONG_CPU_SECONDS * 0.7,
) -> ParseResult:
    """It stops after `seconds` of CPU, so that a long document gives its first pages and not nothing."""
    deadline = time.process_time() + seconds
    try:
        import pypdfium2
    except ImportError:
        return ParseResult(remark=NEEDS_PDF_EXTRA)
    try:
        document = pypdfium2.PdfDocument(body)
    except pypdfium2.PdfiumError as error:
        if error.err_code in _WANTS_A_PASSWORD:
            return ParseResult(remark="the PDF is encrypted, and needs a password")
        if max_bytes and len(body) >= max_bytes:
            return ParseResult(
                remark="the PDF is larger than --max-bytes allows, and its first part gave no text"
            )
        return ParseResult(remark="the PDF is damaged, and gave no text")
    with document:
        pages: list[str | None] = []
        hrefs: list[str] = []
        while len(pages) < len(document) and (not pages or time.process_time() < deadline):
            try:
                with closing(document[len(pages)]) as page:
                    hrefs += _hrefs(document, page)
                    pages.append(page.get_textpage().get_text_range())
            except pypdfium2.PdfiumError:
                pages.append(None)
        parsed = _parsed(pages, len(document), document.get_metadata_value, form)
    return parsed._replace(links=Links.of(resolver.links(hrefs, Kind.PAGE).values()))


def _hrefs(document: Any, page: Any) -> Iterator[str]:
    """Where the page's link annotations lead: to a URL, or to a place in another PDF."""
    from pypdfium2 import raw

    position, link = ctypes.c_int(), raw.FPDF_LINK()
    while raw.FPDFLink_Enumerate(page, position, ctypes.byref(link)):
        action = raw.FPDFLink_GetAction(link)
        kind = raw.FPDFAction_GetType(action)
        if kind == raw.PDFACTION_URI:
            yield _string(raw.FPDFAction_GetURIPath, document, action)
        elif kind == raw.PDFACTION_REMOTEGOTO:
            yield _string(raw.FPDFAction_GetFilePath, action)


def _string(getter: Callable[..., int], *arguments: Any) -> str:
    """PDFium gives the length on a first call, and fills a buffer on a second."""
    buffer = ctypes.create_string_buffer(getter(*arguments, None, 0) or 1)
    getter(*arguments, buffer, len(buffer))
    return urls.from_header(buffer.value)


def _parsed(
    pages: list[str | None], total: int, declared: Callable[[str], str], form: str | None
) -> ParseResult:
    text = "\n\n".join(filter(None, (_NOT_TEXT.sub("", page or "").strip() for page in pages)))
    parsed = ParseResult(
        title=_line(declared, "Title", MAX_TEXT),
        cut=len(pages) < total,
        remark=_remark(pages, total, bool(text)),
    )
    if not text:
        return parsed
    shown = escape_markdown(text) if form == "markdown" else text
    parsed = with_content(parsed, shown).adding(AUTHOR, _line(declared, "Author", MAX_AUTHOR))
    return parsed.adding(PUBLISHED, _day(_line(declared, "CreationDate", 10)))


def _remark(pages: list[str | None], total: int, has_text: bool) -> str | None:
    if len(pages) < total:
        return f"the PDF is too long: only {len(pages):,} of its {total:,} pages were read"
    if None in pages:
        return f"the PDF is damaged: {pages.count(None):,} of its {total:,} pages could not be read"
    return None if has_text else "the PDF has no text: its pages are pictures, or blank"


def _line(declared: Callable[[str], str], name: str, length: int) -> str | None:
    try:
        return " ".join(declared(name).replace("\0", "").split())[:length] or None
    except UnicodeError:
        return None


def _day(stamp: str | None) -> str | None:
    """A PDF's dates start with D:YYYYMMDD."""
    return iso_date(stamp and stamp.removeprefix("D:")[:8])
