"""Whose turn it is.

Invariant: a host is given out only when it is due and not busy, and its address has room.
"""

import heapq
import itertools
from collections import Counter, OrderedDict
from collections.abc import Callable

from ..core.politeness import HOSTS_AN_ADDRESS
from .host import Host


class Scheduler:
    """`review` is given each host that was passed over, once its address has room again."""

    def __init__(self, per_host: int, review: Callable[[int], None]) -> None:
        self._per_address, self._review = HOSTS_AN_ADDRESS * per_host, review
        self._order = itertools.count()
        self._schedule: list[tuple[float, int, Host]] = []
        self._due: dict[Host, float] = {}
        self._timers: list[tuple[float, int, Callable[[], None]]] = []
        self._requests: Counter[str | None] = Counter()
        self._crowded_out: dict[str | None, OrderedDict[int, None]] = {}

    def schedule(self, host: Host) -> None:
        """Give the host a turn when it is due."""
        due = host.rate.due
        if not host.is_busy and due < self._due.get(host, float("inf")):
            self._due[host] = due
            heapq.heappush(self._schedule, (due, next(self._order), host))

    def cancel(self, host: Host) -> None:
        self._due.pop(host, None)

    def later(self, when: float, action: Callable[[], None]) -> None:
        heapq.heappush(self._timers, (when, next(self._order), action))

    def run_timers(self, now: float) -> None:
        while self._timers and self._timers[0][0] <= now:
            heapq.heappop(self._timers)[2]()

    def pop(self, now: float) -> Host | None:
        while self._schedule and self._schedule[0][0] <= now:
            due, _, host = heapq.heappop(self._schedule)
            if self._due.get(host) != due:
                continue
            del self._due[host]
            if host.rate.due > now or host.is_busy:
                self.schedule(host)
            elif not self.has_room_for(host):
                self._crowded_out.setdefault(host.address, OrderedDict())[host.id] = None
            else:
                return host
        return None

    def next_time(self) -> float | None:
        while self._schedule and self._due.get(self._schedule[0][2]) != self._schedule[0][0]:
            heapq.heappop(self._schedule)
        return min((heap[0][0] for heap in (self._schedule, self._timers) if heap), default=None)

    def next_timer(self) -> float | None:
        return self._timers[0][0] if self._timers else None

    def has_room_for(self, host: Host) -> bool:
        return not host.is_busy and (not host.address or self._requests[host.address] < self._per_address)

    def begin(self, host: Host, now: float) -> None:
        self._requests[host.address] += 1
        host.begin(now)

    def end(self, host: Host) -> None:
        host.end()
        self._requests[host.address] -= 1
        if is_free := not self._requests[host.address]:
            del self._requests[host.address]
        if waiting := self._crowded_out.get(host.address):
            for _ in range(len(waiting) if is_free else 1):
                self._review(waiting.popitem(last=False)[0])
            if not waiting:
                del self._crowded_out[host.address]
