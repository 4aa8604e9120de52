"""Running a handler on a response, and gathering what it yields.

Invariants:
- Nothing that a handler yields takes effect before the handler has ended. If it raises, nothing does.
- A handler never gets part of a body.
"""

import asyncio
import inspect
import logging
import re
from collections.abc import AsyncIterable, Callable, Iterable, Mapping
from dataclasses import is_dataclass
from functools import partial
from typing import Any

from ...core import formats, model, parameters, requests
from ...core.errors import StateError, UsageError
from ...core.model import Error, Format, Kind, Link, Links
from ...core.results import Outcome
from ...core.settings import Settings
from ...parse.pool import ParserPool
from .request import Handler, Request, as_json, to_send
from .response import Response
from .script import Handlers
from .thread import HandlerThread

log = logging.getLogger(__name__)

MAX_ITEM_BYTES = 16_000_000
MAX_PAGE_BYTES = 64_000_000
MAX_YIELDS = 250_000
_TRACEBACKS = 3
_MAX_DETAIL = 300
_MARKUP = re.compile(rb"[\xef\xbb\xbf\xff\xfe\s\0]*+<")


async def has_tree(parsers: ParserPool, request: model.Request, response: model.Response) -> bool:
    """Whether a body that was not read as a page is markup, whose tree is within the parser's limits."""
    if not _MARKUP.match(response.body):
        return False
    return (await parsers.parse(request, response._replace(format=Format.HTML))).failure is None


class Scraper:
    def __init__(self, first: Handler, settings: Settings, parsers: ParserPool) -> None:
        self._handlers, self._settings, self._parsers = Handlers(first), settings, parsers
        self._strip = parameters.stripper(settings.strip_param) or str
        self._thread = HandlerThread()
        self._failures = 0
        self.first_exception: BaseException | None = None

    def close(self) -> None:
        self._thread.close()

    async def keep(self) -> None:
        """A handler has nothing to do between pages."""

    async def process(self, lease: model.Lease, outcome: Outcome) -> Outcome:
        """The outcome, with what its handler yields in place of the page's links."""
        request, (response, parsed, _) = lease.request, outcome
        if request.kind not in model.PAGE_KINDS:
            return outcome
        nothing = Outcome(response, parsed._replace(links=Links()))
        if (
            response.error
            or response.logged_out
            or parsed.failure
            or not formats.is_handled(request, response.status, self._settings)
        ):
            return nothing
        if response.truncated and response.size < self._settings.max_bytes:
            return _with_error(nothing, Error.CONNECT, "the connection closed before the body's end")
        yields = _Yields(self._handlers, request, response.body, self._settings, self._strip)
        if failure := await self._run(request, response, yields):
            return _with_error(nothing, Error.HANDLER, self._report(request, failure))
        assets = (
            [link for link in parsed.links.each() if link[2] == Kind.ASSET] if self._settings.assets else []
        )
        links = Links.of([*yields.links.values(), *assets])
        return Outcome(
            response, parsed._replace(links=links, items=yields.items, requests=list(yields.requests.items()))
        )

    async def _run(
        self, request: model.Request, response: model.Response, yields: "_Yields"
    ) -> BaseException | None:
        try:
            if response.truncated:
                raise UsageError(
                    f"it was not run, since the body is over --max-bytes {self._settings.max_bytes}"
                )
            handler = self._handlers.find(request.handler)
            is_markup = response.format == Format.HTML or await has_tree(self._parsers, request, response)
            call = partial(handler, Response(request, response, is_markup))
            if inspect.iscoroutinefunction(handler) or inspect.isasyncgenfunction(handler):
                result: Any = call()
            elif isinstance(result := await self._thread.run(partial(yields.take_from, call)), BaseException):
                return result
            if inspect.isawaitable(result):
                result = await result
            if isinstance(result, AsyncIterable):
                async for value in result:
                    yields.add(value)
            else:
                yields.add_all(result)
        except (Exception, SystemExit, asyncio.CancelledError) as failure:
            task = asyncio.current_task()
            if isinstance(failure, StateError) or (task and task.cancelling()):
                raise
            return failure
        return None

    def _report(self, request: model.Request, failure: BaseException) -> str:
        name, self._failures = self._handlers.label(request.handler), self._failures + 1
        self.first_exception = self.first_exception or failure
        if self._failures <= _TRACEBACKS:
            log.warning("the handler %s failed on %s", name, request.url, exc_info=failure)
        elif self._failures == _TRACEBACKS + 1:
            log.warning("more handlers have failed: their pages have the error `handler`")
        kind = "" if isinstance(failure, UsageError) else f"{type(failure).__name__}: "
        return f"{name}: {kind}{failure}"[:_MAX_DETAIL].encode(errors="replace").decode()


