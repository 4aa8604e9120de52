"""The pages' HTML as the crawler saw it, for the report to show as text, and their screenshots."""

from collections.abc import Iterable, Iterator
from typing import Any

from ...core import headers
from ...core.model import Format
from ...features.render.screenshots import screenshot
from ...parse import decoding
from ...store.database import Store
from ...store.pages import MissingBodyError, StoredPages, keeps_bodies
from ...store.responses import Responses
from . import document
from .catalog import Catalog
from .findings import RuleFindings
from .limits import ReportLimits
from .text import with_escapes

_BUNDLE = 500_000
"""Characters that are compressed together. The browser unpacks only the bundle of the page that it shows."""
_SIGNED_IN = "The crawl had credentials, and a report is often passed on, so this one holds no page's HTML."


class ReportSources:
    def __init__(
        self, store: Store, catalog: Catalog, findings: list[RuleFindings], limits: ReportLimits
    ) -> None:
        self.bundles: list[str] = []
        self._bundle_of: dict[int, int] = {}
        """By a page's place in the catalog."""
        self._absence = "The crawl has no stored body for this page."
        self._pictures: dict[int, int] = {}
        """The bundle of each screenshot, by its page's place."""
        if store.meta.signed_in:
            self._absence = _SIGNED_IN
        elif not keeps_bodies(store):
            self._absence = "The crawl ran with --no-bodies, so it kept no page's HTML."
        else:
            self._pack(_sources(store, _worst_first(catalog, findings), limits.page_source), limits.sources)
            if store.meta.settings.get("screenshots"):
                self._pack_screenshots(store, _worst_first(catalog, findings), limits.screenshots)

    def data(self) -> dict[str, Any]:
        return {"bundles": self._bundle_of, "absence": self._absence, "screenshots": self._pictures}

    def _pack(self, sources: Iterator[tuple[int, str, bool]], room: int) -> None:
        bundle: dict[int, tuple[str, bool]] = {}
        size = 0
        for place, text, is_cut in sources:
            if (room := room - len(text.encode())) < 0:
                self._absence = f"This report has room for the HTML of only {len(self._bundle_of):,} pages."
                break
            bundle[place], self._bundle_of[place] = (text, is_cut), len(self.bundles)
            if (size := size + len(text)) >= _BUNDLE:
                self.bundles.append(document.packed_json(bundle))
                bundle, size = {}, 0
        if bundle:
            self.bundles.append(document.packed_json(bundle))

    def _pack_screenshots(self, store: Store, wanted: Iterable[tuple[int, int]], room: int) -> None:
        with Responses.reading(store.path.parent, store.meta.created_at) as responses:
            for place, url_id in wanted:
                if (page := StoredPages(store, responses).get(url_id)) and (
                    picture := screenshot(responses, page)
                ):
                    if (room := room - len(picture)) < 0:
                        return
                    self._pictures[place] = len(self.bundles)
                    self.bundles.append(document.packed_json(picture))


def _worst_first(catalog: Catalog, findings: list[RuleFindings]) -> Iterator[tuple[int, int]]:
    """The place and the id of each page. Those that the findings lead to come first."""
    named = (row.url if row.source is None else row.source for rule in findings for row in rule.rows)
    pages = range(catalog.kept.get("page", 0))
    for place in dict.fromkeys([*named, *pages]):
        if place in pages:
            yield place, catalog.fetched_ids[place]


def _sources(store: Store, wanted: Iterable[tuple[int, int]], most: int) -> Iterator[tuple[int, str, bool]]:
    """Each page's place, the start of its HTML, and whether there is more."""
    with StoredPages.of(store) as pages:
        for place, url_id in wanted:
            try:
                response = (page := pages.get(url_id)) and pages.response(page)
            except MissingBodyError:
                continue
            if response and response.format == Format.HTML:
                _, text = decoding.html_text(headers.content_type(response.headers), response.body)
                yield place, with_escapes(text[:most]), len(text) > most
