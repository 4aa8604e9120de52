"""In an archive or a mirror, the browser and the crawl both want each asset. The site is asked only once."""

import asyncio
from collections.abc import Callable
from weakref import WeakValueDictionary

from ...core import politeness
from ...core.model import Format, Kind, Lease, Original, Request, Response
from ...core.protocols import Fetcher
from ...core.rereading import reread
from ...core.settings import Settings
from ...fetch.keepers import Captures
from ...frontier.side_requests import Key, RecentResponses, key_of

_SHARED_KINDS = (Kind.PAGE, Kind.ASSET, Kind.RESOURCE)
_MEDIA = ("image/", "audio/", "video/")


class FetchingOnce:
    """It remembers the recent ones in memory. What it gives a second time has been kept already."""

    def __init__(self, settings: Settings, fetcher: Fetcher) -> None:
        self._settings, self._fetcher, self.free = settings, fetcher, fetcher.free
        self._for_browser, self._for_crawl = RecentResponses(), RecentResponses()
        self._locks: WeakValueDictionary[Key, asyncio.Lock] = WeakValueDictionary()

    async def fetch(self, lease: Lease, on_sent: Callable[[], None]) -> Response:
        is_shared = lease.request.method == "GET" and lease.request.kind in _SHARED_KINDS
        response = await (self._once if is_shared else self._fetcher.fetch)(lease, on_sent)
        return response._replace(body=b"") if response.format == Format.ARCHIVED else response

    async def _once(self, lease: Lease, on_sent: Callable[[], None]) -> Response:
        request = lease.request
        async with self._locks.setdefault(key := key_of(request.url, lease), asyncio.Lock()):
            if known := self._known(key, lease):
                return known._replace(capture=Captures())
            response = await self._fetcher.fetch(lease, on_sent)
            if response.status and not (response.truncated or politeness.may_pass(response)):
                self._remember(key, request, response._replace(capture=None))
            return response

    def _known(self, key: Key, lease: Lease) -> Response | None:
        request = lease.request
        if request.kind == Kind.RESOURCE:
            return self._for_browser.get(key)
        if request.kind == Kind.PAGE and (request.headers or lease.logs_in):
            return None
        response = self._for_crawl.pop(key)
        if (
            response
            and request.kind == Kind.PAGE
            and response.format != Format.HTML
            and not _is_media(response)
        ):
            return None
        return response and read_as(request, response, self._settings)

    def _remember(self, key: Key, request: Request, response: Response) -> None:
        is_frame = request.headers.get("accept", "").startswith("text/html")
        # Another request for data may be meant to get another answer, and a redirect may set a cookie.
        is_lasting = response.status in (200, 301, 308, 404, 410) and len(response.body) == response.size
        is_file = request.kind == Kind.ASSET or (request.kind == Kind.PAGE and _is_media(response))
        if is_lasting and (is_file or (request.kind == Kind.RESOURCE and is_frame)):
            self._for_browser.add(key, response._replace(format=Format.BYTES))
        if request.kind == Kind.RESOURCE:
            as_asset = read_as(Request(request.url, Kind.ASSET), response, self._settings)
            if as_asset and (is_frame or as_asset.format != Format.HTML):
                self._for_crawl.add(key, as_asset)


def _is_media(response: Response) -> bool:
    """A picture that is shown may be linked to as well. Other data may differ from the page at its URL."""
    return response.headers.get("content-type", "").startswith(_MEDIA)


def read_as(request: Request, response: Response, settings: Settings) -> Response | None:
    """What the response would have been, had it answered that request. None if it lacks the body."""
    read = reread(response._replace(original=Original(response)), request, settings)
    return read and read._replace(original=None)
