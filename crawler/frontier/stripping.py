"""Applying a --strip-param that was given on a resume to the links that were found before it."""

from collections.abc import Iterator

from ..core import parameters, requests
from ..core.model import Kind, Outlinks, Reason, SkipReason
from ..core.settings import Settings
from ..store.database import Store
from ..store.skips import Skip, is_sampled
from .admission import Admission

_BATCH = 5000
_STRIPPED = SkipReason(Reason.EXCLUDED, "it has a parameter that --strip-param takes off")


def strip_parameters(store: Store, settings: Settings, admission: Admission) -> Iterator[None]:
    """Each such URL is skipped, so that it comes back if the flag goes. What is left of it is offered."""
    strip = parameters.stripper(settings.strip_param) or str

    def has_one(skip: Skip) -> bool:
        """Seeds, redirects' targets and a handler's own requests are no links, and stay as they are."""
        if skip.kind in (Kind.SEED, Kind.REQUEST) or not skip.parent or strip(skip.url) == skip.url:
            return False
        return not ((record := store.records.get(skip.parent)) and record.redirect)

    def offer(skip: Skip) -> Outlinks:
        kind = Kind.PAGE if skip.kind == Kind.CHECK else skip.kind
        url, fingerprint, _ = requests.link_to(strip(skip.url), kind, skip.request)
        return skip._replace(url=url, fingerprint=fingerprint, kind=kind).as_found()

    for batch in store.queue.batches(_BATCH):
        with store.transaction():
            queued = [(place, skip) for place, url in batch if has_one(skip := Skip.of(url, _STRIPPED))]
            for place, _ in queued:
                admission.dequeue(place)
            store.skips.add(skip for _, skip in queued)
            admission.offer(offer(skip) for _, skip in queued)
        yield
    for skips in store.skips.batches(_BATCH):
        with store.transaction():
            waiting = [skip for skip in skips if is_sampled(skip) and has_one(skip)]
            store.skips.restate(
                skip._replace(reason=_STRIPPED.reason, detail=_STRIPPED.detail) for skip in waiting
            )
            admission.offer(map(offer, waiting))
        yield
