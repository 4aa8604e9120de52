"""Which hosts are in memory.

Invariants:
- Their number is bounded. The others wait on disk until there is room.
- A host leaves memory only when it is idle, saved and due, so it cannot come back too early.
- A host with URLs that may be leased is active, or a candidate, or ahead of the scan of all hosts.
"""

import time
from collections import OrderedDict
from functools import partial

from ..core import urls
from ..core.settings import Settings
from ..store.database import Store
from ..store.hosts import HostState
from .host import Host, HostChanges
from .queues import CrawlLimits, HostQueue

_LAST_REQUEST_SLACK = 1.0  # A killed run may have made a request this long after its last commit.


class HostPool:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings, self._tuning = store, settings, settings.tuning
        self.limits = CrawlLimits(settings, store.hosts.totals().pages)
        self.changes = HostChanges()
        self.active: dict[int, Host] = {}
        self._idle: OrderedDict[int, Host] = OrderedDict()
        self._candidates: OrderedDict[int, None] = OrderedDict()
        self._scanned_to: int | None = 0
        self._must_scan_again = False
        self._scanned_under = self.limits.level, self.limits.is_reached
        self._last_run = min(time.time(), store.meta.active_at + _LAST_REQUEST_SLACK) - _wall_offset()

    def get(self, host_id: int) -> Host:
        """The host, which is then active until it is put to `rest`."""
        if host_id not in self.active:
            self.active[host_id] = self._idle.pop(host_id) if host_id in self._idle else self._load(host_id)
            self.review(host_id)
        return self.active[host_id]

    def of_url(self, url: str) -> Host:
        with self._store.transaction():
            return self.get(self._store.hosts.id_of(urls.origin(url).host))

    def review(self, host_id: int) -> None:
        self.changes.to_review[host_id] = None

    def rest(self, host: Host, now: float) -> None:
        """The host has nothing to give for now."""
        self._follow_limits()
        if not host.is_idle or self.active.pop(host.id, None) is None:
            return
        host.queue.forget_head()
        self.changes.to_review.pop(host.id, None)
        self._idle[host.id] = host
        for _ in range(min(len(self._idle) - self._tuning.idle_hosts, 2)):
            _, oldest = self._idle.popitem(last=False)
            if oldest.id in self.changes.to_save or (oldest.rate.due > now and not oldest.aside):
                self._idle[oldest.id] = oldest

    def next_candidate(self) -> Host | None:
        """A host that may have work, if there is room for one more."""
        self._follow_limits()
        while not self._candidates and self._scanned_to is not None:
            limits, size = self.limits, self._tuning.active_hosts // 4 + 1
            host_ids = self._store.hosts.with_work(self._scanned_to, limits.level, limits.is_reached, size)
            self._candidates.update(dict.fromkeys(host_ids))
            self._scanned_to = host_ids[-1] if host_ids else 0 if self._must_scan_again else None
            self._must_scan_again = self._must_scan_again and bool(host_ids)
        if not self._candidates or len(self.active) >= self._tuning.active_hosts:
            return None
        return self.get(self._candidates.popitem(last=False)[0])

    def grew(self, host_id: int, order: tuple[int, int]) -> None:
        """URLs have been queued for the host, the first of them at this level and priority."""
        if host := self.active.get(host_id):
            host.queue.grew(order)
        elif len(self._candidates) < self._tuning.active_hosts:
            self._candidates[host_id] = None
        else:
            self._scan()

    def reopen(self) -> None:
        """Any host may have URLs to give, from the first level on."""
        self.limits.level = 0
        self._scan()
        for host in self.active.values():
            host.queue.forget_head()
            self.review(host.id)

    def shrank(self, host_id: int) -> None:
        if host := self.active.get(host_id):
            host.queue.forget_head()

    def uncount(self, host_id: int) -> None:
        """One of the host's pages has lost its record."""
        if host := self.active.get(host_id) or self._idle.get(host_id):
            host.queue.uncount()
        else:
            self.limits.pages -= 1

    def is_under_way(self, host_id: int, url_id: int) -> bool:
        return host_id in self.active and url_id in self.active[host_id].queue.taken

    def due_a_probe(self, now: float, limit: int) -> list[Host]:
        return list(map(self.get, self._store.hosts.due_a_probe(now + _wall_offset(), limit)))

    def save(self) -> None:
        """Call this in a transaction."""
        offset = _wall_offset()
        self._store.hosts.save(
            (host.id, _shifted(host.state, offset)) for host in self.changes.to_save.values()
        )
        self.changes.to_save.clear()

    def _follow_limits(self) -> None:
        if (limits := (self.limits.level, self.limits.is_reached)) != self._scanned_under:
            self._scanned_under = limits
            if not self.limits.is_reached:
                self._scan()

    def _scan(self) -> None:
        """Look through all hosts for work."""
        self._must_scan_again = bool(self._scanned_to)
        self._scanned_to = self._scanned_to or 0

    def _load(self, host_id: int) -> Host:
        name, pages, state = self._store.hosts.load(host_id)
        queue = HostQueue(host_id, pages, self._store.queue, self.limits, partial(self.review, host_id))
        state = _shifted(state, -_wall_offset())
        host = Host(host_id, name, state, queue, self._settings, self.changes, self._last_run)
        if urls.ip_address(name):
            host.locate(name.strip("[]"))
        return host


def _wall_offset() -> float:
    """The store keeps times on the wall clock, and memory on the monotonic one."""
    return time.time() - time.monotonic()


def _shifted(state: HostState, offset: float) -> HostState:
    probe_at = None if state.probe_at is None else state.probe_at + offset
    return state._replace(paused_until=max(state.paused_until + offset, 0.0), probe_at=probe_at)
