"""What the outcome of a request means for its URL: a record, a retry, a redirect or a refusal."""

import random
import time
from functools import partial

from ..model import Error, Found, Kind, Link, Links, Outcome, Response, pack, unpack
from ..policy import headers, politeness, robots, urls
from ..policy.scope import Scope
from ..settings import Settings
from ..store.database import Store
from .admission import MAX_HOPS
from .dispatch import SILENT_URLS, Dispatcher, private
from .health import Health
from .hosts import Entry, Errand, Host, Work
from .ledger import Ledger
from .queues import Queues
from .robots import sitemaps_of

_MAX_ROUNDS = 3  # Times that a redirect may lead back to one URL: enough for any cookie gate.


class Outcomes:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        scope: Scope,
        queues: Queues,
        ledger: Ledger,
        dispatcher: Dispatcher,
    ) -> None:
        self._store, self._settings, self._scope = store, settings, scope
        self._queues, self._ledger, self._dispatcher = queues, ledger, dispatcher
        self.health = Health(store, queues, ledger, dispatcher)

    def settle(self, host: Host, work: Work, outcome: Outcome, started: float, had_secrets: bool) -> None:
        response = outcome.response
        if work.kind == Kind.LOOKUP:
            self._queues.locate(host, response.address or host.name)
            return
        is_probing = host.aside or self._dispatcher.outage.since is not None
        if response.stale and not work.resent and not is_probing:
            work.resent = True
            self.health.try_again(host, work)
            return
        if response.status is not None:
            self.health.answered(host, work, response, started)
        elif not response.private and self.health.excuses(host, work):
            return
        if isinstance(work, Entry):
            self._settle_entry(host, work, outcome, had_secrets)
        elif work.kind == Kind.ROBOTS:
            self._settle_robots(work, response)

    def _settle_entry(self, host: Host, entry: Entry, outcome: Outcome, had_secrets: bool) -> None:
        response = outcome.response
        if response.private:
            entry.is_spent = True
            self._ledger.refuse(host, entry, private(response.address))
            return
        is_silence = response.status is None or (
            response.status == 401 and had_secrets and self._scope.signed_in
        )
        if not is_silence:
            self.health.served(host)
        elif host.aside or entry.is_probe:
            self._queues.give_back(host, entry)
            self.health.went_silent(host, response)
            return
        elif entry.kind != Kind.CHECK:
            host.silent[entry.id] = entry
        is_long_wait = (
            response.status in politeness.OVERLOADED and headers.retry_after(response) > politeness.MAX_WAIT
        )
        if is_long_wait and self.health.puts_off(entry):
            self._queues.give_back(host, entry)
        elif is_long_wait or not self._retry(host, entry, response):
            entry.is_spent = True
            if response.status is None:
                self._ledger.hold(host, entry, outcome)
            elif (location := headers.location(response)) is not None:
                self._redirect(host, entry, outcome, location)
            else:
                self._record(host, entry, outcome)

    def _retry(self, host: Host, work: Work, response: Response) -> bool:
        if work.failures >= self._settings.retries or not politeness.may_pass(response):
            return False
        work.failures += 1
        wait = politeness.retry_wait(work.failures, random.random())
        self._dispatcher.schedule.later(time.monotonic() + wait, partial(self.health.try_again, host, work))
        return True

    def _record(self, host: Host, entry: Entry, outcome: Outcome) -> None:
        self._ledger.record(host, entry, outcome)
        links = outcome.facts.links
        if Kind.SITEMAP in links.kinds:
            self._ledger.offer(host, Found(links, entry.id, entry.depth, entry.chain + pack([entry.id])))
        elif links.kinds:
            self._ledger.offer(host, Found(links, entry.id, entry.depth + 1))

    def _redirect(self, host: Host, entry: Entry, outcome: Outcome, location: str) -> None:
        kind = entry.kind if entry.kind in (Kind.ASSET, Kind.SITEMAP) else Kind.PAGE
        link, chain = _target(entry.url, location, kind), (*unpack(entry.chain), entry.id)
        if len(chain) > MAX_HOPS or chain.count(entry.id) > _MAX_ROUNDS:
            detail = f"after {len(chain) - 1} redirects, it still redirects to {link[0][:200]}"
            looped = outcome.response._replace(error=Error.REDIRECT_LOOP, detail=detail)
            self._ledger.record(host, entry, outcome._replace(response=looped))
            return
        links = Links.of([link])
        self._ledger.record(host, entry, outcome._replace(facts=outcome.facts._replace(links=links)), link[0])
        back = next((it for it in chain if self._store.urls.get(it).fingerprint == link[1]), None)
        if back is None:
            self._ledger.offer(host, Found(links, entry.id, entry.depth, pack(chain)))
        else:
            self._ledger.requeue(back, link[0], pack(chain))
            host.has_news = True

    def _settle_robots(self, errand: Errand, response: Response) -> None:
        """By RFC 9309, section 2.3.1: no robots.txt allows everything, and no answer allows nothing."""
        owner, status = errand.owner, response.status
        if (location := headers.location(response)) is not None and errand.hops < robots.MAX_REDIRECTS:
            url, _, kind = _target(errand.url, location, Kind.PAGE)
            if kind != Kind.INVALID and not self._dispatcher.blocklist.covering(urls.origin(url).host):
                self.health.try_again(owner, Errand(url, Kind.ROBOTS, owner, errand.origin, errand.hops + 1))
                return
        if response.private:
            # Where only a redirect leads somewhere private, the site has no robots.txt that we can reach.
            self._learn(errand, b"") if errand.hops else self._dispatcher.robots.fail(errand.origin, response)
        elif status is not None and status < 500 and status != 429 and not _is_cut_short(response):
            self._learn(errand, response.body.rpartition(b"\n")[0] if response.truncated else response.body)
        elif (
            owner.aside
            or headers.retry_after(response) > politeness.MAX_WAIT
            or not self._retry(owner, errand, response)
        ):
            self._unreachable(errand, response)
        else:
            return
        owner.awaits_robots = False
        self._dispatcher.consider(owner)

    def _learn(self, errand: Errand, body: bytes) -> None:
        host, origin, cache = errand.owner, errand.origin, self._dispatcher.robots
        before, rules = cache.stored(origin), cache.learn(origin, body)
        self._ledger.keep_robots(origin, body)
        if before is not None and before.rules != rules.rules:
            for url_id in self._store.skips.by_robots(origin):
                self._ledger.requeue(url_id)
        is_built_folder = self._settings.base_url and urls.origin(self._settings.base_url).host == host.name
        if (rules.delay or host.pace.crawl_delay) and not (self._settings.ignore_robots or is_built_folder):
            host.crawl_delays[origin] = rules.delay
            host.pace.crawl_delay = max(host.crawl_delays.values())
            self._queues.changed.add(host)
        if self._settings.sitemaps and self._scope.covers(origin):
            self._ledger.offer(host, sitemaps_of(origin, rules))

    def _unreachable(self, errand: Errand, response: Response) -> None:
        host, cache = errand.owner, self._dispatcher.robots
        if response.status is None:
            failure = Response(error=response.error, detail=response.detail)
        else:
            cause = "was cut short" if _is_cut_short(response) else f"answered {response.status}"
            failure = Response(error=Error.ROBOTS_UNREACHABLE, detail=f"robots.txt {cause}")
        if not cache.fail(errand.origin, failure) or self._settings.ignore_robots:
            return
        # A few URLs on a host that never was up just become errors, as do those of one dead port on a
        # live host, and links that are only being checked. A longer queue is worth keeping.
        has_much_to_lose = cache.stored(errand.origin) or self._store.hosts.queued(host.id) >= SILENT_URLS
        if host.aside or (has_much_to_lose and not host.answered and self._scope.covers(errand.origin)):
            self.health.went_silent(host, failure)


def _is_cut_short(response: Response) -> bool:
    """Rules that we never got may be the ones that forbid. Past the size limit, they do not count."""
    return response.error is not None or (response.truncated and response.size < robots.MAX_BYTES)


def _target(base: str, location: str, kind: int) -> Link:
    try:
        url = urls.resolve(base, location)
    except ValueError:
        url = None
    return urls.link(url, kind) if url else urls.invalid_link(location)
