"""The verdict of --fail-on-broken."""

import shlex

from .. import messages
from ..frontier.refresh import added_late
from ..model import Reason
from ..results import links
from ..settings import Settings
from ..store import queries
from ..store.database import Store
from ..store.folder import StateFolder
from . import terminal

_LISTED_TARGETS = 500
_LISTED_SOURCES = 20
_REPORTED_ELSEWHERE = (Reason.LIMIT, Reason.KNOWN, Reason.INVALID)


def judge_links(folder: StateFolder, settings: Settings) -> int:
    """List the broken links. Gives 3 if there are any, else 4 if some may have been missed, else 0."""
    with folder.reading() as store:
        links.require_graph(store)
        check = links.LinkCheck(store)
        targets, urls, total = check.most_linked(_LISTED_TARGETS, _LISTED_SOURCES)
        gap, unverified = _why_incomplete(store, settings), check.unverified()
        skipped = {
            reason: count
            for reason, count in store.counts("skip").items()
            if reason not in _REPORTED_ELSEWHERE
        }
    terminal.say()
    for target in targets:
        terminal.say(f"{target.url}  ({target.problem})")
        for source in target.sources:
            terminal.say(f"    in {source}")
        if unlisted := target.pages - len(target.sources):
            terminal.say(f"    and {messages.count(unlisted, 'more page')}")
    if unlisted := urls - len(targets):
        terminal.say(f"and {messages.count(unlisted, 'more broken URL')}")
    if unverified:
        terminal.say(
            f"{messages.count(unverified, 'link')} could not be verified: the site turns crawlers away."
        )
    if skipped:
        terminal.say("Not checked, by rule: " + ", ".join(f"{name}: {n:,}" for name, n in skipped.items()))
    if gap:
        terminal.say(f"The check is incomplete: {gap}.")
    if total:
        command = f"crawler export broken --state {shlex.quote(str(folder.path))}"
        terminal.say(f"Found {messages.count(total, 'broken link')}. `{command}` has them all.")
    elif not gap:
        terminal.say("No broken links.")
    return 3 if total else 4 if gap else 0


def _why_incomplete(store: Store, settings: Settings) -> str | None:
    """Why the crawl may have missed links. URLs skipped by a rule of the user or the site do not count."""
    if not store.is_finished():
        return f"{messages.count(store.hosts.totals()[1], 'URL')} still queued; run it again to carry on"
    if over := store.counts("skip").get(Reason.LIMIT):
        return f"{messages.count(over, 'URL')} past --max-pages-per-host"
    if known := store.counts("skip").get(Reason.KNOWN):
        return f"--known left out {messages.count(known, 'URL')}, and the links on them"
    if late := [flag for flag in added_late(store, settings) if flag in ("--assets", "--check-anchors")]:
        return f"some pages were fetched without {' or '.join(late)}; run it again"
    if partly := queries.partly_read(store):
        return f"not all of {', '.join(partly)} could be read"
    if store.meta.estimated_lost > 0.01:
        return "--no-verify may have lost pages"
    return None if queries.has_read_a_page(store) else "no page was read"
