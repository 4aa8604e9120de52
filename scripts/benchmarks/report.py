"""The findings and the report of a large audit: making them, and using the report in a browser."""

import random
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import click

from .measuring import CRAWLER, check, measure, print_table, program, scratch, stats
from .servers import made_up

_MENU, _CHILDREN = 20, 10
_CHANGE = """([selector, value, event]) => {
    const element = document.querySelector(selector);
    element.value = value;
    element.dispatchEvent(new Event(event));
}"""
_NEXT_FRAME = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
_CHANGES = {
    "search": ("[type=search]", "page12", "input"),
    "clear the search": ("[type=search]", "", "input"),
    "filter by rule": ("[name=rule]", "broken-link", "change"),
    "filter by status": ("[name=status]", "200", "change"),
    "sort by URL": ("th button", "", "click"),
}


def _site(pages: int, links: int) -> Callable[[str], str | None]:
    """Each page has a menu with one broken link, links to its children, and links to random pages.

    A link's text is its target's title, but one in ten has words of its own.
    """
    spelling = random.Random(1)
    words = ["".join(spelling.choices("etaoinshrdlucmfw", k=spelling.randint(2, 9))) for _ in range(5000)]

    def text(chance: random.Random, count: int) -> str:
        return " ".join(chance.choices(words, k=count))

    titles = [text(spelling, 4) for _ in range(pages + 1)]

    def page(path: str) -> str | None:
        if not (digits := path.partition("/page")[2]).isdigit() or (number := int(digits)) >= pages:
            return None
        chance = random.Random(number)
        children = range(_CHILDREN * number + 1, min(_CHILDREN * (number + 1) + 1, pages))
        targets = [pages, *range(min(_MENU, links // 3) - 1), *children]
        targets += chance.sample(range(pages), max(0, links - len(targets)))
        said = (titles[it] if chance.random() < 0.9 else text(chance, 1) for it in targets)
        body = "".join(f"<a href=/section{it % 100}/page{it}>{next(said)}</a> " for it in targets)
        description = f'<meta name=description content="{text(chance, 20)}">' if number % 10 else ""
        return (
            f"<html lang=en><title>{titles[number]}</title>{description}"
            f"<h1>{titles[number]}</h1><p>{text(chance, 60)}</p>{body}"
        )

    return page


def _in_a_browser(file: Path) -> Iterator[list[str]]:
    """Each step lasts until its result is drawn. The CPU time is that of the tab's process."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program("chromium")).new_page()
        page.set_default_timeout(300_000)
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable")

        def cpu() -> float:
            metrics = session.send("Performance.getMetrics")["metrics"]
            return float(next(it["value"] for it in metrics if it["name"] == "ProcessTime"))

        def step(name: str, act: Callable[[], object], awaited: str = "") -> list[str]:
            used, started = cpu() if name != "open" else 0, time.perf_counter()
            act()
            if awaited:
                page.wait_for_function("it => document.querySelector(it)", arg=awaited, polling=20)
            page.evaluate(_NEXT_FRAME)
            return [name, f"{time.perf_counter() - started:.2f} s", f"{cpu() - used:.2f} s"]

        yield step("open", partial(page.goto, file.as_uri()), "body.ready")
        yield step("list the pages", partial(page.evaluate, "location.hash = '#/pages'"), "tbody a")
        yield from (step(name, partial(page.evaluate, _CHANGE, it)) for name, it in _CHANGES.items())
        follow = partial(page.evaluate, "document.querySelector('tbody tr:last-child a').click()")
        yield step("show a page, with its links", follow, "#links-in")


@click.command()
@click.option("--pages", default=50_000)
@click.option("--links", default=60, help="On each page.")
@click.option("--keep", type=click.Path(path_type=Path), help="Keep the crawl here, or use the one that is.")
def report(pages: int, links: int, keep: Path | None) -> None:
    """The findings and the report of an audit, and the report in Chromium."""
    with scratch() as folder:
        state, file = keep or folder / "state", folder / "report.html"
        if not state.exists():
            with made_up(_site(pages, links), folder) as server:
                seed = f"{server.url}/section0/page0"
                measure([*CRAWLER, seed, "--scope", "host", "--audit", "--per-host", 32, "--state", state])
        check(stats(state)["by_status"]["200"] == pages, f"{state} does not have {pages:,} pages")
        commands: dict[str, list[object]] = {
            "export findings": ["export", "findings", "-o", folder / "findings.jsonl"],
            "report": ["report", "-o", file],
        }
        usages = ((name, measure([*CRAWLER, *words, "--state", state])) for name, words in commands.items())
        rows = (
            [name, f"{it.seconds:.1f} s", f"{it.cpu:.1f} s", f"{it.main_memory / 1e6:.0f}"]
            for name, it in usages
        )
        print_table([f"{pages:,} pages, {links} links each", "Time", "CPU", "Peak MB"], rows)
        print(f"\nThe report has {file.stat().st_size / 1e6:.1f} MB.")
        print_table(["In Chromium", "Time", "CPU"], _in_a_browser(file))
