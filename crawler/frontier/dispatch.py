"""Choosing the next request: which host, and what from it. URLs that need no request are completed here."""

import time
from collections import deque
from collections.abc import Iterable

from ..core import urls
from ..core.model import Entry, Kind, Request, Response, SkipReason
from ..core.results import Outcome
from ..core.settings import Settings
from .cache import Cache
from .checks import NOT_STORED, Checks
from .commit import Batch
from .host import Host
from .hosts import HostPool
from .outage import Outage
from .queues import SideRequest
from .scheduler import Scheduler

_LEAST_ACTIVE = 64
_HEADS = 40_000  # Entries in memory, over all hosts.
_SHORTEST_HEAD, _LONGEST_HEAD = 8, 512
_READY = 16  # Stored responses that are read ahead of their leases.
_TIME_SLICE = 0.01  # How long one host's refused URLs may hold up the others.


class Dispatcher:
    def __init__(
        self, settings: Settings, hosts: HostPool, checks: Checks, batch: Batch, outage: Outage, cache: Cache
    ) -> None:
        self._cache = cache
        self.ready: deque[tuple[Host, Entry]] = deque()
        """Those with a stored response. They make no request, so they need no turn."""
        self._settings, self._hosts, self._checks, self._batch = settings, hosts, checks, batch
        self.scheduler = Scheduler(settings.per_host, hosts.review)
        self.outage = outage
        self.commit_by = float("inf")
        """When a host will be kept waiting by links that are not yet committed."""
        self.needs_break = False
        """Work is left over, to be done once other tasks have had their turn."""
        self._held: list[SideRequest] = []
        """The soft-404 probes that wait for a replay's end."""
        self._paused: dict[int, None] = {}
        self._on_trial: set[int] = set()
        self._stalled: set[int] = set()
        """The hosts that had nothing to give at their last turn."""

    def next(self, now: float) -> tuple[Host, Entry] | None:
        due = None if self.ready else self._next_request(now)
        return due or (self.ready.popleft() if self.ready else None)

    def _next_request(self, now: float) -> tuple[Host, Entry] | None:
        self.scheduler.run_timers(now)
        if self.outage.since is not None or self._paused:
            self._attend_outage(now)
        if to_review := self._hosts.changes.to_review:
            self._review(list(to_review), now)
        while self._has_room and not self._checks.failure and (host := self._next_host(now)):
            if (entry := self._front(host, now)) is None:
                self._stalled.add(host.id)
                self._hosts.review(host.id)
                continue
            if host.address is not None:
                self._on_trial.discard(host.id)
            self.scheduler.begin(host, now)
            return host, host.take(entry)
        self.needs_break = self.needs_break or self._batch.is_full or bool(self._hosts.changes.to_review)
        return None

    @property
    def _has_room(self) -> bool:
        return not self._batch.is_full and len(self.ready) < _READY

    def end_replay(self) -> None:
        self._hosts.reopen()
        while self._held:
            probe = self._held.pop()
            self._hosts.get(probe.owner).retry(probe)

    def take_break(self) -> bool:
        needed, self.needs_break = self.needs_break, False
        return needed

    def _review(self, host_ids: Iterable[int], now: float) -> None:
        """Each host gets a turn if it has work, and rests if not."""
        to_review = self._hosts.changes.to_review
        for host in map(self._hosts.get, host_ids):
            if host.is_busy:  # It comes up again when that ends.
                del to_review[host.id]
                continue
            if host.queue.has_head and host.rate.due <= now and host.id not in self._stalled:
                del to_review[host.id]
                self.scheduler.schedule(host)  # Its turn has come, and its next URL is checked then.
                continue
            self._stalled.discard(host.id)
            entry = self._front(host, now)
            del to_review[host.id]
            if entry is None and (self.needs_break or not self._has_room):
                to_review[host.id] = None  # Behind the others.
                return
            if entry:
                self.scheduler.schedule(host)
            else:
                if host.queue.has_uncommitted_links:
                    self.commit_by = 0.0 if self._cache.is_replaying else min(self.commit_by, host.rate.due)
                self.scheduler.cancel(host)
                if host.id not in self._paused:
                    self._hosts.rest(host, now)

    def _next_host(self, now: float) -> Host | None:
        # Beyond a first few, a host joins only when the others cannot fill the slots. That keeps
        # connections warm, and reads no robots.txt long before it is needed.
        while True:
            is_broad_enough = len(self._hosts.active) >= max(_LEAST_ACTIVE, self._settings.concurrency)
            if is_broad_enough and (host := self.scheduler.pop(now)):
                return host
            may_grow = self._has_room and not self.needs_break and self.outage.since is None
            if not may_grow or (host := self._hosts.next_candidate()) is None:
                return self.scheduler.pop(now)
            self._hosts.review(host.id)
            self._review([host.id], now)

    def _attend_outage(self, now: float) -> None:
        """At each probe, a host that used to answer is asked, and so is one that is waiting."""
        chosen = list(self._paused) if self.outage.since is None else []
        if url := self.outage.probe(now):
            host = self._hosts.of_url(url)
            if not host.queue.side_requests:
                request = Request(f"{urls.origin(url).url}/robots.txt", Kind.ROBOTS)
                host.retry(SideRequest(request, is_live=True, owner=host.id))
            chosen = [host.id, *filter(None, [self._waiting_host(host)])]
            self._on_trial = set(chosen)
        for host_id in chosen:
            self._paused.pop(host_id, None)
            self._hosts.review(host_id)

    def _waiting_host(self, besides: Host) -> int | None:
        waiting = [host_id for host_id in self._paused if host_id != besides.id]
        if all(map(self.outage.has_failed, waiting)) and (candidate := self._hosts.next_candidate()):
            return candidate.id
        return min(waiting, key=self.outage.has_failed, default=None)

    def _front(self, host: Host, now: float) -> Entry | None:
        """What the host is to be asked next."""
        queue, deadline = host.queue, None
        while self._has_room and not self._checks.failure:
            if self.outage.pauses(host) and host.id not in self._on_trial:
                self._paused[host.id] = None
                return None
            if queue.side_requests and self._cache.find(queue.side_requests[0]):
                self._make_ready(host, queue.side_requests[0])
                continue
            if queue.side_requests and queue.side_requests[0].request.kind == Kind.SOFT_404_PROBE:
                if (is_cleared := self._clear_probe(host, now)) is None:
                    return None
                if not is_cleared:
                    continue
            if queue.side_requests and self.is_worth_waiting_for(host, now):
                return queue.side_requests[0]
            if (entry := self._next_entry(host)) is None:
                return None
            if (verdict := self._checks.check(host, entry, now)) is True:
                if not entry.stored:
                    return entry
                self._make_ready(host, entry)
            elif verdict is not False:
                self._complete_unsent(host, entry, verdict, now)
                if time.monotonic() > (deadline := deadline or time.monotonic() + _TIME_SLICE):
                    self.needs_break = True
                    return None
            elif not queue.side_requests:
                return None
        return None

    def _clear_probe(self, host: Host, now: float) -> bool | None:
        """Its page may be a stored one. False if it has left the front, and None if it waits there."""
        waiting = host.queue.side_requests
        if self._cache.is_replaying:
            self._held.append(waiting.pop(0))
            return False
        if (verdict := self._checks.check_resource(host, waiting[0].request.url, now)) is True:
            return True
        if verdict is not False:
            del waiting[0]
        elif any(other.request.kind == Kind.ROBOTS for other in waiting):
            waiting.append(waiting.pop(0))
        else:
            return None
        return False

    def _make_ready(self, host: Host, entry: Entry) -> None:
        host.queue.take(entry)
        host.queue.count(entry)
        self.ready.append((host, entry))

    def _complete_unsent(self, host: Host, entry: Entry, verdict: SkipReason | Response, now: float) -> None:
        host.queue.take(entry)
        entry.is_done = True
        if verdict is NOT_STORED:
            self._batch.hold_back(host, entry)
        elif isinstance(verdict, SkipReason):
            self._batch.skip(host, entry, verdict)
        else:
            host.queue.count(entry)
            self._on_trial.discard(host.id)
            self.outage.failed_for_good(host, entry, Outcome(verdict), now)

    def is_worth_waiting_for(self, host: Host, now: float) -> bool:
        """Nobody waits for a robots.txt that may not be asked for until after the longest wait."""
        if host.rate.due - now <= max(self._settings.tuning.max_wait, host.rate.own_delay):
            return True
        for dropped in (entry for entry in host.queue.drop_side_requests() if entry.on_done):
            owner, wait = self._hosts.get(dropped.owner), host.rate.due - now
            owner.await_robots(False)
            owner.set_aside(f"{dropped.request.url} may not be asked for {wait:,.0f} s", host.rate.due)
        return False

    def _next_entry(self, host: Host) -> Entry | None:
        if host.awaits_robots or host.queue.resources:
            return None
        if not host.queue.retries:
            host.probe_if_failing()
        if host.queue.retries:
            return host.queue.retries[0] if self._hosts.limits.allow(host.queue.retries[0]) else None
        head_size = min(max(_HEADS // len(self._hosts.active), _SHORTEST_HEAD), _LONGEST_HEAD)
        return None if host.aside or host.is_failing else host.queue.peek(head_size)
