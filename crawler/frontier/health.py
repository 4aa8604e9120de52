"""What answers and silences say about a host, and about our own network.

Invariants:
- A failure in an outage costs the URL nothing.
- A host that is set aside keeps its whole queue, with the URLs that showed it to be down.
"""

import logging
import time

from ..model import Response
from ..policy import headers, politeness, urls
from ..store.database import Store
from .dispatch import Dispatcher
from .hosts import Entry, Errand, Host, Work
from .ledger import Ledger
from .queues import Queues

log = logging.getLogger(__name__)

RUNS_BEFORE_GIVING_UP = 3
_FIRST_PROBE, _LONGEST_PROBE = 5.0, 300.0
_PROBES_AT_ONCE = 50
_MAX_HELD = 50
_MAX_PUT_OFF = 2000
_SUSPICIOUS_HOSTS = 25


class Health:
    def __init__(self, store: Store, queues: Queues, ledger: Ledger, dispatcher: Dispatcher) -> None:
        self._store, self._queues = store, queues
        self._ledger, self._dispatcher, self._outage = ledger, dispatcher, dispatcher.outage
        self._excused: list[tuple[Host, Work]] = []
        self._has_warned = False
        self._answered_at = 0.0

    def answered(self, host: Host, work: Work, response: Response, started: float) -> None:
        """Any HTTP answer shows that the network is up, and may ask for a slower pace."""
        was_outage = self._outage.since is not None
        self._outage.answered(host.name, work.url, started)
        self._answered_at = time.monotonic()
        if was_outage and self._outage.since is None:
            self._end_outage()
        elif self._ledger.held:
            self._ledger.release_held(lambda held: held.at <= started)
        if response.status not in politeness.OVERLOADED:
            host.pace.speed_up()
            return
        now = time.monotonic()
        if not work.failures:  # One page that is always unavailable says little about its host.
            host.pace.slow_down(started, now)
        if wait := headers.retry_after(response):
            host.pace.paused_until = max(host.pace.paused_until, now + wait)
            self._queues.changed.add(host)

    def excuses(self, host: Host, work: Work) -> bool:
        """Note that a request got no answer. True if the fault seems ours: the work is then kept."""
        if host.answered and not work.pardoned:
            self._outage.failed(host.name, time.monotonic())
        if self._outage.since is None:
            return False
        if self._outage.probes and not self._has_warned:
            self._has_warned = True
            log.warning("no host answers, so the fault seems to be this machine's network; waiting for it")
        self._excused.append((host, work))
        return True

    def served(self, host: Host) -> None:
        """A page has had a proper answer."""
        host.answered = True
        host.silent.clear()
        if host.aside or host.strikes:
            host.aside, host.probe_at, host.probes, host.strikes = None, None, 0, 0
            self._queues.changed.add(host)

    def went_silent(self, host: Host, response: Response) -> None:
        """Set the host aside, or after enough runs of that, let its URLs end in this response."""
        if host.aside is None and response.status != 401:
            host.strikes += 1
        self._ledger.release_held(lambda held: held.host is host)
        for entry in (
            it for it in host.silent.values() if it.is_spent
        ):  # The others come back by themselves.
            self._queues.refund(host, entry)
            self._ledger.requeue(entry.id)
        host.silent.clear()
        if host.strikes >= RUNS_BEFORE_GIVING_UP and response.status != 401:
            log.warning(
                "%s has not answered in %d runs: its URLs are recorded as errors", host.name, host.strikes
            )
            host.given_up, host.strikes = Response(error=response.error, detail=response.detail), 0
            self._queues.changed.add(host)
            return
        cause = (
            "it answers 401 to our credentials"
            if response.status == 401
            else f"{response.error}: {response.detail}"
        )
        self._dispatcher.set_aside(host, cause, min(_FIRST_PROBE * 2 ** min(host.probes, 10), _LONGEST_PROBE))

    def puts_off(self, entry: Entry) -> bool:
        """A URL waits out a long Retry-After once. One that always asks would hold up its host for good."""
        put_off = self._store.meta.get("put_off", [])
        if entry.id not in put_off:
            with self._store.transaction():
                self._store.meta.set(put_off=[*put_off[-_MAX_PUT_OFF:], entry.id])
        return entry.id not in put_off

    def review_held(self) -> None:
        """Many hosts failing in a row may be an outage too, though none of them had answered yet."""
        held = self._ledger.held
        if len(held) >= _SUSPICIOUS_HOSTS:
            in_a_row = (it for it in held if it.at > self._answered_at and not it.entry.pardoned)
            if len({it.host for it in in_a_row}) >= _SUSPICIOUS_HOSTS:
                self._outage.suspect(time.monotonic())
            if self._outage.since is not None:
                self._excused += [(it.host, it.entry) for it in held]
                held.clear()
            elif len(held) >= _MAX_HELD:
                self._ledger.release_held()

    def send_probes(self) -> None:
        if all(host.aside or host.is_idle for host in self._queues.working.values()):
            return  # Probes alone keep no crawl alive.
        for host_id in self._store.hosts.due_a_probe(time.time(), _PROBES_AT_ONCE):
            host = self._queues.host(host_id)
            if host.aside and host not in self._queues.changed:
                host.probes += 1
                host.probe_at = time.time() + _LONGEST_PROBE  # In case the probe ends without a request.
                self._queues.changed.add(host)
                if not host.out and (probe := self._queues.take_from_end(host)):
                    self._dispatcher.robots.forget_failure(probe.url)
                    host.again.append(probe)
            self._dispatcher.consider(host)

    def try_again(self, host: Host, work: Work) -> None:
        if isinstance(work, Errand):
            host = self._queues.named(urls.origin(work.url).host)
            host.errands.append(work)
        elif host.aside:
            self._queues.give_back(host, work)
        else:
            host.again.append(work)
        self._dispatcher.consider(host)

    def _end_outage(self) -> None:
        if self._has_warned:
            log.info("The network is back.")
        excused = self._excused + [(it.host, it.entry) for it in self._ledger.held]
        self._excused, self._ledger.held, self._has_warned = [], [], False
        for host, work in excused:
            host.silent.clear()
            work.failures, work.pardoned = 0, True
            if isinstance(work, Entry):
                work.is_spent = work.is_probe = False
            self._dispatcher.robots.forget_failure(work.url)
        for host, work in excused:
            if isinstance(work, Entry) or work.origin:
                self.try_again(host, work)
        self._dispatcher.end_pause()
