"""Memory, time and disk as the number of URLs grows."""

from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

import click

from .measuring import CRAWLER, Usage, beside_option, check, checkouts, measure, print_table, scratch, stats
from .servers import Server, made_up, tree

_FOLDER = "/catalogue/products/by-number/"  # It makes the URLs about 60 characters long.
_NEW_LINKS, _OLD_LINKS = 200, 100


def _write_urls(path: Path, server: Server, numbers: range) -> Path:
    with path.open("w") as file:
        file.writelines(f"{server.url}{_FOLDER}{number}\n" for number in numbers)
    return path


def _row(
    way: str, size: int, usage: Usage, state: Path, server: Server, crawler: list[object]
) -> list[object]:
    disk = sum(path.stat().st_size for path in state.iterdir())
    figures = stats(state)
    # A known URL is only in the filter, and a link that waits to be sampled is only counted as queued.
    found = figures["filter"]["urls"] if way.startswith("known") else figures["pages"] + figures["queued"]
    check(found == size, f"{found:,} URLs were found")
    server.take_requests()
    resumed = measure([*crawler, "resume", "--state", state, "--max-pages", figures["pages"] + 1])
    return [
        f"{size:,} {way}",
        f"{usage.seconds:.1f} s",
        f"{usage.cpu:.1f} s",
        f"{usage.main_memory / 1e6:.0f}",
        f"{disk / size:.0f}",
        f"{server.take_requests()[0].at - resumed.started:.2f} s",
        f"{measure([*crawler, 'stats', '--state', state]).seconds:.2f} s",
    ]


def _rows(sizes: Sequence[int], ways: Sequence[str], beside: Path | None) -> Iterator[list[object]]:
    for way in ways:
        for size, (label, crawler) in product(sizes, checkouts(beside).items()):
            with scratch() as folder, made_up(tree(size, _NEW_LINKS, _OLD_LINKS), folder) as server:
                seed, flags = f"{server.url}{_FOLDER}0", ["--max-pages", 1]
                if way == "links":  # One at a time, the first pages are just those that hold all the links.
                    flags = [seed, "--max-pages", size // _NEW_LINKS, "--per-host", 1, "--parsers", 1]
                elif way == "seeds":
                    flags += ["--seeds", _write_urls(folder / "urls", server, range(size))]
                else:  # The seed's links are the only new URLs.
                    others = range(_NEW_LINKS + 1, size)
                    flags += [seed, "--known", _write_urls(folder / "urls", server, others)]
                usage = measure([*crawler, *flags, "--state", folder / "state"])
                yield _row(way + label, size, usage, folder / "state", server, crawler)


@click.command()
@click.option("--urls", "sizes", type=int, multiple=True, default=[1_000_000, 10_000_000])
@click.option("--as", "ways", type=click.Choice(["seeds", "links", "known"]), multiple=True)
@beside_option
def scale(sizes: Sequence[int], ways: Sequence[str], beside: Path | None) -> None:
    """Millions of URLs, as seeds, as links in pages, and as a --known list."""
    heading = ["URLs", "Time", "CPU", "Peak MB", "Disk bytes a URL", "Resume's first request", "`stats`"]
    print_table(heading, _rows(sizes, ways or ["seeds", "links", "known"], beside))


@click.command()
@click.option("--pages", default=1_000_000)
def answers(pages: int) -> None:
    """A whole crawl of a million small pages, and the commands that read it."""
    with scratch() as folder, made_up(tree(pages, 10, 10), folder) as server:
        (folder / "hosts.txt").write_text("".join(f"0.0.0.0 ads{it}.invalid\n" for it in range(pages)))
        commands: dict[str, list[object]] = {
            "crawl": [f"{server.url}/0", "--per-host", 32],
            "report": ["report", "-o", "report.html"],
            "why": ["why", f"{server.url}/{pages - 1}"],
            "export": ["export", "-o", "pages.jsonl"],
            "export broken": ["export", "broken"],
            "block add, as many hosts": ["block", "add", "--file", "hosts.txt"],
            "a new crawl of a page, with them blocked": ["resume", "--restart", "--max-pages", 1],
        }
        usages = ((name, measure([*CRAWLER, *words], cwd=folder)) for name, words in commands.items())
        rows = ([name, f"{it.seconds:.1f} s", f"{it.main_memory / 1e6:.0f}"] for name, it in usages)
        print_table([f"{pages:,} pages", "Time", "Peak MB"], rows)
        print(f"\nThe report has {(folder / 'report.html').stat().st_size / 1e6:.2f} MB.")
