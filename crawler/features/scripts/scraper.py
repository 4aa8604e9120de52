"""Running a handler on a response, and an `on_error` on a failure.

Invariants:
- Nothing that a function yields takes effect before the function has ended. If it raises, nothing does.
- A handler never gets part of a body.
- A request that raises LoggedOut straight after a fresh login has failed, so logins are bounded.
- A stored response that raises Retry or LoggedOut is requested again, and that costs no try.
"""

import asyncio
import inspect
import json
import logging
import re
from collections.abc import AsyncIterable, Callable
from functools import partial
from typing import Any

from ...core import formats, model, parameters
from ...core.actions import FETCHED, LOCATION
from ...core.errors import StateError, UsageError
from ...core.messages import count
from ...core.model import Error, Format, Kind, Links
from ...core.results import IS_SHELL, Outcome
from ...core.settings import Settings
from ...frontier.failures import Hearing
from ...parse.pool import ParserPool
from . import TAKEN
from .response import Failure, LoggedOut, Response, Retry
from .script import Handlers
from .thread import HandlerThread
from .yields import Yields

log = logging.getLogger(__name__)

MAX_USELESS_LOGINS = 10
MAX_USELESS_LOGINS_ONCE_PROVED = 100  # A site may have many pages in a row that this account may not see.
_TRACEBACKS = 3
_MAX_DETAIL = 300
_MARKUP = re.compile(rb"[\xef\xbb\xbf\xff\xfe\s\0]*+<")


async def has_tree(parsers: ParserPool, request: model.Request, response: model.Response) -> bool:
    """Whether a body that was not read as a page is markup, whose tree is within the parser's limits."""
    if not _MARKUP.match(response.body):
        return False
    return (await parsers.parse(request, response._replace(format=Format.HTML))).failure is None


