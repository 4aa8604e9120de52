"""Scraping a generated shop, beside Scrapy; and memory as the items grow."""

import json
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

import click

from .measuring import CRAWLER, PEERS, Usage, check, measure, peers_python, print_table, scratch, stats
from .servers import made_up, nginx, tree

_CARDS = 24
_SHOP = """
def handle(response):
    shelf = response.get("h1")
    for link in response.css(".card a"):
        yield response.follow(link, product, meta={"shelf": shelf})
    yield response.links(".pager a")

def product(response):
    yield {
        "name": response.get("h1"),
        "price": response.get(".price"),
        "photo": response.get(".photo@src"),
        "tags": response.getall(".tags li"),
        **response.meta,
    }
"""
_SHOP_BY_XPATH = """
def handle(response):
    shelf = response.get("//h1")
    for url in response.getall("//div[@class='card']/a/@href"):
        yield response.follow(url, product, meta={"shelf": shelf})
    yield [response.follow(url) for url in response.getall("//div[@class='pager']/a/@href")]

def product(response):
    yield {
        "name": response.get("//h1"),
        "price": response.get("//b[@class='price']"),
        "photo": response.get("//img[@class='photo']/@src"),
        "tags": response.getall("//ul[@class='tags']/li"),
        **response.meta,
    }
"""
_HUNDRED_A_PAGE = """
def handle(response):
    yield [{"url": response.url, "row": row, "text": "x" * 100} for row in range(100)]
    yield response.links()
"""


def _generate_shop(root: Path, pages: int) -> None:
    """Shelves of 24 cards and their products, each of about 15 KB with 60 links of navigation."""
    chance, shelves = random.Random(1), pages // (_CARDS + 1)
    words = ["".join(chance.choices("etaoinshrdlucmfw", k=chance.randint(2, 9))) for _ in range(2000)]

    def text(count: int) -> str:
        return " ".join(chance.choices(words, k=count))

    def write(name: str, body: str) -> None:
        reviews = "".join(f'<div class="review"><b>{text(2)}</b><p>{text(80)}</p></div>' for _ in range(20))
        head = f'<!doctype html><meta charset="utf-8"><title>{text(3)}</title><nav><ul>{menu}</ul></nav>'
        (root / name).write_text(f"{head}<main><h1>{name} {text(2)}</h1>{body}{reviews}</main>")

    root.mkdir()
    menu = "".join(f'<li><a href="/about/{it}.html">{text(2)}</a></li>' for it in range(60))
    for shelf in range(shelves):
        products = range(shelf * _CARDS, (shelf + 1) * _CARDS)
        cards = "".join(f'<div class="card"><a href="p{it}.html">{text(3)}</a></div>' for it in products)
        pager = "".join(f'<a href="s{it}.html">{it}</a>' for it in range(shelf + 1, min(shelf + 6, shelves)))
        write(f"s{shelf}.html", f'{cards}<div class="pager">{pager}</div>')
        for it in products:
            tags = "".join(f"<li>{text(1)}</li>" for _ in range(4))
            write(
                f"p{it}.html",
                f'<b class="price">{it}.50</b><img class="photo" src="{it}.jpg"><ul class="tags">{tags}</ul>',
            )


def _compare(pages: int, runs: int) -> Iterator[list[object]]:
    with scratch() as folder:
        _generate_shop(folder / "shop", pages)
        (folder / "css.py").write_text(_SHOP)
        (folder / "xpath.py").write_text(_SHOP_BY_XPATH)
        with nginx(folder / "shop", folder) as server:
            seed = f"{server.url}/s0.html"
            ours: list[object] = [*CRAWLER, seed, "-q", "-o", "items.jsonl", "--script"]
            scrapy: list[object] = [peers_python(), PEERS / "shop_with_scrapy.py", seed]
            commands = {
                "CSS: bloom-crawler, stock": [*ours, folder / "css.py"],
                "CSS: bloom-crawler, tuned": [*ours, folder / "css.py", "--per-host", 32],
                "CSS: Scrapy, tuned": [*scrapy, "css"],
                "XPath: bloom-crawler, stock": [*ours, folder / "xpath.py"],
                "XPath: Scrapy, tuned": [*scrapy, "xpath"],
            }
            usages: dict[str, list[Usage]] = defaultdict(list)
            expected: list[object] = []
            for name in [*commands] * runs:
                with scratch() as output:
                    usages[name].append(measure(commands[name], cwd=output))
                    items = map(json.loads, (output / "items.jsonl").read_text().splitlines())
                    got = sorted(items, key=lambda item: item["name"])
                expected = expected or got
                check(
                    got == expected and len(got) == pages // (_CARDS + 1) * _CARDS, f"{name}'s items differ"
                )
    for name, its in usages.items():
        seconds, cpu = median(it.seconds for it in its), median(it.cpu for it in its)
        memory = median(it.tree_memory for it in its)
        yield [name, f"{pages / seconds:,.0f}", f"{1000 * cpu / pages:.2f}", f"{memory / 1e6:.0f}"]


def _memory(sizes: Sequence[int]) -> Iterator[list[object]]:
    for size in sizes:
        with scratch() as folder, made_up(tree(size // 100, 10), folder) as server:
            (folder / "rows.py").write_text(_HUNDRED_A_PAGE)
            flags = ["--script", "rows.py", "--state", "state", "-q", "-o", "items.csv"]
            usage = measure([*CRAWLER, f"{server.url}/0", *flags], cwd=folder)
            check(stats(folder / "state")["items"] == size, "some items are missing")
            yield [f"{size:,}", f"{usage.seconds:.1f} s", f"{usage.main_memory / 1e6:.0f}"]


@click.command()
@click.option("--pages", default=10_000)
@click.option("--runs", default=3)
@click.option("--items", "sizes", type=int, multiple=True, default=[100_000, 1_000_000])
def scraping(pages: int, runs: int, sizes: Sequence[int]) -> None:
    """A shop scraped with CSS and with XPath beside Scrapy, and memory for many items."""
    print_table([f"{pages:,} pages", "Pages/s", "CPU ms a page", "MB"], _compare(pages, runs))
    print_table(["Items, with a CSV export", "Time", "Peak MB"], _memory(sizes))
