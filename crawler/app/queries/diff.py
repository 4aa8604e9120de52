"""What differs between two crawls of the same site, or of its copies on two hosts."""

import sqlite3
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...core.gaps import Code
from ...core.model import Kind, Reason, pack, unpack
from ...features.changes import ledger
from ...features.changes.current import CurrentPages
from ...features.changes.earlier import Earlier
from ...features.changes.night import Version
from ...features.refresh.copying import WALL
from ...store.database import Store
from ...store.records import Record
from ...store.urls import Url
from ..folders import state_folder
from ..verdict import find_gaps
from .sides import Side

_GONE = (404, 410)
_LEAVE_NO_TRACE = (Code.UNFINISHED, Code.SET_ASIDE, Code.NETWORK_DOWN, Code.PARTS, Code.NO_VERIFY)
"""Any other gap is at a URL, and explains the absence only of the pages that lay behind it."""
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


class _OldPages(Earlier):
    """Under the fingerprints that they would have on the new crawl's host."""

    def __init__(self, db: sqlite3.Connection, old: Store, side: Side) -> None:
        super().__init__(db, old, ledger.name_of(old))
        pairs = ((url.fingerprint, side.across(url).fingerprint) for url, _ in old.records.with_urls())
        self._to_new = {before: after for before, after in pairs if before != after}
        self._to_old = {after: before for before, after in self._to_new.items()}

    def version(self, fingerprint: int) -> Version | None:
        if not (version := super().version(self._to_old.get(fingerprint, fingerprint))):
            return None
        links = version.links and pack([self._to_new.get(link, link) for link in unpack(version.links)])
        return version._replace(fingerprint=fingerprint, links=links)


class Comparison:
    def __init__(self, old: Store, new: Store) -> None:
        self.old, self._new = old, new
        self.gaps = find_gaps(new)
        self._before, self._after = Side(old, new), Side(new, old)
        self._old_graph, self._new_graph = self._before.site.graph, self._after.site.graph
        traceless = (gap.hint.partition(": ")[0] for gap in self.gaps if gap.code in _LEAVE_NO_TRACE)
        self.blind_spot = next(traceless, None)
        """Once `changes` has ended: why some pages that are absent were not listed, if that is so."""

    def changes(self) -> Iterator[Change]:
        folder = state_folder(self._new.path.parent)
        with ledger.opened(folder) as db, self._before.with_bodies(), self._after.with_bodies():
            earlier = _OldPages(db, self.old, self._before)
            for url, after in self._new.records.with_urls():
                change = self._change(url, after)
                # A page that comes back from behind one that had failed is not new.
                if change and not (
                    change.change == "added" and not change.old and earlier.summary(url.fingerprint)
                ):
                    yield change
            for url, before in self._old_pages() if Reason.ROBOTS in self._new.counts("skip") else ():
                if _is_page(before) and self._after.was_refused(url):
                    yield Change(url.url, "changed", ["robots"], _shown(before) | _ALLOWED, _DISALLOWED)
            if self.blind_spot is None:
                missed = (
                    url.fingerprint for url, before in self._old_pages() if self._is_missed(url, before)
                )
                yield from self._removed(CurrentPages(folder, self._new, earlier, missed), earlier)

    def _removed(self, current: CurrentPages, earlier: Earlier) -> Iterator[Change]:
        for fingerprint, url, shown in self._absent(earlier):
            if current.kept(fingerprint) or not current.is_removed(fingerprint):
                self.blind_spot = "they may lie behind pages that the new crawl could not read"
            else:
                yield Change(url, "removed", [], shown, None)

    def _absent(self, earlier: Earlier) -> Iterator[tuple[int, str, dict[str, Any]]]:
        for url, before in self._old_pages():
            if _is_page(before) and not self._new_graph.url(url.fingerprint):
                yield url.fingerprint, url.url, _shown(before)
        for page in earlier.kept_pages():
            old = self.old.records.get(self._old_graph.id_of(page.fingerprint) or 0)
            if not (old and _is_good(old)) and not self._new_graph.url(page.fingerprint):
                yield page.fingerprint, page.url, dict.fromkeys(_SHOWN) | {"status": 200, "title": page.title}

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

    def _old_pages(self) -> Iterator[tuple[Url, Record]]:
        """Each under the URL that it would have in the new crawl."""
        return (
            (self._before.across(url), record)
            for url, record in self.old.records.with_urls()
            if _is_good(record) and record.kind != Kind.CHECK
        )

    def _is_missed(self, url: Url, before: Record) -> bool:
        """Unlike `export changes`, this calls no page removed if other settings or seeds explain it."""
        after = self._new.records.get(self._new_graph.id_of(url.fingerprint) or 0)
        if after is None or after.kind == Kind.CHECK:
            return before.depth == 0 or self._new_graph.url(url.fingerprint) is not None
        return before.depth == 0 and before.is_success and not after.is_success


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
    if after.redirect:  # Only an archive reads its body.
        return False
    if before.digest is not None and after.digest is not None:
        return before.digest != after.digest
    if before.content_type == after.content_type == "text/html":
        return before.bytes != after.bytes and bool(before.bytes and after.bytes)
    # A body that was not downloaded can only be judged by its validators.
    return (before.etag or before.last_modified) != (after.etag or after.last_modified)


def _shown(record: Record) -> dict[str, Any]:
    return {name: getattr(record, name) for name in _SHOWN}
