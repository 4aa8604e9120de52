"""XPath, on lxml trees. A page's tree is the one that a browser builds, as it is for CSS selectors."""

import html
import re
from collections.abc import Callable, Container, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any, Self, TypeVar

import parsel
from lxml import etree
from lxml.html import HtmlComment, HtmlElement
from selectolax.lexbor import LexborHTMLParser, LexborNode

from ..core.errors import SelectorError

T = TypeVar("T")
Element = Any  # lxml has no types.

_NAMESPACES = {"re": "http://exslt.org/regular-expressions"}
_LITERAL = re.compile(r"""'[^']*'|"[^"]*\"""")
_FUNCTION = re.compile(r"(?<![\w:.-])(?!(?:and|or|div|mod)\b)([a-zA-Z][\w-]*(?::[\w-]+)?)\s*\(")
_ROW = re.compile(r"(?:^|(?<=[^/]/))tr(?![\w:-])")
_ANYWHERE = re.compile(r"(^[\w-]*[(\s]*|\|\s*)//")
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_NOT_A_NAME = re.compile(r"[^\w:@.-]")
_REFERENCE = re.compile(
    r"<!\[CDATA\[.*?(?:\]\]>|\Z)|(&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[\da-fA-F]+);)(?:\w+;)?)", re.DOTALL
)
_IN_HEAD = frozenset({"head", "title", "meta", "link", "base", "script", "style", "noscript"})
_NEWER_THAN_LXML = "template", "source", "track", "wbr", "embed", "keygen"


def _html_parser() -> Any:
    parser = etree.HTMLParser(huge_tree=True, encoding="utf-8", collect_ids=False)
    parser.set_element_class_lookup(etree.ElementDefaultClassLookup(HtmlElement, HtmlComment))
    return parser


class Mirror:
    """A copy of a Lexbor tree, which knows the node that each of its elements stands for."""

    def __init__(self, tree: LexborHTMLParser) -> None:
        assert tree.root is not None
        make = _html_parser().makeelement
        self.root = make("html", _copy(tree.root, make("html")).attrib)
        self.nodes: dict[Element, LexborNode] = {self.root: tree.root}
        unfilled = [(self.root, tree.root)]
        while unfilled:
            (parent, node), last = unfilled.pop(), None
            for child in node.iter(include_text=True):
                if child.is_text_node:
                    _append_text(parent, last, child.text_content or "")
                elif child.is_element_node:
                    self.nodes[last := _copy(child, parent)] = child
                    unfilled.append((last, child))
                elif child.is_comment_node:
                    parent.append(last := etree.Comment())
                    last.text = _NOT_XML.sub(" ", (child.html or "")[4:-3])

    @cached_property
    def elements(self) -> dict[int, Element]:
        """By the `mem_id` of their nodes."""
        return {node.mem_id: element for element, node in self.nodes.items()}


def _copy(node: LexborNode, parent: Element) -> Element:
    tag, attributes = node.tag or "", {name.lower(): value or "" for name, value in node.attributes.items()}
    try:
        return etree.SubElement(parent, tag.lower(), attributes)
    except ValueError:
        allowed = {_NOT_A_NAME.sub("_", name): _NOT_XML.sub(" ", value) for name, value in attributes.items()}
        return etree.SubElement(parent, _NOT_A_NAME.sub("_", tag), allowed)


def _append_text(parent: Element, last: Element, text: str) -> None:
    try:
        if last is None:
            parent.text = (parent.text or "") + text
        else:
            last.tail = (last.tail or "") + text
    except ValueError:
        _append_text(parent, last, _NOT_XML.sub(" ", text))


def well_formed(markup: str | bytes) -> Element | None:
    """lxml's own tree, which takes a third of a mirror's time. None if a browser's is likely to differ."""
    parser = _html_parser()
    root = etree.fromstring(markup.encode() if isinstance(markup, str) else markup, parser)
    if (
        root is None
        or parser.error_log
        or [child.tag for child in root.iterchildren("*")] != ["head", "body"]
    ):
        return None
    goes_on = next(root.itersiblings("*"), None) is not None or (root.find("body").tail or "").strip()
    if goes_on or not _IN_HEAD.issuperset(element.tag for element in root.find("head").iter("*")):
        return None
    for element in root.iter("table", *_NEWER_THAN_LXML):
        if element.tag != "table" or element.find("tr") is not None:
            return None
    starts = ((element.text or "")[:1] for element in root.iter("pre", "textarea"))
    return None if "\n" in starts else root  # A browser drops that line break.


