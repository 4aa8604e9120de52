"""Exporting a table or files: all of a crawl, or what has changed."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ..app import export
from ..app.settings import build_settings
from ..app.verdict import Gap, find_gaps
from ..core.errors import StateError, UsageError
from ..core.gaps import Code, such_as
from ..core.messages import count, log
from ..core.tables import Table
from ..features.registry import FEATURES
from ..store.folder import StateFolder
from . import terminal

if TYPE_CHECKING:
    from ..features.changes.current import CurrentPages


def say_gaps(gaps: Sequence[Gap]) -> None:
    for gap in gaps:
        log.warning("%s", gap.hint)


def export_file(crawl: StateFolder, what: str, output: str | None) -> bool:
    """False if `what` is a table."""
    if not (owner := next((feature for feature in FEATURES if what in feature.exports), None)):
        return False
    settings, gaps = build_settings({}), list[Gap]()
    with suppress(StateError), crawl.reading() as store:  # An archive can be packed without its store.
        settings, gaps = build_settings(store.meta.settings), find_gaps(store)
    if line := owner.export_file(settings, crawl, output, export.replacing):
        terminal.say(line)
        say_gaps(gaps)
    return bool(line)


def export_table(crawl: StateFolder, what: str, form: str | None, output: str | None) -> None:
    with crawl.reading() as store:
        gaps = find_gaps(store)
        if output and Path(output).is_file() and not store.records.last_sequence() and gaps:
            cause = next((gap for gap in gaps if gap.code == Code.RUN_FAILED), gaps[0]).hint
            raise StateError(f"{output} was left as it was, since this crawl has no record: {cause}")
        table = export.table(what, store)
        if what in ("broken", "redirects") and "part" in store.meta.settings:
            log.warning("this is one part of a crawl, so links and redirects to other parts are not followed")
        write(what, table, form, output)
        if what == "findings" and not store.meta.settings.get("audit"):  # An audit has said this at its end.
            from .findings import say_unchecked

            say_unchecked(store)
        say_gaps(gaps)


def export_changes(crawl: StateFolder, what: str, form: str | None, output: str | None, peek: bool) -> None:
    """`what` is changes, or pages for those with new content."""
    from ..app.export import changes

    with crawl.reading() as store:
        current = export.current_pages(store)
        with (changes.changes if what == "changes" else changes.changed_pages)(current, peek) as table:
            write(what, table, form, output)
        _say_what_is_missing(current)


def export_chunks(crawl: StateFolder, form: str | None, output: str | None, size: int | None) -> None:
    from ..app.export.chunks import chunks

    with crawl.reading() as store:
        current = export.current_pages(store)
        write("chunks", chunks(current, size), form, output)
        _say_what_is_missing(current)


def export_together(crawls: Sequence[StateFolder], what: str, form: str | None, output: str | None) -> None:
    from ..app.queries.together import joined_table

    with ExitStack() as stack:
        stores = [stack.enter_context(crawl.reading()) for crawl in crawls]
        write(what, joined_table(what, stores), form, output)
        say_gaps([gap for store in stores for gap in find_gaps(store)])


def write(what: str, table: Table, form: str | None, output: str | None) -> None:
    usual = "urls" if what == "urls" else "jsonl"
    if output in (None, "-"):
        export.write(table, form or usual, sys.stdout)
        sys.stdout.flush()  # No mark may move for rows that are still in a buffer.
        return
    form = form or export.format_of(output, usual)
    with export.replacing(output) as out:
        rows = export.write(table, form, out)
    terminal.say(f"Wrote {count(rows, 'row')} to {output}")


def export_files(
    crawl: StateFolder, output: str | None, changed: bool, front_matter: bool, prune: bool, peek: bool
) -> None:
    from ..app.export.changes import changed_files
    from ..app.export.files import Folder

    if output in (None, "-"):
        raise UsageError("export files needs a folder to write to: -o DIR")
    with crawl.reading() as store, ExitStack() as stack:
        current = export.current_pages(store)
        new = stack.enter_context(changed_files(current, peek)) if changed else None
        folder = stack.enter_context(Folder.opened(current, Path(output)))
        wanted = (page.fingerprint for page in current.originals()) if prune or new is None else new
        counts = folder.write(wanted, front_matter)
        unchanged = f", and left {counts['unchanged']:,} unchanged" if counts["unchanged"] else ""
        terminal.say(f"Wrote {count(counts['written'], 'file')} to {output}{unchanged}")
        if prune:
            counts = folder.prune()
            terminal.say(f"Deleted {count(counts['deleted'], 'file')} of removed pages")
            if counts["edited"]:
                log.warning(f"kept {count(counts['edited'], 'file')} of removed pages that had been edited")
            if counts["foreign"]:
                terminal.say(f"Left {count(counts['foreign'], 'file')} that another state folder exported")
        _say_what_is_missing(current)


def _say_what_is_missing(current: "CurrentPages") -> None:
    say_gaps(find_gaps(current.store))
    number, example = current.count_kept()
    if not current.is_judged:
        log.warning("the changes of this refresh are given only once it has ended")
    elif current.why_no_removal:
        log.warning(f"no page is taken to be removed from this crawl, since {current.why_no_removal}")
    elif number:
        log.warning(
            f"kept the last good version of {count(number, 'page')} that this crawl could not read"
            f"{such_as(example, number)}"
        )
