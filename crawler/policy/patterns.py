"""What URLs have in common: their pattern, the series that they count through, and the way that they nest."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from . import urls
from .dates import YEAR, Dated, dates_in

EMPTY_PAGES = 100
"""How far a chain of numbered pages is followed past its last find."""
EMPTY_MONTHS = 24
"""How far a calendar is followed past its last find."""

_EMPTY_DAYS = (EMPTY_MONTHS + 1) * 365 // 12 + 2
_NEIGHBOURS = 2  # The previous page and the next.
_WEEKS = 53
_DAY, _MONTH = "\0D", "\0M"
_LONGEST_STEP = 1000
_MOST_COUNTERS = 8
_LONGEST_PATTERN = 200
_ESCAPE_OR_DIGITS = re.compile(r"(%[0-9A-F]{2})|[0-9]+")
_NUMBER = re.compile(r"(?<==)-[0-9]{1,15}|[0-9]{1,15}")
_SEPARATOR = re.compile(r"[&,;|/]|%(?:2C|3B|7C|2F)", re.IGNORECASE)
_LETTERS = re.compile(r"[^\W0-9_]+")
_FIELD = re.compile(r"[^/?&=]+(?=[/?&]|$)")

_key = lru_cache(16)(urls.key)  # Each link is asked about several times in a row.


def pattern(url: str, segments: int = 2) -> str:
    """The site, the path's first segments and the names of the parameters, with numbers masked."""
    path, _, query = urls.target(_key(url)).partition("?")
    shown, is_after_a_year = [""], False
    for at, segment in enumerate(path.split("/")[1:]):
        is_after_a_year = is_after_a_year or bool(YEAR.search(segment))
        is_a_name = (at >= segments or is_after_a_year) and _LETTERS.search(segment)
        if not is_a_name or shown[-1] != "*":
            shown.append("*" if is_a_name else _masked(segment))
    text = "/".join(shown) + ("?" + "&".join(parameters(url)) if query else "")
    return urls.origin(url).site + text[:_LONGEST_PATTERN]


def parameters(url: str) -> list[str]:
    """The names in the query, sorted, with numbers masked. A value that has no name is `*`."""
    parts = [part.partition("=") for part in _key(url).partition("?")[2].split("&") if part]
    return sorted({_masked(name) if equals else "*" for name, equals, _ in parts})


def is_combination(url: str) -> bool:
    """It has two parameters or more, or a list in one, so it may be one of a listing's many filters."""
    return "?" in url and bool(_SEPARATOR.search(_key(url).partition("?")[2]))


def choices(url: str, links: Iterable[str]) -> set[str]:
    """The `name=value` parts that a page's links add to its own URL, where they drop at most one."""
    path, _, query = url.partition("?")
    own = set(query.split("&"))
    others = (set(it.partition("?")[2].split("&")) for it in links if it.startswith(f"{path}?"))
    return {part for parts in others if len(own - parts) <= 1 for part in parts - own}


def is_a_listing(choices: Collection[str]) -> bool:
    """It offers filters or orders. Other values of one parameter are only other pages, or other products."""
    names = {it.partition("=")[0] for it in choices}
    return len(choices) > _NEIGHBOURS and (len(names) > 1 or any(map(_SEPARATOR.search, choices)))


def decoded_target(url: str) -> str:
    return unquote(urls.target(_key(url)))


def date_of(url: str, links: Iterable[str]) -> Dated | None:
    """The date in a page's URL. A year alone may be an id, unless the page links to others that hold it."""
    found = dates_in(target := decoded_target(url))
    if not found or found[0].month:
        return found[0] if found else None
    year = str(found[0].year)
    others = (decoded_target(link) for link in links if year in link)
    return found[0] if any(it != target and year in YEAR.findall(it) for it in others) else None


def _masked(text: str) -> str:
    return text if text.isalpha() else _ESCAPE_OR_DIGITS.sub(lambda match: match[1] or "{n}", text)


