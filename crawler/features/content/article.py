"""Finding the article in a page's tree.

trafilatura says which text is the article. The content is still made from the page's own tree, since
trafilatura's output loses code, tables and images.
"""

import re
import warnings
from collections import Counter
from dataclasses import dataclass, field
from unicodedata import normalize

from selectolax.lexbor import LexborNode

from .nodes import BOXES, FLOW, ancestors, ids

_NOT_A_WORD = re.compile(r"\W+")
_DISTINCTIVE = 25  # Fewer characters could be in the article by chance.
_SENTENCE = 50


@dataclass(slots=True)
class _Block:
    node: LexborNode
    parts: list[str] = field(default_factory=list)
    """The text that is in it, and in no block below it."""
    linked: int = 0
    """How many of those characters are in links."""


class Article:
    def __init__(self, root: LexborNode) -> None:
        self._holders: set[int] = set()
        self._prose: Counter[int] = Counter()
        lines = dict.fromkeys(filter(None, map(_key, _extract(root))))
        text = "".join(lines)
        for block in _blocks(root):
            if found := _found(block.parts, lines, text):
                holders = ids([block.node, *ancestors(block.node)])
                self._holders.update(holders)
                if (prose := found - block.linked) >= _SENTENCE:
                    self._prose.update(dict.fromkeys(holders, prose))

    def is_in(self, node: LexborNode) -> bool:
        """Whether any of the article is in the element."""
        return node.mem_id in self._holders

    def prose_in(self, node: LexborNode) -> int:
        """How many characters of the article's sentences are in the element."""
        return self._prose[node.mem_id]


def _extract(root: LexborNode) -> list[str]:
    with warnings.catch_warnings(action="ignore"):  # It warns of extras that only its own downloads need.
        import trafilatura  # Slow to load, and most pages do not need it.

    page = f"<html><body>{root.inner_html if root.tag == 'body' else root.html}</body></html>"
    try:
        return (trafilatura.extract(page, fast=True, include_comments=False) or "").splitlines()
    except RecursionError:
        return []


def _key(text: str) -> str:
    return _NOT_A_WORD.sub("", normalize("NFC", text))


def _blocks(root: LexborNode) -> list[_Block]:
    blocks = [_Block(root)]
    waiting = [(root, blocks[0], False)]
    while waiting:
        node, block, is_linked = waiting.pop()
        if (text := node.text_content) is not None:
            block.parts.append(key := _key(text))
            block.linked += len(key) * is_linked
            continue
        if (tag := node.tag) in BOXES or tag in FLOW:
            blocks.append(block := _Block(node))
        inner = list(node.iter(include_text=True, skip_empty=True))
        waiting += [(child, block, is_linked or tag == "a") for child in reversed(inner)]
    return [block for block in blocks if block.parts]


def _found(parts: list[str], lines: dict[str, None], text: str) -> int:
    """How many of a block's characters are in the article."""
    whole = "".join(parts)
    if whole in lines or (len(whole) >= _DISTINCTIVE and whole in text):
        return len(whole)
    return sum(len(part) for part in parts if len(parts) > 1 and len(part) >= _DISTINCTIVE and part in text)
