"""Rows out of a store, as JSON Lines, CSV or Parquet, in constant memory."""

import csv
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO, get_type_hints

from ...core.errors import UsageError
from ...core.results import Page
from ...core.tables import LazyColumns, Row, Table
from ...features.registry import FEATURES
from ...store import queries
from ...store.database import Store
from ...store.pages import ANSWERED
from ..folders import state_folder
from ..settings import build_settings
from ..verdict import find_gaps

if TYPE_CHECKING:
    from ...features.changes.current import CurrentPages

FORMATS = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".csv": "csv", ".parquet": "parquet"}
_OTHER_FORMATS = re.compile(
    r"\.(tsv|xlsx?|ods|xml|html?|md|pdf|ya?ml|toml|sql|db|sqlite3?|duckdb|arrow|feather|orc|avro|pq|pkl"
    r"|warc|wacz|zip|tar|gz|bz2|xz|zst)"
)
# A script may send one URL several requests.
_URLS = f"SELECT DISTINCT url FROM records CROSS JOIN urls USING (id) WHERE {ANSWERED} ORDER BY sequence"
_TIMES = ("fetched_at", "published")
PAGE_COLUMNS = list(Page.__dataclass_fields__)
_WHERE_THEY_APPLY = ("content", "fields", "worker")
_MAX_COLUMNS = 16_384  # As many as a spreadsheet has.
_WITH_CONTENT = ("published", "author", "structured_data", "content_hash")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_SIGNED_NUMBER = re.compile(r"[+-][$€£¥]?\.?[0-9][0-9.,]*(?:[eE][+-]?[0-9]+)?(?: ?[%€])?")
# JSON may leave these as they are, but terminals obey some, and line readers split at others.
_ESCAPED = {code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), 0x2028, 0x2029)}
_CONTROLS = dict.fromkeys({*range(0x20), *range(0x7F, 0xA0)} - {*b"\t\n\r"}, "\ufffd")
_to_json = json.JSONEncoder(ensure_ascii=False).encode


def page_row(page: Page) -> Row:
    row = {name: getattr(page, name) for name in PAGE_COLUMNS}
    for name in _WHERE_THEY_APPLY:
        if row[name] is None:
            del row[name]
    if page.content is None and page.near_duplicate_of is None:
        del row["near_duplicate_of"]
    for name in _WITH_CONTENT if page.content_hash is None else ():
        del row[name]
    return row


def _audited_row(page: Page) -> Row:
    return page_row(page) | {"near_duplicate_of": page.near_duplicate_of}


class Skipped(NamedTuple):
    url: str
    reason: str
    detail: str
    parent: str | None
    depth: int


def _item_columns(items: Iterable[Row]) -> dict[str, Any]:
    """Every key of any item, in the order first met."""
    columns: dict[str, Any] = {}
    for item in items:
        columns |= dict.fromkeys(item, Any)
        if len(columns) > _MAX_COLUMNS:
            raise UsageError(
                f"the items have over {_MAX_COLUMNS:,} different keys: export them as JSON Lines"
            )
    return columns


def current_pages(store: Store) -> "CurrentPages":
    from ...features.changes.current import CurrentPages  # A plain crawl's -o has no use for it.

    return CurrentPages(state_folder(store.path.parent), store)


def item_key(store: Store) -> str | None:
    return store.meta.settings.get("item_key") if _is_scrape(store) else None


def _is_scrape(store: Store) -> bool:
    return bool(store.meta.used_script or store.meta.settings.get("each") or store.items.count())


def page_columns(store: Store) -> dict[str, Any]:
    names = dict.fromkeys(field.partition("=")[0].strip() for field in store.meta.settings.get("extract", []))
    types = {name: datetime if name in _TIMES else hint for name, hint in get_type_hints(Page).items()}
    # The first release's columns keep their places, and those of --extract were its last.
    columns = {name: types[name] for name in PAGE_COLUMNS[: PAGE_COLUMNS.index("worker") + 1]}
    return columns | {f"fields.{name}": list[str] for name in names} | types


def records_table(store: Store) -> Table:
    if store.meta.settings.get("audit"):
        from .audits import with_page_facts

        return store.records.with_results(with_page_facts(store, page_columns(store), _audited_row))
    pages = Table(page_columns(store), (page_row(page) for _, page in store.records.pages()))
    return store.records.with_results(pages)


def _pages_table(store: Store) -> Table:
    """A refresh that keeps the pages' data gives their last good versions. A check gives the failures."""
    meta = store.meta
    keeps_data = any(map(meta.settings.get, ("content", "content_selector", "extract")))
    if (
        not (meta.is_refresh and keeps_data)
        or meta.awaits_walls
        or build_settings(meta.settings).needs.every_link
    ):
        return records_table(store)
    current, records = current_pages(store), records_table(store)
    return Table({**records.columns, "stale": str | None}, _with_kept_pages(current, records.rows))


