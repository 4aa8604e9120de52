"""What a page needs in order to be shown."""

import re
from collections.abc import Iterable

from selectolax.lexbor import LexborHTMLParser, LexborNode

from .jobs import Options

_SOURCES = "img, script, source, video, audio, track, embed, input[type=image i]"
RELATIONS = {"stylesheet", "icon", "apple-touch-icon", "preload", "modulepreload", "manifest"}
# In a srcset, a URL may hold commas but not end in one. Its descriptors run up to the next comma.
_CANDIDATE = re.compile(r"[\s,]*(\S*[^\s,])(?:,|[^,]*)")
_IN_CSS = re.compile(
    r"""/\*.*?(?:\*/|\Z)|(?:\burl\(\s*|@import\s*(?=["']))(?:"([^"\n]*)"|'([^'\n]*)'|([^\s"')]+))""",
    re.IGNORECASE | re.DOTALL,
)


def in_page(roots: Iterable[LexborHTMLParser | LexborNode], options: Options) -> list[str]:
    return [href for root in roots for href in _in_tree(root, options)]


def _in_tree(tree: LexborHTMLParser | LexborNode, options: Options) -> list[str]:
    hrefs: list[str | None] = []
    for node in tree.css(_SOURCES):
        attributes = node.attributes
        hrefs += [attributes.get("src"), attributes.get("poster")]
        hrefs += _CANDIDATE.findall(attributes.get("srcset") or "")
    for node in tree.css("link, object, image, use"):
        attributes = node.attributes
        if node.tag != "link" or RELATIONS.intersection((attributes.get("rel") or "").lower().split()):
            hrefs.append(attributes.get("href") or attributes.get("xlink:href") or attributes.get("data"))
    if options.styles:
        for node in tree.css("style, [style]"):
            hrefs += in_css(node.text() if node.tag == "style" else node.attributes["style"] or "")
    return [href for href in hrefs if href and href.strip()[:1] not in ("", "#")]


def in_css(css: str) -> list[str]:
    return [href for groups in _IN_CSS.findall(css) if (href := "".join(groups))[:1] not in ("", "#")]
