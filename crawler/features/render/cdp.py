"""The Chrome DevTools Protocol over a pipe: JSON messages, each ended by a zero byte.

Invariant: every call ends, with its result or with an exception, once the browser has gone.
"""

import asyncio
import itertools
import json
import os
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, cast

Message = dict[str, Any]
Listener = Callable[[str, Message], None]
"""Takes an event's name and its parameters."""

_KEPT_STDERR = 8000


class CommandError(Exception):
    """The browser has refused a command, as it does when the command's tab or document has gone."""


class BrowserGoneError(Exception):
    """The browser's process has ended."""


class Connection(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.listeners: dict[str | None, Listener] = {}
        """By session. The browser's own is None."""
        self.is_open = True
        self.stderr = b""
        self._loop = asyncio.get_running_loop()
        self._ids = itertools.count(1)
        self._calls: dict[int, asyncio.Future[Message]] = {}
        self._pieces: list[bytes] = []
        self._exited = asyncio.Event()

    @classmethod
    async def start(cls, command: Sequence[str], environment: Mapping[str, str]) -> "Connection":
        # A session of its own keeps Ctrl-C from the browser, and lets all of its processes be ended at once.
        loop = asyncio.get_running_loop()
        return (await loop.subprocess_exec(cls, *command, env=dict(environment), start_new_session=True))[1]

    async def call(self, method: str, session: str | None = None, /, **parameters: Any) -> Message:
        if not self.is_open:
            raise BrowserGoneError
        number = self.send(method, session, **parameters)
        self._calls[number] = self._loop.create_future()
        try:
            return await self._calls[number]
        finally:
            del self._calls[number]

    def send(self, method: str, session: str | None = None, /, **parameters: Any) -> int:
        """A command whose result is not needed. Those of one session are carried out in order."""
        message: Message = {"id": next(self._ids), "method": method, "params": parameters}
        if session:
            message["sessionId"] = session
        if self.is_open and not self._input.is_closing():
            self._input.write(json.dumps(message).encode() + b"\0")
        return int(message["id"])

    async def close(self) -> None:
        self.kill()
        await self._exited.wait()
        self._transport.close()

    def kill(self) -> None:
        """The browser holds nothing that is worth saving."""
        if not self.is_open:
            return
        self.is_open = False
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._transport.get_pid(), signal.SIGKILL)
        self._input.close()  # This ends it too, should root lack the right to signal another user's process.
        for result in self._calls.values():
            if not result.done():
                result.set_exception(BrowserGoneError())
        for listener in list(self.listeners.values()):
            listener("Inspector.detached", {})

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self._input = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self.stderr = (self.stderr + data)[-_KEPT_STDERR:]
            return
        *ends, rest = data.split(b"\0")
        for end in ends:
            text, self._pieces = b"".join([*self._pieces, end]).decode(errors="replace"), []
            with suppress(json.JSONDecodeError):  # A program that is no browser may write anything.
                self._receive(json.loads(text))
        self._pieces.append(rest)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self.kill()

    def process_exited(self) -> None:
        self.kill()
        self._exited.set()

    def _receive(self, message: Message) -> None:
        if "id" not in message:
            if listener := self.listeners.get(message.get("sessionId")):
                listener(message["method"], message.get("params", {}))
        elif (result := self._calls.get(message["id"])) and not result.done():
            if "error" in message:
                result.set_exception(CommandError(message["error"].get("message")))
            else:
                result.set_result(message["result"])
