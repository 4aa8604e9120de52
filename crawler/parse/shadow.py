"""Shadow roots, put where a browser shows them, so that selectors and the page's text reach into them."""

from collections.abc import Sequence

from selectolax.lexbor import LexborHTMLParser, LexborNode

Trees = Sequence[LexborHTMLParser]
"""A page as it is shown. If it has shadow roots, the page as it was written comes second."""

_ROOTS = "template[shadowrootmode=open i], template[shadowrootmode=closed i]"


def flatten(tree: LexborHTMLParser) -> Trees:
    """Move each declarative shadow root's nodes into its host, and the host's children into their slots."""
    if not (templates := tree.css(_ROOTS)):
        return [tree]
    written = tree.clone()
    for template in templates:  # The list grows as the nested ones are found.
        if (host := template.parent) is None:
            continue
        for root in template.template_fragments()[:1]:
            templates += root.css(_ROOTS)
            _fill_slots(root, [child for child in _children(host) if child.mem_id != template.mem_id])
            for child in _children(root):
                template.insert_before(child, move=True)
        template.decompose(recursive=False)
    return [tree, written]


def tree_for(trees: Trees, selector: str) -> LexborHTMLParser:
    """A slot comes between a host and its child, so `x-card > img` matches only the page as written."""
    if len(trees) == 1:
        return trees[0]
    return next((tree for tree in trees if tree.css_first(selector)), trees[0])


def select(trees: Trees, selector: str) -> list[LexborNode]:
    """Each match once, in the page's order."""
    return list(dict.fromkeys(tree_for(trees, selector).css(selector)))


def _children(node: LexborNode) -> list[LexborNode]:
    return list(node.iter(include_text=True))


def _fill_slots(root: LexborNode, contents: list[LexborNode]) -> None:
    by_name: dict[str, list[LexborNode]] = {}
    for node in contents:
        by_name.setdefault((node.is_element_node and node.attributes.get("slot")) or "", []).append(node)
    for slot in root.css("slot"):
        assigned = by_name.pop(slot.attributes.get("name") or "", [])
        if any(node.is_element_node or node.text(strip=True) for node in assigned):
            for fallback in _children(slot):
                fallback.decompose(recursive=False)
            for node in assigned:
                slot.insert_child(node, move=True)
