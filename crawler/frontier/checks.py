"""The rules that a URL must pass when its turn comes. `scope.py` has those that apply on sight."""

import math
from functools import lru_cache, partial

from ..core import access, folders, urls
from ..core.model import PAGE_KINDS, Entry, Error, Kind, Reason, Response, SkipReason
from ..core.settings import Settings
from ..store.database import Store
from .blocklist import Blocklist
from .cache import Cache
from .decide import private
from .host import Host
from .robots import RobotsCache
from .sitemap_budget import SitemapBudget

NOT_STORED = SkipReason("held", "a replay reads the stored responses first")
"""It is no skip: the URL moves to the back of the queue."""
_NOT_FOLLOWED = SkipReason(Reason.EXCLUDED, "the follow function refused it")


class Checks:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        blocklist: Blocklist,
        robots: RobotsCache,
        budget: SitemapBudget,
        cache: Cache,
    ) -> None:
        self._store, self._settings = store, settings
        self._blocklist, self._robots, self._budget = blocklist, robots, budget
        self._cache = cache
        self.access = lru_cache(4096)(partial(access.allowed, store.sites, settings))
        self.failure: Exception | None = None
        """What the user's `follow` function has raised."""

    def check(self, host: Host, entry: Entry, now: float) -> bool | SkipReason | Response:
        """True for a lease, perhaps on `entry.stored`. False to wait, or else how it ends without one."""
        if not entry.followed and (follows := self._ask_follow(entry)) is not True:
            return follows
        if blocked := self._blocklist.covering(host.name):
            return SkipReason(Reason.BLOCKED, f"{blocked} is on the blocklist")
        if not (has_room := host.queue.has_room_for(entry)):
            limit = self._settings.max_pages_per_host
            return has_room is False and SkipReason(
                Reason.LIMIT, f"its host has had --max-pages-per-host {limit}"
            )
        # A stored response may turn up after the replay's end: behind a new page, or by another part's link.
        if self._cache.find(entry) or self._cache.is_replaying:
            return self._check_in_replay(host, entry, now)
        if host.given_up:
            return host.given_up
        if (wait := host.rate.paused_until - now) > self._settings.tuning.max_wait:
            host.set_aside(f"its Retry-After asks for another {wait:,.0f} s", host.rate.paused_until)
            return False
        if entry.allowed:
            return True
        if (verdict := self._ask_robots(host, entry.request.url, now)) is not True:
            return verdict
        return self._charge(host, entry)

    def _check_in_replay(self, host: Host, entry: Entry, now: float) -> bool | SkipReason | Response:
        """What the stored robots.txt forbids is skipped, unless it was fetched before those rules came."""
        url, origin = entry.request.url, urls.origin(entry.request.url).url
        answered_at = entry.stored.started_at if entry.stored and entry.stored.status else None
        if (answered_at and entry.request.kind in PAGE_KINDS) or self._cache.has_robots(origin):
            verdict = self._ask_robots(host, url, now, is_live=False)
            ruled_at = self._robots.replayed.get(origin, 0 if self._cache.is_replaying else math.inf)
            ruled_at = math.inf if isinstance(verdict, Response) else ruled_at
            if verdict is False or (verdict is not True and not (answered_at and answered_at < ruled_at)):
                return verdict
        return self._charge(host, entry) if entry.stored else NOT_STORED

    def _charge(self, host: Host, entry: Entry) -> bool | SkipReason:
        was_allowed, entry.allowed = entry.allowed, True
        return was_allowed or self._budget.charge(host.id, entry) or True

    def check_resource(self, host: Host, url: str, now: float) -> bool | SkipReason:
        """The same for what a page loads. It cannot wait for a later run."""
        if blocked := self._blocklist.covering(host.name):
            return SkipReason(Reason.BLOCKED, f"{blocked} is on the blocklist")
        if host.is_too_slow:
            return SkipReason(Reason.ROBOTS, f"its host's Crawl-delay is {host.rate.crawl_delay:,.0f} s")
        if (wait := host.rate.paused_until - now) > self._settings.tuning.max_wait:
            return SkipReason(Error.RESOURCE, f"its host's Retry-After asks for another {wait:,.0f} s")
        if self._settings.ignore_robots:
            return True
        rules = self._robots.get(urls.origin(url).url, now, is_live=True)
        if rules is None and (host.awaits_robots or host.aside):
            return not host.awaits_robots and SkipReason(
                Error.RESOURCE, f"its host is set aside: {host.aside}"
            )
        verdict = self._ask_robots(host, url, now)
        return (
            SkipReason(Error.RESOURCE, f"{verdict.error}: {verdict.detail}")
            if isinstance(verdict, Response)
            else verdict
        )

    def _ask_follow(self, entry: Entry) -> bool | SkipReason:
        """Here and not on sight, so that the user's code never runs inside a transaction."""
        follow, request = self._settings.follow, entry.request
        try:
            entry.followed = bool(
                not follow or not request.depth or request.kind == Kind.SITEMAP or follow(request.url)
            )
        except Exception as failure:  # noqa: BLE001 - It is raised again once the pages in flight are saved.
            self.failure = failure
            return False
        return entry.followed or _NOT_FOLLOWED

    def _ask_robots(
        self, host: Host, url: str, now: float, is_live: bool = True
    ) -> bool | SkipReason | Response:
        if self._settings.ignore_robots and not (
            self._settings.sitemaps or self._settings.needs.robots_files
        ):
            return True
        origin = urls.origin(url).url
        if (rules := self._robots.get(origin, now, is_live)) is None:
            self._robots.request(host, origin, is_live)
            return False
        if self._settings.ignore_robots or self._is_in_checked_folder(url):
            return True
        if isinstance(rules, Response):
            return private(rules.address) if rules.private else rules
        if refusal := rules.refusal(url):
            return refusal
        if is_live and host.is_too_slow:
            delay = f"{host.rate.crawl_delay:.0f}"
            host.set_aside(f"its Crawl-delay is {delay} s (--delay {delay} would accept that)", None)
            return False
        return True

    def _is_in_checked_folder(self, url: str) -> bool:
        """A folder's robots.txt is for those who will crawl the published site."""
        base_url = self._settings.base_url
        return bool(base_url and self._settings.checks_links and folders.files_at(base_url, url))
