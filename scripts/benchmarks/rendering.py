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
_SHOP = """
let next = 0;
app.innerHTML = `<ul id=list></ul><button id=more>More</button>`;
async function load() {
  const page = await (await fetch(`/api/${Number(location.pathname.slice(1))}.json?part=${next++}`)).json();
  const words = page.text.split(" ").slice(20 * next - 20, 20 * next);
  list.insertAdjacentHTML("beforeend", words.map(word => `<li><b>${word}</b> <i>9.99</i>`).join(""));
  if (next == 1) app.insertAdjacentHTML("afterbegin", page.links.map(to => `<a href="/${to}">more</a>`));
  if (next == 6) more.remove();
}
more.onclick = load;
load();
"""
_SHOP_ROWS = 120
_VIRTUAL = """
app.style.cssText = `position: relative; height: ${40 * ROWS}px`;
(onscroll = () => {
  const first = Math.floor(scrollY / 40);
  const shown = Array.from({length: Math.min(22, ROWS - first)}, (_, n) => first + n);
  app.innerHTML = shown.map(n => `<li style="position: absolute; top: ${40 * n}px"><b>${n}</b>`).join("");
})();
"""
_EACH_ROW = ("--each", "li", "--extract", "name=b")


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


def _generate_app(root: Path, pages: int, script: str = _APP) -> Path:
    (root / "api").mkdir(parents=True)
    (root / "index.html").write_text(_SHELL)
    (root / "app.js").write_text(script)
    for number in range(pages):
        text = " ".join(f"{random.getrandbits(24):x}" for _ in range(200))
        links = list(range(4 * number + 1, min(4 * number + 5, pages)))
        page = {"title": f"Page {number}", "text": text, "links": links}
        (root / f"api/{number}.json").write_text(json.dumps(page))
    return root


def _whole_tree(command: Sequence[object]) -> Usage:
    return measure([sys.executable, "-S", "-c", _ADOPTING, *command])


def _crawl(seed: str, *flags: object, items: int = 0) -> tuple[Usage, int, int]:
    """With the pages that it got, and how many of them were rendered."""
    with scratch() as state:
        usage = _whole_tree([*CRAWLER, "-q", seed, "--state", state, *flags])
        figures = stats(state)
        check(not figures["by_error"], f"some pages failed: {figures['by_error']}")
        check(figures["items"] == items, f"it gave {figures['items']} items, and not {items}")
        return usage, figures["pages"], figures["rendered"]


def _crawlee(seed: str, browser: str, tabs: int, *clicked: str) -> tuple[Usage, int, int]:
    with scratch() as folder:
        output = folder / "pages.json"
        usage = _whole_tree(
            [peers_python(), PEERS / "with_crawlee_playwright.py", seed, browser, tabs, output, *clicked]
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
_more = click.option("--more", is_flag=True, help="Each page has a Load more button, to click five times.")
_tabs = click.option("--tabs", default=2, show_default=True)


@click.command()
@click.option("--app", type=_folder, help="A built single-page app. [default: a generated one]")
@click.option("--pages", default=40, show_default=True, help="Of the generated app.")
@click.option("--browser", help="For both crawlers. [default: the one that the crawler finds]")
@_more
@_tabs
@_runs
def rendering(app: Path | None, pages: int, browser: str | None, more: bool, tabs: int, runs: int) -> None:
    """A single-page app, beside Crawlee's PlaywrightCrawler with the same browser."""
    path = find(browser)[0]
    script, flags, clicked = (_SHOP, ["--click", "#more", *_EACH_ROW], ["#more"]) if more else (_APP, [], [])
    with scratch() as folder, _serving(app or _generate_app(folder, pages, script)) as seed:
        flags += ["--render", "auto", "--browser", path, "--tabs", str(tabs)]
        items = more * pages * _SHOP_ROWS
        pairs = [
            (_crawlee(seed, path, tabs, *clicked), _crawl(seed, *flags, items=items)) for _ in range(runs)
        ]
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
@_more
@click.option("--rows", is_flag=True, help="In place of pages, a virtual list with ten times as many rows.")
@_tabs
def render_memory(pages: int, more: bool, rows: bool, tabs: int) -> None:
    """The peak memory of rendering a generated app, and of rendering a part of it."""
    results = {}
    for size in (pages, 10 * pages) if rows else (pages // 4, pages):
        script = f"const ROWS = {size};{_VIRTUAL}" if rows else _SHOP if more else _APP
        flags = [
            *_EACH_ROW * (more or rows),
            *["--click", "#more"] * more,
            "--render",
            "auto",
            "--tabs",
            tabs,
        ]
        with scratch() as folder, _serving(_generate_app(folder, 1 if rows else size, script)) as seed:
            usage = _crawl(seed, *flags, items=size if rows else more * size * _SHOP_ROWS)
            results[f"{size:,} {'rows' if rows else 'pages'}"] = [usage]
    _compare(results)
