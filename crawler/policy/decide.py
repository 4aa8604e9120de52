"""What the outcome of a request means for its URL."""

from typing import NamedTuple, Protocol

from ..model import Entry, Error, Kind, Link, Outcome, Reason, Refusal, Response, unpack
from ..settings import Settings
from . import headers, politeness, urls

MAX_HOPS = 20
_MAX_ROUNDS = 3  # Times that redirects may lead back to one URL: enough for any cookie gate.


class Record(NamedTuple):
    outcome: Outcome


class Retry(NamedTuple):
    at: float
    is_failure: bool = True
    """False if the server may never have seen the request. Such a try is free, once."""


class Redirect(NamedTuple):
    target: Link


class Skip(NamedTuple):
    refusal: Refusal


class QueueAgain(NamedTuple):
    """The URL stays in the queue, since its host cannot be asked for now."""

    is_host_down: bool
    """Otherwise the host has asked for a long wait."""


Decision = Record | Retry | Redirect | Skip | QueueAgain


class Host(Protocol):
    @property
    def aside(self) -> str | None: ...


def decide(entry: Entry, outcome: Outcome, host: Host, now: float, settings: Settings) -> Decision:
    response = outcome.response
    if response.private:
        return Skip(private(response.address))
    if response.stale and not entry.resent and not host.aside:
        return Retry(now, is_failure=False)
    if is_unanswered(entry, response) and (host.aside or entry.is_probe):
        return QueueAgain(is_host_down=True)
    if response.status in politeness.OVERLOADED and headers.retry_after(response) > settings.tuning.max_wait:
        # Only once: a URL that always asks for this would hold up its host for good.
        return Record(outcome) if entry.deferred else QueueAgain(is_host_down=False)
    if entry.failures < settings.retries and politeness.may_pass(response):
        jitter = hash(entry.request.url) % 100 / 100
        return Retry(now + settings.tuning.first_retry * politeness.retry_wait(entry.failures + 1, jitter))
    if (location := headers.location(response)) is not None:
        return _redirect(entry, outcome, location)
    return Record(outcome)


def is_unanswered(entry: Entry, response: Response) -> bool:
    """A 401 to the user's credentials counts as no answer: the login has expired, and the page is unseen."""
    return response.status is None or (response.status == 401 and entry.has_credentials)


def private(address: str | None) -> Refusal:
    return Refusal(Reason.PRIVATE, f"{address} is not a public address (--private allow would permit it)")


def target_kind(kind: int) -> Kind:
    """The kind of link that a redirect's target is."""
    return Kind(kind) if kind in (Kind.ASSET, Kind.SITEMAP) else Kind.PAGE


def _redirect(entry: Entry, outcome: Outcome, location: str) -> Record | Redirect:
    try:
        url = urls.resolve(entry.request.url, location)
    except ValueError:
        url = None
    target = urls.link(url, target_kind(entry.request.kind)) if url else urls.invalid_link(location)
    hops = unpack(entry.chain)
    if len(hops) < MAX_HOPS and (not entry.id or hops.count(entry.id) < _MAX_ROUNDS):
        return Redirect(target)
    detail = f"after {len(hops)} redirects, it still redirects to {target[0][:200]}"
    return Record(
        outcome._replace(response=outcome.response._replace(error=Error.REDIRECT_LOOP, detail=detail))
    )
