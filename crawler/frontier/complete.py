"""Carrying out what `decide` makes of each outcome."""

from functools import partial

from ..core import formats, headers, politeness, urls
from ..core.model import PAGE_KINDS, Entry, Error, Format, Kind, Link, Links, Response, pack, unpack
from ..core.results import FRAGMENTS, Outcome, ParseResult
from ..core.settings import Settings
from ..store.database import Store
from .admission import Admission, found_on
from .commit import Batch
from .decide import (
    AddRecord,
    AddSkip,
    Decision,
    FollowRedirect,
    QueueAgain,
    Retry,
    decide,
    is_unanswered,
    may_be_sent_again,
)
from .dispatch import Dispatcher
from .failures import Failures
from .host import Host
from .outage import is_outage_probe
from .queues import SideRequest
from .redirects import MAX_HOPS
from .robots import RobotsCache, sitemap_beside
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
        probe: Probe | None,
        failures: Failures,
    ) -> None:
        self._store, self._settings = store, settings
        self._scope, self._hosts = admission.scope, admission.hosts
        self._batch, self._robots = batch, robots
        self._dispatcher, self._scheduler, self._outage = dispatcher, dispatcher.scheduler, dispatcher.outage
        self.handler_failures = 0
        """In a row."""
        self._sitemap_warnings = SitemapWarnings(store, settings)
        self._probe, self._failures = probe, failures

    def complete(self, host: Host, entry: Entry, outcome: Outcome, started: float, now: float) -> None:
        response = outcome.response
        if entry.request.kind == Kind.LOOKUP:
            host.locate(response.address or host.name)
            return
        if entry.request.kind == Kind.RESOURCE:  # The holder of its lease decides whether to try again.
            if response.status is not None:
                host.responded(entry, response, started, now)
            self._batch.keep_capture(response)
            return
        owner = self._hosts.get(entry.owner) if isinstance(entry, SideRequest) else host
        if entry.stored and _is_as_stored(response, entry.stored):
            self._complete_stored(owner, entry, outcome, now)
            return
        if entry.stored:  # It has passed only the stored robots.txt, if any.
            entry.allowed = False
        entry.stored, entry.is_live = None, True
        if response.error in (Error.RETRY, Error.LOGGED_OUT):  # Its handler has turned it down.
            outcome = outcome._replace(response=response._replace(original=None))
        decision = decide(entry, outcome, bool(owner.aside), now, self._settings)
        if isinstance(decision, Retry) and not decision.is_failure:
            entry.resent = entry.resent or response.stale
            self.retry(host, entry)
            return
        entry.is_repeatable = may_be_sent_again(entry.request, response)
        if response.status is not None:
            self.note_answer(host, entry, response, started, now)
        elif not response.private and entry.is_repeatable and self._outage.excuses(host, entry, now):
            return
        if isinstance(entry, SideRequest):
            self._complete_side(owner, entry, outcome, decision, now)
        else:
            self._complete_url(host, entry, outcome, decision, now)
            self._offer_to_probe(host, entry, outcome, now)

    def note_answer(self, host: Host, entry: Entry, response: Response, started: float, now: float) -> None:
        host.responded(entry, response, started, now)
        for excused in self._outage.answered(host, entry.request.url, started, now) or ():
            self._excuse(*excused)

    def retry(self, host: Host, entry: Entry) -> None:
        # Nothing keeps a host in memory for another host's side request.
        (self._hosts.of_url(entry.request.url) if isinstance(entry, SideRequest) else host).retry(entry)

    def probe_hosts(self, now: float) -> None:
        """Try the hosts that are set aside. Probes alone keep no crawl alive."""
        if any(not host.aside for host in self._hosts.active.values()):
            for host in self._hosts.due_a_probe(now, _PROBES_AT_ONCE):
                if probe := host.probe_if_due(now):
                    self._robots.forget_failure(probe.request.url)

    def _complete_stored(self, host: Host, entry: Entry, outcome: Outcome, now: float) -> None:
        """A stored response was its request's last try, and says nothing of how its host is today."""
        entry.failures, entry.deferred, entry.is_probe = self._settings.retries, True, False
        decision = decide(entry, outcome, False, now, self._settings)
        if isinstance(entry, SideRequest):
            self._complete_side(host, entry, outcome, decision, now)
        else:
            if isinstance(decision, FollowRedirect):
                self._redirect(host, entry, outcome, *decision)
            else:
                self._record(host, entry, decision.outcome if isinstance(decision, AddRecord) else outcome)
            self._offer_to_probe(host, entry, outcome, now)
        entry.stored = None
        self._hosts.review(host.id)

    def _offer_to_probe(self, host: Host, entry: Entry, outcome: Outcome, now: float) -> None:
        if self._probe:
            self._probe.after_page(host, entry, outcome, partial(self._robots.allows, now=now))

    def _complete_side(
        self, owner: Host, entry: SideRequest, outcome: Outcome, decision: Decision, now: float
    ) -> None:
        if entry.on_done is None:
            return
        if not politeness.may_pass(outcome.response) and outcome.response.status:
            self._batch.keep_response(entry.request, outcome.response)
        match decision:
            # A host that is set aside gets one try at its robots.txt for each time that it is probed.
            case Retry(at) if not (owner.aside and entry.request.kind == Kind.ROBOTS):
                self._retry_at(at, owner, entry)
            case FollowRedirect((url, _, kind)) if kind != Kind.INVALID and (hop := entry.redirected(url)):
                self.retry(owner, hop)
            case _:
                target = decision.target[0] if isinstance(decision, FollowRedirect) else None
                entry.on_done(entry, outcome, target, now)

    def _complete_url(
        self, host: Host, entry: Entry, outcome: Outcome, decision: Decision, now: float
    ) -> None:
        if not is_unanswered(entry, outcome.response):
            host.answered()
        elif isinstance(decision, Retry | AddRecord):
            host.failed(entry)
            if not entry.is_repeatable and (host.aside or entry.is_probe):
                self._outage.went_down(host, outcome.response, now)
        entry.is_done = not isinstance(decision, Retry | QueueAgain)
        match decision:
            case AddRecord(final) if final.response.status is None and entry.is_repeatable:
                self._outage.failed_for_good(host, entry, final, now)
            case AddRecord(final):
                self._record(host, entry, final)
            case FollowRedirect(target, request):
                self._redirect(host, entry, outcome, target, request)
            case Retry(at):
                self._retry_at(at, host, entry)
            case AddSkip(reason):
                self._batch.skip(host, entry, reason)
            case QueueAgain(is_host_down=True):
                host.queue.give_back(entry)
                self._outage.went_down(host, outcome.response, now)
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
        elif is_page and (guess := request.url.rstrip("/")).endswith("/sitemap.xml"):
            # The site answers any address with a page, whose relative links lead to more of its kind.
            links = Links.of(link for link in outcome.parsed.links.each() if not link[0].startswith(guess))
            outcome = outcome._replace(parsed=outcome.parsed._replace(links=links))
        if outcome.parsed.has_password_field and self._was_redirect_retried(entry):
            outcome = outcome._replace(parsed=outcome.parsed._replace(items=()))
        self._failures.record(host, entry, outcome, kind)
        if outcome.parsed.links.kinds:
            outlinks = found_on(entry.id, request.depth, outcome.parsed.links)
            requests = outcome.parsed.requests
            self._batch.offer(host, outlinks._replace(requests=dict(requests)) if requests else outlinks)
            # These links may belong ahead of the URLs that are queued, so they do not wait for a full batch.
            if outcome.parsed.is_sitemap or any('"priority":' in stored for _, stored in requests or ()):
                self._dispatcher.commit_by = 0.0
        if self._settings.sitemaps and not request.depth and request.kind in PAGE_KINDS and not kind:
            self._batch.offer(host, sitemap_beside(self._settings.base_url or request.url))
        if formats.is_handled(request, outcome.response.status, self._settings):
            self.handler_failures = (
                self.handler_failures + 1 if outcome.response.error == Error.HANDLER else 0
            )

    def _was_redirect_retried(self, entry: Entry) -> bool:
        """A login form may be queued or skipped when --retry-failed drops the items of those that were read.

        A skip has lost its chain. But a parent at the same depth can only have been a redirect.
        """
        parent = entry.parent or 0
        for _ in range(MAX_HOPS if self._scope.signed_in else 0):
            if parent <= 0 or (hop := self._store.urls.get(parent)).depth != entry.request.depth:
                break
            if not ((record := self._store.records.get(hop.id)) and record.redirect):
                return True
            parent = hop.parent or 0
        return False

    def _redirect(
        self, host: Host, entry: Entry, outcome: Outcome, target: Link, request: str | None
    ) -> None:
        links, chain = Links.of([target]), entry.chain + pack([entry.id])
        # A redirect that a fresh login has changed, and that other redirects lead to, stands for the form.
        parsed = ParseResult(
            links, has_password_field=outcome.response.after_login and bool(entry.chain)
        ).adding(FRAGMENTS, _own_fragment(target, outcome.response))
        self._batch.record(host, entry, outcome._replace(parsed=parsed), redirect=target[0])
        for hop in unpack(chain):
            # A cookie gate, or a loop. A negative hop is in another part, which queues its own again.
            if hop > 0 and self._store.urls.get(hop).fingerprint == target[1]:
                self._batch.requeue(hop, target[0], chain)
                host.queue.found_links()
                return
        outlinks = found_on(entry.id, entry.request.depth, links, chain)
        self._batch.offer(host, outlinks._replace(requests={target[1]: request}) if request else outlinks)

    def _excuse(self, host: Host, entry: Entry) -> None:
        self._hosts.get(host.id).excuse()
        self._robots.forget_failure(entry.request.url)
        entry.failures, entry.is_done, entry.is_probe = 0, False, False
        if not is_outage_probe(entry):
            self.retry(host, entry)


def _is_as_stored(response: Response, stored: Response) -> bool:
    """False if a stage has asked for another try, or has had one made."""
    return response.started_at == stored.started_at and response.error in (stored.error, Error.HANDLER)


def _own_fragment(target: Link, response: Response) -> list[tuple[int, str]] | None:
    """A redirect's fragment replaces the link's (RFC 9110, section 10.2.2). None if it has none."""
    _, mark, fragment = (headers.location(response) or "").partition("#")
    # Only a place is kept, since a parameter may be an OAuth token.
    return [(target[1], fragment)] if urls.is_a_place(fragment) else [] if mark else None
