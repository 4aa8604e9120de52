"""One tab, in a context of its own, which renders one page at a time.

Invariants:
- Every step of `render` has a time limit, so it ends whatever the page does.
- Between pages the tab is blank, so nothing runs in it. One that cannot be made so is not used again.
"""

import asyncio
import json
import time
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from ...core.model import Lease
from ...fetch.credentials import Credentials
from ...frontier.side_requests import SideRequests
from . import RenderSettings, exchange
from .cdp import BrowserGoneError, CommandError, Connection, Message
from .cookies import TabCookies
from .traffic import Missing, Traffic, refuse

PATIENCE = 3.0
"""How long after its last request a page's timers and changes are waited for."""
UNRESPONSIVE = 5.0
"""How long a tab may take to hand over its page."""
_AFTER_SCROLLING = 1.0
_AFTER_LAST_REQUEST = 0.5
_TICK = 0.1
_OPENING = 30.0
_MAX_NAVIGATIONS = 100
# Nobody looks at the picture, so a page is laid out for a laptop's screen and drawn at a tenth of the size.
_WINDOW = {"width": 128, "height": 80}
_SCREEN = {
    **{"width": 1280, "height": 800, "screenWidth": 1280, "screenHeight": 800},
    **{"deviceScaleFactor": 1, "mobile": False, "scale": 0.1, "dontSetVisibleSize": True},
}


class Snapshot(NamedTuple):
    html: str
    url: str
    """Where the page has moved to, without loading another document."""
    navigations: list[str]
    is_matched: bool
    """By the selector that was waited for."""
    is_blank: bool
    is_settled: bool
    asked: list[tuple[str, str]]
    missing: list[Missing]


class PageError(Exception):
    """The page has hung or crashed its tab."""


@cache
def _page_script(loads_images: bool) -> str:
    function = files(__package__).joinpath("page.js").read_text(encoding="utf-8")
    return f"({function})({json.dumps(loads_images)})"


