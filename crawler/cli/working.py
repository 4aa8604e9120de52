"""A worker from the command line."""

import asyncio
from collections.abc import Mapping
from typing import Any

from ..app.worker import Worker
from . import loop, terminal


def run_worker(given: Mapping[str, Any]) -> int:
    if given.get("quiet"):
        terminal.be_quiet()
    return loop.run(_work(given))


async def _work(given: Mapping[str, Any]) -> int:
    worker = Worker(given)
    working = asyncio.create_task(worker.work())
    signals = loop.Signals(worker.stop, working)
    await asyncio.wait([working])
    if not working.cancelled():
        working.result()
    if signals.received:
        return 128 + signals.received
    if not given.get("quiet"):
        terminal.say("The crawl has ended.")
    return 0
