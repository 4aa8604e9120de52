"""What the reader must know to judge the findings: trouble in the crawl, and what the report leaves out."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ...core.gaps import Code
from ...core.messages import count, sentence
from ...store.database import Store
from .catalog import TYPES, Catalog
from .changes import ReportChanges
from .findings import RuleFindings
from .links import ReportLinks

_VIEWS = {
    Code.HANDLER_FAILED: "#/pages?status=handler",
    Code.CUT_BODIES: "#/pages?mark=truncated",
    Code.INCOMPLETE_RENDERS: "#/pages?mark=truncated",
    Code.APP_SHELLS: "#/pages?mark=is_shell",
    Code.UNFINISHED: "#/pages?type=queued",
    Code.LOGIN_WALL: "#/pages?type=redirect",
    **dict.fromkeys((Code.FAILED_PAGES, Code.REFUSED_PAGES, Code.FAILED_ASSETS), "#/pages?type=failed"),
    **dict.fromkeys((Code.CLOSED_PATTERNS, Code.SPELLING), "#/skipped?reason=trap"),
    **dict.fromkeys((Code.HOST_LIMIT, Code.KNOWN, Code.PRIVATE), "#/skipped"),
}


class Note(NamedTuple):
    text: str
    """Commands are between backticks."""
    address: str = ""
    """Of the view that has the details."""


def troubles(figures: Mapping[str, Any]) -> Iterator[Note]:
    for gap in figures["gaps"]:
        yield Note(sentence(gap["hint"]), _VIEWS.get(gap["code"], "#/crawl"))


def cuts(
    store: Store,
    catalog: Catalog,
    links: ReportLinks,
    findings: list[RuleFindings],
    changes: ReportChanges | None,
) -> Iterator[tuple[str, str, str]]:
    """Each list that is cut: which it is, a sentence on that, and the command that gives it whole."""

    def holds(kept: int, total: int, what: str) -> str:
        return f"This report holds {kept:,} of the {total:,} {what}."

    for name, kept in catalog.kept.items():
        if name in TYPES and kept < catalog.totals[name]:
            text = holds(kept, catalog.totals[name], f"URLs under “{TYPES[name]}”")
            yield "pages", text, "" if name == "queued" else "export pages"
    for reason, total in store.counts("skip").items():
        if catalog.kept[reason] < total:
            yield "skipped", holds(catalog.kept[reason], total, f"URLs skipped as {reason}"), "export skipped"
    for finding in findings:
        if finding.kept < finding.total:
            yield (
                finding.rule.id,
                holds(finding.kept, finding.total, f"findings of {finding.rule.id}"),
                "export findings",
            )
    if changes and len(changes.rows) < changes.totals.total():
        yield "changes", holds(len(changes.rows), changes.totals.total(), "changes"), "diff"
    if not store.meta.links_dropped:
        yield from (("links", text, "export links") for text in _link_cuts(store, catalog, links))


def _link_cuts(store: Store, catalog: Catalog, links: ReportLinks) -> Iterator[str]:
    if len(catalog.fingerprints) < sum(catalog.totals.values()) + sum(store.counts("skip").values()):
        yield "Links to and from the URLs that this report leaves out are not shown."
    if links.sources < len(catalog.fetched_ids):
        yield f"This report holds the links of only its first {count(links.sources, 'URL')}."
    if not links.has_every_text:
        yield "The text of some links is left out."
