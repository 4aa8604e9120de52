"""Trap detection, second half: holding back the links of unproductive pages, and sampling them by pattern.

Every call here belongs inside a transaction.

Invariants:
- Only a link of an unproductive page waits. It waits outside the queue, and what is queued is fetched.
- A host gives samples only when it has nothing else to do, so the last samples have all been judged.
- A pattern is due while it is open and has links, and while it has a link that is released.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

from ...core import urls
from ...core.model import Kind, Link, Links, Outlinks, unpack
from ...frontier.scope import Scope
from ...store.database import Store
from ...store.records import Completed
from ...store.skips import is_sampled
from . import TrapsSettings, patterns
from .dates import dates_in
from .detector import MayHold, TrapDetector, route_to
from .signature import hashed
from .tables import Pattern, Sampling, Waiting

MISS_LIMIT = 25  # Unproductive samples in a row close a pattern.
_MISSES_A_FIND, _MOST_MISSES = 4, 1000  # A pattern that has given much is given longer.
_LEAST_SOURCES = 10  # The links of a few pages have an end, however many they are.
_MOST_BARREN_PATTERNS = 20  # Of one host. Past this, variations of a page's URL share a pattern.
_SMALLEST_ROUND, _LARGEST_ROUND = 4, 1000


def is_closed(pattern: Pattern) -> bool:
    earned = min(_MISSES_A_FIND * pattern.finds, _MOST_MISSES)
    return pattern.weight >= MISS_LIMIT and pattern.misses >= earned and pattern.sources >= _LEAST_SOURCES


class Sampler:
    def __init__(self, store: Store, settings: TrapsSettings, scope: Scope, may_hold: MayHold) -> None:
        self._store, self._learned, self._scope, self._may_hold = store, Sampling(store.db), scope, may_hold
        self._is_on = settings.closes_traps
        self._detector = TrapDetector(store, scope, may_hold, settings.tuning.suspicious_pages)

    def learn(self, completed: Sequence[Completed]) -> None:
        """Call this once the records are added, and before their links are offered."""
        for record in completed if self._is_on else ():
            self._detector.learn(record)

    def note_not_new(self, url_id: int) -> None:
        """For a page that another part has judged."""
        self._learned.set_new(url_id, False)
        self._detector.all_are_new = False

    def holder(self, found: Outlinks) -> Callable[[Link], bool] | None:
        """A function that makes a link wait, and says whether it did. None if all the links are fetched."""
        if self._detector.all_are_new or not self._is_on or found.parent is None or found.chain:
            return None
        if self._learned.is_new(found.parent):
            return None
        source = _Source(self._store, found, found.parent, self._may_hold)
        return lambda link: not self._scope.is_included(link[0]) and source.hold(link)

    def draw(self, hosts: Iterable[int] | None, level: int) -> Iterator[tuple[int, list[Outlinks]]]:
        """Each pattern's next samples, a link in each Outlinks. Queue them before asking for more."""
        if self._detector.all_are_new and hosts is not None:
            return
        due = self._learned.due(hosts, level)
        # Under --depth, the next level must wait, unless the host would be left with an empty queue.
        depths = {pattern.host: level if self._store.hosts.queued(pattern.host) else None for pattern in due}
        for pattern in due:
            depth, is_open = depths[pattern.host], not is_closed(pattern)
            taken = self._learned.take(pattern.id, _LARGEST_ROUND, depth, is_released=True)
            size = min(
                max(_SMALLEST_ROUND, pattern.misses // 8 if pattern.misses else pattern.finds), _LARGEST_ROUND
            )
            # Real pages are near those that were productive, or else at the leaves of a tree of indexes.
            for order in ("ASC", "DESC") if is_open and not taken else ():
                taken += self._learned.take(pattern.id, size, depth, False, order)
            self._learned.update_due(pattern.id, is_open)
            if taken:
                yield pattern.id, list(map(self._route, taken))

    def _route(self, link: Waiting) -> Outlinks:
        """Its URL is empty if another route has admitted it since."""
        skip = self._store.skips.get(link.fingerprint)
        url = skip.url if skip and is_sampled(skip) else ""
        return Outlinks(Links.of([(url, link.fingerprint, Kind.PAGE)]), link.parent, link.depth)

    def conclude(self) -> None:
        """What still waits in a closed pattern is skipped as a trap."""
        for pattern in self._learned.with_links():
            evidence = f"its last {pattern.misses:,} samples found nothing new"
            self._learned.describe(pattern, evidence if is_closed(pattern) or not pattern.is_due else None)


class _Source:
    """An unproductive page, whose links are being offered."""

    def __init__(self, store: Store, found: Outlinks, page_id: int, may_hold: MayHold) -> None:
        self._store, self._learned, self._found = store, Sampling(store.db), found
        self._page, asked = route_to(store, page_id)
        self._sample = self._learned.sampled_by(asked.id)
        self._is_derived = bool(self._sample) or page_id < 0  # Another part's page may be a sample too.
        self._is_remote = self._is_derived or not (asked.parent is None or self._learned.is_new(asked.parent))
        self._positions = patterns.positions(asked.url) | patterns.positions(self._page.url)
        fingerprints = list(unpack(found.links.fingerprints))
        self._is_known = dict(zip(fingerprints, may_hold(fingerprints), strict=True))
        self._grown: set[int] = set()

    def hold(self, link: Link) -> bool:
        url, fingerprint, _ = link
        if self._positions and self._is_in_reach(url):
            return False
        is_plain = "?" not in url and not dates_in(patterns.decoded_target(url))
        pattern = self._pattern_of(url, is_plain)
        if self._learned.wait(Waiting(fingerprint, pattern, self._found.parent, self._found.depth)):
            # A plain path is closed only if its samples lead to more of it.
            is_fed = self._is_derived if is_plain else self._is_remote
            is_source = is_fed and not self._is_known[fingerprint]
            self._learned.note_growth(pattern, is_source and pattern not in self._grown)
            self._grown.update([pattern] * is_source)
        return True

    def _is_in_reach(self, url: str) -> bool:
        return any(
            self._learned.has_origin(hashed(series.name), position, series.reach(self._steps.get(series, 1)))
            for series, position in patterns.positions(url).items()
            if series in self._positions
        )

    @cached_property
    def _steps(self) -> dict[patterns.Series, int]:
        """The nearest of a pager's links shows what one page is. A number that doubles is an id in a tree."""
        own, links = self._positions, filter(None, self._found.links.urls.split("\n"))
        places = (place for url in links for place in patterns.positions(url).items() if place[0] in own)
        steps = sorted(((abs(at - own[series]), series) for series, at in places), reverse=True)
        return {series: step for step, series in steps if 0 < step < abs(own[series])}

    def _pattern_of(self, url: str, is_plain: bool) -> int:
        learned, page, origin = self._learned, self._page.url, urls.origin(url)
        host, folder = self._store.hosts.id_of(origin.host), patterns.first_folder(url)
        name = patterns.pattern(url)
        if is_plain:  # All the paths in its first folder, or in the site's root if the nesting starts there.
            is_in_root = self._sample is not None and self._sample.name == f"{origin.site}/**"
            if self._sample and is_in_root and folder == patterns.first_folder(page):
                return self._sample.id
            name = f"{origin.site}{'/' if folder.strip('/') == urls.target(page).strip('/') else folder}**"
        if known := learned.named(name):
            return known.id
        if (
            patterns.is_variation(url, page)
            and learned.patterns_without_a_find(host) >= _MOST_BARREN_PATTERNS
        ):
            if self._sample and self._sample.host == host:
                return self._sample.id
            name = f"{origin.site}/**" if is_plain else f"{origin.site}/**?*"
        return learned.add_pattern(host, name)
