"""The end of an audit: its findings by rule, and its report."""

from collections.abc import Iterator
from itertools import groupby

from ..audit import RULES, Audit
from ..results import export
from ..results.report import render
from ..store.folder import StateFolder
from . import terminal


def conclude_audit(folder: StateFolder, is_quiet: bool) -> None:
    with export.replacing(folder.report) as out:
        out.write(render(folder))
    if is_quiet:
        return
    with folder.reading() as store:
        audit = Audit(store)
        found, unchecked = list(_by_rule(audit)), audit.unchecked()
    lines = ["Findings:", *found] if found else ["No findings in what was checked."]
    lines += ["Not checked:", *(f"  {sentence}" for sentence in unchecked)] if unchecked else []
    for line in [
        "",
        *lines,
        f"Wrote the report to {folder.report}. Open {folder.report.absolute().as_uri()}",
    ]:
        terminal.say(line)


def _by_rule(audit: Audit) -> Iterator[str]:
    width = max(map(len, RULES))
    for rule, findings in groupby(audit.findings(), lambda it: it.rule):
        first, count = next(findings), 1 + sum(1 for _ in findings)  # noqa: B031
        yield f"  {first.severity:7} {count:7,} {rule:{width}}  {'such as ' * (count > 1)}{first.url}"
