"""Putting together a page that React has streamed, as its inline scripts would in a browser.

React sends a fallback for each part that is not ready. The part follows later, hidden, with a call that names
it and its place. The calls and the comments that mark a boundary are those of React 18 and 19.
"""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

_CALL = re.compile(r'\$R([CRS])\("([^"]+)",\s*"([^"]+)"')
_OPENS, _CLOSES = ("$", "$?", "$~", "$!", "&"), ("/$", "/&")


def is_streamed(body: bytes) -> bool:
    return b"$" in body and b"<!--$?--><template" in body  # The search for one byte is many times faster.


def assemble(tree: LexborHTMLParser) -> None:
    calls = [call for script in tree.tags("script") for call in _CALL.findall(script.text())]
    by_id = {node.id: node for node in tree.css("[id]")} if calls else {}
    for function, first, second in calls:
        place_id, part_id = (second, first) if function == "S" else (first, second)
        place, part = by_id.pop(place_id, None), by_id.pop(part_id, None)
        if place is None or part is None or place.tag != "template" or _contains(part, place):
            continue
        if function != "S":  # $RS fills a gap within a part, which has no fallback.
            _drop_fallback(place)
        for child in list(part.iter(include_text=True)):
            place.insert_before(child, move=True)
        place.decompose(recursive=False)
        _wrapper(part).decompose(recursive=False)


def _contains(outer: LexborNode, node: LexborNode | None) -> bool:
    while node is not None and node.mem_id != outer.mem_id:
        node = node.parent
    return node is not None


def _drop_fallback(place: LexborNode) -> None:
    """It runs to the comment that closes the boundary, and may have boundaries of its own."""
    depth = 0
    while (node := place.next) is not None:
        if node.is_comment_node:
            depth += (node.comment_content in _OPENS) - (node.comment_content in _CLOSES)
        if depth < 0:
            break
        node.decompose(recursive=False)


def _wrapper(part: LexborNode) -> LexborNode:
    """Rows and cells arrive in a hidden table of their own."""
    node = part
    while node.tag in ("tr", "tbody", "colgroup") and node.parent is not None:
        node = node.parent
    return node if "hidden" in node.attributes else part
