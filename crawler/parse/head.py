"""What a page says about itself, the links that are not `a` elements, and the trees nested in it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import takewhile

from selectolax.lexbor import LexborHTMLParser, LexborNode

from ..core.robots import SEARCH_ENGINES
from . import links
from .resolving import base_url

MAX_TEXT = 2000
_IN_ANY_TREE = "frame, iframe, area, template"
_IN_THE_PAGE = f"meta, link, title, base, {_IN_ANY_TREE}"
_OF_A_HEAD = {"base", "link", "meta", "noscript", "script", "style", "template", "title", "-comment"}


@dataclass(slots=True)
class Head:
    base: str | None = None
    title: str | None = None
    description: str | None = None
    og_description: str | None = None
    language: str | None = None
    robots: list[str] = field(default_factory=list)
    hrefs: links.Hrefs = field(default_factory=links.Hrefs)
    shadow_roots: list[LexborNode] = field(default_factory=list)
    srcdocs: list[str] = field(default_factory=list)
    """The markup of the iframes that are written inline."""


def read_head(tree: LexborHTMLParser, url: str, token: str) -> Head:
    """Not just from <head>: an image inside <noscript> there moves every later tag into the body."""
    head = Head()
    for node in tree.css(_IN_THE_PAGE):
        tag, attributes = node.tag, node.attributes
        if tag == "link":
            head.hrefs.add_related(attributes.get("href"), attributes)
        elif tag == "meta":
            _read_meta(head, attributes, token)
        elif tag == "title":
            if head.title is None and not links.in_svg(node):
                head.title = _line(node.text())
        elif tag == "base":
            if head.base is None and "href" in attributes:
                head.base = base_url(url, attributes["href"] or "")
        else:
            _read_nesting(head, node)
    for shadow_root in head.shadow_roots:  # The list grows as the nested ones are found.
        for node in shadow_root.css(_IN_ANY_TREE):
            _read_nesting(head, node)
    root = tree.root.attributes if tree.root else {}
    head.language = _line(root.get("lang") or root.get("xml:lang") or "")
    return head


def links_in_head(tree: LexborHTMLParser) -> links.Hrefs:
    """Search engines take a canonical URL or a translation only from <head>."""
    nodes = list(tree.head.iter()) if tree.head else []
    # An image or a frame inside <noscript> ends the head only for a parser that runs no scripts.
    if tree.body and next((node.tag for node in reversed(nodes) if node.is_element_node), None) == "noscript":
        nodes += takewhile(
            lambda node: node.tag in _OF_A_HEAD or node.tag in ("img", "iframe"), tree.body.iter()
        )
    hrefs = links.Hrefs()
    for node in nodes:
        if node.tag == "link":
            hrefs.add_related(node.attributes.get("href"), node.attributes)
    return hrefs


def _read_meta(head: Head, attributes: Mapping[str, str | None], token: str) -> None:
    name, value = (attributes.get("name") or "").strip().lower(), attributes.get("content") or ""
    if name == "description":
        head.description = head.description or _line(value)
    elif "og:description" in (name, attributes.get("property")):
        head.og_description = head.og_description or _line(value)
    elif name == "robots":
        head.robots.append(value)
    elif name == token or name in SEARCH_ENGINES:
        head.robots.append(f"{name}: {value}")  # As X-Robots-Tag addresses one crawler.
    elif (attributes.get("http-equiv") or "").strip().lower() == "refresh":
        head.hrefs.add(links.refresh_target(value), {})


def _read_nesting(head: Head, node: LexborNode) -> None:
    """A frame, an area of an image map, or a template. Only a template that is a shadow root is shown."""
    attributes = node.attributes
    if node.tag != "template":
        head.hrefs.add(attributes.get(links.ATTRIBUTES[node.tag or ""][0]), attributes)
        if node.tag == "iframe" and (srcdoc := attributes.get("srcdoc")):
            head.srcdocs.append(srcdoc)
    elif (attributes.get("shadowrootmode") or "").lower() in ("open", "closed"):
        head.shadow_roots += node.template_fragments()[:1]


def _line(text: str) -> str | None:
    return " ".join(text.split())[:MAX_TEXT] or None
