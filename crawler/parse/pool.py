"""The parser processes, as the crawl sees them.

Invariants:
- A process answers its jobs in order, so when it dies, the first unanswered job is the one that it had.
- Every job gets an answer. It is a failure if the job kills two processes, passes a limit or meets a bug.
- A process is started only when all the others have fallen behind.
"""

import asyncio
import json
import os
import signal
import sys
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, cast

from ..core.errors import StateError
from ..core.messages import Warnings, plain
from ..core.model import Format, Request, Response
from ..core.results import ParseResult
from ..core.robots import product_token
from ..core.settings import Settings
from . import jobs

# Jobs sent ahead to one process. More would keep it no busier, and a slow page would hold them all up.
_PIPELINE = 32
_BEHIND = 0.05  # A process is behind when its oldest job has waited this many seconds.
_START = 0.1  # About what it costs to start another, so the others may be behind for that long in all.
# Jobs go out together: each round that brings more holds them for another, up to a full batch. A parser that
# is woken for each job has lost the processor's cache in between, and takes a third more CPU.
_ROUND, _BATCH = 0.004, 16
# Otherwise glibc hands each page's tree back to the system, and the next page faults it in again.
_ALLOCATOR = {"MALLOC_TRIM_THRESHOLD_": str(8 << 20), "MALLOC_MMAP_THRESHOLD_": str(1 << 20)}
_MAX_DEFAULT_PARSERS = 4
_MAX_FAILED_STARTS = 3
_SHOWN_BUGS = 3
_SHOWN_CHARACTERS = 4000
_OUT_OF_TIME = -getattr(signal, "SIGPROF", 1000)


def options_of(settings: Settings) -> jobs.Options:
    return jobs.Options(
        token=product_token(settings.user_agent),
        strip_params=settings.strip_param,
        assets=settings.assets,
        whole_pages=settings.assets and settings.needs.whole_bodies,
        checks_links=settings.checks_links,
        keeps_routes=settings.needs.routes,
        chosen_links=settings.needs.chosen_links,
    )


@dataclass(slots=True)
class _Task:
    url: str
    frame: tuple[bytes, bytes]
    result: asyncio.Future[ParseResult]
    sent_at: float = 0.0
    deaths: int = 0


class _Process(asyncio.SubprocessProtocol):
    def __init__(self, pool: "ParserPool") -> None:
        self.tasks: deque[_Task] = deque()
        self.transport: asyncio.SubprocessTransport | None = None
        self.is_ready = False
        self.stderr = b""
        self.ended = asyncio.Event()
        self._pool = pool
        self._received = bytearray()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.SubprocessTransport, transport)
        self._input = cast(asyncio.WriteTransport, self.transport.get_pipe_transport(0))

    def send(self, tasks: list[_Task], now: float) -> None:
        for task in tasks:
            task.sent_at = now
        self.tasks += tasks
        if not self._input.is_closing():
            self._input.writelines([piece for task in tasks for piece in task.frame])

    def is_behind(self, now: float) -> bool:
        return bool(self.tasks) and now - self.tasks[0].sent_at > _BEHIND

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self.stderr = (self.stderr + data)[-_SHOWN_CHARACTERS:]
            return
        received, at = self._received, 0
        received += data
        while (start := at + jobs.LENGTH.size) <= len(received):
            if (end := start + jobs.LENGTH.unpack_from(received, at)[0]) > len(received):
                break
            if end == start:  # An empty frame says that the process has started.
                self.is_ready = True
            else:
                self._pool.finish(self.tasks.popleft(), *jobs.read_result(received[start:end]))
            at = end
        del received[:at]
        self._pool.hand_out()

    def connection_lost(self, exc: Exception | None) -> None:
        assert self.transport is not None
        self.ended.set()
        self._pool.remove(self, self.transport.get_returncode(), self.stderr.decode(errors="replace"))
        self.transport.close()


