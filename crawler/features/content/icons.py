"""Icons, as the words or signs that they stand for."""

import re
from itertools import takewhile

from selectolax.lexbor import LexborNode

from .nodes import ancestors, below, is_alone, size

_ICONS = (
    "svg:not(svg *), [role=img]:not(img), "
    ":is(i, span):empty:is([aria-label], [title], [class*=icon], [class*=fa-], [class*=bi-])"
)
_TICK, _CROSS, _UNKNOWN = "✓", "✗", "(icon)"
# A cross must end its name, or "no-print" and "fa-x-twitter" would be one.
_NAME = re.compile(
    r"\b(?:(check|checkmark|tick|done|yes)\b"
    r"|(?:close|cross|times|xmark|x|no)(?:-(?:circle|square|mark|fill|lg|o))*(?![\w-]))"
)
# Material for MkDocs copies its icons into the page with no name. This is how their outlines start.
_OUTLINES = {
    _TICK: (
        "M21 7 9 19",
        "M21,7L9,19",
        "M.41 13.41",
        "m9 20.42",
        "M13.78 4.22",
        "M21.03 5.72",
        "M434.8 70.1",
    ),
    _CROSS: ("M19 6.41", "M19,6.41", "M20 6.91", "M3.72 3.72", "M5.72 5.72", "M55.1 73.4"),
}
_LONGEST_EMOJI = 10


def write_icons(body: LexborNode) -> None:
    """The tree must still have its SVG."""
    for image in body.css("img[alt]"):
        alt = image.attrs["alt"] or ""
        if 0 < len(alt) <= _LONGEST_EMOJI and all(sign > "\u2000" and not sign.isalnum() for sign in alt):
            image.replace_with(alt)
    icons = [
        icon for icon in below(body, _ICONS) if icon.tag == "svg" or not (size(icon) or icon.css_first("img"))
    ]
    # The text of one must not make the next look as if it were in a sentence.
    for icon, text in [(icon, text) for icon in icons if (text := _meaning(icon))]:
        icon.replace_with(f" {text} ")


def _meaning(icon: LexborNode) -> str | None:
    """One that is alone in a table's cell is data. Elsewhere it may be decoration, or part of a control."""
    holders = {holder.tag for holder in ancestors(icon)}
    if "pre" in holders or "button" in holders:
        return None
    filled = [node.parent.tag for node in takewhile(is_alone, (icon, *ancestors(icon))) if node.parent]
    if "td" in filled or "th" in filled:
        return _label(icon) or _sign(icon) or (_UNKNOWN if icon.tag == "svg" else None)
    if icon.tag == "svg" and filled[:1] == ["div"]:
        return None  # An illustration.
    return None if "a" in holders or icon.attrs.get("aria-hidden") == "true" else _label(icon)


def _label(icon: LexborNode) -> str | None:
    wrappers = [icon.parent] if icon.parent and is_alone(icon) else []
    labels = [node.attrs.get(name) for node in (icon, *wrappers) for name in ("aria-label", "title")]
    labels += [title.text() for title in icon.iter() if title.tag == "title"]
    return next((" ".join(text.split()) for text in labels if text and text.strip()), None)


def _sign(icon: LexborNode) -> str | None:
    attributes = [node.attributes for node in (icon, *icon.css("use"))]
    names = (
        each.get(name) or "" for each in attributes for name in ("class", "data-icon", "href", "xlink:href")
    )
    if named := _NAME.search(" ".join(names)):
        return _TICK if named[1] else _CROSS
    outline = (path.attrs.get("d") or "") if (path := icon.css_first("path")) else ""
    return next((sign for sign, starts in _OUTLINES.items() if outline.startswith(starts)), None)
