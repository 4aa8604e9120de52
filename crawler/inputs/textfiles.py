"""The lines of a text file, which may be gzipped."""

import gzip
import io
import zlib
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO

from w3lib.encoding import read_bom

from ..model import UsageError

MAX_LINE = 16 << 20  # A line of an export may hold a whole page.

_GZIP = b"\x1f\x8b"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # xlsx and ods are ZIP files; xls is a Compound File.

Line = tuple[int, str]
"""A line's number, from 1, and its text."""


class _LeftOpen(io.BufferedReader):
    """A reader of a file that its owner will read again."""

    def close(self) -> None:
        pass


def read_lines(source: str | BinaryIO, name: str) -> Iterator[Line]:
    """The lines that are not blank. An open file is read from its start, and is left open."""
    try:
        with _open(source) as file:
            yield from _decode(gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP) else file, name)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UsageError(f"cannot read {name}: the gzip file is damaged or cut short ({error})") from None
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}") from None


def _open(source: str | BinaryIO) -> io.BufferedReader:
    if isinstance(source, str):
        return open(source, "rb")  # noqa: PTH123
    source.seek(0)
    return _LeftOpen(source)  # type: ignore[arg-type]


def _decode(file: io.BufferedReader | gzip.GzipFile, name: str) -> Iterator[Line]:
    if (start := file.peek(4)).startswith(_WORKBOOKS):
        raise UsageError(f"{name}:1: this is a workbook or a ZIP file: save it as CSV, or unpack it")
    with io.TextIOWrapper(file, read_bom(start)[0] or "utf-8", "replace") as text:
        for number, line in enumerate(iter(partial(text.readline, MAX_LINE), ""), 1):
            if "\0" in line or line.startswith("{\\rtf"):
                raise UsageError(f"{name}:{number}: this is not plain text. Save it as text or CSV, in UTF-8")
            if len(line) == MAX_LINE:
                raise UsageError(f"{name}:{number}: the line is longer than {MAX_LINE >> 20} MB")
            if (stripped := line.strip(" \r\n\ufeff\u00a0\x1a")).strip():
                yield number, stripped
