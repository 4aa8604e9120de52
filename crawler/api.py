"""The crawler as a library."""

import json
import logging
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from .app.arguments import Target
from .app.run import Run
from .app.settings import FLAGS, read_settings
from .app.stream import Source, Stream
from .app.verdict.ending import Verdict
from .core import requests
from .core.errors import HandlerError, StateError, UsageError
from .core.gaps import Code, Gap, IncompleteError
from .core.results import Page
from .core.settings.flags import Life
from .features.scripts.request import ErrorHandler, Handler, Request, to_send
from .features.scripts.script import Handlers, checked

if TYPE_CHECKING:
    from .features.scripts.login import Login

log = logging.getLogger("crawler")

Seed = str | os.PathLike[str] | Request


def crawl(urls: Seed | Iterable[Seed] = (), **settings: Any) -> Stream[Page]:
    """Crawl from some URLs, or a built folder, and yield each page's record once it is safely stored.

    The command line's flags are keywords, such as `depth=2` or `seeds="seeds.txt"`. `follow` takes a
    function from a link's URL to whether to follow it. Without `state`, the state is temporary. With
    it, a later call resumes, and yields the records that this one did not get to.

    Read it with `for` or `async for`. The crawl waits for a slow reader, and stops at `break`, Ctrl-C or
    cancellation. Raises UsageError for a bad setting or input, and StateError if the state folder cannot be
    used.
    """
    return pages(*_arguments(urls, settings, {}))


def scrape(
    urls: Seed | Iterable[Seed] = (),
    handle: Handler | None = None,
    *,
    login: "Login | None" = None,
    on_error: ErrorHandler | None = None,
    **settings: Any,
) -> Stream[dict[str, Any]]:
    """Give each response to `handle`, follow the requests that it yields, and yield its items once stored.

    `login` runs first, and again whenever the session expires. `on_error` gets the failures of requests that
    name no `on_error` of their own. The settings, and the ways to read it, are those of `crawl`. An item
    counts as delivered when the next is asked for, so with `state`, the one in hand at a `break` or an
    exception comes again. At its end it raises HandlerError if a handler has failed on any page, and
    IncompleteError if pages that may hold items could not be read.
    """
    if handle is None and not (settings.get("each") or settings.get("script") or settings.get("config")):
        raise UsageError("scrape needs a handler, or each= with extract=")
    if on_error and not (handle or settings.get("script") or settings.get("config")):
        raise UsageError("on_error needs a handler")
    return items(*_arguments(urls, settings, checked(handle, login, on_error)))


def _arguments(
    urls: Seed | Iterable[Seed], settings: Mapping[str, Any], functions: Mapping[str, Any]
) -> tuple[list[Target], dict[str, Any]]:
    given = read_settings(settings, label=str)
    for name in (name for name in given if FLAGS[name].life is Life.COMMAND):
        raise UsageError(f"{name} is only for the command line")
    seeds = [urls] if isinstance(urls, str | os.PathLike | Request) else urls
    handlers = Handlers(first, functions["on_error"]) if (first := functions.get("handle")) else None
    targets = [_target(seed, handlers) for seed in seeds]
    if not (targets or given.get("seeds") or given.get("config") or given.get("state")):
        raise UsageError("give URLs or seeds to crawl, or a state to resume")
    if given.get("warc") and not given.get("state"):
        warnings.warn("without state=, the archive is deleted when the crawl ends", stacklevel=3)
    return targets, {**given, **functions}


def _target(seed: Seed, handlers: Handlers | None) -> Target:
    if not isinstance(seed, Request):
        return os.fspath(seed)
    if (seed.handler or seed.on_error) and not handlers:
        raise UsageError("a seed has a handler or an on_error, so scrape needs a handler too")
    return seed.url, requests.stored(to_send(seed, *(handlers.names(seed) if handlers else ())))


def _conclude(run: Run, is_scrape: bool) -> None:
    verdict = Verdict(run.store, run.settings)
    for warning in verdict.warnings:
        log.warning("%s", warning)
    match verdict.failure:
        case Gap(code=Code.LOGIN_FAILED, hint=hint):
            raise StateError(hint)
        case Gap(code=Code.HANDLER_FAILED, hint=hint):
            raise HandlerError(hint) from run.handler_exception
        case Gap(hint=hint) if not is_scrape:
            log.warning("%s", hint)
    if is_scrape and verdict.status:
        cause = next(gap.hint for gap in verdict.gaps if gap.is_fatal)
        raise IncompleteError(cause, [gap.as_json() for gap in verdict.gaps])


_PAGES = Source(Run.records, "delivered", False, partial(_conclude, is_scrape=False))
_ITEMS = Source(Run.items, "items_delivered", True, partial(_conclude, is_scrape=True))


def pages(targets: Sequence[Target], given: Mapping[str, Any]) -> Stream[Page]:
    """`crawl`, for settings that have been checked."""
    return Stream(_PAGES, targets, given, lambda page: page)


def items(targets: Sequence[Target], given: Mapping[str, Any]) -> Stream[dict[str, Any]]:
    """`scrape`, for settings that have been checked."""
    return Stream(_ITEMS, targets, given, json.loads)
