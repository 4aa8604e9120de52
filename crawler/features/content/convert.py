"""From a part of a tree to text or Markdown."""

import re
from collections.abc import Sequence
from hashlib import sha256

from selectolax.lexbor import LexborNode

from ...core.results import ParseResult
from ...parse.resolving import Resolver
from ...parse.selectors import text_of
from . import CONTENT, CONTENT_HASH, OUTLINE, Heading, marks
from .headings import ANCHOR
from .nodes import HEADINGS, below, element, prepend, size, texts
from .tables import unfold_tables
from .tidy import image_source, join_broken_words, mark_scripts

# What Markdown would take for markup. The converter's own escaping also hits every dash and dot.
_MARKUP = re.compile(
    r"\*|`|\[|\]|\\(?=[*`\[\]<&~_])|<(?=[\w/!?])|&(?=#?\w+;)|~(?=~)|_(?<![^\W_]_)|_(?![^\W_])"
)
_OPENS_A_BLOCK = re.compile(r"^(\s*\d{1,9}(?=[.)]\s)|\s*(?=#{1,6}\s|[-+]\s|>|[-=]{3}))")
_WRAPPED_BEFORE_MARKUP = re.compile(r"\n[ \t]*+(?=\d{1,9}[.)]\s|[-+=#>])")
_PARAGRAPHS = ("p", "div", "li", "dt", "dd", "blockquote")
_EMBEDDED = "iframe, video, audio, source"
_MARKED_HEADING = re.compile(f"{marks.HEADING}([0-9]*){marks.HEADING_END}? *")


class Outline:
    """It numbers headings in the tree, to find them again in the text."""

    def __init__(self) -> None:
        self._headings: dict[str, Heading] = {}

    def mark(self, root: LexborNode) -> None:
        for node in root.css(f":is({HEADINGS}):not(li *, table *, blockquote *, a *)"):
            if text := marks.restore(text_of(node), "$"):
                number = str(len(self._headings))
                prepend(node, element(node, "span", f"{marks.HEADING}{number}{marks.HEADING_END}"))
                self._headings[number] = Heading(
                    0, int((node.tag or "")[1]), text, node.attrs.get(ANCHOR) or ""
                )

    def locate(self, marked: str) -> tuple[str, list[Heading]]:
        """The text without its marks, and the headings that start a line of it."""
        first, *rest = _MARKED_HEADING.split(marked)
        pieces, found, at = [first], [], len(first)
        for number, piece in zip(rest[::2], rest[1::2], strict=True):
            _, newline, prefix = pieces[-1].rpartition("\n")
            if (newline or len(pieces) == 1) and not prefix.strip("# ") and number in self._headings:
                found.append(self._headings.pop(number)._replace(at=at - len(prefix)))
            pieces.append(piece)
            at += len(piece)
        return "".join(pieces), found


def to_text(root: LexborNode, outline: Outline) -> str:
    root = _tidy(root, outline)
    for image in below(root, ":is(td, th) img[alt]"):
        image.replace_with(image.attrs["alt"] or "")
    return marks.restore(_convert(root, markdown=False), dollar="")


def to_markdown(root: LexborNode, outline: Outline, resolver: Resolver, keeps_links: bool) -> str:
    root = _tidy(root, outline)
    join_broken_words(root)
    _escape_text(root)
    for image in root.css("img"):
        _resolve(image, "src", image_source(image), resolver)
        if alt := image.attrs.get("alt"):
            image.attrs["alt"] = alt.replace("<", f"{marks.BACKSLASH}<")
    for image in below(root, "img:not([src])"):
        image.decompose()
    for link in root.css("a[href]"):
        is_kept = keeps_links and (size(link) or link.css_first("img"))
        _resolve(link, "href", (link.attrs["href"] or "") if is_kept else None, resolver)
    for node in below(root, _EMBEDDED):
        if keeps_links:
            _resolve(node, "src", node.attrs.get("src"), resolver)
        else:
            node.decompose(recursive=False)
    for quotation in below(root, "blockquote:not(li *, table *, blockquote *, a *)"):
        quotation.insert_before(element(root, "p", marks.BLANK), move=True)  # The converter leaves none.
    return marks.restore(_convert(root, markdown=True), dollar="$")


def escape_markdown(text: str) -> str:
    """Plain text, as Markdown that reads the same."""
    lines = _MARKUP.sub(r"\\\g<0>", text).split("\n")
    return "\n".join(_OPENS_A_BLOCK.sub(r"\1\\", line) for line in lines)


def _tidy(root: LexborNode, outline: Outline) -> LexborNode:
    mark_scripts(root)
    outline.mark(root := unfold_tables(root))
    return root


def _resolve(node: LexborNode, attribute: str, href: str | None, resolver: Resolver) -> None:
    """Make the attribute an absolute URL, or remove it."""
    for name in {"title", attribute} & node.attributes.keys():
        del node.attrs[name]
    if href is None or (not href and attribute == "src"):
        return
    if url := href if href.startswith(("mailto:", "tel:")) else resolver.url(href):
        node.attrs[attribute] = url


def _escape_text(root: LexborNode) -> None:
    for node in texts(root):
        escaped = _MARKUP.sub(_escaped, text := node.text_content or "")
        if "\n" in text:
            escaped = _WRAPPED_BEFORE_MARKUP.sub(" ", escaped)
        if _OPENS_A_BLOCK.match(text) and _starts_a_line(node):
            escaped = _OPENS_A_BLOCK.sub(rf"\1{marks.BACKSLASH}", escaped)
        if escaped != text:
            node.replace_with(escaped)


def _escaped(markup: re.Match[str]) -> str:
    """The converter must not see a bracket, or it would escape it again in a link."""
    return marks.verbatim(f"\\{markup[0]}")


def _starts_a_line(node: LexborNode) -> bool:
    is_first = node.prev is None or node.prev.tag == "br"
    return is_first and node.parent is not None and node.parent.tag in _PARAGRAPHS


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


def with_content(parsed: ParseResult, content: str, outline: Sequence[Heading] | None = None) -> ParseResult:
    parsed = parsed.adding(OUTLINE, None if outline is None else list(map(list, outline)))
    return parsed.adding(CONTENT, content).adding(CONTENT_HASH, sha256(content.encode()).hexdigest())
