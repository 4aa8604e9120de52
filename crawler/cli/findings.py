"""An audit on the command line: its findings by rule, what is new and fixed, its verdict and its exports."""

import sys
from collections.abc import Iterator

from ..app import export
from ..app.export import audits, sitemap
from ..app.verdict import find_gaps
from ..core.errors import UsageError
from ..core.messages import count
from ..features.audit import AuditSettings
from ..features.audit.audit import RULES, Finding
from ..features.audit.review import Review, Sample
from ..features.linkcheck.junit import Case
from ..store.database import Store
from ..store.folder import StateFolder
from . import exporting, terminal

_LISTED_CHANGES = 10


def conclude_audit(folder: StateFolder, settings: AuditSettings, is_quiet: bool) -> Sample:
    """Write the report. Gives the findings for which --fail-on fails."""
    from ..app import report  # It is slow to load.

    html, findings, unchecked, review, pages = report.make(folder, has_ended=True, fail_on=settings.fail_on)
    with export.replacing(folder.report) as out:
        out.write(html)
    lines = [
        "",
        f"Findings in {count(pages, 'HTML page')}:" if findings else "No findings in what was checked.",
    ]
    for found in findings:
        rule, example = found.rule, "such as " * (found.total > 1) + found.example
        lines.append(f"  {rule.severity:7} {found.total:7,} {rule.id:{max(map(len, RULES))}}  {example}")
    if review.is_comparison:
        lines.append(f"{review.summary}.")
        lines += _sample("new", review.new, _LISTED_CHANGES)
        lines += _sample("fixed", review.fixed, _LISTED_CHANGES)
    lines += _listed(unchecked)
    lines.append(f"Wrote the report to {folder.report}. Open {folder.report.absolute().as_uri()}")
    for line in () if is_quiet else lines:
        terminal.say(line)
    return review.failing


def say_verdict(failing: Sample, settings: AuditSettings, is_incomplete: bool) -> None:
    what, flag = f"{'new ' * bool(settings.baseline)}finding", f"--fail-on {settings.fail_on}"
    if failing.total:
        lines = ["", f"{flag} fails for {count(failing.total, what)}:", *_sample("", failing)]
    elif is_incomplete:
        lines = [f"No {what} fails {flag}, but the audit is incomplete: see the warnings."]
    else:
        lines = [f"No {what} fails {flag}."] * (not settings.quiet)
    for line in lines:
        terminal.say(line)


def _sample(label: str, sample: Sample, most: int | None = None) -> Iterator[str]:
    for finding in (first := sample.first[:most]):
        detail = f"  ({finding.detail})" if finding.detail else ""
        yield f"  {label or finding.severity:7} {finding.rule}  {_name(finding)}{detail}"
    if more := sample.total - len(first):
        yield f"  and {more:,} more {label}".rstrip()


def cases(review: Review) -> Iterator[Case]:
    """A failure for each finding that fails, a skip for each rule's others, and a pass for each fix."""
    others, lines = dict.fromkeys(RULES, 0), review.audit.site.check.lines
    for finding, is_new in review.findings():
        if not review.fails(finding, is_new):
            others[finding.rule] += 1
            continue
        file, line, _ = lines.of_url(finding.source or finding.url, finding.url) if lines else (None,) * 3
        message = "new: " * (review.is_comparison and is_new) + f"{finding.detail}. {RULES[finding.rule].fix}"
        yield Case(_name(finding), finding.rule, "failure", message, file, line)
    for rule, number in others.items():
        if number:
            yield Case(count(number, "finding"), rule, "skipped", "Accepted, or less severe than --fail-on.")
    yield from (Case(f"fixed: {_name(finding)}", finding.rule) for finding in review.gone())
    if review.is_comparison:
        yield Case(review.summary, "audit")


def _name(finding: Finding) -> str:
    return finding.url + (f" in {finding.source}" if finding.source else "")


def say_unchecked(store: Store) -> None:
    for line in _listed(audits.audit_of(store).unchecked()):
        terminal.say(line)


def _listed(unchecked: list[str]) -> list[str]:
    return ["Not checked:", *(f"  {sentence}" for sentence in unchecked)] if unchecked else []


def export_changed(crawl: StateFolder, form: str | None, output: str | None) -> None:
    with crawl.reading() as store:
        exporting.write("findings", audits.changed_findings(crawl, store), form, output)
        exporting.say_gaps(find_gaps(store))


def export_sitemap(crawl: StateFolder, form: str | None, output: str | None) -> None:
    if form:
        raise UsageError("a sitemap is XML: leave out --format")
    with crawl.reading() as store:
        pages, file = sitemap.listed(audits.audit_of(store).site), None if output == "-" else output
        total, parts = sitemap.write(pages, file, sys.stdout)
        if file:
            beside = f", an index of {count(parts, 'file')} beside it" if parts else ""
            terminal.say(f"Wrote {count(total, 'URL')} to {file}{beside}")
        exporting.say_gaps(find_gaps(store))
