"""The text that a reader sees on a page."""

from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

SHELL_TEXT = 200
"""A page with scripts and fewer characters of text than this may be an app shell."""
_NOT_SHOWN = frozenset({"script", "style", "noscript", "template", "svg", "-comment"})


def has_little_text(tree: LexborHTMLParser, shadow_roots: list[LexborNode]) -> bool:
    characters = 0
    for text in texts(*shadow_roots, tree.body):
        if (characters := characters + len(" ".join(text.split()))) >= SHELL_TEXT:
            return False
    return True


def texts(*roots: LexborNode | None) -> Iterator[str]:
    levels = [root.iter(include_text=True) for root in roots if root is not None]
    while levels:
        if (node := next(levels[-1], None)) is None:
            levels.pop()
        elif node.is_text_node:
            yield node.text_content or ""
        elif node.tag not in _NOT_SHOWN:
            levels.append(node.iter(include_text=True))
