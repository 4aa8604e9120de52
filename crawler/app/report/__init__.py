"""The report: one self-contained HTML file. Text from sites is escaped, and only our own script may run.

The findings' summary and the crawl's figures are plain HTML. The script draws the other views, from data
that is compressed and in Base64, where no text from a site can be taken for markup.
"""

import shlex
from pathlib import Path
from typing import Any, NamedTuple

from ... import __version__
from ...core import folders, urls
from ...features.audit.audit import RULES, SEVERITIES
from ...features.audit.review import Review
from ...features.traps.tables import Sampling
from ...store import queries
from ...store.database import Store
from ...store.folder import StateFolder
from ..export.audits import audit_of, review_of
from ..queries.stats import gather, without_guesses
from ..queries.why import REMEDIES
from . import charts, document, inventory, notes
from .catalog import TYPES, Catalog
from .changes import ReportChanges
from .findings import RuleFindings, by_rule
from .limits import ReportLimits
from .links import ReportLinks
from .sources import ReportSources


class Report(NamedTuple):
    html: str
    findings: list[RuleFindings]
    unchecked: list[str]
    review: Review
    html_pages: int


def make(
    folder: StateFolder,
    limits: ReportLimits | None = None,
    has_ended: bool = False,
    fail_on: str | None = None,
) -> Report:
    """`has_ended` is for the run that has just ended, and still holds the folder's lock."""
    with folder.reading() as store:
        figures = without_guesses(gather(folder, store), store)
        if has_ended:
            figures["state"] = "finished" if store.is_finished() else "stopped"
        review = review_of(folder, audit_of(store), fail_on)
        contents = _contents(folder, review, figures, limits or ReportLimits())
        html = document.fill(
            **_site(folder, store),
            **contents,
            figures=figures,
            charts=charts.of(store, figures),
            closed_patterns=len(Sampling(store.db).closed()),
            state_flag=f"--state {shlex.quote(str(folder.path))}",
            rules=RULES,
            severities=SEVERITIES,
            types=TYPES,
            remedies=REMEDIES,
            version=__version__,
        )
    pages = contents["catalog"].totals.get("page", 0)
    return Report(html, contents["findings"], contents["unchecked"], review, pages)


def _site(folder: StateFolder, store: Store) -> dict[str, Any]:
    """With one site, `home` is what its URLs start with, and is left off them in lists."""
    sites = store.sites.first(3)
    name = f"{sites[0]} and others" if len(sites) > 2 else " and ".join(sites) or folder.path.name
    url, title = (len(sites) == 1 and inventory.first_page(store)) or (None, None)
    home = url.removesuffix(urls.target(url)) if url else ""
    if (built_site := store.meta.built_site) and built_site[1] == folders.DEFAULT_BASE:
        name = f"Folder {Path(built_site[0]).name}"
    return {"name": name, "title": title, "home": home}


def _contents(
    folder: StateFolder, review: Review, figures: dict[str, Any], limits: ReportLimits
) -> dict[str, Any]:
    audit, store = review.audit, review.audit.site.store
    catalog = Catalog(store, audit, limits)
    links = ReportLinks(store, audit, catalog, limits)
    findings = by_rule(review, catalog, limits)
    sources = ReportSources(store, catalog, findings, limits)
    changes = None
    if folder.previous.exists():
        with folder.previous.reading() as old:
            changes = ReportChanges(old, store, catalog, limits)
    data = {
        **catalog.data(),
        "types": TYPES,
        "is_folder": store.meta.built_site is not None,
        "links": None if store.meta.links_dropped else links.data(),
        "rules": [finding.data() for finding in findings],
        "changes": changes.rows if changes else [],
        "hosts": queries.top_hosts(store, limits.rows),
        "remedies": REMEDIES,
        "sources": sources.data(),
    }
    return {
        "catalog": catalog,
        "review": review,
        "findings": findings,
        "changes": changes,
        "unchecked": audit.unchecked(),
        "troubles": list(notes.troubles(figures)),
        "cuts": list(notes.cuts(store, catalog, links, findings, changes)),
        "has_every_host": len(data["hosts"]) < limits.rows,
        "packed_data": document.packed_json(data),
        "packed_links": document.packed(links.packed()),
        "packed_sources": sources.bundles,
    }
