"""What is wrong with a crawled site, by rule. Start at `audit.py`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from ...core.gaps import Gap
from ...core.settings import Settings, readers
from ...core.settings.flags import Topic
from ...core.settings.needs import Needs
from ...core.tables import Table
from ...parse.jobs import ExtractorSpec
from ..feature import Feature

if TYPE_CHECKING:
    from ...store.database import Store


class AuditSettings(Settings):
    # fmt: off
    audit: bool = Topic.CHECKS(
        False, "Find what is wrong with the site, and write the report. Turns on --sitemaps, --assets and "
        "--check-anchors.", judges=True)
    skip_rule: tuple[str, ...] = Topic.CHECKS((), "Leave out the findings of this rule.", readers.text, "ID")
    # fmt: on


class AuditFeature(Feature):
    settings = AuditSettings
    exports = ("findings",)
    late_flags: ClassVar = {"audit": "--audit"}

    def needs(self, settings: Settings) -> Needs:
        on = AuditSettings.of(settings).audit
        return Needs(every_link=on, link_verdict=on, robots_files=on, near_duplicates=on, outlines=on)

    def check(self, settings: Settings, given: Mapping[str, Any]) -> None:
        if skipped := AuditSettings.of(settings).skip_rule:
            from .audit import check_rule_ids

            check_rule_ids(skipped)

    def kept(self, settings: Settings) -> dict[str, Any]:
        return {"audit": AuditSettings.of(settings).audit}

    def extractor(self, settings: Settings, store: "Store | None") -> ExtractorSpec | None:
        return (
            ExtractorSpec(f"{__name__}.extractor.AuditSignals") if AuditSettings.of(settings).audit else None
        )

    def next_steps(self, settings: Settings) -> Iterable[str]:
        return ["export findings -o findings.csv"] * AuditSettings.of(settings).audit

    def table(self, what: str, settings: Settings, store: "Store", gaps: Sequence[Gap]) -> Table:
        from .audit import Audit
        from .rule import Finding

        return Table.of(Finding, Audit(store, settings, gaps).findings())


FEATURE = AuditFeature()
