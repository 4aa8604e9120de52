"""Rendering: its cost beside Crawlee's, its cost where it is not needed, and its memory over time."""

import json
import random
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median

import click

from crawler.features.render.program import find

from .measuring import CRAWLER, PEERS, Usage, check, measure, peers_python, print_table, scratch, stats
from .servers import nginx

# A browser's processes outlive their parents, and their CPU time would be lost. This adopts and waits for
# them all (PR_SET_CHILD_SUBREAPER).
_ADOPTING = """
import ctypes, os, sys
ctypes.CDLL(None).prctl(36, 1)
status = os.spawnv(os.P_WAIT, sys.argv[1], sys.argv[1:])
try:
    while os.wait(): pass
except ChildProcessError:
    sys.exit(status)
"""
_SHELL = '<!doctype html><title>App</title><div id="app"></div><script src="/app.js"></script>'
_APP = """
fetch(`/api/${Number(location.pathname.slice(1))}.json`).then(answer => answer.json()).then(page => {
  document.title = page.title;
  const links = page.links.map(to => `<a href="/${to}">more</a>`);
  app.innerHTML = `<h1>${page.title}</h1><p>${page.text}</p>${links}`;
});
"""


class _AppHandler(SimpleHTTPRequestHandler):
    """A path that is no file, and has no dot, is a route of the app."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def translate_path(self, path: str) -> str:
        return super().translate_path(path if "." in path else "/index.html")

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def _serving(app: Path) -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_AppHandler, directory=str(app))) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def _generate_app(root: Path, pages: int) -> Path:
    (root / "api").mkdir(parents=True)
    (root / "index.html").write_text(_SHELL)
    (root / "app.js").write_text(_APP)
    for number in range(pages):
        text = " ".join(f"{random.getrandbits(24):x}" for _ in range(200))
        links = list(range(4 * number + 1, min(4 * number + 5, pages)))
        page = {"title": f"Page {number}", "text": text, "links": links}
        (root / f"api/{number}.json").write_text(json.dumps(page))
    return root


def _whole_tree(command: Sequence[object]) -> Usage:
    return measure([sys.executable, "-S", "-c", _ADOPTING, *command])


def _crawl(seed: str, *flags: object) -> tuple[Usage, int, int]:
    """With the pages that it got, and how many of them were rendered."""
    with scratch() as state:
        usage = _whole_tree([*CRAWLER, "-q", seed, "--state", state, *flags])
        figures = stats(state)
        check(not figures["by_error"], f"some pages failed: {figures['by_error']}")
        return usage, figures["pages"], figures["rendered"]


def _crawlee(seed: str, browser: str, tabs: int) -> tuple[Usage, int, int]:
    with scratch() as folder:
        output = folder / "pages.json"
        usage = _whole_tree(
            [peers_python(), PEERS / "with_crawlee_playwright.py", seed, browser, tabs, output]
        )
        pages = len(json.loads(output.read_text()))
        return usage, pages, pages


def _compare(results: dict[str, list[tuple[Usage, int, int]]]) -> None:
    """Medians, each also as a share of the first row's."""
    figures = {
        name: (runs[0][1:], median(it[0].cpu for it in runs), median(it[0].tree_memory for it in runs))
        for name, runs in results.items()
    }
    _, base_cpu, base_memory = next(iter(figures.values()))
    print_table(
        ["Crawler", "Pages", "Rendered", "CPU, s", "Ratio", "Memory, MB", "Ratio"],
        (
            (
                name,
                *counts,
                f"{cpu:.1f}",
                f"{cpu / base_cpu:.2f}",
                f"{size / 1e6:.0f}",
                f"{size / base_memory:.2f}",
            )
            for name, (counts, cpu, size) in figures.items()
        ),
    )


_folder = click.Path(exists=True, file_okay=False, path_type=Path)
_runs = click.option("--runs", default=3, show_default=True)
_tabs = click.option("--tabs", default=2, show_default=True)


@click.command()
@click.option("--app", type=_folder, help="A built single-page app. [default: a generated one]")
@click.option("--pages", default=40, show_default=True, help="Of the generated app.")
@click.option("--browser", help="For both crawlers. [default: the one that the crawler finds]")
@_tabs
@_runs
def rendering(app: Path | None, pages: int, browser: str | None, tabs: int, runs: int) -> None:
    """A single-page app, beside Crawlee's PlaywrightCrawler with the same browser."""
    path = find(browser)[0]
    with scratch() as folder, _serving(app or _generate_app(folder, pages)) as seed:
        flags = ["--render", "auto", "--browser", path, "--tabs", tabs]
        pairs = [(_crawlee(seed, path, tabs), _crawl(seed, *flags)) for _ in range(runs)]
    check(
        all(theirs[1] == ours[1] for theirs, ours in pairs), "the crawlers found different numbers of pages"
    )
    _compare({"Crawlee": [it[0] for it in pairs], "bloom-crawler": [it[1] for it in pairs]})


@click.command("render-auto")
@click.option("--site", type=_folder, default="/usr/share/doc/python3.11/html", show_default=True)
@_runs
def render_auto(site: Path, runs: int) -> None:
    """What --render auto costs on a site that has scripts, and does not need them."""
    with scratch() as folder, nginx(site, folder) as server:
        pairs = [[_crawl(server.url, "--render", mode) for mode in ("never", "auto")] for _ in range(runs)]
    _compare({"--render never": [it[0] for it in pairs], "--render auto": [it[1] for it in pairs]})


@click.command("render-memory")
@click.option("--pages", default=1000, show_default=True)
@_tabs
def render_memory(pages: int, tabs: int) -> None:
    """The peak memory of rendering a generated app, and of rendering a quarter of it."""
    results = {}
    for size in pages // 4, pages:
        with scratch() as folder, _serving(_generate_app(folder, size)) as seed:
            results[f"{size:,} pages"] = [_crawl(seed, "--render", "auto", "--tabs", tabs)]
    _compare(results)
