"""Bringing the store in line with a run's lists, seeds and settings, before the first request.

Every step works in short transactions and can be cut short: the next run takes it up again.
"""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack

from .. import messages
from ..frontier import revision
from ..frontier.admission import Admission
from ..frontier.blocklist import Blocklist
from ..frontier.doubts import Verifier
from ..frontier.previous import added_late
from ..frontier.robots import RobotsCache
from ..frontier.seen import Seen
from ..inputs import blocklists, known, seeds
from ..policy import scope
from ..settings import FLAGS
from ..store.blocklist import BlockedHosts
from .opening import Opened

log = logging.getLogger(__name__)


class Preparation:
    def __init__(self, opened: Opened, seen: Seen, cleanup: ExitStack) -> None:
        self._plan, self._settings, self._store = opened.plan, opened.settings, opened.store
        self._seen = seen
        self.admission = Admission(self._store, self._settings, self._seen)
        self.blocklist = Blocklist(self._plan.folder.blocklist, cleanup)
        self._must_verify = False
        self.activity = "preparing the crawl"

    async def run(self, is_stopping: Callable[[], bool]) -> None:
        verifier = Verifier(self._store, self._settings, self.admission)
        for _ in self._steps():
            if self._seen.is_whole and (self._must_verify or verifier.is_due):
                self._must_verify = False
                await verifier.verify(open_level=-1)
            self._store.queue.growth.clear()  # The frontier begins by looking at every host.
            await asyncio.sleep(0)
            if is_stopping():
                return

    def _steps(self) -> Iterator[object]:
        store, settings = self._store, self._settings
        got_nothing = store.is_finished() and not any(200 <= it < 300 for it in store.counts("status"))
        if late := added_late(store, settings):
            log.warning("some pages were fetched without %s: --refresh fetches them again", " or ".join(late))
        yield from self._load_lists()
        self.activity = "loading the filter"
        yield from self._seen.load()
        is_new = not store.urls.last_id()
        yield from self._load_seeds()
        self.admission.scope.signed_in = settings.has_credentials or bool(self._plan.passwords)
        rules = [getattr(settings, name) for name, flag in FLAGS.items() if flag.judges]
        judged_by = repr([self.admission.scope.signed_in, store.meta.get("known", {}), *rules])
        # A crawl that has judged nothing yet has no such entry. A function cannot be compared.
        if store.meta.get("judged_by", judged_by) != judged_by or (settings.follow and not is_new):
            yield from self._revise()
        if got_nothing:
            yield from revision.try_seeds_again(store, self.admission)
        if settings.retry_failed or got_nothing:
            yield from revision.retry_failed(store, self.admission)
        yield from revision.lift_blocks(store, self.admission, self.blocklist)
        with store.transaction():
            store.hosts.recall_all()
            store.meta.set(judged_by=None if settings.follow else judged_by, prepared=True)

    def _load_lists(self) -> Iterator[object]:
        for path in self._settings.block:
            with BlockedHosts.open(self._plan.folder.blocklist) as hosts:
                if added := hosts.add(blocklists.read_hosts(path)):
                    log.info("Blocked %s from %s.", messages.count(added, "more host"), path)
        self.blocklist.update()
        for total in known.load(self._settings.known, self._plan.folder, self._store):
            self.activity = f"reading known URLs: {total:,}"
            yield None

    def _load_seeds(self) -> Iterator[object]:
        store, kind = self._store, self._settings.scope
        if store.meta.get("scope") != kind:
            with store.transaction():
                store.sites.add_roots((scope.root(kind, url) for url in store.urls.seeds()), replace=True)
                store.meta.set(scope=kind)
        had = store.urls.last_id()
        loader = seeds.Loader(self._plan.folder, store, self.admission, self._plan.passwords)
        for total in loader.load(self._plan.sources):
            self.activity = f"reading seeds: {total:,}"
            self._seen.save_if_due()
            yield None
        self._must_verify = not store.meta.get("prepared")
        yield None
        if had and (added := store.urls.last_id() - had):
            log.info("Added %s to the crawl.", messages.count(added, "new seed"))

    def _revise(self) -> Iterator[object]:
        store, admission = self._store, self.admission
        self.activity = "judging skipped and queued URLs again"
        with store.transaction():
            store.meta.set(judged_by=None, prepared=False)
        yield from revision.rejudge_skips(store, admission)
        yield from revision.rejudge_queue(store, admission)
        yield from revision.rejudge_checks(store, admission)
        if self._settings.sitemaps:
            yield from revision.offer_sitemaps(store, admission, RobotsCache(store, self._settings))
        if self._settings.known:
            yield from revision.skip_known(store)
        self._must_verify = True
        yield None
