"""Running a command and measuring its whole process tree, through /proc."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import click

CRAWLER = [str(Path(sys.executable).with_name("crawler"))]
PEERS = Path(__file__).with_name("peers")
_PEER_PACKAGES = [
    "scrapy==2.19.0",
    "crawlee[parsel,playwright]==1.11.0",
    "uvloop",
    "rbloom",
    "pybloom-live",
    "mmh3",
]
_SAMPLE_INTERVAL = 0.1


class Usage(NamedTuple):
    started: float
    seconds: float
    cpu: float
    tree_memory: int
    """The peak of the tree's summed proportional set sizes."""
    main_memory: int
    """The peak resident size of the first process."""


def measure(command: Sequence[object], statuses: Sequence[int] = (0,), **options: Any) -> Usage:
    peaks, done = [0, 0], threading.Event()

    def sample() -> None:
        while not done.wait(_SAMPLE_INTERVAL):
            peaks[0] = max(peaks[0], sum(_bytes(pid, "smaps_rollup", "Pss") for pid in _tree(process.pid)))
            peaks[1] = max(peaks[1], _bytes(process.pid, "status", "VmHWM"))

    with tempfile.TemporaryFile() as output:
        started = time.time()
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, **options)
        threading.Thread(target=sample).start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
            seconds, process.returncode = time.time() - started, os.waitstatus_to_exitcode(status)
        finally:
            done.set()
        output.seek(0)
        check(
            process.returncode in statuses, f"{command} exited {process.returncode}: {output.read()[-999:]!r}"
        )
    return Usage(started, seconds, usage.ru_utime + usage.ru_stime, *peaks)


def _tree(pid: int) -> Iterator[int]:
    yield pid
    with suppress(OSError):
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                yield from _tree(int(child))


def _bytes(pid: int, file: str, name: str) -> int:
    with suppress(OSError):
        if match := re.search(rf"^{name}:\s*(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.MULTILINE):
            return int(match[1]) * 1024
    return 0


def check(holds: bool, failure: str) -> None:
    if not holds:
        raise click.ClickException(failure)


def stats(state: Path) -> Any:
    return json.loads(subprocess.check_output([*CRAWLER, "stats", "--json", "--state", state]))


def program(name: str) -> str:
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    check(path is not None, f"this benchmark needs {name}")
    return str(path)


def peers_python() -> Path:
    """The Python of the peers' environment, which is made on first use."""
    home = Path(os.environ.get("PEERS_VENV") or PEERS.parents[2] / ".venv-peers")
    if not (home / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin/python", "-m", "pip", "install", "-q", *_PEER_PACKAGES], check=True)
        (home / "installed").touch()
    return home / "bin/python"


def checkouts(beside: Path | None) -> dict[str, list[object]]:
    """The command of this checkout, by a label, and of another that runs on the same packages."""
    others: dict[str, list[object]] = (
        {f" ({beside.name})": ["env", f"PYTHONPATH={beside.resolve()}", *CRAWLER]} if beside else {}
    )
    return {"": [*CRAWLER], **others}


beside_option = click.option(
    "--beside", type=click.Path(exists=True, path_type=Path), help="Also measure this other checkout."
)


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="crawler-benchmark-") as folder:
        yield Path(folder)


def print_table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, a row as soon as it is measured."""
    print(f"\n| {' | '.join(heading)} |\n{'|---' * len(heading)}|", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
