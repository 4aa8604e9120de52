"""What the nightly exports cost, beside the refresh that they follow."""

import random
from collections.abc import Callable, Iterator, Sequence

import click

from .measuring import CRAWLER, check, measure, print_table, scratch
from .servers import made_up, tree

_EXPORTS = {
    "export changes": ["export", "changes", "-o", "changes.jsonl"],
    "export files --prune": ["export", "files", "--prune", "-o", "pages"],
}


def _site(pages: int, is_edited: Callable[[], bool]) -> Callable[[str], str | None]:
    """Its pages have only 2 KB of text, so that they are cheap to crawl."""
    links, words = tree(pages, 10), [f"word{number}" for number in range(2000)]

    def page(path: str) -> str | None:
        if (head := links(path)) is None:
            return None
        chance = random.Random(path + "edited" * (path.endswith("07") and is_edited()))
        return head + "".join(f"<p>{' '.join(chance.choices(words, k=50))}</p>" for _ in range(5))

    return page


def _nights(pages: int) -> Iterator[list[object]]:
    with scratch() as folder, made_up(_site(pages, (folder / "edited").exists), folder) as server:
        crawl = [f"{server.url}/0", "--refresh", "--content", "markdown", "--per-host", "32", "-q"]
        for night, rows in ("first", pages), ("second", pages // 100 - 1):
            usages = {
                name: measure([*CRAWLER, *command, "--state", "state"], cwd=folder)
                for name, command in {"crawl": crawl, **_EXPORTS}.items()
            }
            with (folder / "changes.jsonl").open("rb") as changes:
                check(sum(1 for _ in changes) == rows, "the changes are wrong")
            for name, usage in usages.items():
                cost = f"{usage.cpu:.1f} s", f"{usage.cpu / usages['crawl'].cpu:.1%}"
                yield [f"{pages:,}", night, name, *cost, f"{usage.main_memory / 1e6:.0f}"]
            (folder / "edited").touch()


@click.command()
@click.option("--pages", "sizes", type=int, multiple=True, default=[10_000, 100_000])
def nightly(sizes: Sequence[int]) -> None:
    """Two nights of a site. In the second, one page in a hundred has changed."""
    rows = (row for pages in sizes for row in _nights(pages))
    print_table(["Pages", "Night", "Command", "CPU", "Of the crawl's", "Peak MB"], rows)
