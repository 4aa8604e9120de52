"""Putting a script to work, for a crawl and for a worker alike."""

from contextlib import AsyncExitStack

from ..fetch.protocol import Fetcher
from ..parse.pool import ParserPool
from ..settings import Settings
from .login import Access, LoginFetcher
from .scraper import Scraper


async def start_script(
    settings: Settings, fetcher: Fetcher, parsers: ParserPool, access: Access | None, stack: AsyncExitStack
) -> tuple[Fetcher, Scraper | None]:
    """Log in, if there is a `login`. Raises StateError if that fails."""
    if settings.login:
        fetcher = logged_in = LoginFetcher(settings.login, settings, fetcher, parsers, access)
        await logged_in.start()
    scraper = Scraper(settings.handle, settings, parsers) if settings.handle else None
    if scraper:
        stack.callback(scraper.close)
    return fetcher, scraper