class Tab:
    def __init__(
        self,
        connection: Connection,
        origin: str,
        settings: RenderSettings,
        resources: SideRequests,
        jar: Credentials,
    ) -> None:
        self.connection, self.origin = connection, origin
        self._settings, self._resources = settings, resources
        self.frames: set[str] = set()
        self.pages = 0
        self.is_usable = False
        self._context = self._target = self._session = ""
        self._cookies = TabCookies(jar, self._call, self._read_cookies)
        self._traffic: Traffic | None = None
        self._document: Message | None = None
        self._navigations: list[str] = []
        self._has_crashed = False

    async def open(self) -> None:
        call = self.connection.call
        self._context = (await call("Target.createBrowserContext"))["browserContextId"]
        await call("Browser.setDownloadBehavior", behavior="deny", browserContextId=self._context)
        target = await call(
            "Target.createTarget", url="about:blank", browserContextId=self._context, **_WINDOW
        )
        self._target = target["targetId"]
        self._session = (await call("Target.attachToTarget", targetId=self._target, flatten=True))[
            "sessionId"
        ]
        self.connection.listeners[self._session] = self._on_event
        await self._call("Emulation.setDeviceMetricsOverride", **_SCREEN)
        await self._call("Page.enable")
        await self._call("Network.enable", maxTotalBufferSize=1, maxResourceBufferSize=1, maxPostDataSize=1)
        await self._call(
            "Page.addScriptToEvaluateOnNewDocument", source=_page_script(self._settings.needs.whole_bodies)
        )
        self.is_usable = True

    def close(self) -> None:
        self.is_usable = False
        self.connection.listeners.pop(self._session, None)
        self.connection.send("Target.disposeBrowserContext", browserContextId=self._context)

    async def render(self, page: Lease, document: Message) -> Snapshot:
        """Raises PageError or BrowserGoneError."""
        self.pages += 1
        self.frames, self._navigations, self._document = {self._target}, [], document
        self._traffic = traffic = Traffic(
            page, self._settings, self._resources, self.connection, self._cookies
        )
        selector, self.is_usable = page.request.wait_for or self._settings.wait_for, False
        try:
            await self._navigate(page)
            is_settled = await self._within_timeout(
                asyncio.create_task(self._load(traffic, selector)), traffic
            )
            # A page that has settled is slow now only if the machine is.
            async with asyncio.timeout(UNRESPONSIVE + is_settled * self._settings.timeout):
                reported = await self._run("snapshot", self._settings.max_bytes, selector)
                await self._cookies.take(page)
            snapshot = self._read_snapshot(reported, is_settled, traffic)
        except TimeoutError:
            raise PageError("its scripts kept the browser's tab busy past --timeout") from None
        except CommandError as error:
            raise self._named(error) from None
        finally:
            self._traffic = None
            await traffic.close()
        await self._clear()
        return snapshot

    def on_request(self, paused: Message) -> None:
        if self._traffic is None:
            refuse(self.connection, paused)
        elif paused["resourceType"] != "Document" or paused["frameId"] != self._target:
            self._traffic.on_request(paused)
        else:
            if self._document is None and paused["request"]["method"] == "GET":
                self._note_navigation(paused["request"]["url"])
            reply, self._document = self._document or exchange.no_content(), None
            self.connection.send("Fetch.fulfillRequest", requestId=paused["requestId"], **reply)

    async def _navigate(self, page: Lease) -> None:
        """None of the page has run yet, so this is not its own time."""
        async with asyncio.timeout(_OPENING):
            await self._cookies.give(page)
            if error := (await self._call("Page.navigate", url=page.request.url)).get("errorText"):
                raise PageError(f"the browser could not open it: {error}")

    async def _load(self, traffic: Traffic, selector: str | None) -> None:
        await self._settle(traffic, selector, 0.0)
        for _ in range(self._settings.scroll):
            if not await self._run("scroll"):
                break
            await self._settle(traffic, None, _AFTER_SCROLLING)

    async def _settle(self, traffic: Traffic, selector: str | None, least_patience: float) -> None:
        """Until the page is quiet, with no request begun while that was being found out."""
        while True:
            await traffic.idle()
            begun, patience = traffic.begun, PATIENCE - (time.monotonic() - traffic.active_at)
            await self._run("settle", 1000 * max(patience, least_patience), selector)
            if traffic.begun == begun and traffic.is_idle:
                return

    async def _within_timeout(self, loading: asyncio.Task[None], traffic: Traffic) -> bool:
        """False if the page's own time is up first. A wait for a host's slot is not its own."""
        left = self._settings.timeout
        try:
            while left > 0 and not loading.done() and not self._has_crashed:
                began = time.monotonic()
                await asyncio.wait([loading], timeout=_TICK)
                left -= 0 if traffic.is_waiting_for_slot else time.monotonic() - began
                left = min(left, _AFTER_LAST_REQUEST) if traffic.is_spent else left
        finally:
            loading.cancel()
            await asyncio.wait([loading])
            failure = None if loading.cancelled() else loading.exception()
        if failure or self._has_crashed:
            raise failure or CommandError()
        return not (loading.cancelled() or traffic.is_spent)  # It may be quiet only for want of answers.

    def _named(self, error: CommandError) -> Exception:
        if not self.connection.is_open:
            return BrowserGoneError()
        if self._has_crashed:
            return PageError("it crashed the browser's tab, perhaps by running out of memory")
        return PageError(f"the browser could not read it: {str(error)[:200]}")

    def _read_snapshot(self, reported: Any, is_settled: bool, traffic: Traffic) -> Snapshot:
        """The page's scripts can tamper with what it reports."""
        match reported:
            case [str(html), str(url), list(navigations), bool(is_matched), bool(is_blank)]:
                links = [link for link in navigations[:_MAX_NAVIGATIONS] if isinstance(link, str)]
                state = is_matched, is_blank, is_settled
                return Snapshot(html, url, links + self._navigations, *state, traffic.asked, traffic.missing)
        raise PageError("its scripts broke the functions that read it")

    async def _clear(self) -> None:
        """A change of the fragment alone would load no new document, so the next page needs this too."""
        with suppress(TimeoutError, CommandError, BrowserGoneError):
            async with asyncio.timeout(UNRESPONSIVE):
                await self._call("Page.navigate", url="about:blank")
                self.is_usable = await self._evaluate("location.href") == "about:blank"

    async def _run(self, function: str, *arguments: object) -> Any:
        return await self._evaluate(f"__crawler.{function}(...{json.dumps(arguments)})")

    async def _evaluate(self, expression: str) -> Any:
        result = await self._call(
            "Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True
        )
        if "exceptionDetails" in result:
            raise CommandError(result["result"].get("description", "").partition("\n")[0])
        return result["result"].get("value")

    async def _call(self, method: str, **parameters: Any) -> Message:
        return await self.connection.call(method, self._session, **parameters)

    async def _read_cookies(self) -> Message:
        return await self.connection.call("Storage.getCookies", browserContextId=self._context)

    def _note_navigation(self, url: str) -> None:
        if len(self._navigations) < _MAX_NAVIGATIONS:
            self._navigations.append(url)

    def _on_event(self, event: str, details: Message) -> None:
        if event.startswith("Network.") and self._traffic:
            self._traffic.on_loading(event, details)
        elif event == "Page.frameAttached":
            self.frames.add(details["frameId"])
        elif event == "Page.windowOpen":
            self._note_navigation(details["url"])
        elif event == "Page.javascriptDialogOpening":  # Nothing is confirmed, but any page may be left.
            self.connection.send(
                "Page.handleJavaScriptDialog", self._session, accept=details["type"] == "beforeunload"
            )
        elif event in ("Inspector.targetCrashed", "Inspector.detached"):
            self._has_crashed, self.is_usable = True, False
