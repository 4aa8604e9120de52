"""What a page says about itself, and the links that are not `a` elements."""

import re
from dataclasses import dataclass, field

from selectolax.lexbor import LexborHTMLParser, LexborNode

from ..policy import urls

MAX_TEXT = 2000
_LINKING = ("frame", "src"), ("iframe", "src"), ("area", "href")
_REFRESH = re.compile(
    r"""\s*[\d.]+[\s;,]+(?:url\s*=\s*)?(?:"([^"]*)|'([^']*)|(.*))""", re.IGNORECASE | re.DOTALL
)


@dataclass(slots=True)
class Head:
    base: str
    title: str | None = None
    description: str | None = None
    canonical: str | None = None
    language: str | None = None
    robots: list[str] = field(default_factory=list)
    hrefs: list[str] = field(default_factory=list)
    unfollowed: list[str] = field(default_factory=list)


def read_head(tree: LexborHTMLParser, url: str, token: str) -> Head:
    """Not just from <head>: an image inside <noscript> there moves every later tag into the body."""
    head = Head(base=url)
    for node in tree.tags("meta"):
        _read_meta(head, node.attributes, token)
    for node in tree.tags("link"):
        if head.canonical is None and "canonical" in (node.attrs.get("rel") or "").lower().split():
            head.canonical = node.attrs.get("href")
    for node in tree.tags("title"):
        if head.title is None and not _in_svg(node):
            head.title = _line(node.text())
    for node in tree.tags("base"):
        if "href" in node.attrs:
            head.base = _base(url, node.attrs["href"] or "")
            break
    for tag, name in _LINKING:
        for node in tree.tags(tag):
            if target := node.attrs.get(name):
                is_nofollow = "nofollow" in (node.attrs.get("rel") or "").lower()
                (head.unfollowed if is_nofollow else head.hrefs).append(target)
    root = tree.root.attributes if tree.root else {}
    head.language = _line(root.get("lang") or root.get("xml:lang") or "")
    return head


def _read_meta(head: Head, attributes: dict[str, str | None], token: str) -> None:
    name, value = (attributes.get("name") or "").strip().lower(), attributes.get("content") or ""
    if name == "description":
        head.description = head.description or _line(value)
    elif name in ("robots", token):
        head.robots.append(value)
    elif (attributes.get("http-equiv") or "").strip().lower() == "refresh":
        match = _REFRESH.match(value)
        if match and (href := match[1] or match[2] or match[3]):
            head.hrefs.append(href)


def _base(url: str, href: str) -> str:
    try:
        return urls.resolve(url, href) or url
    except ValueError:
        return url


def _in_svg(node: LexborNode) -> bool:
    ancestor = node.parent
    while ancestor is not None and ancestor.tag not in ("svg", "head"):
        ancestor = ancestor.parent
    return ancestor is not None and ancestor.tag == "svg"


def _line(text: str) -> str | None:
    return " ".join(text.split())[:MAX_TEXT] or None
