"""Judging earlier decisions again, when the settings or the lists have changed.

Each method works in short transactions and yields after each. Stopped at any point, it can be
run again from the start.
"""

from collections.abc import Iterator
from itertools import compress

from ..core import requests, urls
from ..core.model import PAGE_KINDS, Error, Kind, Reason, SkipReason, pack
from ..core.settings import Settings
from ..store import records
from ..store.database import Store
from ..store.logins import drop_items_of_forms, forms_in_place, redirects_to_login
from ..store.search import Search, numbers
from ..store.skips import Skip
from ..store.urls import Url
from .admission import Admission
from .blocklist import Blocklist
from .robots import sitemap_beside, sitemaps_of, stored_rules
from .routes import may_be_a_feed, stored_links
from .scope import KNOWN, may_be_known
from .stripping import strip_parameters

_BATCH = 5000
_PAGES_WITH_LINKS = 200


class Rescope:
    def __init__(self, store: Store, settings: Settings, admission: Admission) -> None:
        self._store, self._settings, self._admission = store, settings, admission
        self._judge = admission.scope.check_again

    def after_new_rules(self) -> Iterator[None]:
        settings = self._settings
        yield from self._move_prefixes()
        yield from self._rejudge_queue()
        yield from self._rejudge_skips()
        yield from self._rejudge_checks()
        # A skip keeps only one route. Another can be the better one now if routes differ in depth
        # or in kind, or if only some of them start at a new page.
        has_held_links = any(gate.has_held_links() for gate in self._admission.gates)
        if settings.depth is not None or settings.assets or has_held_links:
            yield from self._offer_links_again()
        if settings.sitemaps:
            yield from self._offer_sitemaps()
        if settings.sitemaps and not settings.needs.chosen_links:
            yield from self._read_feeds()
        if settings.known:
            yield from self._skip_known()
        if settings.strip_param:
            yield from strip_parameters(self._store, settings, self._admission)
        with self._store.transaction():
            self._admission.conclude()

    def after_scope_has_grown(self) -> Iterator[None]:
        yield from self._rejudge_skips(Reason.SCOPE)
        yield from self._rejudge_checks()
        with self._store.transaction():
            self._store.meta.scope_has_grown = False

    def retry_failed(self) -> Iterator[None]:
        """If the last such round was cut short, this carries on with it: what it has retried stays."""
        store = self._store
        if not store.queue.has_retried():
            with store.transaction():
                store.meta.retried_up_to = store.records.last_sequence()
        denied = records.HIDDEN if self._admission.scope.signed_in else "false"
        condition = f"({records.FAILED} OR {records.CUT} OR {denied})"
        for failed in store.records.batches(condition, _BATCH, store.meta.retried_up_to):
            with store.transaction():
                for url, record in failed:
                    if not records.was_accepted(url, record) and self._may_resend(url, record):
                        self._retry(url)
            yield
        if self._admission.scope.signed_in:
            up_to = store.meta.retried_up_to
            sent_away = [*redirects_to_login(store, up_to), *forms_in_place(store, up_to)]
            with store.transaction():
                drop_items_of_forms(store, sent_away)
                for url_id in sent_away:
                    self._retry(store.urls.get(url_id))

    def _may_resend(self, url: Url, record: records.Record) -> bool:
        """Only the user may ask for a POST that the server may have seen."""
        is_unsent = record.error in (Error.DNS, Error.TLS, Error.ROBOTS_UNREACHABLE)
        return self._settings.retry_failed or is_unsent or requests.is_repeatable(url.as_request())

    def _retry(self, url: Url) -> None:
        self._admission.requeue(url)
        self._store.queue.mark_retried(self._admission.place(url))

    def try_seeds_again(self) -> Iterator[None]:
        """After a crawl that got nothing, what turned it away may have been put right."""
        for denied in self._store.records.batches(records.DENIED, _BATCH):
            with self._store.transaction():
                for url, record in denied:
                    if not records.was_accepted(url, record):
                        self._retry(url)
            yield
        yield from self._rejudge_skips(Reason.ROBOTS)

    def lift_blocks(self, blocklist: Blocklist) -> Iterator[None]:
        """Queue again the URLs of hosts that are no longer blocked."""
        store, lift = self._store, blocklist.last_lift
        if lift == store.meta.last_lift:
            return
        for skips in store.skips.batches(_BATCH, Reason.BLOCKED):
            with store.transaction():
                for skip in skips:
                    if skip.id is not None and not blocklist.covering(urls.origin(skip.url).host):
                        self._admission.requeue(store.urls.get(skip.id))
            yield
        with store.transaction():
            store.meta.last_lift = lift

    def _move_prefixes(self) -> Iterator[None]:
        for moved in self._store.records.batches(records.MOVED_SEEDS, _BATCH):
            with self._store.transaction():
                for url, record in moved:
                    skip = self._store.skips.get(urls.fingerprint(record.redirect or ""))
                    if not (skip and skip.kind == Kind.INVALID):
                        self._admission.move_prefix(url.id, record.redirect or "")
            yield

    def _rejudge_skips(self, reason: str | None = None) -> Iterator[None]:
        """A URL that was refused at its turn is simply queued again, and checked when that comes round."""
        store, admission = self._store, self._admission
        for skips in store.skips.batches(_BATCH, reason):
            restated, freed = [], []
            with store.transaction():
                for skip in skips:
                    verdict = self._judge(skip.url, skip.kind, skip.depth)
                    if isinstance(verdict, SkipReason):
                        if verdict != (skip.reason, skip.detail):
                            restated.append(skip._replace(reason=verdict.reason, detail=verdict.detail))
                    elif skip.id is None:
                        freed.append(skip)
                    else:
                        admission.requeue(store.urls.get(skip.id)._replace(kind=int(verdict)))
                store.skips.restate(restated)
                store.skips.remove(skip.fingerprint for skip in freed)
                admission.offer(skip.as_found() for skip in freed)
            yield

    def _rejudge_queue(self) -> Iterator[None]:
        store, admission = self._store, self._admission
        for batch in store.queue.batches(_BATCH):
            with store.transaction():
                for place, url in batch:
                    if (verdict := self._judge(url.url, url.kind, url.depth)) == url.kind:
                        if (new_place := admission.place(url)) != place:  # --depth has come or gone.
                            store.queue.move(place, new_place)
                        continue
                    admission.dequeue(place)
                    if isinstance(verdict, SkipReason):
                        store.skips.add([Skip.of(url, verdict)])
                    else:
                        admission.requeue(url._replace(kind=int(verdict)))
            yield

    def _rejudge_checks(self) -> Iterator[None]:
        """A link that was only checked is crawled once it is in scope."""
        for checked in self._store.records.batches(records.CHECKED, _BATCH):
            with self._store.transaction():
                for url, _ in checked:
                    if url.kind != Kind.ASSET and self._judge(url.url, Kind.PAGE, url.depth) == Kind.PAGE:
                        self._admission.requeue(
                            url._replace(kind=Kind.PAGE) if url.kind == Kind.CHECK else url
                        )
            yield

    def _offer_links_again(self) -> Iterator[None]:
        store = self._store
        for batch in store.records.batches(records.ANSWERED, _PAGES_WITH_LINKS):
            with store.transaction():
                offered = (stored_links(store, url, record) for url, record in batch)
                self._admission.doubt([outlinks for outlinks in offered if outlinks.links.kinds])
            yield

    def _offer_sitemaps(self) -> Iterator[None]:
        """For sites whose pages are all done, where no request would bring up robots.txt again."""
        store, admission = self._store, self._admission
        with store.transaction():
            for origin in filter(admission.scope.covers, store.sites.origins_with_robots()):
                admission.offer([sitemaps_of(origin, stored_rules(store, self._settings, origin))])
        for batch in store.records.batches(records.ANSWERED, _BATCH):  # --ignore-robots has stored none.
            origins = filter(admission.scope.covers, {urls.origin(url.url).url: None for url, _ in batch})
            with store.transaction():
                admission.offer(sitemaps_of(each, None) for each in origins if not store.sites.robots(each))
                admission.offer(
                    sitemap_beside(self._settings.base_url or url.url)
                    for url, record in batch
                    if not (record.depth or record.redirect) and record.kind in PAGE_KINDS
                )
            yield

    def _read_feeds(self) -> Iterator[None]:
        """Without --sitemaps, a link to a sitemap or a feed was fetched but not read."""
        store = self._store
        last = max((end for run, end in store.run_ends() if not run["kept"]["sitemaps"]), default=0)
        for pages in store.records.batches(records.LINKED_PAGES, _BATCH, last):
            with store.transaction():
                for url, record in pages:
                    if may_be_a_feed(record) and self._judge(url.url, url.kind, url.depth) == url.kind:
                        self._admission.requeue(url)
            yield

    def _skip_known(self) -> Iterator[None]:
        """Take known URLs out of the queue. The batches are large, since each scans the whole list."""
        store = self._store
        for batch in store.queue.batches(20 * _BATCH):
            queued = numbers(pack(url.fingerprint for _, url in batch))
            search = Search(queued)
            for packed in store.known.fingerprints():
                search.scan(packed, 1)
            listed = compress(batch, search.marks(queued))
            had = [(place, url) for place, url in listed if may_be_known(url.kind, url.depth)]
            with store.transaction():
                store.queue.remove([place for place, _ in had])
                store.skips.add(Skip.of(url, KNOWN) for _, url in had)
            yield
