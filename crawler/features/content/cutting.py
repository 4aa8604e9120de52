"""Cutting the main part of a page down to its article, if it is one."""

from itertools import takewhile

from selectolax.lexbor import LexborNode

from . import kinds
from .article import Article
from .nodes import BOXES, FLOW, HEADINGS, ancestors, below, children, elements, ids, prose_size, shape, size

_MAX_TEXT, _MAX_ELEMENTS = 200_000, 10_000  # A larger main part is kept whole, with no search for an article.
_SHORTEST_CLAIMED = 150
_SHORTEST_UNCLAIMED = 350
_MOST = 0.8
_PARAGRAPH = 150
_HEADLINE = 25
_COMMENTS = ":is(div, section, ol, ul):is(#comments, .comments, .comment, .comment-list, .commentlist)"


def cut_to_article(root: LexborNode, is_claimed: bool) -> None:
    """`is_claimed` is whether the page says that it is an article. If not, any doubt leaves it whole."""
    shortest = _SHORTEST_CLAIMED if is_claimed else _SHORTEST_UNCLAIMED
    if not shortest <= size(root) <= _MAX_TEXT or len(root.css("*")) > _MAX_ELEMENTS:
        return
    comments = [node for node in below(root, _COMMENTS) if not node.css_first("h1")]
    in_comments = {block.mem_id for node in comments for block in node.css("pre")}
    code = [block for block in root.css("pre") if block.mem_id not in in_comments]
    if (code and not is_claimed) or all(child.tag in FLOW for child in root.iter()):
        return
    article = Article(root)
    if (prose := article.prose_in(root)) < shortest or kinds.is_listing(root, article):
        return
    for node in comments if is_claimed else ():
        if not article.is_in(node):
            node.decompose(recursive=False)
    for node in _surplus(root, article, code, is_sure=is_claimed and prose >= _SHORTEST_UNCLAIMED):
        node.decompose(recursive=False)


def _surplus(root: LexborNode, article: Article, code: list[LexborNode], is_sure: bool) -> list[LexborNode]:
    container = _container(root, article, code)
    outside, clutter = _outside(root, container), [] if code else _clutter(container, article)
    if is_sure:
        return [*outside, *clutter]
    if kinds.has_entries(outside, container, article.prose_in(root), is_marked=root.tag != "body"):
        outside = kinds.boilerplate_in(outside)
    return [*outside, *(node for node in clutter if node.is_element_node and kinds.is_boilerplate(node))]


def _container(root: LexborNode, article: Article, code: list[LexborNode]) -> LexborNode:
    """The innermost element that holds most of the article's prose, and all of its code."""
    node, most = root, article.prose_in(root) * _MOST
    while (child := max(node.iter(), key=article.prose_in, default=None)) is not None:
        if article.prose_in(child) <= most or child.tag in FLOW - {"table"}:
            break
        if code and not ids(code) <= ids(child.css("pre")):
            break
        if any(_continues(other, child, article) for other in node.iter() if other.mem_id != child.mem_id):
            break
        node = child
    return node


def _continues(sibling: LexborNode, node: LexborNode, article: Article) -> bool:
    """Whether the article goes on in the sibling."""
    if sibling.tag in FLOW:
        return article.prose_in(sibling) >= _PARAGRAPH or (sibling.tag == "table" != node.tag)
    return _is_another_piece(sibling, node, article)


def _is_another_piece(box: LexborNode, piece: LexborNode, article: Article) -> bool:
    """Sites break an article into like boxes, to put adverts between them. trafilatura may take only one."""
    if box.tag not in ("div", "section") or shape(box) != shape(piece) or box.css_first("h1"):
        return False
    if box.tag == "section" and article.is_in(box):
        return True
    paragraphs = [count for block in box.css("p") if (count := prose_size(block)) >= _PARAGRAPH]
    return box.attrs.get("class") == piece.attrs.get("class") and sum(paragraphs) > size(box) * 2 // 3


def _outside(root: LexborNode, container: LexborNode) -> list[LexborNode]:
    """All that is not in the container, except the title."""
    ends = [end for end in (container, _title(root, container)) if end is not None]
    holders = {node.mem_id: node for end in ends for node in ancestors(end)}
    ignored = ids([*ancestors(root), container])
    kept = ids(ends).union(holders)
    parents = (node for node in holders.values() if node.mem_id not in ignored)
    return [child for parent in parents for child in children(parent) if child.mem_id not in kept]


def _title(root: LexborNode, container: LexborNode) -> LexborNode | None:
    """The last h1 before the container, or failing that the last h2, unless it has an h1 of its own."""
    if container.css_first("h1"):
        return None
    before = takewhile(lambda node: node.mem_id != container.mem_id, root.traverse())
    headings = [heading for heading in before if heading.tag in ("h1", "h2") and size(heading)]
    return min(reversed(headings), key=lambda heading: heading.tag or "", default=None)


def _clutter(container: LexborNode, article: Article) -> list[LexborNode]:
    """What is set among the article's paragraphs, and is no part of it."""
    lost, waiting, whole = [], [container], article.prose_in(container)
    while waiting:
        inner = elements(waiting.pop())
        largest = max(inner, key=article.prose_in, default=container)
        last = max((at for at, node in enumerate(inner) if article.is_in(node)), default=-1)
        for at, node in enumerate(inner):
            if node.tag in FLOW:
                lost += [] if _is_in_the_flow(node, article, is_between=at < last) else [node]
            elif node.css_first("h1") or article.prose_in(node) > whole // 4:
                waiting.append(node)
            elif article.prose_in(largest) > whole // 4 and _is_another_piece(node, largest, article):
                continue
            elif article.is_in(node):
                waiting.append(node)
            elif node.tag in BOXES or node.css_first("div, p, li"):
                lost += _clutter_in(node, is_between=at < last)
    return lost


def _is_in_the_flow(block: LexborNode, article: Article, is_between: bool) -> bool:
    if block.tag in ("h1", "table"):
        return True
    if block.tag == "p" and _is_a_link(block):
        return False
    return article.is_in(block) or (is_between and not kinds.is_boilerplate(block))


def _is_a_link(node: LexborNode) -> bool:
    """A paragraph that is the headline of another page."""
    return size(node) > _HEADLINE and prose_size(node) < size(node) // 4 and "://" not in node.text()


def _clutter_in(box: LexborNode, is_between: bool) -> list[LexborNode]:
    """trafilatura passes over a box that holds a quotation, a table, a list, a heading or a picture."""
    if box.css_first("blockquote"):
        return []
    if kinds.is_boilerplate(box):
        return [box]
    text, prose, pictures = size(box), prose_size(box), len(box.css("img"))
    is_list = not pictures and prose > text * 3 // 4 and len(box.css("li, dd")) > 1
    is_heading = is_between and 0 < text == sum(map(size, box.css(HEADINGS)))
    if is_list or is_heading or box.css_first(kinds.DATA_TABLES):
        return []
    if pictures == 1 and prose == text:
        return [node for node in box.traverse(include_text=True) if node.is_text_node]  # Its caption.
    return [box]
