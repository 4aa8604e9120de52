"""Crawls of many hosts."""

import resource
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import click

from .measuring import CRAWLER, check, measure, print_table, scratch, stats
from .servers import Server, host, isolate, made_up, tree


def write_seeds(folder: Path, server: Server, hosts: int) -> Path:
    (folder / "seeds.txt").write_text("".join(f"http://{host(it)}:{server.port}/0\n" for it in range(hosts)))
    return folder / "seeds.txt"


@click.command()
@click.option("--hosts", default=1000)
@click.option("--pages", default=40, help="On each host.")
def polite(hosts: int, pages: int) -> None:
    """How near a broad crawl comes to what a 1 s delay allows, at 100 ms of latency."""
    isolate()
    with scratch() as folder, made_up(tree(pages, 5), folder, 0.1, hosts) as server:
        seeds = write_seeds(folder, server, hosts)
        measure([*CRAWLER, "--seeds", seeds, "--delay", 1, "-c", 300], cwd=folder)
        requests = server.take_requests()
    check(len(requests) == hosts * (pages + 1), f"there were {len(requests):,} requests")
    times = defaultdict(list)
    for request in requests:
        times[request.host].append(request.at)
    gaps = [later - earlier for its in times.values() for earlier, later in pairwise(its)]
    # At best, every host gets robots.txt at once, and then a page each second.
    share = pages / (requests[-1].at - requests[0].at)
    print_table(
        ["Requests", "Share of the allowed rate", "Shortest gap, on arrival"],
        [[f"{len(requests):,}", f"{share:.1%}", f"{min(gaps):.4f} s"]],
    )


@click.command()
@click.option("--hosts", default=100_000)
def hosts(hosts: int) -> None:
    """A seeds file of many hosts, within 1,024 open files."""
    isolate()
    with scratch() as folder, made_up(tree(2, 1), folder, hosts=hosts) as server:
        command = [*CRAWLER, "--seeds", write_seeds(folder, server, hosts), "--state", folder / "state"]
        usage = measure(command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024)))
        figures = stats(folder / "state")
    check(figures["by_status"] == {"200": 2 * hosts}, f"{figures['by_status']}, {figures['by_error']}")
    print_table(
        ["Hosts", "Pages", "Time", "Peak MB"],
        [[f"{hosts:,}", f"{figures['pages']:,}", f"{usage.seconds:.0f} s", f"{usage.main_memory / 1e6:.0f}"]],
    )
