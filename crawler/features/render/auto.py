"""Under --render auto, which pages that have both text and scripts are worth rendering.

Verdicts are kept for one run. A resumed crawl makes them again, at one render a group.
"""

import asyncio
from collections import Counter, OrderedDict
from dataclasses import dataclass, field

from ...core import urls
from ...core.model import Kind
from ...core.results import ParseResult
from ...core.templates import Template
from . import SCRIPTS

MIN_TEXT_GAINED = 200
RESAMPLE_EVERY = 500
MAX_UNPRODUCTIVE = 30
"""After this many samples of one site and set of scripts gain nothing, its folders are not told apart."""
_MAX_FAILED_SAMPLES = 3
_MAX_GROUPS = 20_000


@dataclass(slots=True)
class PageGroup:
    scripts: tuple[str, int]
    """The site, and what its pages of this group load."""
    sampling: asyncio.Lock = field(default_factory=asyncio.Lock)
    is_rendered: bool = False
    pages_until_sample: int = 0
    failures: int = 0


class PageGroups:
    def __init__(self) -> None:
        self._groups: OrderedDict[int, PageGroup] = OrderedDict()
        self._unproductive: Counter[tuple[str, int]] = Counter()

    def of(self, url: str, parsed: ParseResult) -> PageGroup:
        """A URL's first two folders, its depth and the names of its parameters, with the page's scripts."""
        segments, names = Template.of(urls.target(url))
        *folders, last = list(filter(None, segments)) or [""]
        scripts = urls.origin(url).site, parsed.get(SCRIPTS) or 0
        key = hash((scripts, *folders[:2], len(folders) + bool(last), names))
        if key not in self._groups and self._unproductive[scripts] >= MAX_UNPRODUCTIVE:
            key = hash((scripts, len(folders)))
        group = self._groups.setdefault(key, PageGroup(scripts))
        self._groups.move_to_end(key)
        if len(self._groups) > _MAX_GROUPS:
            self._unproductive.pop(self._groups.popitem(last=False)[1].scripts, None)
        return group

    def note_sample(self, group: PageGroup, has_gained: bool | None) -> None:
        """None if the sample could not be rendered. The next page is then the sample."""
        group.failures += has_gained is None
        if has_gained:
            group.is_rendered = True
        elif has_gained is False or group.failures >= _MAX_FAILED_SAMPLES:
            group.pages_until_sample = RESAMPLE_EVERY
            self._unproductive[group.scripts] += 1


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
