"""A Dask cluster, as the caller sees it: its workers, their disks, and actors on them."""

import asyncio
import logging
import socket
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import dask.config
from distributed import Client, Scheduler, Security, Worker

from ... import __version__
from ...core.errors import StateError, UsageError
from ...core.messages import log
from ...core.settings.tuning import Tuning
from .host import Disk, Host, find_disk, lasting_name

T = TypeVar("T")

_LOOK_INTERVAL = 1.0
_CONNECT_WAIT = 15.0
_LOCAL: dict[str, Any] = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.scheduler.worker-ttl": None,  # It shares our process, which may be suspended.
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.scheduler.work-stealing": False,
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
}


class WorkerError(Exception):
    """A worker has failed, or is silent."""


@asynccontextmanager
async def connect(address: str | None, parts: Path, tuning: Tuning) -> AsyncIterator["Cluster"]:
    """With no address, a cluster is started in this process. `parts` is the folder of the parts' folders."""
    for name in ("distributed", "tornado"):  # Each fault that matters reaches us as an exception.
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [logging.NullHandler()], False
    async with AsyncExitStack() as stack:
        target, options = (address, {}) if address else await _start_local(stack)
        client = cast(Any, Client)(target, asynchronous=True, timeout=_CONNECT_WAIT, **options)
        stack.push_async_callback(_close, client)
        try:
            await client
        except Exception as error:  # noqa: BLE001 - Dask has no class of its own for this.
            raise StateError(
                f"cannot reach a Dask scheduler at {address}: {_cause(error)}. Is `dask scheduler` running?"
            ) from None
        cluster = Cluster(client, address or "this machine", parts, tuning)
        await cluster.look(is_first=True)
        yield cluster


async def _start_local(stack: AsyncExitStack) -> tuple[str, dict[str, Any]]:
    """Whoever can talk to Dask can run code, so it takes a key that only this process has."""
    stack.enter_context(dask.config.set(_LOCAL))
    security = cast(Any, Security).temporary()
    private = {"host": "127.0.0.1", "protocol": "tls", "security": security, "dashboard": False}
    private["dashboard_address"] = "127.0.0.1:0"
    scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="crawler-"))
    scheduler = await stack.enter_async_context(cast(Any, Scheduler)(port=0, **private))
    worker = cast(Any, Worker)(
        scheduler.address, nthreads=1, memory_limit=0, local_directory=scratch, **private
    )
    await stack.enter_async_context(worker)
    return scheduler.address, {"security": security, "direct_to_workers": True}


async def _close(client: Any) -> None:
    with suppress(Exception):
        await asyncio.wait_for(client.close(), _LOOK_INTERVAL)


def _cause(error: BaseException) -> str:
    return " ".join(str(error).split()) or "it does not answer"


