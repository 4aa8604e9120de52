"""The result of a link check: for a terminal, for GitHub Actions, and as JUnit XML."""

import os
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from ..app import export
from ..app.verdict import Gap, find_gaps
from ..app.verdict.ending import BROKEN_LINKS, INCOMPLETE
from ..core import messages, urls
from ..core.settings import Settings
from ..features.audit import AuditSettings, unchecked
from ..features.audit.review import AcceptedLinks
from ..features.audit.site import Site
from ..features.linkcheck import LinkCheckSettings, junit, survey
from ..features.linkcheck import ranking as audit
from ..features.linkcheck.broken import BrokenLink, LinkCheck
from ..features.linkcheck.exports import require_graph
from ..features.linkcheck.markdown.repository import path_of
from ..features.linkcheck.redirects import UNCHECKED, Redirects
from ..features.linkcheck.results import CANONICAL_TEXT
from ..store.database import Store
from ..store.folder import StateFolder
from . import terminal

_LISTED_TARGETS = 500
_LISTED_SOURCES = 20
_ANNOTATIONS = 10  # GitHub shows no more errors than this for one step.
# The escapes of GitHub's workflow commands.
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def conclude(folder: StateFolder, settings: Settings, missed: Sequence[Gap]) -> bool:
    """With --fail-on-broken, and for Markdown, list the broken links. True if that fails the run."""
    own, of_audit = LinkCheckSettings.of(settings), AuditSettings.of(settings)
    if settings.base_url and not own.reads_markdown:
        warn_of_leaving_links(folder, settings.base_url, own.fail_on_broken or of_audit.audit)
    if not (own.fail_on_broken or own.reads_markdown):
        return False
    with folder.reading() as store:
        require_graph(store)
        accepted = AcceptedLinks(site := Site(store, missed))
        broken = accepted.others(site.check.broken(with_places=True))
        first = list(islice(broken, _ANNOTATIONS))
        rows = ((_shown(link.url, site), link.problem, _source(link, site)) for link in chain(first, broken))
        ranking = audit.most_linked(store, rows, _LISTED_TARGETS, _LISTED_SOURCES)
        lines = ["", *_listing(ranking), *unchecked.left_out(site, settings)]
        lines += [accepted.summary] if of_audit.baseline else []
        verdict = f"No {'new ' * bool(accepted.count)}broken links among the {_checked(site)}."
    if settings.base_url and own.fail_on_broken and os.environ.get("GITHUB_ACTIONS") == "true":
        _annotate(first, settings)
    if ranking.links:
        command = f"crawler export broken --state {shlex.quote(str(folder.path))}"
        lines.append(f"Found {messages.count(ranking.links, 'broken link')}. `{command}` has them all.")
    if missed:
        lines.append(f"The check is incomplete, since {missed[0].hint.partition(': ')[0]}.")
    for line in lines + [verdict] * (not (missed or ranking.links)):
        terminal.say(line)
    return own.fail_on_broken and bool(ranking.links)


def conclude_redirects(folder: StateFolder) -> int:
    """List the rows of --expect-redirects that have a problem. Gives the exit status that they call for."""
    problems = Counter[str | None]()
    with folder.reading() as store:
        terminal.say()
        for row in Redirects(store).of_map():
            problems[row.problem] += 1
            if row.problem and problems.total() - problems[None] <= _LISTED_TARGETS:
                terminal.say(f"{row.problem:12} {row.url}  {row.outcome}")
    total, right = problems.total(), problems.pop(None, 0)
    terminal.say(f"{right:,} of {messages.count(total, 'redirect')} as expected.")
    if problems:
        counts = ", ".join(f"{number:,} {name}" for name, number in problems.most_common())
        terminal.say(f"{counts}: `crawler export redirects --state {shlex.quote(str(folder.path))}` has all.")
    if problems[UNCHECKED]:
        terminal.say("`crawler why URL` says why a URL was not fetched.")
    return BROKEN_LINKS if problems.total() > problems[UNCHECKED] else INCOMPLETE * bool(problems.total())


def _checked(site: Site) -> str:
    count = survey.requested_links(site.store) - site.check.unverified()
    return f"{messages.count(count, 'URL')} checked"


def _shown(url: str, site: Site) -> str:
    return path_of(url, site.base_url or "") if site.files.is_markdown else url


