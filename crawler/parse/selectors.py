"""The user's CSS selectors, and the text or the attribute of what they match."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from ..core.errors import UsageError
from .resolving import Resolver

NEVER_TEXT = ["script", "style", "noscript", "template", "svg", "select", "textarea"]
_BLOCKS = (
    "br, hr, p, div, li, dt, dd, td, th, h1, h2, h3, h4, h5, h6, pre, blockquote, figcaption, caption, "
    "section, article, header, footer, address, summary, option"
)
ITSELF = ":scope"
_URL_ATTRIBUTES = ("href", "src")


def split_selector(text: str) -> tuple[str, str | None]:
    """The selector and the attribute of CSS[@ATTRIBUTE]. With no selector, it is the node in hand."""
    match = re.fullmatch(r"(.*)@([\w:.-]+)", text.strip()) if "@" in text else None
    return (match[1] or ITSELF, match[2].lower()) if match else (text, None)


def check_selector(flag: str, selector: str) -> None:
    try:
        LexborHTMLParser("").css(selector)
    except SelectolaxError:
        raise UsageError(f"{flag}: {selector!r} is not a CSS selector") from None


def inside(node: LexborNode, selector: str) -> list[LexborNode]:
    """The node's descendants that match. selectolax would also give the node itself, and repeats."""
    if selector.strip() == ITSELF:
        return [node]
    return [match for match in dict.fromkeys(node.css(selector)) if match.mem_id != node.mem_id]


def value_of(node: LexborNode, attribute: str | None, resolver: Resolver) -> str | None:
    """The node's text, or its attribute with a URL made absolute. None if it lacks the attribute."""
    if attribute is None:
        return text_of(node)
    if attribute not in node.attributes:
        return None
    value = node.attributes[attribute] or ""
    return resolver.url(value) or value if attribute in _URL_ATTRIBUTES else value


def text_of(node: LexborNode) -> str:
    """The words that a reader sees in the node, on one line."""
    has_elements = next(node.iter(), None) is not None  # Most have only text, and are spared the search.
    if has_elements and node.tag not in NEVER_TEXT and node.css_first(f"script, style, {_BLOCKS}"):
        node = node.clone()
        node.strip_tags(["script", "style"], recursive=True)
        for block in node.css(_BLOCKS):
            if block.mem_id != node.mem_id:
                block.insert_before(" ")
                block.insert_after(" ")
    return " ".join(node.text().split())
