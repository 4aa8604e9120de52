"""A page's content as text, Markdown or HTML, and what the page declares about it."""

from hashlib import sha256

from selectolax.lexbor import LexborHTMLParser, LexborNode

from ...core.model import Facts
from ...parse.jobs import Options
from ...parse.resolving import Resolver
from ...parse.shadow import Trees, tree_for
from . import convert, kinds, visible
from .code import tidy_code
from .cutting import cut_to_article
from .main_part import main_part
from .metadata import Metadata, read_metadata
from .nodes import outermost


def of_page(facts: Facts, trees: Trees, source: str, options: Options, resolver: Resolver) -> Facts:
    """The facts, with the content added. This prunes the tree."""
    metadata = read_metadata(trees[0])
    tree = tree_for(trees, options.content_selector or "*")
    return with_content(facts, _render(tree, source, metadata, options, resolver))._replace(
        published=metadata.published, author=metadata.author, structured_data=metadata.structured_data
    )


def with_content(facts: Facts, content: str) -> Facts:
    return facts._replace(content=content, content_hash=sha256(content.encode()).hexdigest())


def _render(
    tree: LexborHTMLParser, source: str, metadata: Metadata, options: Options, resolver: Resolver
) -> str:
    selector = options.content_selector
    if options.content == "html":
        return "\n".join(node.html or "" for node in outermost(tree.css(selector))) if selector else source
    visible.drop_what_is_not_text(tree)
    parts = outermost(tree.css(selector)) if selector else _what_a_reader_came_for(tree, metadata)
    for part in parts if selector else ():
        tidy_code(part)
    texts = (
        convert.to_markdown(part, resolver, options.content_links)
        if options.content == "markdown"
        else convert.to_text(part)
        for part in parts
    )
    return "\n\n".join(filter(None, texts))


def _what_a_reader_came_for(tree: LexborHTMLParser, metadata: Metadata) -> list[LexborNode]:
    if (body := tree.body) is None:
        return []
    visible.drop_hidden(body)
    tidy_code(body)
    is_manual = kinds.is_manual(body, metadata)
    parts = main_part(body, is_manual)
    if parts and not is_manual and not kinds.claims_another_kind(metadata):
        parts = parts if len(parts) == 1 else [body]
        cut_to_article(parts[0], kinds.claims_an_article(metadata))
    return parts
