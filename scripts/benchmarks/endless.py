"""Sites that have no end, and what it costs to notice that."""

import os
import random
import re
import signal
import sqlite3
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import click

from crawler.app.folders import SCHEMA
from crawler.features.duplicates import SKETCH, minhash

from .measuring import CRAWLER, PEERS, check, peers_python, print_table, program, scratch
from .servers import free_port, isolate, wait_for

_ARTICLES = 30
_SOURCE = Path("/usr/share/mediawiki")
_ROUTER = """<?php
file_put_contents('{log}', $_SERVER['REQUEST_URI'] . "\\n", FILE_APPEND | LOCK_EX);
$path = parse_url($_SERVER['REQUEST_URI'], PHP_URL_PATH);
if ($path != '/' && !str_starts_with($path, '/wiki/')) return false;
$_SERVER['SCRIPT_NAME'] = '/index.php';
chdir('{source}');
require 'index.php';
"""


def _install(folder: Path, url: str) -> dict[str, str]:
    """A wiki whose last article is linked only from its indexes. Gives the environment that it needs."""
    chance, settings = random.Random(1), folder / "LocalSettings.php"
    environment = os.environ | {"MW_CONFIG_FILE": str(settings), "PHP_CLI_SERVER_WORKERS": "2"}

    def maintain(script: str, *arguments: object, **options: Any) -> None:
        command = [program("php"), _SOURCE / f"maintenance/{script}.php", *arguments]
        subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL, **options)

    def prose() -> str:
        return " ".join("".join(chance.choices("etaoinshrdlu", k=chance.randint(3, 9))) for _ in range(120))

    places = f"--dbpath={folder}", f"--confpath={folder}", "--scriptpath=", f"--server={url}"
    maintain("install", "--dbtype=sqlite", *places, f"--pass={os.urandom(12).hex()}", "Wiki", "Admin")
    with settings.open("a") as file:
        file.write(f'\n$wgArticlePath = "/wiki/$1"; $wgCacheDirectory = "{folder}/cache";\n')
    (folder / "Main Page.txt").write_text("Start at [[Topic 0]].")
    for n in range(_ARTICLES):
        children = " ".join(f"[[Topic {it}]]" for it in (2 * n + 1, 2 * n + 2) if it < _ARTICLES - 1)
        (folder / f"Topic {n}.txt").write_text(f"{prose()}\n\n== More ==\n{prose()} {children}")
    maintain("importTextFiles", "--overwrite", "--rc", *folder.glob("*.txt"), env=environment)
    return environment


@contextmanager
def _running(command: list[object], **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, command)), start_new_session=True, **quiet, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def _row(name: str, command: list[object], log: Path, cap: int) -> list[object]:
    log.write_text("")
    with scratch() as folder, _running(command, cwd=folder) as process:
        while process.poll() is None and log.read_text().count("\n") < cap:
            time.sleep(0.2)
        status = process.poll()
    requests = log.read_text().splitlines()[:cap]
    articles = {it for it in requests if re.fullmatch(r"/wiki/Topic_\d+", it)}
    ending = "Stopped at the cap" if status is None else f"By itself, with status {status}"
    return [name, f"{len(requests):,}", f"{len(articles)} of {_ARTICLES}", ending]


@click.command()
@click.option("--cap", default=5000, help="Stop a crawler after this many requests.")
@click.option("--only", default="", help="Run only the crawlers whose names match this regular expression.")
def endless(cap: int, only: str) -> None:
    """Requests to finish a real MediaWiki of 30 articles, beside wget and Scrapy."""
    check(_SOURCE.is_dir(), f"{_SOURCE} is missing: install mediawiki, php-cli and php-sqlite3")
    scrapy = peers_python() if re.search(only, "Scrapy") else None
    isolate()
    url = f"http://127.0.0.1:{(port := free_port())}"
    commands: dict[str, list[object]] = {
        "bloom-crawler": [*CRAWLER, url],
        "bloom-crawler --ignore-robots": [*CRAWLER, url, "--ignore-robots"],
        "wget": [program("wget"), "--recursive", "--level=inf", "--page-requisites", "-e", "robots=off", url],
        "Scrapy": [scrapy, PEERS / "with_scrapy.py", url, "stock"],
    }
    with scratch() as folder:
        environment, log, router = _install(folder, url), folder / "requests.log", folder / "router.php"
        router.write_text(_ROUTER.format(log=log, source=_SOURCE))
        php = [program("php"), "-d", "opcache.enable_cli=1", "-S", f"127.0.0.1:{port}", "-t", _SOURCE, router]
        with _running(php, env=environment):
            wait_for(port)
            rows = (_row(name, it, log, cap) for name, it in commands.items() if re.search(only, name))
            print_table(["Crawler", "Requests", "Articles", "Ended"], rows)


@click.command()
@click.option("--pages", "sizes", type=int, multiple=True, default=[100_000, 1_000_000])
def near_duplicates(sizes: list[int]) -> None:
    """The store's CPU time to find near-duplicates. One page in ten is one."""
    print_table(["Pages", "Found", "CPU s", "CPU µs a page"], map(_find_near_duplicates, sizes))


def _find_near_duplicates(pages: int) -> list[object]:
    chance, size = random.Random(1), len(minhash.sketch("a word " * minhash.LEAST_WORDS) or b"")
    with scratch() as folder:
        db = sqlite3.connect(folder / "crawl.db")
        db.executescript(
            f"{SCHEMA.sql}; PRAGMA journal_mode = WAL;"
            "PRAGMA synchronous = NORMAL; PRAGMA cache_size = -32768;"
            "PRAGMA wal_autocheckpoint = 8000"
        )
        started = time.process_time()
        for first in range(0, pages, 200):
            batch = [chance.randbytes(size) for _ in range(180)]
            batch += [chance.randbytes(size // 16) + it[size // 16 :] for it in batch[:20]]
            with db:
                SKETCH.save(db, [(at, at, sketch.hex()) for at, sketch in enumerate(batch, first + 1)])
        seconds = time.process_time() - started
        (found,) = db.execute("SELECT count(original) FROM sketches").fetchone()
        db.close()
    return [f"{pages:,}", f"{found:,}", f"{seconds:.1f}", f"{1e6 * seconds / pages:.0f}"]
