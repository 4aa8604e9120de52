"""Lists of URLs or hosts, as people save them: one to a line, or in the columns of a spreadsheet."""

import csv
import io
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import BinaryIO, NamedTuple, TextIO

from ada_url import join_url
from w3lib.encoding import read_bom

from ..model import UsageError
from ..policy import urls
from ..policy.addresses import is_loopback

MAX_LINE = 16 << 20  # A line of an export may hold a whole page.

_SAMPLE = 50
_DELIMITERS = "\t;,|"
_COLUMN_NAMES = r"url|uri", r"urls?|address|link|href|loc|seeds?|web ?site", r"site|domain|host ?(name)?|page"
_SCHEME = re.compile(r"https?:[/\\]", re.IGNORECASE)
_WITHOUT_SCHEME = re.compile(
    r"(?://)?(?:(?:[\w-]+\.)+[^\W\d_][\w-]+\.?|localhost|\d{1,3}(?:\.\d{1,3}){3}|\[[\da-f:.]+\]"
    r"|[^\W\d_][\w-]*(?=:\d))(?::\d{1,5})?(?:[/?#].*)?",
    re.IGNORECASE,
)
_SIMPLE = re.compile(r"""https?://[^\s"',;|<>\ufffd]+""")
_DECORATION = re.compile(r"^(?:\d+[.)]?|[-*•])\s+|\s+#.*")
# A column of ranks may be headed "#", and may hold a spreadsheet's errors.
_CELL_WITH_HASH = re.compile(r"#(?:N/A|[A-Z/0]+[!?])?[,;\t]\"?\w")
_PADDING = " \t\r\n\"'<>“”‘’«»\u00a0\u200b\ufeff"  # noqa: RUF001
_GOES_ON_AS_A_URL = re.compile(r"\S*(?:[/=]|\.(?:html?|php|aspx?)$)")


class Line(NamedTuple):
    number: int
    text: str
    """The part that names a URL or a host."""


def to_url(text: str) -> str:
    """The URL that a person means by some text, credentials and all. ValueError says why there is none."""
    if not _SCHEME.match(text):
        if not _WITHOUT_SCHEME.fullmatch(text):
            raise ValueError("it is not an http or https URL" if "://" in text else "it is not a URL")
        text = text.removeprefix("//")
        host = urls.origin(f"http://{re.split('[/?#]', text.lower())[0]}/").host
        text = f"{'http' if is_loopback(host) or urls.ip_address(host) else 'https'}://{text}"
    if "\ufffd" in text:
        raise ValueError("it has bytes that are not UTF-8: save the file as UTF-8")
    try:
        url = join_url("about:blank", text).partition("#")[0]
    except ValueError:
        raise ValueError("it is not a valid URL") from None
    if len(url) > urls.MAX_LENGTH:
        raise ValueError(f"it is longer than {urls.MAX_LENGTH:,} characters")
    if _is_odd_host(urls.origin(urls.without_credentials(url) if "@" in url else url).host):
        raise ValueError("its host name is not valid")
    return url


_is_odd_host = re.compile(r"[^\w.:\[\]-]|^$").search


def looks_like_url(text: str) -> bool:
    return bool(_SCHEME.match(text) or _WITHOUT_SCHEME.fullmatch(text))


def read_urls(
    source: str | BinaryIO, name: str, warn: Callable[[str], None], column: str | None = None
) -> Iterator[str]:
    """The file's URLs. `name` is what messages call the file."""
    for number, text in read_lines(source, name, warn, column):
        try:
            yield to_url(text)
        except ValueError as error:
            warn(f"{name}:{number}: skipped {shown(text)}: {error}")


def shown(text: str) -> str:
    """Fit for a message: short, and with no password."""
    return repr(re.sub(r"[^/\s]*@", "", text[: urls.MAX_LENGTH])[:80])


