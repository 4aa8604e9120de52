"""From a body to its text, and to its tree."""

import re
from codecs import BOM_UTF8

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser
from w3lib import encoding as w3

# XML lets any element close itself. Parsed as HTML, one of these would swallow the rest of the page.
_SELF_CLOSED = re.compile(r"<(script|style|title|textarea|iframe|noframes|noembed|select)(\s[^<>]*?)?/>")


def html_text(content_type: str, body: bytes) -> tuple[str, str]:
    """The encoding and the text."""
    # w3lib 2.6.0 panics on a body that ends in "<meta".
    return w3.html_to_unicode(content_type, body + b"\n" if body[-5:].lower() == b"<meta" else body)


def other_text(content_type: str, body: bytes) -> tuple[str, str]:
    """The same for a body that is not HTML, where a meta tag is just text."""
    marked, mark = w3.read_bom(body)
    xml_declaration = (
        body[: body.find(b"?>", 0, 1024) + 2] if body[:1024].lstrip().startswith(b"<?xml") else b""
    )
    declared = w3.http_content_type_encoding(content_type) or w3.html_body_declared_encoding(xml_declaration)
    encoding = marked or declared or "utf-8"
    return encoding, w3.to_unicode(body.removeprefix(mark or b""), encoding)


def html_tree(content_type: str, body: bytes, encoding: str, text: str) -> LexborHTMLParser:
    if "xhtml" in content_type:
        return tree(_SELF_CLOSED.sub(r"<\1\2></\1>", text))
    return tree(cheapest(body, encoding, text))


def cheapest(body: bytes, encoding: str, text: str) -> str | bytes:
    """The parsers read UTF-8, so a body that is valid UTF-8 need not be encoded again."""
    return body.removeprefix(BOM_UTF8) if encoding == "utf-8" and "\ufffd" not in text else text


def tree(markup: str | bytes) -> LexborHTMLParser:
    return LexborHTMLParser(markup, options=LexborDocumentOptions.WO_EVENTS)
