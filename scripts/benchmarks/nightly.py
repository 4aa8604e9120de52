"""What the nightly exports cost, beside the refresh that they follow."""

from collections.abc import Iterator, Sequence

import click

from .measuring import CRAWLER, check, measure, print_table, scratch
from .servers import generate_site, nginx

_EXPORTS = {
    "export changes": ["export", "changes", "-o", "changes.jsonl"],
    "export files --prune": ["export", "files", "--prune", "-o", "pages"],
}


def _night(pages: int) -> Iterator[list[object]]:
    with scratch() as folder:
        generate_site(folder / "site", pages)
        with nginx(folder / "site", folder) as server:
            crawl = [f"{server.url}/index.html", "--refresh", "--content", "text", "--per-host", 32, "-q"]
            commands: dict[str, Sequence[object]] = {"crawl": crawl, **_EXPORTS}
            for night, edited, rows in ("first", 0, pages), ("second", pages // 100, pages // 100):
                for file in sorted((folder / "site/section7").iterdir())[:edited]:
                    file.write_text(file.read_text().replace("</h1>", " edited</h1>"))
                usages = {
                    name: measure([*CRAWLER, *command, "--state", "state"], cwd=folder)
                    for name, command in commands.items()
                }
                with (folder / "changes.jsonl").open("rb") as changes:
                    check(sum(1 for _ in changes) == rows, "the changes are wrong")
                for name, usage in usages.items():
                    cost = f"{usage.cpu:.1f} s", f"{usage.cpu / usages['crawl'].cpu:.1%}"
                    yield [f"{pages:,}", night, name, *cost, f"{usage.main_memory / 1e6:.0f}"]


@click.command()
@click.option("--pages", "sizes", type=int, multiple=True, default=[10_000, 100_000])
def nightly(sizes: Sequence[int]) -> None:
    """Two nights of a site. In the second, one page in a hundred has changed, and the rest answer 304."""
    rows = (row for pages in sizes for row in _night(pages))
    print_table(["Pages", "Night", "Command", "CPU", "Of the crawl's", "Peak MB"], rows)
