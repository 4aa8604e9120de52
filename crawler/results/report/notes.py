"""What the reader must know to judge the findings: trouble in the crawl, and what the report leaves out."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ...messages import count
from ...model import Error
from ...store.database import Store
from .catalog import TYPES, Catalog
from .changes import Changes
from .findings import RuleFindings
from .links import Links


class Note(NamedTuple):
    text: str
    """Commands are between backticks."""
    address: str = ""
    """Of the view that has the details."""


def troubles(store: Store, figures: Mapping[str, Any], catalog: Catalog) -> Iterator[Note]:
    for it in figures["set_aside"][:3]:
        yield Note(f"{it['host']} is set aside, with {it['queued']:,} queued: {it['cause']}", "#/crawl")
    unhandled = figures["by_error"].get(Error.HANDLER, 0)
    if store.meta.links_dropped and (failed := catalog.totals.get("failed", 0) - unhandled):
        yield Note(f"{count(failed, 'URL')} failed to load.", "#/pages?type=failed")
    if unhandled:
        text = f"The script's handler failed on {count(unhandled, 'page')}: `--retry-failed` runs it again."
        yield Note(text, "#/pages?status=handler")
    if cut := figures["truncated"]:
        yield Note(f"The body of {count(cut, 'URL')} was cut short.", "#/pages?mark=truncated")
    if shells := store.counts("scripts").get("shell"):
        text = f"{count(shells, 'page')} had scripts and hardly any text: `--render auto` runs the scripts."
        yield Note(text, "#/pages?mark=is_shell")


def cuts(
    store: Store, catalog: Catalog, links: Links, findings: list[RuleFindings], changes: Changes | None
) -> Iterator[tuple[str, str, str]]:
    """Each list that is cut: which it is, a sentence on that, and the command that gives it whole."""

    def holds(kept: int, total: int, what: str) -> str:
        return f"This report holds {kept:,} of the {total:,} {what}."

    for name, kept in catalog.kept.items():
        if name in TYPES and kept < catalog.totals[name]:
            text = holds(kept, catalog.totals[name], f"URLs under “{TYPES[name]}”")
            yield "pages", text, "" if name == "queued" else "export pages"
    for reason, total in store.counts("skip").items():
        if catalog.kept[reason] < total:
            yield "skipped", holds(catalog.kept[reason], total, f"URLs skipped as {reason}"), "export skipped"
    for it in findings:
        if it.kept < it.total:
            yield it.rule.id, holds(it.kept, it.total, f"findings of {it.rule.id}"), "export findings"
    if changes and len(changes.rows) < changes.totals.total():
        yield "changes", holds(len(changes.rows), changes.totals.total(), "changes"), "diff"
    if not store.meta.links_dropped:
        yield from (("links", text, "export links") for text in _link_cuts(store, catalog, links))


def _link_cuts(store: Store, catalog: Catalog, links: Links) -> Iterator[str]:
    if len(catalog.fingerprints) < sum(catalog.totals.values()) + sum(store.counts("skip").values()):
        yield "Links to and from the URLs that this report leaves out are not shown."
    if links.sources < len(catalog.fetched_ids):
        yield f"This report holds the links of only its first {count(links.sources, 'URL')}."
    if not links.has_every_text:
        yield "The text of some links is left out."
