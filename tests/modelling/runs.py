"""Running the real crawler, whole or in parts, and stopping it in every way."""

import asyncio
import io
import os
import shutil
from collections import Counter
from contextlib import aclosing, nullcontext, redirect_stderr
from itertools import product
from unittest import mock

from driving import Crawl

from crawler import IncompleteError, api
from crawler.app.settings import read_settings
from crawler.core.model import PAGE_KINDS
from crawler.core.settings.tuning import Tuning

from .oracles import check_mirror
from .web import ENDLESS

SCRIPT = """
def handle(response):
    yield [{"url": response.url, "row": row} for row in range(2)]
    yield response.links()
"""
KILLS = "kill", "kill in a commit"


class Subject:
    """The crawl under test. With a Redis server, it has two parts.

    A kill is a copy of the state folders as they stand: between two steps of the event loop, or when a
    commit has written to the archive and not yet to the store.
    """

    def __init__(self, folder, redis=None, is_scrape=False):
        self.folder, self._redis, self._killed = folder, redis, folder.with_name("killed")
        self.parts = [Crawl(folder / name) for name in (("1", "2") if redis else ("whole",))]
        self.is_scrape, self.is_incomplete = is_scrape, False
        self._stop, self._countdown = None, 0

    def run(self, seeds, settings, stop=None, after=0):
        """One run, which `stop` ends `after` so many pages. Gives the records, by URL."""
        limits = {"max_pages": "none", "max_pages_per_host": "none", "depth": settings["depth"] or "none"}
        if str(stop).startswith("max_"):
            limits[stop] = after / 500 if stop == "max_time" else after
        tuning = Tuning(
            first_retry=0.001, doubts=settings["capacity"], active_hosts=after % 3 + 1, part_restart_wait=1
        )
        limits |= {"mirror": self.folder / "copy"} if settings.get("mirror") else {}
        self._stop, self._countdown = stop, after % 3 + 1 if stop == "kill in a commit" else after
        with self._killing_in_a_commit() if stop == "kill in a commit" else nullcontext():
            asyncio.run(self._run_parts(seeds, settings | limits, tuning))
        if self._killed.exists():
            shutil.rmtree(self.folder)
            self._killed.rename(self.folder)
            if self._redis:
                self._redis.client.flushall()  # It has heard of what the parts did after the copy.
        for part in self.parts:
            _check_store(part, settings)
        if settings.get("mirror") and not stop:
            check_mirror(self.folder / "copy", self.parts)
        records = [page for part in self.parts for page in part.records]
        assert len({page.url for page in records}) == len(records), "a URL was recorded twice"
        return {page.url: page for page in records if ENDLESS not in page.url}

    def rows(self, *command):
        others = [word for part in self.parts[1:] for word in ("--state", part.state)]
        with redirect_stderr(io.StringIO()):
            return self.parts[0].rows(*command, *others)

    @property
    def is_finished(self):
        return all(part.stats["state"] == "finished" for part in self.parts)

    async def _run_parts(self, seeds, settings, tuning):
        async def run(part):
            own = {"part": f"{part.state.name}/2", "redis": self._redis.url} if self._redis else {}
            given = read_settings({**settings, **own, "state": part.state}) | {"tuning": tuning}
            try:
                async with aclosing((api.items if self.is_scrape else api.pages)(seeds, given)) as rows:
                    async for _ in rows:
                        if self._is_time_to_stop():
                            for task in set(tasks) - {asyncio.current_task()}:
                                task.cancel()
                            break
            except IncompleteError:
                self.is_incomplete = True

        self.is_incomplete = False
        async with asyncio.timeout(120), asyncio.TaskGroup() as group:
            tasks = [group.create_task(run(part)) for part in self.parts]

    def _is_time_to_stop(self):
        if self._stop in ("kill", "break") and self._count_down():
            return True
        return self._killed.exists()

    def _count_down(self):
        self._countdown -= 1
        if not self._countdown and self._stop in KILLS:
            shutil.copytree(self.folder, self._killed, ignore=shutil.ignore_patterns("*-shm", "*.lock"))
        return not self._countdown

    def _killing_in_a_commit(self):
        def fsync(descriptor, real=os.fsync):
            real(descriptor)
            if any(self.folder.glob("*/warc.journal")):
                self._count_down()

        return mock.patch("os.fsync", fsync)


def _check_store(part, settings):
    part.check_accounts()
    with part.folder.reading() as store:
        pages = [(url, record) for url, record in store.records.with_urls() if record.kind in PAGE_KINDS]
    handled = [url.url for url, record in pages if record.is_success and not record.error]
    if settings.get("retry_failed"):  # It drops the items of a form that the retried pages had led to.
        handled = [url for url in handled if not url.endswith("/login")]
    items = Counter(tuple(row.values()) for row in part.rows("export", "items")) if settings["script"] else {}
    assert items == Counter(product(handled if settings["script"] else [], range(2))), "the items differ"
