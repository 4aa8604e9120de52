"""A long run of the model test."""

import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import click

from .measuring import check, print_table

_TESTS = Path(__file__).parents[2] / "tests"


@click.command()
@click.option("--sequences", default=300, help="Of each kind.")
@click.option("--first", default=1000, help="The seed of the first sequence.")
@click.option("--processes", default=2)
def model(sequences: int, first: int, processes: int) -> None:
    """Random sites, settings, stops and faults. Each seed gives a sequence of each kind."""
    starts = [first + sequences * n // processes for n in range(processes + 1)]
    runs = [
        subprocess.Popen([sys.executable, "-m", "modelling", str(start), str(end - 1)], cwd=_TESTS)
        for start, end in pairwise(starts)
    ]
    check(not any([run.wait() for run in runs]), "some sequences did not end as the model does")  # noqa: C419
    print_table(["Sequences of each kind, all as the model has them"], [[f"{sequences:,}"]])
