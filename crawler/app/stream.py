"""Rows on their way from a crawl to the library's caller, who reads them with `for` or `async for`."""

import asyncio
import atexit
import tempfile
import threading
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, aclosing, suppress
from functools import cached_property
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, TypeVar

from .arguments import Target
from .open import open_run
from .run import Run

T = TypeVar("T")
Batch = list[tuple[int, Any]]
"""Rows, each with its sequence number."""

_SIGNAL_CHECK = 0.2  # On Windows, Ctrl-C does not interrupt a wait for a lock.


class Source(NamedTuple):
    rows: Callable[[Run, int, asyncio.Task[None]], AsyncGenerator[Batch, None]]
    meta_key: str
    """Under which the store keeps how far the reader has got."""
    repeats_row_in_hand: bool
    """A row counts as delivered only when the next is asked for."""
    conclude: Callable[[Run], None]


class _Delivery:
    """One run. All that needs closing lives in the task of `produce`.

    Python closes an abandoned generator late or not at all, but a task is at least cancelled when its loop
    ends.
    """

    def __init__(self, source: Source, targets: Sequence[Target], given: Mapping[str, Any]) -> None:
        self._source, self._targets, self._given = source, targets, given
        self._delivered = 0
        self.is_taken = asyncio.Event()
        """The reader has been through the batch that was offered."""

    def rows(self, batch: Batch) -> Iterator[Any]:
        """This runs in the reader's thread."""
        for sequence, row in batch:
            if not self._source.repeats_row_in_hand:
                self._delivered = sequence
            yield row
            self._delivered = sequence

    async def produce(self, offer: Callable[[Batch], None]) -> None:
        with ExitStack() as cleanup:
            if not (given := self._given).get("state"):
                folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="crawler-"))
                given = {**given, "state": folder}
            async with open_run(self._targets, given) as run:
                self._delivered = getattr(run.store.meta, self._source.meta_key)
                crawling = asyncio.create_task(run.crawl())
                try:
                    await self._offer(run, crawling, offer)
                    await crawling
                    self._source.conclude(run)
                finally:
                    crawling.cancel()
                    while not crawling.done():  # Another cancellation must not close the store under it.
                        with suppress(asyncio.CancelledError):
                            await asyncio.wait([crawling])
                    self._save(run)

    async def _offer(self, run: Run, crawling: asyncio.Task[None], offer: Callable[[Batch], None]) -> None:
        async with aclosing(self._source.rows(run, self._delivered, crawling)) as batches:
            async for batch in batches:
                self.is_taken.clear()
                offer(batch)
                await self.is_taken.wait()
                self._save(run)

    def _save(self, run: Run) -> None:
        if not run.store.has_failed:
            with run.store.transaction():
                setattr(run.store.meta, self._source.meta_key, self._delivered)


class Stream(AsyncGenerator[T, None]):
    """Under `async for` the crawl runs on the caller's event loop, and under `for` in a thread of its own."""

    def __init__(
        self, source: Source, targets: Sequence[Target], given: Mapping[str, Any], convert: Callable[[Any], T]
    ) -> None:
        self._delivery, self._convert = _Delivery(source, targets, given), convert
        self._is_started = False

    def __iter__(self) -> Iterator[T]:
        return _in_thread(self._once(), self._convert)

    async def asend(self, value: None) -> T:
        return await self._on_loop.asend(value)

    async def athrow(self, *exception: Any) -> T:
        return await self._on_loop.athrow(*exception)

    async def aclose(self) -> None:
        if "_on_loop" in vars(self):
            await self._on_loop.aclose()

    @cached_property
    def _on_loop(self) -> AsyncGenerator[T, None]:
        return _on_this_loop(self._once(), self._convert)

    def _once(self) -> _Delivery:
        if self._is_started:  # A second loop would otherwise look like a crawl with no more to give.
            raise RuntimeError("this crawl has been read already: call crawl or scrape again")
        self._is_started = True
        return self._delivery


async def _on_this_loop(delivery: _Delivery, convert: Callable[[Any], T]) -> AsyncGenerator[T, None]:
    offered: asyncio.Queue[Batch | None] = asyncio.Queue()
    producing = asyncio.create_task(delivery.produce(offered.put_nowait))
    producing.add_done_callback(lambda _: offered.put_nowait(None))
    try:
        while batch := await offered.get():
            for row in delivery.rows(batch):
                yield convert(row)
            delivery.is_taken.set()
        await producing
    finally:
        producing.cancel()
        await asyncio.wait([producing])


def _in_thread(delivery: _Delivery, convert: Callable[[Any], T]) -> Iterator[T]:
    offered: SimpleQueue[Batch | None] = SimpleQueue()
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    loop = runner.get_loop()
    producing = loop.create_task(delivery.produce(offered.put))

    def work() -> None:
        try:
            with runner, suppress(BaseException):  # The reader finds it in the task.
                loop.run_until_complete(producing)
        finally:
            offered.put(None)

    def stop() -> None:
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(producing.cancel)
        if thread is not threading.current_thread():  # The garbage collector may call this from anywhere.
            thread.join()
        atexit.unregister(stop)

    # A daemon, or a program that has left its iterator unfinished would never reach its exit handlers.
    thread = threading.Thread(target=work, name="crawler", daemon=True)
    atexit.register(stop)
    thread.start()
    try:
        while batch := _next(offered):
            yield from map(convert, delivery.rows(batch))
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(delivery.is_taken.set)
        producing.result()
    finally:
        stop()


def _next(offered: SimpleQueue[Batch | None]) -> Batch | None:
    while True:
        with suppress(Empty):
            return offered.get(timeout=_SIGNAL_CHECK)
