"""Each page's main content as text, Markdown or HTML, and the text of PDFs. Start at `extractor.py`."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from ...core.model import Format, Kind
from ...core.settings import Settings, readers
from ...core.settings.flags import Topic
from ...core.settings.needs import Needs
from ...parse.jobs import ExtractorSpec
from ...store.results import ColumnResult, RecordResult, StoredResult
from ...store.steps import Tables
from ..feature import READING, Feature

if TYPE_CHECKING:
    from ...store.database import Store


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ContentSettings(Settings):
    # fmt: off
    content: str | None = Topic.KEEP(
        None, "Keep each page's content.", readers.choice("text", "markdown", "html"), "text|markdown|html")
    content_links: bool = Topic.KEEP(True, "In Markdown, keep the text of links without their URLs.")
    content_selector: str | None = Topic.KEEP(
        None, "The part of a page that is content.", readers.text, "CSS")
    # fmt: on

    @property
    def form(self) -> str | None:
        return self.content or ("text" if self.content_selector else None)


def _keeps_content(settings: Settings) -> bool:
    return ContentSettings.of(settings).form is not None


CONTENT = ColumnResult[str]("content", table="extras", is_text=True, is_wanted=_keeps_content)
STRUCTURED_DATA = ColumnResult[str]("structured_data", table="extras", is_text=True, is_wanted=_keeps_content)
"""A JSON array."""
CONTENT_HASH = RecordResult[str]("content_hash", is_wanted=_keeps_content)
PUBLISHED = RecordResult[str]("published", is_wanted=_keeps_content)
AUTHOR = RecordResult[str]("author", is_wanted=_keeps_content)
OUTLINE = StoredResult[list[list[Any]]]("outline", is_wanted=_keeps_content)
"""The fields of each `Heading`. Only an HTML page has one."""


class Heading(NamedTuple):
    at: int
    """Where its line starts in the content."""
    level: int
    text: str
    anchor: str
    """Empty if nothing in the page leads to it."""


class ContentFeature(Feature):
    settings = ContentSettings
    late_flags: ClassVar = {"content": "this --content"}

    def needs(self, settings: Settings) -> Needs:
        own = ContentSettings.of(settings)
        pdfs = own.content in ("text", "markdown")
        return Needs(
            plain_text=own.content is not None,
            pdfs=pdfs,
            pdf_text=pdfs and find_spec("pypdfium2") is not None,
            near_duplicates=own.form is not None,
        )

    def check(self, settings: Settings, given: Mapping[str, Any]) -> None:
        if selector := ContentSettings.of(settings).content_selector:
            from ...parse.selectors import check_selector

            check_selector("--content-selector", selector)

    def tables(self) -> Tables:
        # The content comes last, so that its row is not written again.
        return Tables(results=[CONTENT_HASH, PUBLISHED, AUTHOR, OUTLINE, STRUCTURED_DATA, CONTENT])

    def kept(self, settings: Settings) -> dict[str, Any]:
        own = ContentSettings.of(settings)
        kept = {
            "content": own.form
            and [own.content, own.content_selector, *([] if own.content_links else ["no links"])],
            "pdfs": settings.needs.pdf_text,
        }
        return {**kept, "reading": READING} if own.form else kept

    def extractor(self, settings: Settings, store: "Store | None") -> ExtractorSpec | None:
        if not (own := ContentSettings.of(settings)).form:
            return None
        from ...core.formats import size_limit

        options = {
            "form": own.form,
            "selector": own.content_selector,
            "keeps_links": own.content_links,
            "reads_pdfs": settings.needs.pdf_text,
            "max_pdf_bytes": size_limit(Kind.PAGE, Format.PDF, settings),
        }
        return ExtractorSpec(f"{__name__}.extractor.Content", options)

    def hints(self, settings: Settings, store: "Store") -> Iterator[str]:
        from ...core.formats import NEEDS_PDF_EXTRA, PDF_TYPES
        from ...store import queries

        selector = ContentSettings.of(settings).content_selector
        if selector and not queries.has_content(store, least=1):
            yield f"--content-selector {selector} matched no text on any page"
        # Without the extra, PDFs are not downloaded. One that fails to load leaves word in their records.
        detail = NEEDS_PDF_EXTRA if settings.needs.pdf_text else None
        types = store.counts("type").keys() & PDF_TYPES if settings.needs.pdfs else ()
        if any(store.records.has_unread(media, detail) for media in types):
            yield NEEDS_PDF_EXTRA

    def next_steps(self, settings: Settings) -> Iterable[str]:
        return ["export files -o pages"] * bool(ContentSettings.of(settings).content)


FEATURE = ContentFeature()
