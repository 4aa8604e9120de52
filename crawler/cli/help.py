"""The program's help: one screen of jobs and common flags, or with --help-all every command and flag."""

import click

from . import flags

_JOBS = {
    "Try it, offline": "demo",
    "Crawl, or resume": "example.org -o pages.csv",
    "Audit a site": "example.org --audit",
    "Check links in CI": "./site --assets --check-anchors --fail-on-broken",
    "Scrape": "example.org --each li --extract name=a -o a.csv",
    "Scrape with Python": "example.org --script shop.py -o items.csv",
    "Run JavaScript": "example.org --render auto",
    "Gather Markdown": "example.org --content markdown",
    "Copy or archive": "example.org --mirror copy --warc",
    "Read one page": "get example.org/pricing",
    "Search a crawl": "search free shipping",
    "Ask about a page": "why example.org/pricing",
}
_COMMON = ("seeds", "state", "refresh", "scope", "exclude", "depth", "max_pages", "delay", "header", "output")
_STORED = (
    "Settings are stored with the crawl, and later flags override them. Every switch has a --no- form, "
    "'none' lifts a limit, and '' empties a list. --version shows the version."
)


def write_short(formatter: click.HelpFormatter, commands: dict[str, click.Command]) -> None:
    with formatter.section("Jobs"):  # Never wrapped, so that each can be copied.
        formatter.write("".join(f"  {job:18}  crawler {words}\n" for job, words in _JOBS.items()))
    with formatter.section("Common flags"):
        formatter.write_dl([flags.help_row(name) for name in _COMMON], col_max=18)
    with formatter.section("Commands"):
        formatter.write_text(", ".join(commands))
    formatter.write_paragraph()
    formatter.write_text("--help-all lists every flag, and COMMAND --help describes a command.")


def write_all(formatter: click.HelpFormatter, commands: dict[str, click.Command]) -> None:
    with formatter.section("Commands"):  # Click would cut their descriptions short.
        formatter.write_dl([(name, each.get_short_help_str(limit=200)) for name, each in commands.items()])
    flags.write_help(formatter, flags.OF_CRAWL)
    formatter.write_paragraph()
    formatter.write_text(_STORED)
