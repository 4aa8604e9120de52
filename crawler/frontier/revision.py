"""Judging earlier decisions again, before a run starts.

Each function works in short transactions and yields after each. Stopped at any point, it can be
run again from the start.
"""

from collections.abc import Iterator
from itertools import compress

from ..model import Found, Kind, Links, Reason, Refusal, pack
from ..policy import urls
from ..policy.scope import KNOWN, may_be_known
from ..store.database import Store
from ..store.search import Search, numbers
from ..store.skips import Skip
from ..store.urls import Url
from .admission import Admission
from .blocklist import Blocklist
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
                    store.skips.add([Skip.of(url, verdict)])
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


def try_seeds_again(store: Store, admission: Admission) -> Iterator[None]:
    """After a crawl that got nothing, what turned it away may have been put right."""
    for refused in store.records.refused(_BATCH):
        with store.transaction():
            for url in refused:
                admission.requeue(url)
        yield
    for skips in store.skips.batches(_BATCH, Reason.ROBOTS):
        with store.transaction():
            for skip in skips:
                admission.requeue(store.urls.get(skip.id or 0))
        yield


def skip_known(store: Store) -> Iterator[None]:
    """Take the URLs that the user has out of the queue. Large batches, since each scans the whole list."""
    after = (0, 0, 0)
    while batch := store.queue.after(after, 20 * _BATCH):
        after = batch[-1][0]
        queued = numbers(pack(url.fingerprint for _, url in batch))
        search = Search(queued)
        for packed in store.known.fingerprints():
            search.scan(packed, 1)
        had = [it for it in compress(batch, search.marks(queued)) if may_be_known(it[1].kind, it[1].depth)]
        with store.transaction():
            store.queue.remove([place for place, _ in had])
            store.skips.add(Skip.of(url, KNOWN) for _, url in had)
        yield


def lift_blocks(store: Store, admission: Admission, blocklist: Blocklist) -> Iterator[None]:
    """Queue again the URLs of hosts that are no longer blocked."""
    lift = blocklist.last_lift
    if lift == store.meta.get("last_lift", 0):
        return
    for skips in store.skips.batches(_BATCH, Reason.BLOCKED):
        with store.transaction():
            for skip in skips:
                if skip.id is not None and not blocklist.covering(urls.origin(skip.url).host):
                    admission.requeue(store.urls.get(skip.id))
        yield
    with store.transaction():
        store.meta.set(last_lift=lift)
