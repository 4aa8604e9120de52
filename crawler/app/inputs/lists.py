"""Lists of URLs or hosts, as people save them: one to a line, as JSON Lines, or in a table."""

import csv
import gzip
import io
import json
import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, filterfalse, islice, product, zip_longest
from typing import BinaryIO

from ada_url import join_url
from w3lib.encoding import read_bom

from ...core import urls
from ...core.addresses import is_loopback
from ...core.errors import UsageError
from ...core.settings.readers import redacted

Line = tuple[int, str]
Warn = Callable[[str], None]

MAX_LINE = 16 << 20  # A line of an export may hold a whole page.
_PADDING = " \t\r\n\"'<>“”‘’«»\u00a0\u200b\ufeff"  # noqa: RUF001
_HEADINGS = r"url|uri", r"urls?|address|link|href|loc|seeds?|web ?site", r"site|domain|host ?(name)?|page"
_SCHEME = re.compile(r"https?:[/\\]", re.IGNORECASE)
_WITHOUT_SCHEME = re.compile(
    r"(?://)?(?:(?:[\w-]+\.)+[^\W\d_][\w-]+\.?|localhost|\d{1,3}(?:\.\d{1,3}){3}|\[[\da-f:.]+\]"
    r"|[^\W\d_][\w-]*(?=:\d))(?::\d{1,5})?(?:[/?#].*)?",
    re.IGNORECASE,
)
_ODD_HOST = re.compile(r"[^\w.:\[\]-]|^$")
_BARE_URL = re.compile(r"""https?://[^\s"',;|<>]+""")
_COMMENT = re.compile(r"\s*(?:// |#(?!(?:N/A|[A-Z/0]+[!?])?[,;\t]\"?\w))")  # "#" and "#N/A" may be cells.
_DECORATION = re.compile(r"^\s*(?:\d+[.)]?|[-*•]) \s*|(?<!\s)\s+#.*")
_ONE_WORD_URL = re.compile(r"""(?![^?]*[,;|]https?://)(?:\w+://)?+[^\s"',;|/?]+[/?][^\s"]*(?<!\|)""")
_ENDS_AS_A_URL = re.compile(r",_|[,;|][^,;|/=]*(?:[/=][^,;|]*+|\.html?|\.php|\.aspx?)$")
_ENDS_AS_A_ROW = re.compile(r"\d[,;|][A-Z][a-z]+$|[,;|]\d{4}-\d\d-\d\d$")  # A name after an id, or a date.
_HAS_PARAMETERS = re.compile(r"^[^,;|]*(?:\?|/@-?\d)")
_OPENS_QUOTE = re.compile(r'(?!# )(?:.*?[\t;,|])??"(?:[^"]|"")*+$')
_CLOSES_QUOTE = re.compile(r'(?:[^"]|"")*+"(?:[\t;,|]|$)')


def to_url(text: str) -> str:
    """The URL that a person means by some text, with its credentials and route. Raises ValueError if none."""
    if not _SCHEME.match(text):
        if not _WITHOUT_SCHEME.fullmatch(text):
            raise ValueError("it is not an http or https URL" if "://" in text else "it is not a URL")
        text = text.removeprefix("//")
        host = urls.origin(f"http://{re.split('[/?#]', text.lower())[0]}/").host
        text = f"{'http' if is_loopback(host) or urls.ip_address(host) else 'https'}://{text}"
    if "\ufffd" in text:
        raise ValueError("it has bytes that are not UTF-8: save the file as UTF-8")
    try:
        url = urls.document(join_url("about:blank", text)) + urls.route(text)
    except ValueError:
        raise ValueError("it is not a valid URL") from None
    if len(url) > urls.MAX_LENGTH:
        raise ValueError(f"it is longer than {urls.MAX_LENGTH:,} characters")
    if _ODD_HOST.search(urls.origin(urls.without_credentials(url) if "@" in url else url).host):
        raise ValueError("its host name is not valid")
    return url


def looks_like_url(text: str) -> bool:
    return bool(_SCHEME.match(text) or _WITHOUT_SCHEME.fullmatch(text))


