"""Code blocks, without the line numbers and buttons that are drawn beside them."""

import re
from itertools import islice

from selectolax.lexbor import LexborNode

from .nodes import (
    HEADINGS,
    ancestors,
    below,
    children,
    drop,
    element,
    elements,
    is_inside,
    neighbour,
    outermost,
    rename,
    words,
)

_GUTTERS = (
    ".linenos, .lineno, .linenodiv, .gutter, .rouge-gutter, .hljs-ln-numbers, .blob-num, .line-number, "
    ".line-numbers, .linenumber, .line-num, .lnt, .ln"
)
_BUTTONS = "button, [role=button], clipboard-copy, .copybutton, .copybtn, .copy-button, .copy-btn, .copy"
_COPY = re.compile(r"cop(?:y|ied)(?: code| to clipboard)?!?", re.IGNORECASE)
_NUMBERS = re.compile(r"[\d\s.:]*")
_LANGUAGE = re.compile(r"\b(?:highlight|language|lang)-(?!default\b|none\b)([\w+#]+)|^(mermaid|rust) ")
_LINES = ("div", "p", "li", "tr", "pre")
_PREFORMATTED = re.compile(r"white-space:\s*pre(-wrap)?\s*(?:[;!]|$)")
_INLINE = ("a", "b", "strong", "i", "em", "code", "span", "font", "small", "tt")


def tidy_code(root: LexborNode) -> None:
    """Each block of code becomes a `pre` that holds only text."""
    for node in below(root, ":is(div, code)[style*=white-space]:not(pre *)"):
        if _is_preformatted(node):
            rename(node, "pre").attrs["class"] = node.attrs.get("class") or ""
    drop(root, "a.viewcode-back, span.lang:has(+ pre)")
    for button in below(root, _BUTTONS):
        if _is_for_code(button):
            button.decompose(recursive=False)
    for table in reversed(below(root, "table")):
        _lift_code(table)
    for gutter in below(root, _GUTTERS):
        if _NUMBERS.fullmatch(gutter.text()) and (
            is_inside(gutter, "pre", "code") or _is_beside_code(gutter)
        ):
            gutter.decompose(recursive=False)
    for block in outermost(root.css("pre")):
        _name_language(block)
        _set_text(block, _code(block))
        while block.parent and block.parent.tag in _INLINE:  # Their marks would end up around the fence.
            rename(block.parent, "div")


def _is_preformatted(node: LexborNode) -> bool:
    """Prose is often set in `pre-wrap`, so that counts only for code."""
    style = _PREFORMATTED.search(node.attrs.get("style") or "")
    if not style or (style[1] and node.tag != "code") or node.css_first(f"pre, table, {HEADINGS}"):
        return False
    return "\n" in _lines(node).strip()


def _is_for_code(button: LexborNode) -> bool:
    is_button = button.tag == "button"
    if is_inside(button, "pre") and (is_button or button.attrs.get("class") != "copy"):
        return True
    if _COPY.fullmatch(button.text().strip()):
        return True
    return is_button and _is_beside_code(button)


def _is_beside_code(node: LexborNode) -> bool:
    neighbours = (neighbour(node, "prev"), neighbour(node, "next"))
    return any(other is not None and other.tag == "pre" for other in neighbours)


def _lift_code(table: LexborNode) -> None:
    """Replace a table that only sets code beside its line numbers, perhaps under a title, with those."""
    if (first := table.css_first("td")) is None or not first.css_first(f"pre, {_GUTTERS}"):
        return
    rows = [elements(row) for row in table.css("tr")]
    titles = rows.pop(0) if len(rows) > 1 and len(rows[0]) == 1 else []
    if not rows or not all(len(cells) == 2 and _NUMBERS.fullmatch(cells[0].text()) for cells in rows):
        return
    if len(rows) > 1 or (block := rows[0][1].css_first("pre")) is None:
        block = element(table, "pre", "\n".join(_lines(cells[1]).removesuffix("\n") for cells in rows))
    for title in (*table.css("caption"), *titles):
        table.insert_before(element(table, "p", words(title)), move=True)
    table.replace_with(block, move=True)


def _code(block: LexborNode) -> str:
    if below(block, ", ".join(("br", *_LINES))):
        return _lines(block)
    text = block.text()
    if "\n" not in text.strip():  # A style sheet may be all that parts the lines.
        for line in block.css(":is(.line, [data-line]) + :is(.line, [data-line])"):
            line.insert_before("\n")
        text = block.text()
    return text.replace("\xa0", " ")


def _lines(root: LexborNode) -> str:
    """The text of code whose highlighter has made an element of each line."""
    pieces: list[str] = []
    waiting: list[LexborNode | None] = [root]  # None stands for the edge of a line.
    while waiting:
        if (node := waiting.pop()) is None:
            pieces += ["\n"] if pieces and not pieces[-1].endswith("\n") else []
        elif text := "\n" if node.tag == "br" else node.text_content:
            follows_a_line = text == "\n" and node.prev is not None and node.prev.tag in _LINES
            pieces += [] if follows_a_line else [text.replace("\xa0", " ")]
        else:
            edge = [None] if node.tag in _LINES else []
            waiting += [*edge, *reversed(children(node)), *edge]
    return "".join(pieces)


def _set_text(block: LexborNode, text: str) -> None:
    for child in children(block):
        child.decompose(recursive=False)
    block.insert_child(text)


def _name_language(block: LexborNode) -> None:
    """Highlighters name it on the code, on the block, or on one of the divs around that."""
    wrappers = [node for node in islice(ancestors(block), 3) if node.tag == "div"]
    for node in (*block.css("code")[:1], block, *wrappers):
        declared = node.attrs.get("data-language") or node.attrs.get("data-lang") or ""
        if language := _LANGUAGE.search(f"{node.attrs.get('class') or ''} lang-{declared}"):
            block.attrs["class"] = f"language-{language[1] or language[2]}"
            return
