"""The crawl's loop: lease, fetch, parse, pass through the stages, complete. Start reading here.

The frontier decides what may be requested and when, and what each outcome means. A page keeps its
slot from its lease until it is completed, so --concurrency bounds the bodies in memory.
"""

import asyncio
from collections.abc import Sequence
from functools import partial

from . import formats
from .model import Lease
from .protocols import Fetcher, Frontier, Parsers, Stage
from .results import Outcome


async def crawl(
    frontier: Frontier,
    fetcher: Fetcher,
    parsers: Parsers,
    stages: Sequence[Stage],
    concurrency: int,
) -> None:
    """Work until the frontier has nothing more to give, then finish the pages in flight."""
    slots = asyncio.Semaphore(concurrency)

    async def read(lease: Lease) -> Outcome | None:
        response = lease.stored or await fetcher.fetch(lease, partial(frontier.sent, lease))
        outcome = Outcome(response)
        if formats.needs_parser(lease.request, response):
            frontier.received(lease)
            outcome = Outcome(response, await parsers.parse(lease.request, response))
        for stage in stages:
            frontier.received(lease)
            if not (processed := await stage.process(lease, outcome)):
                return None
            outcome = processed
        return outcome

    async def visit(lease: Lease) -> None:
        if (outcome := await read(lease)) and outcome.response.wants_login:
            outcome = await read(lease._replace(logs_in=True, stored=None))
        if outcome:
            frontier.complete(lease, outcome)
        fetcher.free(lease)
        slots.release()

    async with asyncio.TaskGroup() as background:
        keeping = [background.create_task(frontier.keep())]
        keeping += [background.create_task(stage.keep()) for stage in stages]
        async with asyncio.TaskGroup() as visits:
            while await slots.acquire() and (lease := await frontier.lease()):
                visits.create_task(visit(lease))
        for task in keeping:
            task.cancel()


def first_cause(failure: BaseException) -> BaseException:
    """Sites cannot make a task fail, so one that does is a fault of ours or the disk's: report just it."""
    while isinstance(failure, BaseExceptionGroup):
        failure = failure.exceptions[0]
    return failure