def shown(text: str) -> str:
    """Fit for a message: short, and with no secret."""
    return repr(redacted(text)[:80])


def read_urls(source: str | BinaryIO, name: str, warn: Warn, column: str | None = None) -> Iterator[str]:
    """The file's URLs. `name` is what messages call the file, and `column` is the text of --column."""
    for number, text in entries(read_lines(source, name), name, warn, column):
        try:
            yield to_url(text)
        except ValueError as error:
            warn(f"{name}:{number}: skipped {shown(text)}: {error}")


def read_lines(source: str | BinaryIO, name: str) -> Iterator[Line]:
    """The lines that are not blank, with their numbers. An open file is rewound, and is left open."""
    if not isinstance(source, str):
        source.seek(0)
    try:
        with open(source if isinstance(source, str) else os.dup(source.fileno()), "rb") as raw:  # noqa: PTH123
            file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
            if (start := file.peek(5)).startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"{\\rtf")):
                raise UsageError(f"{name}:1: this is a workbook, a document or a ZIP file: save it as CSV")
            with io.TextIOWrapper(file, read_bom(start)[0] or "utf-8", "replace") as text:
                for number, line in enumerate(iter(lambda: text.readline(MAX_LINE), ""), 1):
                    if "\0" in line:
                        raise UsageError(f"{name}:{number}: this is not plain text: save it as CSV, in UTF-8")
                    if len(line) == MAX_LINE:
                        raise UsageError(f"{name}:{number}: the line is longer than {MAX_LINE >> 20} MB")
                    if (stripped := line.strip(" \r\n\ufeff\u00a0\x1a")).strip():
                        yield number, stripped
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UsageError(f"cannot read {name}: the gzip file is damaged or cut short ({error})") from None
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}") from None


def whole_rows(lines: Iterator[Line]) -> Iterator[Line]:
    """Join the lines of a quoted cell. The csv module would lose every row after an unclosed quote."""
    for number, text in lines:
        row, size = [(number, text)], 0
        if '"' in text and text.count('"') % 2 and _OPENS_QUOTE.match(text):
            for line in lines:
                row.append(line)
                if line[1].count('"') % 2 or (size := size + len(line[1]) + 1) > MAX_LINE:
                    break
        is_one = len(row) > 1 and _CLOSES_QUOTE.match(row[-1][1])
        yield from [(number, " ".join(part for _, part in row))] if is_one else row


def entries(lines: Iterator[Line], name: str, warn: Warn, column: str | None) -> Iterator[Line]:
    """What each line names, in the layout of the first 50. A line that names nothing is given whole."""
    lines = (line for line in whole_rows(lines) if line[1][0] not in "#/\t" or not _COMMENT.match(line[1]))
    sample = list(islice(lines, 50))
    texts = ["" if text[0] == "{" else text for _, text in sample]
    delimiter, index, start = _url_column(texts, name, warn, column)
    header = cells(sample[start - 1][1], delimiter) if start else []

    def pick(number: int, text: str) -> list[str]:
        if not delimiter:
            return [text] if _BARE_URL.fullmatch(text) else _in_line(text, column or "url")
        if not any(row := cells(text, delimiter)) or row == header:
            return []
        if not looks_like_url(cell := _bare("".join(row[index : index + 1]))):
            return [cell or text] if header or column else _in_line(" ".join(row).strip(), "url")
        may_go_on = len(row) > len(header) if header else not column and _HAS_PARAMETERS.match(cell)
        if may_go_on and delimiter != "\t" and cell + delimiter in text:
            warn(f"{name}:{number}: '{delimiter}' ends the URL: put it in quotes if it is longer")
        return [cell]

    named = ((number, cell) for number, text in chain(sample[start:], lines) for cell in pick(number, text))
    first = list(islice(named, 50))
    # What comes before the first URL is a title, unless it is itself an attempt at a URL.
    attempts = (at for at, (_, text) in enumerate(first) if header or "://" in text or looks_like_url(text))
    return chain(first[next(attempts, 0) :], named)


