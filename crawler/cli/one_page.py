"""One page on the command line: printed, or at a Python prompt."""

import sys
from collections.abc import Mapping
from typing import Any

from ..app.inputs.seeds import Seed, first_seed, from_urls
from ..app.page_reader import PageError, Reading, open_reader, settings_for
from ..core import urls
from ..core.addresses import is_loopback
from ..core.messages import log
from ..core.settings import Settings
from . import loop, terminal

_CONTROLS = dict.fromkeys({*range(0x20), *range(0x7F, 0xA0)} - {*b"\t\n"}, "\ufffd")


async def _read(seed: Seed, settings: Settings) -> Reading:
    async with open_reader(settings, is_own_site=is_loopback(urls.origin(seed.url).host)) as reader:
        return await reader.read(seed)


def print_page(url: str, form: str, given: Mapping[str, Any]) -> int:
    """Gives the exit status."""
    seed = first_seed(from_urls([url], verb="get"))
    settings = settings_for({**given, "content": "markdown" if form == "json" else form})
    try:
        reading = loop.run(_read(seed, settings))
        text = reading.content()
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
