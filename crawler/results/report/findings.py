"""The audit's findings, by rule. Those on one target, such as a broken link on many pages, make one row."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import Any

from ...audit import RULES, Audit, Finding, Rule
from .catalog import Catalog
from .limits import Limits
from .text import readable

_ALWAYS_KEPT = 1000


@dataclass(slots=True)
class Row:
    url: int
    detail: str
    count: int = 0
    sources: list[int] = field(default_factory=list)
    """The pages that hold the link or the image. It is empty if the URL itself is at fault."""


@dataclass
class RuleFindings:
    rule: Rule
    rows: list[Row] = field(default_factory=list)
    """The most widespread first."""
    total: int = 0
    kept: int = 0
    has_every_row: bool = True

    @property
    def urls(self) -> int:
        return len({row.url for row in self.rows})

    @property
    def has_sources(self) -> bool:
        return any(row.sources for row in self.rows)

    def data(self) -> dict[str, Any]:
        return {
            **{name: getattr(self.rule, name) for name in ("id", "severity", "title", "why", "mend")},
            "urls": [row.url for row in self.rows],
            "details": [row.detail for row in self.rows],
            "counts": [row.count for row in self.rows],
            # Steps between places repeat, and so compress well.
            "sources": [[b - a for a, b in pairwise([0, *row.sources])] for row in self.rows],
        }


def by_rule(audit: Audit, catalog: Catalog, limits: Limits) -> list[RuleFindings]:
    """Worst first, and within one severity the most findings first."""
    most_urls = len(catalog.urls) + limits.rows
    found = [
        _gather(RuleFindings(RULES[rule]), findings, catalog, limits, most_urls)
        for rule, findings in groupby(audit.findings(), lambda it: it.rule)
    ]
    severities = [rule.severity for rule in RULES.values()]
    return sorted(found, key=lambda it: (severities.index(it.rule.severity), -it.total))


def _gather(
    found: RuleFindings, findings: Iterable[Finding], catalog: Catalog, limits: Limits, most_urls: int
) -> RuleFindings:
    def has_room_for(url: str | None) -> bool:
        return url is None or url in catalog or len(catalog.urls) < most_urls or found.kept < _ALWAYS_KEPT

    rows: dict[tuple[str, str, bool], Row] = {}
    room = limits.characters
    for _, _, url, detail, source in findings:
        found.total += 1
        if (row := rows.get(key := (url, detail, source is None))) is None:
            if len(rows) >= limits.rows or room < 0 or not has_room_for(url):
                found.has_every_row = False
                continue
            row = rows[key] = Row(catalog.place(url), readable(detail))
            room -= len(url) + len(detail)
        row.count += 1
        if row.count == 1 or (found.kept < limits.findings and has_room_for(source)):
            found.kept += 1
            if source is not None:
                row.sources.append(catalog.place(source))
    found.rows = sorted(rows.values(), key=lambda row: -row.count)
    return found
