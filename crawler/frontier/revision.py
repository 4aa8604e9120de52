"""Judging earlier decisions again, before a run starts.

Each function works in short transactions and yields after each. Stopped at any point, it can be
run again from the start.
"""

from collections.abc import Iterator

from ..model import Found, Kind, Links, Refusal
from ..store.database import Store
from ..store.skips import Skip
from ..store.urls import Url
from .admission import Admission
from .robots import RobotsCache, sitemaps_of

_BATCH = 5000


def _judge(admission: Admission, url: Url | Skip) -> Kind | Refusal:
    return admission.scope.judge(url.url, Kind.PAGE if url.kind == Kind.CHECK else url.kind, url.depth)


def rejudge_skips(store: Store, admission: Admission) -> Iterator[None]:
    """A URL that was refused at its turn is simply queued again, and vetted when that comes round."""
    for skips in store.skips.batches(_BATCH):
        restated, freed = [], []
        with store.transaction():
            for skip in skips:
                verdict = _judge(admission, skip)
                if isinstance(verdict, Refusal):
                    if verdict != (skip.reason, skip.detail):
                        restated.append(skip._replace(reason=verdict.reason, detail=verdict.detail))
                elif skip.id is None:
                    freed.append(skip)
                else:
                    admission.requeue(store.urls.get(skip.id)._replace(kind=int(verdict)))
            store.skips.restate(restated)
            store.skips.remove(skip.fingerprint for skip in freed)
            admission.offer(
                [Found(Links.of([(s.url, s.fingerprint, s.kind)]), s.parent, s.depth) for s in freed]
            )
        yield


def rejudge_queue(store: Store, admission: Admission) -> Iterator[None]:
    after = (0, 0, 0)
    while batch := store.queue.after(after, _BATCH):
        after = batch[-1][0]
        with store.transaction():
            for place, url in batch:
                if (verdict := _judge(admission, url)) == url.kind:
                    continue
                store.queue.remove([place])
                if isinstance(verdict, Refusal):
                    store.skips.add([Skip(*url[1:], *verdict, id=url.id)])
                else:
                    admission.requeue(url._replace(kind=int(verdict)))
        yield


def rejudge_checks(store: Store, admission: Admission) -> Iterator[None]:
    """A link that was only checked is crawled once it is in scope."""
    for checked in store.records.checks(_BATCH):
        with store.transaction():
            for url in checked:
                if (verdict := _judge(admission, url)) in (Kind.PAGE, Kind.SEED):
                    admission.requeue(url._replace(kind=Kind.SEED if verdict == Kind.SEED else Kind.PAGE))
        yield


def offer_sitemaps(store: Store, admission: Admission, robots: RobotsCache) -> Iterator[None]:
    """For sites whose pages are all done, whose robots.txt no request would bring up again."""
    with store.transaction():
        for origin in filter(admission.scope.covers, store.sites.origins_with_robots()):
            if rules := robots.stored(origin):
                admission.offer([sitemaps_of(origin, rules)])
    yield


def retry_failed(store: Store, admission: Admission) -> Iterator[None]:
    for failed in store.records.failed(_BATCH):
        with store.transaction():
            for url in failed:
                admission.requeue(url)
        yield
