"""Checks for CI: Markdown sources beside lychee, and a large map of redirects."""

import json
import subprocess
from pathlib import Path
from statistics import median

import click

from .measuring import CRAWLER, check, measure, print_table, program, scratch
from .servers import nginx

_Place = tuple[str, int]


@click.command()
@click.argument("folder", type=click.Path(exists=True, resolve_path=True, path_type=Path))
def markdown(folder: Path) -> None:
    """Check FOLDER's Markdown files, and list the lines on which only one of the tools finds a fault."""
    files = sorted(file for file in folder.rglob("*.md") if "node_modules" not in file.parts)
    flags = ["--offline", "--include-fragments", "--no-progress", "--format=json", f"--root-dir={folder}"]
    lychee = [program("lychee"), *flags, *map(str, files)]
    with scratch() as state:
        ours = [*CRAWLER, str(folder), "--markdown", "--quiet", f"--state={state}"]
        rounds = [(measure(ours), measure(lychee, statuses=(0, 2))) for _ in range(3)]
        rows = subprocess.check_output([*CRAWLER, "export", "broken", f"--state={state}"]).splitlines()
    errors = json.loads(subprocess.run(lychee, capture_output=True, check=False).stdout)["error_map"]
    found: dict[str, set[_Place]] = {
        "bloom-crawler": {(row["file"], row["line"]) for row in map(json.loads, rows)},
        "lychee": {(file, error["span"]["line"]) for file in errors for error in errors[file]},
    }
    print_table(
        [f"{len(files):,} files", "Lines with a fault", "Seconds", "CPU s"],
        (
            [
                name,
                len(found[name]),
                *(f"{median(getattr(run, of) for run in runs):.2f}" for of in ("seconds", "cpu")),
            ]
            for name, runs in zip(found, zip(*rounds, strict=True), strict=True)
        ),
    )
    for name, places in found.items():
        for file, line in sorted(places - set.intersection(*found.values())):
            print(f"Only {name}: {file}:{line}")


@click.command()
@click.argument("sizes", nargs=-1, type=int)
def redirects(sizes: tuple[int, ...]) -> None:
    """Check maps of redirects of these sizes."""
    print_table(["Redirects", "Seconds", "CPU s", "MB"], map(_check_map, sizes or (1000, 10_000)))


def _check_map(size: int) -> list[object]:
    """nginx redirects the name of a folder to that with a slash."""
    with scratch() as folder:
        for number in range(size):
            (page := folder / "site" / str(number) / "index.html").parent.mkdir(parents=True)
            page.write_text(f"<title>{number}</title>")
        with nginx(folder / "site", folder) as server:
            old = (f"http://127.0.0.1:{server.port}/{number}" for number in range(size))
            (folder / "map.csv").write_text("".join(f"{url},{url}/\n" for url in old))
            usage = measure([*CRAWLER, "--expect-redirects", "map.csv", "--per-host", 8], cwd=folder)
            check(len(server.log.read_text().splitlines()) >= 2 * size, "some URLs were not asked for")
    return [f"{size:,}", f"{usage.seconds:.1f}", f"{usage.cpu:.1f}", f"{usage.main_memory / 1e6:.0f}"]
