"""Setting up what the engine's loop takes each claim through, for a crawl and for a worker alike.

The code of scripts and of the browser is loaded only if the settings call for it.
"""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from typing import TYPE_CHECKING, NamedTuple

from ..core.protocols import Fetcher
from ..core.settings import Settings
from ..fetch.fetcher import HttpFetcher
from ..parse.pool import ParserPool

if TYPE_CHECKING:
    from ..features.render.renderer import Renderer
    from ..features.scripts.login import Access
    from ..features.scripts.scraper import Scraper
    from ..frontier.side_requests import Turns


class Stages(NamedTuple):
    fetcher: Fetcher
    parsers: ParserPool
    renderer: "Renderer | None"
    scraper: "Scraper | None"


@asynccontextmanager
async def open_stages(
    settings: Settings,
    http: HttpFetcher,
    turns: "Turns",
    access: "Access | None",
    seen_titles: tuple[int, ...] = (),
) -> AsyncIterator[Stages]:
    """This logs in, if there is a `login`. Raises StateError if that fails."""
    async with ParserPool(settings, seen_titles) as parsers, AsyncExitStack() as stack:
        fetcher: Fetcher = http
        renderer = scraper = None
        if settings.login:
            from ..features.scripts.login import LoginFetcher

            fetcher = logged_in = LoginFetcher(settings.login, settings, http, parsers, access)
            stack.push_async_callback(logged_in.close)
            await logged_in.start()
        if settings.handle:
            from ..features.scripts.scraper import Scraper

            scraper = stack.enter_context(closing(Scraper(settings.handle, settings, parsers)))
        if settings.renders or settings.handle:  # A handler's request may ask for rendering.
            from ..features.render.renderer import Renderer

            renderer = Renderer(settings, turns, fetcher, http.credentials, parsers.parse)
            await renderer.open(stack)
        yield Stages(fetcher, parsers, renderer, scraper)
