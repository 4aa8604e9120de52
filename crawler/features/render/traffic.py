"""The requests of one page while it is rendered: answering them, counting them, and knowing when they end.

Invariant: no request of the page is waiting for a slot, or with a host, after `close`.
"""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Protocol

from ...core import headers, politeness, urls
from ...core.actions import ActionError
from ...core.model import Error, Format, Kind, Lease, Request, Response, SkipReason
from ...core.waiting import wait_for_event
from ...frontier.side_requests import Sending
from . import RenderSettings, exchange
from .cdp import BrowserGoneError, CommandError, Connection, Message
from .cookies import TabCookies
from .exchange import Use
from .snapshots import Missing

MAX_REQUESTS = 200
MAX_MEDIA = 1000
MAX_FETCHED_BYTES = 64 << 20
# The browser never reports the end of some requests, such as a worker's, or one whose body nobody reads.
_UNREPORTED = 1.0
_CACHED_BY_THE_TAB = ("Script", "Stylesheet", "Image", "Font", "Media")


class Resources(Protocol):
    """What sends a page's requests. See `SideRequests`."""

    def cached(self, url: str, page: Lease) -> Response | None: ...

    async def fetch(self, request: Request, page: Lease, sending: Sending) -> Response | SkipReason: ...

    async def fetch_shared(
        self, request: Request, page: Lease, sending: Sending
    ) -> Response | SkipReason: ...


