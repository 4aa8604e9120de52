"""What a page's scripts mean for rendering: whether it has any, and whether it is empty without them."""

import re
from collections.abc import Iterator
from zlib import crc32

from selectolax.lexbor import LexborHTMLParser, LexborNode

SHELL_TEXT = 200
"""A page with scripts and fewer characters of text than this is an empty shell."""
_NOT_SHOWN = frozenset({"script", "style", "noscript", "template", "svg", "-comment"})
_RUNS = re.compile(
    r"\s*(module|(text|application)/(x-)?(java|ecma)script.*|text/(babel|jsx))?\s*", re.IGNORECASE
)
_ACTIONS = re.compile(r"innerHTML|insertAdjacent|append|document\.write|fetch\(|XMLHttp|ajax|location\b")
_READ_OF_INLINE = 10_000
_DIGITS = re.compile(r"\d+")


def signature(tree: LexborHTMLParser) -> int:
    """The same for pages that load the same scripts, and 0 for a page with none."""
    sources: set[str] = set()
    for node in tree.tags("script"):
        attributes = node.attributes
        if _RUNS.fullmatch(attributes.get("type") or ""):
            sources.add((attributes.get("src") or "").partition("?")[0].rpartition("/")[2])
            # An inline script may differ on each page by its data, so it is known only by what it does.
            sources.update(_ACTIONS.findall(node.text(), 0, _READ_OF_INLINE))
    if tree.body and "onload" in tree.body.attrs:
        sources.add("")
    return crc32(_DIGITS.sub("0", " ".join(sorted(sources))).encode(errors="replace")) + 1 if sources else 0


def has_little_text(tree: LexborHTMLParser, shadow_roots: list[LexborNode]) -> bool:
    characters = 0
    for text in _texts(tree, shadow_roots):
        if (characters := characters + len(" ".join(text.split()))) >= SHELL_TEXT:
            return False
    return True


def words(tree: LexborHTMLParser, shadow_roots: list[LexborNode]) -> str:
    """Each word that a reader sees, once."""
    return " ".join({word for text in _texts(tree, shadow_roots) for word in text.split()})


def _texts(tree: LexborHTMLParser, shadow_roots: list[LexborNode]) -> Iterator[str]:
    levels = [root.iter(include_text=True) for root in (*shadow_roots, tree.body) if root is not None]
    while levels:
        if (node := next(levels[-1], None)) is None:
            levels.pop()
        elif node.is_text_node:
            yield node.text_content or ""
        elif node.tag not in _NOT_SHOWN:
            levels.append(node.iter(include_text=True))
