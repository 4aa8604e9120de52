"""A part's end of the line to its caller: its standard input and output, which a Dask worker relays.

Invariant: the process ends at once when the line closes, or has been silent for the length of its lease. The
caller waits longer than that before it starts the part on another machine.
"""

import asyncio
import faulthandler
import os
import pickle
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, NoReturn

from ...frontier.queues import CrawlLimits
from .exchange import Envelope
from .membership import State, Status
from .messages import Answer, Ended, Order, Post

HEAD_BYTES = 8
"""Each turn starts with its length."""
_LONGEST_TURN = 0.5


class Line:
    """A thread takes the turns, so a part that is busy for minutes is not taken for dead."""

    def __init__(self) -> None:
        self._input, self._output = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        self._nowhere = os.open(os.devnull, os.O_RDWR)
        os.dup2(self._nowhere, 0)
        os.dup2(2, 1)  # A script may print.
        self._unsent: SimpleQueue[object] = SimpleQueue()
        self.send = self._unsent.put
        self.order: Order = self._read()[0]

    def open(self, lease: float, hear: Callable[[Any], object]) -> None:
        """`hear` is called in the line's thread."""
        self._thread = threading.Thread(target=self._take_turns, args=(lease, hear), daemon=True)
        self._thread.start()

    def close(self, last: Ended) -> None:
        self.send(last)
        self._thread.join()

    def _take_turns(self, lease: float, hear: Callable[[Any], object]) -> None:
        while True:
            # Of the timers that Python has, only this one can end a process without holding the GIL.
            faulthandler.dump_traceback_later(lease, file=self._nowhere, exit=True)
            messages = []
            with suppress(Empty):
                messages.append(self._unsent.get(timeout=_LONGEST_TURN))
                while True:
                    messages.append(self._unsent.get_nowait())
            self._write(pickle.dumps(messages))
            if any(isinstance(message, Ended) for message in messages):
                return
            for message in self._read():
                hear(message)

    def _read(self) -> Any:
        try:
            return pickle.loads(self._input.read(int.from_bytes(self._input.read(HEAD_BYTES))))
        except (EOFError, OSError, pickle.UnpicklingError):
            _die()

    def _write(self, data: bytes) -> None:
        try:
            self._output.write(len(data).to_bytes(HEAD_BYTES) + data)
            self._output.flush()
        except OSError:
            _die()


def _die() -> NoReturn:
    os._exit(1)  # A crawl may be killed at any instant.


class LineExchange:
    """The exchange of a part that has a caller. It also asks for this part's share of --max-pages."""

    name = "the cluster"

    def __init__(self, line: Line) -> None:
        self._line = line
        self._answers: asyncio.Queue[Answer] = asyncio.Queue()
        self.hear = self._answers.put_nowait
        self._limits: CrawlLimits | None = None
        self._has_use_for_pages = True

    def share(self, limits: CrawlLimits, wake: Callable[[], None]) -> None:
        """From now on, the part takes only the pages that it is given."""
        self._limits, self._wake = limits, wake
        limits.max_pages = limits.pages

    async def post(
        self, own: Status, replaces: str, batches: Mapping[int, Envelope]
    ) -> tuple[list[Status], list[Envelope]]:
        pickled = {number: pickle.dumps(batch) for number, batch in batches.items()}
        self._line.send(Post(own, pickled, *self._allowance(own)))
        while (answer := await self._answers.get()).beat != own.beat:  # That of a post that was given up.
            pass
        self._has_use_for_pages |= bool(answer.batches)
        if answer.more_pages and self._limits:
            self._limits.max_pages = (self._limits.max_pages or 0) + answer.more_pages
            self._wake()
        return answer.statuses, list(map(pickle.loads, answer.batches))

    async def clear(self, parts: int) -> None:
        pass

    def _allowance(self, own: Status) -> tuple[int, bool]:
        if not (limits := self._limits):
            return 0, False
        if own.state == State.IDLE and not limits.is_reached:  # It has nothing that it can fetch.
            limits.max_pages, self._has_use_for_pages = limits.pages, False
        wants_more = limits.is_reached and self._has_use_for_pages and not own.has_ended
        return max(limits.max_pages or 0, limits.pages), wants_more
