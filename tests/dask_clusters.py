"""A real Dask scheduler on loopback, whose workers each stand for a machine with a disk of its own."""

import asyncio
import subprocess
import sys
from contextlib import suppress

from sites import free_port

from crawler.app.open import open_run
from crawler.app.settings import read_settings
from crawler.core.settings.tuning import Tuning

_LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


class Cluster:
    def __init__(self, folder):
        self.folder, self.address, self.workers = folder, f"tcp://127.0.0.1:{(port := free_port())}", {}
        self.scheduler = self._start("scheduler", "--port", port)

    def add(self, name, preload=""):
        (disk := self.folder / name).mkdir(exist_ok=True)
        (disk / "machine.py").write_text(f"import socket\nsocket.gethostname = lambda: {name!r}\n{preload}")
        own = "--name", name, "--local-directory", disk, "--preload", disk / "machine.py"
        self.workers[name] = self._start("worker", self.address, "--no-nanny", "--nthreads", 1, *own)

    def wait_for_workers(self):
        from distributed import Client

        with Client(self.address, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(len(self.workers), timeout=120)

    def parts_on(self, name):
        return sorted(path.parent.name for path in (self.folder / name).glob("bloom-*/*/*/crawl.db"))

    def _start(self, role, *arguments):
        command = sys.executable, "-m", f"distributed.cli.dask_{role}", *_LOOPBACK, *map(str, arguments)
        return subprocess.Popen(command, stderr=subprocess.DEVNULL, cwd=self.folder)

    def stop(self):
        for process in (*self.workers.values(), self.scheduler):
            process.kill()
            process.wait()


async def run_in_parts(seeds, settings, tuning=None, meanwhile=None):
    """As the command does, but in this process. `meanwhile` gets the run, and may return True to kill it."""
    given = read_settings({"parts": 2, "parsers": 1, **settings}) | {"tuning": tuning or Tuning()}
    async with asyncio.timeout(240), open_run(seeds, given, is_command=True) as run:
        crawling = asyncio.create_task(run.crawl())
        if meanwhile and await meanwhile(run, crawling):
            crawling.cancel()
        with suppress(asyncio.CancelledError):
            await crawling
