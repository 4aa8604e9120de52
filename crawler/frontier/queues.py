"""The hosts' queues: heads in memory, tails on disk, and the limits on what may leave them.

Invariants:
- A bounded number of hosts is in memory. The others wait on disk until there is room.
- A host leaves memory only when it is idle and due, so it cannot come back too early.
- Pages recorded plus pages out never exceed --max-pages.
"""

import time
from collections import OrderedDict

from ..model import PAGE_KINDS
from ..policy import politeness, urls
from ..policy.addresses import is_loopback
from ..settings import Settings
from ..store.database import Store
from ..store.hosts import Standing
from .hosts import BEFORE_PAGES, Entry, Host

MAX_WORKING = 4096
ANY_RANK = 1 << 62
_MAX_RESTING = 2048
_HEADS = 40_000  # Entries in memory, over all hosts.
_SHORTEST_HEAD, _LONGEST_HEAD = 8, 512
_SWEEP = 1024
_LAST_REQUEST_SLACK = 1.0  # A killed run may have made a request this long after its last commit.


class Queues:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self.working: dict[int, Host] = {}
        self._resting: OrderedDict[int, Host] = OrderedDict()
        self._candidates: OrderedDict[int, None] = OrderedDict()
        self._swept_to: int | None = 0
        self._sweep_again = False
        self.changed: set[Host] = set()
        """Hosts whose standing is to be saved."""
        self.level = ANY_RANK if settings.depth is None else BEFORE_PAGES
        self.pages = store.hosts.totals()[2]
        last_request = min(time.time(), store.meta.get("active_at", 0.0) + _LAST_REQUEST_SLACK)
        self._last_run = _monotonic(last_request)

    @property
    def ceiling(self) -> int:
        """The highest rank that may be claimed."""
        limit = self._settings.max_pages
        return BEFORE_PAGES if limit is not None and self.pages >= limit else self.level

    def host(self, host_id: int) -> Host:
        """The host, which now counts as working until it is put to `rest`."""
        if host_id not in self.working:
            is_resting = host_id in self._resting
            self.working[host_id] = self._resting.pop(host_id) if is_resting else self._load(host_id)
        return self.working[host_id]

    def named(self, name: str) -> Host:
        with self._store.transaction():
            return self.host(self._store.hosts.id_of(name))

    def rest(self, host: Host, now: float) -> None:
        if not host.is_idle or self.working.pop(host.id, None) is None:
            return
        self._forget_head(host)
        self._resting[host.id] = host
        for _ in range(min(len(self._resting) - _MAX_RESTING, 2)):
            _, oldest = self._resting.popitem(last=False)
            if oldest in self.changed or (oldest.pace.due > now and not oldest.aside):
                self._resting[oldest.id] = oldest

    def next_host(self) -> Host | None:
        """A host that has work and is not working yet, if there is room for one."""
        while not self._candidates and self._swept_to is not None:
            found = self._store.hosts.with_work(self._swept_to, self.ceiling, _SWEEP)
            self._candidates.update(dict.fromkeys(found))
            self._swept_to = found[-1] if found else 0 if self._sweep_again else None
            self._sweep_again = self._sweep_again and bool(found)
        if not self._candidates or len(self.working) >= MAX_WORKING:
            return None
        return self.host(self._candidates.popitem(last=False)[0])

    def sweep(self) -> None:
        """Look through all hosts for work."""
        self._sweep_again = self._swept_to is not None
        self._swept_to = self._swept_to or 0

    def take_growth(self) -> list[Host]:
        """Take note of what was pushed on disk. Gives the working hosts among those that grew."""
        grown = []
        for host_id, rank in self._store.queue.growth.items():
            if host := self.working.get(host_id):
                host.has_tail = True
                if host.head and rank < host.head[-1].rank:
                    host.head.clear()
                grown.append(host)
            elif len(self._candidates) < MAX_WORKING:
                self._candidates[host_id] = None
            else:
                self.sweep()
        self._store.queue.growth.clear()
        return grown

    def peek(self, host: Host) -> Entry | None:
        """The host's next fresh URL, if the limits allow it."""
        if not host.head and host.has_tail:
            size = min(max(_HEADS // (len(self.working) or 1), _SHORTEST_HEAD), _LONGEST_HEAD) + 2 * len(
                host.out
            )
            rows = self._store.queue.head(host.id, size)
            host.head.extend([Entry(*row) for row in rows if row[0] not in host.out])
            host.has_tail = len(rows) == size
        return host.head[0] if host.head and host.head[0].rank <= self.ceiling else None

    def take(self, host: Host, entry: Entry) -> None:
        if host.again and host.again[0] is entry:
            del host.again[0]
        else:
            host.out.add(host.head.popleft().id)

    def take_from_end(self, host: Host) -> Entry | None:
        """A URL far from those that have just failed, and another one each time."""
        rows = self._store.queue.head(host.id, _LONGEST_HEAD, from_end=True)
        rows = [row for row in rows if row[0] not in host.out and row[4] <= self.ceiling]
        entry = Entry(*rows[host.probes % len(rows)]) if rows else self.peek(host)
        if entry:
            host.out.add(entry.id)
            self._forget_head(host)
        return entry

    def give_back(self, host: Host, entry: Entry) -> None:
        """Leave a URL that was taken in the queue, as if it never had been."""
        self.refund(host, entry)
        host.out.discard(entry.id)
        self._forget_head(host)

    def count(self, host: Host, entry: Entry) -> None:
        if entry.kind in PAGE_KINDS and not entry.counted:
            entry.counted = True
            self.pages += 1
            host.pages += 1

    def refund(self, host: Host, entry: Entry) -> None:
        if entry.counted:
            if self.pages == self._settings.max_pages:
                self.sweep()
            entry.counted = host.is_full = False
            self.pages -= 1
            host.pages -= 1

    def save_standings(self) -> None:
        def standing(host: Host) -> Standing:
            paused_until = max(host.pace.paused_until - time.monotonic() + time.time(), 0.0)
            return Standing(host.pace.crawl_delay, paused_until, host.aside, host.probe_at, host.strikes)

        self._store.hosts.save((host.id, standing(host)) for host in self.changed)
        self.changed.clear()

    def locate(self, host: Host, address: str) -> None:
        host.address = address
        if self._settings.delay is None and is_loopback(address):
            host.pace.own_delay = 0.0

    def _load(self, host_id: int) -> Host:
        name, pages, standing = self._store.hosts.load(host_id)
        delay = politeness.DEFAULT_DELAY if self._settings.delay is None else self._settings.delay
        pace = politeness.Pace(delay, standing.crawl_delay, last_start=self._last_run)
        pace.paused_until = _monotonic(standing.paused_until)
        if self._settings.ignore_robots or pace.too_slow:  # The site may have relented: ask again.
            pace.crawl_delay = 0.0
        host = Host(host_id, name, pace, pages, aside=standing.aside, probe_at=standing.probe_at)
        host.strikes = standing.strikes
        if urls.ip_address(name):
            self.locate(host, name.strip("[]"))
        return host

    def _forget_head(self, host: Host) -> None:
        host.head.clear()
        host.has_tail = True


def _monotonic(timestamp: float) -> float:
    return timestamp - time.time() + time.monotonic()
