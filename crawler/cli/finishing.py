"""The end of a crawl on the command line: its files, its summary, its warnings and its exit status."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ..app import export
from ..app.hints import hints
from ..app.run import Run
from ..app.verdict.ending import BROKEN_LINKS, FAILED, Verdict
from ..core.settings import Settings
from ..features.audit import AuditSettings
from ..features.linkcheck import LinkCheckSettings
from ..features.registry import FEATURES
from . import summary, terminal

if TYPE_CHECKING:
    from ..features.audit.review import Sample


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
    failing = write_reports(run, is_quiet=settings.quiet or not is_whole)
    if signal_number:
        return 128 + signal_number
    if verdict.failure:
        return terminal.fail(verdict.failure.hint, verdict.status)
    return _judge(run, verdict, failing)


def _judge(run: Run, verdict: Verdict, failing: "Sample | None") -> int:
    """Each check says its own verdict. A fault that is known counts for more than what was missed."""
    settings, statuses = AuditSettings.of(run.settings), [verdict.status]
    has_map = LinkCheckSettings.of(settings).expect_redirects
    if settings.checks_links or has_map:
        from . import link_check  # Most runs check no links.

        statuses.append(BROKEN_LINKS * link_check.conclude(run.folder, settings, verdict.gaps))
        statuses.append(link_check.conclude_redirects(run.folder) if has_map else 0)
    if failing and settings.fail_on:
        from .findings import say_verdict

        say_verdict(failing, settings, bool(verdict.gaps))
        statuses.append(BROKEN_LINKS * bool(failing.total))
    return BROKEN_LINKS if BROKEN_LINKS in statuses else max(statuses)


def write_reports(run: Run, is_quiet: bool = True) -> "Sample | None":
    """However the run has ended. For an audit, gives the findings that --fail-on fails for."""
    if junit := LinkCheckSettings.of(run.settings).junit:
        from .link_check import write_junit

        write_junit(run.folder, run.settings, junit)
    if not (settings := AuditSettings.of(run.settings)).audit:
        return None
    from .findings import conclude_audit

    return conclude_audit(run.folder, settings, is_quiet)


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
