"""Learning from each page that is committed: whether it is new, and what that says of its URL's pattern.

Invariants:
- A page counts as new unless it is shown not to be.
- A find opens the patterns of the page and of the pages that led to it, and extends their series.
"""

from collections.abc import Sequence
from functools import lru_cache, partial

from ..model import PAGE_KINDS, Entry, Facts, Kind, unpack
from ..policy import formats, headers, novelty, patterns, sampling, urls
from ..policy.decide import MAX_HOPS
from ..policy.novelty import Signature, Standing, Worth, hashed
from ..store.database import Store
from ..store.records import Settled
from ..store.sampling import Pattern
from ..store.urls import Url
from .suspicions import Suspicions

_CREDITED_REFERRERS = 3
_MISSES_FORGIVEN = 3
_REMEMBERED_SITES = 4096


class Novelty:
    """Every call here belongs inside the transaction that adds the records."""

    def __init__(self, store: Store, suspicions: Suspicions) -> None:
        self._store, self._learned, self._suspicions = store, store.sampling, suspicions
        self.all_are_new = store.sampling.all_are_new()
        self._note_indexable = lru_cache(_REMEMBERED_SITES)(self._indexable)

    def learn(self, settled: Sequence[Settled]) -> None:
        for it in settled:
            if it.entry.request.kind in PAGE_KINDS and (worth := self._worth(it)) is not None:
                self._apply(it, worth)

    def _worth(self, settled: Settled) -> Worth | None:
        """None if the answer says nothing about the page."""
        _, entry, kind, (response, facts, _), redirect = settled
        url, status = entry.request.url, response.status
        if status is None or status >= 500 or status in (401, 408, 429) or response.error:
            return None
        if redirect or status >= 300 or kind == Kind.SITEMAP or _is_an_export(settled):
            return Worth.NOTHING
        site = urls.origin(url).site
        if (facts.signature or facts.title) and not facts.noindex:
            self._note_indexable(site)
        if facts.signature:
            return self._worth_by_signature(entry, site, facts, Signature.decode(facts.signature))
        if facts.title or response.digest is None:  # The parser signs no page that is plainly its own.
            return Worth.NEW
        return Worth.NEW if self._any_unseen(site, entry.id, [response.digest]) else Worth.NOTHING

    def _worth_by_signature(self, entry: Entry, site: str, facts: Facts, signature: Signature) -> Worth:
        # The first page with this body may have had a title of its own, and so no signature.
        if (first := self._learned.first_with_body(entry.id)) and urls.origin(first).site == site:
            return Worth.NOTHING
        url, kinds = entry.request.url, facts.links.kinds
        is_left_out = facts.noindex and self._learned.has_seen(_indexable_mark(site))
        standing = novelty.standing(url, facts.canonical, is_left_out)
        is_combination = patterns.is_combination(url)
        is_nofollow = Kind.NOFOLLOW in kinds and Kind.PAGE not in kinds
        if standing == Standing.DISOWNED and is_combination and is_nofollow:
            return Worth.NOTHING  # The site wants neither the page nor its links, as with a tool's screens.
        return novelty.worth(signature, standing, is_combination, partial(self._any_unseen, site, entry.id))

    def _indexable(self, site: str) -> None:
        self._learned.any_unseen([_indexable_mark(site)], 0)

    def _any_unseen(self, within: str, url_id: int, hashes: Sequence[int]) -> bool:
        salt = hashed(within)
        return bool(hashes) and self._learned.any_unseen([it ^ salt for it in hashes], url_id)

    def _apply(self, settled: Settled, worth: Worth) -> None:
        entry, facts, url = settled.entry, settled.outcome.facts, settled.entry.request.url
        wording = Signature.decode(facts.signature).wording if facts.signature else None
        if worth != Worth.NOTHING:
            self._suspicions.find(entry.request, wording, entry.id)
        if worth == Worth.NEW:
            if "?" in url:
                own = self._learned.add_pattern(settled.host, patterns.pattern(url), sampling.patience(url))
                self._learned.note_new_page(own, sampling.patience_a_miss(url))
            if self.all_are_new:
                return
        # A redirect's target stands for the URL that led to it.
        asked = unpack(entry.chain)[0] if entry.chain else entry.id
        sample = self._learned.sampled_by(asked)
        if not settled.redirect and settled.kind != Kind.SITEMAP:  # A sitemap's entries are always fetched.
            self._learned.set_new(entry.id, worth == Worth.NEW)
            self.all_are_new = False
        if wording is not None and entry.parent:
            self._note_overview(self._store.urls.get(entry.parent).url, url)
        if worth == Worth.NOTHING:
            self._miss(settled, sample, wording)
        else:
            is_real = worth == Worth.NEW or facts.noindex or novelty.names_another(url, facts.canonical)
            if sample:
                self._reopen(sample, is_real)
            self._credit_referrers(asked, worth)
        if worth == Worth.FIND:
            self._extend(url)

    def _note_overview(self, parent: str, url: str) -> None:
        """Where months link to days, the months are followed, which takes a thirtieth of the requests."""
        if sampling.is_overview(parent, url):
            self._learned.any_unseen(list(map(_only_sampled_mark, patterns.positions(url))), 0)

    def _miss(self, settled: Settled, sample: Pattern | None, wording: int | None) -> None:
        entry, url = settled.entry, settled.entry.request.url
        if sample and sample.name.endswith(sampling.ALIASES) and not entry.chain:
            # Only a redirect to a query misses. Any other answer shows that the folder has pages of its own.
            if "?" in (settled.redirect or ""):
                self._learned.count_miss(sample.id)
            else:
                self._learned.reopen(sample.id)
            sample = None
        if sample and wording is not None and self._is_in_a_finite_copy(entry, sample, wording):
            self._learned.forgive(sample.id, _MISSES_FORGIVEN)
            self._extend(url)
            return
        if sample and not entry.chain:  # The redirect that led here has counted.
            self._learned.count_miss(sample.id)
        if wording is None:
            return
        if sample is None:
            self._suspicions.unsampled_copy(entry.request, wording, entry.id)
        # Samples may lead to series without end, so only the first of each pattern is followed.
        if sample is None or (sample.name[-1] != "*" and self._any_unseen(sample.name, entry.id, [0])):
            self._extend(url)

    def _is_in_a_finite_copy(self, entry: Entry, sample: Pattern, wording: int) -> bool:
        """A manual's third version repeats the first but not itself, and so it has an end."""
        url = entry.request.url
        if sample.name.endswith(sampling.NESTED):
            return self._any_unseen(sampling.branch(sample.name, url), entry.id, [wording])
        if "?" in url or sampling.patience(url) == sampling.DATED_PATIENCE:
            return False
        unseen = [self._any_unseen(it.name, entry.id, [wording]) for it in patterns.positions(url)]
        return all(unseen)  # Every series has remembered the wording, whatever the first one said.

    def _credit_referrers(self, url_id: int, worth: Worth) -> None:
        url = self._store.urls.get(url_id)
        for _ in range(_CREDITED_REFERRERS if worth == Worth.NEW else 1):
            if url.parent is None or self._learned.is_new(url.parent):
                return
            referrer, url = route_to(self._store, url.parent)
            self._extend(referrer.url)
            if sample := self._learned.sampled_by(url.id):
                self._reopen(sample, worth == Worth.NEW)

    def _reopen(self, pattern: Pattern, is_real: bool) -> None:
        """Only the first real page counts as a find here, since every filter leads to some product."""
        self._learned.reopen(pattern.id, finds=int(is_real and not pattern.finds))

    def _extend(self, url: str) -> None:
        """Follow each of the URL's series from here."""
        for series, position in patterns.positions(url).items():
            if not self._learned.has_seen(_only_sampled_mark(series)):
                self._learned.add_origin(hashed(series.name), position, patterns.longest_reach(series))


def _indexable_mark(site: str) -> int:
    """Stored once the site has shown an indexable page."""
    return hashed(f"indexable {site}")


def _only_sampled_mark(series: patterns.Series) -> int:
    """Stored for a series of days whose months are followed in its place."""
    return ~hashed(series.name)


def route_to(store: Store, url_id: int) -> tuple[Url, Url]:
    """A page's URL, and the one that was linked to: the same, unless that one redirected."""
    asked = page = store.urls.get(url_id)
    for _ in range(MAX_HOPS):
        if asked.parent is None or not (record := store.records.get(asked.parent)) or not record.redirect:
            break
        asked = store.urls.get(asked.parent)
    return page, asked


def _is_an_export(settled: Settled) -> bool:
    """A feed, a calendar file or an API's answer restates the site's pages, and often tells the time."""
    media_type = formats.media_type(headers.content_type(settled.outcome.response.headers)) or ""
    if media_type in ("application/xml", "text/xml", "application/json"):
        return len(patterns.parameters(settled.entry.request.url)) > 2
    return media_type in ("text/calendar", "application/atom+xml", "application/rss+xml")
