"""What URLs have in common: their pattern, and the series of numbers or dates that they step through."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from ...core import urls
from ...core.templates import Template, masked
from .dates import YEAR, Dated, dates_in

# How far a series is followed past its last productive page. The days span at least 24 months.
_EMPTY_PAGES, _EMPTY_YEARS, _EMPTY_DAYS = 100, 2, 762
_LONGEST_STEP = 1000
_MANY_PARTS = 5
_NAMED_SEGMENTS, _LONGEST_PATTERN = 2, 200
_NUMBER = re.compile(r"(?<==)-[0-9]{1,15}|[0-9]{1,15}")
_PAGE_NUMBER = re.compile(r"(?i)\b(?:p|pg|pag[a-z]*|seite|start|offset|skip)[-=/_]?(-?[0-9]{1,15})")
_SEPARATOR = re.compile(r"[&,;|/]|%(?:2C|3B|7C|2F)", re.IGNORECASE)
_BETWEEN_PARTS = re.compile(r"[/?&,;|+]|%(?:2[0BC]|7C)")
_LETTERS = re.compile(r"[^\W0-9_]+")
_FIELD = re.compile(r"[^/?&=]+(?=[/?&]|$)")

_key = lru_cache(16)(urls.key)  # Each link is asked about several times in a row.


def pattern(url: str) -> str:
    """The site and the URL's template, with `*` for the names that come deep in the path or after a year."""
    path, _, query = (target := urls.target(_key(url))).partition("?")
    template, shown, is_after_a_year = Template.of(target), [""], False
    for at, segment in enumerate(path.split("/")[1:]):
        is_after_a_year = is_after_a_year or bool(YEAR.search(segment))
        is_a_name = (at >= _NAMED_SEGMENTS or is_after_a_year) and _LETTERS.search(segment)
        if not is_a_name or shown[-1] != "*":
            shown.append("*" if is_a_name else template.segments[at])
    text = "/".join(shown) + ("?" + "&".join(template.parameters) if query else "")
    return urls.origin(url).site + text[:_LONGEST_PATTERN]


def parameters(url: str) -> tuple[str, ...]:
    return Template.of(urls.target(_key(url))).parameters


def is_variation(url: str, page: str) -> bool:
    """Whether a link stays in its page's first folder, or has the same parameters."""
    return first_folder(url) == first_folder(page) or parameters(url) == parameters(page)


def is_combination(url: str) -> bool:
    """It has two parameters or more, or a list in one, so it may be one of a listing's many filters."""
    return "?" in url and bool(_SEPARATOR.search(_key(url).partition("?")[2]))


def _parts(url: str) -> set[str]:
    """Its segments, its parameters, and the members of lists in them, without a page number."""
    return set(_BETWEEN_PARTS.split(_PAGE_NUMBER.sub("", urls.target(url)))) - {""}


def is_faceted(url: str, links: Iterable[str]) -> bool:
    """Whether a page offers filters or orders: links that add to its URL, or change different parts of it."""
    own = _parts(url)
    longest = sorted(own, key=len)[-2:]  # A variation keeps one of any two parts.
    links = [link for link in links if len(longest) < 2 or longest[0] in link or longest[1] in link]
    dropped = [frozenset(own - other) for other in map(_parts, links) if other - own and len(own - other) < 2]
    is_long = len(own) > _MANY_PARTS  # Few choices may be left.
    return len(dropped) > (0 if is_long else 2) and (len(set(dropped)) > 1 or not dropped[0])


def decoded_target(url: str) -> str:
    return unquote(urls.target(_key(url)))


def date_of(url: str, links: Iterable[str]) -> Dated | None:
    """The date in a page's URL. A year alone may be an id, unless the page links to others that hold it."""
    found = dates_in(target := decoded_target(url))
    if not found or found[0].month:
        return found[0] if found else None
    year = str(found[0].year)
    others = (decoded_target(link) for link in links if year in link)
    return found[0] if any(other != target and year in YEAR.findall(other) for other in others) else None


def first_folder(url: str) -> str:
    path = urls.target(url).partition("?")[0]
    return path[: path.find("/", 1) + 1] or "/"


def exclusion(url: str) -> str:
    """A regular expression for the URL and those like it."""
    path, _, query = urls.target(url).partition("?")
    site = re.escape(urls.origin(url).site)
    if query and not dates_in(unquote(path)):
        parts = query.split("&")
        part = max(parts, key=lambda pair: (bool(dates_in(unquote(pair))), pair[-1:].isdigit()))
        name = f"(.*&)?{re.escape(part.partition('=')[0])}=" if "=" in part else ""
        return site + re.escape(masked(path)).replace(r"\{n\}", r"\d+") + r"\?" + name
    stem, number, rest = masked(path).partition("{n}")
    if year := YEAR.search(path):
        return site + re.escape(path[: path.rfind("/", 0, year.start()) + 1]) + r"[^/]*\d{4}"
    if "{n}" in rest.partition("/")[0]:  # A token, such as a session's, may start with any letter.
        return site + re.escape(stem[: stem.rfind("/") + 1]) + r"[^/]*\d"
    return site + (re.escape(stem) + r"\d" if number else re.escape(path[: path.find("/", 1) + 1 or 1]) + ".")


class Series(NamedTuple):
    """URLs that differ in one number or one date."""

    unit: str
    """`number`, `day`, or `year` for months and weeks."""
    name: str

    def reach(self, step: int) -> int:
        """How far it is followed from a productive page, if one link moves it by `step`."""
        pages = _EMPTY_PAGES * (step if step <= _LONGEST_STEP else 1)
        return {"number": pages, "day": _EMPTY_DAYS, "year": _EMPTY_YEARS}[self.unit]


def positions(url: str) -> dict[Series, int]:
    """Each series that the URL may be in, with its place there."""
    site, target = urls.origin(url).site, decoded_target(url).replace("/?", "?").removesuffix("/")
    found, dates = {}, dates_in(target)
    if dates and not dates[0].day:
        found[Series("year", site + _without_date(target, dates[0].start))] = dates[0].year
    undated = target
    for date in dates if dates and dates[0].month else ():
        undated = undated[: date.start] + "\0" * (date.end - date.start) + undated[date.end :]
    if dates and dates[0].day:
        found[Series("day", site + re.sub("\0+", "\0", undated))] = dates[0].first_day.toordinal()
    pagers = [match.span(1) for match in _PAGE_NUMBER.finditer(undated)]
    for start, end in (pagers or [match.span() for match in _NUMBER.finditer(undated)])[-1:]:
        found[Series("number", f"{site}{target[:start]}\0{target[end:]}")] = int(target[start:end])
    return found


def _without_date(target: str, start: int) -> str:
    """Without numbers, and without the words in the year's segment or parameter and in the one beside it."""
    fields = list(_FIELD.finditer(target))
    if (at := next((n for n, field in enumerate(fields) if field.end() > start), None)) is not None:
        at = max(min(at, len(fields) - 2), 0)
        for field in reversed(fields[at : at + 2]):
            target = target[: field.start()] + _LETTERS.sub("", field[0]) + target[field.end() :]
    return _NUMBER.sub("\0", target)
