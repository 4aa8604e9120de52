"""A bound on the requests that no page limit counts: sitemaps, and what assets import.

Each is charged to the host that served the first sitemap or style sheet on its route, so that a site cannot
escape the bound by naming other hosts. A new page from one of its sitemaps clears a host's count of those.
"""

from collections.abc import Sequence

from ..core.messages import Warnings
from ..core.model import Entry, Format, Kind, Reason, SkipReason
from ..core.settings import Settings
from ..store.database import Store
from ..store.records import Completed
from .scope import Scope

MAX_NESTING = 20
_MAX_STEPS = 500  # Redirects too lie on a route.
_SITEMAPS, _IMPORTS = "fruitless_sitemaps", "fruitless_imports"


class SitemapBudget:
    def __init__(self, store: Store, settings: Settings, scope: Scope) -> None:
        self._store, self._settings, self._scope = store, settings, scope
        self._counts: dict[tuple[int, str], int] = {}
        self._warnings = Warnings("hosts with too many sitemaps or imports")
        self._warned: set[int] = set()

    def charge(self, host: int, entry: Entry) -> SkipReason | None:
        """Count a request that is about to be made, or else say why it may not be."""
        kind, settings = entry.request.kind, self._settings
        counter = _IMPORTS if kind == Kind.ASSET else _SITEMAPS
        # A feed may list nothing but other feeds, each of which is requested as a page.
        is_listed = kind == Kind.PAGE and settings.sitemaps and self._is_linked_feed(entry.parent)
        if not (kind in (Kind.SITEMAP, Kind.ASSET) or is_listed):
            return None
        root, nesting = self._route(host, entry.parent, kind, entry.request.depth)
        # What a page's own style sheet names is as finite as the page's other assets.
        if (kind != Kind.ASSET or nesting > 1) and (
            reason := self._skip_reason(root, counter, nesting, entry)
        ):
            return reason
        self._add(root, counter, kind == Kind.SITEMAP or (kind == Kind.ASSET and nesting > 0))
        return None

    def commit(self, completed: Sequence[Completed]) -> None:
        """Call this in the transaction that has added these records."""
        parents = set()
        for host, entry, kind, (response, parsed, _), _ in completed:
            is_success = 200 <= (response.status or 0) < 300
            if kind == Kind.PAGE and is_success:
                parents.add(entry.parent)
            elif kind == Kind.SITEMAP and entry.request.kind == Kind.PAGE:
                root, nesting = self._route(host, entry.parent)
                self._add(root, _SITEMAPS, min(nesting, 1))
            elif (
                kind == Kind.ASSET and is_success and response.format != Format.CSS and not parsed.links.kinds
            ):
                root, nesting = self._route(host, entry.parent)  # An image or a font leads no further.
                self._add(root, _IMPORTS, -min(nesting, 1))
        for sitemap in self._store.records.sitemaps_among(filter(None, parents)):
            self._counts[self._route(0, sitemap)[0], _SITEMAPS] = 0
        for (host, counter), count in self._counts.items():
            self._store.hosts.save_fruitless(host, counter, count)
        self._counts.clear()

    def _route(self, host: int, parent: int | None, kind: int = Kind.PAGE, depth: int = 0) -> tuple[int, int]:
        """The host that is charged, and how many sitemaps or style sheets led here, a feed counting once."""
        nesting = 0
        for _ in range(_MAX_STEPS):
            record = None if parent is None else self._store.records.get(parent)
            if record is None or record.kind not in (Kind.SITEMAP, Kind.ASSET):
                break
            url = self._store.urls.get(record.id)
            is_older_page = kind == Kind.SITEMAP and url.depth < depth  # An index leads no deeper.
            host, nesting = record.host, nesting + (record.redirect is None and not is_older_page)
            parent, kind, depth = url.parent, url.kind, url.depth
        return host, nesting

    def _is_linked_feed(self, url_id: int | None) -> bool:
        record = None if url_id is None else self._store.records.get(url_id)
        return bool(
            record and record.kind == Kind.SITEMAP and self._store.urls.get(record.id).kind == Kind.PAGE
        )

    def _skip_reason(self, host: int, counter: str, nesting: int, entry: Entry) -> SkipReason | None:
        what = "sitemaps" if counter == _SITEMAPS else "imports"
        limit = self._settings.tuning.sitemap_budget
        if nesting > MAX_NESTING:
            detail = f"{what} are nested more than {MAX_NESTING} deep"
        elif self._count(host, counter) >= limit:
            detail = f"{limit:,} {what} of {self._store.hosts.load(host)[0]} have led to no new page"
        else:
            return None
        if self._scope.is_included(entry.request.url):
            return None
        if host not in self._warned and len(self._warned) < 100:
            self._warned.add(host)
            self._warnings.warn(f"{entry.request.url} and others are skipped: {detail} (see --include)")
        return SkipReason(Reason.TRAP, detail)

    def _count(self, host: int, counter: str) -> int:
        count = self._counts.get((host, counter))
        return self._store.hosts.fruitless(host, counter) if count is None else count

    def _add(self, host: int, counter: str, amount: int) -> None:
        if amount:
            self._counts[host, counter] = max(self._count(host, counter) + amount, 0)
