"""What runs on a Dask worker: an actor that holds one part's process, and reads and writes its folder."""

import asyncio
import getpass
import os
import shutil
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ...store.files import link_or_copy
from .line import HEAD_BYTES

_CHUNK = 4 << 20
Listing = dict[str, tuple[int, int]]
"""By each file's path in the folder, its size and its time."""


class Disk(NamedTuple):
    """Where a worker keeps the parts of one crawl."""

    id: str
    """Empty for the caller's own state folder."""
    path: str


def find_disk(machine: str, parts: str, crawl: str, dask_worker: Any) -> Disk:
    """Another machine never uses the caller's folder, since SQLite is not safe on a network's file system."""
    with suppress(OSError):
        if socket.gethostname() == machine and Path(parts, "name").read_text() == crawl:
            return Disk("", parts)
    # The two folders below this one are Dask's, which deletes them.
    root = Path(dask_worker.local_directory).parents[1] / f"bloom-crawler-{getpass.getuser()}"
    root.mkdir(mode=0o700, exist_ok=True)
    return Disk(lasting_name(root / "name"), str(root / crawl))


def lasting_name(path: Path) -> str:
    """A random one, which the first to ask makes up."""
    if not path.exists():
        draft = path.with_name(f"{path.name}.{os.getpid()}")
        draft.write_text(os.urandom(8).hex())
        if not path.exists():
            draft.replace(path)
        draft.unlink(missing_ok=True)
    return path.read_text()


class Folder:
    """One end of a copy. The copy is made beside the folder, and takes its place when it is whole."""

    def __init__(self, path: str) -> None:
        self._path, self._draft = Path(path), Path(f"{path}.partial")

    async def listing(self) -> Listing:
        files = (path for path in self._path.rglob("*") if path.is_file() and not path.name.endswith("-shm"))
        return {
            path.relative_to(self._path).as_posix(): (path.stat().st_size, path.stat().st_mtime_ns)
            for path in files
        }

    async def read(self, name: str, offset: int) -> bytes:
        with (self._path / name).open("rb") as file:
            file.seek(offset)
            return file.read(_CHUNK)

    async def begin(self, wanted: Listing) -> list[str]:
        """Gives the files that it lacks."""
        shutil.rmtree(self._draft, ignore_errors=True)
        self._draft.mkdir(mode=0o700, parents=True)
        held = await self.listing()
        for name in wanted:
            if not (path := self._draft / name).resolve().is_relative_to(self._draft.resolve()):
                raise OSError(f"{name} is outside the part's folder")
            path.parent.mkdir(parents=True, exist_ok=True)
            if held.get(name) == wanted[name]:
                link_or_copy(self._path / name, path)
            else:
                path.touch()
        return [name for name in wanted if held.get(name) != wanted[name]]

    async def append(self, name: str, data: bytes) -> None:
        with (self._draft / name).open("ab") as file:
            file.write(data)

    async def commit(self, wanted: Listing) -> None:
        for name, (_, time) in wanted.items():
            os.utime(self._draft / name, ns=(time, time))
        shutil.rmtree(old := Path(f"{self._path}.old"), ignore_errors=True)
        with suppress(FileNotFoundError):
            self._path.replace(old)
        self._draft.replace(self._path)
        shutil.rmtree(old, ignore_errors=True)


async def copy(source: Folder, target: Folder) -> None:
    """Only the files that differ travel."""
    if not (wanted := await source.listing()):
        return
    for name in await target.begin(wanted):
        for offset in range(0, wanted[name][0], _CHUNK):
            await target.append(name, await source.read(name, offset))
    await target.commit(wanted)


class Host(Folder):
    """The part has a process of its own, so a worker can hold any number, and no script can harm it."""

    _process: asyncio.subprocess.Process | None = None

    async def start(self, module: str) -> None:
        self._process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", module),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            start_new_session=True,  # Ctrl-C is for the caller.
        )

    async def relay(self, data: bytes) -> bytes:
        """Pass on the caller's turn, and give the part's. It is empty if the part has died."""
        assert self._process and self._process.stdin and self._process.stdout
        try:
            self._process.stdin.write(len(data).to_bytes(HEAD_BYTES) + data)
            read = self._process.stdout.readexactly
            return await read(int.from_bytes(await read(HEAD_BYTES)))
        except (EOFError, OSError, RuntimeError):
            return b""

    async def stop(self) -> None:
        self.__del__()
        if self._process:
            await self._process.wait()

    def __del__(self) -> None:
        """Dask drops the actor when the caller has gone."""
        if self._process:
            with suppress(OSError, RuntimeError):
                self._process.kill()
