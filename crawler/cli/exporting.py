"""Exporting a table or files: all of a crawl, or what has changed since its previous one."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import compress
from pathlib import Path

from ..app import export
from ..app.export.files import Folder
from ..app.queries.diff import Comparison, are_new
from ..app.verdict import Gap, find_gaps
from ..core.errors import StateError, UsageError
from ..core.gaps import Code
from ..core.messages import count, log
from ..core.tables import Table
from ..features.registry import FEATURES
from ..store.database import Store
from ..store.folder import StateFolder
from . import terminal


def say_gaps(gaps: Sequence[Gap]) -> None:
    for gap in gaps:
        log.warning("%s", gap.hint)


@contextmanager
def _compared(crawl: StateFolder, store: Store, is_wanted: bool) -> Iterator[Comparison | None]:
    """None on a first crawl, in which every page is new and none is removed."""
    if not is_wanted:
        yield None
    elif not crawl.previous.exists():
        terminal.say(f"{crawl.path} has no previous crawl, so every page is new and none is removed.")
        yield None
    else:
        with crawl.previous.reading() as previous:
            yield Comparison(previous, store)
    say_gaps(find_gaps(store))


def export_file(crawl: StateFolder, what: str, output: str | None) -> bool:
    """False if `what` is a table."""
    owners = (feature for feature in FEATURES if what in feature.exports)
    for line in filter(None, (owner.export_file(crawl, output, export.replacing) for owner in owners)):
        terminal.say(line)
        return True
    return False


def export_table(crawl: StateFolder, what: str, form: str | None, output: str | None, changed: bool) -> None:
    with crawl.reading() as store, _compared(crawl, store, changed) as comparison:
        if (
            output
            and Path(output).is_file()
            and not store.records.last_sequence()
            and (gaps := find_gaps(store))
        ):
            cause = next((gap for gap in gaps if gap.code == Code.RUN_FAILED), gaps[0]).hint
            raise StateError(f"{output} was left as it was, since this crawl has no record: {cause}")
        table = export.table(what, store)
        if changed:
            table = table._replace(rows=compress(table.rows, are_new(store, comparison)))
        if what in ("broken", "redirects") and "part" in store.meta.settings:
            log.warning("this is one part of a crawl, so links and redirects to other parts are not followed")
        _write(table, form, output)
        if what == "findings" and not store.meta.settings.get("audit"):  # An audit has said this at its end.
            from .findings import say_unchecked

            say_unchecked(store)


def export_together(crawls: Sequence[StateFolder], what: str, form: str | None, output: str | None) -> None:
    from ..app.queries.together import joined_table

    with ExitStack() as stack:
        stores = [stack.enter_context(crawl.reading()) for crawl in crawls]
        _write(joined_table(what, stores), form, output)
        say_gaps([gap for store in stores for gap in find_gaps(store)])


def _write(table: Table, form: str | None, output: str | None) -> None:
    if output in (None, "-"):
        export.write(table, form or "jsonl", sys.stdout)
        return
    form = form or export.format_of(output, "jsonl")
    with export.replacing(output) as out:
        rows = export.write(table, form, out)
    terminal.say(f"Wrote {count(rows, 'row')} to {output}")


def export_files(
    crawl: StateFolder, output: str | None, changed: bool, front_matter: bool, prune: bool
) -> None:
    if output in (None, "-"):
        raise UsageError("export files needs a folder to write to: -o DIR")
    with crawl.reading() as store, _compared(crawl, store, changed or prune) as comparison:
        folder = Folder(store, Path(output))
        written = folder.write(front_matter, are_new(store, comparison) if changed else None)
        terminal.say(f"Wrote {count(written, 'file')} to {output}")
        if comparison and prune:
            _prune(folder, comparison)


def _prune(folder: Folder, comparison: Comparison) -> None:
    removed = {change.url for change in comparison.changes() if change.change == "removed"}
    deleted, left = folder.prune(comparison.old, removed)
    terminal.say(f"Deleted {count(deleted, 'file')} of removed pages")
    if left:
        log.warning(f"kept {count(left, 'file')} of removed pages, since they differ from those pages")
    if comparison.blind_spot:
        terminal.say(f"The files of pages that are merely absent are kept, since {comparison.blind_spot}.")
