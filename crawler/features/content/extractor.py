"""A page's content as text, Markdown or HTML, and what the page declares about it."""

from dataclasses import dataclass

from selectolax.lexbor import LexborHTMLParser, LexborNode

from ...core import headers
from ...core.model import Format
from ...core.results import ParseResult
from ...parse import assets, decoding
from ...parse.document import Document, Extractor
from ...parse.jobs import Job
from ...parse.resolving import Resolvers
from ...parse.shadow import tree_for
from . import (
    AUTHOR,
    CODE_ENDS,
    CONTENT,
    PUBLISHED,
    STRUCTURED_DATA,
    UNMATCHED,
    Heading,
    convert,
    kinds,
    marks,
    visible,
)
from .boxes import label_tabs, quote_admonitions, unfold_summaries
from .code import tidy_code
from .convert import with_content
from .cutting import cut_to_article
from .doxygen import rewrite_doxygen
from .formulas import write_formulas
from .headings import tidy_headings
from .icons import write_icons
from .main_part import main_part
from .metadata import Metadata, read_metadata
from .nodes import outermost, wrap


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
        if self.form == "html":
            matches = outermost(tree.css(self.selector)) if self.selector else None
            content = document.text if matches is None else "\n".join(node.html or "" for node in matches)
            outline = None
        else:
            parts = _parts(tree, metadata, self.selector)
            parsed = parsed.adding(CODE_ENDS, _code_ends(parts) if self.form == "text" else None)
            content, outline = self._convert(parts, document)
        if self.selector and not content:
            # With a remark and no hash, it is a page that gave no text, and its last good version stays.
            parsed = parsed._replace(remark=parsed.remark or "--content-selector matched no text")
            return parsed.adding(CONTENT, "").adding(UNMATCHED, False)
        return with_content(parsed, content, outline)

    def _convert(self, parts: list[LexborNode], document: Document) -> tuple[str, list[Heading]]:
        outline = convert.Outline()
        texts = [
            convert.to_markdown(part, outline, document.resolver, self.keeps_links)
            if self.form == "markdown"
            else convert.to_text(part, outline)
            for part in parts
        ]
        return outline.locate("\n\n".join(filter(None, texts)))


def _code_ends(parts: list[LexborNode]) -> list[str] | None:
    code = "\n".join(block.text() for part in parts for block in part.css("pre")).strip()
    return [code.partition("\n")[0].strip(), code.rpartition("\n")[2].strip()] if code else None


def _parts(tree: LexborHTMLParser, metadata: Metadata, selector: str | None) -> list[LexborNode]:
    """The elements that are content, in markup that the converter can write."""
    if (body := tree.body) is None:
        return []
    marks.clear(body)
    write_formulas(body)
    write_icons(body)
    visible.drop_what_is_not_text(tree)
    if not selector:
        return _what_a_reader_came_for(body, metadata)
    parts = [wrap(node) for node in outermost(tree.css(selector))]  # The node itself may be replaced.
    for part in parts:
        label_tabs(part)
        _simplify(part)
    return parts


def _simplify(root: LexborNode) -> None:
    rewrite_doxygen(root)
    tidy_code(root)
    quote_admonitions(root)
    tidy_headings(root)
    unfold_summaries(root)


def _what_a_reader_came_for(body: LexborNode, metadata: Metadata) -> list[LexborNode]:
    is_manual = kinds.is_manual(body, metadata)
    label_tabs(body)
    visible.drop_hidden(body)
    _simplify(body)
    parts = main_part(body, is_manual)
    if parts and not is_manual and not kinds.claims_another_kind(metadata):
        parts = parts if len(parts) == 1 else [body]
        cut_to_article(parts[0], kinds.claims_an_article(metadata))
    return parts
