"""Carrying out what `decide` makes of each outcome."""

from functools import partial

from ..core import formats, headers, robots, urls
from ..core.model import PAGE_KINDS, Entry, Error, Format, Kind, Link, Links, Request, Response, pack, unpack
from ..core.results import Outcome, ParseResult
from ..core.settings import Settings
from ..store.database import Store
from .admission import Admission, found_on
from .blocklist import Blocklist
from .commit import Batch
from .decide import (
    Decision,
    QueueAgain,
    Record,
    Redirect,
    Retry,
    Skip,
    decide,
    is_unanswered,
    may_be_sent_again,
)
from .dispatch import Dispatcher
from .host import FAILING_URLS, Host
from .queues import Prerequisite
from .robots import RobotsCache, sitemap_beside, sitemaps_of, stored_rules
from .seams import Probe
from .sitemap_warnings import SitemapWarnings

_PROBES_AT_ONCE = 50


class Completer:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        admission: Admission,
        batch: Batch,
        dispatcher: Dispatcher,
        robots: RobotsCache,
        blocklist: Blocklist,
        probe: Probe | None,
    ) -> None:
        self._store, self._settings = store, settings
        self._scope, self._hosts = admission.scope, admission.hosts
        self._batch, self._robots, self._blocklist = batch, robots, blocklist
        self._dispatcher, self._scheduler, self._outage = dispatcher, dispatcher.scheduler, dispatcher.outage
        self.handler_failures = 0
        """In a row."""
        self._sitemap_warnings = SitemapWarnings(store, settings)
        self._probe = probe

    def complete(self, host: Host, entry: Entry, outcome: Outcome, started: float, now: float) -> None:
        response = outcome.response
        if entry.request.kind == Kind.LOOKUP:
            host.locate(response.address or host.name)
            return
        if entry.request.kind == Kind.RESOURCE:  # The browser's side decides whether to try again.
            if response.status is not None:
                host.responded(entry, response, started, now)
            self._batch.keep_capture(response)
            return
        owner = self._hosts.get(entry.owner) if isinstance(entry, Prerequisite) else host
        decision = decide(entry, outcome, owner, now, self._settings)
        if isinstance(decision, Retry) and not decision.is_failure:
            entry.resent = entry.resent or response.stale
            self.retry(host, entry)
            return
        entry.is_repeatable = may_be_sent_again(entry.request, response)
        if response.status is not None:
            host.responded(entry, response, started, now)
            for excused in self._outage.answered(host, entry.request.url, started, now) or ():
                self._excuse(*excused)
        elif not response.private and entry.is_repeatable and self._outage.excuses(host, entry, now):
            return
        if not isinstance(entry, Prerequisite):
            self._complete_url(host, entry, outcome, decision, now)
            if self._probe:
                self._probe.after_page(host, entry, outcome, partial(self._is_allowed, now))
        elif entry.request.kind == Kind.ROBOTS:
            self._complete_robots(owner, entry, response, decision, now)
        elif entry.request.kind == Kind.SOFT_404_PROBE and isinstance(decision, Retry):
            self._retry_at(decision.at, host, entry)
        elif entry.request.kind == Kind.SOFT_404_PROBE and self._probe:
            self._probe.complete(host, entry, outcome, decision, partial(self._is_allowed, now))

    def retry(self, host: Host, entry: Entry) -> None:
        # Nothing keeps a host in memory for another host's prerequisite.
        (self._hosts.of_url(entry.request.url) if isinstance(entry, Prerequisite) else host).retry(entry)

    def probe_hosts(self, now: float) -> None:
        """Try the hosts that are set aside. Probes alone keep no crawl alive."""
        if any(not host.aside for host in self._hosts.active.values()):
            for host in self._hosts.due_a_probe(now, _PROBES_AT_ONCE):
                if probe := host.probe_if_due(now):
                    self._robots.forget_failure(probe.request.url)

    def _is_allowed(self, now: float, url: str) -> bool:
        rules = self._robots.get(urls.origin(url).url, now)
        return self._settings.ignore_robots or (
            isinstance(rules, robots.Robots) and not rules.forbids(urls.target(url))
        )

    def _complete_url(
        self, host: Host, entry: Entry, outcome: Outcome, decision: Decision, now: float
    ) -> None:
        if not is_unanswered(entry, outcome.response):
            host.answered()
        elif isinstance(decision, Retry | Record):
            host.failed(entry)
            if not entry.is_repeatable and (host.aside or entry.is_probe):
                self._went_down(host, outcome.response, now)
        entry.is_done = not isinstance(decision, Retry | QueueAgain)
        match decision:
            case Record(final) if final.response.status is None and entry.is_repeatable:
                self._outage.failed_for_good(host, entry, final, now)
            case Record(final):
                self._record(host, entry, final)
            case Redirect(target, request):
                self._redirect(host, entry, outcome, target, request)
            case Retry(at):
                self._retry_at(at, host, entry)
            case Skip(refusal):
                self._batch.skip(host, entry, refusal)
            case QueueAgain(is_host_down=True):
                host.queue.give_back(entry)
                self._went_down(host, outcome.response, now)
            case QueueAgain():
                host.queue.give_back(entry)
                self._batch.defer(host, entry)

    def _retry_at(self, at: float, host: Host, entry: Entry) -> None:
        entry.failures += 1
        self._scheduler.later(at, partial(self.retry, host, entry))

    def _record(self, host: Host, entry: Entry, outcome: Outcome) -> None:
        request, kind = entry.request, Kind.SITEMAP if outcome.parsed.is_sitemap else None
        if Kind.SITEMAP in (request.kind, kind):
            self._sitemap_warnings.check(entry, outcome)
        is_page = request.kind == Kind.SITEMAP and outcome.response.format == Format.HTML
        if is_page and not self._scope.contains(request.url):  # Another site's page is not ours to read.
            outcome, kind = outcome._replace(parsed=ParseResult()), Kind.CHECK
        self._batch.record(host, entry, outcome, kind)
        if outcome.parsed.links.kinds:
            found = found_on(entry.id, request.depth, outcome.parsed.links)
            requests = outcome.parsed.requests
            self._batch.offer(host, found._replace(requests=dict(requests)) if requests else found)
            # These links may belong ahead of the URLs that are queued, so they do not wait for a full batch.
            if outcome.parsed.is_sitemap or (requests and any('"priority":' in it for _, it in requests)):
                self._dispatcher.commit_by = 0.0
        if self._settings.sitemaps and not request.depth and request.kind in PAGE_KINDS and not kind:
            self._batch.offer(host, sitemap_beside(self._settings.base_url or request.url))
        if formats.is_handled(request, outcome.response.status, self._settings):
            self.handler_failures = (
                self.handler_failures + 1 if outcome.response.error == Error.HANDLER else 0
            )

    def _redirect(
        self, host: Host, entry: Entry, outcome: Outcome, target: Link, request: str | None
    ) -> None:
        links, chain = Links.of([target]), entry.chain + pack([entry.id])
        # A redirect that a fresh login has changed, and that other redirects lead to, stands for the form.
        parsed = ParseResult(
            links,
            fragments=_own_fragment(target, outcome.response),
            has_password_field=outcome.response.after_login and bool(entry.chain),
        )
        self._batch.record(host, entry, outcome._replace(parsed=parsed), redirect=target[0])
        for hop in (it for it in unpack(chain) if it > 0):  # Another part queues its own hops again.
            if self._store.urls.get(hop).fingerprint == target[1]:  # A cookie gate, or a loop.
                self._batch.requeue(hop, target[0], chain)
                host.queue.found_links()
                return
        found = found_on(entry.id, entry.request.depth, links, chain)
        self._batch.offer(host, found._replace(requests={target[1]: request}) if request else found)

    def _went_down(self, host: Host, response: Response, now: float) -> None:
        self._outage.confirm(lambda failure: failure.host is host)
        for entry in host.went_down(response, now):
            if entry.is_repeatable:
                self._batch.requeue(entry.id)

    def _excuse(self, host: Host, entry: Entry) -> None:
        self._hosts.get(host.id).excuse()
        self._robots.forget_failure(entry.request.url)
        entry.failures, entry.is_done, entry.is_probe = 0, False, False
        if entry.request.kind != Kind.PROBE:
            self.retry(host, entry)

    def _complete_robots(
        self, host: Host, entry: Prerequisite, response: Response, decision: Decision, now: float
    ) -> None:
        """By RFC 9309, section 2.3.1: no robots.txt allows everything, and no answer allows nothing."""
        status = response.status
        if isinstance(decision, Retry) and not host.aside:
            self._retry_at(decision.at, host, entry)
            return
        if isinstance(decision, Redirect) and self._may_follow(entry, decision.target):
            request, chain = Request(decision.target[0], Kind.ROBOTS), entry.chain + pack([0])
            self.retry(host, Prerequisite(request, chain=chain, owner=host.id, origin=entry.origin))
            return
        if response.private and not entry.chain:
            self._robots.fail(entry.origin, response, now)
        elif response.private:  # Only its redirect leads somewhere private: it has none that we can reach.
            self._learn_robots(host, entry.origin, b"", now)
        elif status is not None and status < 500 and status != 429 and not _is_cut_short(response):
            body = response.body.rpartition(b"\n")[0] if response.truncated else response.body
            self._learn_robots(host, entry.origin, body, now)
        else:
            self._miss_robots(host, entry.origin, response, now)
        host.await_robots(False)

    def _may_follow(self, entry: Prerequisite, target: Link) -> bool:
        is_valid = target[2] != Kind.INVALID and len(unpack(entry.chain)) < robots.MAX_REDIRECTS
        return is_valid and not self._blocklist.covering(urls.origin(target[0]).host)

    def _learn_robots(self, host: Host, origin: str, body: bytes, now: float) -> None:
        settings = self._settings
        _, old_body = self._store.sites.robots(origin) or (0, body)
        rules = self._robots.learn(origin, body, now)
        if (
            old_body != body
            and (old := stored_rules(self._store, settings, origin))
            and old.rules != rules.rules
        ):
            for url_id in self._store.skips.by_robots(origin):
                self._batch.requeue(url_id)
        is_built_folder = settings.base_url and urls.origin(settings.base_url).host == host.name
        if not (settings.ignore_robots or is_built_folder):
            host.take_crawl_delay(origin, rules.delay)
        if settings.sitemaps and self._scope.covers(origin):
            self._batch.offer(host, sitemaps_of(origin, rules))

    def _miss_robots(self, host: Host, origin: str, response: Response, now: float) -> None:
        if response.status is None:
            failure = Response(error=response.error, detail=response.detail)
        else:
            cause = "was cut short" if _is_cut_short(response) else f"answered {response.status}"
            failure = Response(error=Error.ROBOTS_UNREACHABLE, detail=f"robots.txt {cause}")
        if not self._robots.fail(origin, failure, now) or self._settings.ignore_robots:
            return
        # A few URLs on a host that never was up just become errors, as do those of one dead port on a
        # live host, and links that are only being checked. A longer queue is worth keeping.
        is_worth_keeping = (
            self._store.sites.robots(origin) or self._store.hosts.queued(host.id) >= FAILING_URLS
        )
        if host.aside or (is_worth_keeping and not host.has_answered and self._scope.covers(origin)):
            self._went_down(host, failure, now)


def _own_fragment(target: Link, response: Response) -> list[tuple[int, str]] | None:
    """A redirect's fragment replaces the link's (RFC 9110, section 10.2.2). None if it has none."""
    _, mark, fragment = (headers.location(response) or "").partition("#")
    # Routes and parameters name no anchor, and a parameter may be an OAuth token.
    is_anchor = fragment.lower() not in ("", "top") and fragment[0] not in "!/" and "=" not in fragment
    return [(target[1], fragment)] if is_anchor else [] if mark else None


def _is_cut_short(response: Response) -> bool:
    """Rules that we never got may be the ones that forbid. Past the size limit, they do not count."""
    return response.error is not None or (response.truncated and response.size < robots.MAX_BYTES)
