"""The end of a crawl on the command line: its files, its summary, its warnings and its exit status."""

import sys
from contextlib import suppress
from pathlib import Path

from ..app import export
from ..app.hints import hints
from ..app.run import Run
from ..app.verdict.ending import BROKEN_LINKS, FAILED, Verdict
from ..core.settings import Settings
from ..features.audit import AuditSettings
from ..features.linkcheck import LinkCheckSettings
from ..features.registry import FEATURES
from . import summary, terminal


def withdraw_junit(settings: Settings) -> None:
    """A run that is killed must not leave the last one's pass behind."""
    if (junit := LinkCheckSettings.of(settings).junit) and Path(junit).is_file():
        from .link_check import write_unfinished_junit

        write_unfinished_junit(junit)


def finish(run: Run, start: summary.Start, signal_number: int | None) -> int:
    """Gives the exit status."""
    settings, verdict = run.settings, Verdict(run.store, run.settings)
    is_kept = _write_output(run, verdict)
    summary.say_summary(run, start, verdict, signal_number)
    is_whole = not signal_number and verdict.status != FAILED
    for warning in [*(hints(run.store, settings) if run.had_work and is_whole else ()), *verdict.warnings]:
        terminal.say(f"warning: {warning}")
    for feature in FEATURES:
        for line in feature.closing_lines(settings, run.folder, run.store):
            terminal.say(line)
    if is_kept:
        terminal.say(
            f"warning: {settings.output} was left as it was, since this run has no result to put there"
        )
    write_reports(run, is_quiet=settings.quiet or not is_whole)
    if signal_number:
        return 128 + signal_number
    if verdict.failure:
        return terminal.fail(verdict.failure.hint, verdict.status)
    if settings.checks_links:
        from . import link_check  # Most runs check no links.

        if link_check.conclude(run.folder, settings, verdict.gaps):
            return BROKEN_LINKS
    return verdict.status


def write_reports(run: Run, is_quiet: bool = True) -> None:
    """However the run has ended."""
    if junit := LinkCheckSettings.of(run.settings).junit:
        from .link_check import write_junit

        write_junit(run.folder, run.settings, junit)
    if AuditSettings.of(run.settings).audit:
        from .findings import conclude_audit  # The report is slow to load.

        conclude_audit(run.folder, is_quiet)


def _write_output(run: Run, verdict: Verdict) -> bool:
    """True if an earlier file was kept instead."""
    output, what = run.settings.output, "items" if run.settings.needs.items else "pages"
    if output is None or (output == "-" and run.had_work):  # The rows have been streamed.
        return False
    # A refresh that was cut short has only some of the pages that the file has.
    if (run.store.meta.awaits_walls or not verdict.has_result) and Path(output).is_file():
        return True
    # The file may be a pipe. The verdict on the crawl stands, whether or not it is read to the end.
    with run.folder.reading() as store, suppress(BrokenPipeError):
        if output == "-":
            export.write(export.table(what, store), "jsonl", sys.stdout)
            sys.stdout.flush()
        else:
            with export.replacing(output) as out:
                export.write(export.table(what, store), export.format_of(output), out)
    return False
