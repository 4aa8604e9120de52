"""What has been completed since the last commit, and the commit itself.

Invariants:
- A record, its links, its doubts, what the writers keep of it and its URL's leaving the queue are
  committed together or not at all. Its response is committed just before.
- Fewer than 250 finished pages are ever uncommitted.
"""

import time
from collections.abc import Sequence

from ..core.messages import Warnings
from ..core.model import Capture, Entry, Kind, Outlinks, Reason, Request, Response, SkipReason
from ..core.results import Outcome
from ..core.settings import Settings
from ..store.database import Store
from ..store.queue import HELD, Place
from ..store.records import Completed
from ..store.skips import Skip
from .admission import Admission
from .cache import Cache
from .host import Host
from .seams import Writer
from .sitemap_budget import SitemapBudget

_MAX_RECORDS = 200
_MAX_SKIPS = 2000
_MAX_BYTES = 16 << 20


class Batch:
    def __init__(
        self, store: Store, settings: Settings, admission: Admission, writers: Sequence[Writer], cache: Cache
    ) -> None:
        self._cache = cache
        self._store, self._settings, self._admission, self._writers = store, settings, admission, writers
        self.budget = SitemapBudget(store, settings, admission.scope)
        self._skipped_seeds = Warnings("skipped seeds")
        self._clear()

    def _clear(self) -> None:
        self._done: list[tuple[Host, Entry]] = []
        self._records: list[Completed] = []
        self._captures: list[Capture] = []
        self._skips: list[tuple[Entry, SkipReason]] = []
        self._found: list[Outlinks] = []
        self._requeued: dict[int, tuple[str | None, bytes]] = {}
        self._deferred: list[Place] = []
        self._held: list[tuple[Host, Entry]] = []
        self._bytes, self.is_full = 0, False
        self.robots: dict[str, bytes] = {}

    @property
    def is_empty(self) -> bool:
        waiting = self._done, self._found, self._requeued, self._deferred, self._captures, self.robots
        return not (any(waiting) or self._held or self._bytes)

    def _grew(self, size: int = 0) -> None:
        self._bytes += size
        unsent = len(self._skips) + len(self._held)
        self.is_full = len(self._records) >= _MAX_RECORDS or unsent >= _MAX_SKIPS or self._bytes >= _MAX_BYTES

    def record(
        self, host: Host, entry: Entry, outcome: Outcome, kind: int | None = None, redirect: str | None = None
    ) -> None:
        """`kind` is what the URL has turned out to be, if that is not what it was requested as."""
        response, parsed = outcome.response._replace(body=b""), outcome.parsed
        if redirect or kind is not None:
            host.queue.refund(entry)
        self.keep_capture(response)
        self._bytes += self._cache.add(entry.request, response)
        outcome = Outcome(response, parsed, outcome.worker)
        self._records.append(
            Completed(host.id, entry, entry.request.kind if kind is None else kind, outcome, redirect)
        )
        self._done.append((host, entry))
        if parsed.items or parsed.requests:
            self._bytes += sum(map(len, parsed.items)) + sum(len(request) for _, request in parsed.requests)
        if parsed.results:
            self._bytes += sum(len(value) for value in parsed.results.values() if isinstance(value, str))
        self._grew(len(parsed.links.urls))

    def keep_capture(self, response: Response) -> None:
        if capture := response.capture:
            self._captures.append(capture)
            self._grew(capture.size)

    def keep_response(self, request: Request, response: Response) -> None:
        """That of a side request."""
        self._grew(1 + self._cache.add(request, response))

    def hold_back(self, host: Host, entry: Entry) -> None:
        host.queue.refund(entry)
        self._held.append((host, entry))
        self._grew()

    def skip(self, host: Host, entry: Entry, refusal: SkipReason) -> None:
        host.queue.refund(entry)
        self._done.append((host, entry))
        self._skips.append((entry, refusal))
        self._grew()
        request = entry.request
        if request.depth == 0 and request.kind != Kind.SITEMAP and refusal.reason != Reason.LIMIT:
            self._skipped_seeds.warn(f"{request.url} is skipped: {refusal.detail}")

    def offer(self, host: Host, found: Outlinks) -> None:
        self._found.append(found)
        host.queue.found_links()

    def requeue(self, url_id: int, url: str | None = None, chain: bytes = b"") -> None:
        """Queue a URL again, perhaps in another spelling, if it has been recorded or skipped."""
        self._requeued[url_id] = url, chain
        self._cache.remove(self._store.urls.get(url_id).fingerprint)

    def defer(self, host: Host, entry: Entry) -> None:
        self._deferred.append(_place(host, entry))

    def keep_robots(self, origin: str, body: bytes) -> None:
        """It is committed with the URLs that it frees and the sitemaps that it names."""
        self.robots[origin] = body
        self._grew(len(body))

    def commit(self, seconds: float) -> None:
        """`seconds` is how long the crawl has run in all."""
        store, admission = self._store, self._admission
        with store.transaction():
            self._cache.commit()
            records = ((completed.record(), completed.outcome.parsed) for completed in self._records)
            store.records.add(records, self._settings.links)
            self.budget.commit(self._records)
            for writer in self._writers:
                writer.write(self._captures)
            store.queue.remove([_place(host, entry) for host, entry in self._done])
            for host, entry in self._held:
                store.queue.move(_place(host, entry), (host.id, entry.level + HELD, entry.priority, entry.id))
            store.queue.mark_deferred(self._deferred)
            store.skips.add(Skip.of(store.urls.get(entry.id), why) for entry, why in self._skips)
            for url_id, (spelling, chain) in self._requeued.items():
                if not admission.find(url := store.urls.get(url_id)):
                    admission.requeue(url._replace(url=spelling or url.url), chain)
            for origin, body in self.robots.items():
                store.sites.save_robots(origin, time.time(), body)
            for gate in admission.gates:
                gate.learn(self._records)
            admission.offer(self._found)
            admission.admit_held({host.id for host, _ in self._done})
            admission.hosts.save()
            store.meta.active_at, store.meta.seconds = time.time(), seconds
        for writer in self._writers:
            writer.committed()
        for host, entry in (*self._done, *self._held):
            host.queue.committed(entry)
        self._clear()


def _place(host: Host, entry: Entry) -> Place:
    return host.id, entry.level, entry.priority, entry.id
