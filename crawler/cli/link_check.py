"""The result of a link check: for a terminal, for GitHub Actions, and as JUnit XML."""

import os
import shlex
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from ..app import export
from ..app.verdict import Gap, find_gaps
from ..core import messages, urls
from ..core.settings import Settings
from ..features.audit import AuditSettings, unchecked
from ..features.audit.site import Site
from ..features.linkcheck import LinkCheckSettings, junit, survey
from ..features.linkcheck import ranking as audit
from ..features.linkcheck.broken import BrokenLink, LinkCheck
from ..features.linkcheck.exports import require_graph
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
    """With --fail-on-broken, list the broken links. True if there are any."""
    fails_on_broken = LinkCheckSettings.of(settings).fail_on_broken
    if settings.base_url:
        warn_of_leaving_links(folder, settings.base_url, fails_on_broken or AuditSettings.of(settings).audit)
    if not fails_on_broken:
        return False
    with folder.reading() as store:
        require_graph(store)
        site = Site(store, missed)
        broken = ((link.url, link.problem, _source(link)) for link in site.check.broken(with_places=True))
        ranking = audit.most_linked(store, broken, _LISTED_TARGETS, _LISTED_SOURCES)
        left_out = list(unchecked.left_out(site, settings))
        checked = _checked(site)
        if site.base_url and os.environ.get("GITHUB_ACTIONS") == "true":
            _annotate(islice(site.check.broken(with_places=True), _ANNOTATIONS), settings)
    for line in ["", *_listing(ranking), *left_out]:
        terminal.say(line)
    if ranking.links:
        command = f"crawler export broken --state {shlex.quote(str(folder.path))}"
        terminal.say(f"Found {messages.count(ranking.links, 'broken link')}. `{command}` has them all.")
    if missed:
        terminal.say(f"The check is incomplete, since {missed[0].hint.partition(': ')[0]}.")
    elif not ranking.links:
        terminal.say(f"No broken links among the {checked}.")
    return bool(ranking.links)


def _checked(site: Site) -> str:
    count = survey.requested_links(site.store) - site.check.unverified()
    return f"{messages.count(count, 'URL')} checked"


def _source(link: BrokenLink) -> str:
    place = f"  {_from_here(link.file)}{f':{link.line}' if link.line else ''}" if link.file else ""
    return (link.source or "the seeds") + place


def _from_here(file: str, root: str = ".") -> str:
    path, here = Path(file), Path(root).resolve()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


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
        junit.write(_cases(store, settings), out)


def write_unfinished_junit(path: str) -> None:
    with export.replacing(path) as out:
        junit.write(
            [junit.Case("unfinished", "incomplete", "error", "The check did not run to its end.")], out
        )


def _cases(store: Store, settings: Settings) -> Iterator[junit.Case]:
    """A failure for each broken link, an error if the check is incomplete, a skip for what it left out."""
    site, has_passed = Site(store, missed := find_gaps(store)), True
    for link in site.check.broken(with_places=True):
        has_passed, file = False, link.file and _from_here(link.file)
        yield junit.Case(link.url, link.source or "the seeds", "failure", _message(link), file, link.line)
    for gap in missed:
        has_passed = False
        yield junit.Case(gap.code, "incomplete", "error", messages.sentence(gap.hint))
    for sentence in unchecked.left_out(site, settings):
        yield junit.Case(sentence.partition(": ")[0], "not checked", "skipped", sentence)
    if has_passed:
        yield junit.Case(f"No broken links among the {_checked(site)}", "links")