def xml_root(text: str, keeps_default_namespace: bool) -> Element:
    """Real feeds have a bare & or HTML's entities, which a lenient parser would silently drop."""
    text = _REFERENCE.sub(lambda match: html.escape(html.unescape(match[1])) if match[1] else match[0], text)
    root = parsel.Selector(text or " ", type="xml").root
    if not keeps_default_namespace:
        for element in root.iter("*"):
            if element.prefix is None:
                element.tag = element.tag.rpartition("}")[2]
    return root


def prefixes(root: Element) -> dict[str, str]:
    """Those that the document declares, anywhere."""
    return {prefix: uri for _, (prefix, uri) in etree.iterwalk(root, events=["start-ns"]) if prefix}


def relative(query: str) -> str:
    """Inside a node, `//b` is meant to find that node's own."""
    return _ANYWHERE.sub(r"\1.//", query)


def evaluate(query: str, context: Element, namespaces: Mapping[str, str]) -> list[Any]:
    """Elements and strings. A string that is an attribute's value has its name as `attrname`."""
    declared = tuple(namespaces.items())
    try:
        found = _with_implied_tbody(lambda spelling: _compiled(spelling, declared)(context), query)
    except (etree.XPathError, re.error) as error:
        raise _invalid(query, error) from None
    if isinstance(found, bool | float):
        return [str(found).lower().removesuffix(".0")]
    return found if isinstance(found, list) else [found]


def check(query: str) -> None:
    """lxml itself would notice an unknown name only on a page where that step is reached."""
    page = etree.Element("html")
    evaluate(query, page, {})
    for name in re.findall(r"\$\w+|(?<![\w:-])[\w-]+:[\w-]+(?![\w-]|\s*\()", _LITERAL.sub("", query)):
        try:
            page.xpath(name)
        except etree.XPathError as error:
            raise _invalid(query, error) from None


@lru_cache(256)
def _compiled(query: str, namespaces: tuple[tuple[str, str], ...]) -> Any:
    for name in _FUNCTION.findall(_LITERAL.sub("", query)):
        try:
            etree.Element("html").xpath(f"{name}()", namespaces=_NAMESPACES)
        except (etree.XPathError, TypeError, ValueError) as error:
            if "Unregistered" in str(error):
                raise _invalid(query, f"XPath 1.0 has no function {name}()") from None
    try:
        return etree.XPath(query, namespaces=_NAMESPACES | dict(namespaces))
    except ValueError as error:
        raise _invalid(query, error) from None


def _with_implied_tbody(find: Callable[[str], T], query: str) -> T:
    """A browser puts rows in a tbody, which whoever has read the page's source has not seen."""
    found = find(query)
    return found if found or (longer := _ROW.sub("tbody/tr", query)) == query else find(longer)


def _invalid(query: str, cause: object) -> SelectorError:
    return SelectorError(f"{query!r} is not valid XPath: {cause}")


def pieces(element: Element, skipped: Container[str], marks: Mapping[str, str]) -> Iterator[str]:
    """Its text, with each element that is in `marks` set off by its mark."""
    yield element.text or ""
    if not len(element):
        return
    walk = etree.iterwalk(element, events=("start", "end", "comment", "pi"))
    for event, inner in walk:
        if inner is element:
            continue
        if event != "start":
            yield ("" if inner.tag == "br" else marks.get(inner.tag, "")) + (inner.tail or "")
        elif inner.tag in skipped:
            walk.skip_subtree()
        else:
            yield marks.get(inner.tag, "") + (inner.text or "")


class Selector(parsel.Selector):
    __slots__ = ()

    def xpath(
        self, query: str, namespaces: Mapping[str, str] | None = None, **kwargs: Any
    ) -> parsel.SelectorList[Self]:
        find = super().xpath
        try:
            return _with_implied_tbody(lambda spelling: find(spelling, namespaces, **kwargs), query)
        except ValueError as error:
            raise _invalid(query, error.__context__ or error) from None
