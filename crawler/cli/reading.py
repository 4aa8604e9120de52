"""The commands that read a crawl."""

import json
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..core import messages
from ..core.errors import UsageError
from ..features.registry import FEATURES
from . import terminal

if TYPE_CHECKING:
    from ..app.queries.why import Explanation
    from ..store.folder import StateFolder

_EXPORTS = ["items", "changes", "chunks", "skipped", "urls", "sitemap", "files"]
_EXPORTS += [name for feature in FEATURES for name in feature.exports]
_EXPORT_HELP = (
    "Write out pages, items, changes, chunks, links, findings, skipped URLs, content files or the archive."
    f"\n\nWHAT is pages, the default, or one of: {', '.join(_EXPORTS)}. "
    "`urls` gives the URL of each page that answered 2xx, one to a line."
)
_STATE_HELP = "The crawl's folder. [default: the latest under crawls/]"
state_option = click.option("--state", type=click.Path(), metavar="DIR", help=_STATE_HELP)
states_option = click.option(
    "--state", "states", type=click.Path(), metavar="DIR", multiple=True, help=f"Repeatable. {_STATE_HELP}"
)


def crawl_at(state: str | None) -> "StateFolder":
    from ..app.folders import existing_crawl

    return existing_crawl(state)


def crawls_at(states: tuple[str, ...]) -> list["StateFolder"]:
    """One that is named twice counts once."""
    return list({folder.path.resolve(): folder for folder in map(crawl_at, states or [None])}.values())


@click.command()
@states_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON, not tables.")
def stats(states: tuple[str, ...], as_json: bool) -> None:
    """Show a crawl's figures, also while it runs."""
    from ..app.queries.stats import gather

    if len(folders := crawls_at(states)) > 1:
        from ..app.queries.together import gather_all

        figures = gather_all(folders)
    else:
        with folders[0].reading() as store:
            figures = gather(folders[0], store)
    if as_json:
        print(json.dumps(figures, indent=2))
    else:
        from .stats import print_stats

        print_stats(folders, figures)


@click.command()
@state_option
@click.option(
    "-o", "--output", type=click.Path(), metavar="FILE", help="[default: report.html in the state folder]"
)
def report(state: str | None, output: str | None = None) -> None:
    """Write a report on a crawl, as one HTML file."""
    from ..app.export import replacing
    from ..app.report import make

    folder = crawl_at(state)
    if output == "-":
        sys.stdout.write(make(folder).html)
        return
    with replacing(path := Path(output or folder.report)) as out:
        out.write(make(folder).html)
    terminal.say(f"Wrote the report to {path}. Open {path.absolute().as_uri()}")


@click.command(help=_EXPORT_HELP)
@click.argument("what", type=click.Choice(["pages", *_EXPORTS]), default="pages", metavar="[WHAT]")
@states_option
@click.option(
    "--format",
    "form",
    type=click.Choice(["jsonl", "csv", "parquet"]),
    help="[default: by -o's name, or jsonl]",
)
@click.option(
    "-o", "--output", type=click.Path(), help="A file; for `files`, a folder. [default: standard output]"
)
@click.option(
    "--changed",
    is_flag=True,
    help="Only the pages with new content since this export was last taken, or the `findings` that are "
    "new or fixed since the previous crawl.",
)
@click.option("--peek", is_flag=True, help="Give the changes, but do not count them as taken.")
@click.option("--front-matter", is_flag=True, help="Start each of the `files` with its page's metadata.")
@click.option("--prune", is_flag=True, help="Delete the `files` of pages that have been removed.")
@click.option(
    "--chunk-size",
    type=click.IntRange(min=1),
    metavar="N",
    help="The most characters in one of the `chunks`. [default: 2000]",
)
def export(
    what: str,
    states: tuple[str, ...],
    form: str | None,
    output: str | None,
    changed: bool,
    peek: bool,
    front_matter: bool,
    prune: bool,
    chunk_size: int | None,
) -> None:
    from . import exporting

    if (front_matter or prune) and what != "files":
        raise UsageError(f"{'--prune' if prune else '--front-matter'} is only for `export files`")
    if chunk_size and what != "chunks":
        raise UsageError("--chunk-size is only for `export chunks`")
    if changed and what not in ("pages", "files", "findings"):
        raise UsageError("--changed is only for `export pages`, `export files` and `export findings`")
    if peek and not (changed or what == "changes"):
        raise UsageError("--peek is only for `export changes` and --changed")
    crawl, *others = crawls_at(states)
    if others and (changed or prune or what == "changes"):
        raise UsageError("an export of changes takes one --state at a time")
    if others and what not in ("pages", "items", "links", "skipped", "urls"):
        from ..app.parts.catching_up import as_one

        crawl, others = click.get_current_context().with_resource(as_one([crawl, *others])), []
    if others:
        exporting.export_together([crawl, *others], what, form, output)
    elif what == "files":
        exporting.export_files(crawl, output, changed, front_matter, prune, peek)
    elif what == "chunks":
        exporting.export_chunks(crawl, form, output, chunk_size)
    elif what == "sitemap" or (changed and what == "findings"):
        from . import findings

        (findings.export_changed if changed else findings.export_sitemap)(crawl, form, output)
    elif changed or what == "changes":
        exporting.export_changes(crawl, what, form, output, peek)
    elif not exporting.export_file(crawl, what, output):
        exporting.export_table(crawl, what, form, output)


