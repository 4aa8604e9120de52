"""The user's selectors, in CSS or XPath, and the text or the attribute of what they match."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from ..core.errors import SelectorError, UsageError
from . import shadow
from .resolving import Resolver

if TYPE_CHECKING:
    from .xpath import Element, Mirror

NEVER_TEXT = ["script", "style", "noscript", "template", "svg", "select", "textarea"]
_BLOCKS = (
    "br, hr, p, div, li, dt, dd, td, th, h1, h2, h3, h4, h5, h6, pre, blockquote, figcaption, caption, "
    "section, article, header, footer, address, summary, option"
)
# These stand for the edge of a block and for a <br>. Both count as white space.
_EDGE, _BREAK = "\x1e", "\x1f"
_MARKS = dict.fromkeys(_BLOCKS.split(", "), _EDGE) | {"br": _BREAK}
_CODE = ["script", "style"]
ITSELF = ":scope"
_URL_ATTRIBUTES = ("href", "src")
_XPATH = re.compile(r"\s*(?:[/(]|\.\.?(?:/|$)|[a-z-]+\()")
_HINTS = {
    r"::text|::attr\(": "that is Scrapy's form. Write CSS for its text, or CSS@NAME for an attribute",
    r":contains\(|:has-text\(": "to match by text, use XPath, as in //a[contains(., 'Next')]",
    r":(eq|gt|lt)\(|:(first|last)(?![\w-])": "for a position, use :nth-child(2), or XPath such as (//a)[2]",
    rf"^{_XPATH.pattern}": "it looks like XPath, which is not taken here",
    r"\[@|\w/|\w::": "XPath must start with / or ./",
}


class Selectable:
    """A page to select from. `within` is one of its Lexbor nodes, or for XPath an lxml element too."""

    trees: shadow.Trees
    resolver: Resolver
    namespaces: Mapping[str, str] = {}

    def css(self, selector: str, within: LexborNode | None = None) -> list[LexborNode]:
        try:
            return shadow.select(self.trees, selector) if within is None else _inside(within, selector)
        except SelectolaxError:
            raise not_css(selector) from None

    def css_first(self, selector: str) -> LexborNode | None:
        try:
            return shadow.tree_for(self.trees, selector).css_first(selector)
        except SelectolaxError:
            raise not_css(selector) from None

    def nodes(self, selector: str) -> list[LexborNode]:
        """The elements that match."""
        if not is_xpath(selector):
            return self.css(selector)
        from . import xpath

        for mirror in self._mirrors:
            if found := xpath.evaluate(selector, mirror.root, self.namespaces):
                if not all(match in mirror.nodes for match in found):
                    raise SelectorError(f"{selector!r} must select elements, and not text or attributes")
                return [mirror.nodes[match] for match in found]
        return []

    def values(self, selector: str, within: Any = None, keep_whitespace: bool = False) -> Iterator[str]:
        if is_xpath(selector):
            return self._xpath_values(selector, within, keep_whitespace)
        css, attribute = split_selector(selector)
        nodes = self.css(css, within)
        if attribute is None:
            return (text_of(node, keep_whitespace) for node in nodes)
        having = (node.attributes for node in nodes)
        return (self._absolute(attribute, own[attribute] or "") for own in having if attribute in own)

    @cached_property
    def root(self) -> "Element":
        """The page as an lxml tree. Once Lexbor has tidied the markup, lxml can mostly read it itself."""
        from .xpath import well_formed

        root = well_formed(self.trees[0].html or "")
        return self._mirrors[0].root if root is None else root

    @cached_property
    def _mirrors(self) -> "list[Mirror]":
        from .xpath import Mirror

        return list(map(Mirror, self.trees))

    def _xpath_values(self, query: str, within: Any, keep_whitespace: bool) -> Iterator[str]:
        from . import xpath

        if isinstance(node := within, LexborNode):
            copies = (mirror.elements.get(node.mem_id) for mirror in self._mirrors)
            if (within := next((copy for copy in copies if copy is not None), None)) is None:
                raise UsageError("within must be an element of this response")
        query, context = (query, self.root) if within is None else (xpath.relative(query), within)
        for match in xpath.evaluate(query, context, self.namespaces):
            if not isinstance(match, str):
                yield _tidy("".join(xpath.pieces(match, _CODE, _MARKS)), keep_whitespace)
            elif name := getattr(match, "attrname", None):
                yield self._absolute(name, str(match))
            elif text := _tidy(str(match), keep_whitespace):
                yield text

    def _absolute(self, attribute: str, value: str) -> str:
        return self.resolver.url(value) or value if attribute in _URL_ATTRIBUTES else value


@lru_cache(256)
def is_xpath(selector: str) -> bool:
    """No CSS selector starts as these do."""
    return bool(_XPATH.match(selector))


def split_selector(text: str) -> tuple[str, str | None]:
    """The selector and the attribute of CSS[@ATTRIBUTE]. With no selector, it is the node in hand."""
    match = re.fullmatch(r"(.*)@([\w:.-]+)", text.strip()) if "@" in text else None
    return (match[1] or ITSELF, match[2].lower()) if match else (text, None)


def not_css(selector: str) -> SelectorError:
    hint = next((f": {hint}" for mistake, hint in _HINTS.items() if re.search(mistake, selector)), "")
    return SelectorError(f"{selector!r} is not a CSS selector{hint}")


def check_selector(flag: str, selector: str) -> None:
    try:
        LexborHTMLParser("").css(selector)
    except SelectolaxError:
        raise UsageError(f"{flag}: {not_css(selector)}") from None


def _inside(node: LexborNode, selector: str) -> list[LexborNode]:
    """The node's descendants that match. selectolax would also give the node itself, and repeats."""
    if selector.strip() == ITSELF:
        return [node]
    return [match for match in dict.fromkeys(node.css(selector)) if match.mem_id != node.mem_id]


def text_of(node: LexborNode, keep_whitespace: bool = False) -> str:
    """The words that a reader sees in the node, by default on one line."""
    has_elements = next(node.iter(), None) is not None  # Most have only text, and are spared the search.
    if has_elements and node.tag not in NEVER_TEXT and node.css_first(f"script, style, {_BLOCKS}"):
        node = node.clone()
        node.strip_tags(_CODE, recursive=True)
        for block in node.css(_BLOCKS):
            if block.mem_id != node.mem_id:
                block.insert_before(mark := _MARKS[block.tag or ""])
                block.insert_after("" if mark == _BREAK else mark)
    return _tidy(node.text(), keep_whitespace)


def _tidy(text: str, keep_whitespace: bool) -> str:
    if not keep_whitespace:
        return " ".join(text.split())
    # A mark becomes a line break, unless the source has one there already.
    text = re.sub(rf"{_BREAK}(?![ \t]*\n)", "\n", text).replace(_BREAK, "")
    return re.sub(rf"(?<=[^\n{_EDGE}]){_EDGE}++(?!\n|\Z)", "\n", text).replace(_EDGE, "")
