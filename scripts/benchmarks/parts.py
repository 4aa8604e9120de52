"""A crawl split into parts."""

import multiprocessing
import random
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from shutil import rmtree

import click
from redis import Redis

from .measuring import CRAWLER, check, measure, print_table, program, scratch, stats
from .servers import daemon, free_port, host, isolate, made_up
from .shared import redis_cpu

_LINKS, _CROSSING = 40, 8


def _web(hosts: int, pages: int, words: int, port: Callable[[], int]) -> Callable[[str], str | None]:
    """Host H has the pages /H/0 and up. A fifth of each page's links lead to any page of any host."""
    chance = random.Random(1)
    known = ["".join(chance.choices("etaoinshrdlucmfw", k=chance.randint(2, 9))) for _ in range(2000)]
    texts = [" ".join(chance.choices(known, k=words // _LINKS)) for _ in range(1000)]

    def page(path: str) -> str | None:
        if path.count("/") != 2:
            return None
        own, number = map(int, path[1:].split("/"))
        chance, at = random.Random(own * pages + number), port()
        near = [*((4 * number + it) % pages for it in range(1, 5)), *chance.choices(range(pages), k=_LINKS)]
        links = [f"/{own}/{it}" for it in near[: _LINKS - _CROSSING]]
        for other in chance.choices(range(hosts), k=_CROSSING):
            links.append(f"http://{host(other)}:{at}/{other}/{chance.randrange(pages)}")
        paragraphs = zip(chance.choices(texts, k=_LINKS), links, strict=True)
        body = "".join([f'<p>{text} <a href="{link}">more</a></p>' for text, link in paragraphs])
        return f"<title>Page {number} of {own}</title><main>{body}</main>"

    return page


def _crawl(folder: Path, url: str, count: int, flags: Sequence[object]) -> tuple[int, float, float, int]:
    """The pages, the CPU of all the parts and of Redis, and the stores' size. No part is a plain crawl."""
    states = [folder / f"part{it}" for it in range(count or 1)]
    commands = [
        [*CRAWLER, *flags, "--state", state, *(["--part", f"{it}/{count}", "--redis", url] if count else [])]
        for it, state in enumerate(states, 1)
    ]
    with Redis.from_url(url) as redis, ThreadPoolExecutor(len(commands)) as threads:
        before = redis_cpu(redis)
        cpu = sum(it.cpu for it in threads.map(measure, commands))
        in_redis = redis_cpu(redis) - before
    pages = sum(stats(state)["by_status"].get("200", 0) for state in states)
    disk = sum((state / "crawl.db").stat().st_size for state in states)
    for state in states:
        rmtree(state)
    return pages, cpu, in_redis, disk


def _rows(folder: Path, url: str, seeds: Path, counts: Sequence[int], total: int) -> Iterator[list[object]]:
    flags: list[object] = ["-q", "--parsers", 1]
    # A crawl of one page stands for what a process costs to start and to end.
    _, start, *_ = _crawl(folder, url, 1, [*flags, seeds.read_text().split()[0], "--depth", 0])
    first = None
    for count in counts:
        pages, cpu, in_redis, disk = _crawl(folder, url, count, [*flags, "--seeds", seeds])
        check(pages == total, f"{count} parts got {pages} pages of {total}")
        costs = cpu + in_redis, cpu + in_redis - start * (count or 1)
        first = first or costs
        figures = (
            f"{1000 * it / pages:.2f} ({it / base:.2f})" for it, base in zip(costs, first, strict=True)
        )
        yield [count or "A plain crawl", *figures, f"{in_redis / costs[0]:.1%}", f"{disk / pages:,.0f}"]


@click.command()
@click.option("--hosts", default=1000)
@click.option("--pages", default=200, help="On each host.")
@click.option("--words", default=2800, help="On each page.")
@click.option("--parts", "counts", multiple=True, default=[1, 2, 4, 8, 0], help="0 is a plain crawl.")
def parts(hosts: int, pages: int, words: int, counts: Sequence[int]) -> None:
    """CPU a page as one crawl is split into more parts."""
    isolate()
    url, web_port = f"redis://127.0.0.1:{(port := free_port())}", multiprocessing.Value("i")
    redis = [program("redis-server"), "--port", port, "--bind", "127.0.0.1", "--save", ""]
    web = _web(hosts, pages, words, lambda: web_port.value)
    with scratch() as folder, daemon(redis, port), made_up(web, folder, hosts=hosts) as server:
        web_port.value, seeds = server.port, folder / "seeds.txt"
        seeds.write_text("".join(f"http://{host(it)}:{server.port}/{it}/0\n" for it in range(hosts)))
        heading = ["Parts", "CPU ms a page (ratio)", "Less each process's start", "Redis's share"]
        print_table([*heading, "Disk bytes a page"], _rows(folder, url, seeds, counts, hosts * pages))
