"""What the outcome of a request means for its URL."""

from typing import NamedTuple

from ..core import headers, politeness, requests, urls
from ..core.model import Entry, Error, Kind, Link, Reason, Request, Response, SkipReason, unpack
from ..core.results import Outcome
from ..core.settings import Settings
from .redirects import MAX_HOPS, as_loop, next_hop

_MAX_ROUNDS = 3  # Times that redirects may lead back to one URL: enough for any cookie gate.


class AddRecord(NamedTuple):
    outcome: Outcome


class Retry(NamedTuple):
    at: float
    is_failure: bool = True
    """False if a kept connection had closed, or a login had expired. Such a try is free."""


class FollowRedirect(NamedTuple):
    target: Link
    request: str | None = None
    """The stored form of the next request."""


class AddSkip(NamedTuple):
    reason: SkipReason


class QueueAgain(NamedTuple):
    """The URL stays in the queue, since its host cannot be asked for now."""

    is_host_down: bool
    """Otherwise the host has asked for a long wait."""


Decision = AddRecord | Retry | FollowRedirect | AddSkip | QueueAgain


def decide(entry: Entry, outcome: Outcome, is_aside: bool, now: float, settings: Settings) -> Decision:
    """`is_aside` says whether its host is set aside."""
    response = outcome.response
    if response.private:
        return AddSkip(private(response.address))
    retry = next_try(entry, response, is_aside, now, settings)
    if retry and not retry.is_failure:
        return retry
    if response.status in entry.request.accept and response.error in (None, Error.HANDLER):
        return AddRecord(outcome)
    if not may_be_sent_again(entry.request, response):
        return _final(entry, outcome, settings)
    if is_unanswered(entry, response) and (is_aside or entry.is_probe):
        return QueueAgain(is_host_down=True)
    if response.status in politeness.OVERLOADED and headers.retry_after(response) > settings.tuning.max_wait:
        # Only once: a URL that always asks for this would hold up its host for good.
        return AddRecord(outcome) if entry.deferred else QueueAgain(is_host_down=False)
    return retry or _final(entry, outcome, settings)


def next_try(
    entry: Entry, response: Response, is_aside: bool, now: float, settings: Settings
) -> Retry | None:
    """The one rule for whether a request is sent again, and when."""
    if response.logged_out:  # The site has turned it away unseen, so even a POST may go again.
        return Retry(now, is_failure=False)
    if not (politeness.may_pass(response) and may_be_sent_again(entry.request, response)):
        return None
    # An HTTP/2 connection that has served others may turn a request away unread. That can happen again.
    if response.stale and (response.unsent or not entry.resent) and not is_aside:
        return Retry(now, is_failure=False)
    if entry.failures >= settings.retries:
        return None
    jitter = hash(entry.request.url) % 100 / 100
    return Retry(now + settings.tuning.first_retry * politeness.retry_wait(entry.failures + 1, jitter))


def may_be_sent_again(request: Request, response: Response) -> bool:
    """A POST that the server may have seen could take effect twice, so only its handler may ask for that."""
    return response.unsent or response.error == Error.RETRY or requests.is_repeatable(request)


def is_unanswered(entry: Entry, response: Response) -> bool:
    """A 401 to the user's credentials counts as no answer: the login has expired, and the page is unseen."""
    is_denied = response.status == 401 and entry.has_credentials and 401 not in entry.request.accept
    return response.status is None or is_denied


def private(address: str | None) -> SkipReason:
    return SkipReason(Reason.PRIVATE, f"{address} is not a public address (--private allow would permit it)")


def target_kind(kind: int) -> Kind:
    """The kind of link that a redirect's target is."""
    return Kind(kind) if kind in (Kind.ASSET, Kind.SITEMAP, Kind.REQUEST) else Kind.PAGE


def _is_rejected(response: Response) -> bool:
    """By its handler."""
    return response.error in (Error.RETRY, Error.LOGGED_OUT)


def _final(entry: Entry, outcome: Outcome, settings: Settings) -> AddRecord | FollowRedirect:
    if (location := headers.location(outcome.response)) is None or _is_rejected(outcome.response):
        return AddRecord(outcome)
    if (hop := next_hop(entry.request, outcome.response, settings.needs.routes)) is None:
        return FollowRedirect(urls.invalid_link(location))
    hops, hop = unpack(entry.chain), hop._replace(kind=target_kind(hop.kind))
    if len(hops) < MAX_HOPS and (not entry.id or hops.count(entry.id) < _MAX_ROUNDS):
        return FollowRedirect(requests.link(hop), requests.stored(hop))
    return AddRecord(outcome._replace(response=as_loop(outcome.response, len(hops), hop)))
