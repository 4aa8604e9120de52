"""Each origin's robots.txt. It is fetched once a run, and again after a day.

The cache is bounded in bytes, and what it drops is parsed again from the store. It drops at random: hosts
take turns, so the least recently used rules are always the next to be needed.
"""

import random
import time
from contextlib import suppress
from functools import partial

from ..core import robots, urls
from ..core.model import Kind, Links, Outlinks, Request, Response
from ..core.results import Outcome
from ..core.robots import Robots
from ..core.settings import Settings
from ..store.database import Store
from .admission import Admission
from .blocklist import Blocklist
from .commit import Batch
from .host import FAILING_URLS, Host
from .outage import Outage
from .queues import SideRequest

_FAILURE_LIFETIME = 60.0
_STALE_LIFETIME = 3600.0
_ORIGIN_BYTES = 1000


class RobotsCache:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        admission: Admission,
        batch: Batch,
        blocklist: Blocklist,
        outage: Outage,
    ) -> None:
        self._store, self._settings, self._tuning = store, settings, settings.tuning
        self._scope, self._hosts = admission.scope, admission.hosts
        self._batch, self._blocklist, self._outage = batch, blocklist, outage
        self._token = robots.product_token(settings.user_agent)
        self._started = time.time()
        self._rules: dict[str, tuple[float, Robots]] = {}
        self._origins: list[str] = []
        self._bytes = 0
        self._failures: dict[str, tuple[float, Response | None]] = {}
        """When to ask again, and the response that stood in the way. With None, stale rules serve."""
        self.replayed: dict[str, float] = {}
        """The origins whose rules are from a stored response, and its time. That may be weeks ago."""

    def get(self, origin: str, now: float, is_live: bool = False) -> Robots | Response | None:
        """The rules, or the response that stood in the way of getting them. None if they must be fetched."""
        if is_live and origin in self.replayed:
            return None
        ask_at, failure = self._failures.get(origin, (now, None))
        if failure and now < ask_at:
            return failure
        expires, rules = self._rules.get(origin) or self._load(origin, now) or (now, None)
        return rules if now < max(expires, ask_at) else None

    def allows(self, url: str, now: float) -> bool:
        """False too if the rules are not at hand."""
        rules = self.get(urls.origin(url).url, now)
        return self._settings.ignore_robots or (
            isinstance(rules, Robots) and not rules.forbids(urls.target(url))
        )

    def request(self, host: Host, origin: str, is_live: bool) -> None:
        """The host's queue waits until this is done."""
        host.await_robots()
        host.retry(
            SideRequest(
                Request(f"{origin}/robots.txt", Kind.ROBOTS),
                is_live=is_live,
                owner=host.id,
                on_done=partial(self._on_done, origin),
                may_follow=lambda url: not self._blocklist.covering(urls.origin(url).host),
                redirects_left=robots.MAX_REDIRECTS,
            )
        )

    def forget_failure(self, url: str) -> None:
        self._failures.pop(urls.origin(url).url, None)

    def _on_done(self, origin: str, entry: SideRequest, outcome: Outcome, _: str | None, now: float) -> None:
        host = self._hosts.get(entry.owner)
        if entry.stored:
            self.replayed[origin] = entry.stored.started_at
        else:
            self.replayed.pop(origin, None)
        body = robots.body_of(outcome.response, entry.redirects_left < robots.MAX_REDIRECTS)
        if isinstance(body, bytes):
            self._learn(host, origin, body, now)
        elif body.private:
            self._fail(origin, body, now)
        else:
            self._miss(host, origin, body, now)
        host.await_robots(False)

    def _learn(self, host: Host, origin: str, body: bytes, now: float) -> None:
        settings = self._settings
        _, old_body = self._store.sites.robots(origin) or (0, body)
        self._batch.keep_robots(origin, body)
        self._failures.pop(origin, None)
        _, rules = self._keep(origin, body, now)
        if old_body != body and robots.parse(old_body, self._token).rules != rules.rules:
            for url_id in self._store.skips.by_robots(origin):
                self._batch.requeue(url_id)
        is_built_folder = settings.base_url and urls.origin(settings.base_url).host == host.name
        if not (settings.ignore_robots or is_built_folder):
            host.take_crawl_delay(origin, rules.delay)
        if settings.sitemaps and self._scope.covers(origin):
            self._batch.offer(host, sitemaps_of(origin, rules))

    def _miss(self, host: Host, origin: str, failure: Response, now: float) -> None:
        if not self._fail(origin, failure, now) or self._settings.ignore_robots:
            return
        # A few URLs on a host that never was up just become errors, as do those of one dead port on a
        # live host, and links that are only being checked. A longer queue is worth keeping.
        is_worth_keeping = (
            self._store.sites.robots(origin) or self._store.hosts.queued(host.id) >= FAILING_URLS
        )
        if host.aside or (is_worth_keeping and not host.has_answered and self._scope.covers(origin)):
            self._outage.went_down(host, failure, now)

    def _fail(self, origin: str, response: Response, now: float) -> bool:
        """False if rules from earlier in this run can serve a while longer (RFC 9309, section 2.4)."""
        has_rules = origin in self._rules or self._load(origin, now)
        self._failures.pop(origin, None)
        self._failures[origin] = (
            (now + _STALE_LIFETIME, None) if has_rules else (now + _FAILURE_LIFETIME, response)
        )
        if len(self._failures) > 4 * self._tuning.active_hosts:
            del self._failures[next(iter(self._failures))]
        return not has_rules

    def _load(self, origin: str, now: float) -> tuple[float, Robots] | None:
        if origin in self._batch.robots:
            return self._keep(origin, self._batch.robots[origin], now)
        fetched_at, body = self._store.sites.robots(origin) or (0.0, b"")
        return (
            self._keep(origin, body, now - (time.time() - fetched_at))
            if fetched_at >= self._started
            else None
        )

    def _keep(self, origin: str, body: bytes, fetched_at: float) -> tuple[float, Robots]:
        rules, origins = robots.parse(body, self._token), self._origins
        self._bytes += rules.nbytes + _ORIGIN_BYTES
        while origins and self._bytes > self._tuning.robots_bytes:
            chosen = random.randrange(len(origins))
            origins[chosen], origins[-1] = origins[-1], origins[chosen]
            self._bytes -= self._rules.pop(origins.pop())[1].nbytes + _ORIGIN_BYTES
        if origin in self._rules:
            self._bytes -= self._rules[origin][1].nbytes + _ORIGIN_BYTES
        else:
            origins.append(origin)
        self._rules[origin] = fetched_at + self._tuning.robots_lifetime, rules
        return self._rules[origin]


def stored_rules(store: Store, settings: Settings, origin: str) -> Robots | None:
    """The rules as they were last fetched, in any run."""
    stored = store.sites.robots(origin)
    return robots.parse(stored[1], robots.product_token(settings.user_agent)) if stored else None


def sitemaps_of(origin: str, rules: Robots | None) -> Outlinks:
    """Those that robots.txt names, or else the one at the usual place."""
    links = []
    for href in (rules and rules.sitemaps) or ["/sitemap.xml"]:
        with suppress(ValueError):
            if url := urls.resolve(origin, href):
                links.append(urls.link(url, Kind.SITEMAP))
    return Outlinks(Links.of(links))


def sitemap_beside(seed: str) -> Outlinks:
    """A site in a subfolder, as on GitHub Pages, cannot name its sitemap in robots.txt."""
    folder = seed.partition("#")[0].partition("?")[0].rpartition("/")[0]
    is_root = folder == urls.origin(seed).url
    return Outlinks(Links.of([] if is_root else [urls.link(f"{folder}/sitemap.xml", Kind.SITEMAP)]))
