"""What differs between two crawls of the same site."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from ...core import urls
from ...core.gaps import Code
from ...core.messages import count
from ...core.model import Kind
from ...features.refresh.copying import WALL
from ...store.database import Store
from ...store.graph import Graph
from ...store.records import Record
from ...store.urls import Url
from ..verdict import find_gaps

_GONE = (404, 410)
_LEAVE_NO_TRACE = (Code.UNFINISHED, Code.SET_ASIDE, Code.NETWORK_DOWN, Code.PARTS, Code.NO_VERIFY)
"""Any other gap is at a URL, and explains a page's absence only if the old crawl found links there."""
_SHOWN = ("status", "error", "title", "redirect")


class Change(NamedTuple):
    url: str
    change: str
    changed: list[str]
    """Which of status, title, redirect, body and content differ."""
    old: dict[str, Any] | None
    new: dict[str, Any] | None

    @property
    def summary(self) -> str:
        old, new = self.old or {}, self.new or {}
        if self.change == "removed":
            return f"status {new['status']}" if new else "no page links to it any more"
        before, after = ({**side, "status": side.get("error") or side.get("status")} for side in (old, new))
        return "; ".join(
            name if name not in _SHOWN else f"{name}: {before[name]} -> {after[name]}"
            for name in self.changed
        )


class Comparison:
    def __init__(self, old: Store, new: Store) -> None:
        self.old, self._new = old, new
        self._old_graph, self._new_graph = Graph(old), Graph(new)
        self.gaps = find_gaps(new)
        self._old_has_links = not old.meta.links_dropped

    def changes(self) -> Iterator[Change]:
        for url, after in self._new.records.with_urls():
            old_id, before = self.before(url)
            if _is_page(after) and (before is None or _is_page(before)):
                skip = self.old.skips.get(url.fingerprint)
                was_found = skip.reason != WALL.reason if skip else old_id is not None
                if change := _compare(url.url, before, after, was_found):
                    yield change
        if self.blind_spot is None:
            for url, before in self._old_pages():
                if _is_page(before) and not self._is_still_found(url):
                    yield Change(url.url, "removed", [], _shown(before), None)

    def before(self, url: Url) -> tuple[int | None, Record | None]:
        """The URL's id and its record in the old crawl."""
        old_id = self._old_graph.id_of(url.fingerprint)
        return old_id, None if old_id is None else self.old.records.get(old_id)

    @cached_property
    def blind_spot(self) -> str | None:
        """Why a page's absence from the new crawl proves nothing, if that is so."""
        for gap in (gap for gap in self.gaps if gap.code in _LEAVE_NO_TRACE):
            return gap.hint.partition(": ")[0]
        unread = sum(self._is_unread_now(url, before) for url, before in self._old_pages())
        return (
            f"the new crawl could not read {count(unread, 'page')} that the old one did" if unread else None
        )

    def _old_pages(self) -> Iterator[tuple[Url, Record]]:
        return (
            (url, record)
            for url, record in self.old.records.with_urls()
            if _is_good(record) and record.kind != Kind.CHECK
        )

    def _is_still_found(self, url: Url) -> bool:
        return self._new_graph.url(url.fingerprint) is not None

    def _is_unread_now(self, url: Url, before: Record) -> bool:
        """Whether the new crawl failed to read this page's links, and so may have missed pages that exist."""
        if self._old_has_links and not self.old.records.has_links(before.id):
            return False
        new_id = self._new_graph.id_of(url.fingerprint)
        after = None if new_id is None else self._new.records.get(new_id)
        if after is None or after.kind == Kind.CHECK:
            return before.depth == 0 or self._is_still_found(url)
        if after.status in _GONE:
            return before.depth == 0
        if after.redirect and not before.redirect:  # To a login or a maintenance page, perhaps.
            return before.depth == 0 or after.status not in (301, 308)
        return not _is_good(after) or after.truncated > before.truncated or after.is_shell > before.is_shell


def are_new(store: Store, comparison: Comparison | None) -> Iterator[bool]:
    """For each record, in order, whether it has content that the old crawl, if there is one, lacks."""
    for url, after in store.records.with_urls():
        yield _is_new(comparison.before(url)[1] if comparison else None, after)


def _is_page(record: Record) -> bool:
    return record.kind not in (Kind.CHECK, Kind.SITEMAP)


def _is_good(record: Record) -> bool:
    return record.error is None and record.status is not None and record.status < 400


def _compare(url: str, before: Record | None, after: Record, was_found: bool) -> Change | None:
    if before is None:  # A page that the old crawl found but did not fetch is not new.
        return Change(url, "added", [], None, _shown(after)) if _is_good(after) and not was_found else None
    if after.status in _GONE or before.status in _GONE:
        if before.status in _GONE and not _is_good(after):
            return None
        return Change(
            url, "removed" if after.status in _GONE else "added", ["status"], _shown(before), _shown(after)
        )
    both_read = _is_good(before) and _is_good(after)
    differences = {
        "status": (before.status, before.error) != (after.status, after.error),
        "title": both_read and before.title != after.title,
        "redirect": both_read and urls.key(before.redirect or "") != urls.key(after.redirect or ""),
        "body": both_read and before.status == after.status and _bodies_differ(before, after),
        "content": both_read and _have_hashes(before, after) and before.content_hash != after.content_hash,
    }
    changed = [name for name, differs in differences.items() if differs]
    return Change(url, "changed", changed, _shown(before), _shown(after)) if changed else None


def _have_hashes(before: Record, after: Record) -> bool:
    return before.content_hash is not None and after.content_hash is not None


def _is_new(before: Record | None, after: Record) -> bool:
    """Unlike an added page, this may be one that the old crawl found and did not get to."""
    if not (_is_page(after) and after.is_success and after.error is None):
        return False
    if before is None or not (_is_page(before) and before.is_success and before.error is None):
        return True
    if _have_hashes(before, after):
        return before.content_hash != after.content_hash
    return _bodies_differ(before, after)


def _bodies_differ(before: Record, after: Record) -> bool:
    if before.digest is not None and after.digest is not None:
        return before.digest != after.digest
    if before.content_type == after.content_type == "text/html":
        return before.bytes != after.bytes
    # A body that was not downloaded can only be judged by its validators.
    return not after.redirect and (before.etag or before.last_modified) != (after.etag or after.last_modified)


def _shown(record: Record) -> dict[str, Any]:
    return {name: getattr(record, name) for name in _SHOWN}