def _source(link: BrokenLink, site: Site) -> str:
    place = f"{_from_here(link.file)}{f':{link.line}' if link.line else ''}" if link.file else None
    page = None if place and site.files.is_markdown else link.source or "the seeds"
    return "  ".join(filter(None, [page, place, "as its canonical URL" * (link.text == CANONICAL_TEXT)]))


def _from_here(file: str, root: str = ".") -> str:
    return file.removeprefix(os.path.realpath(root) + os.sep)


def _listing(ranking: audit.Ranking) -> Iterator[str]:
    for target in ranking.first:
        yield f"{target.url}  ({target.problem})"
        yield from (f"    in {source}" for source in target.sources)
        if unlisted := target.pages - len(target.sources):
            yield f"    and {messages.count(unlisted, 'more page')}"
    if unlisted := ranking.urls - len(ranking.first):
        yield f"and {messages.count(unlisted, 'more broken URL')}"


def _annotate(broken: Iterable[BrokenLink], settings: Settings) -> None:
    for link in broken:
        file = link.file and _from_here(link.file, os.environ.get("GITHUB_WORKSPACE", "."))
        named = {"file": file, "line": link.line, "title": "Broken link"}
        properties = (
            f"{name}={messages.plain(value).translate(_IN_PROPERTY)}"
            for name, value in named.items()
            if value
        )
        line = f"::error {','.join(properties)}::{messages.plain(_message(link)).translate(_IN_MESSAGE)}"
        # The runner reads both streams, and with -o - the standard one holds the records.
        (terminal.say if settings.output == "-" else print)(line)


def _message(link: BrokenLink) -> str:
    return f"{link.url} ({link.problem})" + (f", linked as: {link.text}" if link.text else "")


def warn_of_leaving_links(folder: StateFolder, base_url: str, lists_broken: bool) -> None:
    """A link to the folder's own host, but outside its base URL, has usually lost a part of its path."""
    warnings, site = messages.Warnings("links that leave --base-url"), urls.origin(base_url).site
    with folder.reading() as store:
        check = LinkCheck(store)
        for url, page in survey.links_out_of_scope(store):
            if urls.origin(url).site == site and not (lists_broken and check.failure(urls.fingerprint(url))):
                warnings.warn(f"{url} is outside --base-url {base_url}, and was not checked. It is in {page}")


def write_junit(folder: StateFolder, settings: Settings, path: str) -> None:
    with folder.reading() as store, export.replacing(path) as out:
        junit.write(_cases(folder, store, settings), out)


def write_unfinished_junit(path: str) -> None:
    with export.replacing(path) as out:
        junit.write(
            [junit.Case("unfinished", "incomplete", "error", "The check did not run to its end.")], out
        )


def _cases(folder: StateFolder, store: Store, settings: Settings) -> Iterator[junit.Case]:
    """A failure for each fault, an error if the check is incomplete, and a skip for what it left out."""
    if LinkCheckSettings.of(settings).expect_redirects:
        for row in Redirects(store).of_map():
            result = row.problem and ("error" if row.problem == UNCHECKED else "failure")
            yield junit.Case(row.url, "redirects", result, f"{row.problem}: {row.outcome}")
        if not settings.checks_links:
            return
    site, has_passed = Site(store, missed := find_gaps(store)), not missed
    if fail_on := AuditSettings.of(settings).fail_on:
        from ..app.export.audits import audit_of, review_of
        from .findings import cases

        faults = cases(review_of(folder, audit_of(store), fail_on))
        passed = f"No finding fails --fail-on {fail_on}"
    else:
        faults, passed = _broken_cases(site), f"No broken links among the {_checked(site)}"
    for case in faults:
        has_passed &= case.result != "failure"
        yield case._replace(file=case.file and _from_here(case.file))
    for gap in missed:
        yield junit.Case(gap.code, "incomplete", "error", messages.sentence(gap.hint))
    for sentence in unchecked.left_out(site, settings):
        yield junit.Case(sentence.partition(": ")[0], "not checked", "skipped", sentence)
    if has_passed:
        yield junit.Case(passed, "links")


def _broken_cases(site: Site) -> Iterator[junit.Case]:
    accepted = AcceptedLinks(site)
    for link in site.check.broken(with_places=True):
        result = "skipped" if accepted.has(link) else "failure"
        message = _message(link) + ", which the baseline accepts" * (result == "skipped")
        yield junit.Case(link.url, link.source or "the seeds", result, message, link.file, link.line)
