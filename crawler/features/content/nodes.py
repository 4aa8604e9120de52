"""Measuring and moving the nodes of a tree."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Literal

from selectolax.lexbor import LexborNode

HEADINGS = "h1, h2, h3, h4, h5, h6"
FLOW = frozenset([*HEADINGS.split(", "), "p", "pre", "blockquote", "ul", "ol", "dl", "table"])
"""The blocks that running text is made of."""
CODE = ("code", "pre", "kbd", "samp")
BOXES = {
    *("body", "main", "article", "section", "aside", "header", "footer", "nav", "div", "form", "center"),
    *("details", "summary", "address", "figure", "figcaption", "caption", "li", "dt", "dd", "td", "th"),
}
_MANY_SIBLINGS = 24


def size(node: LexborNode) -> int:
    """The number of characters in its text."""
    return len(node.text(strip=True))


def prose_size(node: LexborNode) -> int:
    """The number of characters that are outside links."""
    return size(node) - sum(map(size, node.css("a[href]")))


def ancestors(node: LexborNode) -> Iterator[LexborNode]:
    """The nearest comes first."""
    parent = node.parent
    while parent is not None:
        yield parent
        parent = parent.parent


def is_inside(node: LexborNode, *tags: str) -> bool:
    return any(ancestor.tag in tags for ancestor in ancestors(node))


def outermost(nodes: Iterable[LexborNode]) -> list[LexborNode]:
    """Those that are inside none of the others. They must come in the document's order."""
    kept: dict[int, LexborNode] = {}
    for node in nodes:
        if not any(ancestor.mem_id in kept for ancestor in ancestors(node)):
            kept[node.mem_id] = node
    return list(kept.values())


def below(node: LexborNode, selector: str) -> list[LexborNode]:
    """Each match once, and never the node itself, which `css` would include."""
    return list({match.mem_id: match for match in node.css(selector) if match.mem_id != node.mem_id}.values())


def ids(nodes: Iterable[LexborNode]) -> set[int]:
    """Nodes are told apart by these, since `==` compares their HTML."""
    return {node.mem_id for node in nodes}


def names(node: LexborNode) -> str:
    """What its author calls it."""
    return f"{node.attrs.get('class') or ''} {node.id or ''}".lower()


def shape(node: LexborNode) -> tuple[str | None, str]:
    """What the entries of one list have in common. Later classes tend to tell them apart."""
    first_class = (node.attrs.get("class") or "").strip().partition(" ")[0]
    return node.tag, first_class.rstrip("0123456789")


def children(node: LexborNode) -> list[LexborNode]:
    return list(node.iter(include_text=True))


def elements(node: LexborNode) -> list[LexborNode]:
    """Its children, without text and comments."""
    return [child for child in node.iter() if child.is_element_node]


def rows(table: LexborNode) -> list[LexborNode]:
    """Its own, and not those of a table in it."""
    return [row for group in table.iter() for row in group.iter() if row.tag == "tr"]


def neighbour(node: LexborNode, side: Literal["prev", "next"]) -> LexborNode | None:
    """The node beside it, past any white space and comments."""
    other: LexborNode | None = getattr(node, side)
    while other is not None and (other.is_empty_text_node or other.is_comment_node):
        other = getattr(other, side)
    return other


def siblings(node: LexborNode) -> list[LexborNode] | None:
    """None if there are many, since a walk over them all for each of them would take quadratic time."""
    found = list(islice(node.parent.iter(include_text=True), _MANY_SIBLINGS)) if node.parent else []
    return None if len(found) == _MANY_SIBLINGS else [other for other in found if other.mem_id != node.mem_id]


def is_alone(node: LexborNode) -> bool:
    """Whether it has all the text of its parent."""
    return (others := siblings(node)) is not None and not any(map(size, others))


def rename(node: LexborNode, tag: str) -> LexborNode:
    """Put an element with this tag, and the same children and id, in the node's place."""
    renamed = element(node, tag, *children(node))
    if node.id:
        renamed.attrs["id"] = node.id
    node.replace_with(renamed, move=True)
    return renamed


def element(near: LexborNode, tag: str, *inner: LexborNode | str) -> LexborNode:
    """A new element in the same tree. The nodes are moved into it."""
    made = near.parser.create_node(tag)
    for child in inner:
        made.insert_child(child, move=True)
    return made


def wrap(node: LexborNode) -> LexborNode:
    """Put a div around it, unless it is the whole page."""
    if node.tag in ("html", "body"):
        return node
    node.insert_before(wrapper := element(node, "div"), move=True)
    wrapper.insert_child(node, move=True)
    return wrapper


def prepend(node: LexborNode, child: LexborNode) -> None:
    if (first := node.first_child) is None:
        node.insert_child(child, move=True)
    elif first.mem_id != child.mem_id:
        first.insert_before(child, move=True)


def drop(root: LexborNode, selector: str) -> None:
    for node in below(root, selector):
        node.decompose(recursive=False)


def words(node: LexborNode) -> str:
    """Its text on one line."""
    return " ".join(node.text().split())


def label(near: LexborNode, text: str) -> LexborNode:
    """A paragraph in bold, which names what follows it."""
    return element(near, "p", element(near, "strong", text))


def texts(root: LexborNode) -> Iterator[LexborNode]:
    """The text nodes that are outside code. Each may be replaced."""
    parents = [root]
    while parents:
        if (parent := parents.pop()).tag not in CODE:
            for node in children(parent):
                if node.is_text_node:
                    yield node
                else:
                    parents.append(node)
