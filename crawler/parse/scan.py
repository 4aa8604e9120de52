"""A long page's links and head in one pass, with no tree. It costs about half as much.

A page is scanned only if the result is what its tree would give. The few elements that say something about
the page are parsed as a document of their own, so that one piece of code reads them on either path.
"""

import html
import re
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from selectolax.lexbor import LexborHTMLParser

from . import decoding

if TYPE_CHECKING:
    from frostwork import Page

LEAST_LINKS = 30
"""A page with no more than this may be an empty shell, which only its tree can tell."""
LEAST_BYTES = 32_000
"""A shorter page's tree costs no more than its scan."""
_QUERIES = {
    "followed": "a:not([rel*=nofollow i])::attr(href)",
    "unfollowed": "a[rel*=nofollow i]::attr(href)",
    "languages": "html::attr(lang)",
    # As one selector, these cost a quarter of what they do as a list.
    "elements": ":is(meta, link, title, base, area, iframe, h1, input[type=password i], "
    "frameset, frame, template, svg, math, script, style, textarea, xmp, noembed, noframes)",
}
# The scanner follows libxml2, and these are the places where that leaves the HTML standard. A password field
# is judged by its form.
_DOUBTFUL = re.compile(
    r"<input|<frame|<template|<xmp|<no"
    r"|<(?:title|iframe|script|style|textarea)[^>]*/>$"
    r"|<(svg|math)(?:.*<(?:a|title|iframe|script|style|textarea|xmp|no[ef]|plaintext)|(?!.*(?:</\1>|/>)$))",
    re.IGNORECASE | re.DOTALL,
)
_OF_THE_HEAD = re.compile(r"<(?:meta|link|title|base|area|iframe)", re.IGNORECASE)
_TAG = re.compile(r"<[^<>]*>?")
_ANY_LANGUAGE = re.compile(rb"<html[^<>]*lang", re.IGNORECASE)


@cache
def _compiled() -> "Page":
    from frostwork import Page  # It is slow to load, and many sites have no long page.

    page = Page()
    for name, query in _QUERIES.items():
        page = page.field_all(name, query)
    return page


class Scan(NamedTuple):
    head: LexborHTMLParser
    followed: list[str]
    unfollowed: list[str]


def is_worth_it(content_type: str, body: bytes) -> bool:
    return len(body) >= LEAST_BYTES and "xhtml" not in content_type and b"\0" not in body


def scan(markup: str | bytes) -> Scan | None:
    """Of text, or of UTF-8. None if the page needs its tree."""
    body = markup.encode(errors="replace") if isinstance(markup, str) else markup
    found = _compiled().extract(body, encoding="utf-8").to_dict()
    followed = list(filter(None, found["followed"]))
    if len(followed) <= LEAST_LINKS or any(map(_DOUBTFUL.match, found["elements"])):
        return None
    language = next(filter(None, found["languages"]), "")
    if not language and _ANY_LANGUAGE.search(body):
        return None
    elements = "".join(filter(_OF_THE_HEAD.match, found["elements"]))
    heading = next((element for element in found["elements"] if element[:3].lower() == "<h1"), "")
    # The heading is there for its text. Whatever it holds is among the other elements already.
    heading = f"<h1>{_TAG.sub('', heading)}</h1>" if heading else ""
    head = decoding.tree(f'<html lang="{html.escape(language)}">{heading}{elements}')
    return Scan(head, followed, list(filter(None, found["unfollowed"])))
