"""The text that a reader sees on a page, and the page's main part."""

from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

SHELL_TEXT = 200
"""A page with scripts and fewer characters of text than this may be an app shell."""
_NOT_SHOWN = frozenset({"script", "style", "noscript", "template", "svg", "-comment"})
_UNSEEN = ["script", "style", "noscript", "template", "svg", "select", "button"]
_BOILERPLATE = (
    "nav, [role=navigation], [role=search], [role=banner], [role=contentinfo], [role=complementary], "
    ":is(aside, footer):not(article *), body > header"
)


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


def main_parts(body: LexborNode) -> list[LexborNode]:
    """Copies of what the page marks as its main part, or else of its body, without the boilerplate."""
    marked = body.css("main:not(main *, [role=main] *), [role=main]:not(main, main *, [role=main] *)")
    parts = [node.clone() for node in marked or [body]]
    for part in parts:
        part.strip_tags(_UNSEEN, recursive=True)
        for node in reversed(list(dict.fromkeys(part.css(_BOILERPLATE)))):
            if node.mem_id != part.mem_id:
                node.decompose()
    return parts
