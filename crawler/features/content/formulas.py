"""Each formula once, as TeX, whether the page has it as MathML, as a picture or as source for a script."""

import re

from selectolax.lexbor import LexborNode

from . import marks
from .nodes import below, element, elements, is_alone, names, neighbour, outermost, siblings, texts, words

_PICTURES = "img:is(.math, .latex, .formulaInl, .formulaDsp)[alt], .math > img[alt], .math > p > img[alt]"
_SOURCES = ":is(span, div, p, pre, code):is(.math, .arithmatex, .math-inline, .math-display), math-renderer"
_TYPESETTERS = ("MathJax", "mathjax", "katex")
_TEX = re.compile(
    r"\\\((?P<inline>.{1,2000}?)\\\)|\\\[(?P<block>.{1,5000}?)\\\]|\$\$(?P<dollars>.{1,5000}?)\$\$"
    r"|(?P<environment>\\begin\{(?P<name>\w{1,20}\*?)\}.{1,5000}?\\end\{(?P=name)\})"
    # Pandoc's rule, by which "$5 or $6" is no formula: https://pandoc.org/MANUAL.html#math
    r"|(?<![\\\w])\$(?!\s)(?P<dollar>[^$]{1,2000})(?<![\s\\])\$(?!\w)",
    re.DOTALL,
)
_BARE_TEX = re.compile(r"[\\_^]")
_COMMENT = re.compile(r"(?<!\\)%.*\n")
# https://www.w3.org/TR/mathml-core/#presentation-markup
_LAYOUTS = {
    **dict.fromkeys(("msub", "munder"), "{0}_{1}"),
    **dict.fromkeys(("msup", "mover"), "{0}^{1}"),
    **dict.fromkeys(("msubsup", "munderover"), "{0}_{1}^{2}"),
}
_ROWS = {
    "mfrac": (r"\frac{", "}{", "}"),
    "msqrt": (r"\sqrt{", "", "}"),
    "mfenced": ("(", ",", ")"),
    "mtable": (r"\begin{matrix}", r" \\ ", r"\end{matrix}"),
    "mtr": ("", " & ", ""),
}
_INVISIBLE = dict.fromkeys(range(0x2061, 0x2065))
_MAX_DEPTH = 100


def write_formulas(body: LexborNode) -> None:
    """The tree must still have its scripts."""
    for script in body.css("script[type^='math/tex']"):
        while (drawn := neighbour(script, "prev")) is not None and _is_drawn_by_mathjax(drawn):
            drawn.decompose(recursive=False)
        _replace(script, script.text(), "display" in (script.attrs["type"] or ""))
    for math in outermost(body.css("math")):
        is_block = math.attrs.get("display") == "block"
        annotation = math.css_first("annotation[encoding*=tex i]:not([encoding^=text])")
        tex = annotation.text() if annotation else math.attrs.get("alttext")
        _replace(_with_its_drawing(math), tex or _from_mathml(math), is_block)
    for image in below(body, _PICTURES):
        tex = (image.attrs["alt"] or "").strip()
        found = _TEX.fullmatch(tex)
        _replace(image, *(_read(found) if found else (tex, False)))
    for number in body.css(".math > .eqno"):
        if holder := number.parent:
            holder.insert_child(element(number, "span", " ", number), move=True)
    for holder in outermost(body.css(_SOURCES)):
        _write_source(holder)
    if any(name in (node.html or "") for node in body.parser.css("script, link") for name in _TYPESETTERS):
        _write_delimited(body)


def _write_source(holder: LexborNode) -> None:
    """Its class says that it is a formula, even if it is set as code or has no delimiters."""
    tex = holder.text().strip()
    found = _TEX.search(tex)
    is_bare = not (found or elements(holder) or marks.DOLLAR in tex)
    if holder.tag == "code" and holder.parent and holder.parent.tag == "pre" and is_alone(holder):
        holder = holder.parent
    if found and found[0] == tex:
        _replace(holder, *_read(found))
    elif is_bare and (_BARE_TEX.search(tex) or holder.tag in ("code", "pre")):
        _replace(holder, tex, holder.tag in ("div", "pre") or "display" in names(holder))
    else:
        _write_delimited(holder)


def _is_drawn_by_mathjax(node: LexborNode) -> bool:
    return node.is_element_node and (node.attrs.get("class") or "").lower().startswith(("mathjax", "mjx"))


def _with_its_drawing(node: LexborNode) -> LexborNode:
    """MathML is for screen readers, and what the eye sees is beside it, hidden from them."""
    while (parent := node.parent) is not None and (parent.tag or "").startswith(("span", "div", "mjx-")):
        others = siblings(node)
        if others is None or (parent.id and parent.tag == "div") or not all(map(_is_unspoken, others)):
            break
        node = parent
    return node


def _is_unspoken(node: LexborNode) -> bool:
    if node.is_element_node:
        return node.attrs.get("aria-hidden") == "true"
    return not (node.text_content or "").strip()


def _write_delimited(root: LexborNode) -> None:
    for node in texts(root):
        text = node.text_content or ""
        if ("\\" in text or "$" in text) and _TEX.search(text):
            node.replace_with(_TEX.sub(lambda found: _formula(*_read(found)), text))


def _read(found: re.Match[str]) -> tuple[str, bool]:
    kind = found.lastgroup or ""
    return found[kind], kind not in ("inline", "dollar")


def _replace(node: LexborNode, tex: str, is_block: bool) -> None:
    tag = "p" if is_block or node.tag in ("div", "p", "pre") else "span"
    node.replace_with(element(node, tag, _formula(tex, is_block)), move=True)


def _formula(tex: str, is_block: bool) -> str:
    """On one line, so that no part of it can be taken for the start of a block."""
    tex, fence = " ".join(_COMMENT.sub(" ", tex).split()), marks.DOLLAR * (1 + is_block)
    return f"{fence}{marks.verbatim(tex)}{fence}" if tex else ""


def _from_mathml(node: LexborNode, depth: int = 0) -> str:
    tag, inner = node.tag or "", elements(node)
    if tag in ("annotation", "annotation-xml", "mphantom"):
        return ""
    if not inner or depth > _MAX_DEPTH:
        text = re.sub(r"[{}$%#&_]", r"\\\g<0>", words(node).translate(_INVISIBLE))
        return f"\\text{{{text}}}" if tag == "mtext" or (tag == "mi" and len(words(node)) > 1) else text
    parts = [_from_mathml(child, depth + 1) for child in inner]
    if tag == "mroot" and len(parts) == 2:
        return f"\\sqrt[{parts[1]}]{{{parts[0]}}}"
    if (layout := _LAYOUTS.get(tag)) and layout.count("{") == len(parts):
        return layout.format(*(part if len(part) == 1 else f"{{{part}}}" for part in parts))
    start, between, end = _ROWS.get(tag, ("", "", ""))
    return start + between.join(parts) + end