def exclusion(url: str) -> str:
    """A regular expression for the URL and those like it."""
    path, _, query = urls.target(url).partition("?")
    site = re.escape(urls.origin(url).site)
    if query and not dates_in(unquote(path)):
        parts = query.split("&")
        part = max(parts, key=lambda it: (bool(dates_in(unquote(it))), it[-1:].isdigit()))
        name = f"(.*&)?{re.escape(part.partition('=')[0])}=" if "=" in part else ""
        return site + re.escape(_masked(path)).replace(r"\{n\}", r"\d+") + r"\?" + name
    stem, number, rest = _masked(path).partition("{n}")
    if year := YEAR.search(path):
        return site + re.escape(path[: path.rfind("/", 0, year.start()) + 1]) + r"[^/]*\d{4}"
    if "{n}" in rest.partition("/")[0]:  # A token, such as a session's, may start with any letter.
        return site + re.escape(stem[: stem.rfind("/") + 1]) + r"[^/]*\d"
    return site + (re.escape(stem) + r"\d" if number else re.escape(path[: path.find("/", 1) + 1 or 1]) + ".")


class Series(NamedTuple):
    """URLs that differ in one number or one date."""

    unit: str
    """`number`, `day`, or `year` where the rest of the date is a name or a week."""
    name: str


def positions(url: str) -> dict[Series, int]:
    """Each series that the URL may be in, with its place there."""
    site, target = urls.origin(url).site, decoded_target(url).replace("/?", "?").removesuffix("/")
    found, dates = {}, dates_in(target)
    if dates and dates[0].month:
        name = target
        for it in dates:
            name = name[: it.start] + "\0" * (it.end - it.start) + name[it.end :]
        name = re.sub("\0+", _DAY if dates[0].day else _MONTH, name)
        found[Series("day", site + name)] = dates[0].first_day.toordinal()
    for number in list(_NUMBER.finditer(target))[-_MOST_COUNTERS:]:
        if not any(it.month and it.start <= number.start() < it.end for it in dates):
            name = f"{site}{target[: number.start()]}\0{target[number.end() :]}"
            found[Series("number", name)] = int(number[0])
    if dates:
        found[Series("year", site + _without_date(target, dates[0].start))] = dates[0].year
    return found


def _without_date(target: str, start: int) -> str:
    """Without numbers, and without the words in the year's segment or parameter and in the one beside it."""
    fields = list(_FIELD.finditer(target))
    if (at := next((n for n, field in enumerate(fields) if field.end() > start), None)) is not None:
        at = max(min(at, len(fields) - 2), 0)
        for field in reversed(fields[at : at + 2]):
            target = target[: field.start()] + _LETTERS.sub("", field[0]) + target[field.end() :]
    return _NUMBER.sub("\0", target)


class Step(NamedTuple):
    """A link from one URL of a series to another."""

    series: Series
    position: int
    length: int


def steps(page: dict[Series, int], link: dict[Series, int]) -> list[Step]:
    """How a link goes on from its page, given the positions of both."""
    found = [Step(it, at, abs(at - page[it])) for it, at in link.items() if it in page]
    years = [it for it in found if it.series.unit == "year"]
    for step in (it for it in found if it.length and it not in years):
        series, position, length = step
        if series.unit == "day":  # What reads as a month may be one of the year's first twelve weeks.
            return [step, *years] if _MONTH in series.name else [step]
        # A number that doubles is an id in a tree, which has an end, and not a counter.
        if length == 1 or length <= min(_LONGEST_STEP, abs(position) - 1, abs(page[series])):
            return [step, *years] if 0 < position <= _WEEKS else [step]
    return [] if all(any(series.unit == "day" for series in it) for it in (page, link)) else years


def reach(series: Series, step_length: int) -> int:
    """How far from a find the series is followed."""
    return {"number": EMPTY_PAGES * step_length, "day": _EMPTY_DAYS, "year": EMPTY_MONTHS // 12}[series.unit]


def longest_reach(series: Series) -> int:
    return reach(series, _LONGEST_STEP)


def folder(url: str) -> str:
    """The URL as a folder, whether or not it ends in a slash. A file stands for the folder that it is in."""
    path = url.partition("?")[0]
    parent, _, last = path.rpartition("/")
    return f"{parent}/" if not last or re.search(r"\.[a-zA-Z]\w{1,4}$", last) else f"{path}/"


def repeats_a_segment(url: str) -> bool:
    """The last folder in its path has the name of an earlier one."""
    *earlier, last = urls.target(folder(url)).strip("/").split("/")
    return last in earlier and not last.isdigit()
