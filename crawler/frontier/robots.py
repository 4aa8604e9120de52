"""Each origin's robots.txt. It is fetched once a run, and again after a day.

The cache is bounded in bytes, and what it drops is parsed again from the store. It drops at random: hosts
take turns, so the least recently used rules are always the next to be needed.
"""

import random
import time
from contextlib import suppress

from ..core import robots, urls
from ..core.model import Kind, Links, Outlinks, Response
from ..core.robots import Robots
from ..core.settings import Settings
from ..store.database import Store
from .commit import Batch

_FAILURE_LIFETIME = 60.0
_STALE_LIFETIME = 3600.0
_ORIGIN_BYTES = 1000


class RobotsCache:
    def __init__(self, store: Store, settings: Settings, batch: Batch) -> None:
        self._store, self._tuning, self._batch = store, settings.tuning, batch
        self._token = robots.product_token(settings.user_agent)
        self._started = time.time()
        self._rules: dict[str, tuple[float, Robots]] = {}
        self._origins: list[str] = []
        self._bytes = 0
        self._failures: dict[str, tuple[float, Response | None]] = {}
        """When to ask again, and the response that stood in the way. With None, stale rules serve."""

    def get(self, origin: str, now: float) -> Robots | Response | None:
        """The rules, or the response that stood in the way of getting them. None if they must be fetched."""
        ask_at, failure = self._failures.get(origin, (now, None))
        if failure and now < ask_at:
            return failure
        expires, rules = self._rules.get(origin) or self._load(origin, now) or (now, None)
        return rules if now < max(expires, ask_at) else None

    def learn(self, origin: str, body: bytes, now: float) -> Robots:
        self._batch.keep_robots(origin, body)
        self._failures.pop(origin, None)
        return self._keep(origin, body, now)[1]

    def fail(self, origin: str, response: Response, now: float) -> bool:
        """False if rules from earlier in this run can serve a while longer (RFC 9309, section 2.4)."""
        has_rules = origin in self._rules or self._load(origin, now)
        self._failures.pop(origin, None)
        self._failures[origin] = (
            (now + _STALE_LIFETIME, None) if has_rules else (now + _FAILURE_LIFETIME, response)
        )
        if len(self._failures) > 4 * self._tuning.active_hosts:
            del self._failures[next(iter(self._failures))]
        return not has_rules

    def forget_failure(self, url: str) -> None:
        self._failures.pop(urls.origin(url).url, None)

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
