"""Whose turn it is.

Invariants:
- A host is given out only when it is due, has fewer than --per-host requests under way, and its
  address has room.
- A host with a delay is not given out again until its last request has gone out, since opening a
  connection takes time and the delay is owed between the requests themselves.
"""

import heapq
import itertools
from collections import Counter, OrderedDict
from collections.abc import Callable

from ..policy.politeness import HOSTS_AN_ADDRESS
from .hosts import Host


class Schedule:
    def __init__(self, per_host: int) -> None:
        self._per_host = per_host
        self._order = itertools.count()
        self._hosts: list[tuple[float, int, Host]] = []
        self._timers: list[tuple[float, int, Callable[[], None]]] = []
        self._active_at: Counter[str | None] = Counter()
        self._crowded_out: dict[str | None, OrderedDict[Host, None]] = {}

    def is_busy(self, host: Host) -> bool:
        return host.starting or host.active >= self._per_host

    def wake(self, host: Host) -> None:
        """Give the host a turn when it is due. A busy host must be woken again when a request ends."""
        if self.is_busy(host):
            return
        due = host.pace.due
        if host.scheduled is None or due < host.scheduled:
            host.scheduled = due
            heapq.heappush(self._hosts, (due, next(self._order), host))

    def cancel(self, host: Host) -> None:
        host.scheduled = None

    def later(self, when: float, action: Callable[[], None]) -> None:
        heapq.heappush(self._timers, (when, next(self._order), action))

    def pop(self, now: float) -> Host | None:
        while self._timers and self._timers[0][0] <= now:
            heapq.heappop(self._timers)[2]()
        while self._hosts and self._hosts[0][0] <= now:
            due, _, host = heapq.heappop(self._hosts)
            if host.scheduled != due:
                continue
            host.scheduled = None
            if host.pace.due > now:
                self.wake(host)
            elif host.address and self._active_at[host.address] >= HOSTS_AN_ADDRESS * self._per_host:
                self._crowded_out.setdefault(host.address, OrderedDict())[host] = None
            else:
                return host
        return None

    def next_time(self) -> float | None:
        while self._hosts and self._hosts[0][2].scheduled != self._hosts[0][0]:
            heapq.heappop(self._hosts)
        return min((heap[0][0] for heap in (self._hosts, self._timers) if heap), default=None)

    def begin(self, host: Host, now: float) -> None:
        host.active += 1
        self._active_at[host.address] += 1
        host.starting = host.address is None or host.pace.delay > 0
        if host.address is not None:  # A look-up is no request.
            host.pace.last_start = now

    def sent(self, host: Host, now: float) -> None:
        host.starting = False
        host.pace.last_start = now

    def end(self, host: Host) -> None:
        host.active -= 1
        host.starting = host.starting and host.active > 0
        self._active_at[host.address] -= 1
        is_free = not self._active_at[host.address]
        if is_free:
            del self._active_at[host.address]
        if waiting := self._crowded_out.get(host.address):
            for _ in range(len(waiting) if is_free else 1):
                self.wake(waiting.popitem(last=False)[0])
            if not waiting:
                del self._crowded_out[host.address]
