"""One tab, in a context of its own, which shows one page at a time.

Invariant: between pages the tab is blank, so nothing runs in it. One that cannot be made so is closed.
"""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import Any

from ...fetch.credentials import Credentials
from . import RenderSettings
from .cdp import BrowserGoneError, CommandError, Connection, Listener, Message
from .cookies import TabCookies

UNRESPONSIVE = 5.0
"""How long a tab may take to hand over its page."""
WIDTH, HEIGHT = 1280, 800
# With no screenshots, a page is laid out for a laptop's screen and drawn at a tenth of the size.
_SMALL = 0.1
_SCREEN = {"width": WIDTH, "height": HEIGHT, "screenWidth": WIDTH, "screenHeight": HEIGHT}
# The page may replace any of these.
_OWN_GLOBALS = """
const { setTimeout, requestAnimationFrame, getComputedStyle, Promise, Map, Set, WeakMap, WeakSet } = window;
const { CSS, Element, Event, ShadowRoot, Text, URL } = window;
const Array = { from: window.Array.from.bind(window.Array) }"""
_RESTORE_STORAGE = """
for (const [kind, items] of Object.entries((%s)[location.origin] ?? {}))
  for (const [name, value] of items)
    if (window[kind].getItem(name) === null) window[kind].setItem(name, value);
"""


class ScriptError(CommandError):
    """What was evaluated has thrown."""


@cache
def _page_script(loads_images: bool) -> str:
    def source(name: str) -> str:
        return files(__package__).joinpath(f"{name}.js").read_text(encoding="utf-8")

    parts = ", ".join(f"{name}: ({source(name)})" for name in ("rows", "scrolling", "input"))
    return f"{{ {_OWN_GLOBALS}; ({source('page')})({json.dumps(loads_images)}, {{{parts}}}) }}"


class Tab:
    def __init__(
        self, connection: Connection, origin: str, settings: RenderSettings, credentials: Credentials
    ) -> None:
        self.connection, self.origin, self._settings = connection, origin, settings
        self.storage = credentials.storage
        self.scale = 1.0 if settings.screenshots else _SMALL
        self.frames: set[str] = set()
        self.pages = 0
        self.is_usable = self.has_crashed = False
        self._context = self.target = self._session = ""
        self.cookies = TabCookies(credentials, self.call, self._read_cookies)
        # Those of the page that it shows.
        self.on_request: Callable[[Message], None] | None = None
        self.on_event: Listener | None = None

    async def open(self) -> None:
        call = self.connection.call
        self._context = (await call("Target.createBrowserContext"))["browserContextId"]
        await call("Browser.setDownloadBehavior", behavior="deny", browserContextId=self._context)
        window = {"width": int(WIDTH * self.scale), "height": int(HEIGHT * self.scale)}
        target = await call(
            "Target.createTarget", url="about:blank", browserContextId=self._context, **window
        )
        self.target = target["targetId"]
        self._session = (await call("Target.attachToTarget", targetId=self.target, flatten=True))["sessionId"]
        self.connection.listeners[self._session] = self._on_event
        drawing = {"deviceScaleFactor": 1, "mobile": False, "scale": self.scale, "dontSetVisibleSize": True}
        await self.call("Emulation.setDeviceMetricsOverride", **_SCREEN, **drawing)
        await self.call("Page.enable")
        await self.call("Network.enable", maxTotalBufferSize=1, maxResourceBufferSize=1, maxPostDataSize=1)
        await self.add_script(_page_script(self._settings.loads_images))
        if self.storage:
            await self.add_script(_RESTORE_STORAGE % json.dumps(self.storage))
        self.is_usable = True

    def close(self) -> None:
        self.is_usable = False
        self.connection.listeners.pop(self._session, None)
        self.connection.send("Target.disposeBrowserContext", browserContextId=self._context)

    async def clear(self) -> None:
        """A change of the fragment alone would load no new document, so the next page needs this too."""
        with suppress(TimeoutError, CommandError, BrowserGoneError):
            async with asyncio.timeout(UNRESPONSIVE):
                await self.call("Page.navigate", url="about:blank")
                self.is_usable = await self.evaluate("location.href") == "about:blank"

    async def clear_storage(self) -> None:
        """What actions leave there, such as a filter, must not reach the next page."""
        with suppress(CommandError):
            await self.evaluate("sessionStorage.clear()")
            kinds = "local_storage,indexeddb,cache_storage"
            await self.call("Storage.clearDataForOrigin", origin=self.origin, storageTypes=kinds)

    async def add_script(self, source: str) -> str:
        """It runs in each new document. Gives its id."""
        return str((await self.call("Page.addScriptToEvaluateOnNewDocument", source=source))["identifier"])

    async def evaluate(self, expression: str, **options: Any) -> Any:
        options = {"awaitPromise": True, "returnByValue": True} | options
        result = await self.call("Runtime.evaluate", expression=expression, **options)
        if "exceptionDetails" in result:
            thrown = result["result"].get("description", result["result"].get("value", ""))
            raise ScriptError(str(thrown).partition("\n")[0][:200])
        return result["result"].get("value")

    async def call(self, method: str, **parameters: Any) -> Message:
        return await self.connection.call(method, self._session, **parameters)

    def send(self, method: str, **parameters: Any) -> None:
        self.connection.send(method, self._session, **parameters)

    async def _read_cookies(self) -> Message:
        return await self.connection.call("Storage.getCookies", browserContextId=self._context)

    def _on_event(self, event: str, details: Message) -> None:
        if event == "Page.frameAttached":
            self.frames.add(details["frameId"])
        elif event == "Page.javascriptDialogOpening":  # Nothing is confirmed, but any page may be left.
            self.send("Page.handleJavaScriptDialog", accept=details["type"] == "beforeunload")
        elif event in ("Inspector.targetCrashed", "Inspector.detached"):
            self.has_crashed, self.is_usable = True, False
        elif self.on_event:
            self.on_event(event, details)
