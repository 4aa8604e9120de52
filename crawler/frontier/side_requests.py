"""Side requests that their caller awaits, such as for what a page loads. Each keeps its host's rate."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Protocol
from weakref import WeakValueDictionary

from ..core import politeness
from ..core.model import Entry, Kind, Lease, Request, Response, SkipReason
from ..core.protocols import Fetcher
from ..core.results import Outcome
from ..core.settings import Settings
from .decide import may_be_sent_again, next_try, private

CACHE_BYTES = 64 << 20
_ENTRY_BYTES = 2000
_MAX_FAILING = 10_000

Key = tuple[str, bool, bool]


class Slots(Protocol):
    """What side requests ask of a frontier. None of it needs a --concurrency slot."""

    @property
    def is_stopping(self) -> bool: ...

    async def slot(self, url: str) -> Lease | SkipReason:
        """Wait until a page's resource may be requested."""

    async def prerequisite(self) -> Lease:
        """Wait for a request that some slot depends on, such as for robots.txt. Slots come only meanwhile."""

    def sent(self, lease: Lease) -> None: ...

    def complete(self, lease: Lease, outcome: Outcome) -> None: ...

    def release(self, lease: Lease) -> None: ...


Sending = Callable[[], AbstractContextManager[None]]
"""Entered while a request is with its host, as against waiting for its slot."""


class RecentResponses:
    """As many as fit in `CACHE_BYTES`."""

    def __init__(self) -> None:
        self._responses: OrderedDict[Key, Response] = OrderedDict()
        self._bytes = 0

    def get(self, key: Key) -> Response | None:
        if (response := self._responses.get(key)) is not None:
            self._responses.move_to_end(key)
        return response

    def pop(self, key: Key) -> Response | None:
        if (response := self._responses.pop(key, None)) is not None:
            self._bytes -= _size(key, response)
        return response

    def add(self, key: Key, response: Response) -> None:
        self.pop(key)
        self._responses[key] = response
        self._bytes += _size(key, response)
        while self._bytes > CACHE_BYTES:
            self.pop(next(iter(self._responses)))


class SideRequests:
    def __init__(self, settings: Settings, slots: Slots, fetcher: Fetcher) -> None:
        self._settings, self._slots, self._fetcher = settings, slots, fetcher
        self._cache = RecentResponses()
        self._locks: WeakValueDictionary[Key, asyncio.Lock] = WeakValueDictionary()
        self._failing: set[str] = set()
        """URLs that have used up their retries. Later pages try each of them once."""

    async def fetch_prerequisites(self) -> None:
        """Until cancelled."""
        async with asyncio.TaskGroup() as tasks:
            while True:
                tasks.create_task(self._send(await self._slots.prerequisite()))

    async def check(self, urls: Iterable[str]) -> list[Response | SkipReason]:
        """Whether these URLs answer. This is for when no crawl is running."""
        room = asyncio.Semaphore(self._settings.concurrency)

        async def ask(request: Request) -> Response | SkipReason:
            async with room:
                return await self.fetch(request, Lease(0, request, trusted=True, secrets=True), nullcontext)

        serving = asyncio.create_task(self.fetch_prerequisites())
        try:
            return await asyncio.gather(*(ask(Request(url, Kind.CHECK)) for url in urls))
        finally:
            serving.cancel()

    def cached(self, url: str, page: Lease) -> Response | None:
        return self._cache.get(key_of(url, page))

    async def fetch_shared(self, request: Request, page: Lease, sending: Sending) -> Response | SkipReason:
        """A file that many pages need. One of them fetches it, and the others wait for that."""
        key = key_of(request.url, page)
        async with self._locks.setdefault(key, asyncio.Lock()):
            if (known := self.cached(request.url, page)) is not None:
                return known
            response = await self.fetch(request, page, sending)
            if isinstance(response, Response) and _may_be_kept(response):
                self._cache.add(key, response._replace(body=b"") if response.truncated else response)
            return response

    async def fetch(self, request: Request, page: Lease, sending: Sending) -> Response | SkipReason:
        entry = Entry(request, failures=self._settings.retries if request.url in self._failing else 0)
        while isinstance(lease := await self._slots.slot(request.url), Lease):
            # Another site's page must not reach further than it could be reached itself.
            trusted, secrets = lease.trusted and page.trusted, lease.secrets and page.secrets
            try:
                with sending():
                    response = await self._send(
                        lease._replace(request=request, trusted=trusted, secrets=secrets)
                    )
            except asyncio.CancelledError:
                self._slots.release(lease)
                raise
            if response.private:
                return private(response.address)
            if (retry := next_try(entry, response, False, 0.0, self._settings)) is None:
                self._note(
                    request.url, politeness.may_pass(response) and may_be_sent_again(request, response)
                )
                return response
            if retry.is_failure:
                entry.failures += 1
                await asyncio.sleep(retry.at)
            else:
                entry.resent |= response.stale
        return lease

    async def _send(self, lease: Lease) -> Response:
        response = await self._fetcher.fetch(lease, partial(self._slots.sent, lease))
        self._slots.complete(lease, Outcome(response))
        self._fetcher.free(lease)
        return response._replace(capture=None)

    def _note(self, url: str, is_failing: bool) -> None:
        if len(self._failing) >= _MAX_FAILING:
            self._failing.clear()
        (self._failing.add if is_failing else self._failing.discard)(url)


def key_of(url: str, page: Lease) -> Key:
    return url, page.trusted, page.secrets


def _size(key: Key, response: Response) -> int:
    return _ENTRY_BYTES + len(key[0]) + len(response.body) + sum(map(len, response.headers.values()))


def _may_be_kept(response: Response) -> bool:
    """A redirect that is not permanent may lead to a login page."""
    is_lasting = response.status in (200, 301, 308, 404, 410) and not response.error
    return is_lasting and "no-store" not in response.headers.get("cache-control", "").lower()
