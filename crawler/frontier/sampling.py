"""Holding back the links that could go on for ever, and choosing samples of them.

Every call here belongs inside a transaction.

Invariants:
- Only a link of a page that is not new waits. It waits outside the queue, and what is queued is fetched.
- A host gives samples only when it has nothing else to do, so the last samples have all been judged.
- A pattern is due while it is open and has links, and while it has a link within reach of a find.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

from ..model import Found, Kind, Link, Links, unpack
from ..policy import sampling, urls
from ..policy.novelty import hashed
from ..policy.sampling import Referrer, Suspect
from ..policy.scope import Scope
from ..settings import Settings
from ..store.database import Store
from ..store.records import Settled
from ..store.sampling import Pattern, Waiting, is_sampled
from .novelty import Novelty, route_to
from .suspicions import Suspicions

_MOST_DERIVED = 100
"""A host's patterns that were first met on samples and have had no find. Further ones share a count."""


class Sampler:
    def __init__(self, store: Store, settings: Settings, scope: Scope) -> None:
        self._store, self._learned, self._scope = store, store.sampling, scope
        self._is_on = settings.closes_traps
        self._novelty = Novelty(store, Suspicions(store, settings))

    def learn(self, settled: Sequence[Settled]) -> None:
        """Call this once the records are added, and before their links are offered."""
        if self._is_on:
            self._novelty.learn(settled)

    def note_not_new(self, url_id: int) -> None:
        """For a page that another part has judged."""
        self._learned.set_new(url_id, False)
        self._novelty.all_are_new = False

    def holder(self, found: Found) -> Callable[[Link], bool] | None:
        """A function that makes a link wait, and says whether it did. None if all the links are fetched."""
        if self._novelty.all_are_new or not self._is_on or found.parent is None or found.chain:
            return None
        if self._learned.is_new(found.parent):
            return None
        page, asked = route_to(self._store, found.parent)
        sample = self._learned.sampled_by(asked.id)

        def parent() -> tuple[str, set[int]]:
            above = self._store.urls.get(asked.parent or page.id)
            return above.url, set(unpack(self._store.records.links(above.id).fingerprints))

        referrer = Referrer([page.url, asked.url], self._urls(found), sample and sample.name, parent)

        def hold(link: Link) -> bool:
            if self._scope.is_included(link[0]) or not (suspect := referrer.suspect(link[0])):
                return False
            row = Waiting(self._pattern_for(link[0], suspect, sample), link[1], found.parent, found.depth)
            rows = [
                row._replace(series=hashed(it.series.name), position=it.position, reach=referrer.reach(it))
                for it in suspect.steps
            ]
            for it in rows or [row]:
                self._learned.wait(it)
            return True

        return hold

    def _urls(self, found: Found) -> list[str]:
        """Links that are judged again come without their URLs, which the skips have."""
        skips = (self._store.skips.get(fingerprint) for url, fingerprint, _ in found.links.each() if not url)
        return [*filter(None, found.links.urls.split("\n")), *(skip.url for skip in skips if skip)]

    def _pattern_for(self, url: str, suspect: Suspect, sample: Pattern | None) -> int:
        """Samples link to further patterns without end, so those may have to share a count."""
        learned = self._learned
        if known := learned.named(suspect.pattern) or learned.named(suspect.variation or ""):
            return known.id
        host = self._store.hosts.id_of(urls.origin(url).host)
        if suspect.pattern.endswith(sampling.ALIASES):  # Its URLs may be finite, so it never shares.
            sample = None
        if sample and sample.host == host and learned.derived_without_a_find(host) >= _MOST_DERIVED:
            return sample.id
        return learned.add_pattern(host, suspect.variation or suspect.pattern, suspect.patience, bool(sample))

    def draw(self, hosts: Iterable[int] | None, level: int) -> Iterator[tuple[int, list[Found]]]:
        """Each pattern's next samples, a link in each Found. Queue them before asking for more."""
        if self._novelty.all_are_new:
            return
        due = self._learned.due(hosts, level)
        # Under --depth, the next level must wait, unless the host would be left with an empty queue.
        depths = {it.host: level if self._store.hosts.queued(it.host) else None for it in due}
        misses_on = cache(self._learned.misses_on)
        for pattern in due:
            left = sampling.misses_left(self._patience(pattern, misses_on), pattern.misses, pattern.finds)
            depth = depths[pattern.host]
            taken = self._learned.take(pattern.id, sampling.LARGEST_ROUND, depth, in_reach=True)
            if (room := sampling.round_size(left, pattern.misses, pattern.streak) - len(taken)) > 0:
                taken += self._learned.take(pattern.id, room, depth, in_reach=False)
            self._learned.update_due(pattern.id, is_open=left > 0)
            if taken:
                yield pattern.id, self._routes(taken)

    def _patience(self, pattern: Pattern, misses_on: Callable[[str], int]) -> int:
        path, _, names = pattern.name.partition("?")
        if pattern.finds or "&" not in names or misses_on(path) < sampling.MISSES_ON_A_PATH:
            return pattern.patience
        self._learned.set_patience(pattern.id, patience := sampling.short_patience(pattern.name))
        return patience

    def _routes(self, taken: Sequence[Waiting]) -> list[Found]:
        """Each link once, by its shortest route. Its URL is empty if another route has admitted it since."""
        routes = []
        for it in {it.fingerprint: it for it in sorted(taken, key=lambda it: -it.depth)}.values():
            skip = self._store.skips.get(it.fingerprint)
            url = skip.url if skip and is_sampled(skip) else ""
            routes.append(Found(Links.of([(url, it.fingerprint, Kind.PAGE)]), it.parent, it.depth))
        return routes

    def conclude(self) -> None:
        """What still waits in a closed pattern is skipped as a trap."""
        for it in self._learned.with_links():
            is_closed = sampling.misses_left(it.patience, it.misses, it.finds) <= 0
            evidence = f"its last {it.misses:,} samples found nothing new"
            self._learned.describe(it, evidence if is_closed else None)
