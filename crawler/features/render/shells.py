"""What a page's scripts mean for rendering: whether it has any, and whether it is empty without them."""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from ...core import headers
from ...core.model import Format
from ...core.results import ParseResult
from ...parse import decoding, places, scan
from ...parse.document import Document, Extractor
from ...parse.head import read_head
from ...parse.jobs import Job
from ...parse.resolving import Resolvers
from ...parse.text import has_little_text, texts
from . import HAS_CLICK, HAS_LITTLE_TEXT, IS_SHELL, WORDS

RUNS = re.compile(
    r"\s*(module|(text|application)/(x-)?(java|ecma)script.*|text/(babel|jsx))?\s*", re.IGNORECASE
)

_TRACKER = re.compile(
    r"analytics|gtag|googletagmanager|plausible|matomo|piwik|_paq|umami|fathom|goatcounter|hotjar|fbevents"
    r"|cloudflareinsights|clarity\.ms|adsbygoogle",
    re.IGNORECASE,
)
_LONGEST_TRACKER = 2000  # A longer inline script may be an app that has a tracker in it.
_MOUNT_POINTS = (
    "#root, #app, #__next, #__nuxt, #___gatsby, #svelte, #q-app, #react-root, #app-root, app-root, main, "
    "[data-app], [ng-app], [ng-view], [ui-view], ng-view, ui-view, router-view"
)
_CONTROLS = "input:not([type=hidden i]), textarea, select"
_CONTENT = f"a[href], button, iframe, frame, video, audio, canvas, object, embed, {_CONTROLS}"
_PLACEHOLDER = re.compile(
    r"^\W*$|^\W*loading\b.{0,20}$|please wait|(enable|requires?|needs?) javascript"
    r"|javascript (is |must be )?(required|disabled|enabled)",
    re.IGNORECASE,
)
_UNFINISHED = re.compile(r"^.{0,40}(\.\.\.|…)$")  # "Loading..." in any language.
_TEMPLATE = re.compile(r"\{\{.+?\}\}")
_FETCHES = re.compile(r"fetch\(|XMLHttp|ajax\(|getJSON\(")
_WORD = re.compile(r"[\w-]+")


class ShellFinder(Extractor):
    def __init__(self, renders: bool, click: str | None) -> None:
        self._renders, self._click, self.needs_tree = renders, click, bool(click)

    def is_scan_enough(self, document: Document, parsed: ParseResult) -> bool:
        return not (self._renders and any("#/" in href or "#!" in href for href in document.hrefs.followed))

    def read(self, job: Job, resolvers: Resolvers) -> ParseResult | None:
        if job.format != Format.WORDS:
            return None
        content_type = headers.content_type(job.headers)
        tree = decoding.html_tree(content_type, job.body, *decoding.html_text(content_type, job.body))
        return ParseResult().adding(WORDS, words(tree, read_head(tree, job.url, "*").shadow_roots))

    def find_links(self, document: Document) -> None:
        if self._renders:
            hrefs = document.hrefs
            hrefs.followed = places.without_places(hrefs.followed, document.tree, document.job.url)

    def extract(self, document: Document, parsed: ParseResult) -> ParseResult:
        tree, shadow_roots = document.tree, document.head.shadow_roots
        may_matter = self._renders or len(document.hrefs.followed) <= scan.LEAST_LINKS
        if self._click and any(root.css_first(self._click) for root in document.roots):
            parsed = parsed.adding(HAS_CLICK, True)
        if not (may_matter and (any(_scripts(tree)) or (tree.body and "onload" in tree.body.attrs))):
            return parsed
        parsed = parsed.adding(HAS_LITTLE_TEXT, is_short := has_little_text(tree, shadow_roots))
        return parsed.adding(IS_SHELL, is_short and is_shell(tree, shadow_roots))


def is_shell(tree: LexborHTMLParser, shadow_roots: list[LexborNode]) -> bool:
    """Whether a page with little text has a place that its scripts are to fill, or is merely short."""
    own = [code for source, code in _scripts(tree) if not _is_tracker(source or code)]
    if not own or tree.body is None or not all(map(_is_empty, shadow_roots)):
        return False
    if _shown(tree.root, "meta[http-equiv=refresh i][content*=url i]"):
        return False
    if _is_empty(tree.body) or any(map(_awaits_an_app, tree.css(_MOUNT_POINTS))):
        return True
    # A list that an inline script fetches. Beside a form, an empty element is rather for its messages.
    named = {word for code in own if _FETCHES.search(code) for word in _WORD.findall(code)}
    lists = (node for node in tree.css(":is(div, section, ul, ol, table, tbody)[id]") if node.id in named)
    return bool(named) and not _shown(tree.body, _CONTROLS) and any(map(_is_empty, lists))


def words(tree: LexborHTMLParser, shadow_roots: list[LexborNode]) -> str:
    """Each word that a reader sees, once."""
    return " ".join({word for text in texts(*shadow_roots, tree.body) for word in text.split()})


def _scripts(tree: LexborHTMLParser) -> Iterator[tuple[str, str]]:
    """The `src` and the code of each script that a browser would run."""
    for node in tree.tags("script"):
        attributes = node.attributes
        if RUNS.fullmatch(attributes.get("type") or ""):
            yield attributes.get("src") or "", node.text()


def _is_tracker(script: str) -> bool:
    return len(script) < _LONGEST_TRACKER and bool(_TRACKER.search(script))


def _is_empty(node: LexborNode) -> bool:
    return bool(_PLACEHOLDER.search(_text(node))) and not _shown(node, f"{_CONTENT}, img")


def _awaits_an_app(mount_point: LexborNode) -> bool:
    """It may hold a splash screen with a logo, or a template."""
    if _TEMPLATE.search(text := _text(mount_point)):
        return True
    is_placeholder = bool(_PLACEHOLDER.search(text) or _UNFINISHED.search(text))
    is_logo_allowed = bool(text) or mount_point.tag != "main"
    pictures = _shown(mount_point, "img")
    return is_placeholder and not _shown(mount_point, _CONTENT) and pictures <= is_logo_allowed


def _shown(root: LexborNode | None, selector: str) -> int:
    """How many elements match, outside those that are for browsers without scripts."""
    return len(root.css(f":is({selector}):not(noscript *)")) if root else 0


def _text(node: LexborNode) -> str:
    return " ".join(" ".join(texts(node)).split())
