"""Characters that carry our own meaning through the converter.

They are Unicode's noncharacters, which are reserved for such use: https://www.unicode.org/faq/private_use.html
"""

import re

from selectolax.lexbor import LexborNode

_MARKUP = "\\*_`[]<>&~"
_STAND_INS = "".join(chr(0xFDD0 + n) for n in range(len(_MARKUP)))
BACKSLASH = _STAND_INS[0]
DOLLAR = "\ufde0"
"""It opens or closes a formula."""
HEADING, HEADING_END = "\ufde1", "\ufde2"
"""They enclose a heading's number, at the start of its text."""
BLANK = "\ufde3"
"""It holds the place of an empty line."""
_RESERVED = re.compile("[\ufdd0-\ufdef]")
_HIDDEN = str.maketrans(_MARKUP, _STAND_INS)


def clear(body: LexborNode) -> None:
    """Otherwise a page could pass its own text off as ours."""
    html = body.html or ""
    if not any(sign in html for sign in (*_STAND_INS, DOLLAR, HEADING, HEADING_END, BLANK)):
        return
    for node in list(body.traverse(include_text=True)):
        if node.is_text_node:
            node.replace_with(_RESERVED.sub("\ufffd", node.text_content or ""))
        elif node.is_element_node:
            for name, value in node.attributes.items():
                node.attrs[name] = _RESERVED.sub("\ufffd", value or "")


def verbatim(text: str) -> str:
    """Nothing in it will be escaped."""
    return _RESERVED.sub("\ufffd", text).translate(_HIDDEN)


def restore(text: str, dollar: str) -> str:
    for stand_in, sign in zip(_STAND_INS + DOLLAR, [*_MARKUP, dollar], strict=True):
        text = text.replace(stand_in, sign)
    return text.replace(f"{BLANK}\n", "").replace(BLANK, "")
