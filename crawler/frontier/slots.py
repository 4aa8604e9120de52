"""Leases for what a page loads while a stage holds it.

They keep their host's rate, and go before its queue. They are given out apart from `dispatch.py`, which
runs only while a --concurrency slot is free: every slot may be held by a page that is waiting here.

Invariant: a wait ends, with a lease or a skip reason, whether or not any other lease is made.
"""

import asyncio
import time
from collections.abc import Callable, Iterator

from ..core.model import Entry, Error, Kind, Lease, Reason, Request, SkipReason
from ..core.waiting import wait_for_event
from . import spelling
from .checks import Checks
from .dispatch import Dispatcher
from .host import Host
from .hosts import HostPool
from .queues import Resource
from .scope import Scope

_CODE = (".js", ".mjs", ".css")
_NO_NETWORK = SkipReason(Error.RESOURCE, "this machine's network seems to be down")


class SideSlots:
    """`changed` is set whenever a host may have become free."""

    def __init__(
        self, hosts: HostPool, checks: Checks, dispatcher: Dispatcher, scope: Scope, changed: asyncio.Event
    ) -> None:
        self._hosts, self._checks, self._dispatcher, self._scope = hosts, checks, dispatcher, scope
        self._scheduler, self._outage = dispatcher.scheduler, dispatcher.outage
        self._waiting: dict[int, Host] = {}
        self._changed, self._wanted = changed, asyncio.Event()

    async def slot(self, url: str, release: Callable[[Lease], None]) -> Lease | SkipReason:
        if harm := self._harm(url):
            return SkipReason(Reason.UNSAFE, harm)
        resource = Resource(Request(url, Kind.RESOURCE), lease=asyncio.get_running_loop().create_future())
        host = self._hosts.of_url(url)
        host.queue.resources.append(resource)
        self._waiting[host.id] = host
        self._wanted.set()
        self._changed.set()
        try:
            return await resource.lease
        except asyncio.CancelledError:
            if not resource.lease.cancelled() and isinstance(given := resource.lease.result(), Lease):
                release(given)
            raise

    async def prerequisite(self, launch: Callable[[Host, Entry, float], Lease]) -> Lease:
        """Give out leases, until one of them needs a request of the frontier's own."""
        while True:
            await self._wanted.wait()
            if due := self._next(now := time.monotonic()):
                lease = launch(*due, now)
                if not isinstance(due[1], Resource):
                    return lease
                due[1].lease.set_result(lease)
                continue
            wait = self._next_time(now) - now
            self._changed.set()  # A host that has no more resources may have pages to give.
            self._changed.clear()
            await wait_for_event(self._changed, wait)

    def _next(self, now: float) -> tuple[Host, Entry] | None:
        """A resource, or a prerequisite of one, that may be requested now."""
        self._scheduler.run_timers(now)
        for host, entry in self._fronts(now):
            if not self._scheduler.has_room_for(host) or host.rate.due > now:
                continue
            self._scheduler.begin(host, now)
            return host, host.take(entry)
        return None

    def _next_time(self, now: float) -> float:
        """When a host next falls due, or a robots.txt is to be asked for again."""
        times = [*(host.rate.due for host, _ in self._fronts(now)), self._scheduler.next_timer()]
        return min((at for at in times if at is not None and at > now), default=now + 60)

    def _fronts(self, now: float) -> Iterator[tuple[Host, Entry]]:
        for host in list(self._waiting.values()):
            if resource := self._first_allowed(host, now):
                yield host, resource
            elif not host.queue.resources:
                del self._waiting[host.id]
                self._hosts.review(host.id)
        if not self._waiting:
            self._wanted.clear()
        # A redirect may have moved the robots.txt that a host awaits to any other host.
        if any(host.awaits_robots for host in self._waiting.values()):
            for host in list(self._hosts.active.values()):
                queue = host.queue
                is_needed = any(side.owner in self._waiting for side in queue.side_requests)
                if is_needed and self._dispatcher.is_worth_waiting_for(host, now):
                    yield host, queue.side_requests[0]

    def _first_allowed(self, host: Host, now: float) -> Resource | None:
        """Those before it are refused, or no longer wanted."""
        waiting = host.queue.resources
        while waiting:
            if not (resource := waiting[0]).lease.done():
                verdict = self._checks.check_resource(host, resource.request.url, now)
                if verdict is True:
                    return resource
                # An outage holds prerequisites back until it ends, which takes a free slot to find out.
                if verdict is False and self._outage.since is None:
                    return None
                resource.lease.set_result(verdict or _NO_NETWORK)
            waiting.popleft()
        return None

    def _harm(self, url: str) -> str | None:
        """A script may be named after what it would do, but loading it does nothing."""
        if not self._scope.signed_in or url.partition("?")[0].endswith(_CODE) or self._scope.is_included(url):
            return None
        return spelling.harm(url)