@click.command()
@click.argument("texts", nargs=-1, required=True, metavar="URL...")
@states_option
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each URL and crawl.")
def why(texts: tuple[str, ...], states: tuple[str, ...], as_json: bool) -> None:
    """Say why a URL was, or was not, fetched."""
    from ..app.export import json_line
    from ..app.inputs.seeds import from_urls
    from ..app.queries.why import Explainer

    urls = from_urls(texts, verb="look up").without_secrets().urls
    folders = [crawl_at(state) for state in states or [None]]
    answers = []
    for folder in folders:  # One at a time, so that only one filter is in memory.
        with folder.reading() as store:
            answers.append(list(map(Explainer(folder, store).why, urls)))
    for across in zip(*answers, strict=True):
        for folder, answer in zip(folders, across, strict=True):
            if as_json:
                sys.stdout.write(json_line(answer._asdict() | {"crawl": str(folder.path)}))
            else:
                _print_answer(answer, f" in {folder.path}" if len(folders) > 1 else "")


def _print_answer(answer: "Explanation", where: str) -> None:
    reason = f" ({answer.reason})" if answer.state == "skipped" else ""
    lines = [f"{answer.url}{where}", f"  {answer.state}{reason}: {answer.detail}"]
    lines += [f"  {'  ->' if hop else 'path'}  {url}" for hop, url in enumerate(answer.path)]
    lines += [f"  hint  {answer.hint}"] if answer.hint else []
    print("\n".join(map(messages.plain, lines)))


@click.command()
@click.argument("folders", nargs=-1, type=click.Path(), metavar="[OLD NEW]")
@state_option
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each page.")
def diff(folders: tuple[str, ...], state: str | None, as_json: bool) -> None:
    """List the pages added, removed and changed since the previous crawl."""
    from ..app.export import json_line
    from ..app.queries.diff import Comparison
    from .exporting import say_gaps

    if len(folders) not in (0, 2):
        raise UsageError("diff takes two folders, OLD and NEW, or none for a crawl and its previous one")
    new = crawl_at(folders[1] if folders else state)
    old = crawl_at(folders[0]) if folders else new.previous
    if not old.exists():
        raise UsageError(f"{new.path} has no previous crawl to compare with: run it with --refresh first")
    counts = dict.fromkeys(["added", "removed", "changed"], 0)
    with ExitStack() as stores:
        comparison = Comparison(stores.enter_context(old.reading()), stores.enter_context(new.reading()))
        for change in comparison.changes():
            counts[change.change] += 1
            if as_json:
                sys.stdout.write(json_line(change._asdict()))
            else:
                print(messages.plain(f"{change.change:8} {change.url}  {change.summary}".rstrip()))
        sys.stdout.flush()
        terminal.say(", ".join(f"{count:,} {change}" for change, count in counts.items()))
        say_gaps(comparison.gaps)
        if comparison.blind_spot:
            terminal.say(
                f"Some pages that are absent are not listed as removed, since {comparison.blind_spot}."
            )
