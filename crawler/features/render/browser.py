"""The browser's life cycle, and its tabs. It starts when the first page needs it, and again if it dies.

Invariants:
- At most --tabs tabs exist. Each serves one origin, whose storage and compiled scripts it keeps.
- Every request of the browser's is handed to the tab that made it, or refused.
- No page runs outside the sandbox, unless the sandbox cannot start and `settings.sandbox` is off.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from textwrap import shorten
from typing import TypeVar

from ...core import urls
from ...core.errors import UsageError
from ...core.messages import plain
from ...core.model import Kind, Lease
from ...fetch.credentials import Credentials
from . import RenderSettings, program
from .cdp import BrowserGoneError, CommandError, Connection, Message
from .tab import Tab
from .traffic import Resources, refuse
from .visit import PageError, Visit

T = TypeVar("T")
Work = Callable[[Visit], Awaitable[T]]

OLDEST_VERSION = 125  # The first with Element.getHTML.
PAGES_PER_TAB = 100
_START_TIMEOUT = 60.0
_FATAL = re.compile(r"(?:FATAL|ERROR:\S*zygote)\S*\] (.+)")


class _StartError(Exception):
    """One way to start a browser has failed."""


class Browser:
    def __init__(self, settings: RenderSettings, resources: Resources, credentials: Credentials) -> None:
        self._settings, self._resources, self._credentials = settings, resources, credentials
        self._room = asyncio.Semaphore(settings.tabs)
        self._starting, self._alone = asyncio.Lock(), asyncio.Lock()
        self._connection: Connection | None = None
        self._profile: program.Profile | None = None
        self._way: program.Way | None = None
        """The one that has worked."""
        self._idle: list[Tab] = []
        self._busy: set[Tab] = set()

    async def visit(self, page: Lease, work: Work[T]) -> T:
        """Raises PageError, or UsageError if the browser cannot be started."""
        async with self._room:
            with suppress(BrowserGoneError):
                storage, result = self._credentials.storage, await self._visit(page, work)
                # If a login has run meanwhile, the page had the storage of the one before.
                is_current = storage == self._credentials.storage or page.request.kind == Kind.LOGIN
                return result if is_current else await self._visit(page, work)
            # One at a time, so that a page that kills the browser does not take the same others with it.
            async with self._alone:
                for _ in range(2):
                    with suppress(BrowserGoneError):
                        return await self._visit(page, work)
        raise PageError("the browser died each time that it was rendered")

    async def start(self) -> Connection:
        async with self._starting:
            if self._connection is None or not self._connection.is_open:
                await self.close()
                self._connection = await self._launch()
            return self._connection

    async def close(self) -> None:
        self._idle.clear()
        connection, profile, self._connection, self._profile = self._connection, self._profile, None, None
        try:
            if connection:
                await connection.close()
        finally:
            if profile:
                profile.remove()

    async def _visit(self, page: Lease, work: Work[T]) -> T:
        tab = self._tab_for(urls.origin(page.request.url).url, await self.start())
        self._busy.add(tab)
        try:
            if not tab.is_usable:
                await self._open(tab)
            visit = Visit(tab, page, self._settings, self._resources)
            return await visit.during(work(visit))
        finally:
            self._busy.remove(tab)
            # A tab's process grows with each page, and gives that back only when it ends.
            if tab.is_usable and tab.pages < PAGES_PER_TAB:
                self._idle.append(tab)
            else:
                tab.close()

    def _tab_for(self, origin: str, connection: Connection) -> Tab:
        for tab in reversed(self._idle):
            if tab.origin == origin and tab.is_usable and tab.storage == self._credentials.storage:
                self._idle.remove(tab)
                return tab
        if len(self._idle) + len(self._busy) >= self._settings.tabs:
            self._idle.pop(0).close()
        return Tab(connection, origin, self._settings, self._credentials)

    async def _open(self, tab: Tab) -> None:
        try:
            async with asyncio.timeout(_START_TIMEOUT):
                await tab.open()
        except (TimeoutError, CommandError):  # No page has run in the tab, so the browser itself is at fault.
            tab.connection.kill()
            raise BrowserGoneError from None

    async def _launch(self) -> Connection:
        """Tries each browser in its sandbox, and only then without."""
        causes: dict[str, str] = {}
        for way in [self._way] if self._way else program.ways(self._settings.browser):
            try:
                connection = await self._launch_as(way)
            except _StartError as error:
                await self.close()
                causes.setdefault(way.path, str(error))
                continue
            if self._settings.sandbox and not way.has_sandbox:  # No page has run in it.
                await self.close()
                raise UsageError(
                    f"{way.path} cannot start with its sandbox ({causes[way.path]}). "
                    "If you trust the sites that you render, add --no-sandbox"
                )
            self._way = way
            return connection
        failures = "; ".join(f"{path} did not start as a browser ({cause})" for path, cause in causes.items())
        raise UsageError(f"{failures}: {program.HOW_TO_INSTALL}")

    async def _launch_as(self, way: program.Way) -> Connection:
        settings = self._settings
        try:
            self._profile = profile = program.Profile(way.user)
            command = program.command(way, profile.path, settings.user_agent, settings.loads_images)
            environment = program.environment(way, profile.path)
            self._connection = connection = await Connection.start(command, environment)
        except OSError as error:
            raise _StartError(error) from None
        connection.listeners[None] = lambda event, details: self._on_event(connection, event, details)
        try:
            async with asyncio.timeout(_START_TIMEOUT):
                product = (await connection.call("Browser.getVersion"))["product"]
                # On a tab's own session, this would miss the requests of workers and popups.
                await connection.call("Fetch.enable")
        except (TimeoutError, CommandError, BrowserGoneError):
            await self.close()
            raise _StartError(_complaint(connection.stderr)) from None
        if (major := product.partition("/")[2].partition(".")[0]).isdigit() and int(major) < OLDEST_VERSION:
            raise _StartError(f"it is {product}, older than {OLDEST_VERSION}")
        return connection

    def _on_event(self, connection: Connection, event: str, details: Message) -> None:
        if event == "Fetch.requestPaused":
            tab = next((busy for busy in self._busy if details.get("frameId") in busy.frames), None)
            if tab and tab.on_request:
                tab.on_request(details)
            else:
                refuse(connection, details)


def _complaint(stderr: bytes) -> str:
    """The line that says why the browser gave up, or failing that the end of what it wrote."""
    text = stderr.decode(errors="replace")
    said = fatal[1] if (fatal := _FATAL.search(text)) else text[-300:]
    return plain(shorten(said, 300, placeholder=" ...")) or "it gave no reason"
