"""A stored crawl's audit, and what it adds to the table of pages."""

from collections.abc import Callable
from typing import Any, get_type_hints

from ...core.results import Page
from ...core.tables import Row, Table
from ...features.audit.audit import Audit, PageFacts
from ...features.linkcheck import survey
from ...store.database import Store
from ..settings import build_settings
from ..verdict import find_gaps


def audit_of(store: Store) -> Audit:
    return Audit(store, build_settings(store.meta.settings), find_gaps(store))


def with_page_facts(store: Store, columns: dict[str, Any], row_of: Callable[[Page], Row]) -> Table:
    """The table of pages. For what is not an HTML page, the facts are null."""
    audit, hints = audit_of(store), get_type_hints(PageFacts)
    pages = zip(store.records.pages(), map(audit.page_facts, survey.record_ids(store)), strict=True)
    rows = (row_of(page) | (facts._asdict() if facts else dict.fromkeys(hints)) for (_, page), facts in pages)
    return Table(columns | {name: hint | None for name, hint in hints.items()}, rows)
