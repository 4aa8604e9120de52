"""Under --render auto, which pages that have both text and scripts are worth rendering.

A *family* is the pages of a site that have the same scripts, and the same empty places for scripts to fill.
It is read from the markup's bytes, since a long page gets no tree. A *group* is one pattern of URLs in a
family. What each page was taken for is stored with its record, so a resumed crawl knows it too.
"""

import asyncio
import json
import re
from collections import Counter, OrderedDict
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import islice

import mmh3

from ...core import urls
from ...core.model import Kind
from ...core.results import ParseResult
from ...core.templates import Template
from ...store.database import Store
from . import SAMPLING
from .shells import RUNS

MIN_TEXT_GAINED = 200
RESAMPLE_EVERY = 500
_MAX_UNPRODUCTIVE = {False: 2, True: 30}
"""Samples that gain nothing, before a family's folders are not told apart. By whether it reads the path."""
_MAX_FAMILIES = 50
"""Of one site, that gain nothing, before only their scripts' names tell them apart."""
_COSTLY_BYTES = 500_000
"""A longer page is costly to render, so an empty element with just a class does not make it a sample."""
_MAX_FAILED_SAMPLES = 3
_MAX_FETCHING_SAMPLES = 100
_MAX_GROUPS = 20_000

_SCRIPT = re.compile(rb"<(?:script|SCRIPT)\b([^<>]*)>")
_ATTRIBUTE = re.compile(rb"""\s(src|type)\s*=\s*["']?([^"'\s?]*)""", re.IGNORECASE)
_ONLOAD = re.compile(rb"<(?:body|BODY)\s[^<>]*(?i:onload)")
_EMPTY = re.compile(rb"<(div|section|ul|ol|tbody|aside|[a-z]{1,20}+-[\w-]++)((?:\s[^<>]*+)?)>\s*+</\1>")
_NAMES = re.compile(rb"""\s(?:(?:id|class)=["']?[^"'\s]*|data-[\w-]+)""")
_ONLY_A_CLASS = re.compile(rb"[a-z]+\sclass=\S*")
_DOINGS = re.compile(
    rb"innerHTML|insertAdjacent|append|document\.write|fetch\(|XMLHttp|ajax|location\b|href|\[\s*[]{]"
)
_SCRIPTS_READ = 500
_READ_OF_INLINE = 10_000
_DIGITS = re.compile(rb"\d+")
READS_PATH = re.compile(rb"location\.pathname|document\.URL\b")


class Verdict(IntEnum):
    """The numbers are stored."""

    PASSED_OVER = 0
    NO_GAIN = 1
    NO_GAIN_HERE = 2  # Its scripts look at the URL's path, so another page may gain.
    GAIN = 3
    UNKNOWN = 4  # It could not be rendered whole.
    FETCHES = 5  # It gained nothing, but asked for data, which for another page may hold something.


@dataclass(slots=True)
class PageGroup:
    family: int
    key: int
    sampling: asyncio.Lock = field(default_factory=asyncio.Lock)
    verdicts: Counter[Verdict] = field(default_factory=Counter)
    pages_until_sample: int = 0
    data: set[str] = field(default_factory=set)
    """What its last sample fetched."""