def _with_kept_pages(current: "CurrentPages", records: Iterable[Row]) -> Iterator[Row]:
    for fingerprint, row in zip(current.recorded(), records, strict=True):
        if not ((kept := current.kept(fingerprint)) and kept.is_page):
            yield row
    for kept in (version for version in current.all_kept() if version.is_page):
        record = current.record(kept.fingerprint)
        cause = (record.error or str(record.status)) if record else "unreached"
        yield page_row(current.page(kept.fingerprint)[0]) | {"stale": cause}


def _items_table(store: Store) -> Table:
    if not _is_scrape(store):
        raise UsageError("this crawl makes no items: crawl with --script FILE, or --each CSS and --extract")
    keyed = None
    if (field := item_key(store)) and store.meta.is_refresh and not store.meta.awaits_walls:
        from ...features.changes.items import KeyedItems

        keyed = KeyedItems(store, field, current_pages(store))

    def items() -> Iterator[Row]:
        return map(json.loads, keyed.all() if keyed else (item for _, item in store.items.after()))

    return Table(LazyColumns(lambda: _item_columns(items())), items())


def table(what: str, store: Store) -> Table:
    if what == "pages":
        return _pages_table(store)
    if what == "items":
        return _items_table(store)
    if what == "urls":
        return Table({"url": str}, ({"url": url} for (url,) in store.db.execute(_URLS)))
    if what == "skipped":
        return Table.of(Skipped, queries.skipped(store))
    settings, gaps = build_settings(store.meta.settings), find_gaps(store)
    owned = next(feature for feature in FEATURES if what in feature.exports).table(
        what, settings, store, gaps
    )
    assert owned, f"{what} is not a table"
    return owned


def json_line(row: object) -> str:
    line = _to_json(row)
    return (line if line.isprintable() else line.translate(_ESCAPED)) + "\n"


def write(table: Table, form: str, out: TextIO) -> int:
    """Gives the number of rows."""
    if form == "parquet":
        _require_pyarrow()
        if out.isatty():
            raise UsageError("Parquet is not text: write it to a file, with -o FILE.parquet")
        from . import parquet

        return parquet.write(table.columns, (row | _fields(row, table) for row in table.rows), out.buffer)
    count, sheet = 0, csv.writer(out)
    if form == "csv":
        sheet.writerow(map(_cell, table.columns))
    for row in table.rows:
        count += 1
        if form == "csv":
            # A spreadsheet wants a column for each field, with a line for each match.
            row.update({name: "\n".join(found) for name, found in _fields(row, table).items()})
            sheet.writerow([_cell(row.get(name)) for name in table.columns])
        else:
            out.write(f"{row['url']}\n" if form == "urls" else json_line(row))
    return count


def _fields(row: Row, table: Table) -> dict[str, list[str]]:
    """The matches of each --extract, under the name of its own column."""
    found = row.get("fields")
    named = {f"fields.{name}": matches for name, matches in found.items()} if isinstance(found, dict) else {}
    return {name: matches for name, matches in named.items() if name in table.columns}


def _cell(value: Any) -> Any:
    if isinstance(value, bool | dict | list):
        value = _to_json(value)
    if not isinstance(value, str):
        return value
    if not value.isprintable():
        value = value.translate(_CONTROLS)
    is_formula = value.startswith(_FORMULA_STARTS) or value.lstrip().startswith(_FORMULA_STARTS)
    return f"'{value}" if is_formula and not _SIGNED_NUMBER.fullmatch(value) else value


def format_of(path: str, default: str | None = None) -> str:
    """The default is for a name that claims no format at all."""
    suffix = Path(path).suffix.lower()
    if (form := FORMATS.get(suffix, default)) is None or _OTHER_FORMATS.fullmatch(suffix):
        raise UsageError(f"cannot tell the format of -o {path}: end its name in .jsonl, .csv or .parquet")
    if form == "parquet":
        _require_pyarrow()
    return form


def _require_pyarrow() -> None:
    try:
        import_module("pyarrow")
    except ImportError:
        raise UsageError("Parquet needs pyarrow: pip install 'bloom-crawler[parquet]'") from None


def check_writable(path: str) -> None:
    target = Path(path)
    if target.is_dir():
        raise UsageError(f"cannot write {path}: it is a folder")
    existing = next(parent for parent in target.absolute().parents if parent.exists())
    if not existing.is_dir() or not os.access(target if target.exists() else existing, os.W_OK):
        raise UsageError(f"cannot write {path}: {existing} is not a folder that can be written to")


@contextmanager
def replacing(path: str | Path) -> Iterator[TextIO]:
    """Write a text file, which takes the old one's place only once it is whole."""
    target = Path(path)
    is_special = target.exists() and not target.is_file()  # Such as /dev/stdout.
    target = target if is_special else target.resolve()
    if any(state_folder(parent).owns(target) for parent in target.parents[:2]):
        raise UsageError(f"cannot write {path}: it is one of a crawl's own files")
    partial = target if is_special else target.with_name(f".{target.name}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("w", encoding="utf-8", newline="") as out:
                yield out
            if not is_special:
                partial.replace(target)
        finally:
            if not is_special:
                partial.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
