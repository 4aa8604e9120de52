"""The program of one part of a run with --parts. It is an ordinary crawl, which takes its caller's order."""

import asyncio
import gzip
import io
import json
import logging
import os
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from ...core.errors import StateError, UsageError
from ...core.event_loop import run as run_loop
from ...core.messages import log
from ...core.model import Progress
from ...core.settings.tuning import Tuning
from ...features.parts.line import Line, LineExchange
from ...features.parts.messages import Answer, Blocks, Ended, Figures, Order, Stop, Warned
from ...features.scripts.loading import script_functions
from ...store.blocklist import BlockedHosts
from ...store.files import DamagedError
from ...store.folder import StateFolder
from ..arguments import Arguments
from ..folders import state_folder
from ..inputs.seeds import Seed, SeedSource
from ..open import open_arguments
from ..run import Run
from ..verdict import find_gaps

_FIGURES_INTERVAL = 0.5


class _Forwarding(logging.Handler):
    def __init__(self, line: Line) -> None:
        super().__init__(logging.WARNING)
        self._line = line

    def emit(self, record: logging.LogRecord) -> None:
        self._line.send(Warned(record.getMessage()))


class Member:
    def __init__(self, line: Line) -> None:
        self._line, self._order, self._exchange = line, line.order, LineExchange(line)
        self._folder = state_folder(line.order.folder)
        self._stopped = asyncio.Event()

    async def main(self) -> Ended:
        loop, lease = asyncio.get_running_loop(), self._order.given.get("tuning", Tuning()).part_lease

        def hear(message: object) -> None:
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(self._hear, message)

        self._line.open(lease, hear)
        with suppress(TimeoutError):
            async with asyncio.timeout(2 * lease):
                while self._folder.is_running():  # An earlier copy, whose lease has yet to run out.
                    await asyncio.sleep(0.1)
        try:
            return await self._crawl()
        except (UsageError, StateError) as error:
            return Ended(UsageError(error) if isinstance(error, UsageError) else StateError(str(error)))
        except Exception:  # noqa: BLE001 - Nobody may be watching this machine's output.
            return Ended(StateError(f"part {self._order.given['part']} failed: {traceback.format_exc()}"))

    def _hear(self, message: object) -> None:
        match message:
            case Answer():
                self._exchange.hear(message)
            case Blocks(changes):
                self._block(changes)
            case Stop():
                self._stopped.set()

    def _block(self, changes: Mapping[str, bool]) -> None:
        if changes:
            self._folder.create()
            with BlockedHosts.open(self._folder.blocklist) as hosts:
                hosts.add(name for name, is_blocked in changes.items() if is_blocked)
                hosts.remove(name for name, is_blocked in changes.items() if not is_blocked)

    async def _crawl(self) -> Ended:
        order = self._order
        with BlockedHosts.reading(self._folder.blocklist) as hosts:
            lifted = dict.fromkeys(hosts, False)
        self._block(lifted | dict.fromkeys(order.blocked, True))
        async with AsyncExitStack() as stack:
            run = await stack.enter_async_context(open_arguments(self._arguments(), is_command=True))
            self._follow_the_whole(run)
            if run.settings.needs.chosen_links:
                sys.setswitchinterval(0.0005)  # As on the command line.
            for helper in self._report(run), self._stop_when_told(run):
                stack.callback(asyncio.create_task(helper).cancel)
            await run.crawl()
            self._line.send(_figures(run))
            return Ended(None, not run.store.meta.awaits_parts, find_gaps(run.store))

    def _arguments(self) -> Arguments:
        order, folder = self._order, self._folder
        given: dict[str, Any] = order.given | {
            "forget_settings": True,
            "order": order,
            "exchange": self._exchange,
        }
        given["known"] = tuple(path or order.folder for path in given["known"])
        for name, content in order.files.items():
            given[name] = _as_file(given[name], content)
        given |= script_functions(given) | _how_to_begin(folder, order)
        return Arguments(given, folder, [_source(order)])

    def _follow_the_whole(self, run: Run) -> None:
        store, order = run.store, self._order
        with store.transaction():
            if store.meta.whole_id != order.crawl_id:
                store.meta.whole_id = order.crawl_id
                store.meta.awaits_walls = order.awaits_walls and self._folder.previous.exists()
            marks = store.meta.whole_runs
            store.meta.whole_runs = marks + [store.records.last_sequence()] * (order.runs - len(marks))
            store.meta.awaits_parts = True

    async def _report(self, run: Run) -> None:
        while True:
            if isinstance(run.progress(), Progress):
                self._line.send(_figures(run))
            await asyncio.sleep(_FIGURES_INTERVAL)

    async def _stop_when_told(self, run: Run) -> None:
        await self._stopped.wait()
        run.stop()


def _how_to_begin(folder: StateFolder, order: Order) -> dict[str, bool]:
    """The part starts over, or is replayed, when the whole crawl has been."""
    if folder.exists():
        try:
            with folder.reading() as store:
                if store.meta.created_at == order.created_at:
                    return {"replay": True} if store.meta.whole_id not in ("", order.crawl_id) else {}
        except DamagedError as error:
            log.warning("%s is damaged (%s), so its part starts afresh", folder.store, error.cause)
    return {"restart": True, "refresh": order.is_refresh}


def _as_file(path: str, content: bytes) -> str:
    """The caller's file, if this machine has it too. Otherwise one with no name, in memory where possible."""
    with suppress(OSError):
        if Path(path).read_bytes() == content:
            return path
    with os.fdopen(os.memfd_create(""), "wb") if hasattr(os, "memfd_create") else TemporaryFile() as file:
        file.write(content)
        file.seek(0)
        return f"/dev/fd/{os.dup(file.fileno())}"  # It lasts as long as the process.


def _source(order: Order) -> SeedSource:
    class Sent(SeedSource):
        def read(
            self, folder: StateFolder | None = None, warn: Callable[[str], None] = lambda _: None
        ) -> Iterator[Seed]:
            return (Seed(*json.loads(line)) for line in gzip.open(io.BytesIO(order.seeds)))

    return Sent("file", "the whole crawl", order.seeds_stamp, pipe=io.BytesIO())


def _figures(run: Run) -> Figures:
    tallies: list[Any] = run.store.db.execute("SELECT * FROM tallies").fetchall()
    progress = run.progress()
    return Figures(tallies, run.store.queue.length, *(progress if isinstance(progress, Progress) else ()))


if __name__ == "__main__":
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    log.addHandler(_Forwarding(line := Line()))
    line.close(run_loop(Member(line).main()))
