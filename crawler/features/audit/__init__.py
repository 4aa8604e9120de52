"""What is wrong with a crawled site, by rule. Start at `audit.py`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from ...core.errors import UsageError
from ...core.gaps import Gap
from ...core.settings import Settings, readers
from ...core.settings.flags import Life, Topic
from ...core.settings.needs import Needs
from ...core.tables import Table
from ...parse.jobs import ExtractorSpec
from ...store.steps import Tables
from ..feature import Crawl, Feature, Pipeline

if TYPE_CHECKING:
    from ...core.protocols import Stage
    from ...store.database import Store
    from ...store.folder import StateFolder

_IMPLIED = ("sitemaps", "assets", "check_anchors")
_TABLES = """
-- The rows of the last run's --baseline, and the URLs whose failures those accept.
CREATE TABLE baseline (rule TEXT NOT NULL, severity TEXT, url TEXT NOT NULL, detail TEXT, source TEXT);
CREATE TABLE accepted (id INTEGER PRIMARY KEY);
"""


class AuditSettings(Settings):
    # fmt: off
    audit: bool = Topic.CHECKS(
        False, "Find what is wrong with the site, and write the report. Turns on --sitemaps, --assets and "
        "--check-anchors.", judges=True, implies=_IMPLIED)
    skip_rule: tuple[str, ...] = Topic.CHECKS((), "Leave out the findings of this rule.", readers.text, "ID")
    fail_on: str | None = Topic.CHECKS(
        None, "Audit, and exit 3 for a finding this severe or worse; exit 4 if the audit is incomplete.",
        readers.choice("error", "warning", "notice"), "error|warning|notice", life=Life.COMMAND,
        implies=("audit", *_IMPLIED))
    baseline: str | None = Topic.CHECKS(
        None, "Accept the findings in this file from `export findings`.", readers.path, "FILE",
        life=Life.COMMAND)
    # fmt: on


class AuditFeature(Feature):
    settings = AuditSettings
    exports = ("findings",)
    late_flags: ClassVar = {"audit": "--audit"}

    def needs(self, settings: Settings) -> Needs:
        on = AuditSettings.of(settings).audit
        return Needs(every_link=on, link_verdict=on, robots_files=on, near_duplicates=on, outlines=on)

    def check(self, settings: Settings, given: Mapping[str, Any]) -> None:
        if AuditSettings.of(settings).fail_on and not AuditSettings.of(settings).audit:
            raise UsageError("--fail-on judges an audit's findings: for links alone, use --fail-on-broken")
        if AuditSettings.of(settings).baseline and not (settings.needs.link_verdict or settings.checks_links):
            raise UsageError("--baseline needs something to judge: add --fail-on error, or --fail-on-broken")
        if skipped := AuditSettings.of(settings).skip_rule:
            from .audit import check_rule_ids

            check_rule_ids(skipped)

    def tables(self) -> Tables:
        return Tables(_TABLES)

    def kept(self, settings: Settings) -> dict[str, Any]:
        return {"audit": AuditSettings.of(settings).audit}

    def extractor(self, settings: Settings, store: "Store | None") -> ExtractorSpec | None:
        return (
            ExtractorSpec(f"{__name__}.extractor.AuditSignals") if AuditSettings.of(settings).audit else None
        )

    async def open(self, settings: Settings, crawl: Crawl) -> None:
        if not AuditSettings.of(settings).baseline:
            with crawl.store.transaction():
                crawl.store.db.execute("DELETE FROM baseline")
                crawl.store.db.execute("DELETE FROM accepted")

    async def stage(self, settings: Settings, pipeline: Pipeline) -> "Stage | None":
        if not AuditSettings.of(settings).audit:
            return None
        from .sizes import StatedSizes

        return StatedSizes()

    def conclude(self, settings: Settings, folder: "StateFolder", store: "Store") -> None:
        if AuditSettings.of(settings).baseline:
            from .review import accept_failures

            accept_failures(store)

    def gaps(self, store: "Store") -> Iterable[Gap]:
        if not store.db.execute("SELECT 1 FROM baseline").fetchone():
            return ()
        from .known import wall

        return wall(store)

    def next_steps(self, settings: Settings) -> Iterable[str]:
        return ["export findings -o findings.csv"] * AuditSettings.of(settings).audit

    def table(self, what: str, settings: Settings, store: "Store", gaps: Sequence[Gap]) -> Table:
        from .audit import Audit, Finding

        return Table.of(Finding, Audit(store, settings, gaps).findings())


FEATURE = AuditFeature()
