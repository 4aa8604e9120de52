"""The event loop of a command that crawls, and its signals."""

import asyncio
import signal
import sys
from collections.abc import Callable

from ..core.event_loop import run
from . import terminal

__all__ = ["Signals", "run"]


class Signals:
    """The first asks the work to stop. The second cancels it, with the requests in flight."""

    def __init__(self, stop: Callable[[], None], work: asyncio.Task[None]) -> None:
        self.received: int | None = None
        self._stop, self._work = stop, work
        loop = asyncio.get_running_loop()
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            number = getattr(signal, name, None)
            if number is None or (name == "SIGHUP" and signal.getsignal(number) is signal.SIG_IGN):  # nohup
                continue
            if sys.platform == "win32":
                signal.signal(number, lambda received, _: loop.call_soon_threadsafe(self._handle, received))
            else:
                loop.add_signal_handler(number, self._handle, number)

    def _handle(self, number: int) -> None:
        if self.received is None:
            self.received = number
            self._stop()
            terminal.say("Stopping once the requests in flight are done. Ctrl-C again stops at once.")
        else:
            self._work.cancel()
