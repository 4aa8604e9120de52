"""This crawler beside its peers, against nginx."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median

import click
import trustme

from .measuring import (
    CRAWLER,
    PEERS,
    Usage,
    beside_option,
    check,
    checkouts,
    measure,
    peers_python,
    print_table,
    program,
    scratch,
    stats,
)
from .servers import Server, generate_site, nginx

PYTHON_MANUAL = Path("/usr/share/doc/python3.11/html")
HEADING = ["Pages", "Runs", "Pages/s", "CPU ms a page", "MB"]
_SITES = {
    "python": PYTHON_MANUAL,
    "postgresql": Path("/usr/share/doc/postgresql-doc-15/html"),
    "generated": None,
}
_SLOW = 60  # A run longer than this many seconds is not repeated.
_WGET_MET_A_404 = 8


def _commands(seed: str, beside: Path | None, only: str) -> dict[str, list[object]]:
    wget = ["--quiet", "--recursive", "--level=inf", "--follow-tags=a", seed]
    # Functions, so that a peer is installed only if it is wanted.
    commands: dict[str, Callable[[], list[object]]] = {}
    for mode, flags in ("stock", []), ("tuned", ["--per-host", "32"]):
        for label, crawler in checkouts(beside).items():
            commands[f"bloom-crawler{label}, {mode}"] = partial(list, [*crawler, "-q", seed, *flags])
    commands["bloom-crawler, stock, --no-bodies"] = partial(list, [*CRAWLER, "-q", seed, "--no-bodies"])
    for peer, mode in product(("Scrapy", "Crawlee"), ("stock", "tuned")):
        commands[f"{peer}, {mode}"] = partial(_peer, peer, seed, mode)
    commands["wget"] = lambda: [program("wget"), *wget]
    commands["wget2"] = lambda: [
        program("wget2"),
        "--quiet",
        "--recursive",
        "--level=0",
        "--max-threads=8",
        seed,
    ]
    return {name: command() for name, command in commands.items() if re.search(only, name)}


def _peer(name: str, seed: str, mode: str) -> list[object]:
    return [peers_python(), PEERS / f"with_{name.lower()}.py", seed, mode]


def _served(names: Sequence[str], pages: int) -> Iterator[tuple[str, Server]]:
    for name in names or _SITES:
        with scratch() as folder:
            if (root := _SITES[name]) is None:
                generate_site(root := folder / "site", pages)
            check(root.is_dir(), f"{root} is missing: install python3.11-doc and postgresql-doc-15")
            with nginx(root, folder) as server:
                yield name, server


_site_option = click.option("--site", "sites", type=click.Choice(list(_SITES)), multiple=True)
_pages_option = click.option("--pages", default=20_000, help="The size of the generated site.")


@click.command()
@_site_option
@click.option("--only", default="", help="Run only the crawlers whose names match this regular expression.")
@click.option("--runs", default=3)
@beside_option
@_pages_option
def speed(sites: Sequence[str], only: str, runs: int, pages: int, beside: Path | None) -> None:
    """Pages a second, CPU and memory, beside Scrapy, Crawlee, wget and wget2."""
    for name, server in _served(sites, pages):
        commands = _commands(f"{server.url}/index.html", beside, only)
        print_table([name, *HEADING], compare(server, commands, runs))


@click.command()
@_site_option
@click.option("--runs", default=3)
@_pages_option
def replay(sites: Sequence[str], runs: int, pages: int) -> None:
    """A replay of the stored responses, beside the crawl that fetched them."""
    for name, server in _served(sites, pages):
        usages: dict[str, list[Usage]] = {"Live": [], "Replay": []}
        for _ in range(runs):
            with scratch() as state:
                command = [*CRAWLER, "-q", f"{server.url}/index.html", "--state", state]
                usages["Live"].append(measure(command))
                count, _ = stats(state)["pages"], server.take_requests()
                usages["Replay"].append(measure([*command, "--replay"]))
                check(not server.take_requests(), "the replay sent requests")
                check(stats(state)["pages"] == count, "the replay has other pages")
        rows = (
            [*_row(label, count, its), f"{median(it.cpu / it.seconds for it in its):.1f}"]
            for label, its in usages.items()
        )
        print_table([name, *HEADING, "Cores busy"], rows)


def compare(server: Server, commands: dict[str, list[object]], runs: int) -> Iterator[list[object]]:
    usages: dict[str, list[Usage]] = defaultdict(list)
    expected: set[tuple[str, str]] = set()
    for _ in range(runs):  # In rounds, so that a slow spell of the machine falls on all alike.
        for name, command in commands.items():
            if any(usage.seconds > _SLOW for usage in usages[name]):
                continue
            with scratch() as folder:
                usages[name].append(measure(command, (0, _WGET_MET_A_404), cwd=folder))
            answered = (it for it in server.take_requests() if it.status == 200)
            got = {(it.host, it.path) for it in answered if it.path.endswith(".html")}
            expected = expected or got
            check(got == expected, f"{name} differs in these pages: {sorted(got ^ expected)[:5]}")
    for name, its in usages.items():
        yield _row(name, len(expected), its)


def _row(name: str, pages: int, usages: list[Usage]) -> list[object]:
    return [
        name,
        pages,
        len(usages),
        f"{pages / median(usage.seconds for usage in usages):,.0f}",
        f"{1000 * median(usage.cpu for usage in usages) / pages:.2f}",
        f"{median(usage.tree_memory for usage in usages) / 1e6:.0f}",
    ]


@click.command()
@click.option("--runs", default=3)
@click.option("--pages", default=5000)
def transports(runs: int, pages: int) -> None:
    """HTTP/1.1 beside --http2, on a generated site over TLS."""
    with scratch() as folder:
        generate_site(folder / "site", pages)
        authority, certificate = trustme.CA(), folder / "site.pem"
        authority.cert_pem.write_to_path(folder / "ca.pem")
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(certificate)
        with nginx(folder / "site", folder, certificate) as server:
            seed = f"https://127.0.0.1:{server.port}/index.html"
            crawl: list[object] = [*CRAWLER, "-q", seed, "--ca-file", folder / "ca.pem"]
            commands = {"HTTP/1.1": crawl, "--http2": [*crawl, "--http2"]}
            print_table(["Transport", *HEADING], compare(server, commands, runs))


@click.command()
@click.option("--runs", default=15)
@beside_option
def start(runs: int, beside: Path | None) -> None:
    """The time to print the version and to make the first request, and the CPU of a crawl of one page."""
    figures = defaultdict(list)
    with scratch() as folder, nginx(folder, folder) as server:
        (folder / "index.html").write_text("")
        for _, (label, crawler) in product(range(runs), checkouts(beside).items()):
            with scratch() as state:
                version = measure([*crawler, "--version"])
                usage = measure([*crawler, server.url, "--state", state])
            figures[label].append((version.seconds, server.take_requests()[0].at - usage.started, usage.cpu))
    rows = (
        [f"bloom-crawler{label}", *(f"{median(column):.2f} s" for column in zip(*its, strict=True))]
        for label, its in figures.items()
    )
    print_table(["", "--version", "First request", "CPU"], rows)
