"""How a run ended: the closing summary, and the exit status."""

import shlex
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .. import messages
from ..model import HandlerError
from ..results.stats import gather
from ..run.run import Run
from ..store import queries
from . import terminal
from .archives import cut_bodies
from .hints import hints

_SHOWN_TRAPS = 5


class Start(NamedTuple):
    time: float
    pages: int

    @classmethod
    def of(cls, run: Run) -> "Start":
        return cls(time.monotonic(), run.store.counts("record").get("page", 0))


def conclude(run: Run, start: Start, signal_number: int | None) -> int:
    figures = gather(run.folder, run.store)
    if not run.settings.quiet:
        for line in _summary(run, start, figures, signal_number):
            terminal.say(line)
    if run.settings.junit:
        from .verdict import write_junit  # Most runs check no links.

        write_junit(run.folder, run.settings, run.settings.junit)
    is_waiting, needs_answers = False, True
    if run.settings.part:
        from . import parts

        is_waiting, needs_answers = parts.say_what_is_left(run, figures), parts.owns_a_seed(run)
    if signal_number:
        return 128 + signal_number
    if needs_answers and not figures["by_status"]:
        cause = queries.first_failure(run.store) or "The run ended before its first answer"
        return terminal.fail(f"no page answered. {cause}", 1)
    run.check_login()
    for hint in hints(run.store, run.settings) if run.had_work else ():
        terminal.say(f"warning: {hint}")
    for line in cut_bodies(run.folder, run.store, run.settings) if run.settings.warc else ():
        terminal.say(line)
    for host in figures["set_aside"]:
        queued = messages.count(host["queued"], "URL")
        terminal.say(f"warning: {host['host']} still has {queued} queued: {host['cause']}")
    if run.is_cut_off:
        minutes = run.settings.tuning.max_outage / 60
        terminal.say(f"warning: no host has answered for {minutes:.0f} minutes: check the network")
    try:
        run.check_handlers()
    except HandlerError as error:
        return terminal.fail(str(error), 5)
    verdict = _judge(run) if run.settings.checks_links else 0
    return verdict or (4 if figures["set_aside"] or run.is_cut_off or is_waiting else 0)


def _judge(run: Run) -> int:
    from . import verdict

    settings = run.settings
    if settings.base_url:
        verdict.warn_of_leaving_links(run.folder, settings.base_url)
    if settings.audit:
        from .findings import conclude_audit  # The report is slow to load.

        conclude_audit(run.folder, settings.quiet)
    return verdict.judge_links(run.folder, settings) if settings.fail_on_broken else 0


def _summary(run: Run, start: Start, figures: Mapping[str, Any], signal_number: int | None) -> Iterator[str]:
    is_finished = run.store.is_finished()
    total = f"{messages.count(figures['pages'], 'page')}, {messages.size(figures['bytes'])}"
    if run.settings.makes_items:
        total = f"{messages.count(figures['items'], 'item')} from {total}"
    if run.settings.part and is_finished and not run.store.urls.last_id():
        yield f"Finished: none of the URLs belongs to part {run.settings.part}."
        return
    if not run.had_work:
        yield f"This crawl is already finished: {total}."
        yield "--refresh looks for changes, and --restart starts over."
    else:
        seconds, pages = time.monotonic() - start.time, figures["pages"] - start.pages
        this_run = f"This run: {messages.count(pages, 'page')} in " if start.pages else "It took "
        took = f"{this_run}{messages.duration(seconds)} ({messages.rate(max(pages, 0) / seconds)} pages/s)."
        yield f"{'Finished' if is_finished else _why_stopped(run, figures, signal_number)}: {total}. {took}"
    for label, counts in ("Statuses", "by_status"), ("Errors", "by_error"), ("Skipped", "skipped"):
        if figures[counts]:
            yield f"  {label:9} " + ", ".join(f"{name}: {count:,}" for name, count in figures[counts].items())
    for label, name in ("Truncated", "truncated"), ("Unchanged", "not_modified"), ("Rendered", "rendered"):
        if figures[name]:
            yield f"  {label:9} {figures[name]:,}"
    if figures["by_worker"]:
        yield f"  {'Workers':9} {messages.shares(figures['by_worker'])}"
    if figures["queued"]:
        yield f"  {'Queued':9} {figures['queued']:,}"
    yield from _traps(figures["traps"])
    exported = f" and {run.settings.output}" if run.settings.output not in (None, "-") else ""
    yield f"Results are in {run.folder.path}{exported}. Next:"
    for step in _next_steps(run) if is_finished else [_resuming(run), *_next_steps(run)]:
        yield f"  crawler {step} --state {shlex.quote(str(run.folder.path))}"


def _next_steps(run: Run) -> list[str]:
    """What the job was for comes first, and nothing is offered that this run has just written."""
    settings, is_refresh = run.settings, run.store.meta.is_refresh
    applies = {
        "export items -o items.csv": settings.makes_items and not settings.output,
        "export findings -o findings.csv": settings.audit,
        "export files -o pages": settings.content,
        "export wacz -o archive.wacz": settings.warc,
        "report": not settings.audit,
        "diff" if is_refresh else "stats": True,
        "export -o pages.jsonl": not settings.makes_items and not settings.output,
    }
    return [step for step, is_wanted in applies.items() if is_wanted]


def _resuming(run: Run) -> str:
    """With those flags that are never stored, and are no secret."""
    settings = run.settings
    resume = f"resume --script {shlex.quote(settings.script)}" if settings.script else "resume"
    resume += f" --browser {shlex.quote(settings.browser)}" if settings.browser else ""
    resume += " --redis URL" if run.store.meta.awaits_parts else ""
    return resume + (f" --job {shlex.quote(settings.job)}" if run.part and settings.job != "default" else "")


def _traps(traps: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    if traps:
        yield "These patterns look endless, and were closed (--follow-traps opens them):"
    for trap in traps[:_SHOWN_TRAPS]:
        yield f"  {trap['pattern']}: {messages.count(trap['skipped'], 'URL')} skipped, as {trap['evidence']}"
    if traps[_SHOWN_TRAPS:]:
        yield "  and more, which `crawler stats --json` lists"


def _why_stopped(run: Run, figures: Mapping[str, Any], signal_number: int | None) -> str:
    settings = run.settings
    if signal_number:
        return "Interrupted, with everything saved"
    if settings.max_pages and run.store.hosts.totals().pages >= settings.max_pages:
        return f"Stopped at --max-pages {settings.max_pages}"
    return "Stopped at --max-time" if run.is_out_of_time else "Stopped"
