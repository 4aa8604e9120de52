"""Archiving, against nginx: a manual beside wget, and one large file."""

import filecmp
import gzip
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import click

from .measuring import CRAWLER, Usage, check, measure, print_table, program, scratch
from .servers import Server, nginx
from .speed import HEADING, compare

_MANUAL = Path("/usr/share/doc/python3.11/html")
_WGET_MET_A_404 = 8


@click.command()
@click.option("--runs", default=3)
@click.option("--megabytes", default=2000, help="The size of the large file.")
def archives(runs: int, megabytes: int) -> None:
    """--warc --assets and --mirror beside wget, and the memory that a large file takes."""
    check(_MANUAL.is_dir(), f"{_MANUAL} is missing: install python3.11-doc")
    with scratch() as folder, nginx(_MANUAL, folder) as server:
        print_table(
            ["Python manual", "Responses", "Seconds", "CPU seconds", "WARC MB"], _manual(server, runs)
        )
        seed = f"{server.url}/index.html"
        commands: dict[str, list[object]] = {
            "bloom-crawler --mirror": [*CRAWLER, "-q", seed, "--mirror", "copy"],
            "wget -m -k -p -E": [program("wget"), "--quiet", "-m", "-k", "-p", "-E", seed],
        }
        print_table(["Python manual", *HEADING], compare(server, commands, runs))
    with scratch() as folder, nginx(folder, folder) as server:
        print_table(
            [f"A file of {megabytes:,} MB", "Seconds", "CPU seconds", "MB"], _large(server, megabytes)
        )


def _manual(server: Server, runs: int) -> Iterator[list[object]]:
    seed = f"{server.url}/index.html"
    elsewhere = f"^(?!{re.escape(server.url)}/)"  # As wget does, stay on this host.
    wget = [program("wget"), "--quiet", "--recursive", "--level=inf", "--page-requisites", "--delete-after"]
    commands = {
        "bloom-crawler --warc --assets": [*CRAWLER, "-q", seed, "--warc", "--assets", "--exclude", elsewhere],
        "wget --warc-file": [*wget, "--warc-file=manual", seed],
    }
    usages: dict[str, list[Usage]] = defaultdict(list)
    archived: dict[str, tuple[int, int]] = {}
    pages: list[set[str]] = []
    for _ in range(runs):  # In rounds, so that a slow spell of the machine falls on both alike.
        for name, command in commands.items():
            with scratch() as folder:
                usages[name].append(measure(command, (0, _WGET_MET_A_404), cwd=folder))
                files = [it.read_bytes() for it in folder.rglob("*.warc.gz")]
            responses = sum(len(re.findall(rb"\nWARC-Type: response\r", gzip.decompress(it))) for it in files)
            archived[name] = responses, sum(map(len, files))
            pages.append({it.path for it in server.take_requests() if it.path.endswith(".html")})
            check(pages[0] == pages[-1], f"{name} differs in these pages: {sorted(pages[0] ^ pages[-1])[:5]}")
    for name, its in usages.items():
        seconds, cpu = median(it.seconds for it in its), median(it.cpu for it in its)
        yield [name, archived[name][0], f"{seconds:.2f}", f"{cpu:.2f}", f"{archived[name][1] / 1e6:.1f}"]


def _large(server: Server, megabytes: int) -> Iterator[list[object]]:
    folder, noise = server.log.parent, os.urandom(1_000_000)
    with (folder / "large.bin").open("wb") as file:
        file.writelines([noise] * megabytes)
    state = ["--state", folder / "state"]
    crawl = [*CRAWLER, "-q", f"{server.url}/large.bin", "--warc", "--revisits", "--refresh", *state]
    export = [*CRAWLER, "export", "wacz", "-o", folder / "large.wacz", *state]
    for name, command in ("Archived", crawl), ("Again, as a revisit", crawl), ("export wacz", export):
        usage = measure(command)
        stored = sum(it.stat().st_size for it in (folder / "state").rglob("*.warc.gz"))
        check(0 < stored - megabytes * 1e6 < 1e6 + megabytes * 1e3, f"the archive has {stored:,} bytes")
        yield [name, f"{usage.seconds:.1f}", f"{usage.cpu:.1f}", f"{usage.tree_memory / 1e6:.0f}"]
    shutil.rmtree(folder / "state")
    (folder / "large.wacz").unlink()
    usage = measure([*CRAWLER, "-q", f"{server.url}/large.bin", "--mirror", folder / "copy", *state])
    check(
        filecmp.cmp(folder / "large.bin", next((folder / "copy").rglob("*.bin"))), "the mirror's file differs"
    )
    yield ["Mirrored", f"{usage.seconds:.1f}", f"{usage.cpu:.1f}", f"{usage.tree_memory / 1e6:.0f}"]
