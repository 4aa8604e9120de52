"""A page's content as text, Markdown or HTML."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

from .fields import NEVER_TEXT
from .jobs import Options
from .resolving import Resolver

_NAVIGATION = (
    "nav, [role=navigation], [role=search], [role=banner], [role=contentinfo], "
    ".navheader, .navfooter, a.headerlink, a.id_link, a.hash-link, a.header-anchor"
)
_AROUND_THE_CONTENT = ("header", "footer", "aside")
_CODE_LANGUAGE = re.compile(r"\b(?:highlight|language|lang)-(?!default\b|none\b)([\w+#]+)")
# What Markdown would take for markup. The converter's own escaping also hits every dash and dot.
_MARKUP = re.compile(r"[*`\[\]]|\\(?=[*`\[\]<&~_])|<(?=[\w/!?])|&(?=#?\w+;)|~(?=~)|(?<![^\W_])_|_(?![^\W_])")
_OPENS_A_BLOCK = re.compile(r"^(\s*\d{1,9}(?=[.)]\s)|\s*(?=#{1,6}\s|[-+]\s|>|[-=]{3}))")
_ESCAPE = "\ufdd0"  # A noncharacter stands in for our backslashes, which the converter would double.
_CODE = ("code", "pre", "kbd", "samp")


def render(tree: LexborHTMLParser, source: str, options: Options, resolver: Resolver) -> str:
    """The content in the format that was asked for. This prunes the tree."""
    selector = options.content_selector
    if options.content == "html":
        return "\n".join(node.html or "" for node in _outermost(tree.css(selector))) if selector else source
    tree.strip_tags(NEVER_TEXT, recursive=True)
    nodes = _outermost(tree.css(selector)) if selector else _main(tree)
    if options.content == "markdown":
        for node in nodes:
            _prepare_for_markdown(node, resolver)
    parts = (_convert(node, options.content == "markdown") for node in nodes)
    return "\n\n".join(filter(None, parts)).replace(_ESCAPE, "\\")


def _outermost(nodes: list[LexborNode]) -> list[LexborNode]:
    kept: dict[int, LexborNode] = {}
    for node in nodes:
        ancestor: LexborNode | None = node
        while ancestor is not None and ancestor.mem_id not in kept:
            ancestor = ancestor.parent
        if ancestor is None:
            kept[node.mem_id] = node
    return list(kept.values())


def _main(tree: LexborHTMLParser) -> list[LexborNode]:
    """What the page marks as its main part, or else its body without the navigation, headers and footers."""
    for node in _outermost(tree.css(_NAVIGATION)):
        node.decompose()
    if marked := [node for node in _outermost(tree.css("main, [role=main]")) if node.text(strip=True)]:
        return marked
    # An article's own header holds its title, as does one deep in the page with an h1.
    for node in _outermost(tree.css(", ".join(["article", "section", *_AROUND_THE_CONTENT]))):
        is_title = node.tag == "header" and node.parent != tree.body and node.css_first("h1")
        if node.tag in _AROUND_THE_CONTENT and not is_title:
            node.decompose()
    return [tree.body] if tree.body else []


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


def _prepare_for_markdown(root: LexborNode, resolver: Resolver) -> None:
    _escape_text(root)
    for node in root.css("a[href], img[src]"):
        attribute = "href" if node.tag == "a" else "src"
        if absolute := resolver.url(value := node.attributes.get(attribute) or ""):
            node.attrs[attribute] = absolute
        elif value and not value.startswith(("mailto:", "tel:")):
            del node.attrs[attribute]
        if alt := node.attributes.get("alt"):
            node.attrs["alt"] = alt.replace("<", f"{_ESCAPE}<")
        if "title" in node.attrs:
            del node.attrs["title"]
    for block in root.css("div > div > pre"):  # Sphinx and Jekyll name the language two levels up.
        wrapper = block.parent and block.parent.parent
        if wrapper and (language := _CODE_LANGUAGE.search(wrapper.attributes.get("class") or "")):
            block.attrs["class"] = f"language-{language[1]}"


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
