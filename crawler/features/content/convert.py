"""From a part of a tree to text or Markdown."""

import re
from hashlib import sha256

from selectolax.lexbor import LexborNode

from ...core.results import ParseResult
from ...parse.resolving import Resolver
from . import CONTENT, CONTENT_HASH
from .nodes import below
from .tidy import image_source, mark_scripts, unfold_layout_tables

# What Markdown would take for markup. The converter's own escaping also hits every dash and dot.
_MARKUP = re.compile(r"[*`\[\]]|\\(?=[*`\[\]<&~_])|<(?=[\w/!?])|&(?=#?\w+;)|~(?=~)|(?<![^\W_])_|_(?![^\W_])")
_OPENS_A_BLOCK = re.compile(r"^(\s*\d{1,9}(?=[.)]\s)|\s*(?=#{1,6}\s|[-+]\s|>|[-=]{3}))")
_ESCAPE = "\ufdd0"  # A noncharacter stands in for our backslashes, which the converter would double.
_CODE = ("code", "pre", "kbd", "samp")
_EMBEDDED = "iframe, video, audio, source"


def to_text(root: LexborNode) -> str:
    root = _tidy(root)
    for formula in below(root, "math"):  # The converter writes these only in Markdown.
        formula.replace_with(_convert(formula, markdown=True))
    return _convert(root, markdown=False)


def to_markdown(root: LexborNode, resolver: Resolver, keeps_links: bool) -> str:
    root = _tidy(root)
    _escape_text(root)
    for image in root.css("img"):
        _resolve(image, "src", image_source(image), resolver)
        if alt := image.attrs.get("alt"):
            image.attrs["alt"] = alt.replace("<", f"{_ESCAPE}<")
    for image in below(root, "img:not([src])"):
        image.decompose()
    for link in root.css("a[href]"):
        _resolve(link, "href", (link.attrs["href"] or "") if keeps_links else None, resolver)
    for node in below(root, _EMBEDDED):
        if keeps_links:
            _resolve(node, "src", node.attrs.get("src"), resolver)
        else:
            node.decompose(recursive=False)
    return _convert(root, markdown=True).replace(_ESCAPE, "\\")


def escape_markdown(text: str) -> str:
    """Plain text, as Markdown that reads the same."""
    lines = _MARKUP.sub(r"\\\g<0>", text).split("\n")
    return "\n".join(_OPENS_A_BLOCK.sub(r"\1\\", line) for line in lines)


def _tidy(root: LexborNode) -> LexborNode:
    mark_scripts(root)
    return unfold_layout_tables(root)


def _resolve(node: LexborNode, attribute: str, href: str | None, resolver: Resolver) -> None:
    """Make the attribute an absolute URL, or remove it."""
    for name in {"title", attribute} & node.attributes.keys():
        del node.attrs[name]
    if href is None or (not href and attribute == "src"):
        return
    if url := href if href.startswith(("mailto:", "tel:")) else resolver.url(href):
        node.attrs[attribute] = url


def _escape_text(root: LexborNode) -> None:
    parents = [root]
    while parents:
        if (parent := parents.pop()).tag in _CODE:
            continue
        for node in list(parent.iter(include_text=True)):
            if (text := node.text_content) is None:
                parents.append(node)
                continue
            escaped = _MARKUP.sub(rf"{_ESCAPE}\g<0>", text)
            if parent.tag in ("p", "div", "li") and (node.prev is None or node.prev.tag == "br"):
                escaped = _OPENS_A_BLOCK.sub(rf"\1{_ESCAPE}", escaped)
            if escaped != text:
                node.replace_with(escaped)


def _convert(node: LexborNode, markdown: bool) -> str:
    import html_to_markdown as converter  # Slow to load, and most crawls keep no content.

    options = converter.ConversionOptions(
        output_format="markdown" if markdown else "plain",
        skip_images=not markdown,
        extract_metadata=False,
        compact_tables=True,
        # Its own clean-up drops forms, and some frameworks wrap the whole page in one.
        preprocessing=converter.PreprocessingOptions(enabled=False),
    )
    result = converter.convert(node.html or "", options)
    if any(
        str(warning.kind) == str(converter.WarningKind.DEPTH_LIMIT_EXCEEDED) for warning in result.warnings
    ):
        # It has dropped what was nested too deep. The bare words are better than a hole.
        return " ".join(node.text(separator=" ").split())
    return (result.content or "").strip()


def with_content(parsed: ParseResult, content: str) -> ParseResult:
    return parsed.adding(CONTENT, content).adding(CONTENT_HASH, sha256(content.encode()).hexdigest())
