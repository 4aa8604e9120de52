"""The fields that the user picks out of a page with CSS selectors."""

import json
import re
from collections.abc import Sequence

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from ..core.model import UsageError
from .jobs import Options
from .resolving import Resolver
from .shadow import Trees, select

NEVER_TEXT = ["script", "style", "noscript", "template", "svg", "select", "textarea"]
_BLOCKS = (
    "br, hr, p, div, li, dt, dd, td, th, h1, h2, h3, h4, h5, h6, pre, blockquote, figcaption, caption, "
    "section, article, header, footer, address, summary, option"
)
_ITSELF = ":scope"
_URL_ATTRIBUTES = ("href", "src")


def split_selector(text: str) -> tuple[str, str | None]:
    """The selector and the attribute of CSS[@ATTRIBUTE]. With no selector, it is the node in hand."""
    match = re.fullmatch(r"(.*)@([\w:.-]+)", text.strip()) if "@" in text else None
    return (match[1] or _ITSELF, match[2].lower()) if match else (text, None)


def _parts(extraction: str) -> tuple[str, str, str | None]:
    """The name, the selector and the attribute of NAME=CSS[@ATTRIBUTE]."""
    name, _, selector = extraction.partition("=")
    return name.strip(), *split_selector(selector)


def check_selectors(options: Options) -> None:
    selectors = [("--extract", _parts(extraction)[1]) for extraction in options.extract]
    selectors = [it for it in selectors if it[1].strip() != _ITSELF or not options.each]
    selectors += [("--content-selector", options.content_selector or "*"), ("--each", options.each or "*")]
    for flag, selector in [*selectors, ("--wait-for", options.wait_for or "*")]:
        try:
            LexborHTMLParser("").css(selector)
        except SelectolaxError:
            raise UsageError(f"{flag}: {selector!r} is not a CSS selector") from None


def fields(trees: Trees, extractions: Sequence[str], resolver: Resolver) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name, selector, attribute in map(_parts, extractions):
        nodes = [] if selector.strip() == _ITSELF else select(trees, selector)
        values = (value_of(node, attribute, resolver) for node in nodes)
        found.setdefault(name, []).extend(value for value in values if value is not None)
    return found


def items(trees: Trees, url: str, options: Options, resolver: Resolver) -> list[str]:
    """For --each: an item for each match, as JSON."""
    found, parts = [], list(map(_parts, options.extract))
    for node in select(trees, options.each or ""):
        own: dict[str, str | None] = {}
        for name, selector, attribute in parts:
            values = (value_of(it, attribute, resolver) for it in inside(node, selector))
            if own.get(name) is None:
                own[name] = next((value for value in values if value is not None), None)
        found.append(json.dumps({"url": url, **own}, ensure_ascii=False))
    return found


def inside(node: LexborNode, selector: str) -> list[LexborNode]:
    """The node's descendants that match. selectolax would also give the node itself, and repeats."""
    if selector.strip() == _ITSELF:
        return [node]
    return [it for it in dict.fromkeys(node.css(selector)) if it.mem_id != node.mem_id]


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
