"""Content codings, undone with a bound on the output.

aiohttp's own decoding fails a page for text after a gzip stream, passes a cut-off stream as whole,
and leaves `x-gzip` and stacked codings alone. Browsers show all of these, so we read them too.
"""

import io
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import brotli
from zlib_ng import zlib_ng as zlib  # It inflates twice as fast as Python's own.

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ACCEPTED = "gzip, deflate, br, zstd"
REPLAYABLE = "gzip, deflate, br"  # For bodies that are kept as they came: not every replay tool reads zstd.
GZIP_MAGIC = b"\x1f\x8b"
_DAMAGE: tuple[Any, ...] = (zlib.error, brotli.error, zstd.ZstdError)
_MAX_STACKED = 3  # More codings on one body give the error `protocol`.
_MAX_OF_A_STEP = 32 << 20  # Four times what deflate can make of one.
_MAX_RATIO = 2000
_MAX_MEMBERS = 10_000
_STEP = 8192  # A decoder that meets damage keeps back the output of its last step.


class CodingError(Exception):
    """The body is not in the coding that its headers name."""


class _Brotli:
    """brotli's decoder, with the interface of the other two."""

    unused_data = b""

    def __init__(self) -> None:
        self._decoder = brotli.Decompressor()

    def decompress(self, data: bytes, limit: int) -> bytes:
        return bytes(self._decoder.process(data, output_buffer_limit=limit))

    @property
    def eof(self) -> bool:
        return bool(self._decoder.is_finished())


def _inflater(data: bytes) -> Any:
    """Servers mix up gzip, zlib and raw deflate, so the data decides."""
    has_zlib_header = data[0] & 0x0F == 8 and int.from_bytes(data[:2]) % 31 == 0
    return zlib.decompressobj(47 if data.startswith(GZIP_MAGIC) or has_zlib_header else -15)


_DECODERS: dict[str, Callable[[bytes], Any]] = {
    "gzip": lambda data: zlib.decompressobj(47),
    "x-gzip": lambda data: zlib.decompressobj(47),
    "deflate": _inflater,
    "br": lambda data: _Brotli(),
    "zstd": lambda data: zstd.ZstdDecompressor(),
}
_NEXT_MEMBER = (GZIP_MAGIC, b"\x28\xb5\x2f\xfd")


def named_in(header: str) -> list[str]:
    """The codings to undo, in order. As in browsers, a name that is no coding (`utf-8`) is passed over."""
    names = [name for part in reversed(header.lower().split(",")) if (name := part.strip()) in _DECODERS]
    if len(names) > _MAX_STACKED:
        raise CodingError(f"the body has more than {_MAX_STACKED} content codings")
    return names


def decode(data: bytes, codings: list[str], limit: int) -> tuple[bytes, bool]:
    """At most `limit` bytes of the body, and whether that is all of it."""
    whole = True
    for coding in codings:
        if data:
            data, ended = _undo(coding, data, limit + 1)
            whole = whole and ended
    return (data, whole) if len(data) <= limit else (data[:limit], False)


def stream(pieces: Iterable[bytes], codings: list[str]) -> Iterator[bytes]:
    """A body of any size, decoded in flat memory. Raises CodingError, also if it expands without measure."""
    for coding in codings:
        pieces = _undo_in_steps(coding, pieces)
    return iter(pieces)


def _undo_in_steps(coding: str, pieces: Iterable[bytes]) -> Iterator[bytes]:
    decoder, allowed = None, _MAX_OF_A_STEP
    for step in (piece[at : at + _STEP] for piece in pieces for at in range(0, len(piece), _STEP)):
        allowed, rest = allowed + _MAX_RATIO * len(step), step
        while rest:
            if (
                decoder
                and decoder.eof
                and not any(rest[:2] == magic[: len(rest[:2])] for magic in _NEXT_MEMBER)
            ):
                return
            decoder = decoder if decoder and not decoder.eof else _DECODERS[coding](rest)
            try:
                output = decoder.decompress(rest, _MAX_OF_A_STEP)
            except _DAMAGE:
                raise CodingError(f"the body is not valid {coding}") from None
            if len(output) >= _MAX_OF_A_STEP or (allowed := allowed - len(output)) < 0:
                raise CodingError(f"the body's {coding} expands too far")
            yield output
            rest = decoder.unused_data if decoder.eof else b""
    if decoder and not decoder.eof:
        raise CodingError(f"the body's {coding} ends too soon")


def _undo(coding: str, data: bytes, limit: int) -> tuple[bytes, bool]:
    output, at, members = io.BytesIO(), 0, 1  # BytesIO gives its bytes without a copy.
    decoder = _DECODERS[coding](data)
    try:
        while at < len(data) and output.tell() < limit and members <= _MAX_MEMBERS:
            step = data[at : at + _STEP]
            output.write(decoder.decompress(step, limit - output.tell()))
            at += len(step)
            if decoder.eof:
                at -= len(decoder.unused_data)
                if not data.startswith(_NEXT_MEMBER, at):
                    return output.getvalue(), True
                decoder, members = _DECODERS[coding](data[at : at + 2]), members + 1
    except _DAMAGE:
        if not output.tell():
            raise CodingError(f"the body is not valid {coding}") from None
    return output.getvalue(), False