def read_lines(
    source: str | BinaryIO,
    name: str,
    warn: Callable[[str], None],
    column: str | None,
    split: Callable[[str], list[str]] | None = None,
) -> Iterator[Line]:
    """What each line names, less comments, a title, a header and other columns.

    `split` first turns each line into none or more, for a list with a syntax of its own.
    """
    with _opened(source, name) as file:
        lines = _numbered(file, name)
        if split:
            lines = (Line(number, part) for number, text in lines for part in split(text) if part)
        sample = list(islice(lines, _SAMPLE))
        layout = _Layout(sample)
        if column and layout.delimiter:
            names = [cell.lower() for cell in _cells(sample[0].text, layout.delimiter)]
            numbers = [str(n) for n, _ in enumerate(names, 1)]
            if column.lower() not in names + numbers:
                raise UsageError(f"{name} has no column {column!r}: it has {', '.join(map(shown, names))}")
            layout.column = (names + numbers).index(column.lower()) % len(names)
        elif layout.doubt:
            warn(f"{name}: {layout.doubt}")
        rest = (line for line in chain(sample, lines) if line.number >= layout.start)
        for number, text in _whole_rows(rest, layout.delimiter) if layout.delimiter else rest:
            for named in [text] if layout.column is None and _SIMPLE.fullmatch(text) else layout.pick(text):
                yield Line(number, named)


@contextmanager
def _opened(source: str | BinaryIO, name: str) -> Iterator[TextIO]:
    try:
        if not isinstance(source, str):
            source.flush()
            os.lseek(source.fileno(), 0, os.SEEK_SET)
        with open(
            source if isinstance(source, str) else source.fileno(), "rb", closefd=isinstance(source, str)
        ) as file:
            encoding, _ = read_bom(file.peek(4))
            yield io.TextIOWrapper(file, encoding or "utf-8", "replace")
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}") from None


def _numbered(file: TextIO, name: str) -> Iterator[Line]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), ""), 1):
        if "\0" in line or line.startswith("{\\rtf"):
            raise UsageError(f"{name}:{number}: this is not plain text. Save it as text or CSV, in UTF-8")
        if len(line) == MAX_LINE:
            raise UsageError(f"{name}:{number}: the line is longer than {MAX_LINE >> 20} MB")
        line = line.strip(" \r\n\ufeff\u00a0\x1a")  # noqa: PLW2901
        if line.strip() and not _is_comment(line.lstrip()):
            yield Line(number, line)


def _is_comment(line: str) -> bool:
    return line.startswith(("#", "// ")) and not _CELL_WITH_HASH.match(line)


def _whole_rows(lines: Iterator[Line], delimiter: str) -> Iterator[Line]:
    """Join the lines of a quoted cell. A quote that is never closed costs no other line."""
    opens_quote = re.compile(rf'(?:^|{re.escape(delimiter)})"(?:[^"]|"")*+$')
    unread: list[Line] = []
    while line := unread.pop() if unread else next(lines, None):
        row, size = [line], 0
        is_open = bool(line.text.count('"') % 2 and opens_quote.search(line.text))
        while is_open and size < MAX_LINE and (more := unread.pop() if unread else next(lines, None)):
            row.append(more)
            size += len(more.text)
            is_open = more.text.count('"') % 2 == 0
        if is_open:
            unread += reversed(row[1:])
        yield line if is_open or len(row) == 1 else Line(line.number, " ".join(part.text for part in row))


def _cells(text: str, delimiter: str) -> list[str]:
    if '"' not in text:
        return [cell.strip(_PADDING) for cell in text.split(delimiter)]
    # The csv module has a process-wide limit on a cell's length, and no URL is as long.
    text = re.sub(r'[^"]{20000,}', "", text)[:100_000]
    return [
        cell.strip(_PADDING) for cell in next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
    ]


