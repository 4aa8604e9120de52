"""The end of an audit: its findings by rule, and its report."""

from ..app import export, report
from ..app.export.audits import audit_of
from ..app.report.findings import RuleFindings
from ..features.audit.audit import RULES
from ..store.database import Store
from ..store.folder import StateFolder
from . import terminal


def conclude_audit(folder: StateFolder, is_quiet: bool) -> None:
    html, findings, unchecked = report.make(folder, has_ended=True)
    with export.replacing(folder.report) as out:
        out.write(html)
    if is_quiet:
        return
    lines = ["", "Findings:" if findings else "No findings in what was checked.", *map(_line, findings)]
    lines += _listed(unchecked)
    lines.append(f"Wrote the report to {folder.report}. Open {folder.report.absolute().as_uri()}")
    for line in lines:
        terminal.say(line)


def say_unchecked(store: Store) -> None:
    for line in _listed(audit_of(store).unchecked()):
        terminal.say(line)


def _listed(unchecked: list[str]) -> list[str]:
    return ["Not checked:", *(f"  {sentence}" for sentence in unchecked)] if unchecked else []


def _line(found: RuleFindings) -> str:
    rule, example = found.rule, "such as " * (found.total > 1) + found.example
    return f"  {rule.severity:7} {found.total:7,} {rule.id:{max(map(len, RULES))}}  {example}"
