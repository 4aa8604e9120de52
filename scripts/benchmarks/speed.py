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


@click.command()
@click.option("--site", "sites", type=click.Choice(list(_SITES)), multiple=True)
@click.option("--only", default="", help="Run only the crawlers whose names match this regular expression.")
@click.option("--runs", default=3)
@beside_option
@click.option("--pages", default=20_000, help="The size of the generated site.")
def speed(sites: Sequence[str], only: str, runs: int, pages: int, beside: Path | None) -> None:
    """Pages a second, CPU and memory, beside Scrapy, Crawlee, wget and wget2."""
    for name in sites or _SITES:
        with scratch() as folder:
            if (root := _SITES[name]) is None:
                generate_site(root := folder / "site", pages)
            check(root.is_dir(), f"{root} is missing: install python3.11-doc and postgresql-doc-15")
            with nginx(root, folder) as server:
                print_table(
                    [name, *HEADING],
                    compare(server, _commands(f"{server.url}/index.html", beside, only), runs),
                )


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
        yield [
            name,
            len(expected),
            len(its),
            f"{len(expected) / median(it.seconds for it in its):,.0f}",
            f"{1000 * median(it.cpu for it in its) / len(expected):.2f}",
            f"{median(it.tree_memory for it in its) / 1e6:.0f}",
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
def start(runs: int) -> None:
    """The time to print the version, and to make the first request."""
    with scratch() as folder, nginx(folder, folder) as server:
        (folder / "index.html").write_text("")
        version = [measure([*CRAWLER, "--version"]).seconds for _ in range(runs)]
        first = []
        for run in range(runs):
            usage = measure([*CRAWLER, server.url, "--state", folder / str(run)])
            first.append(server.take_requests()[0].at - usage.started)
    print_table(["--version", "First request"], [[f"{median(it):.2f} s" for it in (version, first)]])
