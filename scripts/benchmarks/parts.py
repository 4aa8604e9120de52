"""A crawl split into parts."""

import multiprocessing
import random
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from shutil import rmtree

import click

from .measuring import CRAWLER, Usage, check, measure, print_table, scratch, stats
from .servers import host, isolate, made_up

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


def _crawl(folder: Path, count: int, flags: Sequence[object]) -> tuple[int, Usage, int]:
    """The pages, what they took, and the size of the state folder. No part is a plain crawl."""
    state = folder / "state"
    usage = measure([*CRAWLER, *flags, "--state", state, *["--parts", count] * bool(count)])
    pages = stats(state)["by_status"].get("200", 0)
    disk = sum(path.stat().st_size for path in state.rglob("*"))
    rmtree(state)
    return pages, usage, disk


def _rows(folder: Path, seeds: Path, counts: Sequence[int], total: int) -> Iterator[list[object]]:
    flags: list[object] = ["-q", "--parsers", 1]
    first = None
    for count in counts:
        # A crawl of one page stands for what its processes cost to start and to end.
        _, start, _ = _crawl(folder, count, [*flags, seeds.read_text().split()[0], "--depth", 0])
        pages, usage, disk = _crawl(folder, count, [*flags, "--seeds", seeds])
        check(pages == total, f"{count} parts got {pages} pages of {total}")
        costs = usage.cpu, usage.cpu - start.cpu
        first = first or costs
        figures = (
            f"{1000 * it / pages:.2f} ({it / base:.2f})" for it, base in zip(costs, first, strict=True)
        )
        yield [count or "A plain crawl", *figures, f"{pages / usage.seconds:,.0f}", f"{disk / pages:,.0f}"]


@click.command()
@click.option("--hosts", default=1000)
@click.option("--pages", default=200, help="On each host.")
@click.option("--words", default=2800, help="On each page.")
@click.option("--parts", "counts", multiple=True, default=[0, 2, 4, 8], help="0 is a plain crawl.")
def parts(hosts: int, pages: int, words: int, counts: Sequence[int]) -> None:
    """CPU a page as one crawl is split into more parts, on Dask."""
    isolate()
    web_port = multiprocessing.Value("i")
    web = _web(hosts, pages, words, lambda: web_port.value)
    with scratch() as folder, made_up(web, folder, hosts=hosts) as server:
        web_port.value, seeds = server.port, folder / "seeds.txt"
        seeds.write_text("".join(f"http://{host(it)}:{server.port}/{it}/0\n" for it in range(hosts)))
        heading = ["Parts", "CPU ms a page (ratio)", "Less the start", "Pages/s"]
        print_table([*heading, "Disk bytes a page"], _rows(folder, seeds, counts, hosts * pages))
