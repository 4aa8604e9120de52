"""Choosing the next request: which host, and what from it."""

import time
from functools import lru_cache

from ..messages import Warnings
from ..model import PAGE_KINDS, Claim, Kind, Outcome, Reason, Refusal, Request, Response
from ..policy import access, politeness, urls
from ..policy.outage import Outage
from ..settings import Settings
from ..store.database import Store
from .blocklist import Blocklist
from .hosts import Entry, Errand, Host, Work
from .ledger import Ledger
from .queues import Queues
from .robots import RobotsCache
from .schedule import Schedule

SILENT_URLS = 10
"""After this many URLs in a row have failed, a host gets only their retries."""
_LEAST_WORKING = 64


def private(address: str | None) -> Refusal:
    return Refusal(Reason.PRIVATE, f"{address} is not a public address (--private allow would permit it)")


class Dispatcher:
    def __init__(
        self, store: Store, settings: Settings, queues: Queues, ledger: Ledger, blocklist: Blocklist
    ) -> None:
        self._store, self._settings, self._queues, self._ledger = store, settings, queues, ledger
        self.blocklist = blocklist
        self.schedule = Schedule(settings.per_host)
        self.robots = RobotsCache(store, settings)
        self.outage = Outage()
        self.hunger = float("inf")
        """When a host will be kept waiting by links that are not yet committed."""
        self._probing: Host | None = None
        self._paused: dict[Host, None] = {}
        self._access = lru_cache(4096)(self._access_of)
        self._set_aside = Warnings("hosts that are set aside")

    def consider(self, host: Host) -> None:
        """Call this after any change to a host. It gets a turn if it has work, and rests if not."""
        host = self._queues.host(host.id)
        if self.schedule.is_busy(host):
            return
        if self.front(host) is not None or self._ledger.is_full:
            self.schedule.wake(host)
            return
        if host.has_news:
            self.hunger = min(self.hunger, host.pace.due)
        self.schedule.cancel(host)
        self._queues.rest(host, time.monotonic())

    def next(self, now: float) -> tuple[Host, Work] | None:
        while not self._ledger.is_full and (host := self._next_host(now)):
            # A host that was kept waiting may have left memory since, and come back as another object.
            if self._queues.host(host.id) is not host or (work := self.front(host)) is None:
                self.consider(host)
                continue
            if host.address is None:
                work = Errand(work.url, Kind.LOOKUP, host)
            elif isinstance(work, Errand):
                del host.errands[0]
            else:
                self._queues.take(host, work)
                self._queues.count(host, work)
            self.schedule.begin(host, now)
            self.consider(host)
            return host, work
        return None

    def claim(self, ticket: int, work: Work) -> Claim:
        depth = work.depth if isinstance(work, Entry) else 0
        return Claim(ticket, Request(work.url, work.kind, depth), *self._access(urls.origin(work.url)))

    def front(self, host: Host) -> Work | None:
        """What the host is to be asked next. URLs that need no request are settled on the way."""
        if host.errands:
            self._drop_hopeless_errands(host)
        while not host.errands:
            if self._ledger.is_full or (entry := self._next_entry(host)) is None:
                return None
            if (verdict := self._vet(host, entry)) is True:
                return entry
            if verdict is False:
                self._drop_hopeless_errands(host)
                break
            self._queues.take(host, entry)
            entry.is_spent = True
            if isinstance(verdict, Refusal):
                self._ledger.refuse(host, entry, verdict)
            else:
                self._queues.count(host, entry)
                self._ledger.hold(host, entry, Outcome(verdict))
        return host.errands[0] if host.errands else None

    def set_aside(self, host: Host, cause: str, probe_in: float | None) -> None:
        if host.aside is None:
            self._set_aside.warn(f"{host.name} is set aside, with its queue kept: {cause}")
        host.aside, host.probe_at = cause, None if probe_in is None else time.time() + probe_in
        self._queues.changed.add(host)
        while host.again:
            self._queues.give_back(host, host.again.pop())

    def end_pause(self) -> None:
        paused, self._paused, self._probing = self._paused, {}, None
        for host in paused:
            self.consider(host)

    def _drop_hopeless_errands(self, host: Host) -> None:
        """Nobody waits for a robots.txt that is not due for longer than we wait."""
        if (wait := host.pace.due - time.monotonic()) > max(politeness.MAX_WAIT, host.pace.own_delay):
            errands, host.errands = host.errands, []
            for errand in (it for it in errands if it.origin):
                errand.owner.awaits_robots = False
                self.set_aside(errand.owner, f"{errand.url} may not be asked for {wait:,.0f} s", wait)
                if errand.owner is not host:
                    self.consider(errand.owner)

    def _next_host(self, now: float) -> Host | None:
        if self.outage.since is not None:
            return self._next_probe(now)
        # Beyond a first few, a host joins only when the others cannot fill the slots. That keeps
        # connections warm, and reads no robots.txt long before it is needed.
        while True:
            is_broad_enough = len(self._queues.working) >= max(_LEAST_WORKING, self._settings.concurrency)
            if is_broad_enough and (host := self.schedule.pop(now)):
                return host
            if self._ledger.is_full or (host := self._queues.next_host()) is None:
                return self.schedule.pop(now)
            self.consider(host)

    def _next_probe(self, now: float) -> Host | None:
        if url := self.outage.probe(now):
            origin = urls.origin(url)
            witness = self._probing = self._queues.named(origin.host)
            if self.front(witness) is None or self.outage.doubts_the_queues:
                witness.errands.append(Errand(f"{origin.url}/robots.txt", Kind.PROBE, witness))
            self.consider(witness)
        while (host := self.schedule.pop(now)) and host is not self._probing:
            self._paused[host] = None
        if host and host.address:
            self._probing = None
        return host

    def _next_entry(self, host: Host) -> Entry | None:
        if host.awaits_robots:
            return None
        if len(host.silent) >= SILENT_URLS and not host.aside and not host.again:
            self._test_silence(host)
        if host.again:
            entry = host.again[0]
            return entry if entry.counted or entry.rank <= self._queues.ceiling else None
        return None if host.aside or len(host.silent) >= SILENT_URLS else self._queues.peek(host)

    def _test_silence(self, host: Host) -> None:
        """Once the failed URLs have had their retries, one more tells a dead host from a dead section."""
        if all(entry.is_spent for entry in host.silent.values()) and (
            probe := self._queues.take_from_end(host)
        ):
            probe.is_probe = True
            host.silent[probe.id] = probe
            host.again.append(probe)

    def _vet(self, host: Host, entry: Entry) -> bool | Refusal | Response:
        """True to request it, False to wait, or else how it ends without a request."""
        if blocked := self.blocklist.covering(host.name):
            return Refusal(Reason.BLOCKED, f"{blocked} is on the blocklist")
        limit = self._settings.max_pages_per_host
        if limit and host.pages >= limit and entry.kind in PAGE_KINDS and not entry.counted:
            # A page that is still out may prove to be a redirect, which does not count.
            host.is_full = host.is_full or not host.out - {entry.id}
            return host.is_full and Refusal(Reason.LIMIT, f"its host has had --max-pages-per-host {limit}")
        if host.given_up:
            return host.given_up
        if (wait := host.pace.paused_until - time.monotonic()) > politeness.MAX_WAIT:
            self.set_aside(host, f"its Retry-After asks for another {wait:,.0f} s", wait)
            return False
        return entry.allowed or self._ask_robots(host, entry)

    def _ask_robots(self, host: Host, entry: Entry) -> bool | Refusal | Response:
        if self._settings.ignore_robots and not self._settings.sitemaps:
            return True
        origin = urls.origin(entry.url).url
        verdict = self.robots.get(origin)
        if verdict is None:
            host.awaits_robots = True
            host.errands.append(Errand(f"{origin}/robots.txt", Kind.ROBOTS, host, origin))
            return False
        if self._settings.ignore_robots:
            return True
        if isinstance(verdict, Response):
            return private(verdict.address) if verdict.private else verdict
        if line := verdict.forbids(urls.target(entry.url)):
            return Refusal(Reason.ROBOTS, f"robots.txt says '{line[:200]}'")
        if host.pace.too_slow:
            delay = f"{host.pace.crawl_delay:.0f}"
            self.set_aside(host, f"its Crawl-delay is {delay} s (--delay {delay} would accept that)", None)
            return False
        entry.allowed = True
        return True

    def _access_of(self, origin: urls.Origin) -> tuple[bool, bool]:
        site, settings = self._store.sites.get(origin.site), self._settings
        plain = site.plain if site else bool(settings.secrets_for) and self._store.sites.any_is_plain()
        trusted = access.is_trusted(origin, bool(site and site.trusted), settings)
        return trusted, access.gets_secrets(origin, site is not None, plain, settings)
