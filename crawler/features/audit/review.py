"""An audit beside what was known before: which findings are new, and which have been fixed."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ...core import messages, urls
from ...core.model import unpack
from ...store.database import Store
from ..linkcheck.broken import BrokenLink
from ..linkcheck.results import CANONICAL_TEXT
from ..linkcheck.survey import first_seed
from . import known
from .audit import SEVERITIES, Audit
from .homes import moved_to
from .known import Finding, Known
from .site import Site

LISTED = 100
_OF_LINKS = ("broken-link", "broken-asset", "broken-anchor", "soft-404", "sitemap-broken")


@dataclass
class Sample:
    total: int = 0
    first: list[Finding] = field(default_factory=list)

    def add(self, finding: Finding) -> None:
        self.total += 1
        if self.total <= LISTED:
            self.first.append(finding)


class Review:
    """`earlier` is the previous crawl's audit. Without one, the baseline is what was known."""

    def __init__(self, audit: Audit, earlier: Audit | None = None, fail_on: str | None = None) -> None:
        self.audit, store = audit, audit.site.store
        self.has_baseline = earlier is None and known.has_baseline(store)
        self.is_comparison = self.has_baseline or earlier is not None
        self._known = Known(store, earlier.findings() if earlier else known.baseline(store))
        self._failing = SEVERITIES[: SEVERITIES.index(fail_on) + 1] if fail_on else ()
        self.new, self.fixed, self.failing, self.old, self.unmet = Sample(), Sample(), Sample(), 0, 0
        """Each is counted as `findings` and then `gone` are read."""

    def findings(self) -> Iterator[tuple[Finding, bool]]:
        """Each of the audit's, and whether it is new."""
        for finding in self.audit.findings():
            is_new = not (self.is_comparison and self._known.has(finding.rule, finding.url, finding.source))
            if is_new:
                self.new.add(finding)
            self.old += not is_new
            if self.fails(finding, is_new):
                self.failing.add(finding)
            yield finding, is_new

    def fails(self, finding: Finding, is_new: bool) -> bool:
        return finding.severity in self._failing and (is_new or not self.has_baseline)

    def gone(self) -> Iterator[Finding]:
        """The known findings that this crawl has looked for, and has not found. Read `findings` first."""
        for finding in self._known.unmet():
            self.unmet += 1
            if self.audit.applies(finding.rule) and _was_looked_at(self.audit.site, finding):
                self.fixed.add(finding)
                yield finding

    @property
    def summary(self) -> str:
        counts = f"{self.new.total:,} new, {self.fixed.total:,} fixed"
        if not self.has_baseline:
            return f"Since the previous crawl: {counts}"
        return f"Against the baseline: {counts}, {self.old:,} accepted{_unmet_rows(self.unmet)}"


def _unmet_rows(number: int) -> str:
    return f". {number:,} of its rows no longer match{'es' * (number == 1)}" if number else ""


def _was_looked_at(site: Site, finding: Finding) -> bool:
    """Its page has been read or has gone, and so has the target of its link, if the page still has that."""
    page, url = finding.source or finding.url, finding.url
    if not page.startswith(("http://", "https://")):
        return not site.hiding_gaps
    if not site.is_own(page) and (seed := first_seed(site.store)):
        page, url = (moved_to(each, urls.origin(page), urls.origin(seed)) for each in (page, url))
    own, target = (urls.fingerprint(each.partition("#")[0]) for each in (page, url))
    is_linked = target in unpack(site.store.records.links(site.graph.id_of(own) or 0).fingerprints)
    if site.store.meta.used_script and own != target and not is_linked:
        return False  # The page may still have the link, if the script does not follow it.
    needed = [own] * (not page.endswith("/robots.txt")) + [target] * is_linked
    return not any(site.store.skips.get(each) or site.is_behind_a_gap(each) for each in needed)


class AcceptedLinks:
    """The baseline, as a link check reads it."""

    def __init__(self, site: Site) -> None:
        rows = (row for row in known.baseline(site.store) if row.rule in (*_OF_LINKS, "canonical-broken"))
        self._site, self._known = site, Known(site.store, map(_as_link, rows))
        self._is_empty, self.count = not known.has_baseline(site.store), 0

    def has(self, link: BrokenLink) -> bool:
        """A copy of a page has the findings of the page."""
        if self._is_empty:
            return False
        is_accepted = False
        for page in {link.source, self._site.originals.get(link.source or "", link.source)}:
            if page and link.text == CANONICAL_TEXT:
                is_accepted |= self._known.has("canonical", page, None)
            is_accepted |= self._known.has("link", link.url.replace(f"{link.source}#", f"{page}#"), page)
        self.count += is_accepted
        return is_accepted

    def others(self, links: Iterable[BrokenLink]) -> Iterator[BrokenLink]:
        return (link for link in links if not self.has(link))

    @property
    def summary(self) -> str:
        unmet = _unmet_rows(sum(1 for _ in self._known.unmet()))
        return f"The baseline accepts {messages.count(self.count, 'broken link')}{unmet}."


def _as_link(finding: Finding) -> Finding:
    return finding._replace(rule="link" if finding.rule in _OF_LINKS else "canonical")


def accept_failures(store: Store) -> None:
    """A URL that fails is no gap if the baseline has a link to it. A 404 or a 410 is none anyway."""
    site = Site(store, ())
    accepted = AcceptedLinks(site)
    links = (link for link in site.check.broken() if link.kind != "anchor" and link.status not in (404, 410))
    ends = (urls.fingerprint(link.final_url) for link in links if accepted.has(link))
    known.accept_failures(store, map(site.graph.id_of, ends))
