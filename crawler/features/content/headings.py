"""Headings, the anchors that lead to them, and an API's signatures, which are headings in all but name."""

from itertools import islice

from selectolax.lexbor import LexborNode

from .nodes import HEADINGS, ancestors, below, children, drop, element, neighbour, rename, size, words

ANCHOR = "data-anchor"
_PERMALINKS = "a.headerlink, a.id_link, a.hash-link, a.header-anchor"
_PERMALINK_SIGNS = frozenset("¶§#◆🔗↩\ufe0e\ufe0f\u200b ")
_TERMS = "dt:is(.sig, [id]):not(li *, td *, blockquote *)"
_WRAPPERS = 5


def tidy_headings(body: LexborNode) -> None:
    _promote_signatures(body)
    headings = body.css(HEADINGS)
    # Of elements that share an id, a browser goes to the first.
    first = {_name(node): node.mem_id for node in reversed(body.css("[id], a[name]") if headings else [])}
    for heading in headings:
        names = (_name(node) for node in _targets(heading) if first.get(_name(node)) == node.mem_id)
        heading.attrs[ANCHOR] = next(filter(None, names), "")
    drop(body, f"{_PERMALINKS}, summary.hideme")
    for link in body.css("a[href^='#']"):
        if set(words(link)) <= _PERMALINK_SIGNS and not link.css_first("img"):
            link.decompose(recursive=False)
    for heading in headings:
        for link in heading.css("a[href^='#']"):
            del link.attrs["href"]
        for button in heading.css("button"):
            if size(button) < size(heading) and "aria-expanded" not in button.attributes:
                button.decompose(recursive=False)


def _name(node: LexborNode) -> str | None:
    return node.id or (node.attrs.get("name") if node.tag == "a" else None)


def _targets(heading: LexborNode) -> list[LexborNode]:
    """The elements whose anchor would bring a reader to the heading, the likeliest first."""
    opened: list[LexborNode] = []
    before: list[LexborNode] = []
    for node in (heading, *islice(ancestors(heading), _WRAPPERS)):
        while (other := node.prev) is not None and not size(other) and len(before) < _WRAPPERS:
            before.append(node := other)
        parent = node.parent
        if parent is None or parent.tag in ("main", "body") or (other and parent.tag != "section"):
            break
        if (leader := parent.css_first(HEADINGS)) is None or leader.mem_id != heading.mem_id:
            break
        opened.append(parent)
    sections = [node for node in opened if node.tag == "section"]
    anchors = [node for node in before if node.tag in ("a", "span")]
    return [
        heading,
        *sections[:1],
        *below(heading, "[id], a[name]"),
        *anchors,
        *opened * (heading.tag != "h1"),
    ]


def _promote_signatures(body: LexborNode) -> None:
    """A term that is code, and can be linked to, opens a section one level below the one that it is in."""
    if not body.css_first(_TERMS):
        return
    level = 1
    for node in below(body, f"{HEADINGS}, {_TERMS}"):
        if node.tag != "dt":
            level = int((node.tag or "")[1])
        elif (is_signature := "sig" in (node.attrs.get("class") or "").split()) or node.css_first("code"):
            depth = sum(holder.tag == "dl" for holder in ancestors(node))
            _promote(node, min(level + max(depth, 1), 6), is_signature or bool(node.css_first(".descname")))


def _promote(term: LexborNode, level: int, is_code: bool) -> None:
    """Overloads share one description, so they share its heading too."""
    before = neighbour(term, "prev")
    promoted = rename(term, f"h{level}" if before is None or before.tag == "dd" else "p")
    if is_code:
        drop(promoted, f"{_PERMALINKS}, .viewcode-link")
        text = words(promoted)
        for child in children(promoted):
            child.decompose(recursive=False)
        promoted.insert_child(element(promoted, "code", text), move=True)
