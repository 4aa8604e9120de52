"""Reducing a tree to what a browser would show of it."""

from selectolax.lexbor import LexborHTMLParser, LexborNode

from ..fields import NEVER_TEXT
from .nodes import children, outermost, rename, size

_HIDDEN = '[hidden], [style*="display:none"], [style*="display: none"]'
_SHOWN_ON_DEMAND = "pre, [role=tabpanel], [hidden=until-found]"
_SHADOW_ROOTS = "template[shadowrootmode=open i], template[shadowrootmode=closed i]"
_LONGER_THAN_A_NOTICE = 200


def attach_shadow_roots(tree: LexborHTMLParser) -> None:
    """Put each declarative shadow root's nodes into its host, and the host's children into their slots."""
    templates = tree.css(_SHADOW_ROOTS)
    for template in templates:  # The list grows as the nested ones are found.
        if (host := template.parent) is None:
            continue
        for root in template.template_fragments()[:1]:
            templates += root.css(_SHADOW_ROOTS)
            _fill_slots(root, [child for child in children(host) if child.mem_id != template.mem_id])
            for child in children(root):
                template.insert_before(child, move=True)


def _fill_slots(root: LexborNode, contents: list[LexborNode]) -> None:
    by_name: dict[str, list[LexborNode]] = {}
    for node in contents:
        by_name.setdefault((node.is_element_node and node.attributes.get("slot")) or "", []).append(node)
    for slot in root.css("slot"):
        assigned = by_name.pop(slot.attributes.get("name") or "", [])
        if any(node.is_element_node or size(node) for node in assigned):
            for fallback in children(slot):
                fallback.decompose(recursive=False)
            for node in assigned:
                slot.insert_child(node, move=True)


def drop_what_is_not_text(tree: LexborHTMLParser) -> None:
    tree.strip_tags([tag for tag in NEVER_TEXT if tag != "noscript"], recursive=True)
    if (body := tree.body) is None:
        return
    fallbacks = outermost(body.css("noscript"))
    whole = size(body) if fallbacks else 0
    for node in fallbacks:
        # Some forums put the whole page here, for readers that run no scripts.
        if size(node) > max(whole // 2, _LONGER_THAN_A_NOTICE):
            rename(node, "div")
        else:
            _lend_image(node)
    tree.strip_tags(["noscript"], recursive=True)


def _lend_image(noscript: LexborNode) -> None:
    """A lazy image is often followed by a plain one, which has the real source."""
    lazy = noscript.prev
    if lazy is not None and lazy.is_empty_text_node:
        lazy = lazy.prev
    if lazy is not None and lazy.tag == "img" and (plain := noscript.css_first("img[src]")):
        lazy.attrs["src"] = plain.attributes["src"] or ""


def drop_hidden(body: LexborNode) -> None:
    """Tabs and folded code stay, as does a page that is hidden until a script has run."""
    hidden = body.css(_HIDDEN)
    whole = size(body) if hidden else 0
    for node in hidden:
        if node.tag == "body" or node.css_first(_SHOWN_ON_DEMAND) or size(node) > whole // 2:
            for name in {"hidden", "style"} & node.attributes.keys():
                del node.attrs[name]
        else:
            node.decompose(recursive=False)
