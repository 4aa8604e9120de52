"""Driving the crawler: as a library in this process, and as a command in another."""

import asyncio
import io
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import redirect_stdout, suppress
from pathlib import Path
from unittest.mock import patch

import forking
import pytest

from crawler import api
from crawler.app.folders import state_folder
from crawler.app.pipeline import extractors
from crawler.app.settings import build_settings, read_settings
from crawler.cli.commands import crawler as commands
from crawler.core import urls
from crawler.core.settings.tuning import Tuning
from crawler.features.traps.tables import Sampling
from crawler.parse.parser import Parser
from crawler.parse.pool import options_of

ROOT = Path(__file__).parents[1]


def parser(**settings):
    """As a crawl with these settings has them."""
    built = build_settings(read_settings(settings))
    return Parser(options_of(built), extractors(built))


def program(name):
    if (path := shutil.which(name)) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


class Command(forking.Popen):
    def __init__(self, *arguments, module="crawler", **options):
        self.may_fork = None if options else forking.COMMAND
        self._out, self._err = tempfile.TemporaryFile(), tempfile.TemporaryFile()  # noqa: SIM115
        options = {"stdin": subprocess.DEVNULL, "stdout": self._out, "stderr": self._err, **options}
        super().__init__(
            [sys.executable, "-m", module, *map(str, arguments)], start_new_session=True, **options
        )

    @property
    def out(self):
        return os.pread(self._out.fileno(), 1 << 24, 0).decode()

    @property
    def err(self):
        return os.pread(self._err.fileno(), 1 << 24, 0).decode()

    def ends(self, status=0, seconds=60):
        self.wait(seconds)
        assert "Traceback" not in self.err, self.err
        assert self.returncode == status, self.err
        return self

    def destroy(self):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self.wait()


def run_example(language, text):
    """A block of the docs, which must succeed. Gives its standard output and its standard error."""
    if language == "python":
        done = subprocess.run([sys.executable, "-c", text], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout, done.stderr
    commands = []
    for words in filter(None, (shlex.split(line, comments=True) for line in text.splitlines())):
        start = words.index("crawler")
        with patch.dict(os.environ, dict(word.split("=") for word in words[:start])):
            commands.append(Command(*words[start + 1 :]).ends(seconds=120))
    return "".join(command.out for command in commands), "".join(command.err for command in commands)


class Crawl:
    """One state folder."""

    def __init__(self, state):
        self.state, self.folder = state, state_folder(state)
        self.commands = []

    def __call__(self, *seeds, tuning=None, **settings):
        """Crawl in this process. Gives all the crawl's records, by path."""

        given = read_settings({"state": self.state, "parsers": 1, **settings})
        given["tuning"] = Tuning(**{"first_retry": 0.03, **(tuning or {})})

        async def run():
            async with asyncio.timeout(60):
                async for _ in api.pages(seeds, given):
                    pass

        asyncio.run(run())
        return self.pages

    def command(self, *arguments, **options):
        self.commands.append(Command(*arguments, **options))
        return self.commands[-1]

    def start(self, *arguments, **options):
        return self.command(*arguments, "--state", self.state, **options)

    def ask(self, *arguments):
        """The output of a command that only reads, run in this process."""
        with redirect_stdout(io.StringIO()) as out:
            commands.main([*map(str, arguments), "--state", str(self.state)], standalone_mode=False)
        return out.getvalue()

    def rows(self, *arguments):
        return [json.loads(line) for line in self.ask(*arguments).splitlines()]

    @property
    def records(self):
        with self.folder.reading() as store:
            records = [page for _, page in store.records.pages()]
            # A handler's requests may differ in more than their URL. `check_accounts` covers those.
            is_unique = store.meta.used_script or len({urls.key(page.url) for page in records}) == len(
                records
            )
        assert is_unique, "a URL was recorded twice"
        return records

    @property
    def pages(self):
        return {urls.target(page.url): page for page in self.records}

    @property
    def skips(self):
        return {row["url"]: row["reason"] for row in self.rows("export", "skipped")}

    @property
    def stats(self):
        return json.loads(self.ask("stats", "--json"))

    def why(self, url):
        return json.loads(self.ask("why", url, "--json"))

    def check_accounts(self):
        """Each admitted URL is in exactly one place, and the running counts agree with the rows."""
        with self.folder.reading() as store:
            places = " UNION ALL ".join(
                f"SELECT id FROM {it} WHERE id" for it in ("queue", "records", "skips")
            )
            assert sorted(row[0] for row in store.db.execute(places)) == list(
                range(1, store.urls.last_id() + 1)
            )
            admitted = [row[0] for row in store.db.execute("SELECT fingerprint FROM urls")]
            refused = [row[0] for row in store.db.execute("SELECT fingerprint FROM skips WHERE id IS NULL")]
            assert len({*admitted, *refused}) == len(admitted) + len(refused)
            for counted, table in (
                (store.hosts.totals().queued, "queue"),
                (sum(store.counts("skip").values()) + Sampling(store.db).waiting_count(), "skips"),
            ):
                assert counted == store.db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]
            assert sum(store.counts("record").values()) == len(self.records)
