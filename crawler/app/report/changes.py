"""What has changed since the previous crawl."""

from collections import Counter
from typing import Any

from ...store.database import Store
from ..queries.diff import Comparison
from .catalog import Catalog
from .limits import ReportLimits
from .text import readable


class ReportChanges:
    def __init__(self, old: Store, new: Store, catalog: Catalog, limits: ReportLimits) -> None:
        comparison = Comparison(old, new)
        self.totals: Counter[str] = Counter()
        sizes: Counter[str] = Counter()
        kept: dict[str, list[tuple[int, str, str]]] = {"removed": [], "changed": [], "added": []}
        for change in comparison.changes():
            self.totals[change.change] += 1
            if self.totals[change.change] <= limits.rows and sizes[change.change] < limits.characters:
                kept[change.change].append(
                    (catalog.place(change.url), change.change, summary := readable(change.summary))
                )
                sizes[change.change] += len(change.url) + len(summary)
        self.rows: list[Any] = [row for rows in kept.values() for row in rows]
        self.blind_spot = comparison.blind_spot
        self._is_incomplete = bool(comparison.gaps)

    @property
    def summary(self) -> str:
        counts = ", ".join(f"{count:,} {name}" for name, count in sorted(self.totals.items()))
        if self._is_incomplete:
            return (
                f"{counts or 'Nothing known to have changed'} since the previous crawl, but this one has gaps"
            )
        return f"{counts or 'No change'} since the previous crawl"
