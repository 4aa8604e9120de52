"""From a body to its text, and to its tree."""

import re
from codecs import BOM_UTF8

import w3lib.encoding
from frostwork.encoding import autodetect_encoding, bom_encoding, detect_encoding
from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

from . import streaming

# XML lets any element close itself. Parsed as HTML, one of these would swallow the rest of the page.
_SELF_CLOSED = re.compile(r"<(script|style|title|textarea|iframe|noframes|noembed|select)(\s[^<>]*?)?/>")
_TAG = re.compile(
    r"<!--.*?(?:-->|\Z)|<(script|style|template|textarea|title)\b.*?(?:</\1|\Z)"
    r"""|<(?P<name>[^\s<>]+)(?:"[^"]*"|'[^']*'|[^>])*+""",
    re.IGNORECASE | re.DOTALL,
)
_TABLE_PART = re.compile(r"<(?:t(?:head|body|foot|[rdh])|caption|colgroup)[\s>]", re.IGNORECASE)
_SEARCHED_FOR_ROWS = 2000
_USUAL_STARTS = ("<!DOCTYPE ", "<!doctype ", "<?xml ")


def html_text(content_type: str, body: bytes) -> tuple[str, str]:
    """The encoding and the text."""
    # A page that a stage has rewritten is in UTF-8, but its links keep the original encoding.
    if "; original=" in content_type and (
        original := w3lib.encoding.resolve_encoding(content_type.partition("; charset=utf-8; original=")[2])
    ):
        return original, body.decode(errors="replace")
    # w3lib 2.6.0 panics on a body that ends in "<meta".
    body = body + b"\n" if body[-5:].lower() == b"<meta" else body
    encoding, text = w3lib.encoding.html_to_unicode(content_type, body)
    is_known = (
        encoding == "utf-8"
        or bom_encoding(body)
        or w3lib.encoding.http_content_type_encoding(content_type)
        or w3lib.encoding.html_body_declared_encoding(body)
    )
    return (encoding, text) if is_known else _guessed(body)


def html_markup(content_type: str, body: bytes) -> tuple[str, str | bytes]:
    """The same for a parser that reads UTF-8. To check that is ten times quicker than to decode it."""
    declared = w3lib.encoding.http_content_type_encoding(content_type)
    if "; original=" not in content_type and detect_encoding(
        body, declared
    ) == "UTF-8" == autodetect_encoding(body):
        return "utf-8", body.removeprefix(BOM_UTF8)
    return html_text(content_type, body)


def other_text(content_type: str, body: bytes) -> tuple[str, str]:
    """The same for a body that is not HTML, where a meta tag is just text."""
    marked, mark = w3lib.encoding.read_bom(body)
    xml_declaration = (
        body[: body.find(b"?>", 0, 1024) + 2] if body[:1024].lstrip().startswith(b"<?xml") else b""
    )
    declared = w3lib.encoding.http_content_type_encoding(
        content_type
    ) or w3lib.encoding.html_body_declared_encoding(xml_declaration)
    if encoding := marked or declared:
        return encoding, w3lib.encoding.to_unicode(body.removeprefix(mark or b""), encoding)
    text = w3lib.encoding.to_unicode(body, "utf-8")
    # JSON is always UTF-8, and so is a text in which only the odd byte is invalid.
    flaws = text.count("\ufffd")
    is_utf8 = not flaws or "json" in content_type or len(body) - len(text) > 2 * flaws
    return ("utf-8", text) if is_utf8 else _guessed(body)


def _guessed(body: bytes) -> tuple[str, str]:
    """From the runs of text that are not ASCII, since markup would outweigh a few words."""
    import chardet  # Few pages need it.

    sample = b" ".join(run for run in re.split(rb"[<>]", body) if not run.isascii())
    guess = chardet.detect(sample, encoding_era=chardet.EncodingEra.MODERN_WEB)["encoding"]
    encoding = w3lib.encoding.resolve_encoding(guess or "") or "cp1252"
    return encoding, w3lib.encoding.to_unicode(body, encoding)


def html_tree(content_type: str, body: bytes, encoding: str, text: str) -> LexborHTMLParser:
    if "xhtml" in content_type:
        parsed = tree(_SELF_CLOSED.sub(r"<\1\2></\1>", text))
    elif "xml" not in content_type and (start := _start_of_bare_rows(text)) is not None:
        parsed = tree(f"{text[:start]}<table>{text[start:]}")
    else:
        parsed = tree(cheapest(body, encoding, text))
    if streaming.is_streamed(body):
        streaming.assemble(parsed)
    return parsed


def _start_of_bare_rows(text: str) -> int | None:
    """A fragment may have rows or cells with no table around them, whose tags a parser would drop."""
    if text.startswith(_USUAL_STARTS) or not _TABLE_PART.search(text, 0, _SEARCHED_FOR_ROWS):
        return None
    for tag in _TAG.finditer(text, 0, _SEARCHED_FOR_ROWS):
        if _TABLE_PART.match(text, tag.start()):
            return tag.start()
        if (tag["name"] or "").lower() in ("!doctype", "?xml", "html", "head", "body", "table"):
            break
    return None


def cheapest(body: bytes, encoding: str, text: str) -> str | bytes:
    """The parsers read UTF-8, so a body that is valid UTF-8 need not be encoded again."""
    return body.removeprefix(BOM_UTF8) if encoding == "utf-8" and "\ufffd" not in text else text


def tree(markup: str | bytes) -> LexborHTMLParser:
    return LexborHTMLParser(markup, options=LexborDocumentOptions.WO_EVENTS)