def _url_column(texts: list[str], name: str, warn: Warn, column: str | None) -> tuple[str, int, int]:
    """The delimiter ("" if there are no columns), the column of URLs, and the first row after any header."""
    texts = [re.sub(r";\w+=", "=", text) for text in texts]  # ;v=1 belongs to a path.
    columns: dict[tuple[str, int], tuple[str, ...]] = {}
    for delimiter in "\t;,|":
        rows = [map(_bare, cells(text, delimiter)[:1000] if delimiter in text else []) for text in texts]
        by_index = enumerate(zip_longest(*rows, fillvalue=""))
        columns |= {(delimiter, index): down for index, down in by_index if any(map(looks_like_url, down))}
    number = column if column and column.isdecimal() else None
    for heading, place in product([re.escape(column)] if column else _HEADINGS, columns):
        for at, cell in enumerate(columns[place]):
            if not number and re.fullmatch(heading, cell, re.IGNORECASE):
                return *place, at + 1
    # A scheme counts for more, since a name such as Shop.com also looks like a URL.
    ranked = sorted(
        columns, key=lambda at: -sum(looks_like_url(cell) + ("://" in cell) for cell in columns[at])
    )
    if numbered := [place for place in ranked if str(place[1] + 1) == number]:
        return *numbered[0], 0
    if not ranked or not _has_columns(texts, ranked[0][0], name, warn):
        return "", 0, 0
    indexes = [index for delimiter, index in ranked if delimiter == ranked[0][0]]
    choices = f"the columns of URLs in {name} are: {', '.join(str(index + 1) for index in sorted(indexes))}"
    if column:
        raise UsageError(f"cannot use --column {shown(column)}: {choices}")
    if len(indexes) > 1:
        warn(f"{choices}. Column {indexes[0] + 1} is read: choose another with --column")
    return *ranked[0], 0


def _has_columns(texts: list[str], delimiter: str, name: str, warn: Warn) -> bool:
    """Whether every line with a URL has the delimiter, and it does not read as part of the URLs."""
    texts = [_bare(text, " '<>“”") for text in texts]
    rows = [text for text in texts if any(map(looks_like_url, cells(text, delimiter)))]
    widths = {len(cells(text, delimiter)) for text in rows}
    if delimiter == "\t" or 1 in widths or not all(map(_ONE_WORD_URL.fullmatch, rows)):
        return delimiter == "\t" or 1 not in widths
    if not (unclear := list(filterfalse(_ENDS_AS_A_URL.search, rows))) or len(rows) == 1 or len(widths) > 1:
        return False
    is_cut = not all(map(_HAS_PARAMETERS.match, unclear)) or all(map(_ENDS_AS_A_ROW.search, rows))
    reading = "ends each URL" if is_cut else "is kept in each URL"
    warn(f"{name}: '{delimiter}' {reading}. To be sure, give --column 1 for a table, or put URLs in quotes")
    return is_cut


def _in_line(line: str, key: str) -> list[str]:
    """A JSON object's value, or the URLs among words. A single space inside a path is part of it."""
    if line.startswith("{"):
        with suppress(ValueError, KeyError, RecursionError):
            return [str(json.loads(line.rstrip(","))[key])]
        return [line]
    text = _bare(line)
    found = list(filter(_SCHEME.match, map(_bare, re.split(r"\s+|(?<=[,;|])(?=https?://)", text))))
    goes_on = line[0] in "\"'<" or re.match(r"[^/\s]*//[^/\s]*/\S*[^/,;\s] (?!.*  )\S", text)
    is_whole = looks_like_url(text) and (len(text.split()) == 1 or (len(found) < 2 and goes_on))
    return [text] if is_whole or (text and not found) else found


def _bare(text: str, padding: str = _PADDING) -> str:
    return _DECORATION.sub("", text.rstrip()).rstrip(",;").strip(padding)


def cells(text: str, delimiter: str) -> list[str]:
    limit = csv.field_size_limit(4 * MAX_LINE)  # The limit is process-wide, so it is put back at once.
    row = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
    csv.field_size_limit(limit)
    return [cell.strip(_PADDING) for cell in row]
