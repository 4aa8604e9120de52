"""The tables that an audit or a link check gives, or adds to."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, get_type_hints

from ...core.results import Page
from ...features.audit.audit import Audit, Finding, PageFacts
from ...features.linkcheck import survey
from ...features.linkcheck.broken import BrokenLink, LinkCheck
from ...store.database import Store
from ..settings import build_settings
from ..verdict import find_gaps
from . import links

Row = dict[str, Any]
Columns = dict[str, Any]


def audit_of(store: Store) -> Audit:
    return Audit(store, build_settings(store.meta.settings), find_gaps(store))


def table(what: str, store: Store) -> tuple[Columns, Iterator[Row]]:
    if what == "findings":
        return _table(Finding, audit_of(store).findings())
    if what == "redirects":
        return _table(links.Redirect, links.redirects(store))
    links.require_graph(store)
    left_out = links.columns_left_out(store)
    if what == "links":
        return _table(links.Link, links.all_links(store), left_out)
    return _table(BrokenLink, LinkCheck(store).broken(with_places="file" not in left_out), left_out)


def _table(
    row_type: Any, rows: Iterable[tuple[Any, ...]], left_out: Iterable[str] = ()
) -> tuple[Columns, Iterator[Row]]:
    """The columns that are left out are the last."""
    columns = {name: hint for name, hint in get_type_hints(row_type).items() if name not in left_out}
    return columns, (dict(zip(columns, row, strict=False)) for row in rows)


def with_page_facts(
    store: Store, columns: Columns, row_of: Callable[[Page], Row]
) -> tuple[Columns, Iterator[Row]]:
    """The table of pages. For what is not an HTML page, the facts are null."""
    audit, hints = audit_of(store), get_type_hints(PageFacts)
    pages = zip(store.records.pages(), map(audit.page_facts, survey.record_ids(store)), strict=True)
    rows = (row_of(page) | (facts._asdict() if facts else dict.fromkeys(hints)) for (_, page), facts in pages)
    return columns | {name: hint | None for name, hint in hints.items()}, rows
