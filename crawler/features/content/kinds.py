"""Telling an article from a manual's page, a listing, a product or a thread, which are kept whole."""

import re
from collections import defaultdict
from collections.abc import Iterator

from selectolax.lexbor import LexborNode

from .article import Article
from .metadata import Metadata
from .nodes import HEADINGS, ancestors, below, elements, names, prose_size, shape, size

_MANUAL_MAKERS = re.compile(
    r"antora|asciidoc|docbook|docfx|docusaurus|docutils|doxygen|exdoc|gitbook|javadoc|makeinfo|mdbook|"
    r"mediawiki|mintlify|mkdocs|pdoc|rustdoc|sphinx|starlight|texi2|vitepress|vuepress",
    re.IGNORECASE,
)
_MANUAL_MARKS = "a.headerlink, div.sphinxsidebar, div.rst-content, #mdbook-content, #mdbook-sidebar"
_ARTICLES = re.compile(r"(?<!Tech)Article$|BlogPosting$|^Report$")
_THREADS = frozenset(["DiscussionForumPosting", "QAPage"])
_NOT_ARTICLES = {
    *("APIReference", "CollectionPage", "Event", "FAQPage", "JobPosting", "Product"),
    *("ProductGroup", "ProfilePage", "SearchResultsPage", "og:product"),
    *("og:product.group", "og:product.item"),
}
_BOILERPLATE = re.compile(
    r"(?<![a-z])(?<!has-)(?<!with-)(?<!no-)(?<!tag-)(?<!category-)"
    r"(?:ads?(?![a-z])|advert|banner|breadcrumb|cookie|footer|nav(?:bar|igation)?(?![a-z])|newsletter|"
    r"popular|promo|recommend|related|respond|share|sharing|sidebar|social|sponsor|subscri|trending)"
)
_POSTS = "article, :is(div, li):is([itemtype], .post, .entry, .hentry, .card, .message, .comment)"
_ENTRIES = re.compile(r"^(?:article|li) |answer|card|chapter|comment|entry|item|message|post|reply|sect")
_ENTRY_NAMES = re.compile(r"(?<![a-z])(?:message|product|reply|replies|result|review)s?(?![a-z])")
_SURELY_CONTENT = re.compile(r"(?<![a-z])(?:answer|price)s?(?![a-z])")
DATA_TABLES = "table:has(th), table:has(tr + tr td + td)"
_LONG_READ = 1500
_SEVERAL = 3
_A_LISTING = 8


def is_manual(body: LexborNode, metadata: Metadata) -> bool:
    is_marked = bool(_MANUAL_MAKERS.search(metadata.generator)) or body.css_first(_MANUAL_MARKS) is not None
    return is_marked and not claims_an_article(metadata, by_date=False)


def claims_an_article(metadata: Metadata, by_date: bool = True) -> bool:
    """Open Graph's type is not enough, since many sites give it to every page."""
    is_dated = by_date and "og:article" in metadata.types and metadata.published is not None
    return is_dated or any(map(_ARTICLES.search, metadata.types))


def claims_another_kind(metadata: Metadata) -> bool:
    if metadata.types & _THREADS:
        return True
    return bool(metadata.types & _NOT_ARTICLES) and not claims_an_article(metadata, by_date=False)


def is_boilerplate(node: LexborNode) -> bool:
    return node.tag == "aside" or _BOILERPLATE.search(names(node)) is not None


def is_listing(root: LexborNode, article: Article) -> bool:
    """Whether what was taken for the article is spread over the entries of a listing, or is one of them."""
    groups: dict[object, list[LexborNode]] = defaultdict(list)
    for node in below(root, _POSTS):
        groups[_place(node)].append(node)
    return any(
        sum(map(article.prose_in, group)) > article.prose_in(root) * 2 // 3
        and sum(node.css_first("h1") is not None for node in group) != 1
        for group in groups.values()
        if len(group) >= _SEVERAL
    )


def _place(node: LexborNode) -> object:
    return node.parent.mem_id if node.parent else 0, shape(node)


def has_entries(lost: list[LexborNode], kept: LexborNode, prose: int, is_marked: bool) -> bool:
    """Whether cutting the page down to `kept` would cost it entries, and not just boilerplate."""
    like_kept = {_place(node) for node in (kept, *ancestors(kept)) if node.is_element_node}
    groups: dict[object, list[LexborNode]] = defaultdict(list)
    for node in _walk(lost):
        if is_boilerplate(node):
            continue
        if (node.tag == "table" and node.css_first("th")) or _SURELY_CONTENT.search(names(node)):
            return True
        place = _place(node)
        is_twin = place in like_kept and _ENTRIES.search(f"{node.tag} {shape(node)[1]}")
        if (is_twin or (prose < _LONG_READ and _ENTRY_NAMES.search(names(node)))) and prose_size(node):
            return True
        if node.tag in ("a", "article", "div", "dd", "li", "section", "tr"):
            groups[place].append(node)
    return any(_are_entries(group, prose, is_marked) for group in groups.values() if len(group) >= _SEVERAL)


def _are_entries(group: list[LexborNode], prose: int, is_marked: bool) -> bool:
    """Bare links are a menu, unless there are many of them in what the page marks as its main part."""
    rich = [node for node in group if _is_more_than_a_link(node)]
    entries = group if is_marked and len(group) >= _A_LISTING else rich
    if prose < _LONG_READ and len(entries) >= _A_LISTING:
        return True
    return len(entries) >= _SEVERAL and sum(map(size, entries)) > (
        prose // 5 if prose < _LONG_READ else prose
    )


def _is_more_than_a_link(node: LexborNode) -> bool:
    text = size(node)
    return text > 0 and (prose_size(node) > text // 3 or node.css_first(f"img, {HEADINGS}") is not None)


def boilerplate_in(nodes: list[LexborNode]) -> list[LexborNode]:
    return list(filter(is_boilerplate, _walk(nodes)))


def _walk(nodes: list[LexborNode]) -> Iterator[LexborNode]:
    """The nodes and the elements in them, except what is inside boilerplate."""
    waiting = [node for node in nodes if node.is_element_node]
    while waiting:
        yield (node := waiting.pop())
        if not is_boilerplate(node):
            waiting += elements(node)
