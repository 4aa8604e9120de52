"""The audit: what is wrong with a crawled site, by rule. It only reads the store."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ...core.errors import UsageError
from ...core.gaps import Gap
from ...core.settings import Settings
from ...store.database import Store
from ..linkcheck import LinkCheckSettings
from . import AuditSettings, hiding, indexing, links, pages, unchecked
from .known import Finding
from .rule import SEVERITIES, Rule
from .site import Site

__all__ = ["RULES", "SEVERITIES", "Audit", "Finding", "PageFacts", "Rule"]

_DEFINED = [
    rule
    for module in (hiding, links, pages, indexing)
    for rule in vars(module).values()
    if isinstance(rule, Rule)
]
RULES = {rule.id: rule for rule in sorted(_DEFINED, key=lambda rule: SEVERITIES.index(rule.severity))}
"""By id, worst first."""


def check_rule_ids(ids: Iterable[str]) -> None:
    for unknown in (name for name in ids if name not in RULES):
        close = difflib.get_close_matches(unknown, RULES, 1)
        hint = f"did you mean {close[0]}?" if close else f"the rules are {', '.join(sorted(RULES))}"
        raise UsageError(f"--skip-rule {unknown} is not a rule: {hint}")


class PageFacts(NamedTuple):
    h1: str | None
    words: int | None
    """None without --audit, as is `h1`."""
    indexable: bool
    inlinks: int | None
    """None with --no-links, as is `click_depth`."""
    click_depth: int | None
    """None if no links lead to the page from a seed."""


class Audit:
    def __init__(self, store: Store, settings: Settings, gaps: Sequence[Gap]) -> None:
        self.site = Site(store, gaps)
        self.settings = AuditSettings.of(settings)

    def findings(self) -> Iterator[Finding]:
        """Worst first, and those of one rule together."""
        for rule in RULES.values():
            for issue in () if rule.id in self.settings.skip_rule else rule.find(self.site):
                yield Finding(rule.id, rule.severity, *issue)

    def applies(self, rule: str) -> bool:
        """Whether a finding of the rule would have been made, as far as the settings and the gaps tell."""
        site, has_anchors = self.site, LinkCheckSettings.of(self.settings).check_anchors
        needs = {
            "orphan": site.has_every_link and bool(site.base_url or site.mapped_sites),
            "deep": site.has_every_link,
            "not-in-sitemap": site.has_every_sitemap and bool(site.mapped_sites),
            "broken-anchor": has_anchors,
            "broken-asset": self.settings.assets,
            "broken-link": site.has_links,
        }
        return rule not in self.settings.skip_rule and needs.get(rule, self.settings.audit)

    def unchecked(self) -> list[str]:
        """A sentence on each thing that was not checked, besides the gaps."""
        site, settings = self.site, self.settings
        return [*unchecked.left_out(site, settings), *unchecked.of_audit(site, settings)]

    def page_facts(self, url_id: int) -> PageFacts | None:
        """None unless the URL is an HTML page that was read."""
        site = self.site
        if not (page := site.survey.page(url_id)):
            return None
        markup = page.markup
        reach = (
            (site.reach.inlinks(url_id), site.reach.click_depth(url_id)) if site.has_links else (None, None)
        )
        return PageFacts(markup.get("h1"), markup.get("words"), site.is_indexable(page), *reach)

    def link_texts(self, url_id: int) -> dict[int, str]:
        """By each link's fingerprint. Only an audit or a link check keeps them."""
        return {int(key): text for key, text in self.site.graph.texts(url_id).items() if "#" not in key}
