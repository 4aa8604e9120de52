"""One host's queue, with its head in memory and its tail on disk, and the limits on what may leave it.

Invariant: pages recorded plus pages under way never exceed --max-pages.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

from ..core.model import EXEMPT_KINDS, PAGE_KINDS, Entry, Lease, Request, SkipReason
from ..core.results import Outcome
from ..core.settings import Settings
from ..store.queue import HELD, Queue

_PROBE_CHOICES = 512


@dataclass(slots=True, eq=False, kw_only=True)
class SideRequest(Entry):
    """A request that leaves no record, such as for robots.txt. It goes before its host's queue."""

    owner: int
    """The host on whose behalf it is made. After a redirect, the request may go to another."""
    on_done: Callable[["SideRequest", Outcome, str | None, float], None] | None = None
    """Gets its last hop, that hop's outcome and redirect, and the time. With None, it is sent only once."""
    may_follow: Callable[[str], bool] = lambda _: False
    redirects_left: int = 0

    def redirected(self, url: str) -> "SideRequest | None":
        """Its next hop, if it is to take that."""
        if not (self.redirects_left and self.may_follow(url)):
            return None
        request = Request(url, self.request.kind)
        return replace(
            self,
            request=request,
            redirects_left=self.redirects_left - 1,
            failures=0,
            resent=False,
            stored=None,
        )


@dataclass(slots=True, eq=False, kw_only=True)
class Resource(Entry):
    """A wait for a lease on what a page loads. Its holder sends the request, and reads the response."""

    lease: asyncio.Future[Lease | SkipReason]


class CrawlLimits:
    """What holds back the whole crawl."""

    def __init__(self, settings: Settings, pages: int) -> None:
        self.max_pages, self.max_pages_per_host = settings.max_pages, settings.max_pages_per_host
        self.pages = pages
        self.level = 0
        """The deepest level that is open."""

    @property
    def is_reached(self) -> bool:
        return self.max_pages is not None and self.pages >= self.max_pages

    def allow(self, entry: Entry) -> bool:
        is_exempt = entry.counted or entry.request.kind in EXEMPT_KINDS
        return entry.level < HELD if is_exempt else entry.level <= self.level and not self.is_reached


class HostQueue:
    """`changed` is called whenever the queue may have something new to give."""

    def __init__(
        self, host: int, pages: int, disk: Queue, limits: CrawlLimits, changed: Callable[[], None]
    ) -> None:
        self._host, self._pages, self._disk, self._limits, self._changed = host, pages, disk, limits, changed
        self._head: deque[Entry] = deque()
        self._has_tail = True
        self._is_full = False
        self.side_requests: list[SideRequest] = []
        self.resources: deque[Resource] = deque()
        self.retries: list[Entry] = []
        """Taken before, and due for another try."""
        self.taken: set[int] = set()
        """The ids that have left the head, but not yet the queue on disk."""
        self.has_uncommitted_links = False

    @property
    def has_head(self) -> bool:
        return bool(self._head)

    def peek(self, head_size: int) -> Entry | None:
        """The first URL that has not been taken, if the limits allow it."""
        if not self._head and self._has_tail:
            size = head_size + 2 * len(self.taken)
            entries = self._disk.entries(self._host, size)
            self._head.extend([entry for entry in entries if entry.id not in self.taken])
            self._has_tail = len(entries) == size
        return self._head[0] if self._head and self._limits.allow(self._head[0]) else None

    def take(self, entry: Entry) -> None:
        if isinstance(entry, SideRequest):
            del self.side_requests[0]
        elif isinstance(entry, Resource):
            self.resources.popleft()
        elif self.retries and self.retries[0] is entry:
            del self.retries[0]
        else:
            self.taken.add(self._head.popleft().id)

    def take_probe(self, number: int) -> Entry | None:
        """Make a URL due that is far from those that have just failed. Each number gives another."""
        last = self._disk.entries(self._host, _PROBE_CHOICES, from_end=True)
        last = [entry for entry in last if entry.id not in self.taken and self._limits.allow(entry)]
        if probe := last[number % len(last)] if last else self.peek(1):
            probe.is_probe = True
            self.taken.add(probe.id)
            self.forget_head()
            self.retry(probe)
        return probe

    def retry(self, entry: Entry) -> None:
        if isinstance(entry, SideRequest):
            self.side_requests.append(entry)
        else:
            self.retries.append(entry)
        self._changed()

    def give_back(self, entry: Entry) -> None:
        """Leave a URL in the queue, as if it had never been taken."""
        self.refund(entry)
        self.taken.discard(entry.id)
        self.forget_head()
        self._changed()

    def drop_side_requests(self) -> list[SideRequest]:
        dropped, self.side_requests = self.side_requests, []
        return dropped

    def found_links(self) -> None:
        self.has_uncommitted_links = True

    def committed(self, entry: Entry) -> None:
        self.taken.discard(entry.id)
        self.has_uncommitted_links = False
        self._changed()

    def grew(self, order: tuple[int, int]) -> None:
        """URLs have been queued on disk, the first of them at this level and priority."""
        self._has_tail = True
        if self._head and order < (self._head[-1].level, self._head[-1].priority):
            self._head.clear()
        self._changed()

    def forget_head(self) -> None:
        self._head.clear()
        self._has_tail = True

    def count(self, entry: Entry) -> None:
        if entry.request.kind in PAGE_KINDS and not entry.counted:
            entry.counted = True
            self._pages += 1
            self._limits.pages += 1

    def refund(self, entry: Entry) -> None:
        if entry.counted:
            entry.counted = False
            self.uncount()

    def uncount(self) -> None:
        self._is_full = False
        self._pages -= 1
        self._limits.pages -= 1

    def has_room_for(self, entry: Entry) -> bool | None:
        """By --max-pages-per-host. None while a page under way may yet prove to be a redirect."""
        limit = self._limits.max_pages_per_host
        if not limit or self._pages < limit or entry.request.kind not in PAGE_KINDS or entry.counted:
            return True
        self._is_full = self._is_full or not self.taken - {entry.id}
        return False if self._is_full else None
