"""Trap detection, first half: whether each page is productive, and what that says of its URL's pattern.

Invariants:
- A page counts as productive unless it is shown not to be.
- A page that links to a productive one is productive from then on, and its links are released.
"""

import shlex
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache

from ...core import formats, headers, urls
from ...core.messages import Warnings
from ...core.model import PAGE_KINDS, Entry, Kind, Links, unpack
from ...core.results import ParseResult
from ...frontier.redirects import MAX_HOPS
from ...frontier.scope import Scope
from ...store.database import Store
from ...store.records import Completed
from ...store.urls import Url
from . import patterns
from .dates import dates_in
from .signature import Signature, hashed, names_another
from .tables import SIGNATURE, Pattern, Sampling

MayHold = Callable[[list[int]], Sequence[bool]]
"""For each fingerprint, whether its URL has probably been admitted."""

_CREDITED_REFERRERS = 3
_DATED_MISS, _TITLED_MISS = 0.4, 0.1  # Weaker evidence than a plain miss, which weighs 1.
_COPIES, _COPIES_BY_QUERY = 30, 4  # A site may have this many versions or languages of a page.
_DISOWNED = 1000  # Added to the rank of a page that is noindex or not canonical.
_REMEMBERED = 1000
_WEEK = 7


class TrapDetector:
    """Every call here belongs inside the transaction that adds the records."""

    def __init__(self, store: Store, scope: Scope, may_hold: MayHold, suspicious_pages: int) -> None:
        self._store, self._learned, self._may_hold = store, Sampling(store.db), may_hold
        self._scope = scope
        self._note_indexable = lru_cache(4096)(lambda site: Sampling(store.db).unseen([hashed(site)], 0))
        self.all_are_new = Sampling(store.db).all_are_new()
        self._suspicious_pages, self._alike, self._warned = suspicious_pages, Counter[str](), set[str]()
        self._warnings = Warnings("patterns that look endless")

    def learn(self, completed: Completed) -> None:
        _, entry, kind, (response, parsed, _), redirect = completed
        status, url = response.status or 500, entry.request.url
        has_failed = response.error or status >= 500 or status in (401, 408, 429)
        if has_failed or entry.request.kind not in PAGE_KINDS:
            return  # The response says nothing about the page.
        if parsed.title and not parsed.noindex:
            self._note_indexable(urls.origin(url).site)
        is_off_limits = self._is_off_limits(url, parsed)
        # Such as a wiki's editor.
        is_a_tool = is_off_limits and patterns.is_combination(self._store.urls.get(_asked(entry)).url)
        is_a_page = not (
            redirect or status >= 300 or kind == Kind.SITEMAP or is_a_tool or _is_an_export(completed)
        )
        is_productive, is_a_version = (
            self._judge(entry, parsed, response.digest) if is_a_page else (False, False)
        )
        if is_productive and not self.all_are_new:
            self._count_find(entry, is_off_limits)
        if is_productive and not is_off_limits:
            return
        self.all_are_new = False
        if not redirect and kind != Kind.SITEMAP:  # A sitemap's entries are always fetched.
            self._learned.set_new(entry.id, False)
        asked = self._store.urls.get(_asked(entry))
        pattern = self._learned.sampled_by(asked.id)
        if pattern and not (is_productive or is_a_version or entry.chain):  # A redirect has counted already.
            self._learned.count_miss(pattern.id, self._weight(entry, parsed))
        if parsed.links.kinds and not is_a_tool:
            self._start_series(entry, parsed.links, asked, pattern)

    def _judge(self, entry: Entry, parsed: ParseResult, digest: int | None) -> tuple[bool, bool]:
        """Whether the page is productive, and whether it is one of the first few copies of one that was."""
        if not (encoded := parsed.get(SIGNATURE)):  # The parser signs no page that is plainly productive.
            self._warn_if_endless(entry, None)
            if parsed.title or digest is None:
                return True, False
            return self._has_unseen(entry, parsed, [(digest, digest)]), False
        signature, url = Signature.decode(encoded), entry.request.url
        if is_productive := self._has_unseen(entry, parsed, signature.features):
            self._warn_if_endless(entry, signature)
        copies = self._learned.count_copy(signature.content ^ _site_mark(url), is_productive)
        return is_productive, 0 < copies <= (_COPIES_BY_QUERY if "?" in url else _COPIES)

    def _is_off_limits(self, url: str, parsed: ParseResult) -> bool:
        """It is `noindex, nofollow` on a site that has indexable pages, and its links are wanted anyway."""
        kinds = parsed.links.kinds
        if not parsed.noindex or parsed.items or Kind.NOFOLLOW not in kinds or Kind.PAGE in kinds:
            return False
        is_followed = self._scope.check(url, Kind.NOFOLLOW, 1) == Kind.PAGE
        return is_followed and self._learned.has_seen(_site_mark(url))

    def _has_unseen(self, entry: Entry, parsed: ParseResult, features: Sequence[tuple[int, int]]) -> bool:
        """A page is not the worse for a sorted or a printable version of it that was fetched first."""
        url = entry.request.url
        rank = url.count("/") + url.count("=") + _DISOWNED * _is_disowned(url, parsed)
        site = _site_mark(url)
        unseen = self._learned.unseen({mark ^ site for pair in features for mark in pair}, entry.id, rank)
        return any(one ^ site in unseen and other ^ site in unseen for one, other in features)

    def _count_find(self, entry: Entry, is_off_limits: bool) -> None:
        """A page that is off limits keeps its own pattern open, and earns nothing more."""
        learned, url = self._learned, entry.request.url
        learned.set_new(entry.id, True)
        asked = self._store.urls.get(_asked(entry))
        if pattern := learned.sampled_by(asked.id) or ("?" in url and learned.named(patterns.pattern(url))):
            learned.count_find(pattern.id, finds=int(not is_off_limits))
        for step in range(0 if is_off_limits else _CREDITED_REFERRERS):
            if asked.parent is None or learned.is_new(asked.parent):
                return
            referrer, asked = route_to(self._store, asked.parent)
            self._follow_series(referrer.url)
            if pattern := learned.sampled_by(asked.id):
                learned.count_find(pattern.id)
            if not step:
                learned.set_new(referrer.id, True)
                learned.release(referrer.id, unpack(self._store.records.links(referrer.id).fingerprints))

    def _start_series(self, entry: Entry, links: Links, asked: Url, pattern: Pattern | None) -> None:
        """A series is also followed from an unproductive page, if that is where the site enters it."""
        learned, url = self._learned, entry.request.url
        if not (positions := patterns.positions(url)):
            return
        above = patterns.positions(self._store.urls.get(asked.parent).url) if asked.parent else {}
        if any(series.unit == "day" for series in positions) and self._comes_from_a_month(asked):
            # Where months link to days, only the months are followed, for a thirtieth of the requests.
            learned.unseen([~hashed(series.name) for series in positions if series.unit == "day"], 0)
        # Samples may start series without end, so only the first of each pattern is followed.
        is_first = (
            pattern
            and above.keys().isdisjoint(positions)
            and learned.unseen([hashed(pattern.name)], entry.id)
        )
        if is_first or asked.parent is None or learned.is_new(asked.parent):
            self._follow_series(url)
        for series, position in positions.items():
            if series.unit == "number" and self._lists_more(entry, links, hashed(series.name)):
                learned.add_origin(hashed(series.name), position)

    def _comes_from_a_month(self, day: Url) -> bool:
        """Perhaps through other days, since the first few are productive by their weekday's name."""
        for _ in range(_WEEK):
            if not day.parent:
                break
            day = self._store.urls.get(day.parent)
            units = {series.unit for series in patterns.positions(day.url)}
            if "year" in units or "day" not in units:
                return "year" in units
        return False

    def _weight(self, entry: Entry, parsed: ParseResult) -> float:
        url = entry.request.url
        if dates := dates_in(patterns.decoded_target(url)):
            return _DATED_MISS if dates[0].day else 1
        if not parsed.title or patterns.is_combination(url) or _is_disowned(url, parsed):
            return 1
        return _TITLED_MISS if self._learned.unseen([hashed(parsed.title) ^ _site_mark(url)], entry.id) else 1

    def _lists_more(self, entry: Entry, links: Links, series: int) -> bool:
        """A list has not ended while its pages name known pages that it has not named before."""
        own = patterns.pattern(entry.request.url.partition("?")[0])
        others = [
            link[1]
            for link in links.each()
            if link[2] == Kind.PAGE and patterns.pattern(link[0].partition("?")[0]) != own
        ]
        known = [
            mark ^ series for mark, is_held in zip(others, self._may_hold(others), strict=True) if is_held
        ]
        is_first = self._learned.unseen([series], entry.id)
        return bool(self._learned.unseen(known, entry.id)) and not is_first

    def _follow_series(self, url: str) -> None:
        for series, position in patterns.positions(url).items():
            if not self._learned.has_seen(~hashed(series.name)):
                self._learned.add_origin(hashed(series.name), position)

    def _warn_if_endless(self, entry: Entry, signature: Signature | None) -> None:
        """Where the evidence is too weak to skip anything."""
        url, enough = entry.request.url, self._suspicious_pages
        if not (signature or entry.request.depth >= enough) or not patterns.positions(url):
            return
        exclusion, evidence = patterns.exclusion(url), f"a chain of links has led {enough:,} pages deep"
        if signature and entry.request.depth < enough:
            if len(self._alike) > _REMEMBERED:
                self._alike.clear()
            self._alike[exclusion] += not self._learned.unseen(
                [signature.wording ^ hashed(exclusion)], entry.id
            )
            if self._alike[exclusion] < enough:
                return
            evidence = f"{enough:,} pages differ only in their figures, which may be a clock"
        if self._warned.isdisjoint(names := (patterns.pattern(url), exclusion)):
            self._warned.update(names)
            self._warnings.warn(
                f"{names[0]} may be endless: {evidence}. "
                f"It is still followed, and --exclude {shlex.quote(exclusion)} would end it"
            )


def _asked(entry: Entry) -> int:
    """A redirect's target stands for the URL that led to it."""
    return unpack(entry.chain)[0] if entry.chain else entry.id


def _site_mark(url: str) -> int:
    return hashed(urls.origin(url).site)


def _is_disowned(url: str, parsed: ParseResult) -> bool:
    return parsed.noindex or names_another(url, parsed.canonical)


def route_to(store: Store, url_id: int) -> tuple[Url, Url]:
    """A page's URL, and the one that was linked to: the same, unless that one redirected."""
    asked = page = store.urls.get(url_id)
    for _ in range(MAX_HOPS):
        if asked.parent is None or not (record := store.records.get(asked.parent)) or not record.redirect:
            break
        asked = store.urls.get(asked.parent)
    return page, asked


def _is_an_export(completed: Completed) -> bool:
    """A feed, a calendar file or an API's answer restates the site's pages, and often tells the time."""
    media_type = formats.media_type(headers.content_type(completed.outcome.response.headers)) or ""
    if media_type in ("application/xml", "text/xml", "application/json"):
        return len(patterns.parameters(completed.entry.request.url)) > 2
    return media_type in ("text/calendar", "application/atom+xml", "application/rss+xml")
