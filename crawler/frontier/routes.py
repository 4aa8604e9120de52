"""Another route to a URL that is already admitted. Every call here belongs inside a transaction.

The order in which routes are found must not change the result. So a URL is fetched as the most that any
route asks of it, and under --depth it takes the depth of the shortest such route.
"""

from ..core import formats, requests, urls
from ..core.model import Kind, Links, Outlinks, SkipReason, unpack
from ..core.settings import Settings
from ..store.database import Store
from ..store.records import Record
from ..store.urls import Url
from .admission import Admission, found_on
from .decide import target_kind
from .robots import sitemap_beside

# How much each kind asks for: an answer, a body, its links, or its links whatever the rules say.
_DEMAND: dict[int, int] = {Kind.INVALID: -1, Kind.CHECK: 0, Kind.ASSET: 1, Kind.SEED: 3}
_DEMAND |= dict.fromkeys([Kind.PAGE, Kind.NOFOLLOW, Kind.SITEMAP, Kind.REQUEST], 2)


def may_be_a_feed(record: Record) -> bool:
    """It was not read as a sitemap or a feed, but its type allows for one."""
    return record.kind != Kind.SITEMAP and formats.may_hide_a_sitemap(record.content_type)


def stored_links(store: Store, url: Url, record: Record) -> Outlinks:
    """What a record links to, to be judged again. `doubts.py` fills in the URLs that are left empty."""
    if record.redirect is None:
        return found_on(url.id, url.depth, store.records.links(url.id))
    (fingerprint,) = unpack(store.records.links(url.id).fingerprints) or [urls.fingerprint(record.redirect)]
    skip = store.skips.get(fingerprint)
    kind = Kind.INVALID if skip and skip.kind == Kind.INVALID else target_kind(url.kind)
    return found_on(url.id, url.depth, Links.of([("", fingerprint, kind)]), chain=b"")


class Routes:
    def __init__(self, store: Store, settings: Settings, admission: Admission) -> None:
        self._store, self._settings, self._admission = store, settings, admission

    def offer(self, url: Url, outlinks: Outlinks, kind: int) -> bool:
        """False if the route is better, but must wait because the URL's request is under way."""
        store, admission = self._store, self._admission
        if outlinks.chain and self._leads_back(url.id, outlinks):
            admission.requeue(url, outlinks.chain)
            return True
        is_refused = kind != url.kind and self._is_refused(url)
        if not is_refused and not self._is_better(url, kind, outlinks.depth):
            return True
        verdict = admission.scope.check(url.url, kind, outlinks.depth)
        if isinstance(verdict, SkipReason) or not (
            is_refused or self._is_better(url, verdict, outlinks.depth)
        ):
            return True
        if admission.hosts.is_under_way(admission.host_of(url.url), url.id):
            return False
        keeps_kind = _DEMAND[verdict] == _DEMAND[url.kind] and not is_refused
        better = url._replace(
            kind=url.kind if keeps_kind else int(verdict), parent=outlinks.parent, depth=outlinks.depth
        )
        if not keeps_kind and (request := outlinks.requests.get(url.fingerprint)):
            better = better._replace(request=request)
        if place := admission.find(url):
            admission.dequeue(place)
        if (record := store.records.get(url.id)) is None or self._is_too_little(record, better):
            admission.requeue(better, outlinks.chain)
            return True
        store.urls.update(better)
        store.records.set_depth(url.id, better.depth)
        if (onward := stored_links(store, better, record)).links.kinds:
            admission.doubt([onward])
        is_a_page = record.status is not None and record.redirect is None and record.kind != Kind.SITEMAP
        if is_a_page and not better.depth and self._settings.sitemaps:  # It has become a seed.
            admission.doubt([sitemap_beside(self._settings.base_url or url.url)])
        return True

    def _is_better(self, url: Url, kind: int, depth: int) -> bool:
        gain = _DEMAND[kind] - _DEMAND[url.kind]
        return gain > 0 or (gain == 0 and self._settings.depth is not None and depth < url.depth)

    def _is_refused(self, url: Url) -> bool:
        """It was queued by a route that narrower settings have since closed, and is skipped or a redirect.

        A redirect's target is judged as the redirect's own kind, so that must be of a route that is open.
        """
        record = self._store.records.get(url.id)
        is_held = record.redirect if record else self._store.skips.get(url.fingerprint)
        return bool(is_held) and isinstance(
            self._admission.scope.check_again(url.url, url.kind, url.depth), SkipReason
        )

    def _is_too_little(self, record: Record, url: Url) -> bool:
        """Whether the URL must be fetched again, to get what its better route asks for."""
        settings = self._settings
        if not record.is_success or url.kind == Kind.CHECK:
            return False
        if url.kind == Kind.ASSET:
            return record.kind == Kind.CHECK and (
                settings.needs.whole_bodies or record.content_type == "text/css"
            )
        if not requests.is_repeatable(requests.restored(url.url, url.kind, url.depth, url.request)):
            return False
        # A handler takes any type as a page.
        is_page = (
            bool(settings.needs.chosen_links)
            or record.content_type is None
            or formats.is_html(record.content_type)
        )
        if record.kind == Kind.CHECK or (record.kind == Kind.ASSET and is_page):
            return True
        if (
            not is_page
            and may_be_a_feed(record)
            and (url.depth == 0 or (settings.sitemaps and record.kind == Kind.ASSET))
        ):
            return record.depth > 0
        has_links = is_page or record.kind == Kind.SITEMAP
        is_nearer = settings.depth is not None and url.depth < record.depth
        return (
            has_links
            and is_nearer
            and self._store.meta.links_dropped
            and not self._store.records.has_links(url.id)
        )

    def _leads_back(self, url_id: int, outlinks: Outlinks) -> bool:
        """A redirect's target had redirected into the same chain: a cookie gate, or a loop."""
        record = self._store.records.get(url_id)
        chain = (self._store.urls.get(hop).fingerprint for hop in unpack(outlinks.chain))
        return bool(record and record.redirect and urls.fingerprint(record.redirect) in chain)
