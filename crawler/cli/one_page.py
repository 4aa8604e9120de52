"""One page on the command line: printed, or at a Python prompt."""

import sys
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any

from ..app.folders import existing_crawl
from ..app.inputs.seeds import Seed, first_seed, from_urls
from ..app.page_reader import NotStoredError, PageError, PageReader, Reading, open_reader, settings_for
from ..app.settings import read_settings
from ..core import urls
from ..core.addresses import is_loopback
from ..core.errors import UsageError
from ..core.messages import log
from ..core.settings import Settings
from ..store.folder import StateFolder
from . import loop, terminal
from .asking import OF_ONE_PAGE

_CONTROLS = dict.fromkeys({*range(0x20), *range(0x7F, 0xA0)} - {*b"\t\n"}, "\ufffd")


def _reader_for(seed: Seed, settings: Settings) -> AbstractAsyncContextManager[PageReader]:
    return open_reader(settings, is_own_site=is_loopback(urls.origin(seed.url).host))


async def _read(seed: Seed, settings: Settings, folder: StateFolder | None) -> Reading:
    async with _reader_for(seed, settings) as reader:
        return await (reader.read_stored(folder, seed.url) if folder else reader.read(seed))


def print_page(url: str, form: str, state: str | None, given: Mapping[str, Any]) -> int:
    """Gives the exit status."""
    seed = first_seed(from_urls([url], verb="get"))
    settings = settings_for({**given, "content": "markdown" if form == "json" else form})
    try:
        reading = loop.run(_read(seed, settings, None if state is None else existing_crawl(state)))
        text = reading.content()
    except NotStoredError as error:
        return terminal.fail(f"{error}: leave out --state to fetch the page", 2 if error.lacks_body else 1)
    except PageError as error:
        return terminal.fail(str(error), 1)
    if form == "json":
        from ..app.export import json_line, page_row

        sys.stdout.write(json_line(page_row(reading.page())))
    elif form == "html" and not sys.stdout.isatty():
        sys.stdout.write(text)
    elif text:
        print(text.replace("\r\n", "\n").translate(_CONTROLS).removesuffix("\n"))
    sys.stdout.flush()
    if gap := reading.gap():
        return terminal.fail(gap, 4)
    if not text:
        log.warning("%s has no text", reading.request.url)
    return 0


def open_shell(url: str, state: str | None, is_live: bool, given: Mapping[str, Any]) -> int:
    from ..features.scripts.response import Response
    from .prompt import run_python

    seed, folder = first_seed(from_urls([url], verb="open")), None
    if state is not None:
        with (folder := existing_crawl(state)).reading() as store:  # Such as its proxy and its User-Agent.
            stored = read_settings(store.meta.settings)
        given = {name: stored[name] for name in OF_ONE_PAGE if name in stored} | dict(given)
    else:
        with suppress(UsageError):
            folder = existing_crawl(None)
    try:
        reading, has_tree = loop.run(_stored_or_live(seed, given, None if is_live else folder))
    except PageError as error:
        return terminal.fail(str(error), 1)
    if reading.response.status is None or reading.parsed.failure:
        return terminal.fail(str(reading.failure), 1)
    if trouble := reading.failure or reading.gap():
        log.warning("%s", trouble)
    return run_python(Response(reading.request, reading.response, has_tree))


async def _stored_or_live(
    seed: Seed, given: Mapping[str, Any], folder: StateFolder | None
) -> tuple[Reading, bool]:
    async with _reader_for(seed, settings_for({**given, "content": None})) as reader:
        try:
            reading = await reader.read_stored(folder, seed.url) if folder else None
        except NotStoredError as error:
            log.info("Fetching the page, since %s.", error)
            reading = None
        if folder and reading and reading.response.status is not None:
            log.info("The page is from %s. --live fetches it.", folder.path)
        else:
            reading = await reader.read(seed)
        return reading, await reader.has_tree(reading)
