"""The audit's findings, by rule. Those on one URL, such as a broken link on many pages, make one row."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import Any

from ...features.audit.audit import RULES, SEVERITIES, Finding, Rule
from ...features.audit.review import Review
from .catalog import Catalog
from .limits import ReportLimits
from .text import readable

_ALWAYS_KEPT = 1000
_NO_SOURCE = -1


@dataclass(slots=True)
class Row:
    url: int
    count: int = 0
    sources: list[int] = field(default_factory=list)
    """For each finding that is kept, the page that holds the link or the image, if there is one."""
    details: list[int] = field(default_factory=list)

    @property
    def source(self) -> int | None:
        return next((source for source in self.sources if source != _NO_SOURCE), None)


@dataclass
class RuleFindings:
    rule: Rule
    example: str = ""
    """The URL of the first finding."""
    rows: list[Row] = field(default_factory=list)
    """The most widespread first."""
    details: list[str] = field(default_factory=list)
    total: int = 0
    new: int = 0
    kept: int = 0
    has_every_row: bool = True

    def data(self) -> dict[str, Any]:
        return {
            **{name: getattr(self.rule, name) for name in ("id", "severity", "title", "why", "fix")},
            "texts": self.details,
            "urls": [row.url for row in self.rows],
            "counts": [row.count for row in self.rows],
            "details": [row.details for row in self.rows],
            # Steps between places repeat, and so compress well.
            "sources": [[b - a for a, b in pairwise([0, *row.sources])] for row in self.rows],
        }


def by_rule(review: Review, catalog: Catalog, limits: ReportLimits) -> list[RuleFindings]:
    """Worst first, and within one severity the most findings first."""
    most_urls = len(catalog.urls) + limits.rows
    found = [
        _gather(RuleFindings(RULES[rule]), findings, catalog, limits, most_urls)
        for rule, findings in groupby(review.findings(), lambda pair: pair[0].rule)
    ]
    deque(review.gone(), maxlen=0)  # It counts them.
    return sorted(found, key=lambda group: (SEVERITIES.index(group.rule.severity), -group.total))


def _gather(
    found: RuleFindings,
    findings: Iterable[tuple[Finding, bool]],
    catalog: Catalog,
    limits: ReportLimits,
    most_urls: int,
) -> RuleFindings:
    def may_name(url: str | None) -> bool:
        return url is None or url in catalog or len(catalog.urls) < most_urls or found.kept < _ALWAYS_KEPT

    rows: dict[str, Row] = {}
    details: dict[str, int] = {}
    room = limits.characters
    for (_, _, url, detail, source), is_new in findings:
        found.new += is_new
        found.example = found.example or url
        found.total += 1
        if (row := rows.get(url)) is None:
            if len(rows) >= limits.rows or room < 0 or not may_name(url):
                found.has_every_row = False
                continue
            room -= 0 if url in catalog else len(url)
            row = rows[url] = Row(catalog.place(url))
        row.count += 1
        if row.count == 1 or (found.kept < limits.findings and room >= 0 and may_name(source)):
            found.kept += 1
            room -= 0 if detail in details else len(detail)
            row.details.append(details.setdefault(detail, len(details)))
            row.sources.append(_NO_SOURCE if source is None else catalog.place(source))
    found.rows = sorted(rows.values(), key=lambda row: -row.count)
    found.details = list(map(readable, details))
    return found
