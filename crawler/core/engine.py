"""The crawl's loop: claim, fetch, parse, pass through the stages, settle. Start reading here.

The frontier decides what may be requested and when, and what each outcome means. A page keeps its
slot from its claim until it is settled, so --concurrency bounds the bodies in memory.
"""

import asyncio
from collections.abc import Sequence
from functools import partial

from . import formats
from .model import Claim, Outcome
from .protocols import Fetcher, Frontier, Parsers, Stage


async def crawl(
    frontier: Frontier,
    fetcher: Fetcher,
    parsers: Parsers,
    stages: Sequence[Stage],
    concurrency: int,
) -> None:
    """Work until the frontier has nothing more to give, then finish the pages in flight."""
    slots = asyncio.Semaphore(concurrency)

    async def visit(claim: Claim) -> None:
        outcome = Outcome(response := await fetcher.fetch(claim, partial(frontier.sent, claim)))
        if formats.needs_parser(claim.request, response):
            frontier.received(claim)
            outcome = Outcome(response, await parsers.parse(claim.request, response))
        for stage in stages:
            frontier.received(claim)
            if not (processed := await stage.process(claim, outcome)):
                break
            outcome = processed
        else:
            frontier.settle(claim, outcome)
        fetcher.release(claim)
        slots.release()

    async with asyncio.TaskGroup() as background:
        keeping = [background.create_task(frontier.keep())]
        keeping += [background.create_task(stage.keep()) for stage in stages]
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
