"""What a page needs in order to be shown."""

import html
import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from selectolax.lexbor import LexborHTMLParser, LexborNode

from ..core import urls
from .jobs import Options
from .links import Attributes

RELATIONS = {"stylesheet", "icon", "apple-touch-icon", "mask-icon", "preload", "modulepreload", "manifest"}
RELATIONS |= {"apple-touch-icon-precomposed", "apple-touch-startup-image"}
# No page needs these in order to be shown, but a reader's programs follow them.
_FEEDS = "link[type*='rss+xml'], link[type*='atom+xml'], link[type*='feed+json'], link[type*=opensearch]"
# Where scripts that load an image late keep its URL until then.
LAZY = ("data-src", "data-lazy-src", "data-original", "data-poster", "data-srcset", "data-lazy-srcset")
_OF_MEDIA = ("src", "poster", "srcset", *LAZY)
ATTRIBUTES: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("img", "source", "video", "audio", "track", "embed"), _OF_MEDIA),
    **dict.fromkeys(("script", "input", "frame", "iframe"), ("src",)),
    **dict.fromkeys(("image", "use"), ("href", "xlink:href")),
    **dict.fromkeys(("body", "table", "td", "th"), ("background",)),
    "link": ("href", "imagesrcset"),
    "object": ("data",),
}
"""By tag, those that may name an asset."""
_ELEMENTS = "img, script, source, video, audio, track, embed, input[type=image i], link, object, image, use"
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
# A script that is loaded late, such as WordPress's for emoji, may be named only in a page's own code.
_CODE_URL = re.compile(r"""(?<=["'])(https?:\\?/\\?/(?:[\w.:@~%+/-]|\\/)++(?:\?[\w.=&%-]*+)?)(?=["'])""")
_CODE = re.compile(r"\.(?:m?js|css)(?:\?|$)")


def in_page(roots: Iterable[LexborHTMLParser | LexborNode], options: Options, url: str) -> list[str]:
    return [href for root in roots for href in _in_tree(root, options, url)]


def _in_tree(tree: LexborHTMLParser | LexborNode, options: Options, url: str) -> list[str]:
    hrefs: list[str | None] = []
    for node in tree.css(f"{_ELEMENTS}, [background]{', frame, iframe' * options.whole_pages}"):
        tag, attributes = node.tag or "", node.attributes
        if tag != "link" or RELATIONS.intersection((attributes.get("rel") or "").lower().split()):
            hrefs += _named(tag, attributes)
        if tag == "script" and options.whole_pages:
            hrefs += _in_inline_script(node)
            hrefs += (_own_code(written, url) for written in _CODE_URL.findall(node.text()))
    for node in tree.css("style, [style]"):
        hrefs += in_css(node.text() if node.tag == "style" else node.attributes["style"] or "")
    if options.whole_pages:
        hrefs += [node.attributes.get("href") for node in tree.css("[rel~=enclosure i]")]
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


def _named(tag: str, attributes: Attributes) -> Iterator[str]:
    for name in ATTRIBUTES.get(tag, ()):
        if value := attributes.get(name):
            hrefs = _CANDIDATE.findall(value) if name.endswith("srcset") else [value]
            # A lazy one may be a template, such as "cat_{width}.jpg".
            yield from (href for href in hrefs if "{" not in href or name not in LAZY)


def _in_inline_script(node: LexborNode) -> list[str]:
    if (node.attributes.get("type") or "").lower() != "importmap":
        return in_script(node.text())
    try:
        targets = json.loads(node.text())["imports"].values()
    except (ValueError, RecursionError, LookupError, TypeError, AttributeError):
        return []
    return [target for target in targets if isinstance(target, str) and not target.endswith("/")]


def _own_code(written: str, page: str) -> str | None:
    """Another site's is likely to be a tracker."""
    href = written.replace("\\/", "/")
    return href if _CODE.search(href) and href.startswith(f"{urls.origin(page).url}/") else None


def relink_inline_script(script: str, page: str, change: Callable[[str], str]) -> str:
    def changed(written: str) -> str:
        href = _own_code(written, page)
        return written if not href or (new := change(href)) == href else f"./{new}"

    return _CODE_URL.sub(partial(_with_group, changed), script)


def in_script(script: str) -> list[str]:
    """The modules that it imports by a fixed name. Only a browser could tell the others."""
    return [name for _, name in _IN_SCRIPT.findall(script) if _MODULE.match(name) and "${" not in name]


def in_css(css: str) -> list[str]:
    hrefs = (_CSS_ESCAPE.sub(_unescaped, "".join(groups)) for groups in _IN_CSS.findall(_plain(css)))
    return [href for href in hrefs if href[:1] not in ("", "#")]


def relink_css(css: str, change: Callable[[str], str]) -> str:
    """With each URL that `in_css` finds put through `change`."""

    def escaped(written: str) -> str:
        href = _CSS_ESCAPE.sub(_unescaped, written)
        new = href if href[:1] in ("", "#") else change(href)
        return written if new == href else re.sub(r"""[\s"'()\\<]""", lambda c: f"\\{ord(c[0]):06x}", new)

    return _IN_CSS.sub(partial(_with_group, escaped), _plain(css))


def relink_srcset(srcset: str, change: Callable[[str], str]) -> str:
    return _CANDIDATE.sub(partial(_with_group, change), srcset)


def _with_group(change: Callable[[str], str], match: re.Match[str]) -> str:
    if (group := match.lastindex) is None:
        return match[0]
    start, end = match.span(group)
    return match.string[match.start() : start] + change(match[group]) + match.string[end : match.end()]


def _plain(css: str) -> str:
    return _IMAGE_SET.sub(_with_urls, css) if "image-set(" in css.lower() else css


def _with_urls(options: re.Match[str]) -> str:
    """In image-set(), a plain string means url(): CSS Images 4, section 2.4. One in type() does not."""
    return _IN_IMAGE_SET.sub(lambda part: f"url({part[1]})" if part[1] else part[0], options[0])


def _unescaped(escape: re.Match[str]) -> str:
    """CSS Syntax 3, section 4.3.7. As in HTML, a number that is no character stands for U+FFFD."""
    return escape[2] or html.unescape(f"&#x{escape[1]};")
