"""Reducing a tree to what a browser would show of it."""

from selectolax.lexbor import LexborHTMLParser, LexborNode

from ...parse.selectors import NEVER_TEXT
from .nodes import neighbour, outermost, rename, size

_HIDDEN = '[hidden], [style*="display:none"], [style*="display: none"]'
_SHOWN_ON_DEMAND = "pre, [role=tabpanel], [hidden=until-found]"
_LONGER_THAN_A_NOTICE = 200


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
    lazy = neighbour(noscript, "prev")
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
