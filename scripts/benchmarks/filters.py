"""The filters beside rbloom and pybloom-live."""

import json
import subprocess
import sys
from statistics import median

import click

from .measuring import PEERS, peers_python, print_table

_NAMES = [
    "BloomFilter",
    "rbloom",
    "ScalableBloomFilter",
    "pybloom-live",
    "CountingBloomFilter",
    "CuckooFilter",
]


def _row(name: str, keys: int, rate: float, runs: int) -> list[object]:
    python = sys.executable if name.endswith("Filter") else peers_python()
    command = [str(it) for it in (python, PEERS / "with_filters.py", name, keys, rate)]
    results = [json.loads(subprocess.check_output(command)) for _ in range(runs)]
    *figures, measured = map(median, zip(*results, strict=True))
    return [name, f"{keys:,}", f"{rate:g}", *(f"{it:.2f}" for it in figures), f"{measured:.2g}"]


@click.command()
@click.option("--runs", default=3)
@click.option("--large/--no-large", default=True, help="Also put 100 million keys in one filter.")
@click.option("--keys", default=1_000_000, help="A multiple of 100,000.")
@click.option("--filter", "names", multiple=True, type=click.Choice(_NAMES), default=_NAMES)
def filters(keys: int, names: tuple[str, ...], runs: int, large: bool) -> None:
    """CPU microseconds a key, bytes a key and the real error rate."""
    cases = [(name, keys, rate, runs) for rate in (0.01, 1e-6) for name in names]
    cases += [("BloomFilter", 100_000_000, 0.01, 1)] if large else []
    heading = [
        "Filter",
        "Keys",
        "Bound",
        "Add",
        "Find present",
        "Find absent",
        "Bytes a key",
        "Measured rate",
    ]
    print_table(heading, (_row(*case) for case in cases))
