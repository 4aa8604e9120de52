"""Lists that are tables: which character separates the columns, and which column holds the URLs."""

import csv
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..model import UsageError
from .textfiles import MAX_LINE, Line
from .words import PADDING, looks_like_url, shown, undecorated

# The best name comes first.
HEADINGS = r"url|uri", r"urls?|address|link|href|loc|seeds?|web ?site", r"site|domain|host ?(name)?|page"
CLOSES_QUOTE = re.compile(r'(?:[^"]|"")*+"(?:[\t;,|]|$)')

_DELIMITERS = "\t;,|"
_ONE_URL = re.compile(r"""(?:\w+://)?+[^\s"',;|/?]+[/?](?!\S*[,;|](?:https?://|'))[^\s"]*(?<!\|)""")
# Separators as URLs use them: ;name=value, ?ids=1,2 and /@1.5,2.5,3z.
_IN_URL = re.compile(r";\w+=|(?<=[=@])(?:-?[\d.]+[,;|])+(?=-?\d(?!\d{3}-))")
_ENDS_AS_A_URL = re.compile(r"[/=]|\.(?:html?|php|aspx?)$")
# Less certain: ?tags=a,b, /tile/1,2, /Paris,_Texas and /a|b, unless a name or a date ends the line.
_LIKELY_IN_URL = re.compile(r"^[^,;|]*\?|\d[,;|]-?\d|,[_%+]|[a-z][;|][a-z]")
_ENDS_AS_A_ROW = re.compile(r"\d[,;|][A-Z][a-z]+$|[,;|]\d{4}-\d\d-\d\d$")


class Table(NamedTuple):
    delimiter: str
    column: int | None = None
    """None for the first cell of each row that holds a URL."""
    header: int = 0
    """The header's line number, if there is one."""
    width: int = 0
    """The number of cells in the header."""


def find_table(
    sample: list[Line], column: str | None, name: str, warn: Callable[[str], None]
) -> Table | None:
    """How a file is laid out, going by its first lines. None if it has one column."""
    if (
        column
        and not column.isdecimal()
        and (table := _by_header(sample, (re.escape(column),), is_sure=True))
    ):
        return table
    table = _by_header(sample, HEADINGS) or _by_rows(sample, column, lambda text: warn(f"{name}: {text}"))
    if not table or not column:
        return table
    rows = [cells(text, table.delimiter) for number, text in sample if number >= table.header]
    if column.isdecimal() and 0 < float(column) <= max(map(len, rows)):
        return table._replace(column=int(column) - 1)
    raise no_such_column(name, column, next(row for row in rows if len(row) > 1))


def no_such_column(name: str, column: str, names: list[str]) -> UsageError:
    listed = ", ".join(f"{number} {shown(text)}" for number, text in enumerate(names[:50], 1))
    return UsageError(f"--column {shown(column)} is not in {name}, whose columns are: {listed}")


def _by_header(sample: list[Line], headings: tuple[str, ...], is_sure: bool = False) -> Table | None:
    """A row with one of these headings is the header, if URLs are below it or the user named it."""
    for delimiter in _DELIMITERS:
        rows = [cells(text, delimiter) for _, text in sample]
        if not is_sure and "://" in sample[0][1] and any(map(looks_like_url, rows[0])):
            return None
        for at, row in enumerate(rows):
            named = (i for it in headings for i, cell in enumerate(row) if re.fullmatch(it, cell, re.I))
            for i in named if len(row) > 1 else ():
                if is_sure or any(looks_like_url(below[i]) for below in rows[at + 1 :] if len(below) > i):
                    return Table(delimiter, i, sample[at][0], len(row))
    return None


def _by_rows(sample: list[Line], column: str | None, warn: Callable[[str], None]) -> Table | None:
    """Without a header, a delimiter must be in every row. Even then it may be part of the URLs."""
    texts = [undecorated(text) for _, text in sample]
    for delimiter in _DELIMITERS:
        rows = {_unwrapped(it): row for it in texts if any(map(looks_like_url, row := cells(it, delimiter)))}
        widths = set(map(len, rows.values()))
        if (1 in widths and delimiter != "\t") or not any(delimiter in _IN_URL.sub("", it) for it in rows):
            continue
        if column == "1" or not all(map(_ONE_URL.fullmatch, rows)):
            if not column and any(sum("://" in cell for cell in row) > 1 for row in rows.values()):
                warn("several columns hold URLs, and the first is used. Choose one with --column")
            elif not column and any(
                delimiter in "".join(_IN_URL.findall(it)) for it in rows if '"' not in it
            ):
                warn(
                    f"'{delimiter}' separates columns: confirm with --column, or quote the URLs that hold one"
                )
            return Table(delimiter)
        if len(rows) > 1 == len(widths) and not all(_ENDS_AS_A_URL.search(it[-1]) for it in rows.values()):
            if not all(map(_LIKELY_IN_URL.search, rows)) or all(map(_ENDS_AS_A_ROW.search, rows)):
                warn(
                    f"'{delimiter}' is taken to end each URL: confirm with --column 1, or put URLs in quotes"
                )
                return Table(delimiter)
            warn(f"'{delimiter}' is taken as part of each URL: if it separates columns, give --column 1")
    return None


def _unwrapped(text: str) -> str:
    """Without what surrounds an item of a pasted list. Double quotes stay, since they mark a CSV cell."""
    return text.rstrip(",;").strip(" '<>“”")


def cells(text: str, delimiter: str) -> list[str]:
    if '"' not in text:
        return [cell.strip(PADDING) for cell in text.split(delimiter)]
    csv.field_size_limit(max(csv.field_size_limit(), 4 * MAX_LINE))  # A cell may hold a whole page.
    return [it.strip(PADDING) for it in next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))]


def whole_rows(lines: Iterator[Line], delimiter: str) -> Iterator[Line]:
    """Join the lines of a quoted cell. The csv module would lose every row after an unclosed quote."""
    opens_quote = re.compile(rf'(?:^|{re.escape(delimiter)})"(?:[^"]|"")*+$')
    for number, text in lines:
        row, size = [(number, text)], 0
        if text.count('"') % 2 and opens_quote.search(text):
            for line in lines:
                row.append(line)
                if line[1].count('"') % 2 or (size := size + len(line[1]) + 1) > MAX_LINE:
                    break
        is_one = len(row) > 1 and CLOSES_QUOTE.match(row[-1][1])
        yield from [(number, " ".join(part for _, part in row))] if is_one else row