class Scraper:
    def __init__(self, handlers: Handlers, settings: Settings, parsers: ParserPool) -> None:
        self._handlers, self._settings, self._parsers = handlers, settings, parsers
        self._strip = parameters.stripper(settings.strip_param) or str
        self._thread = HandlerThread()
        self._failures = 0
        self._logged_out, self._max_logged_out = 0, MAX_USELESS_LOGINS
        """Pages in a row."""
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
        fetched, location = parsed.get(FETCHED) or (), parsed.get(LOCATION) or request.url
        parsed = parsed.without(FETCHED).without(LOCATION) if LOCATION.name in parsed.results else parsed
        nothing = Outcome(response, parsed._replace(links=Links()))
        if response.logged_out or not self._is_handled(request, outcome):
            return nothing
        if response.truncated and response.size < self._settings.max_bytes:
            return _with_error(nothing, Error.CONNECT, "the connection closed before the body's end")
        name = request.handler or _label(self._handlers.first)
        if response.truncated:
            cause = f"it was not run, since the body is over --max-bytes {self._settings.max_bytes}"
            return self._failed(nothing, request, name, UsageError(cause))
        is_markup = response.format == Format.HTML or await has_tree(self._parsers, request, response)
        seen = request._replace(url=location)
        yields = Yields(self._handlers, seen, response.body, self._settings, self._strip)
        page = Response(seen, response, is_markup, [await self._answer(seen, *answer) for answer in fetched])
        match await self._run(request.handler, self._handlers.first, page, yields):
            case None:
                self._logged_out = 0
                if self._settings.needs.signs_in:
                    self._max_logged_out = MAX_USELESS_LOGINS_ONCE_PROVED
                if parsed.get(IS_SHELL) and _has_substance(yields):
                    parsed = parsed.adding(TAKEN, True)
                assets = parsed.links.each() if self._settings.assets else ()
                return Outcome(
                    response, yields.added_to(parsed, (to for to in assets if to[2] == Kind.ASSET))
                )
            case Retry() | LoggedOut() if lease.stored:  # That says nothing of the site or session of today.
                return Outcome(model.Response(logged_out=True))
            case Retry() as retry:
                return _rejected(nothing, Error.RETRY, _detail(name, retry))
            case LoggedOut() as refusal:
                return self._after_logout(lease, nothing, _detail(name, refusal))
            case failure:
                return self._failed(nothing, request, name, failure)

    async def _answer(
        self, page: model.Request, url: str, status: int, headers: model.Headers, body: str
    ) -> Response:
        request = model.Request(url, Kind.REQUEST, page.depth)
        response = model.Response(status=status, headers=headers, body=body.encode("latin-1"))
        return Response(request, response, await has_tree(self._parsers, request, response))

    def listen(self, request: model.Request, outcome: Outcome) -> Hearing | None:
        """Takes up each failure that has an `on_error`. That of a handler is the script's own fault."""
        if not (request.on_error or self._handlers.on_error) or request.kind not in model.PAGE_KINDS:
            return None
        if outcome.response.error == Error.HANDLER or self._is_handled(request, outcome):
            return None
        return partial(self._hear, request, outcome)

    def _is_handled(self, request: model.Request, outcome: Outcome) -> bool:
        is_whole = not (outcome.response.error or outcome.parsed.failure)
        return is_whole and formats.is_handled(request, outcome.response.status, self._settings)

    async def _hear(self, request: model.Request, outcome: Outcome) -> Outcome:
        response, parsed, _ = outcome
        failure = Failure(
            url=request.url,
            status=response.status,
            error=str(error) if (error := Error.TOO_COMPLEX if parsed.failure else response.error) else None,
            error_detail=parsed.failure or response.detail,
            meta=json.loads(request.meta or "{}"),
        )
        yields = Yields(self._handlers, request, b"", self._settings, self._strip)
        if raised := await self._run(request.on_error, self._handlers.on_error, failure, yields):
            name, nothing = request.on_error or _label(self._handlers.on_error), parsed._replace(failure=None)
            return self._failed(outcome._replace(parsed=nothing), request, name, raised)
        return outcome._replace(parsed=yields.added_to(parsed).adding(TAKEN, True))

    async def _run(
        self, name: str, default: Callable[..., Any] | None, argument: object, yields: Yields
    ) -> BaseException | None:
        """Gives what the function raises."""
        try:
            call = partial(function := self._handlers.find(name, default), argument)
            if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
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

    def _after_logout(self, lease: model.Lease, outcome: Outcome, detail: str) -> Outcome:
        response, can_log_in = outcome.response, self._settings.needs.signs_in
        if can_log_in and not (lease.logs_in or response.after_login):
            return outcome._replace(response=response._replace(wants_login=True))
        self._logged_out += 1
        cause = "straight after a fresh login" if can_log_in else "and the script has no login"
        if self._logged_out >= self._max_logged_out:
            pages = count(self._logged_out, "page")
            raise StateError(f"handlers have raised LoggedOut for {pages} in a row, {cause}")
        return _rejected(outcome, Error.LOGGED_OUT, f"{detail}, {cause}")

    def _failed(self, outcome: Outcome, request: model.Request, name: str, failure: BaseException) -> Outcome:
        self._failures += 1
        self.first_exception = self.first_exception or failure
        if self._failures <= _TRACEBACKS:
            log.warning("the handler %s failed on %s", name, request.url, exc_info=failure)
        elif self._failures == _TRACEBACKS + 1:
            log.warning("more handlers have failed: their pages have the error `handler`")
        return _with_error(outcome, Error.HANDLER, _detail(name, failure))


def _has_substance(yields: Yields) -> bool:
    """A handler may read an app's embedded data, or ask its API. Selectors would leave empty fields."""
    items = map(json.loads, yields.items)
    return bool(yields.links) or any(
        all(value not in (None, "", []) for value in item.values()) for item in items
    )


def _label(function: object) -> str:
    return str(getattr(function, "__name__", "the handler"))


def _detail(name: str, raised: BaseException) -> str:
    kind = None if isinstance(raised, UsageError) else type(raised).__name__
    return ": ".join(filter(None, [name, kind, str(raised)]))[:_MAX_DETAIL].encode(errors="replace").decode()


def _with_error(outcome: Outcome, error: Error, detail: str) -> Outcome:
    return outcome._replace(response=outcome.response._replace(error=error, detail=detail))


def _rejected(outcome: Outcome, error: Error, detail: str) -> Outcome:
    """Its body is not the page's, so it is no copy of another that met the same."""
    return outcome._replace(response=outcome.response._replace(error=error, detail=detail, digest=None))