class Traffic:
    def __init__(
        self,
        page: Lease,
        settings: RenderSettings,
        resources: Resources,
        connection: Connection,
        cookies: TabCookies,
    ) -> None:
        self.page, self._settings, self._resources = page, settings, resources
        self._connection, self._cookies = connection, cookies
        self._users_headers = {name.lower() for name, _ in settings.headers} if page.secrets else set()
        self._is_signed_in = page.secrets and settings.has_credentials
        self._tasks: dict[asyncio.Task[None], Request] = {}
        self._failure: BaseException | None = None
        self._loading: dict[str, float] = {}
        """What the page has asked for and not yet got, by the browser's account, and until when to wait."""
        self._changed = asyncio.Event()
        self._streams: set[tuple[str, bytes]] = set()
        """The URL and the body of each request that was answered with an endless event stream."""
        self._sending = self._requests = self._media = 0
        self.begun = 0
        self.active_at = time.monotonic()
        self.missing: list[Missing] = []
        self.sends_forms = self.is_overfull = False
        self._fetched: dict[int, list[Any]] = {}
        """By the order in which they were asked for."""
        self._fetched_bytes = 0
        self._domain = urls.domain(urls.origin(page.request.url).host)
        self._asked: dict[str, str] = {}
        """By URL, the method of each request, also of those that the tab's own cache has answered."""

    @property
    def asked(self) -> list[tuple[str, str]]:
        """The URL and the method of all that the page wanted."""
        return list(self._asked.items())

    @property
    def fetched(self) -> list[Any]:
        return [self._fetched[number] for number in sorted(self._fetched)]

    @property
    def is_waiting_for_slot(self) -> bool:
        return bool(self._tasks) and not self._sending

    @property
    def is_spent(self) -> bool:
        """The page wants more requests than it may make, and those that it has made are answered."""
        return self._requests > MAX_REQUESTS and not self._tasks

    @property
    def is_idle(self) -> bool:
        now = time.monotonic()
        return not self._tasks and all(until <= now for until in self._loading.values())

    def is_own(self, url: str) -> bool:
        return urls.domain(urls.origin(url).host) == self._domain

    def renew(self) -> None:
        """Each action may make as many requests as the page's load. Those that were over stay unanswered."""
        self._requests = 0

    def move_to(self, url: str) -> None:
        """Another site's page gets none of this one's permissions."""
        page = self.page._replace(request=self.page.request._replace(url=url))
        is_foreign = not self.is_own(url) and page.request.kind != Kind.LOGIN
        self.page = page._replace(trusted=False, secrets=False) if is_foreign else page

    def request_of(self, navigation: Message) -> Request:
        if request := exchange.request_of(navigation, self._users_headers):
            return request
        raise ActionError("it led to a request that cannot be sent, such as one with a file")

    async def fetch_document(self, request: Request) -> Response:
        """Raises ActionError. A form's fields may be in the query, and a login's in the path too."""
        response = await self._resources.fetch(request, self.page, self._with_host)
        is_login = self.page.request.kind == Kind.LOGIN
        place = urls.origin(request.url).url if is_login else request.url.partition("?")[0][:200]
        if missing := _missing(place, response, self._is_signed_in):
            raise ActionError(f"it led to {place}, which could not be had: {missing.cause}")
        assert isinstance(response, Response)
        self.active_at = time.monotonic()
        return response

    async def idle(self) -> None:
        while not self.is_idle:
            self._changed.clear()
            await wait_for_event(self._changed, 0.1)
        self._loading.clear()

    def on_loading(self, event: str, details: Message) -> None:
        """Takes the tab's Network events. They arrive in order with the results of its scripts."""
        if event == "Network.requestWillBeSent" and details["request"]["url"].startswith("http"):
            self._loading[details["requestId"]] = time.monotonic() + _UNREPORTED
            self.begun += 1
            if details.get("type") in _CACHED_BY_THE_TAB:
                self._note(details["request"]["url"], "GET")
        elif event in ("Network.loadingFinished", "Network.loadingFailed"):
            self._loading.pop(details["requestId"], None)
            self._changed.set()

    def on_request(self, paused: Message) -> None:
        use = exchange.use_of(paused, self.sends_forms)
        if use is Use.PREFLIGHT:
            self._fulfil(paused, exchange.preflight(paused))
            return
        is_wanted = use is not None and (use is not Use.MEDIA or self._settings.loads_images)
        if not use or not is_wanted or not (request := exchange.request_of(paused, self._users_headers)):
            self._refuse(paused)
            return
        self._note(request.url, request.method)
        if (request.url, request.body) in self._streams:
            return  # The page is reconnecting. To leave it waiting is as if there were no more news.
        if use is not Use.DATA and (cached := self._whole_in_cache(request.url)):
            self._fulfil(paused, exchange.fulfilment(cached, is_shared=True))
        elif use is Use.MEDIA and self._media >= MAX_MEDIA:
            self._refuse(paused)
        else:
            self._media += use is Use.MEDIA
            self._requests += use is not Use.MEDIA
            # One too many is left unanswered, since a refusal would only make a script try again.
            if use is Use.MEDIA or self._requests <= MAX_REQUESTS:
                task = asyncio.create_task(self._serve(paused, request, use, self.begun))
                self._tasks[task] = request
                task.add_done_callback(self._served)
                self.begun += 1

    async def close(self) -> None:
        """Raises what went wrong on our side, such as a full disk."""
        self.missing += [
            Missing(request.url, "it had not come by --timeout", True, True)
            for request in self._tasks.values()
        ]
        for task in self._tasks:
            task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks)
        if self._failure:
            raise self._failure

    async def _serve(self, paused: Message, request: Request, use: Use, number: int) -> None:
        fetch = self._resources.fetch if use is Use.DATA else self._resources.fetch_shared
        with suppress(CommandError, BrowserGoneError):
            await self._cookies.take(self.page)
            response = await fetch(request, self.page, self._with_host)
            if use is not Use.MEDIA and (missing := _missing(request.url, response, self._is_signed_in)):
                self.missing.append(missing)
            if isinstance(response, SkipReason) or response.error or _is_cut(response):
                self._refuse(paused)
                return
            if paused["resourceType"] in exchange.DATA_TYPES and not headers.location(response):
                self._keep(number, request.url, response)
            if response.truncated:
                self._streams.add((request.url, request.body))
            await self._cookies.give(self.page)
            is_shared = use is not Use.DATA and self._whole_in_cache(request.url) is not None
            self._fulfil(paused, exchange.fulfilment(response, is_shared))

    def _keep(self, number: int, url: str, response: Response) -> None:
        self._fetched_bytes += len(response.body)
        self.is_overfull = self._fetched_bytes > MAX_FETCHED_BYTES
        if not self.is_overfull:
            self._fetched[number] = [
                url,
                response.status,
                dict(response.headers),
                response.body.decode("latin-1"),
            ]

    def _note(self, url: str, method: str) -> None:
        if len(self._asked) < MAX_REQUESTS + MAX_MEDIA and len(url) <= urls.MAX_LENGTH:
            self._asked[url] = method

    def _whole_in_cache(self, url: str) -> Response | None:
        cached = self._resources.cached(url, self.page)
        return (
            cached if cached and cached.status == 200 and not (cached.truncated or _is_cut(cached)) else None
        )

    def _served(self, task: asyncio.Task[None]) -> None:
        del self._tasks[task]
        if not task.cancelled():
            self._failure = task.exception() or self._failure
        self.active_at = time.monotonic()
        self._changed.set()

    @contextmanager
    def _with_host(self) -> Iterator[None]:
        self._sending += 1
        try:
            yield
        finally:
            self._sending -= 1

    def _fulfil(self, paused: Message, fulfilment: Message) -> None:
        if (number := paused.get("networkId")) in self._loading:
            self._loading[number] = time.monotonic() + _UNREPORTED
        self._connection.send("Fetch.fulfillRequest", requestId=paused["requestId"], **fulfilment)

    def _refuse(self, paused: Message) -> None:
        refuse(self._connection, paused)


def refuse(connection: Connection, paused: Message) -> None:
    connection.send("Fetch.failRequest", requestId=paused["requestId"], errorReason="Aborted")


def _is_cut(response: Response) -> bool:
    """The start of an event stream is of use to the page."""
    is_too_large = response.format == Format.ARCHIVED
    return is_too_large or (response.truncated and not exchange.is_event_stream(response))


def _missing(url: str, response: Response | SkipReason, is_signed_in: bool) -> Missing | None:
    if isinstance(response, SkipReason):
        return Missing(url, response.detail, response.reason == Error.RESOURCE)
    if response.error:
        return Missing(url, f"{response.error}: {response.detail}", True)
    if _is_cut(response):
        return Missing(url, "it was cut short (see --max-bytes)", False, is_cut=True)
    may_pass = politeness.may_pass(response) or (response.status == 401 and is_signed_in)
    return Missing(url, f"it answered {response.status}", may_pass) if (response.status or 0) >= 400 else None
