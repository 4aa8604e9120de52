"""Each origin's robots.txt. It is fetched once a run, and again after a day."""

import time
from collections import OrderedDict
from contextlib import suppress

from ..model import Found, Kind, Links, Response
from ..policy import robots, urls
from ..policy.robots import Robots
from ..settings import Settings
from ..store.database import Store

_FAILURE_LIFETIME = 60.0
_STALE_LIFETIME = 3600.0
_CACHED_RULES = 200_000
_ORIGIN_WEIGHT = 20  # What an origin costs to keep, in rules.

Verdict = Robots | Response
"""The rules, or the response that stood in the way of getting them."""


class RobotsCache:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._token = robots.product_token(settings.user_agent)
        self._started = time.time()
        self._cache: OrderedDict[str, tuple[float, Verdict]] = OrderedDict()
        self._weight = 0

    def get(self, origin: str) -> Verdict | None:
        """None if robots.txt must be fetched."""
        if origin not in self._cache:
            stored = self._store.sites.robots(origin)
            if stored is None or stored[0] < self._started:
                return None
            self._keep(origin, robots.parse(stored[1], self._token), stored[0] + robots.MAX_AGE)
        self._cache.move_to_end(origin)
        expires, verdict = self._cache[origin]
        return verdict if time.time() < expires else None

    def stored(self, origin: str) -> Robots | None:
        """The rules as they were last fetched, in any run."""
        stored = self._store.sites.robots(origin)
        return robots.parse(stored[1], self._token) if stored else None

    def learn(self, origin: str, body: bytes) -> Robots:
        rules = robots.parse(body, self._token)
        self._keep(origin, rules, time.time() + robots.MAX_AGE)
        return rules

    def fail(self, origin: str, response: Response) -> bool:
        """False if rules from earlier in this run can serve a while longer (RFC 9309, section 2.4)."""
        stored = self._store.sites.robots(origin)
        if stored and stored[0] >= self._started:
            self._keep(origin, robots.parse(stored[1], self._token), time.time() + _STALE_LIFETIME)
            return False
        self._keep(origin, response, time.time() + _FAILURE_LIFETIME)
        return True

    def forget_failure(self, url: str) -> None:
        origin = urls.origin(url).url
        if origin in self._cache and isinstance(self._cache[origin][1], Response):
            self._drop(origin)

    def _keep(self, origin: str, verdict: Verdict, expires: float) -> None:
        if origin in self._cache:
            self._drop(origin)
        self._cache[origin] = expires, verdict
        self._weight += _weight(verdict)
        while self._weight > _CACHED_RULES and len(self._cache) > 1:
            self._drop(next(iter(self._cache)))

    def _drop(self, origin: str) -> None:
        self._weight -= _weight(self._cache.pop(origin)[1])


def _weight(verdict: Verdict) -> int:
    return _ORIGIN_WEIGHT + (len(verdict.rules) + len(verdict.sitemaps) if isinstance(verdict, Robots) else 0)


def sitemaps_of(origin: str, rules: Robots) -> Found:
    """Those that robots.txt names, or else the one at the usual place."""
    links = []
    for href in rules.sitemaps or ["/sitemap.xml"]:
        with suppress(ValueError):
            if url := urls.resolve(origin, href):
                links.append(urls.link(url, Kind.SITEMAP))
    return Found(Links.of(links))