class Cluster:
    def __init__(self, client: Any, name: str, parts: Path, tuning: Tuning) -> None:
        self._client, self._name, self._tuning = client, name, tuning
        self._crawl = socket.gethostname(), str(parts.absolute()), lasting_name(parts / "name")
        self._disks: dict[str, Disk] = {}
        """Of each worker that is fit to hold a part."""
        self._threads: dict[str, int] = {}
        self._examined: dict[str, asyncio.Task[None]] = {}
        self._placed: dict[int, str] = {}

    async def watch(self) -> None:
        """Until cancelled. Raises StateError when the scheduler is lost."""
        while True:
            await asyncio.sleep(_LOOK_INTERVAL)
            await self.look()

    async def look(self, is_first: bool = False) -> None:
        threads = None
        if self._client.status == "running":
            with suppress(WorkerError):
                threads = await self.ask(self._client.scheduler.ncores)
        if threads is None:
            raise StateError(
                f"the Dask scheduler at {self._name} has gone, so the parts have stopped. "
                "All that they saved is safe: run the same command again"
            )
        self._threads = threads
        for worker in self._disks.keys() - self._threads.keys():
            self._forget(worker)
        for worker in self._threads.keys() - self._examined.keys():
            self._examined[worker] = asyncio.create_task(self._examine(worker, is_first))
        if is_first:
            await asyncio.gather(*self._examined.values())

    async def _examine(self, worker: str, is_first: bool) -> None:
        def version(dask_worker: Any) -> tuple[str, str | None]:
            """It is sent whole, since the worker may have no crawler."""
            try:
                return str(dask_worker.name), __import__("crawler").__version__
            except (ImportError, AttributeError):
                return str(dask_worker.name), None

        try:
            name, theirs = await self._run(worker, version)
            if theirs == __version__:
                self._disks[worker] = await self._run(worker, find_disk, *self._crawl)
                return
        except WorkerError:
            self._forget(worker)
            return
        has = f"bloom-crawler {theirs}" if theirs else "no bloom-crawler"
        refusal = f"the Dask worker {name} has {has}, and this is {__version__}: install that version there"
        if is_first:
            raise UsageError(refusal)
        log.warning("%s", refusal)

    async def _run(self, worker: str, function: Callable[..., T], *arguments: object) -> T:
        results = await self.ask(lambda: self._client.run(function, *arguments, workers=[worker]))
        return cast(T, results[worker])

    def _forget(self, worker: str) -> None:
        """If it is still there, it is examined again."""
        self._disks.pop(worker, None)
        self._examined.pop(worker, None)

    async def ask(self, call: Callable[[], Awaitable[T]]) -> T:
        try:
            async with asyncio.timeout(self._tuning.part_lease):
                return await call()
        except (Exception, asyncio.CancelledError) as error:  # noqa: BLE001 - Dask passes on any.
            if (task := asyncio.current_task()) and task.cancelling():  # Otherwise it is Dask's future.
                raise asyncio.CancelledError from None
            raise WorkerError(_cause(error)) from None

    async def place(self, number: int, home: str | None) -> tuple[str, Disk]:
        """The least busy worker with the disk `home`, or with any if that is None or stays away."""
        self._placed.pop(number, None)
        began, has_said = time.monotonic(), False
        while not (fit := [worker for worker, disk in self._disks.items() if home in (None, disk.id)]):
            await asyncio.sleep(_LOOK_INTERVAL / 5)
            waited = time.monotonic() - began
            if waited > 5 * _LOOK_INTERVAL and not has_said:
                has_said = True
                log.info("Part %d is waiting for %s.", number, "a worker" if home is None else "its machine")
            if home is not None and waited > self._tuning.machine_wait and self._disks:
                log.warning("the machine of part %d has gone, so its work there is done again", number)
                home = None
            if waited > self._tuning.worker_wait:
                raise StateError(f"the Dask cluster at {self._name} has no worker: start some, and run again")
        load = Counter(self._placed.values())
        worker = self._placed[number] = min(
            fit, key=lambda each: (load[each] + 1) / self._threads.get(each, 1)
        )
        return worker, self._disks[worker]

    @asynccontextmanager
    async def host(self, worker: str, folder: str) -> AsyncIterator[Host]:
        """Each of its methods may raise WorkerError."""
        remote = _Remote(self)

        def submit() -> Any:
            remote.future = self._client.submit(Host, folder, actor=True, workers=[worker], pure=False)
            return remote.future

        try:
            remote.actor = await self.ask(submit)
            yield cast(Host, remote)
        except WorkerError:
            self._forget(worker)
            raise
        finally:
            with suppress(Exception):
                await asyncio.wait_for(remote.actor.stop(), _LOOK_INTERVAL)
            with suppress(Exception):
                remote.future.release()


class _Remote:
    """An actor whose calls have a time limit."""

    future: Any = None
    actor: Any = None

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def __getattr__(self, method: str) -> Callable[..., Awaitable[Any]]:
        return lambda *arguments: self._cluster.ask(lambda: getattr(self.actor, method)(*arguments))
