"""Telling an outage of our own network from the failures of hosts.

An outage begins when hosts of three sites that were answering fail, or 25 hosts of any kind, with no answer
in between. It ends when any later request is answered. Meanwhile the hosts that were answering go on until
they fail too, and the others wait for their turn to be probed.

Invariants:
- A failure in an outage costs the URL nothing.
- A URL's last failure is recorded only once something has answered since, or nothing is left to ask, or
  fifty such failures are waiting.
"""

import logging
from collections import Counter, OrderedDict
from collections.abc import Callable
from typing import NamedTuple

from ..core import urls
from ..core.model import Entry, Response
from ..core.results import Outcome
from ..core.settings.tuning import Tuning
from .host import Host
from .queues import SideRequest

log = logging.getLogger(__name__)

_SITES = 3
_ANY_HOSTS = 25
_MAX_UNCONFIRMED = 50
_REMEMBERED = 256
_MAX_PROBE_STEPS = 5


class _Failure(NamedTuple):
    host: Host
    entry: Entry
    outcome: Outcome
    at: float


class Outage:
    """`record` is given each failure that proves to be the URL's own, and `requeue` its host's."""

    def __init__(
        self, tuning: Tuning, record: Callable[[Host, Entry, Outcome], None], requeue: Callable[[int], None]
    ) -> None:
        self._tuning, self._record, self._requeue = tuning, record, requeue
        self.since: float | None = None
        self.next_probe: float | None = None
        self._answering: OrderedDict[str, str] = OrderedDict()
        """The hosts that last answered, each with a URL."""
        self._answered_at = 0.0
        self._failed_sites: dict[str, float] = {}
        self._unconfirmed: list[_Failure] = []
        self._excused: list[tuple[Host, Entry]] = []
        self._failed_hosts: set[int] = set()
        self._tries: Counter[str] = Counter()
        self._probes, self._has_warned = 0, False

    def is_too_long(self, now: float) -> bool:
        return self.since is not None and now - self.since > self._tuning.max_outage

    def pauses(self, host: Host) -> bool:
        return self.since is not None and (self.has_failed(host.id) or not _was_answering(host))

    def has_failed(self, host_id: int) -> bool:
        return host_id in self._failed_hosts

    def answered(self, host: Host, url: str, started: float, now: float) -> list[tuple[Host, Entry]] | None:
        """If this ends an outage, gives what failed in it. It says nothing of the time after `started`."""
        self._answered_at, self._answering[host.name] = now, url
        self._answering.move_to_end(host.name)
        if len(self._answering) > _REMEMBERED:
            self._answering.popitem(last=False)
        if self._failed_sites:
            self._failed_sites = {site: at for site, at in self._failed_sites.items() if at > started}
        if self._unconfirmed:
            self.confirm(lambda failure: failure.at <= started)
        return self._end() if self.since is not None and self.since <= started else None

    def excuses(self, host: Host, entry: Entry, now: float) -> bool:
        """Note that a request got no answer. True if the fault seems ours: the entry is then kept."""
        if _was_answering(host):
            self._failed_sites[urls.domain(host.name)] = now
            if len(self._failed_sites) >= _SITES:
                self._begin(now)
        if self.since is None:
            return False
        if is_outage_probe(entry) and not self._has_warned:
            self._has_warned = True
            log.warning("no host answers, so the fault seems to be this machine's network; waiting for it")
        self._excuse(host, entry)
        return True

    def failed_for_good(self, host: Host, entry: Entry, outcome: Outcome, now: float) -> None:
        """A URL has had its last try, with no answer."""
        if self.since is not None:
            self._excuse(host, entry)
            return
        self._unconfirmed.append(_Failure(host, entry, outcome, now))
        in_a_row = {
            failure.host
            for failure in self._unconfirmed
            if failure.at > self._answered_at and not failure.host.is_excused
        }
        if len(in_a_row) >= _ANY_HOSTS and len({urls.domain(other.name) for other in in_a_row}) >= _SITES:
            self._begin(now)
        if len(self._unconfirmed) >= _MAX_UNCONFIRMED:
            self.confirm()

    def went_down(self, host: Host, response: Response, now: float) -> None:
        """The failures are this host's alone. Its URLs that failed are queued again."""
        self.confirm(lambda failure: failure.host is host)
        for entry in host.went_down(response, now):
            if entry.is_repeatable:
                self._requeue(entry.id)

    def confirm(self, chosen: Callable[[_Failure], bool] = lambda _: True) -> bool:
        """Record the failures that are waiting. False if there were none."""
        waiting, self._unconfirmed = self._unconfirmed, []
        for failure in waiting:
            if chosen(failure):
                self._record(*failure[:3])
            else:
                self._unconfirmed.append(failure)
        return bool(waiting)

    def probe(self, now: float) -> str | None:
        """If it is time, a URL on a host that used to answer: one whose site has been tried the least."""
        if self.next_probe is None or now < self.next_probe:
            return None
        self._probes += 1
        self.next_probe = now + self._tuning.first_outage_probe * min(self._probes, _MAX_PROBE_STEPS)
        name = min(self._answering, key=lambda name: self._tries[urls.domain(name)])
        self._answering.move_to_end(name)
        self._tries[urls.domain(name)] += 1
        return self._answering[name]

    def _begin(self, now: float) -> None:
        # With fewer hosts to ask, their own failure could not be told from an outage that goes on.
        if self.since is None and len(self._answering) >= _SITES:
            self.since, self.next_probe, self._probes = now, now + self._tuning.first_outage_probe, 0
            self._tries = Counter(self._failed_sites.keys())
            while self._unconfirmed:
                self._excuse(*self._unconfirmed.pop(0)[:2])

    def _excuse(self, host: Host, entry: Entry) -> None:
        self._excused.append((host, entry))
        self._failed_hosts.add(host.id)
        self._tries[urls.domain(host.name)] += 1

    def _end(self) -> list[tuple[Host, Entry]]:
        if self._has_warned:
            log.info("The network is back.")
        excused, self._excused, self._failed_hosts = self._excused, [], set()
        self.since, self.next_probe, self._has_warned = None, None, False
        return excused


def is_outage_probe(entry: Entry) -> bool:
    """It is sent only to see whether anything answers."""
    return isinstance(entry, SideRequest) and entry.on_done is None


def _was_answering(host: Host) -> bool:
    return host.has_answered and not host.is_excused
