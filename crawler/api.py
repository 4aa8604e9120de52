"""The crawler as a library."""

import asyncio
import logging
import os
import tempfile
from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from contextlib import ExitStack, aclosing
from typing import Any

from .model import Page, UsageError
from .run.run import Run
from .run.start import open_run
from .settings import FLAGS, Life, read_settings

logging.getLogger("crawler").addHandler(logging.NullHandler())


def crawl(
    urls: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] = (), **settings: Any
) -> AsyncGenerator[Page, None]:
    """Crawl from some URLs, or a built folder, and yield each page's record once it is safely stored.

    The command line's flags are keywords, such as `depth=2` or `seeds="seeds.txt"`. `follow` takes a
    function from a link's URL to whether to follow it. Without `state`, the state is temporary. With
    it, a later call resumes, and yields the records that this one did not get to.

    The crawl waits for a slow reader, and stops at `break` or cancellation. Raises UsageError for a
    bad setting or input, and StateError if the state folder cannot be used.
    """
    given = read_settings(settings, label=str)
    for name in (name for name in given if FLAGS[name].life is Life.COMMAND):
        raise UsageError(f"{name} is only for the command line")
    targets = [os.fspath(url) for url in ([urls] if isinstance(urls, str | os.PathLike) else urls)]
    if not (targets or given.get("seeds") or given.get("config") or given.get("state")):
        raise UsageError("give URLs or seeds to crawl, or a state to resume")
    return pages(targets, given)


async def pages(targets: Sequence[str], given: Mapping[str, Any]) -> AsyncGenerator[Page, None]:
    """`crawl`, for settings that have been checked."""
    # All that needs closing lives in a task of its own. Python closes an abandoned generator late or
    # not at all, but a task is at least cancelled when its loop ends.
    handover = _Handover()
    producing = asyncio.create_task(_produce(targets, given, handover))
    producing.add_done_callback(lambda _: handover.offered.put_nowait(None))
    try:
        while offer := await handover.offered.get():
            handover.taken, page = offer
            handover.offered.task_done()
            yield page
        await producing
    finally:
        producing.cancel()
        await asyncio.wait([producing])


class _Handover:
    def __init__(self) -> None:
        self.offered: asyncio.Queue[tuple[int, Page] | None] = asyncio.Queue()
        self.taken = 0
        """The sequence number of the last record that the reader has been given."""


async def _produce(targets: Sequence[str], given: Mapping[str, Any], handover: _Handover) -> None:
    with ExitStack() as cleanup:
        if not given.get("state"):
            given = {**given, "state": cleanup.enter_context(tempfile.TemporaryDirectory(prefix="crawler-"))}
        async with open_run(targets, given) as run:
            handover.taken = run.store.meta.delivered
            crawling = asyncio.create_task(run.crawl())
            try:
                async with aclosing(run.records(handover.taken, crawling)) as batches:
                    async for batch in batches:
                        for offer in batch:
                            handover.offered.put_nowait(offer)
                        await handover.offered.join()
                        _note_delivered(run, batch[0][0] - 1)  # The last may still be in the reader's hands.
                await crawling
            finally:
                crawling.cancel()
                await asyncio.wait([crawling])
                _note_delivered(run, handover.taken)


def _note_delivered(run: Run, sequence: int) -> None:
    if not run.store.has_failed:
        with run.store.transaction():
            run.store.meta.delivered = sequence
