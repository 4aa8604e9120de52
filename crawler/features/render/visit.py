"""One page's time in a tab: opening it, waiting for it, following it where an action leads, and reading it.

Invariants:
- Every wait has a time limit, so a visit ends whatever the page does.
- The tab never leaves its document by itself. Where an action leads is fetched first, and opened from here.
"""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from ...core import formats, headers, urls
from ...core.actions import ActionError
from ...core.model import Kind, Lease, Request, Response
from ...core.waiting import wait_for_event
from ...fetch.cookies.file import Storage
from ...frontier.redirects import MAX_HOPS, follow
from ...parse import decoding
from . import RenderSettings, exchange
from . import tab as tabs
from .cdp import BrowserGoneError, CommandError, Message
from .snapshots import Snapshot
from .tab import Tab
from .traffic import Resources, Traffic

T = TypeVar("T")

PATIENCE = 3.0
"""How long after its last request a page's timers and changes are waited for."""
AFTER_A_STEP = 1.0
"""The least that they are waited for after an action, and the most for a page that has failed to settle."""
_AFTER_LAST_REQUEST = 0.5
_TICK = 0.1
_OPENING = 30.0
_MAX_NAVIGATIONS = 100


class PageError(Exception):
    """The page has hung or crashed its tab."""


class Visit:
    def __init__(self, tab: Tab, page: Lease, settings: RenderSettings, resources: Resources) -> None:
        self.tab, self.settings = tab, settings
        self.traffic = Traffic(page, settings, resources, tab.connection, tab.cookies)
        self.is_settled = True
        self.visited: list[str] = []
        """The documents that actions have led to."""
        self.storage: Storage = {}
        """Of a login's documents."""
        self._document: Message | None = None
        self._navigations: list[str] = []
        self._wanted: Message | None = None
        """The request for the document that an action has led to."""
        self._is_leaving = asyncio.Event()
        self._acting: str | None = None
        """While actions may navigate: the id of the script that tells each new document so."""
        self._contexts: list[Message] = []

    async def during(self, work: Awaitable[T]) -> T:
        """Gives the tab to this page. Raises PageError or BrowserGoneError."""
        tab = self.tab
        tab.pages += 1
        tab.frames, tab.is_usable = {tab.target}, False
        tab.on_request, tab.on_event = self._on_request, self._on_event
        try:
            result = await work
            if self.traffic.page.request.actions:
                await self.prompt(tab.clear_storage())
        except (TimeoutError, CommandError) as error:
            raise self._named(error) from None
        finally:
            tab.on_request = tab.on_event = None
            await self.traffic.close()
        await tab.clear()
        tab.is_usable &= all(url.startswith(f"{tab.origin}/") for url in self.visited)
        return result

    async def open(self, url: str, document: Message) -> None:
        """None of the page has run yet, so this is not its own time."""
        self._document = document
        async with asyncio.timeout(_OPENING):
            await self.tab.cookies.give(self.traffic.page)
            if error := (await self.tab.call("Page.navigate", url=url)).get("errorText"):
                raise PageError(f"the browser could not open it: {error}")

    async def allow_navigation(self, is_allowed: bool) -> None:
        if is_allowed and not self._acting:
            self._acting = await self.tab.add_script("window.__crawler?.act(true)")
        elif self._acting and not is_allowed:
            self.tab.send("Page.removeScriptToEvaluateOnNewDocument", identifier=self._acting)
            self._acting = None
            await self.run("act", False)
        self.traffic.sends_forms = is_allowed

    async def settle(self, least_patience: float = AFTER_A_STEP) -> None:
        """Until the page is quiet. Raises ActionError if it leads to a document that cannot be had."""
        for _ in range(MAX_HOPS):
            limit = self.settings.timeout if self.is_settled else AFTER_A_STEP
            self.is_settled &= await self.within(limit, self._settle(least_patience))
            if not self._wanted:
                return
            await self._follow(self._wanted)
        raise ActionError("the page goes on navigating without end")

    async def until(self, is_true: Callable[[], Awaitable[bool]], limit: float) -> None:
        async def poll() -> None:
            while not (self._wanted or await is_true()):
                await asyncio.sleep(_TICK / 2)

        for _ in range(MAX_HOPS):
            if await is_true() or not await self.within(limit, poll()) or not self._wanted:
                return
            await self.settle()

    async def within(self, left: float, work: Coroutine[Any, Any, object]) -> bool:
        """False if the page's own time is up first. A wait for a host's slot is not its own."""
        task, traffic = asyncio.create_task(work), self.traffic
        try:
            while left > 0 and not task.done() and not self.tab.has_crashed:
                began = time.monotonic()
                await asyncio.wait([task], timeout=_TICK)
                left -= 0 if traffic.is_waiting_for_slot else time.monotonic() - began
                left = min(left, _AFTER_LAST_REQUEST) if traffic.is_spent else left
        finally:
            task.cancel()
            await asyncio.wait([task])
            failure = None if task.cancelled() else task.exception()
        if failure or self.tab.has_crashed:
            raise failure or CommandError()
        return not (task.cancelled() or traffic.is_spent)  # It may be quiet only for want of answers.

    async def run(self, function: str, *arguments: object, **options: Any) -> Any:
        """One of page.js's functions."""
        return await self.prompt(self.tab.evaluate(_calling(function, *arguments), **options))

    async def prompt(self, work: Awaitable[T]) -> T:
        """What needs only the tab. A page that has settled is slow now only if the machine is."""
        async with asyncio.timeout(tabs.UNRESPONSIVE + self.is_settled * self.settings.timeout):
            return await work

    async def frames(self) -> list[tuple[str, int]]:
        """The id and the script context of each frame of the page's own site."""
        self._contexts = []
        if len(self.tab.frames) > 1:
            self.tab.send("Runtime.enable")  # It lists the contexts.
            await self.prompt(self.tab.call("Runtime.disable"))
        return [
            (context["auxData"]["frameId"], context["id"])
            for context in self._contexts
            if context["auxData"].get("isDefault") and context["auxData"]["frameId"] != self.tab.target
            if not context["origin"].startswith("http") or self.traffic.is_own(context["origin"])
        ]

    async def keep_storage(self) -> None:
        if self.traffic.page.request.kind == Kind.LOGIN:
            self.storage |= await self.run("storage")

    async def snapshot(self) -> Snapshot:
        """The page's scripts can tamper with what it reports."""
        reported, traffic = await self.run("snapshot", self.settings.max_bytes), self.traffic
        await self.prompt(self.tab.cookies.take(traffic.page))
        match reported:
            case [str(html), str(url), list(navigations), bool(is_blank)]:
                links = [link for link in navigations[:_MAX_NAVIGATIONS] if isinstance(link, str)]
                seen = traffic.asked, traffic.missing, traffic.fetched, self.visited
                return Snapshot(html, url, links + self._navigations, is_blank, self.is_settled, *seen)
        raise PageError("its scripts broke the functions that read it")

    async def _settle(self, least_patience: float) -> None:
        """No request may have begun while that was being found out."""
        traffic = self.traffic
        while not self._wanted:
            await traffic.idle()
            begun, patience = traffic.begun, PATIENCE - (time.monotonic() - traffic.active_at)
            if await self.tab.evaluate(_calling("settle", 1000 * max(patience, least_patience))):
                await wait_for_event(self._is_leaving, PATIENCE)
                self._is_leaving.clear()
            if traffic.begun == begun and traffic.is_idle:
                return

    async def _follow(self, paused: Message) -> None:
        url, response = await self._fetch_document(paused)
        self._wanted = None
        self._is_leaving.clear()
        content_type = headers.content_type(response.headers)
        if response.status in (204, 205):
            return
        if not formats.is_html(formats.media_type(content_type) or "text/html"):  # A download is a link.
            self._navigations += [url] * (paused["request"]["method"] == "GET")
            return
        self.visited += [paused["request"]["url"], url]
        rows = await self.run("save")
        await self.keep_storage()
        await self.prompt(self.tab.cookies.take(self.traffic.page))
        await self.tab.clear()
        self.tab.is_usable, self._wanted = False, None
        self.traffic.move_to(url)
        await self.open(url, exchange.document(response, decoding.html_text(content_type, response.body)[0]))
        if rows:
            await self.run("load", rows)

    async def _fetch_document(self, paused: Message) -> tuple[str, Response]:
        """With the URL at which its redirects end."""
        fragment = paused["request"].get("urlFragment", "")

        async def send(request: Request) -> Response:
            nonlocal fragment
            response = await self.traffic.fetch_document(request)
            _, mark, own = (headers.location(response) or "").partition("#")
            fragment = mark + own or fragment
            return response

        await self.prompt(self.tab.cookies.take(self.traffic.page))
        request, response = await follow(self.traffic.request_of(paused), send)
        if response.error:
            raise ActionError(f"it led to {urls.origin(request.url).url}, which redirects without end")
        return request.url + fragment, response

    def _on_request(self, paused: Message) -> None:
        if paused["resourceType"] != "Document" or paused["frameId"] != self.tab.target:
            self.traffic.on_request(paused)
            return
        if self._document is None and self._acting:
            self._wanted = paused
            self._is_leaving.set()
        elif self._document is None and paused["request"]["method"] == "GET":
            self._note_navigation(paused["request"]["url"])
        reply, self._document = self._document or exchange.no_content(), None
        self.tab.connection.send("Fetch.fulfillRequest", requestId=paused["requestId"], **reply)

    def _on_event(self, event: str, details: Message) -> None:
        if event.startswith("Network."):
            self.traffic.on_loading(event, details)
        elif event == "Page.windowOpen":
            self._note_navigation(details["url"])
        elif event == "Runtime.executionContextCreated":
            self._contexts.append(details["context"])

    def _note_navigation(self, url: str) -> None:
        if len(self._navigations) < _MAX_NAVIGATIONS:
            self._navigations.append(url)

    def _named(self, error: Exception) -> Exception:
        if not self.tab.connection.is_open:
            return BrowserGoneError()
        if self.tab.has_crashed:
            return PageError("it crashed the browser's tab, perhaps by running out of memory")
        if isinstance(error, TimeoutError):
            return PageError("its scripts kept the browser's tab busy past --timeout")
        return PageError(f"the browser could not read it: {str(error)[:200]}")


def _calling(function: str, *arguments: object) -> str:
    return f"__crawler.{function}(...{json.dumps(arguments)})"