class ParserPool:
    def __init__(
        self, settings: Settings, extractors: Sequence[jobs.ExtractorSpec] = (), compresses: bool = False
    ) -> None:
        """With `compresses`, a body that has yet to be stored comes back among its results."""
        self._compresses = compresses
        self._options = json.dumps([options_of(settings), extractors])
        self._size = settings.parsers or min(os.cpu_count() or 1, _MAX_DEFAULT_PARSERS)
        self._loop = asyncio.get_running_loop()
        self._processes: list[_Process] = []
        self._waiting: deque[_Task] = deque()
        self._spawning: set[asyncio.Task[None]] = set()
        self._next_round_timer: asyncio.TimerHandle | None = None
        self._time_behind = 0.0
        self._failed_starts = 0
        self._start_failure = ""
        self._bugs = Warnings("pages on which the parser failed", _SHOWN_BUGS)
        self._closed = False

    async def __aenter__(self) -> Self:
        await self._spawn(self._add_process())
        return self

    async def __aexit__(self, *failure: object) -> None:
        self._closed = True
        if self._next_round_timer:
            self._next_round_timer.cancel()
        await asyncio.gather(*self._spawning)
        for process in list(self._processes):
            if process.transport:
                process.transport.close()  # That kills it too.
                await process.ended.wait()

    def parse(self, request: Request, response: Response) -> asyncio.Future[ParseResult]:
        body = b"" if response.format == Format.BYTES else response.body  # Only its headers are read.
        compresses = (
            self._compresses and not response.original and 0 < len(body) <= jobs.MAX_RESULT_BYTES // 4
        )
        job = jobs.Job(request.url, int(response.format), response.headers, body, request.kind, compresses)
        task = _Task(request.url, jobs.frame_job(job), self._loop.create_future())
        self._waiting.append(task)
        self.hand_out()
        return task.result

    def hand_out(self) -> None:
        if self._next_round_timer or self._closed or not self._waiting:
            return
        now = self._loop.time()
        if len(self._processes) < self._size and all(process.is_behind(now) for process in self._processes):
            self._time_behind += _ROUND
            if self._time_behind > _START or not self._processes:
                self._time_behind = 0.0
                self._grow()
        for process in self._processes:  # The first gets all that it can take, which keeps its caches warm.
            count = min(len(self._waiting), _PIPELINE - len(process.tasks))
            if count and process.is_ready and not process.is_behind(now):
                process.send([self._waiting.popleft() for _ in range(count)], now)
        self._next_round_timer = self._loop.call_later(_ROUND, self._next_round, len(self._waiting))

    def _next_round(self, waiting_before: int) -> None:
        if waiting_before < len(self._waiting) < _BATCH:
            self._next_round_timer = self._loop.call_later(_ROUND, self._next_round, len(self._waiting))
        else:
            self._next_round_timer = None
            self.hand_out()

    def finish(self, task: _Task, parsed: ParseResult, traceback: str = "") -> None:
        if traceback:
            self._bugs.warn(f"{task.url}: {parsed.failure}: {_one_line(traceback)}")
        if not task.result.done():
            task.result.set_result(parsed)

    def remove(self, process: _Process, exit_code: int | None, stderr: str) -> None:
        """The process has ended, or never started. Its jobs go to the others."""
        self._processes.remove(process)
        if process.is_ready:
            self._failed_starts = 0
        else:
            self._failed_starts += 1
            self._start_failure = _one_line(stderr) or f"it ended with status {exit_code}"
        if process.tasks:
            process.tasks[0].deaths += 1
            if exit_code == _OUT_OF_TIME:
                self.finish(process.tasks.popleft(), ParseResult(failure="parsing it took too long"))
            elif process.tasks[0].deaths > 1:  # The first time, something else may have ended the process.
                self.finish(
                    process.tasks.popleft(), ParseResult(failure="parsing it crashed the parser"), stderr
                )
            self._waiting.extendleft(reversed(process.tasks))
        self.hand_out()

    def _grow(self) -> None:
        if self._failed_starts < _MAX_FAILED_STARTS:
            spawning = self._loop.create_task(self._spawn(self._add_process()))
            self._spawning.add(spawning)
            spawning.add_done_callback(self._spawning.discard)
        while self._waiting and not self._processes:
            if not (result := self._waiting.pop().result).done():
                message = f"cannot start a parser process with {sys.executable}: {self._start_failure}"
                result.set_exception(StateError(message))

    def _add_process(self) -> _Process:
        self._processes.append(_Process(self))
        return self._processes[-1]

    async def _spawn(self, process: _Process) -> None:
        # A fresh interpreter never imports the user's script. Its own session keeps Ctrl-C from it.
        try:
            await self._loop.subprocess_exec(
                lambda: process,
                *(sys.executable, "-P", "-m", "crawler.parse.worker", self._options),
                env=_ALLOCATOR | os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                start_new_session=True,
            )
        except OSError as error:
            self.remove(process, None, str(error))


def _one_line(traceback: str) -> str:
    """A message is one line, so that text from a site cannot pass for a message of its own."""
    lines = (line.strip() for line in traceback[-_SHOWN_CHARACTERS:].splitlines())
    return plain(" | ".join(line for line in lines if line.strip("^~")))
