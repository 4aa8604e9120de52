"""Rows out of a store, as JSON Lines or CSV, in constant memory."""

import csv
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from ..model import Page, UsageError
from ..store.database import Store

Row = dict[str, Any]

FORMATS = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".csv": "csv"}
PAGE_COLUMNS = list(Page.__dataclass_fields__)
_WHERE_THEY_APPLY = ("content", "fields", "worker")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
# JSON may leave these as they are, but terminals obey some, and line readers split at others.
_ESCAPED = {code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), 0x2028, 0x2029)}
_CONTROLS = dict.fromkeys({*range(0x20), *range(0x7F, 0xA0)} - {*b"\t\n\r"}, "\ufffd")
_to_json = json.JSONEncoder(ensure_ascii=False).encode


def page_row(page: Page) -> Row:
    row = {name: getattr(page, name) for name in PAGE_COLUMNS}
    for name in _WHERE_THEY_APPLY:
        if row[name] is None:
            del row[name]
    return row


def pages(store: Store) -> Iterator[Row]:
    return (page_row(page) for _, page in store.records.pages())


def json_line(row: Row) -> str:
    line = _to_json(row)
    return (line if line.isprintable() else line.translate(_ESCAPED)) + "\n"


def write(rows: Iterable[Row], columns: Sequence[str], form: str, out: TextIO) -> int:
    """Gives the number of rows."""
    count = 0
    table = csv.writer(out)
    if form == "csv":
        table.writerow(columns)
    for count, row in enumerate(rows, 1):  # noqa: B007
        if form == "csv":
            table.writerow([_cell(row.get(name)) for name in columns])
        else:
            out.write(json_line(row))
    return count


def _cell(value: Any) -> Any:
    if isinstance(value, bool | dict | list):
        value = _to_json(value)
    if not isinstance(value, str):
        return value
    if not value.isprintable():
        value = value.translate(_CONTROLS)
    return (
        f"'{value}"
        if value.startswith(_FORMULA_STARTS) or value.lstrip().startswith(_FORMULA_STARTS)
        else value
    )


def format_of(path: str) -> str:
    if (suffix := Path(path).suffix.lower()) not in FORMATS:
        raise UsageError(f"cannot tell the format of -o {path}: end its name in .jsonl or .csv")
    return FORMATS[suffix]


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
