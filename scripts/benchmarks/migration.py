"""The time and the disk that a migration from format 1 takes."""

import shutil
import sqlite3
import threading
from contextlib import closing, suppress
from pathlib import Path

import click

from .measuring import CRAWLER, check, measure, print_table, scratch, stats

_RELEASED = Path(__file__).parents[2] / "tests/released/1/state"
_MIGRATE = "from crawler.app.folders import state_folder\nwith state_folder('state').writing(): pass"


def _fill_queue(path: Path, count: int) -> None:
    """Only the queue is rewritten, so a crawl with every URL queued is the worst case."""
    with closing(sqlite3.connect(path)) as db, db:
        (last,) = db.execute("SELECT max(id) FROM urls").fetchone()
        numbers = f"WITH RECURSIVE n(i) AS (SELECT {last + 1} UNION ALL SELECT i + 1 FROM n LIMIT {count})"
        url = "'http://example.test/catalogue/products/by-number/item-' || i"
        db.execute(f"{numbers} INSERT INTO urls SELECT i, random(), {url}, 0, i / 200, 2 FROM n")
        db.execute(f"{numbers} INSERT INTO queue SELECT 1, 2, i, NULL FROM n")
        db.execute(f"UPDATE hosts SET queued = queued + {count} WHERE id = 1")


@click.command()
@click.option("--urls", default=10_000_000)
def migration(urls: int) -> None:
    """A format 1 store with millions of queued URLs, opened for writing."""
    with scratch() as folder:
        state, done = shutil.copytree(_RELEASED, folder / "state"), threading.Event()
        _fill_queue(state / "crawl.db", urls)
        sizes, queued = [_size(state)], stats(state)["queued"]

        def watch() -> None:
            while not done.wait(0.05):
                with suppress(OSError):
                    sizes.append(_size(state))

        threading.Thread(target=watch, daemon=True).start()
        usage = measure([Path(CRAWLER[0]).with_name("python"), "-c", _MIGRATE], cwd=folder)
        done.set()
        with closing(sqlite3.connect(state / "crawl.db")) as db:
            moved = db.execute("SELECT count(*) FROM queue WHERE priority >= 0").fetchone()[0]
        check(moved == queued, "the queue has changed")
        disk = [f"{size / 1e6:,.0f}" for size in (sizes[0], max(sizes), _size(state))]
    print_table(
        ["Queued URLs", "Time", "CPU", "Peak MB", "Disk MB before", "at most", "after"],
        [
            [
                f"{urls:,}",
                f"{usage.seconds:.1f} s",
                f"{usage.cpu:.1f} s",
                f"{usage.main_memory / 1e6:.0f}",
                *disk,
            ]
        ],
    )


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.glob("crawl.db*"))
