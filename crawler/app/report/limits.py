"""How much of a crawl the report holds. The limits bound its size, and the memory that makes it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class ReportLimits:
    rows: int = 50_000
    """Of each type of URL, reason for skipping, kind of change and rule."""
    characters: int = 8_000_000
    """In each of those lists. HTML pages, which have more to show, may take four times as many."""
    findings: int = 250_000
    """Of each rule. One row holds the findings on all the pages that have the same link."""
    links: int = 4_000_000
    sources: int = 12_000_000
    """Bytes of the pages' HTML, in all. That adds about a fifth as much to the file."""
    screenshots: int = 30_000_000
    """Characters of Base64, in all."""
    page_source: int = 100_000
    """Characters of one page's."""


def within(rows: Iterable[T], most: int, room: int, size: Callable[[T], int]) -> Iterator[T]:
    """The first rows, up to a number of them and a total size."""
    for row in islice(rows, most):
        if (room := room - size(row)) < 0:
            return
        yield row
