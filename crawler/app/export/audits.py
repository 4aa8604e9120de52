"""A stored crawl's audit, and what it adds to the table of pages."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from itertools import chain, repeat
from typing import Any, get_type_hints

from ...core.errors import StateError
from ...core.results import Page
from ...core.tables import Row, Table
from ...features.audit import known
from ...features.audit.audit import Audit, Finding, PageFacts
from ...features.audit.review import Review
from ...features.linkcheck import survey
from ...store.database import Store
from ...store.folder import StateFolder
from ..settings import build_settings
from ..verdict import find_gaps


def audit_of(store: Store) -> Audit:
    return Audit(store, build_settings(store.meta.settings), find_gaps(store))


def review_of(folder: StateFolder, audit: Audit, fail_on: str | None = None) -> Review:
    """Against the baseline, or else against the previous crawl, if that was audited too."""
    with ExitStack() as stack:
        is_wanted = audit.settings.audit and not known.has_baseline(audit.site.store)
        earlier = _earlier(folder, stack) if is_wanted else None
        return Review(audit, earlier if earlier and earlier.settings.audit else None, fail_on)


def _earlier(folder: StateFolder, stack: ExitStack) -> Audit | None:
    with suppress(StateError):
        return audit_of(stack.enter_context(folder.previous.reading())) if folder.previous.exists() else None
    return None


def changed_findings(folder: StateFolder, store: Store) -> Table:
    """With no previous crawl, all of them are new."""
    with ExitStack() as stack:
        review = Review(audit_of(store), earlier := _earlier(folder, stack))
    added = (finding for finding, is_new in review.findings() if is_new or not earlier)
    changes = chain(zip(repeat("added"), added), zip(repeat("removed"), review.gone() if earlier else ()))
    rows = ({"change": change, **finding._asdict()} for change, finding in changes)
    return Table({"change": str, **get_type_hints(Finding)}, rows)


def with_page_facts(store: Store, columns: dict[str, Any], row_of: Callable[[Page], Row]) -> Table:
    """The table of pages. For what is not an HTML page, the facts are null."""
    audit, hints = audit_of(store), get_type_hints(PageFacts)
    pages = zip(store.records.pages(), map(audit.page_facts, survey.record_ids(store)), strict=True)
    rows = (row_of(page) | (facts._asdict() if facts else dict.fromkeys(hints)) for (_, page), facts in pages)
    return Table(columns | {name: hint | None for name, hint in hints.items()}, rows)
