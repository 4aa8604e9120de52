"""A campaign of kills. Each crawl that suffers them must end as an undisturbed one does."""

import itertools
import json
import random
import subprocess
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import click

from .measuring import CRAWLER, check, measure, print_table, scratch, stats
from .servers import made_up, tree

_CONCURRENCY = 8
_UNCOMMITTED = 250
_FLAGS = ["--capacity", "500", "--error-rate", "0.2", "-c", str(_CONCURRENCY), "--per-host", "8", "--warc"]
_SCRIPT = """
import crawler

async def login(session):
    await session.get("SITE/login")

def handle(response):
    yield [{"title": (title := response.get("title")), "row": row, **response.meta} for row in range(3)]
    for link in response.css("a"):
        yield response.follow(link, meta={"href": link.attributes["href"]})
    if not title.isdigit():
        raise crawler.Retry if title == "busy" else crawler.LoggedOut
    if title.endswith("00"):
        yield response.follow(f"/gone-{title}", meta={"href": title})

def on_error(failure):
    yield {"title": "gone", "row": 0, **failure.meta}
"""
_SESSION, _BUSY_EVERY = 300, 701  # Requests.


def _application(page: Callable[[str], str | None]) -> Callable[[str], str | None]:
    """The site, with sessions that expire and moments when it is busy. It answers both with 200."""
    requests, expiry = itertools.count(1), 0

    def answer(path: str) -> str | None:
        nonlocal expiry
        now = next(requests)
        if path == "/login":
            expiry = now + _SESSION
            return ""
        if (body := page(path)) and (now > expiry or now % _BUSY_EVERY == 0):
            return f"<title>{'signed out' if now > expiry else 'busy'}</title><a href=/never></a>"
        return body

    return answer


def _result(state: Path) -> list[list[object]]:
    """The pages, the links and the items, with repeats if there are any."""
    results, tables = [], {"pages": ["url", "status", "title", "bytes"], "links": ["source", "url"]}
    for what, fields in (
        tables | ({"items": ["title", "row", "href"]} if stats(state)["items"] else {})
    ).items():
        lines = subprocess.check_output([*CRAWLER, "export", what, "--state", state]).splitlines()
        results += sorted([row.get(name, "") for name in fields] for row in map(json.loads, lines))
    return results


def _parsers_in(folder: Path) -> int:
    count = 0
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            count += (process / "cwd").readlink() == folder
    return count


def _parsers_end(folder: Path) -> bool:
    """One that is still starting ends only once it has loaded its code."""
    for _ in range(20):
        time.sleep(0.1)
        if not _parsers_in(folder):
            return True
    return False


@click.command()
@click.option("--kills", "wanted", default=200)
@click.option("--pages", default=10_000)
@click.option("--seed", default=1)
@click.option("--script", is_flag=True, help="Scrape behind a login, replay too, and compare the items.")
@click.option("--longest", default=1.2, help="The most seconds before a kill. A slow machine needs more.")
def kills(wanted: int, pages: int, seed: int, script: bool, longest: float) -> None:
    """Kill crawls at random instants, start-up and restarts included."""
    chance, totals = random.Random(seed), Counter[str]()
    site, starts = tree(pages, 3, 3), itertools.cycle(["--restart", "--replay"] if script else ["--restart"])
    with scratch() as folder, made_up(_application(site) if script else site, folder) as server:
        command = [*CRAWLER, f"{server.url}/0", *_FLAGS, "-q", "--state", "state"]
        if script:
            (folder / "script.py").write_text(_SCRIPT.replace("SITE", server.url))
            command += ["--script", "script.py"]
        measure(command, cwd=folder)
        expected = _result(folder / "state")
        while totals["kills"] < wanted:
            server.take_requests()
            had, fetched, restart = (folder / "state/crawl.db").stat().st_ino, set[str](), [next(starts)]
            while True:
                with subprocess.Popen([*command, *restart], cwd=folder, stderr=subprocess.DEVNULL) as process:
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(chance.uniform(0.05, longest))
                    process.kill()
                check(_parsers_end(folder), "a parser outlived its crawl")
                paths = {it.path for it in server.take_requests() if it.status == 200}
                totals["again"] = max(totals["again"], len(paths & fetched))
                fetched |= paths
                if process.returncode >= 0:
                    break
                totals.update(kills=1, early=int(not paths))
                with suppress(OSError):  # The restart is asked for until it has been seen to happen.
                    restart = restart if (folder / "state/crawl.db").stat().st_ino == had else []
            check(process.returncode == 0, f"a run exited {process.returncode}")
            check(_result(folder / "state") == expected, "the result differs from an undisturbed crawl's")
            totals["crawls"] += 1
    check(totals["again"] <= _UNCOMMITTED + _CONCURRENCY, f"{totals['again']} pages were fetched again")
    print_table(
        ["Kills", "Before the first page", "Crawls, all whole", "Most pages fetched again in a run"],
        [[totals[name] for name in ("kills", "early", "crawls", "again")]],
    )
