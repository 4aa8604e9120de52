"""Leases for URLs that a caller asks for one by one, with no store. They are as polite as a crawl.

Invariants:
- A host's delay lies between its requests themselves, so its turn passes on only once a request has gone out.
- Callers that want one origin's robots.txt at the same time share one request for it.
"""

import asyncio
import itertools
import time
from contextlib import nullcontext
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from ..core import politeness, robots, urls
from ..core.access import Access
from ..core.addresses import is_loopback
from ..core.model import Error, Kind, Lease, Reason, Request, Response, SkipReason
from ..core.protocols import Fetcher
from ..core.results import Outcome
from ..core.robots import Robots
from ..core.settings import Settings
from .redirects import follow
from .side_requests import SideRequests

_KEPT_HOSTS = 1000
_KEPT_ORIGINS = 100


@dataclass
class _Host:
    rate: politeness.RateLimiter
    room: asyncio.Semaphore
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    starting: int | None = None
    """The ticket of the lease that holds the turn."""
    callers: int = 0
    is_located: bool = False


class PacedSlots:
    """`Slots` that keep each host's delay, --per-host and Retry-After."""

    is_stopping = False

    def __init__(self, settings: Settings, fetcher: Fetcher, access: Access) -> None:
        self._settings, self._fetcher, self._access = settings, fetcher, access
        self._hosts: dict[str, _Host] = {}
        self._tickets = itertools.count(1)

    async def slot(self, url: str) -> Lease | SkipReason:
        host = self.host_of(url)
        host.callers += 1
        lease = Lease(next(self._tickets), Request(url, Kind.RESOURCE), *self._access(urls.origin(url)))
        try:
            await host.room.acquire()
        except asyncio.CancelledError:
            host.callers -= 1
            raise
        try:
            await host.turn.acquire()
            host.starting = lease.ticket
            refusal = await self._wait_until_due(host, url)
        except asyncio.CancelledError:
            self.release(lease)
            raise
        if refusal:
            self.release(lease)
        return refusal or lease._replace(delay=host.rate.delay)

    async def prerequisite(self) -> Lease:
        """There never is one, since each slot fetches what it depends on."""
        return await asyncio.Future[Lease]()

    def sent(self, lease: Lease) -> None:
        host = self.host_of(lease.request.url)
        host.rate.last_start = time.monotonic()
        self._pass_turn(host, lease)

    def complete(self, lease: Lease, outcome: Outcome) -> None:
        response, now = outcome.response, time.monotonic()
        if response.status is not None:
            self.host_of(lease.request.url).rate.note(response, now - response.elapsed, now)
        self.release(lease)

    def release(self, lease: Lease) -> None:
        host = self.host_of(lease.request.url)
        self._pass_turn(host, lease)
        host.room.release()
        host.callers -= 1

    def host_of(self, url: str) -> _Host:
        if (name := urls.origin(url).host) not in self._hosts:
            if len(self._hosts) >= _KEPT_HOSTS:
                now = time.monotonic()
                self._hosts = {
                    known: host for known, host in self._hosts.items() if host.callers or host.rate.due > now
                }
            delay = politeness.DEFAULT_DELAY if self._settings.delay is None else self._settings.delay
            self._hosts[name] = _Host(
                politeness.RateLimiter(delay), asyncio.Semaphore(self._settings.per_host)
            )
        return self._hosts[name]

    def _pass_turn(self, host: _Host, lease: Lease) -> None:
        if host.starting == lease.ticket:
            host.starting = None
            host.turn.release()

    async def _wait_until_due(self, host: _Host, url: str) -> SkipReason | None:
        if self._settings.delay is None and not host.is_located:
            located = await self._fetcher.fetch(Lease(0, Request(url, Kind.LOOKUP)), lambda: None)
            host.is_located = True
            if is_loopback(located.address or urls.origin(url).host):
                host.rate.own_delay = 0.0
        while (wait := host.rate.due - time.monotonic()) > 0:
            if wait > max(self._settings.tuning.max_wait, host.rate.own_delay):
                return SkipReason(Error.RESOURCE, f"its host asks for no request in the next {wait:,.0f} s")
            await asyncio.sleep(wait)
        return None


class PoliteSlots:
    """`Slots` that obey robots.txt too."""

    is_stopping = False

    def __init__(self, settings: Settings, fetcher: Fetcher, access: Access) -> None:
        self._settings = settings
        self._paced = paced = PacedSlots(settings, fetcher, access)
        self.prerequisite, self.sent = paced.prerequisite, paced.sent
        self.complete, self.release = paced.complete, paced.release
        self._requests = SideRequests(settings, paced, fetcher)
        self._rules: dict[str, tuple[float, Robots | SkipReason]] = {}
        """By origin: when to ask again, and the rules or why there are none."""
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def slot(self, url: str) -> Lease | SkipReason:
        if not self._settings.ignore_robots:
            if isinstance(rules := await self._rules_of(urls.origin(url).url), SkipReason):
                return rules
            if refusal := rules.refusal(url):
                return refusal
            rate = self._paced.host_of(url).rate
            rate.crawl_delay = max(rate.crawl_delay, rules.delay)
        return await self._paced.slot(url)

    async def _rules_of(self, origin: str) -> Robots | SkipReason:
        asked_at = time.monotonic()
        async with self._locks.setdefault(origin, asyncio.Lock()):
            if origin in self._rules and asked_at < self._rules[origin][0]:
                return self._rules[origin][1]
            rules = await self._fetch_rules(origin)
            # A failure stands only for those who were waiting for this answer.
            lifetime = self._settings.tuning.robots_lifetime if isinstance(rules, Robots) else 0.0
            if len(self._rules) >= _KEPT_ORIGINS:
                del self._rules[next(iter(self._rules))]
            self._rules[origin] = time.monotonic() + lifetime, rules
            return rules

    async def _fetch_rules(self, origin: str) -> Robots | SkipReason:
        first = Request(f"{origin}/robots.txt", Kind.ROBOTS)

        async def send(request: Request) -> Response:
            answer = await self._requests.fetch(request, Lease(0, request, True, True), nullcontext)
            if isinstance(answer, Response):
                return answer
            is_private_hop = answer.reason == Reason.PRIVATE and request is not first
            return Response(error=answer.reason, detail=answer.detail, private=is_private_hop)

        last, response = await follow(first, send, robots.MAX_REDIRECTS)
        body = robots.body_of(response, was_redirected=last is not first)
        if isinstance(body, Response):
            return SkipReason(str(body.error), str(body.detail))
        return robots.parse(body, robots.product_token(self._settings.user_agent))
