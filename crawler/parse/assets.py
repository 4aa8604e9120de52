"""What a page needs in order to be shown."""

import html
import json
import re
from collections.abc import Iterable

from selectolax.lexbor import LexborHTMLParser, LexborNode

from .jobs import Options
from .links import Attributes

_SOURCES = "img, script, source, video, audio, track, embed, input[type=image i]"
RELATIONS = {"stylesheet", "icon", "apple-touch-icon", "mask-icon", "preload", "modulepreload", "manifest"}
RELATIONS |= {"apple-touch-icon-precomposed", "apple-touch-startup-image"}
_BACKGROUNDS = "body[background], table[background], td[background], th[background]"
# No page needs these in order to be shown, but a reader's programs follow them.
_FEEDS = "link[type*='rss+xml'], link[type*='atom+xml'], link[type*='feed+json'], link[type*=opensearch]"
# Where scripts that load an image late keep its URL until then.
_LAZY = ("data-src", "data-lazy-src", "data-original", "data-poster")
_LAZY_SETS = ("data-srcset", "data-lazy-srcset")
# In a srcset, a URL may hold commas but not end in one. Its descriptors run up to the next comma.
_CANDIDATE = re.compile(r"[\s,]*(\S*[^\s,])(?:,|[^,]*)")
_IN_CSS = re.compile(
    r"/\*.*?(?:\*/|\Z)|@namespace[^;]*|"  # Neither names a file.
    r"""(?:\burl\(\s*|@import\s*(?=["']))(?:"([^"\n]*)"|'([^'\n]*)'|((?:\\[\da-f]{1,6}\s?|\\.|[^\s"')\\])++))""",
    re.IGNORECASE | re.DOTALL,
)
_STRING = r"""(?:"[^"\n]*+"|'[^'\n]*+')"""
_FUNCTION = rf"""\((?:{_STRING}|\([^()]*+\)|[^()])*+\)"""
_IMAGE_SET = re.compile(rf"""(?<=image-set\()(?:{_STRING}|{_FUNCTION}|[^()])*+""", re.IGNORECASE)
_IN_IMAGE_SET = re.compile(rf"{_FUNCTION}|({_STRING})")
_CSS_ESCAPE = re.compile(r"\\(?:([\da-f]{1,6})\s?|(.))", re.IGNORECASE)
# A module names another by a URL or a path. Any other name needs an import map.
_MODULE = re.compile(r"\.{0,2}/|https?://")
_IN_SCRIPT = re.compile(
    r"""^[ \t]*(?://[^\n]*|/\*.*?(?:\*/|\Z))"""  # A comment that starts its line is passed over.
    r"""|(?<![\w$.])(?:from|import\s*+\(?)\s*+(["'`])([^"'`\s]++)\1(?!\s*\+)""",
    re.DOTALL | re.MULTILINE,
)


def in_page(roots: Iterable[LexborHTMLParser | LexborNode], options: Options) -> list[str]:
    return [href for root in roots for href in _in_tree(root, options)]


def _in_tree(tree: LexborHTMLParser | LexborNode, options: Options) -> list[str]:
    hrefs: list[str | None] = []
    for node in tree.css(_SOURCES):
        attributes = node.attributes
        hrefs += [attributes.get("src"), attributes.get("poster")]
        hrefs += _CANDIDATE.findall(attributes.get("srcset") or "")
        if node.tag != "script":
            hrefs += _lazy(attributes)
        elif options.modules:
            hrefs += _in_inline_script(node)
    for node in tree.css("link, object, image, use"):
        attributes = node.attributes
        if node.tag != "link" or RELATIONS.intersection((attributes.get("rel") or "").lower().split()):
            hrefs.append(attributes.get("href") or attributes.get("xlink:href") or attributes.get("data"))
            hrefs += _CANDIDATE.findall(attributes.get("imagesrcset") or "")
    for node in tree.css("style, [style]"):
        hrefs += in_css(node.text() if node.tag == "style" else node.attributes["style"] or "")
    hrefs += [node.attributes["background"] for node in tree.css(_BACKGROUNDS)]
    if options.checks_links:
        hrefs += feeds(tree)
    return [href for href in hrefs if href and href.strip()[:1] not in ("", "#")]


def feeds(tree: LexborHTMLParser | LexborNode) -> list[str]:
    return [href for node in tree.css(_FEEDS) if (href := node.attributes.get("href"))]


def embedded_pdfs(roots: Iterable[LexborHTMLParser | LexborNode]) -> list[str]:
    hrefs = []
    for attributes in (node.attributes for root in roots for node in root.css("embed, object")):
        href = attributes.get("src") or attributes.get("data")
        if href and "pdf" in f"{attributes.get('type')} {href}".lower():
            hrefs.append(href)
    return hrefs


def _lazy(attributes: Attributes) -> list[str]:
    hrefs = [href for name in _LAZY if (href := attributes.get(name))]
    hrefs += [href for name in _LAZY_SETS for href in _CANDIDATE.findall(attributes.get(name) or "")]
    return [href for href in hrefs if "{" not in href]  # A template, such as "cat_{width}.jpg".


def _in_inline_script(node: LexborNode) -> list[str]:
    if (node.attributes.get("type") or "").lower() != "importmap":
        return in_script(node.text())
    try:
        targets = json.loads(node.text())["imports"].values()
    except (ValueError, RecursionError, LookupError, TypeError, AttributeError):
        return []
    return [target for target in targets if isinstance(target, str) and not target.endswith("/")]


def in_script(script: str) -> list[str]:
    """The modules that it imports by a fixed name. Only a browser could tell the others."""
    return [name for _, name in _IN_SCRIPT.findall(script) if _MODULE.match(name) and "${" not in name]


def in_css(css: str) -> list[str]:
    if "image-set(" in css.lower():
        css = _IMAGE_SET.sub(_with_urls, css)
    hrefs = (_CSS_ESCAPE.sub(_unescaped, "".join(groups)) for groups in _IN_CSS.findall(css))
    return [href for href in hrefs if href[:1] not in ("", "#")]


def _with_urls(options: re.Match[str]) -> str:
    """In image-set(), a plain string means url(): CSS Images 4, section 2.4. One in type() does not."""
    return _IN_IMAGE_SET.sub(lambda part: f"url({part[1]})" if part[1] else part[0], options[0])


def _unescaped(escape: re.Match[str]) -> str:
    """CSS Syntax 3, section 4.3.7. As in HTML, a number that is no character stands for U+FFFD."""
    return escape[2] or html.unescape(f"&#x{escape[1]};")