def _with_error(outcome: Outcome, error: Error, detail: str) -> Outcome:
    return outcome._replace(response=outcome.response._replace(error=error, detail=detail))


class _Yields:
    """An item is turned into JSON at once, since its handler may go on to change it."""

    def __init__(
        self,
        handlers: Handlers,
        page: model.Request,
        body: bytes,
        settings: Settings,
        strip: Callable[[str], str],
    ) -> None:
        self._handlers, self._page, self._body = handlers, page, body
        self._settings, self._strip = settings, strip
        self._count = self._bytes = 0
        self.items: list[str] = []
        self.links: dict[int, Link] = {}
        self.requests: dict[int, str] = {}

    def take_from(self, call: "partial[Any]") -> Any:
        """Gives the exception that it raises, or what it returns if that is to be awaited."""
        try:
            if inspect.isawaitable(result := call()) or isinstance(result, AsyncIterable):
                return result
            self.add_all(result)
        except BaseException as failure:  # noqa: BLE001 - It is the user's code.
            return failure
        return None

    def add_all(self, result: Any) -> None:
        is_many = isinstance(result, Iterable) and not isinstance(result, Mapping | str | bytes)
        for value in result if is_many else () if result is None else [result]:
            self.add(value)

    def add(self, value: Any) -> None:
        self._count += 1
        if isinstance(value, Request):
            self._add_request(value)
        elif isinstance(value, Mapping) or (is_dataclass(value) and not isinstance(value, type)):
            self.items.append(text := as_json(value, "an item"))
            if (size := len(text) if text.isascii() else len(text.encode())) > MAX_ITEM_BYTES:
                raise UsageError(f"an item is larger than {MAX_ITEM_BYTES // 10**6} MB")
            self._bytes += size
        elif isinstance(value, list | tuple):
            self.add_all(value)
        else:
            raise UsageError(
                f"it yielded {type(value).__name__}, which is neither an item (a dict) nor a Request"
            )
        if self._count > MAX_YIELDS or self._bytes > MAX_PAGE_BYTES:
            raise UsageError(
                f"it yielded more than {MAX_YIELDS:,} times, or {MAX_PAGE_BYTES // 10**6} MB, for one page"
            )

    def _add_request(self, yielded: Request) -> None:
        name = self._page.handler if yielded.handler is None else self._handlers.name_of(yielded.handler)
        request = to_send(yielded, name, self._settings.needs.routes)
        request = requests.as_from_page(request, self._page.url, self._body, self._settings)
        if request.kind == Kind.PAGE:
            request = request._replace(url=self._strip(request.url))
        link = requests.link(request)
        earlier = self.links.get(link[1])
        # The first counts, unless it is a link that --scope may refuse, and this one is not.
        if earlier is None or (earlier[2], link[2]) == (Kind.PAGE, Kind.REQUEST):
            self.links[link[1]] = link[0], link[1], int(link[2])
            self.requests.pop(link[1], None)
            if stored := requests.stored(request):
                self.requests[link[1]] = stored
            self._bytes += len(link[0]) + len(stored or "")
