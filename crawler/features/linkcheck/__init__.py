"""Finding broken links and anchors, and saying which links could not be verified. Start at `broken.py`."""

import sqlite3
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from ...core import folders
from ...core.errors import UsageError
from ...core.gaps import Gap
from ...core.results import FRAGMENTS
from ...core.settings import Settings, readers
from ...core.settings.flags import Life, Topic
from ...core.settings.needs import Needs
from ...core.tables import Table
from ...parse.jobs import ExtractorSpec
from ...store.results import ColumnResult, Rows
from ...store.steps import Tables
from ..feature import Crawl, Feature

if TYPE_CHECKING:
    from ...frontier.admission import Admission
    from ...frontier.seams import LinkGate
    from ...store.database import Store
    from .results import PageSignals  # noqa: F401

T = TypeVar("T")


_TABLES = """
-- Each site's answer to a request for a page that cannot exist.
CREATE TABLE made_up (site TEXT PRIMARY KEY, answer TEXT NOT NULL) WITHOUT ROWID;
-- The map of --expect-redirects.
CREATE TABLE expected (url TEXT NOT NULL, expected TEXT NOT NULL, UNIQUE (url, expected));
CREATE TABLE markup (sequence INTEGER PRIMARY KEY, markup TEXT NOT NULL, texts TEXT NOT NULL);
CREATE TRIGGER unmarked AFTER DELETE ON records BEGIN DELETE FROM markup WHERE sequence = old.sequence; END;
"""


class LinkCheckSettings(Settings):
    # fmt: off
    check_external: bool = Topic.CHECKS(False, "Request each link that leaves the scope.", judges=True)
    check_anchors: bool = Topic.CHECKS(False, "Check that each #fragment has a target.", judges=True)
    fail_on_broken: bool = Topic.CHECKS(
        False, "List broken links and exit 3; exit 4 if the check is incomplete.", life=Life.COMMAND,
        judges=True)
    accept: tuple[int, ...] = Topic.CHECKS(
        (), "Do not count this HTTP status as broken.", readers.whole(100, 999), "STATUS")
    junit: str | None = Topic.CHECKS(
        None, "Write the link check's result as JUnit XML.", readers.path, "FILE", life=Life.COMMAND,
        judges=True)
    expect_redirects: str | None = Topic.CHECKS(
        None, "A table of old and new URLs: exit 3 unless each old one moves for good, in one hop, to its "
        "new one.", readers.path, "FILE", life=Life.COMMAND, judges=True)
    markdown: bool = Topic.CHECKS(False, "Check FOLDER's Markdown sources, even if it has HTML files.")
    # fmt: on

    @property
    def reads_markdown(self) -> bool:
        return self.markdown and self.base_url is not None


class _Markup(ColumnResult[T]):
    def save(self, db: sqlite3.Connection, rows: Rows) -> None:
        """Neither column may be null."""
        db.executemany("INSERT OR IGNORE INTO markup VALUES (?, '{}', '{}')", (row[:1] for row in rows))
        db.executemany(f"UPDATE markup SET {self.name} = ?3 WHERE sequence = ?1", rows)


SIGNALS = _Markup["PageSignals"]("markup", table="markup")
TEXTS = _Markup[dict[str, str]]("texts", table="markup")
"""The text of links, by fingerprint. Where a link to a fragment has another, by FINGERPRINT#FRAGMENT."""
ANCHORS = ColumnResult[list[str]]("anchors", table="extras")
"""The names that a fragment may point at."""
_FRAGMENTS = ColumnResult[list[tuple[int, str]]](FRAGMENTS.name, table="extras")


class LinkCheckFeature(Feature):
    settings = LinkCheckSettings
    exports = ("links", "broken", "redirects")
    late_flags: ClassVar = {"anchors": "--check-anchors"}

    def needs(self, settings: Settings) -> Needs:
        own = LinkCheckSettings.of(settings)
        has_verdict = own.fail_on_broken or (own.junit is not None and not own.expect_redirects)
        return Needs(
            outside_links=own.check_external,
            outside_assets=own.check_external,
            outside_pages=own.check_anchors,
            every_link=own.check_external or own.check_anchors or has_verdict or own.reads_markdown,
            link_verdict=has_verdict or own.expect_redirects is not None,
            plain_text=own.reads_markdown,
        )

    def check(self, settings: Settings, given: Mapping[str, Any]) -> None:
        if settings.checks_links and not settings.links:
            raise UsageError("a link check needs the link graph, which --no-links drops: give --links")
        needs = settings.needs
        reads_pages = needs.items or needs.whole_bodies or needs.routes or needs.pdfs
        if reads_pages and LinkCheckSettings.of(settings).reads_markdown:
            raise UsageError("Markdown sources can only be checked: for anything else, give the built site")

    def tables(self) -> Tables:
        return Tables(_TABLES, results=[SIGNALS, TEXTS, ANCHORS, _FRAGMENTS])

    def kept(self, settings: Settings) -> dict[str, Any]:
        return {"anchors": LinkCheckSettings.of(settings).check_anchors, "checks": settings.checks_links}

    def carry_over(self, old: "Store", new: "Store") -> None:
        new.db.executemany("INSERT INTO expected VALUES (?, ?)", old.db.execute("SELECT * FROM expected"))

    def gate(self, settings: Settings, store: "Store", admission: "Admission") -> "LinkGate | None":
        if not (settings.base_url and settings.checks_links):
            return None
        from .unlinked import UnlinkedFiles

        return UnlinkedFiles(store, admission)

    async def open(self, settings: Settings, crawl: Crawl) -> None:
        if settings.needs.link_verdict and settings.checks_links and not settings.base_url:
            from .probe import Soft404Probe

            crawl.seams.probe = Soft404Probe(crawl.store, crawl.admission.scope)

    def extractor(self, settings: Settings, store: "Store | None") -> ExtractorSpec | None:
        options = {
            "keeps_anchors": LinkCheckSettings.of(settings).check_anchors,
            "is_unplaced_folder": settings.base_url == folders.DEFAULT_BASE,
            "has_outline": settings.needs.outlines,
            "checks_canonical": not settings.needs.chosen_links,
        }
        if LinkCheckSettings.of(settings).reads_markdown:
            more = {"base_url": settings.base_url, "checks_images": settings.assets}
            return ExtractorSpec(f"{__name__}.markdown.extractor.MarkdownLinks", options | more)
        return ExtractorSpec(f"{__name__}.extractor.LinkDetails", options) if settings.checks_links else None

    def table(self, what: str, settings: Settings, store: "Store", gaps: Sequence[Gap]) -> Table:
        from .exports import table

        return table(what, store)


FEATURE = LinkCheckFeature()
