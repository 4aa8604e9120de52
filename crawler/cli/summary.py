"""The summary at the end of a run."""

import shlex
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..app.folders import SCHEMA
from ..app.queries.stats import gather, without_guesses
from ..app.run import Run
from ..app.settings import as_flags
from ..app.verdict.ending import Verdict
from ..core import messages
from ..features.audit import AuditSettings
from ..features.registry import FEATURES
from . import terminal

_SHOWN_TRAPS = 5
_OF_FEATURES = [(label.capitalize(), label) for label in SCHEMA.totals]


class Start(NamedTuple):
    time: float
    pages: int

    @classmethod
    def of(cls, run: Run) -> "Start":
        return cls(time.monotonic(), run.store.counts("record").get("page", 0))


def say_summary(run: Run, start: Start, verdict: Verdict, signal_number: int | None) -> None:
    figures = without_guesses(gather(run.folder, run.store), run.store)
    if not run.settings.quiet:
        for line in _summary(run, start, figures, verdict, signal_number):
            terminal.say(line)
    if "part" in figures["settings"]:
        from . import parts

        parts.say_what_is_left(run, figures)


def _summary(
    run: Run, start: Start, figures: Mapping[str, Any], verdict: Verdict, signal_number: int | None
) -> Iterator[str]:
    is_finished = run.store.is_finished()
    total = f"{messages.count(figures['pages'], 'page')}, {messages.size(figures['bytes'])}"
    if run.settings.needs.items:
        total = f"{messages.count(figures['items'], 'item')} from {total}"
    if (part := figures["settings"].get("part")) and is_finished and not run.store.urls.last_id():
        yield f"Finished: none of the URLs belongs to part {part}."
        return
    if not run.had_work:
        yield f"This crawl is already finished: {total}."
        age = messages.duration(max(time.time() - run.store.meta.active_at, 0))
        yield f"Its results are {age} old. --refresh looks for changes, and --restart starts over."
    else:
        seconds, pages = time.monotonic() - start.time, figures["pages"] - start.pages
        this_run = f"This run: {messages.count(pages, 'page')} in " if start.pages else "It took "
        took = f"{this_run}{messages.duration(seconds)} ({messages.rate(max(pages, 0) / seconds)} pages/s)."
        finished = "Finished, with gaps" if verdict.gaps else "Finished"
        finished = "Met a wall, and kept the previous crawl" if run.store.meta.is_all_walled else finished
        yield f"{finished if is_finished else _why_stopped(run, signal_number)}: {total}. {took}"
    for label, counts in ("Statuses", "by_status"), ("Errors", "by_error"), ("Skipped", "skipped"):
        if figures[counts]:
            yield f"  {label:9} " + ", ".join(f"{name}: {count:,}" for name, count in figures[counts].items())
    for label, name in ("Truncated", "truncated"), ("Unchanged", "not_modified"), *_OF_FEATURES:
        if figures[name] and not (name == "not_modified" and figures["rendered"]):  # Scripts may change it.
            yield f"  {label:9} {figures[name]:,}"
    if figures["by_worker"]:
        yield f"  {'Workers':9} {messages.shares(figures['by_worker'])}"
    if figures["queued"]:
        yield f"  {'Queued':9} {figures['queued']:,}"
    yield from _traps(figures["traps"])
    exported = (
        f" and {run.settings.output}" if verdict.has_result and run.settings.output not in (None, "-") else ""
    )
    yield f"Results are in {run.folder.path}{exported}. Next:"
    for step in _next_steps(run) if is_finished else [_resuming(run), *_next_steps(run)]:
        yield f"  crawler {step} --state {shlex.quote(str(run.folder.path))}"


def _next_steps(run: Run) -> list[str]:
    """What the job was for comes first, and nothing is offered that this run has just written."""
    settings = run.settings
    return [
        *["export items -o items.csv"] * (settings.needs.items and not settings.output),
        *(step for feature in FEATURES for step in feature.next_steps(settings)),
        *["report"] * (not AuditSettings.of(settings).audit),
        "diff" if run.store.meta.is_refresh else "stats",
        *["export -o pages.jsonl"] * (not settings.needs.items and not settings.output),
    ]


def _resuming(run: Run) -> str:
    """With those flags that are never stored, and are no secret."""
    unstored = ["script", "browser", "sandbox", "cluster", *["job"] * bool(run.part)]
    flags = as_flags(
        {name: value for name in unstored if (value := run.settings.chosen.get(name)) is not None}
    )
    needs_redis = run.store.meta.awaits_parts and "part" in run.settings.chosen
    return shlex.join(["resume", *flags, *["--redis", "URL"] * needs_redis])


def _traps(traps: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    if traps:
        yield "These patterns look endless, and were closed (--follow-traps opens them):"
    for trap in traps[:_SHOWN_TRAPS]:
        yield f"  {trap['pattern']}: {messages.count(trap['skipped'], 'URL')} skipped, as {trap['evidence']}"
    if traps[_SHOWN_TRAPS:]:
        yield "  and more, which `crawler stats --json` lists"


def _why_stopped(run: Run, signal_number: int | None) -> str:
    settings = run.settings
    if signal_number:
        return "Interrupted, with everything saved"
    if run.store.has_reached_page_limit():
        return f"Stopped at --max-pages {settings.max_pages}"
    return "Stopped at --max-time" if run.is_out_of_time else "Stopped"
