"""The exports that give what has changed since they were last taken."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from ...core.errors import UsageError
from ...core.tables import Row, Table
from ...features.changes import ledger
from ...features.changes.current import CurrentPages
from ...features.changes.earlier import Earlier
from ...features.changes.items import KeyedItems
from ...features.changes.marks import Change, Entry, Mark
from ...features.changes.night import Summary
from . import PAGE_COLUMNS, item_key, page_columns, page_row, records_table


@contextmanager
def _marked(current: CurrentPages, name: str, is_peek: bool) -> Iterator[Mark]:
    """The mark moves only if the block runs to its end."""
    moves = not is_peek and ledger.is_writable(current.folder)
    with ledger.opened(current.folder, writes=moves) as db:
        mark = Mark(db, name, ledger.name_of(current.store))
        yield mark
        if moves:
            mark.move()


@contextmanager
def changes(current: CurrentPages, is_peek: bool) -> Iterator[Table]:
    if field := item_key(current.store):
        with _marked(current, f"items by {field}", is_peek) as mark:
            yield _of_items(current, mark, field)
        return
    with _marked(current, "changes", is_peek) as mark:
        entries = ((page.fingerprint, page.details, page.url) for page in current.summaries())
        mark.compare(entries, current.is_removed, keeps_labels=True)
        rows = ({"change": change.change} | _row(current, change) for change in mark.changes())
        yield Table({"change": str} | page_columns(current.store), rows)


def _row(current: CurrentPages, change: Change) -> Row:
    """A URL may come with another session id each night. The consumer must know it by one."""
    page = current.record(change.key) if change.change == "removed" else current.page(change.key)[0]
    fields = page_row(page) if page else dict.fromkeys(PAGE_COLUMNS[: PAGE_COLUMNS.index("content")])
    if current.form:  # Also for a file that has none, such as an archive.
        fields.setdefault("content", None)
    return fields | {"url": change.label}


def _of_items(current: CurrentPages, mark: Mark, field: str) -> Table:
    items = KeyedItems(current.store, field, current)
    if items.problem and current.is_judged:
        raise UsageError(items.problem)
    entries = items.entries(with_kept=current.is_settled) if current.is_judged else ()
    mark.compare(entries, lambda _: not current.why_no_removal, keeps_labels=False)
    rows = ({"change": change.change, "item": json.loads(change.label)} for change in mark.changes())
    return Table({"change": str, "item": dict[str, Any]}, rows)


@contextmanager
def changed_pages(current: CurrentPages, is_peek: bool) -> Iterator[Table]:
    with _with_new_content(current, "pages", current.summaries(), is_peek) as new:
        table = records_table(current.store)
        if table.columns.keys() == page_columns(current.store).keys():
            yield Table(table.columns, (_row(current, change) for change in new))
        else:
            yield Table(table.columns, _with_all_columns(current, table, new))


def _with_all_columns(current: CurrentPages, records: Table, new: Iterable[Change]) -> Iterator[Row]:
    """Such as an audit's, which only a pass over all the records can give."""
    wanted = {change.key: change for change in new}
    for fingerprint, row in zip(current.recorded(), records.rows, strict=True):
        if fingerprint in wanted and not current.kept(fingerprint):
            yield row | {"url": wanted.pop(fingerprint).label}
    yield from (_row(current, change) for change in wanted.values())


@contextmanager
def changed_files(current: CurrentPages, is_peek: bool) -> Iterator[Iterator[int]]:
    """The fingerprints of their pages."""
    originals = (
        page for page in current.originals() if current.is_settled or not current.kept(page.fingerprint)
    )
    with _with_new_content(current, "files", originals, is_peek) as new:
        yield (change.key for change in new)


@contextmanager
def _with_new_content(
    current: CurrentPages, name: str, pages: Iterable[Summary], is_peek: bool
) -> Iterator[Iterator[Change]]:
    with _marked(current, name, is_peek) as mark:
        if not mark.is_set:
            with Earlier.of(current.folder, current.store) as earlier:
                mark.presume(_entry(_comparable(page, current)) for page in earlier.summaries())
        mark.compare(map(_entry, pages), current.is_removed, keeps_labels=True)
        yield (change for change in mark.changes() if change.change != "removed")


def _entry(page: Summary) -> Entry:
    return page.fingerprint, page.content_hash or str(page.body), page.url


def _comparable(old: Summary, current: CurrentPages) -> Summary:
    """Where only one version of a page has a `content_hash`, the bodies are compared."""
    new = current.summary(old.fingerprint)
    is_same = new and (old.content_hash is None) != (new.content_hash is None) and old.body == new.body
    return new if new and is_same else old
