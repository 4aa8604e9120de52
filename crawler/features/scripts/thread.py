"""The thread in which plain handlers run, one at a time, so that a slow one holds up no request."""

import asyncio
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")

_LOAN = 0.05
"""The longest that the loop stands still while an idle thread runs its new calls. Two threads that take turns
at the interpreter's lock cost a fifth more CPU than one after the other."""


class HandlerThread:
    """Unlike an executor's, it does not keep the process from ending while a handler is stuck."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._gathered: list[Callable[[], None]] = []
        self._calls: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._done = threading.Event()
        self._done.set()
        threading.Thread(target=self._work, name="crawler-handlers", daemon=True).start()

    def run(self, function: Callable[[], T]) -> asyncio.Future[T]:
        """`function` must not raise."""
        result: asyncio.Future[T] = self._loop.create_future()

        def finish(value: T) -> None:
            if not result.cancelled():
                result.set_result(value)

        def call() -> None:
            if not result.cancelled():
                value = function()
                with suppress(RuntimeError):  # The loop has closed meanwhile.
                    self._loop.call_soon_threadsafe(finish, value)

        if not self._gathered:
            self._loop.call_soon(self._hand_over)
        self._gathered.append(call)
        return result

    def _hand_over(self) -> None:
        was_idle, self._done = self._done.is_set(), threading.Event()
        for call in *self._gathered, self._done.set:
            self._calls.put(call)
        self._gathered.clear()
        if was_idle:
            self._done.wait(_LOAN)

    def close(self) -> None:
        self._calls.put(None)

    def _work(self) -> None:
        for call in iter(self._calls.get, None):
            call()
