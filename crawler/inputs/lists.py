"""Lists of URLs or hosts, as people save them: one to a line, as JSON Lines, or in a table."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any, BinaryIO

from . import columns
from .textfiles import Line, read_lines
from .words import first_url, looks_like_url, shown, to_url, undecorated, urls_in

__all__ = ["entries", "looks_like_url", "read_urls", "shown", "to_url"]

_SAMPLE_LINES = 50
_BARE_URL = re.compile(r"""https?://[^\s"',;|<>]+""")
# A column of ranks may be headed "#", and may hold a spreadsheet's errors.
_CELL_WITH_HASH = re.compile(r"#(?:N/A|[A-Z/0]+[!?])?[,;\t]\"?\w")
_URL_WITH_SEPARATORS = re.compile(r"[^\s,;|?@]*(?:[?@]|;\w+=)\S*[^\s,;|]")
_HEADING = re.compile("|".join(columns.HEADINGS), re.IGNORECASE)


def read_urls(
    source: str | BinaryIO, name: str, warn: Callable[[str], None], column: str | None = None
) -> Iterator[str]:
    """The file's URLs. `name` is what messages call the file, and `column` is the text of --column."""
    for number, text in entries(read_lines(source, name), name, warn, column):
        try:
            yield to_url(text)
        except ValueError as error:
            warn(f"{name}:{number}: skipped {shown(text)}: {error}")


def entries(
    lines: Iterator[Line], name: str, warn: Callable[[str], None], column: str | None
) -> Iterator[Line]:
    """What each line names, without comments, a title, a header or other columns.

    A line that names nothing is given whole, so that the caller reports it.
    """
    lines = (line for line in lines if line[1][0] not in "#/\t" or not _is_comment(line[1].lstrip()))
    if not (sample := list(islice(lines, _SAMPLE_LINES))):
        return
    lines, is_json = chain(sample, lines), sample[0][1].startswith("{")
    key = _json_key(sample, column, name) if column and is_json else "url"
    table = None if is_json else columns.find_table(sample, column, name, warn)

    def rows(lines: Iterator[Line]) -> Iterator[Line]:
        return columns.whole_rows(lines, table.delimiter) if table else lines

    def pick(text: str) -> list[str]:
        if table:
            return _from_row(text, table)
        return [str(_json_object(text).get(key, text))] if text.startswith("{") else urls_in(text)

    # What comes before the first URL is a title, unless it is itself an attempt at a URL.
    attempts = (
        n
        for n, text in rows(iter(sample))
        if is_json or "://" in text or any(map(looks_like_url, pick(text)))
    )
    start = table.header + 1 if table and table.header else next(attempts, 0)
    for number, text in rows(lines):
        if not table and _BARE_URL.fullmatch(text):
            yield number, text
        elif number >= start:
            for entry in pick(text):
                yield number, entry


def _is_comment(line: str) -> bool:
    is_cell = _CELL_WITH_HASH.match(line) or columns.CLOSES_QUOTE.match(line)
    return line.startswith(("#", "// ")) and not is_cell


def _from_row(text: str, table: columns.Table) -> list[str]:
    if not any(cells := columns.cells(text, table.delimiter)):
        return []
    if table.column is None:
        cells = [undecorated(cell).rstrip(",;") for cell in cells]
        return [url] if (url := first_url(cells)) else urls_in(" ".join(cells))
    cell = cells[table.column] if table.column < len(cells) else ""
    if 0 < table.width < len(cells):  # A URL with unquoted separators makes its row wider than the header.
        joined = table.delimiter.join(cells[table.column : table.column + 1 + len(cells) - table.width])
        cell = joined if _URL_WITH_SEPARATORS.fullmatch(joined) else cell
    return [] if _HEADING.fullmatch(cell) else [cell or text]  # Files that were joined repeat the header.


def _json_key(sample: list[Line], column: str, name: str) -> str:
    keys = list({key: None for _, text in sample for key in _json_object(text)})
    for number, key in enumerate(keys, 1):
        if column.lower() in (key.lower(), str(number)):
            return key
    raise columns.no_such_column(name, column, keys)


def _json_object(text: str) -> dict[str, Any]:
    try:
        return dict(json.loads(text)) if text.startswith("{") else {}
    except (ValueError, RecursionError):
        return {}
