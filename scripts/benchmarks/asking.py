"""Asking: a search of a stored crawl, one page, and ten pages at once through MCP."""

import asyncio
import os
import random
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from statistics import median

import click

from .measuring import CRAWLER, Usage, check, measure, print_table, scratch, stats
from .servers import made_up, nginx
from .speed import PYTHON_MANUAL

_LIBRARIES = (
    "import aiohttp, ada_url, click, html_to_markdown, mmh3, selectolax.lexbor, uvloop, w3lib.encoding"
)
_PAGES = ["atexit", "bisect", "copy", "errno", "fnmatch", "getpass", "glob", "heapq", "hmac", "keyword"]


def _site(pages: int, words: int) -> Callable[[str], str | None]:
    """Words follow Zipf's law. Every page says "tea", and one in 1,000 "oolong"."""
    spelling = random.Random(1)
    vocabulary = [
        "".join(spelling.choices("etaoinshrdlucmfw", k=spelling.randint(4, 9))) for _ in range(50_000)
    ]
    weights = list(accumulate(1 / rank for rank in range(1, len(vocabulary) + 1)))
    paragraphs = [" ".join(spelling.choices(vocabulary, cum_weights=weights, k=50)) for _ in range(20_000)]

    def page(path: str) -> str | None:
        if not path[1:].isdigit() or (number := int(path[1:])) >= pages:
            return None
        chance = random.Random(number)
        targets = [*range(20), *range(10 * number + 1, min(10 * number + 11, pages))]
        menu = "".join(f"<li><a href=/{target}>{vocabulary[target % 50_000]}</a>" for target in targets)
        text = "<p>".join(chance.choices(paragraphs, k=words // 50))
        title = " ".join(chance.choices(vocabulary, k=4))
        return (
            f"<title>{title}</title><nav>{menu}</nav><main>tea {'' if number % 1000 else 'oolong'}<p>{text}"
        )

    return page


def _row(name: str, usages: Sequence[Usage]) -> list[str]:
    seconds, cpu = median(usage.seconds for usage in usages), median(usage.cpu for usage in usages)
    memory = max(usage.tree_memory for usage in usages)
    return [name, f"{seconds:.2f} s", f"{cpu:.2f} s", f"{memory / 1e6:.0f}" if seconds > 1 else ""]


def _searches(seed: str, state: Path, rare: str, common: str) -> Iterator[list[str]]:
    def run(*words: str, times: int = 1) -> list[Usage]:
        return [measure([*CRAWLER, *words, "--state", state]) for _ in range(times)]

    yield _row("the crawl", run(seed, "-q", "--per-host", "32"))
    yield _row("the first search, which makes the index", run("search", rare))
    yield _row("a rare word", run("search", rare, times=5))
    yield _row("a word that is on every page", run("search", common, times=5))
    yield _row("`--regex`", run("search", "--regex", rare))
    yield _row("`--css`", run("search", "--css", "img:not([alt]), title"))


@click.command()
@click.option("--pages", default=100_000, help="0 takes Python's manual.")
@click.option("--words", default=500, help="On each page.")
def search(pages: int, words: int) -> None:
    """A crawl, the index of its words, and each kind of search."""
    with (
        scratch() as folder,
        made_up(_site(pages, words), folder) if pages else nginx(PYTHON_MANUAL, folder) as server,
    ):
        state = folder / "state"
        seed, rare, common = ("0", "oolong", "tea") if pages else ("index.html", "walrus", "python")
        print_table(["", "Time", "CPU", "Peak MB"], _searches(f"{server.url}/{seed}", state, rare, common))
        check(not pages or stats(state)["pages"] == pages, "the crawl has missed pages")
        sizes = (f"{file.name} {file.stat().st_size / 1e6:.0f} MB" for file in sorted(state.glob("*.db")))
        print(f"\n{stats(state)['pages']:,} pages: {', '.join(sizes)}.")


@click.command()
def get() -> None:
    """One page of Python's manual, beside the time that Python takes to import the libraries."""
    with scratch() as folder, nginx(PYTHON_MANUAL, folder) as server:
        commands = {
            "importing the libraries": [sys.executable, "-c", _LIBRARIES],
            "`get`": [*CRAWLER, "get", f"{server.url}/library/heapq.html"],
        }
        rounds = [[measure(command) for command in commands.values()] for _ in range(11)]
        rows = map(_row, commands, zip(*rounds, strict=True))
        print_table(["", "Time", "CPU"], (row[:3] for row in rows))


def _cpu_below(pid: int) -> float:
    """Of the process's living descendants."""
    seconds = 0.0
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in children.read_text().split():
            fields = Path(f"/proc/{child}/stat").read_text().rpartition(")")[2].split()
            seconds += sum(map(int, fields[11:13])) / os.sysconf("SC_CLK_TCK") + _cpu_below(int(child))
    return seconds


async def _calls(url: str, folder: Path) -> list[list[str]]:
    from mcp import Client, StdioServerParameters

    flags = ["mcp", "--private", "allow"]
    server = StdioServerParameters(command=CRAWLER[0], args=flags, cwd=folder, env=dict(os.environ))
    rows, before, started = [], _cpu_below(os.getpid()), time.monotonic()

    def note(name: str) -> None:
        nonlocal before, started
        now, used = time.monotonic(), _cpu_below(os.getpid())
        rows.append([name, f"{now - started:.2f} s", f"{used - before:.2f} s"])
        before, started = used, now

    async with Client(server) as client:
        note("starting the server")
        for name in "the first ten calls", "ten more":
            calls = (client.call_tool("get_page", {"url": f"{url}/library/{page}.html"}) for page in _PAGES)
            check(not any(result.is_error for result in await asyncio.gather(*calls)), "a call has failed")
            note(name)
    return rows


@click.command()
def mcp() -> None:
    """Ten calls of get_page at once, on Python's manual."""
    with scratch() as folder, nginx(PYTHON_MANUAL, folder) as server:
        print_table(["", "Time", "CPU"], asyncio.run(_calls(server.url, folder)))
