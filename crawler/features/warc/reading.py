"""Reading our own WARC files back, in flat memory. gzip's checksum vouches for each record."""

import gzip
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ...fetch.spool import PIECE_BYTES
from .records import Original

_FIRST_READ = 4096
_KEPT_BYTES = 512 << 10
_FIELD = re.compile(r"\n([^:\r\n]+): *([^\r\n]*)")


class DamageError(Exception):
    """No whole record starts at `offset`. If `is_torn`, the file ends in the middle of one."""

    def __init__(self, offset: int, is_torn: bool) -> None:
        self.offset, self.is_torn = offset, is_torn


class Message(NamedTuple):
    """A WARC record, or the HTTP message inside one."""

    first_line: str
    fields: dict[str, str]
    """By lower-case name."""
    rest: bytes

    @classmethod
    def of(cls, data: bytes) -> "Message":
        head, _, rest = data.partition(b"\r\n\r\n")
        text = head.decode(errors="replace")
        fields = {name.lower(): value for name, value in _FIELD.findall(text)}
        return cls(text.partition("\r\n")[0], fields, rest)


class Stored(NamedTuple):
    """A record in its file. Of a large one, `http` has only the start."""

    offset: int
    end: int
    fields: dict[str, str]
    http: Message

    @property
    def kind(self) -> str:
        return self.fields["warc-type"]

    @property
    def digest(self) -> str:
        return self.fields.get("warc-payload-digest", "")

    @property
    def status(self) -> int:
        return int(self.http.first_line.split(" ")[1])

    @property
    def as_original(self) -> Original:
        fields = self.fields
        return Original(fields["warc-record-id"], fields["warc-target-uri"], fields["warc-date"])


def records(path: Path, start: int, end: int, check: Callable[[], None] = lambda: None) -> Iterator[Stored]:
    """Raises DamageError after the last whole one. `check` is called often, and may raise to stop."""
    with path.open("rb") as file:
        while start < end:
            yield (record := _read(file, start, check))
            start = record.end


def exchanges(stored: Iterator[Stored]) -> Iterator[tuple[Stored, Stored]]:
    """Each response or revisit, with the request that follows it."""
    last = None
    for record in stored:
        if record.kind == "request" and last and last.kind in ("response", "revisit"):
            yield last, record
        last = record


def payload(path: Path, offset: int) -> Iterator[bytes]:
    """The body of the response that starts there."""
    with path.open("rb") as file:
        file.seek(offset)
        with gzip.open(file) as record:
            fields = Message.of(b"".join(iter(record.readline, b"\r\n"))).fields
            left = int(fields["content-length"]) - sum(map(len, iter(record.readline, b"\r\n"))) - 2
            while piece := record.read(min(left, PIECE_BYTES)):
                left -= len(piece)
                yield piece


def _read(file: BinaryIO, offset: int, check: Callable[[], None]) -> Stored:
    file.seek(offset)
    decoder, kept, size = zlib.decompressobj(31), b"", _FIRST_READ
    while not decoder.eof:
        check()
        data = decoder.unconsumed_tail or file.read(size)
        try:
            piece = decoder.decompress(data, PIECE_BYTES)
        except zlib.error:
            raise DamageError(offset, is_torn=False) from None
        if not (data or piece or decoder.eof):
            raise DamageError(offset, is_torn=True)
        kept += piece[: _KEPT_BYTES - len(kept)]
        size = min(4 * size, PIECE_BYTES)
    _, fields, block = Message.of(kept)
    if not (kept.startswith(b"WARC/1.") and "warc-type" in fields):
        raise DamageError(offset, is_torn=False)
    http = Message.of(block[: int(fields["content-length"])])
    return Stored(offset, file.tell() - len(decoder.unused_data), fields, http)
