"""A page's content as text, Markdown or HTML, and what the page declares about it."""

from dataclasses import dataclass

from selectolax.lexbor import LexborHTMLParser, LexborNode

from ...core import headers
from ...core.model import Format
from ...core.results import ParseResult
from ...parse import assets, decoding
from ...parse.document import Document, Extractor
from ...parse.jobs import Job
from ...parse.resolving import Resolver, Resolvers
from ...parse.shadow import tree_for
from . import AUTHOR, PUBLISHED, STRUCTURED_DATA, convert, kinds, visible
from .code import tidy_code
from .convert import with_content
from .cutting import cut_to_article
from .main_part import main_part
from .metadata import Metadata, read_metadata
from .nodes import outermost


@dataclass
class Content(Extractor):
    form: str
    selector: str | None = None
    keeps_links: bool = True
    reads_pdfs: bool = False
    max_pdf_bytes: int | None = None

    def read(self, job: Job, resolvers: Resolvers) -> ParseResult | None:
        if job.format == Format.TEXT:
            return with_content(
                ParseResult(), decoding.other_text(headers.content_type(job.headers), job.body)[1]
            )
        if job.format == Format.PDF:
            from . import pdf

            return pdf.read(job.body, self.form, self.max_pdf_bytes, resolvers.at(job.url))
        return None

    def find_links(self, document: Document) -> None:
        if self.reads_pdfs:
            document.hrefs.followed += assets.embedded_pdfs(document.roots)

    def extract(self, document: Document, parsed: ParseResult) -> ParseResult:
        """This prunes the tree."""
        metadata = read_metadata(document.trees[0])
        tree = tree_for(document.trees, self.selector or "*")
        parsed = parsed.adding(PUBLISHED, metadata.published).adding(AUTHOR, metadata.author)
        parsed = parsed.adding(STRUCTURED_DATA, metadata.structured_data)
        return with_content(parsed, _convert(tree, document.text, metadata, self, document.resolver))


def _convert(
    tree: LexborHTMLParser, source: str, metadata: Metadata, options: Content, resolver: Resolver
) -> str:
    selector = options.selector
    if options.form == "html":
        return "\n".join(node.html or "" for node in outermost(tree.css(selector))) if selector else source
    visible.drop_what_is_not_text(tree)
    parts = outermost(tree.css(selector)) if selector else _what_a_reader_came_for(tree, metadata)
    for part in parts if selector else ():
        tidy_code(part)
    texts = (
        convert.to_markdown(part, resolver, options.keeps_links)
        if options.form == "markdown"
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
