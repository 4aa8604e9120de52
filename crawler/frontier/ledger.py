"""What has been settled since the last commit, and the commit itself.

Invariants:
- A record, its links, its doubts, its place in the archive and its URL's leaving the queue are
  committed together or not at all.
- Fewer than 250 finished pages are ever uncommitted.
"""

import time
from collections.abc import Callable
from typing import NamedTuple

from ..archive.warc import Archive
from ..messages import Warnings
from ..model import Error, Facts, Found, Kind, Outcome, Reason, Refusal, Response
from ..policy import formats, headers
from ..settings import Settings
from ..store.database import Store
from ..store.records import Record
from ..store.skips import Skip
from .admission import Admission
from .hosts import Entry, Host
from .queues import Queues

_PAGES_A_COMMIT = 200
_REFUSALS_A_COMMIT = 2000
_BYTES_A_COMMIT = 16 << 20


class Held(NamedTuple):
    host: Host
    entry: Entry
    outcome: Outcome
    at: float


class Ledger:
    def __init__(
        self, store: Store, settings: Settings, queues: Queues, admission: Admission, archive: Archive | None
    ) -> None:
        self._store, self._settings, self._queues = store, settings, queues
        self._admission, self._archive = admission, archive
        self._done: list[tuple[Host, Entry]] = []
        self._records: list[tuple[Record, Facts]] = []
        self._exchanges: list[tuple[str, Response]] = []
        self._refusals: list[tuple[Entry, Refusal]] = []
        self._found: list[Found] = []
        self._requeued: dict[int, tuple[str | None, bytes]] = {}
        self._robots: dict[str, bytes] = {}
        self._bytes = 0
        self._refused_seeds = Warnings("skipped seeds")
        self._bad_sitemaps = Warnings("sitemaps that could not be read whole")
        self.held: list[Held] = []
        """Failures that wait for some host to answer, which shows that the fault was not ours."""

    @property
    def is_empty(self) -> bool:
        return not (self._done or self._found or self._requeued or self._robots)

    @property
    def is_full(self) -> bool:
        return (
            len(self._records) + len(self.held) >= _PAGES_A_COMMIT
            or len(self._refusals) >= _REFUSALS_A_COMMIT
            or self._bytes >= _BYTES_A_COMMIT
        )

    def record(self, host: Host, entry: Entry, outcome: Outcome, redirect: str | None = None) -> None:
        response, facts, _ = outcome
        if facts.is_sitemap:
            entry.kind = Kind.SITEMAP
        if entry.kind == Kind.SITEMAP and not redirect and (fault := _sitemap_fault(outcome)):
            self._bad_sitemaps.warn(f"the sitemap {entry.url} {fault}")
        if redirect or facts.is_sitemap:
            self._queues.refund(host, entry)
        self._done.append((host, entry))
        self._records.append((_record(host, entry, outcome, redirect), facts))
        self._bytes += len(facts.links.urls) + len(facts.content or "")
        if response.wire and entry.kind != Kind.CHECK:
            self._exchanges.append((entry.url, response._replace(body=b"")))
            self._bytes += len(response.wire.body)

    def hold(self, host: Host, entry: Entry, outcome: Outcome) -> None:
        self.held.append(Held(host, entry, outcome, time.monotonic()))

    def release_held(self, chosen: Callable[[Held], bool] = lambda _: True) -> None:
        held, self.held = self.held, []
        for it in held:
            if chosen(it):
                self.record(it.host, it.entry, it.outcome)
            else:
                self.held.append(it)

    def refuse(self, host: Host, entry: Entry, refusal: Refusal) -> None:
        self._queues.refund(host, entry)
        self._done.append((host, entry))
        self._refusals.append((entry, refusal))
        if entry.depth == 0 and entry.kind != Kind.SITEMAP and refusal.reason != Reason.LIMIT:
            self._refused_seeds.warn(f"{entry.url} is skipped: {refusal.detail}")

    def offer(self, host: Host, found: Found) -> None:
        self._found.append(found)
        host.has_news = True

    def requeue(self, url_id: int, url: str | None = None, chain: bytes = b"") -> None:
        """Queue a URL again, perhaps in another spelling, if it has been recorded or refused."""
        self._requeued[url_id] = url, chain

    def keep_robots(self, origin: str, body: bytes) -> None:
        """It is committed with the URLs that it frees and the sitemaps that it names."""
        self._robots[origin] = body
        self._bytes += len(body)

    def commit(self, **meta: object) -> list[Host]:
        """Gives the hosts whose queues have changed."""
        store = self._store
        with store.transaction():
            if self._records:
                store.records.add(self._records, self._settings.links)
            if self._archive:
                self._archive.write(self._exchanges)
            store.queue.remove([(host.id, entry.rank, entry.id) for host, entry in self._done])
            store.skips.add(Skip.of(store.urls.get(entry.id), why) for entry, why in self._refusals)
            for url_id, (spelling, chain) in self._requeued.items():
                url = store.urls.get(url_id)
                if not store.queue.holds(self._admission.place(url)):
                    self._admission.requeue(url._replace(url=spelling or url.url), chain)
            for origin, body in self._robots.items():
                store.sites.save_robots(origin, time.time(), body)
            self._admission.offer(self._found)
            self._queues.save_standings()
            store.meta.set(active_at=time.time(), **meta)
        for host, entry in self._done:
            host.out.discard(entry.id)
            host.has_news = False
        hosts = dict.fromkeys([host for host, _ in self._done] + self._queues.take_growth())
        self._done, self._records, self._exchanges, self._refusals, self._found = [], [], [], [], []
        self._requeued, self._robots, self._bytes = {}, {}, 0
        return list(hosts)


def _record(host: Host, entry: Entry, outcome: Outcome, redirect: str | None) -> Record:
    response, facts, worker = outcome
    return Record(
        entry.id,
        host.id,
        int(entry.kind),
        entry.depth,
        response.status,
        Error.TOO_COMPLEX if facts.failure else response.error,
        facts.failure or response.detail,
        redirect,
        formats.media_type(headers.content_type(response.headers)),
        response.size,
        response.truncated or facts.cut,
        facts.title,
        facts.description,
        facts.canonical,
        facts.language,
        facts.noindex,
        response.digest,
        response.not_modified,
        headers.storable(response.headers, "etag"),
        headers.storable(response.headers, "last-modified"),
        response.started_at or time.time(),
        round(response.elapsed * 1000, 2),
        worker,
    )


def _sitemap_fault(outcome: Outcome) -> str | None:
    response, facts, _ = outcome
    if failure := facts.failure or response.error:
        return f"could not be read: {response.detail or failure}"
    if response.status != 200:
        return f"answered {response.status}"
    if response.truncated or facts.cut:
        return "is malformed or too long, and only its first part was read"
    return None if facts.is_sitemap and facts.links.kinds else "lists no URL"
