"""Each page's main content as text, Markdown or HTML, and the text of PDFs. Start at `extractor.py`."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from ...core.gaps import Gap
from ...core.model import Format, Kind
from ...core.settings import Settings, readers
from ...core.settings.flags import Topic
from ...core.settings.needs import Needs
from ...parse.jobs import ExtractorSpec
from ...store.results import ColumnResult, RecordResult, StoredResult
from ...store.steps import Tables
from ..feature import Feature

if TYPE_CHECKING:
    from ...store.database import Store
    from ...store.folder import StateFolder


class ContentSettings(Settings):
    # fmt: off
    content: str | None = Topic.CONTENT(
        None, "Keep each page's main content as text or Markdown, or its whole HTML.",
        readers.choice("text", "markdown", "html"), "text|markdown|html")
    content_links: bool = Topic.CONTENT(True, "In Markdown, keep the text of links without their URLs.")
    content_selector: str | None = Topic.CONTENT(
        None, "Take what this selector matches as the content.", readers.text, "CSS")
    # fmt: on

    @property
    def form(self) -> str | None:
        return self.content or ("text" if self.content_selector else None)


CONTENT = ColumnResult[str]("content", table="extras", is_text=True)
STRUCTURED_DATA = ColumnResult[str]("structured_data", table="extras", is_text=True)
"""A JSON array."""
CONTENT_HASH = RecordResult[str]("content_hash")
PUBLISHED = RecordResult[str]("published")
AUTHOR = RecordResult[str]("author")
OUTLINE = StoredResult[list[list[Any]]]("outline")
"""The fields of each `Heading`. Only the text or Markdown of an HTML page has one."""
CODE_ENDS = StoredResult[list[str]]("code_ends")
"""The first and the last line of code in a page's text, which has no fences to tell it from a banner."""
CUTS = StoredResult[list[list[Any]]]("cuts")
"""The banners that were taken out of the content: where each was, and its text."""
UNMATCHED = StoredResult[bool]("unmatched")
"""Only a page on which --content-selector gave no text has it. It says whether an earlier crawl had some."""

_TABLES = """
-- Paragraphs at the edges of many pages. `absent` counts the crawls since a page last had it.
CREATE TABLE repeats (
    origin TEXT, text TEXT, pages INTEGER NOT NULL, is_banner INTEGER NOT NULL, absent INTEGER NOT NULL,
    PRIMARY KEY (origin, text)
) WITHOUT ROWID;
-- The last record that `conclude` has seen.
CREATE TABLE content_concluded (sequence INTEGER NOT NULL);
"""
_UNCONCLUDED = f"""SELECT 1 FROM results WHERE name IN ('{OUTLINE.name}', '{UNMATCHED.name}')
    AND sequence > (SELECT coalesce(max(sequence), 0) FROM content_concluded)"""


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
        results = (
            CONTENT_HASH,
            PUBLISHED,
            AUTHOR,
            OUTLINE,
            CODE_ENDS,
            CUTS,
            UNMATCHED,
            STRUCTURED_DATA,
            CONTENT,
        )
        return Tables(_TABLES, unconcluded=_UNCONCLUDED, results=results)

    def kept(self, settings: Settings) -> dict[str, Any]:
        own = ContentSettings.of(settings)
        return {
            "content": own.form
            and [own.content, own.content_selector, *([] if own.content_links else ["no links"])],
            "pdfs": settings.needs.pdf_text,
        }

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

    def conclude(self, settings: Settings, folder: "StateFolder", store: "Store") -> None:
        if not store.db.execute(_UNCONCLUDED).fetchone():
            return
        from . import banners, unmatched

        has_previous = store.meta.is_refresh and folder.previous.exists()
        with folder.previous.reading() if has_previous else nullcontext() as previous:
            if not ContentSettings.of(settings).content_selector:
                banners.remove(store, previous)
            elif previous:
                unmatched.compare(store, previous)
        with store.transaction():
            store.db.execute("DELETE FROM content_concluded")
            store.db.execute("INSERT INTO content_concluded VALUES (?)", (store.records.last_sequence(),))

    def gaps(self, store: "Store") -> Iterable[Gap]:
        if not (selector := store.meta.settings.get("content_selector")):
            return ()
        from . import unmatched

        return unmatched.gaps(store, selector)

    def closing_lines(self, settings: Settings, folder: "StateFolder", store: "Store") -> Iterable[str]:
        own = ContentSettings.of(settings)
        if own.content_selector or own.form in (None, "html"):
            return ()
        from . import banners

        return banners.describe(store)

    def hints(self, settings: Settings, store: "Store") -> Iterator[str]:
        from ...core.formats import NEEDS_PDF_EXTRA, PDF_TYPES

        if selector := ContentSettings.of(settings).content_selector:
            from . import unmatched

            yield from unmatched.hints(store, selector)
        # Without the extra, PDFs are not downloaded. One that fails to load leaves word in their records.
        detail = NEEDS_PDF_EXTRA if settings.needs.pdf_text else None
        types = store.counts("type").keys() & PDF_TYPES if settings.needs.pdfs else ()
        if any(store.records.has_unread(media, detail) for media in types):
            yield NEEDS_PDF_EXTRA

    def next_steps(self, settings: Settings) -> Iterable[str]:
        return ["export files -o pages"] * bool(ContentSettings.of(settings).content)


FEATURE = ContentFeature()
