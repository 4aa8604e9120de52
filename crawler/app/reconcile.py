"""Bringing the store in line with a run's lists, seeds and settings, before the first request.

Every step works in short transactions and can be cut short: the next run takes it up again.
"""

import asyncio
import logging
from collections.abc import Callable, Iterator

from ..core import messages
from ..core.settings import Settings
from ..frontier import scope
from ..frontier.admission import Admission
from ..frontier.blocklist import Blocklist
from ..frontier.doubts import Verifier
from ..frontier.rescope import Rescope
from ..store.blocklist import BlockedHosts
from ..store.database import Store
from ..store.responses import Responses
from .arguments import Arguments
from .folders import previous_crawl
from .inputs import blocklists, known, seeds

log = logging.getLogger(__name__)

_VERIFY = object()
"""A step yields this when the doubts must be resolved before the next."""


class Reconciler:
    def __init__(
        self,
        arguments: Arguments,
        settings: Settings,
        store: Store,
        admission: Admission,
        blocklist: Blocklist,
        passwords: seeds.Passwords,
        responses: Responses,
    ) -> None:
        self._responses = responses
        self._folder, self._sources = arguments.folder, arguments.sources
        self._settings, self._store = settings, store
        self._admission, self._blocklist, self.passwords = admission, blocklist, dict(passwords)
        self.activity = "preparing the crawl"

    async def run(self, is_stopping: Callable[[], bool]) -> seeds.Passwords:
        """Gives the passwords that the seeds hold."""
        verifier = Verifier(self._store, self._settings, self._admission)
        for step in self._steps():
            if self._admission.seen.is_whole and (step is _VERIFY or verifier.is_due):
                await verifier.verify()
            await asyncio.sleep(0)
            if is_stopping():
                break
        return self.passwords

    def _steps(self) -> Iterator[object]:
        store, settings, scope = self._store, self._settings, self._admission.scope
        rescope = Rescope(store, settings, self._admission)
        got_nothing = store.is_finished() and not (store.has_read_a_page() or store.meta.parts_finished_on)
        yield from self._free_responses()
        yield from self._load_lists()
        self.activity = "loading the filter"
        yield from self._admission.seen.load()
        is_new = not store.urls.last_id()
        yield from self._load_seeds()
        scope.signed_in = settings.has_credentials or bool(self.passwords)
        rules = [
            settings.chosen.get(name, flag.default) for name, flag in settings.flags.items() if flag.judges
        ]
        judged_by = repr([scope.signed_in, store.meta.known, *rules])
        # A function cannot be compared, so with `follow` the rules always count as changed.
        if store.meta.judged_by not in ("", judged_by) or (settings.follow and not is_new):
            self.activity = "judging skipped and queued URLs again"
            with store.transaction():
                store.meta.judged_by, store.meta.prepared = None, False
            yield from rescope.after_new_rules()
            yield _VERIFY
        if settings.retry_failed or got_nothing:
            yield from rescope.retry_failed()
        if got_nothing:
            yield from rescope.try_seeds_again()
        yield from rescope.lift_blocks(self._blocklist)
        with store.transaction():
            store.hosts.end_set_asides()
            store.meta.judged_by, store.meta.prepared = None if settings.follow else judged_by, True

    def _free_responses(self) -> Iterator[object]:
        """Those of the crawls that the folder no longer has."""
        if (others := self._responses.others()) and (gone := set(others) - {previous_crawl(self._folder)}):
            self.activity = "freeing older responses"
            yield from self._responses.free(gone)

    def _load_lists(self) -> Iterator[object]:
        settings = self._settings
        for path in settings.block:
            with BlockedHosts.open(self._folder.blocklist) as hosts:
                if added := hosts.add(blocklists.read_hosts(path, settings.column)):
                    log.info("Blocked %s from %s.", messages.count(added, "more host"), path)
        self._blocklist.update()
        for total in known.load(settings, self._folder, self._store):
            self.activity = f"reading known URLs: {total:,}"
            yield None

    def _load_seeds(self) -> Iterator[object]:
        store, kind = self._store, self._settings.scope
        if store.meta.scope != kind:
            with store.transaction():
                store.sites.add_roots((scope.root(kind, url) for url, _ in store.urls.seeds()), replace=True)
                store.meta.scope = kind
        had, total = store.urls.last_id(), 0
        for batch in seeds.load(self._sources, self._folder, store, self._admission, self._settings):
            self.passwords |= seeds.passwords_in(batch)
            total += len(batch)
            self.activity = f"reading seeds: {total:,}"
            self._admission.seen.save_if_due()
            yield None
        yield None if store.meta.prepared else _VERIFY
        if had and (added := store.urls.last_id() - had):
            log.info("Added %s to the crawl.", messages.count(added, "new seed"))
