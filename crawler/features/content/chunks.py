"""Splitting a page's content into chunks for retrieval.

Invariants:
- The chunks are slices of the content, in order, with only white space between them. The only additions are
  the fence that closes a split block of code and opens it again, and the head of a split table.
- No chunk is longer than the size, and none spans two sections that have text.
- A paragraph, a list's item, a block of code or a table is split only if it alone is too long.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple
from zlib import crc32

from . import Heading

# https://spec.commonmark.org/0.31.2/#fenced-code-blocks, also in lists and quotations.
_BLOCKS = re.compile(
    r"(?P<code>^(?P<margin>(?:[ >]|[-*+] |\d{1,9}[.)] )*+)(?P<fence>`{3,}+(?=[^`\n]*$)|~{3,}+)(?P<info>.*)"
    r"(?:\n.*)*?(?:\n[ >]*(?P=fence)[`~]* *$|\Z))"
    r"|^(?P<head>[ >]*\|.*\n[ >]*\|[-:| ]+\n)?[ >]*\|.*(?:\n[ >]*\|.*)*"
    r"|^(?P<hashes>#{1,6}) +(?P<heading>\S.*)|^.*\S.*",
    re.MULTILINE,
)
_ITEM = re.compile(r"[ >]*(?:[-*+]|\d{1,9}[.)]) ")
_FINER = [re.compile(pattern) for pattern in (r"\n", r"[.!?]\s+|[。\uff01\uff1f]", r"\s+")]


class Chunk(NamedTuple):
    text: str
    headings: list[str]
    anchor: str


class _Seam(IntEnum):
    """Where a chunk may end, the best first."""

    BLOCK = 0
    INNER_BLOCK = 1
    ITEM = 2
    LINE = 3
    SENTENCE = 4
    WORD = 5
    LETTER = 6


class _Piece(NamedTuple):
    """Text that is not to be split."""

    start: int
    end: int
    seam: int
    """The one before it."""
    opening: str = ""
    """What a chunk that starts with it needs before it. `closing` is for one that ends with it."""
    closing: str = ""


def split(content: str, outline: Sequence[Heading], size: int) -> Iterator[Chunk]:
    for start, end, path in _sections(content, outline):
        anchor = next((heading.anchor for heading in reversed(path) if heading.anchor), "")
        section = content[start:end]
        for text in _pack(section, size) if len(section.rstrip()) > size else [section.rstrip()]:
            if text.strip():
                yield Chunk(text.strip("\n"), [heading.text for heading in path], anchor)


def outline_of(markdown: str) -> list[Heading]:
    """For Markdown that came with no outline, such as a text file. It has no anchors."""
    found = (block for block in _BLOCKS.finditer(markdown) if block["heading"])
    return [Heading(block.start(), len(block["hashes"]), block["heading"].strip(), "") for block in found]


def _sections(content: str, outline: Sequence[Heading]) -> Iterator[tuple[int, int, list[Heading]]]:
    """A heading that has no text before its first subheading goes with that."""
    path: list[Heading] = []
    start = 0
    for heading in outline:
        is_bare = path and "\n" not in content[path[-1].at : heading.at].strip()
        if not (is_bare and heading.level > path[-1].level):
            yield start, heading.at, path
            start = heading.at
        path = [*(outer for outer in path if outer.level < heading.level), heading]
    yield start, len(content), path


def _pack(text: str, size: int) -> Iterator[str]:
    """Of equal seams, the text after them picks one. So an edit moves only the seams that are near it."""
    pieces = list(_joined(_joined(_pieces(text, size), _Seam.LINE, size), _Seam.ITEM, size))
    ends, first = [piece.end + len(piece.closing) for piece in pieces], 0

    def rank(after: int) -> tuple[int, ...]:
        shortfall = max(size // 2 - (ends[after - 1] - pieces[first].start), 0)
        is_label = text.endswith((":", "**"), 0, pieces[after - 1].end)  # It belongs with what follows.
        following = text[pieces[after].start : pieces[after].end]
        return shortfall, pieces[after].seam, is_label, crc32(following.encode())

    while first < len(pieces):
        start, opening = pieces[first].start, pieces[first].opening
        after = bisect_right(ends, start + size - len(opening), first + 1)
        if after < len(pieces):
            after = min(range(first + 1, after + 1), key=rank)
        yield opening + text[start : pieces[after - 1].end] + pieces[after - 1].closing
        first = after


def _joined(pieces: Iterable[_Piece], seam: int, size: int) -> Iterator[_Piece]:
    """The lines of a wrapped paragraph, or the items of a tight list, become one piece if they fit."""
    runs: list[list[_Piece]] = []
    for piece in pieces:
        if piece.seam < seam or not runs:
            runs.append([])
        runs[-1].append(piece)
    for run in runs:
        yield from [run[0]._replace(end=run[-1].end)] if run[-1].end - run[0].start <= size else run


def _pieces(text: str, size: int) -> Iterator[_Piece]:
    before = 0
    for block in _BLOCKS.finditer(text):
        is_apart = text.count("\n", before, block.start()) > 1 or not block[0].strip("> ")
        if is_apart:
            seam = _Seam.INNER_BLOCK if block[0][0] in " >" else _Seam.BLOCK
        else:
            seam = _Seam.ITEM if _ITEM.match(block[0]) else _Seam.LINE
        start, before = block.span()
        if block["code"] and before - start > size:
            yield from _lines_of_code(text, block, seam, size)
        elif block["head"] and before - start > size and len(block["head"]) <= size // 2:
            yield from _rows(text, block, seam, size)
        else:
            yield from _fitting(text, _Piece(start, before, seam), size)


def _lines_of_code(text: str, block: re.Match[str], seam: int, size: int) -> Iterator[_Piece]:
    margin = re.sub("[^>]", " ", block["margin"])
    opening, closing = f"{margin}{block['fence']}{block['info']}\n", f"\n{margin}{block['fence']}"
    room = size - len(opening) - len(closing)
    inside, last = block.end("info") + 1, text.rfind("\n", 0, block.end())
    if room < size // 4 or last <= inside or block["fence"] not in text[last : block.end()]:
        yield from _fitting(text, _Piece(*block.span(), seam), size)
        return
    lines = [
        piece._replace(opening=opening, closing=closing)
        for piece in _fitting(text, _Piece(inside, last, _Seam.LINE), room)
    ] or [_Piece(inside, last, seam)]
    lines[0] = lines[0]._replace(start=block.start(), seam=seam, opening="")
    lines[-1] = lines[-1]._replace(end=block.end(), closing="")
    for piece in lines:
        is_long = len(piece.opening) + piece.end - piece.start + len(piece.closing) > size
        yield from _fitting(text, piece._replace(opening="", closing=""), size) if is_long else [piece]


def _rows(text: str, table: re.Match[str], seam: int, size: int) -> Iterator[_Piece]:
    """Without the table's head, a chunk's columns would mean nothing."""
    head, body = table["head"], table.end("head")
    for piece in _fitting(text, _Piece(body, table.end(), _Seam.LINE), size - len(head)):
        if piece.start == body:
            yield piece._replace(start=table.start(), seam=seam)
        else:
            yield piece._replace(opening=head * (text[piece.start - 1] == "\n"))


def _fitting(text: str, piece: _Piece, size: int, seam: int = _Seam.LINE) -> Iterator[_Piece]:
    """The piece, or else its lines, sentences, words or letters."""
    start, end = piece.start, piece.start + len(text[piece.start : piece.end].rstrip())
    if end - start <= size:
        yield from [piece._replace(end=end)] * (end > start)
        return
    if seam == _Seam.LETTER:
        cuts = list(range(start + size, end, size))
    else:
        cuts = [found.end() for found in _FINER[seam - _Seam.LINE].finditer(text, start, end)]
    for first, last in pairwise([start, *cuts, end]):
        yield from _fitting(text, _Piece(first, last, piece.seam if first == start else seam), size, seam + 1)
