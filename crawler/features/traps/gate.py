"""Trap detection, as admission sees it."""

from collections.abc import Callable, Iterable, Sequence

from ...core.model import Kind, Link, Outlinks
from ...frontier.admission import Admission
from ...frontier.seams import LinkGate
from ...store.database import Store
from ...store.records import Completed
from . import TrapsSettings
from .sampler import Sampler
from .tables import Sampling


class TrapGate(LinkGate):
    def __init__(self, store: Store, settings: TrapsSettings, admission: Admission) -> None:
        self._store, self._admission, self.learned = store, admission, Sampling(store.db)
        self.sampler = Sampler(store, settings, admission.scope, admission.seen.may_hold)

    def learn(self, completed: Sequence[Completed]) -> None:
        self.sampler.learn(completed)

    def holder(self, found: Outlinks) -> Callable[[Link], bool] | None:
        return self.sampler.holder(found)

    def release(self, idle_hosts: Iterable[int] | None) -> bool:
        admission, any_drawn = self._admission, False
        for pattern, routes in self.sampler.draw(idle_hosts, admission.hosts.limits.level):
            any_drawn, last = True, self._store.urls.last_id()
            links = [(found, next(found.links.each())) for found in routes]
            wanted = [
                (found, link, Kind.PAGE)
                for found, link in links
                if link[0] and admission.scope.check(link[0], Kind.PAGE, found.depth) == Kind.PAGE
            ]
            if wanted:
                admission.recover(wanted, false_positives=0)
                self.learned.add_samples(pattern, range(last + 1, last + 1 + len(wanted)))
            # While a link waited, it may have been admitted by a longer route, or as an asset.
            admission.doubt([found for found, link in links if not link[0]])
        return any_drawn

    def has_held_links(self) -> bool:
        return not self.learned.all_are_new()

    def conclude(self) -> None:
        self.sampler.conclude()
