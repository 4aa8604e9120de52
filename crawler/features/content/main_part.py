"""Finer rules for the main part than its landmarks give, since what they drop is lost from the content."""

from collections import Counter
from collections.abc import Container
from itertools import takewhile

from selectolax.lexbor import LexborNode

from ...parse.main_part import NAVIGATION, marked_main
from .nodes import ancestors, below, ids, is_alone, is_inside, outermost, prose_size, size

_NAVIGATION = (
    f"{NAVIGATION}, .navheader, .navfooter, "
    ":is(div, ol, ul):is(.breadcrumb, .breadcrumbs), a.skip-link, "
    ":is(div, blockquote)"
    ":is(.cookie-banner, #cookie-banner, .cookie-consent, #cookie-consent, .cookie-notice, #cookie-notice)"
)
_FOOTERS = "footer, :is(div, p, address):is(.footer, #footer, .site-footer, .page-footer)"
_SIDEBARS = "div:is(.sidebar, #sidebar, .navbar, #navbar, .nav, #nav)"
_PARAGRAPH = 200
_LINKS_IN_AN_INDEX = 5


def main_part(body: LexborNode, is_manual: bool) -> list[LexborNode]:
    """This prunes the tree."""
    marked = list(filter(size, marked_main(body)))
    boilerplate = {node.mem_id: node for node in _boilerplate(body, marked, is_manual)}
    part = max(marked, key=size, default=body)
    inside = [node for node in boilerplate.values() if _is_boilerplate_of(node, part, boilerplate)]
    if spared := _all_there_is(part, inside):
        del boilerplate[spared.mem_id]
    for node in boilerplate.values():
        node.decompose(recursive=False)
    return marked if any(map(size, marked)) and not _is_outweighed(marked, body) else [body]


def _boilerplate(body: LexborNode, marked: list[LexborNode], is_manual: bool) -> list[LexborNode]:
    footers = _footers(body, is_manual)
    others = [*below(body, _NAVIGATION), *_surroundings(body, marked, is_manual)]
    others += _controls(body) if is_manual else []
    holds_main = ids(holder for node in marked for holder in (node, *ancestors(node)))
    prose = prose_size(body)
    footers = [box for box in footers if not (box.css_first("h1, article") and prose_size(box) > prose // 2)]
    prose -= sum(map(prose_size, outermost(footers)))
    others = [node for node in others if not _holds_the_content(node, prose, bool(marked))]
    return [node for node in (*footers, *others) if node.mem_id not in holds_main]


def _holds_the_content(node: LexborNode, prose: int, has_main: bool) -> bool:
    """An unclosed element holds all that follows it, and some sites put the article in an aside."""
    own = prose_size(node)
    if own < _PARAGRAPH or own <= prose // 2:
        return False
    return node.css_first("h1, article") is not None or (not has_main and own > prose * 0.8)


def _is_boilerplate_of(node: LexborNode, part: LexborNode, boilerplate: Container[int]) -> bool:
    """Whether it is in the part, and not within other boilerplate there."""
    above = (holder.mem_id for holder in ancestors(node))
    return next((key for key in above if key == part.mem_id or key in boilerplate), None) == part.mem_id


def _all_there_is(part: LexborNode, boilerplate: list[LexborNode]) -> LexborNode | None:
    """The largest piece, if without boilerplate the part would have a title at most, as an index would."""
    if not boilerplate or len(part.css("img")) > sum(len(node.css("img")) for node in boilerplate):
        return None
    left, largest = size(part) - sum(map(size, boilerplate)), max(boilerplate, key=size)
    titles = sum(map(size, part.css("h1"))) - sum(size(h1) for node in boilerplate for h1 in node.css("h1"))
    is_index = len(largest.css("a")) >= _LINKS_IN_AN_INDEX and largest.tag != "footer"
    return largest if left == 0 or (left == titles and is_index and _follows_a_title(largest, part)) else None


def _follows_a_title(node: LexborNode, part: LexborNode) -> bool:
    """A page's own index does. A site's menu comes before the title."""
    return any(
        other.tag == "h1" for other in takewhile(lambda other: other.mem_id != node.mem_id, part.traverse())
    )


def _footers(body: LexborNode, is_manual: bool) -> list[LexborNode]:
    """The page's own, and not that of a quotation, or of each entry in a listing or a thread."""
    owners = ("blockquote", "figure", "li") + (() if is_manual else ("article", "section"))
    footers = [node for node in below(body, _FOOTERS) if not is_inside(node, *owners) and not node.css("pre")]
    places = [_place(node) for node in footers]
    parents = Counter(place for place, _ in set(places))
    return [node for node, (place, _) in zip(footers, places, strict=True) if parents[place] == 1]


def _place(node: LexborNode) -> tuple[object, int]:
    """What the footers of like entries have in common, and which entry this one belongs to."""
    path = tuple(holder.tag for holder in ancestors(node))
    return (node.tag, node.attrs.get("class"), path), node.parent.mem_id if node.parent else 0


def _surroundings(body: LexborNode, marked: list[LexborNode], is_manual: bool) -> list[LexborNode]:
    """Headers and sidebars outside the content. In a manual, a "sidebar" is a box in the text."""
    content = ids([*marked, *body.css("article, section, li")])
    return [
        node
        for node in below(body, "header, aside" if is_manual else f"header, aside, {_SIDEBARS}")
        if content.isdisjoint(ids(ancestors(node))) and not _is_content(node)
    ]


def _controls(body: LexborNode) -> list[LexborNode]:
    """Buttons that are in no sentence, and the page's table of contents beside its article."""
    buttons = body.css("div > button:not([aria-expanded])")
    lists = body.css("ul:not(article *, li *)") if body.css_first("article h1") else []
    return [
        *(button for button in buttons if is_alone(button)),
        *(node for node in lists if size(node) == sum(map(size, node.css("a[href^='#']"))) > 0),
    ]


def _is_content(node: LexborNode) -> bool:
    """A header deep in the page that holds the title, or a box with code."""
    is_deep = node.parent is not None and node.parent.tag != "body"
    return bool(node.css_first("h1") and is_deep if node.tag == "header" else node.css_first("pre"))


def _is_outweighed(marked: list[LexborNode], body: LexborNode) -> bool:
    """Whether the content lies elsewhere, as when `main` holds only an advert."""
    inside = sum(map(size, marked))
    outside = prose_size(body) - sum(map(prose_size, marked))
    if outside < _PARAGRAPH:
        return False
    if any(node.css_first("h1") for node in marked):
        return inside < _PARAGRAPH and outside > 10 * inside
    return outside > inside * (1 if body.css_first("h1") else 3)
