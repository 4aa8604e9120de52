"""What differs between two crawls of the same site, or of its copies on two hosts."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from ...core.gaps import Code
from ...core.messages import count
from ...core.model import Kind, Reason
from ...features.refresh.copying import WALL
from ...store.database import Store
from ...store.records import Record
from ...store.urls import Url
from ..verdict import find_gaps
from .sides import Side

_GONE = (404, 410)
_LEAVE_NO_TRACE = (Code.UNFINISHED, Code.SET_ASIDE, Code.NETWORK_DOWN, Code.PARTS, Code.NO_VERIFY)
"""Any other gap is at a URL, and explains a page's absence only if the old crawl found links there."""
_SHOWN = ("status", "error", "title", "redirect")
_ALLOWED, _DISALLOWED = {"robots": "allowed"}, dict.fromkeys(_SHOWN) | {"robots": "disallowed"}


class Change(NamedTuple):
    url: str
    change: str
    changed: list[str]
    """Which of status, title, redirect, body, content and the keys of `Side.signals` differ."""
    old: dict[str, Any] | None
    new: dict[str, Any] | None

    @property
    def summary(self) -> str:
        old, new = self.old or {}, self.new or {}
        if self.change == "removed":
            return f"status {new['status']}" if new else "no page links to it any more"
        before, after = ({**side, "status": side.get("error") or side.get("status")} for side in (old, new))
        return "; ".join(
            name if name in ("body", "content") else f"{name}: {before[name]} -> {after[name]}"
            for name in self.changed
        )


class Comparison:
    def __init__(self, old: Store, new: Store) -> None:
        self.old, self._new = old, new
        self.gaps = find_gaps(new)
        self._before, self._after = Side(old, new), Side(new, old)
        self._old_graph, self._new_graph = self._before.site.graph, self._after.site.graph
        self._old_has_links = not old.meta.links_dropped

    def changes(self) -> Iterator[Change]:
        with self._before.with_bodies(), self._after.with_bodies():
            yield from filter(None, (self._change(*row) for row in self._new.records.with_urls()))
        for url, before in self._old_pages() if Reason.ROBOTS in self._new.counts("skip") else ():
            if _is_page(before) and self._after.was_refused(url):
                yield Change(url.url, "changed", ["robots"], _shown(before) | _ALLOWED, _DISALLOWED)
        if self.blind_spot is None:
            for url, before in self._old_pages():
                if _is_page(before) and not self._is_still_found(url):
                    yield Change(url.url, "removed", [], _shown(before), None)

    def _change(self, url: Url, after: Record) -> Change | None:
        old_url = self._after.across(url)
        old_id = self._old_graph.id_of(old_url.fingerprint)
        before = None if old_id is None else self.old.records.get(old_id)
        if not (_is_page(after) and (before is None or _is_page(before))):
            return None
        if before:
            return _by_status(url.url, before, after) or self._compare(old_url, before, url, after)
        if self._before.was_refused(old_url):
            return Change(url.url, "changed", ["robots"], _DISALLOWED, _shown(after) | _ALLOWED)
        # A page that the old crawl found but did not fetch is not new.
        skip = self.old.skips.get(old_url.fingerprint)
        was_found = skip.reason != WALL.reason if skip else old_id is not None
        is_added = _is_good(after) and not was_found
        return Change(url.url, "added", [], None, _shown(after)) if is_added else None

    def _compare(self, old_url: Url, before: Record, url: Url, after: Record) -> Change | None:
        if before.status in _GONE:
            return None
        both_read, side = _is_good(before) and _is_good(after), self._before
        are_alike = both_read and before.status == after.status
        differences = {
            "status": (before.status, before.error) != (after.status, after.error),
            "title": both_read and before.title != after.title,
            "redirect": both_read and side.common(before.redirect) != side.common(after.redirect),
            "body": are_alike
            and _bodies_differ(before, after)
            and not side.has_same_body(old_url, before, self._after, url, after),
            "content": both_read
            and _have_hashes(before, after)
            and before.content_hash != after.content_hash,
        }
        old = side.signals(old_url, before) if are_alike else {}
        new = self._after.signals(url, after) if are_alike else {}
        signals = [name for name in old if name in new and old[name] != new[name]]
        changed = [name for name, differs in differences.items() if differs] + signals
        old, new = ({name: values[name] for name in signals} for values in (old, new))
        return (
            Change(url.url, "changed", changed, _shown(before) | old, _shown(after) | new)
            if changed
            else None
        )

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
        """Each under the URL that it would have in the new crawl."""
        return (
            (self._before.across(url), record)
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


def _is_page(record: Record) -> bool:
    return record.kind not in (Kind.CHECK, Kind.SITEMAP)


def _is_good(record: Record) -> bool:
    return record.error is None and record.status is not None and record.status < 400


def _by_status(url: str, before: Record, after: Record) -> Change | None:
    """For a page that has gone, or has come back."""
    is_gone = after.status in _GONE and before.status not in _GONE
    if is_gone or (before.status in _GONE and _is_good(after)):
        return Change(url, "removed" if is_gone else "added", ["status"], _shown(before), _shown(after))
    return None


def _have_hashes(before: Record, after: Record) -> bool:
    return before.content_hash is not None and after.content_hash is not None


def _bodies_differ(before: Record, after: Record) -> bool:
    if before.digest is not None and after.digest is not None:
        return before.digest != after.digest
    if before.content_type == after.content_type == "text/html":
        return before.bytes != after.bytes
    # A body that was not downloaded can only be judged by its validators.
    return not after.redirect and (before.etag or before.last_modified) != (after.etag or after.last_modified)


def _shown(record: Record) -> dict[str, Any]:
    return {name: getattr(record, name) for name in _SHOWN}
