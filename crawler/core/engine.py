"""The crawl's loop: claim, fetch, parse, render, handle, settle. Start reading here.

The frontier decides what may be requested and when, and what each outcome means. A page keeps its
slot from its claim until it is settled, so --concurrency bounds the bodies in memory.
"""

import asyncio
from functools import partial
from typing import TYPE_CHECKING

from ..parse.pool import ParserPool
from . import formats
from .model import Claim, Outcome
from .protocols import Fetcher, Frontier

if TYPE_CHECKING:
    from ..features.render.renderer import Renderer
    from ..features.scripts.scraper import Scraper


async def crawl(
    frontier: Frontier,
    fetcher: Fetcher,
    parsers: ParserPool,
    renderer: "Renderer | None",
    scraper: "Scraper | None",
    concurrency: int,
) -> None:
    """Work until the frontier has nothing more to give, then finish the pages in flight."""
    slots = asyncio.Semaphore(concurrency)

    async def visit(claim: Claim) -> None:
        outcome = Outcome(response := await fetcher.fetch(claim, partial(frontier.sent, claim)))
        if formats.needs_parser(claim.request, response):
            frontier.received(claim)
            outcome = Outcome(response, await parsers.parse(claim.request, response))
        page = await renderer.render(claim, outcome) if renderer else outcome
        if page and scraper:
            frontier.received(claim)
            page = await scraper.handle(claim.request, page)
        if page:  # Otherwise the run stopped before it was rendered, and it stays in the queue.
            frontier.settle(claim, page)
        fetcher.release(claim)
        slots.release()

    async with asyncio.TaskGroup() as background:
        keeping = [background.create_task(part.keep()) for part in (frontier, renderer) if part]
        async with asyncio.TaskGroup() as visits:
            while await slots.acquire() and (claim := await frontier.claim()):
                visits.create_task(visit(claim))
        for task in keeping:
            task.cancel()


def first_cause(failure: BaseException) -> BaseException:
    """Sites cannot make a task fail, so one that does is a fault of ours or the disk's: report just it."""
    while isinstance(failure, BaseExceptionGroup):
        failure = failure.exceptions[0]
    return failure
