"""Dates in URLs and in text. They are known by their numbers, so no language's names are needed."""

import re
from collections.abc import Sequence
from datetime import date, timedelta
from itertools import pairwise
from typing import NamedTuple

YEAR = re.compile(r"(?<![0-9A-Za-z])(?:19|20)[0-9]{2}(?![0-9])")

_MAYBE_DATED = re.compile(r"(?<![0-9])(?:(?:19|20)[0-9]{2}(?![2-9])|[0-9]{10})")  # Spares most ids the rest.
_COMPACT = re.compile(
    r"(?<![0-9])((?:19|20)[0-9]{2})(0[1-9]|1[0-2])(?:(0[1-9]|[12][0-9]|3[01])(?:[0-9]{6})?)?(?![0-9])"
)
_TIMESTAMP = re.compile(r"(?<![0-9])([1-3][0-9]{7}00)(?:000)?(?![0-9])")
_QUARTER_HOUR = 900  # Midnight in any time zone is a multiple of this.
_GAP = r"(?:[-_./]|[?&/][^\W0-9]+[=/])"
_AFTER = re.compile(rf"{_GAP}([0-9]{{1,2}})(?![0-9])(?:{_GAP}([0-9]{{1,2}})(?![0-9]))?")
_BEFORE = re.compile(rf"(?<![0-9A-Za-z])(?:([0-9]{{1,2}}){_GAP})?([0-9]{{1,2}}){_GAP}$")
_LONGEST_GAPS = 60

_TOKEN = re.compile(r"\d+(?:[.,:/-]\d+)*|[^\W\d]+")
_DIGITS = re.compile(r"\d+")
_ERAS = 0, 543, -621, -1911  # A page may count its years as Thailand, Iran or Taiwan does.
_LONGEST_LABEL = 80
_WORDS_OF_A_DATE = 2  # On each side of a number: "lunes, 5 de enero de 2026".


class Dated(NamedTuple):
    """A date in a URL, and where it stands."""

    start: int
    end: int
    year: int
    month: int = 0
    day: int = 0

    @property
    def first_day(self) -> date:
        return date(self.year, self.month or 1, 1) + timedelta(max(self.day - 1, 0))


def dates_in(target: str) -> list[Dated]:
    """The dates in a URL's decoded path and query. Those that have a month come first."""
    if not _MAYBE_DATED.search(target):
        return []
    found = [_around(target, year) for year in YEAR.finditer(target)]
    found += [Dated(*match.span(), *map(int, match.groups("0"))) for match in _COMPACT.finditer(target)]
    for match in _TIMESTAMP.finditer(target):
        if int(match[1]) % _QUARTER_HOUR == 0:
            day = date(1970, 1, 1) + timedelta(round(int(match[1]) / 86_400))
            found.append(Dated(*match.span(), day.year, day.month, day.day))
    return sorted(found, key=lambda dated: not dated.month)


def _around(target: str, year: re.Match[str]) -> Dated:
    if (after := _AFTER.match(target, year.end())) and 1 <= int(after[1]) <= 12:
        day = int(after[2]) if after[2] and int(after[2]) <= 31 else 0
        return Dated(year.start(), after.end(2 if day else 1), int(year[0]), int(after[1]), day)
    if before := _BEFORE.search(target, max(year.start() - _LONGEST_GAPS, 0), year.start()):
        first, second = map(int, before.groups("0"))
        for month, day in (second, first), (first, second):
            if 1 <= month <= 12 and day <= 31:
                return Dated(before.start(), year.end(), int(year[0]), month, day)
    return Dated(*year.span(), int(year[0]))


class DateMask:
    """Takes out of a page's text the dates that follow from its URL."""

    def __init__(self, target: str, dated: Dated) -> None:
        self._years = {dated.year + era + step for era in _ERAS for step in (-1, 0, 1)}
        own = {int(digits) for digits in _DIGITS.findall(target) if len(digits) < 15}
        self._parts = own | self._years | {dated.year % 100, dated.month, dated.day}
        if dated.day:  # The page may show the week around that day.
            days = [dated.first_day + timedelta(offset) for offset in range(-6, 8)]
            self._parts |= {part for day in days for part in (day.day, day.month, day.isocalendar().week)}
        else:
            days = [dated.first_day + timedelta(offset) for offset in range(0, 37, 6)]
            self._parts |= {*range(1, 32), *(day.isocalendar().week for day in days)}
        self._is_month = not dated.day

    def apply(self, blocks: Sequence[str]) -> tuple[list[str], list[str]]:
        """The blocks without their dates, and the words beside those, which may name days and months."""
        split = [self._split(block) for block in blocks if not _is_a_grid(block)]
        return [kept for kept, _ in split], [word for _, words in split for word in words]

    def _split(self, block: str) -> tuple[str, list[str]]:
        if not _DIGITS.search(block):
            return block, []
        tokens = _TOKEN.findall(block)
        dates = [at for at, token in enumerate(tokens) if self._is_date(token)]
        if len(block) > _LONGEST_LABEL:  # In running text, a small number is a date only near a year.
            years = {at + step for at in dates if YEAR.search(tokens[at]) for step in range(-4, 5)}
            dates = [at for at in dates if at in years]
        near = {at + step for at in dates for step in range(-_WORDS_OF_A_DATE, _WORDS_OF_A_DATE + 1)}
        names = {at for at in near if 0 <= at < len(tokens) and not tokens[at][0].isdigit()}
        masked = names.union(dates)
        kept = [token for at, token in enumerate(tokens) if at not in masked]
        return " ".join(kept), [tokens[at] for at in names]

    def _is_date(self, token: str) -> bool:
        if not token[0].isdigit() or len(token) > 20 or ":" in token or "," in token:
            return False
        parts = [int(digits) for digits in _DIGITS.findall(token)]
        # On a month's page every small number may be a day, but 3.25 is still a price.
        is_figure = self._is_month and len(parts) == 2 and "." in token and self._years.isdisjoint(parts)
        return not is_figure and self._parts.issuperset(parts)


def _is_a_grid(block: str) -> bool:
    """A row of rising days of a month, which a URL that names one day may also show."""
    days = [int(cell) if cell.isdecimal() and len(cell) < 3 else 0 for cell in block.split()]
    steps = sum(after - before == 1 or after == 1 for before, after in pairwise(days))
    return len(days) > 2 and all(0 < day <= 31 for day in days) and steps >= len(days) - 2