class PageGroups:
    def __init__(self, store: Store | None) -> None:
        self._groups: OrderedDict[int, PageGroup] = OrderedDict()
        self._families: dict[int, Counter[Verdict]] = {}
        self._first_of_kin: dict[int, int] = {}
        """Families are kin if they differ only by empty elements that have just a class."""
        self._unproductive: Counter[str] = Counter()
        """By site, the families of which a sample has gained nothing."""
        query = f"SELECT value FROM results WHERE name = '{SAMPLING.name}' ORDER BY sequence"
        for (value,) in store.db.execute(query) if store else ():
            family, key, verdict = json.loads(value)
            self.note(self._group(family, key), Verdict(verdict))

    def family(self, url: str, markup: bytes) -> int | None:
        """None for a page with no scripts."""
        if (scripts := _scripts(markup)) is None:
            return None
        site, (files, doings) = urls.origin(url).site, scripts
        places = {tag + b"".join(_NAMES.findall(names)) for tag, names in _EMPTY.findall(markup)}
        places.discard(b"div")  # A script has no name to find it by.
        named = {place for place in places if not _ONLY_A_CLASS.fullmatch(place)}
        family, kin = (_hash(site, *map(_spelled, (files, doings, own))) for own in (places, named))
        if len(self._first_of_kin) > _MAX_GROUPS:
            self._first_of_kin.clear()
        first = self._first_of_kin.setdefault(kin, family)
        family = first if len(markup) > _COSTLY_BYTES else family
        if family in self._families or self._unproductive[site] < _MAX_FAMILIES:
            return family
        return _hash(site, _spelled(files))

    def of(self, url: str, family: int) -> PageGroup:
        """A URL's first two folders, its depth and the names of its parameters."""
        segments, names = Template.of(urls.target(url))
        *folders, last = list(filter(None, segments)) or [""]
        key = _hash(family, *folders[:2], len(folders) + bool(last), names)
        return self._group(family, key)

    def is_due(self, group: PageGroup) -> bool:
        """For a sample."""
        family = self._families.get(group.family, Counter())
        by_path = bool(family[Verdict.NO_GAIN_HERE] or family[Verdict.GAIN])
        if (
            not group.verdicts
            and family[Verdict.NO_GAIN] + family[Verdict.NO_GAIN_HERE] >= _MAX_UNPRODUCTIVE[by_path]
        ):
            group.pages_until_sample = RESAMPLE_EVERY
        return group.pages_until_sample <= 1

    def note(self, group: PageGroup, verdict: Verdict, url: str = "") -> list[int]:
        """Gives the value of `SAMPLING`."""
        group.verdicts[verdict] += 1
        times = group.verdicts[verdict]
        if verdict == Verdict.PASSED_OVER:
            group.pages_until_sample -= 1
            return [group.family, group.key, verdict]
        if group.family not in self._families and url and verdict != Verdict.GAIN:
            self._unproductive[urls.origin(url).site] += 1
        self._families.setdefault(group.family, Counter())[verdict] += 1
        group.pages_until_sample = {
            Verdict.NO_GAIN_HERE: min(4**times, RESAMPLE_EVERY),
            Verdict.UNKNOWN: RESAMPLE_EVERY * (times >= _MAX_FAILED_SAMPLES),
            Verdict.FETCHES: RESAMPLE_EVERY * (times >= _MAX_FETCHING_SAMPLES),
        }.get(verdict, RESAMPLE_EVERY)
        return [group.family, group.key, verdict]

    def _group(self, family: int, key: int) -> PageGroup:
        group = self._groups.get(key) or self._groups.setdefault(key, PageGroup(family, key))
        self._groups.move_to_end(key)
        if len(self._groups) > _MAX_GROUPS:
            self._families.pop(self._groups.popitem(last=False)[1].family, None)
            self._unproductive.clear()
        return group


def passed_over_wrongly(store: Store) -> tuple[int, str | None]:
    """How many pages were passed over in groups that turned out to gain, and one of them."""
    key, verdict = (f"json_extract(value, '$[{place}]')" for place in (1, 2))
    having = f"SELECT sequence, {key} AS key FROM results WHERE name = '{SAMPLING.name}' AND {verdict} ="
    number, url = store.db.execute(
        f"SELECT count(*), min(url) FROM ({having} {Verdict.PASSED_OVER}) JOIN records USING (sequence) "
        f"JOIN urls USING (id) WHERE key IN (SELECT key FROM ({having} {Verdict.GAIN}))"
    ).fetchone()
    return number, url


def _scripts(markup: bytes) -> tuple[set[bytes], set[bytes]] | None:
    """The files' names, and what the inline ones do. Their text may differ on each page by its data."""
    files: set[bytes] = set()
    doings: set[bytes] = set()
    for script in islice(_SCRIPT.finditer(markup), _SCRIPTS_READ):
        named = {name.lower(): value for name, value in _ATTRIBUTE.findall(script[1])}
        if RUNS.fullmatch(named.get(b"type", b"").decode("latin-1")):
            files.add(named.get(b"src", b"").rpartition(b"/")[2])
            code = markup[script.end() : script.end() + _READ_OF_INLINE].partition(b"</script")[0]
            doings.update(_DOINGS.findall(code))
    return (files, doings) if files or _ONLOAD.search(markup) else None


def _spelled(names: set[bytes]) -> bytes:
    return _DIGITS.sub(b"0", b" ".join(sorted(names)))


def _hash(*parts: object) -> int:
    """The same in each run."""
    return mmh3.mmh3_x64_128_stupledigest(repr(parts).encode())[0]


def has_gained(url: str, before: ParseResult, after: ParseResult, follows_other_sites: bool) -> bool:
    """Whether scripts have added a link, or changed what is kept of the page besides its text."""
    if _kept(before) != _kept(after):
        return True
    known = {urls.fingerprint(url), *(link[1] for link in before.links.each())}
    added = [
        link
        for link, fingerprint, kind in after.links.each()
        if fingerprint not in known and kind == Kind.PAGE
    ]
    domain = urls.domain(urls.origin(url).host)
    return any(follows_other_sites or urls.domain(urls.origin(link).host) == domain for link in added)


def _kept(parsed: ParseResult) -> tuple[object, ...]:
    return parsed.title, parsed.canonical, parsed.noindex, parsed.items, parsed.results.get("fields")


def text_gained(before: str, after: str) -> int:
    """In characters of words that were not there, so a table of contents or a repeated button adds little."""
    return sum(len(word) + 1 for word in set(after.split()) - set(before.split()))
