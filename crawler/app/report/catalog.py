"""The report's URLs, with what is known of each. The rest of its data names a URL by its place here."""

from collections.abc import Iterable, Mapping
from typing import Any

from ...features.audit.audit import Audit, PageFacts
from ...store.database import Store
from . import inventory
from .inventory import Fetched, Unfetched
from .limits import ReportLimits, within
from .text import readable, readable_url

TYPES = {
    "page": "HTML pages",
    "failed": "Failed URLs",
    "redirect": "Redirects",
    "image": "Images",
    "style": "Style sheets",
    "script": "Scripts",
    "file": "Other files",
    "sitemap": "Sitemap requests",
    "external": "Links to other sites",
    "queued": "Still queued",
}
_IDENTITY = ("id", "fingerprint", "url")
_IDS = ("parent", "duplicate_of", "near_duplicate_of")
_URLS = ("redirect", "canonical")
_NO_FACTS = (None,) * len(PageFacts._fields)


class Catalog:
    def __init__(self, store: Store, audit: Audit, limits: ReportLimits) -> None:
        self._store = store
        self.urls: list[str] = []
        self.fingerprints: list[int] = []
        """Of the URLs that are listed. They come before those that are only mentioned."""
        self._places: dict[str, int] = {}
        self._places_by_id: dict[int, int] = {}
        self._lists: list[dict[str, Any]] = []
        self.totals = {**inventory.count_by_type(store), "queued": store.hosts.totals().queued}
        self.kept: dict[str, int] = {}
        """How many are listed, by type and by reason for skipping."""
        self.fetched_ids: list[int] = []
        """Those of the first URLs."""

        for name in filter(self.totals.get, list(TYPES)[:-1]):
            room = limits.characters * (4 if name == "page" else 1)
            records = list(within(inventory.fetched(store, name), limits.rows, room, _size))
            facts = (audit.page_facts(record.id) or _NO_FACTS for record in records if name == "page")
            self._add(name, records, {"type": name}, _columns(PageFacts._fields, facts))
            self.fetched_ids += [record.id for record in records]
        unfetched = [("queued", {"type": "queued"}, inventory.queued(store))]
        unfetched += [
            (reason, {"reason": reason}, inventory.skipped(store, reason)) for reason in store.counts("skip")
        ]
        for name, shared, rows in unfetched:
            self._add(name, list(within(rows, limits.rows, limits.characters, _size)), shared, {})
        for listed in self._lists:
            self._link_up(listed["columns"])

    def _add(
        self,
        name: str,
        rows: list[Fetched] | list[Unfetched],
        shared: Mapping[str, str],
        more: Mapping[str, list[Any]],
    ) -> None:
        self.kept[name] = len(rows)
        columns = _columns(rows[0]._fields, rows) if rows else {}
        self._lists.append(
            {"first": len(self.urls), "count": len(rows), "shared": shared, "columns": {**columns, **more}}
        )
        for row in rows:
            self._places.setdefault(row.url, len(self.urls))
            if row.id:
                self._places_by_id[row.id] = len(self.urls)
            self.urls.append(row.url)
            self.fingerprints.append(row.fingerprint)

    def _link_up(self, columns: dict[str, list[Any]]) -> None:
        """Put places in the columns that name other URLs."""
        for name in filter(columns.get, _IDS):
            columns[name] = [url_id and self._place_of_id(url_id) for url_id in columns[name]]
        for name in filter(columns.get, _URLS):
            columns[name] = [self.place(url) if url else None for url in columns[name]]

    def _place_of_id(self, url_id: int) -> int:
        if url_id not in self._places_by_id:
            self._places_by_id[url_id] = self.place(self._store.urls.get(url_id).url)
        return self._places_by_id[url_id]

    def __contains__(self, url: str) -> bool:
        return url in self._places

    def place(self, url: str) -> int:
        """A URL that is not listed is added, with nothing known of it."""
        if url not in self._places:
            self._places[url] = len(self.urls)
            self.urls.append(url)
        return self._places[url]

    def data(self) -> dict[str, Any]:
        shown = {at: text for at, url in enumerate(self.urls) if (text := readable_url(url)) != url}
        return {"urls": self.urls, "shown": shown, "lists": self._lists}


def _size(row: Fetched | Unfetched) -> int:
    return len(row.url) + sum(min(len(cell), 500) for cell in row[3:] if isinstance(cell, str))


def _columns(names: Iterable[str], rows: Iterable[tuple[Any, ...]]) -> dict[str, list[Any]]:
    """Columns compress better than rows. One with no values is left out."""
    return {
        name: [readable(value) if isinstance(value, str) and name not in _URLS else value for value in values]
        for name, values in zip(names, zip(*rows, strict=True), strict=False)
        if name not in _IDENTITY and values.count(None) < len(values)
    }
