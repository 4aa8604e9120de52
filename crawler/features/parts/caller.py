"""Running all the parts of a crawl on a cluster, until they have ended together. Start at `Caller.run`.

Invariants:
- Two copies of a part never run at once. On one disk, the folder's lock sees to that. A part moves to another
  only after its lease has run out: see `line.py`.
- A part's home is written down before it starts there.
- When one part ends by itself, all are stopped, as one crawl would be.
"""

import asyncio
import pickle
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ...core import engine
from ...core.errors import StateError
from ...core.messages import log
from ...store.blocklist import BlockedHosts
from ...store.folder import StateFolder
from . import PartsSettings
from .board import Board
from .cluster import Cluster, WorkerError, connect
from .homes import Homes
from .host import Folder, Host, copy
from .messages import Blocks, Ended, Figures, Order, Post, Stop, Warned

_MOST_FAILURES = 6  # Of one part, each soon after the last.
_STARTING_AT_ONCE = 4  # On one worker. With many more, none might answer within its lease.
_SOON = 120.0
_REMEMBERED_WARNINGS = 1000


class PartError(Exception):
    """A part's process has died."""


class Caller:
    def __init__(self, settings: PartsSettings, folder: StateFolder, order: Order, module: str) -> None:
        """`module` is the program that each part runs."""
        assert settings.parts
        self._settings, self._folder, self._order, self._module = settings, folder, order, module
        self._count, self.homes = settings.parts, Homes(folder.parts)
        self.figures: dict[int, Figures] = {}
        self.endings: dict[int, Ended] = {}
        self._is_stopping = False
        self._failures: dict[int, int] = {}
        self._starting = defaultdict[str, asyncio.Semaphore](lambda: asyncio.Semaphore(_STARTING_AT_ONCE))
        self._begun: set[int] = set()
        self._unplaced: set[asyncio.Task[None]] = set()
        self._warnings: set[str] = set()

    def stop(self) -> None:
        self._is_stopping = True
        for task in self._unplaced:
            task.cancel()

    async def run(self) -> None:
        """Raises StateError if the cluster fails. A part's own error is in `endings`."""
        self._folder.parts.mkdir(exist_ok=True)
        async with connect(self._settings.cluster, self._folder.parts, self._settings.tuning) as cluster:
            try:
                async with asyncio.TaskGroup() as tasks:
                    watching = tasks.create_task(cluster.watch())
                    while not self._is_stopping and await self._round(cluster):
                        pass
                    watching.cancel()
            except ExceptionGroup as failures:
                raise engine.first_cause(failures) from None

    async def _round(self, cluster: Cluster) -> bool:
        """True if the parts must run again."""
        self._board = Board(self._count, self._settings.max_pages)
        self._is_round_over = False
        self.endings.clear()
        async with asyncio.TaskGroup() as tasks:
            for number in range(1, self._count + 1):
                tasks.create_task(self._keep_running(cluster, number))
        return self._is_round_over

    async def _keep_running(self, cluster: Cluster, number: int) -> None:
        while not (self._is_stopping or self._is_round_over):
            began = time.monotonic()
            try:
                return await self._run_once(cluster, number)
            except (WorkerError, PartError) as error:
                is_soon = time.monotonic() - began < _SOON
                self._failures[number] = self._failures.get(number, 0) * is_soon + 1
                if self._failures[number] >= _MOST_FAILURES:
                    raise StateError(f"part {number} keeps failing: {error}. All it saved is safe") from None
                log.info("Part %d was lost (%s).", number, error)
                self._board.wake(number)
                self._is_round_over |= self._board.is_split
        return None

    async def _run_once(self, cluster: Cluster, number: int) -> None:
        homes, here = self.homes, Folder(str(self._folder.parts / str(number)))
        # A part that has been lost in this run may still be running where it was.
        is_bound = number in self._begun or (number in homes.away and bool(self._settings.cluster))
        self._unplaced.add(task := asyncio.current_task())  # type: ignore[arg-type]
        try:
            worker, disk = await cluster.place(number, homes.disks[number] if is_bound else None)
        finally:
            self._unplaced.discard(task)
        folder = str(Path(disk.path, str(number)))
        async with cluster.host(worker, folder) as host:
            if disk.id and not (number in homes.away and homes.disks[number] == disk.id):
                await copy(here, host)
            homes.note(number, disk.id, is_away=bool(disk.id))
            self._begun.add(number)
            self.endings[number] = ending = await self._talk(host, number, folder, self._starting[worker])
            if ending.error or not (self._board.has_finished(number) or self._is_round_over):
                self.stop()
            await host.stop()
            if disk.id and self._settings.collect:
                await copy(host, here)
                homes.note(number, disk.id, is_away=False)

    async def _talk(self, host: Host, number: int, folder: str, starting: asyncio.Semaphore) -> Ended:
        given = self._order.given | {"part": f"{number}/{self._count}"}
        if number in self.figures:  # It has done that in this run.
            given.pop("retry_failed", None)
        with BlockedHosts.reading(self._folder.blocklist) as hosts, hosts.snapshot():
            blocks = self._blocks(hosts.version())
            turn: list[object] = [self._order._replace(given=given, folder=folder, blocked=list(hosts))]
        async with starting:
            await host.start(self._module)
            data = await host.relay(pickle.dumps(turn))
        while data:
            turn = [*filter(None, [next(blocks)]), *[Stop()] * (self._is_stopping or self._is_round_over)]
            for message in pickle.loads(data):
                match message:
                    case Post():
                        turn.append(self._board.post(message))
                        self._is_round_over |= self._board.is_split
                    case Figures():
                        self.figures[number] = message
                    case Warned(text) if text not in self._warnings:  # Several parts may say the same.
                        log.warning("%s", text)
                        if len(self._warnings) < _REMEMBERED_WARNINGS:
                            self._warnings.add(text)
                    case Ended():
                        return message
            data = await host.relay(pickle.dumps(turn))
        raise PartError("its process died")

    def _blocks(self, version: int) -> Iterator[Blocks | None]:
        """What has changed on the blocklist, which is read about once a second."""
        while True:
            due = time.monotonic() + 1
            while time.monotonic() < due:
                yield None
            with BlockedHosts.reading(self._folder.blocklist) as hosts, hosts.snapshot():
                changes, version = dict(hosts.changes(version)), hosts.version()
            yield Blocks(changes) if changes else None
