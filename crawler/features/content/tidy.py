"""Rewriting the markup whose meaning the converter would lose."""

import re
from itertools import islice
from operator import itemgetter

from selectolax.lexbor import LexborNode

from . import marks

_SCRIPTS = {
    "sup": ("^", dict(zip("0123456789+-\u2212=()ni", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾ⁿⁱ", strict=True))),
    "sub": ("_", dict(zip("0123456789+-\u2212=()", "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎", strict=True))),
}
# An ordinal's ending, a footnote in brackets, or a mark such as ® or †, reads the same on the line.
_READS_ON_THE_LINE = re.compile(r"st|nd|rd|th|er|ème|\[.*\]|\W*", re.DOTALL)
_LAZY_SOURCES = ("data-src", "data-lazy-src", "data-original", "data-lazy")
_SOURCE_SETS = ("data-srcset", "data-lazy-srcset", "srcset")
_CANDIDATE = re.compile(r"[\s,]*(\S*[^\s,])(?:,|\s*(\d{0,9}\.?\d{0,9})[^,]*)")
_MAX_SOURCES = 3


def mark_scripts(root: LexborNode) -> None:
    """Without a mark, 2 to the 31st would read as 231."""
    for node in reversed(root.css("sup, sub")):
        mark, forms = _SCRIPTS[node.tag or ""]
        if _READS_ON_THE_LINE.fullmatch(text := node.text().strip()):
            continue
        if forms.keys() >= set(text):
            for part in [inner for inner in node.traverse(include_text=True) if inner.is_text_node]:
                part.replace_with("".join(forms.get(sign, sign) for sign in part.text_content or ""))
            continue
        follows = node.next.text()[:1] if node.next else ""
        needs_brackets = not (text.isalnum() and text.isascii()) or follows.isalnum()
        node.insert_before(mark + "(" * needs_brackets)
        node.insert_after(")" * needs_brackets)


def join_broken_words(root: LexborNode) -> None:
    """The underscore in `current_<wbr>dir` would be escaped, as if it ended a word."""
    for node in root.css("wbr"):
        if (before := node.prev) is not None and (text := before.text_content or "").endswith("_"):
            before.replace_with(text[:-1] + marks.verbatim("_") if text[-2:-1].isalnum() else text)


def image_source(image: LexborNode) -> str:
    """A lazy image's `src` is a placeholder. Of a `srcset`, this takes the largest."""
    attributes = image.attributes
    lazy = [attributes.get(name) for name in _LAZY_SOURCES] + [_largest(attributes.get(_SOURCE_SETS[0]))]
    siblings = image.parent.iter() if image.parent and image.parent.tag == "picture" else ()
    holders = [image, *islice((node for node in siblings if node.is_element_node), _MAX_SOURCES)]
    sets = [_largest(holder.attrs.get(name)) for holder in holders for name in _SOURCE_SETS]
    sources = (url.strip() for url in (*lazy, attributes.get("src"), *sets) if url)
    return next((url for url in sources if url and not url.startswith(("data:", "about:"))), "")


def _largest(source_set: str | None) -> str | None:
    widths = [(url, float(width.strip(".") or 1)) for url, width in _CANDIDATE.findall(source_set or "")]
    return max(widths, key=itemgetter(1))[0] if widths else None
