"""A baseline and a map of redirects, as a spreadsheet or an editor may have saved them.

Each is read once, before anything is written, into a temporary file of JSON lines. A row that cannot be read
is refused, since a check that passed over it would prove less than its user believes.
"""

import json
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, islice
from typing import Any, BinaryIO

from ada_url import join_url

from ...core import urls
from ...core.errors import UsageError
from ...core.messages import Warnings
from ...features.audit import known
from ...features.linkcheck.redirects import expect
from ...store.database import Store
from . import lists, seeds

Row = tuple[int, list[str]]

_SAMPLE = 50
_FINDING = ["rule", "severity", "url", "detail", "source"]
_NAMES = {"found on": "source"}  # As the report's CSV has it.
_OLD = re.compile(r"\b(old|from|source|origin|original|legacy|current|before)\b|^(url|address)$")
_NEW = re.compile(r"\b(new|to|target|destination|expected|after)\b")
_WILDCARD = re.compile(r"\*|/:[a-z]")


def spooled(rows: Iterable[Any], cleanup: ExitStack) -> BinaryIO:
    spool = cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    spool.writelines(f"{json.dumps(row)}\n".encode() for row in rows)
    spool.flush()
    return spool


def unspooled(spool: BinaryIO) -> Iterator[Any]:
    spool.seek(0)
    return map(json.loads, spool)


def _rows(
    name: str, keys: Sequence[str], is_telling: Callable[[str], object], cleanup: ExitStack
) -> Iterator[Row]:
    """The delimiter is that which gives the most telling cells. A JSON object gives its `keys`' values."""
    source = seeds.from_file(name, None, cleanup)
    lines = lists.whole_rows(lists.read_lines(source.pipe or source.path, name))
    sample = list(
        islice(lines := (line for line in lines if not line[1].lstrip("\t").startswith("#")), _SAMPLE)
    )
    delimiter = max(
        "\t;,| ",
        key=lambda mark: sum(
            sum(bool(is_telling(cell)) for cell in lists.cells(text, mark)) for _, text in sample
        ),
    )
    for number, text in chain(sample, lines):
        if text.startswith("{"):
            try:
                yield number, [str(value or "") for value in map(json.loads(text).get, keys)]
            except (ValueError, RecursionError):
                raise UsageError(f"{name}:{number}: this is not a whole JSON object: mend the line") from None
        elif any(cells := lists.cells(text.replace("\t", " ") if delimiter == " " else text, delimiter)):
            yield number, cells


def _is_address(cell: str) -> bool:
    return cell.startswith("/") or lists.looks_like_url(cell)


def _heading(cell: str) -> str:
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]", " ", cell).lower().split())


def baseline(name: str, cleanup: ExitStack) -> Iterator[list[str | None]]:
    """Each finding's fields. With no heading, they are in the order of `export findings`."""
    from ...features.audit.audit import RULES

    columns, has_begun, notes = _FINDING, False, Warnings(f"lines in {name} that are no findings")
    first_line = None
    for number, cells in _rows(
        name, _FINDING, lambda cell: cell.lower() in RULES or cell.lower() in _FINDING, cleanup
    ):
        names = (
            [_NAMES.get(heading, heading) for heading in map(_heading, cells)]
            if "rule" in map(str.lower, cells)
            else []
        )
        if "url" in names:
            columns, has_begun = names, True
            continue
        row = dict(zip(columns, cells, strict=False))
        rule, url, source = row.get("rule", "").lower(), row.get("url", ""), row.get("source", "")
        if rule in RULES and url and (not source or _is_address(source)) and not any(cells[len(columns) :]):
            has_begun = True
            yield [
                rule,
                RULES[rule].severity,
                url,
                row.get("detail", ""),
                (source or None) if "source" in columns else known.ANY_SOURCE,
            ]
        elif rule in RULES or (any(map(_is_address, cells[1:])) and has_begun):
            cause = (
                "its URL or its source is missing or out of place"
                if rule in RULES
                else f"{lists.shown(rule)} is not a rule"
            )
            raise UsageError(f"{name}:{number}: {cause}: mend the row, or delete it")
        elif has_begun:
            notes.warn(f"{name}:{number}: skipped {lists.shown(' '.join(cells))}, which is no finding")
        first_line = first_line or number
    if first_line and not has_begun:
        raise UsageError(
            f"{name}:{first_line}: this is not from `export findings`, which has the columns rule and url"
        )