class _Layout:
    """How a file is laid out, going by its first lines."""

    def __init__(self, sample: list[Line]) -> None:
        self.delimiter = ""
        self.column: int | None = None
        self.start = 0
        self.doubt: str | None = None
        if sample and not sample[0].text.startswith("{") and not self._find_header(sample):
            self.delimiter = next((it for it in _DELIMITERS if self._divides(sample, it)), "")
            # What comes before the first URL is a title, unless it is itself an attempt at one.
            tries = (n for n, text in sample if "://" in text or any(map(looks_like_url, self.pick(text))))
            self.start = next(tries, 0)

    def pick(self, text: str) -> list[str]:
        """What the line names. If nothing in it looks right, the whole of it, to be complained of."""
        if text.startswith("{"):
            return [_from_json(text)]
        cells = _cells(text, self.delimiter) if self.delimiter else [text.strip()]
        if self.column is not None:
            cell = cells[self.column] if self.column < len(cells) else ""
            is_header_again = re.fullmatch("|".join(_COLUMN_NAMES), cell, re.IGNORECASE)
            return [] if is_header_again or not any(cells) else [cell or text]
        cells = [_DECORATION.sub("", cell).rstrip(",;").strip(_PADDING) for cell in cells]
        found = _first(filter(_SCHEME.match, cells)) or _first(filter(looks_like_url, cells))
        if found and (self.delimiter or text[0] in "\"'<" or len(found[0].split()) == 1):
            return found
        return _among_words(found[0] if found else " ".join(cells)) or found or ([text] if any(cells) else [])

    def _find_header(self, sample: list[Line]) -> bool:
        for number, text in sample:
            for delimiter in _DELIMITERS:
                cells = _cells(text, delimiter)
                if any(map(looks_like_url, cells)) and "://" in text and number == sample[0].number:
                    return False
                named = (i for it in _COLUMN_NAMES for i, c in enumerate(cells) if re.fullmatch(it, c, re.I))
                for column in named if len(cells) > 1 else ():
                    below = [_cells(line.text, delimiter) for line in sample if line.number > number]
                    if any(looks_like_url(row[column]) for row in below if len(row) > column):
                        self.delimiter, self.column, self.start = delimiter, column, number + 1
                        return True
        return False

    def _divides(self, sample: list[Line], delimiter: str) -> bool:
        """Whether the character parts columns. A comma or a semicolon may just as well be in a URL."""
        rows = [(text, _cells(text, delimiter)) for _, text in sample]
        widths = {len(cells) for _, cells in rows if any(map(looks_like_url, cells))}
        rows = [(text, cells) for text, cells in rows if len(cells) > 1 and any(map(looks_like_url, cells))]
        if any(delimiter == "\t" or not _could_be_one_url(text, cells) for text, cells in rows):
            return 1 not in widths or delimiter == "\t"
        if len(widths) != 1 or len(rows) < 2 or all(_GOES_ON_AS_A_URL.match(cells[-1]) for _, cells in rows):
            return False
        self.doubt = f"'{delimiter}' is taken to part columns. If it belongs to the URLs, put them in quotes"
        return True


def _could_be_one_url(text: str, cells: list[str]) -> bool:
    has_path = "/" in cells[0].partition("//")[2] or "/" in cells[0].replace("//", "")
    return looks_like_url(cells[0]) and has_path and bool(cells[-1]) and not re.search(r'[\s"]', text)


def _among_words(text: str) -> list[str]:
    """The URLs in a line of prose. A single space inside a path is taken as part of it."""
    words = [word.rstrip(",;").strip(_PADDING) for word in re.split(r"\s+|(?<=[,;|])(?=https?://)", text)]
    found = list(filter(_SCHEME.match, words))
    if found == words[:1] and "  " not in text and re.search(r"//[^/]*/.*[^/,;]$", text.split()[0]):
        return [text]
    return found


def _first(cells: Iterable[str]) -> list[str]:
    return list(islice(cells, 1))


def _from_json(text: str) -> str:
    try:
        return str(json.loads(text)["url"])
    except (ValueError, KeyError, RecursionError):
        return text