def redirects(name: str, site: str | None, cleanup: ExitStack) -> Iterator[dict[str, Any]]:
    """Each old URL with the one that is expected, and then that one. `site` is what paths are paths on."""
    rows = _rows(name, ("url", "expected"), _is_address, cleanup)
    sample = list(islice(rows, _SAMPLE))
    old, new, start = _columns(name, sample)
    heading = sample[start - 1][1] if start else []
    notes = Warnings(f"lines in {name} with no URL")
    for number, cells in chain(sample[start:], rows):
        pair = ["".join(cells[at : at + 1]) for at in (old, new)]
        if not any(map(_is_address, cells)) and not all(pair):
            notes.warn(f"{name}:{number}: skipped {lists.shown(' '.join(cells))}, which has no URL")
        elif cells != heading:
            try:
                if heading and any(cells[len(heading) :]):
                    raise ValueError("it has more cells than the heading: put its URLs in quotes")
                url = _url(pair[0], site, "old")
                expected = _url(pair[1], site if site and pair[0].startswith("/") else url, "new")
            except ValueError as error:
                raise UsageError(f"{name}:{number}: {error}") from None
            yield {"url": url, "expected": expected + _new_place(*pair)}
            yield {"url": expected}


def _new_place(old: str, new: str) -> str:
    """The fragment that the redirect must give. A browser takes the old URL's along by itself."""
    fragment = new.partition("#")[2]
    return f"#{fragment}" if urls.is_a_place(fragment) and fragment != old.partition("#")[2] else ""


def _columns(name: str, sample: list[Row]) -> tuple[int, int, int]:
    """Those of the old and the new URLs, and the place of the first row after any title and heading."""
    found = [[at for at, cell in enumerate(cells) if _is_address(cell)] for _, cells in sample]
    columns = Counter(at for places in found if places[1:] for at in places)
    if not columns:
        place = f":{sample[min(1, len(sample) - 1)][0]}" if sample else ""
        raise UsageError(f"{name}{place}: no row has an old URL and a new one, each in a column of its own")
    first = next(at for at, places in enumerate(found) if columns.keys() & places)
    for start in range(first, 0, -1):
        headings = {at: _heading(cell) for at, cell in enumerate(sample[start - 1][1]) if at in columns}
        new = next((at for at, heading in headings.items() if _NEW.search(heading)), None)
        old = next((at for at, heading in headings.items() if at != new and _OLD.search(heading)), None)
        if old is not None and new is not None:
            return old, new, start
    if len(columns) > 2:
        line = next(row[0] for row, places in zip(sample, found, strict=True) if places[1:])
        raise UsageError(f"{name}:{line}: {len(columns)} columns have URLs: head two of them Old and New")
    return min(columns), max(columns), first


def _url(cell: str, base: str | None, which: str) -> str:
    if not cell:
        raise ValueError(f"the {which} URL is missing: fill it in, or delete the row")
    try:
        if _WILDCARD.search(cell.partition("?")[0]):
            raise ValueError("it is a pattern: list the URLs that it stands for")
        if cell.startswith("/") and base is None:
            raise ValueError(
                "it is only a path: give the site's URL too, as in `crawler URL --expect-redirects`"
            )
        return urls.document(lists.to_url(join_url(base, cell) if base and cell.startswith("/") else cell))
    except ValueError as error:
        raise ValueError(f"cannot use {lists.shown(cell)} as the {which} URL, since {error}") from None


def keep(store: Store, baseline: BinaryIO | None, redirects: BinaryIO | None) -> None:
    """In the store, so that every output of the run is judged by them."""
    if baseline:
        known.set_baseline(store, unspooled(baseline))
    if redirects:
        expect(store, ((row["url"], row["expected"]) for row in unspooled(redirects) if "expected" in row))
