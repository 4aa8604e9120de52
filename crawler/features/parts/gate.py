"""Links that cross from one part to another. Every call that writes belongs inside a transaction.

Invariants:
- A link to another part's host is judged by that part, so the parts' skips add up to those of one crawl.
- It takes its whole route with it, and goes again whenever a better route is found.
- A page's assets stay with the page.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from ...core import parameters
from ...core.model import Kind, Link, Links, Outlinks, Reason, pack, unpack
from ...core.requests import link_to
from ...frontier.admission import Admission
from ...frontier.seams import LinkGate
from ...store.database import Store
from ..traps.gate import TrapGate
from . import PartsSettings
from .split import Split
from .tables import Outbound, OutboundLinks, Referrers, SharedSeeds

_STAYING = frozenset([Kind.ASSET, Kind.INVALID])
_BATCH = 5000
_BYTES_A_ROW = 100  # What JSON and a parent add to a link.
_route_of = attrgetter("parent", "depth", "chain", "is_new")

Hop = tuple[int, int, str, int, int]
"""A URL on a route: its id in its own part, its fingerprint, the URL itself, its kind and its depth."""
SentLink = tuple[str, int, int, str | None]
"""A Link, with its stored request."""


class LinkBatch(NamedTuple):
    """Links that share a route. It travels as a JSON array."""

    hops: list[Hop]
    """The page that holds them, or the redirects that led to them."""
    are_redirects: bool
    depth: int
    is_new: bool
    """The page that holds them is new."""
    links: list[SentLink]


class LinkExchange(LinkGate):
    def __init__(self, store: Store, settings: PartsSettings, admission: Admission) -> None:
        assert settings.part
        self._store, self._split, self._traps = store, Split(settings.part), admission.gate(TrapGate)
        admission.scope.last_rule = self._split.refusal
        self._sends, self._has_depth = bool(settings.redis or settings.exchange), settings.depth is not None
        self.outbound, self.seeds = OutboundLinks(store.db), SharedSeeds(store.db)
        self._referrers = Referrers(store.db)
        self._strip = parameters.stripper(settings.strip_param)
        self._obeys_nofollow = not (settings.ignore_robots or settings.needs.every_link)

    def divert(self, outlinks: Iterable[Outlinks]) -> list[Outlinks]:
        """Put the links of other parts in their outboxes. With no exchange they stay, and are skipped."""
        leaving: list[Outbound] = []
        kept = [
            self._own_seeds(found) if Kind.SEED in found.links.kinds else self._divide(found, leaving)
            for found in outlinks
        ]
        self.outbound.add(leaving, self._has_depth)
        return [found for found in kept if found.links.kinds]

    def note_doubts(self, outlinks: Sequence[Outlinks]) -> None:
        """Records' links may be judged again, perhaps at a lesser depth. They come without their URLs."""
        leaving = []
        for found in outlinks:
            if found.links.urls.strip():
                continue
            route = found.parent, found.depth, b"", self._is_new(found)
            for _, fingerprint, kind in found.links.each():
                if kind not in _STAYING and (sent := self.outbound.get(fingerprint)):
                    # The other part has kept one route, and preferred any to a nofollow link.
                    sent_as = Kind.PAGE if kind == Kind.NOFOLLOW and not self._obeys_nofollow else kind
                    leaving.append(Outbound(sent.part, fingerprint, sent.url, sent_as, sent.request, *route))
        self.outbound.add(leaving, self._has_depth)

    def send_skipped(self) -> Iterator[None]:
        """Take up what runs without Redis have skipped. This makes its own transactions."""
        store = self._store
        for skips in store.skips.batches(_BATCH, Reason.PART):
            with store.transaction():
                store.skips.remove(skip.fingerprint for skip in skips)
                self.divert(skip.as_found() for skip in skips)
            yield

    def _own_seeds(self, found: Outlinks) -> Outlinks:
        """Every part has every seed, so none is sent."""
        seeds = [(link, self._split.owner(link[0]) == self._split.own) for link in found.links.each()]
        self.seeds.add((link[1], link[0], found.requests.get(link[1]), is_own) for link, is_own in seeds)
        return found._replace(links=Links.of(link for link, is_own in seeds if is_own))

    def _divide(self, found: Outlinks, leaving: list[Outbound]) -> Outlinks:
        if not self._sends or (found.parent or 0) < 0:  # What another part has sent is ours.
            return found
        owner, own, request = self._split.owner, self._split.own, found.requests.get
        route = found.parent, found.depth, found.chain, self._is_new(found)
        staying: list[Link] = []
        for link in found.links.each():
            if link[2] in _STAYING or (part := owner(link[0])) == own:
                staying.append(link)
            else:
                leaving.append(Outbound(part, link[1], link[0], link[2], request(link[1]), *route))
        return found if len(staying) == len(found.links.kinds) else found._replace(links=Links.of(staying))

    def _is_new(self, found: Outlinks) -> int:
        return int(found.parent is None or self._traps.learned.is_new(found.parent))

    def next_batches(self, after: Mapping[int, int], size: int) -> dict[int, tuple[int, list[LinkBatch]]]:
        """For each of these parts, the number that a batch of about `size` bytes reaches, and the batch."""
        hop = cache(self._hop)  # A page links to several parts.
        return {part: self._batch(part, sequence, size, hop) for part, sequence in after.items()}

    def _batch(
        self, part: int, after: int, size: int, hop: Callable[[int], Hop]
    ) -> tuple[int, list[LinkBatch]]:
        links, last = [], after
        for sequence, link in self.outbound.after(part, after):
            last = sequence
            links.append(link)
            size -= len(link.url) + len(link.request or "") + _BYTES_A_ROW * (1 + len(link.chain) // 8)
            if size <= 0:
                break
        link_batches: list[LinkBatch] = []
        for (parent, depth, chain, is_new), group in groupby(links, _route_of):
            hops = list(map(hop, unpack(chain) if chain else filter(None, [parent])))
            listed = [(link.url, link.fingerprint, link.kind, link.request) for link in group]
            link_batches.append(LinkBatch(hops, bool(chain), depth, bool(is_new), listed))
        return last, link_batches

    def _hop(self, url_id: int) -> Hop:
        url = self._store.urls.get(url_id)
        return self._referrers.home_id(url), url.fingerprint, url.url, url.kind, url.depth

    def receive(
        self, link_batches: Sequence[LinkBatch], is_repeat: Callable[[int, int], bool]
    ) -> list[Outlinks]:
        """Store the routes of links from another part, and give the links as if they had been found here.

        Most have come from some other part already. `is_repeat` tells so by a fingerprint and a depth.
        """
        outlinks, referrers, last_id = [], list[Any](), self._referrers.last_id()
        for hops, are_redirects, depth, is_new, sent in link_batches:
            links = self._stripped(sent) if hops and not are_redirects else sent
            if not are_redirects and all(is_repeat(link[1], depth) for link in links):
                continue
            ids: list[int] = []
            for home_id, fingerprint, url, kind, its_depth in hops:
                if are_redirects and self._is_ours(home_id, fingerprint, url):
                    ids.append(home_id)
                    continue
                last_id -= 1
                referrers.append(
                    (last_id, fingerprint, url, kind, ids[-1] if ids else None, its_depth, home_id)
                )
                ids.append(last_id)
            if not (is_new or are_redirects):
                self._traps.sampler.note_not_new(ids[-1])
            requests = {link[1]: link[3] for link in links if link[3]}
            parent, chain = ids[-1] if ids else None, pack(ids) if are_redirects else b""
            outlinks.append(Outlinks(Links.of([link[:3] for link in links]), parent, depth, chain, requests))
        self._referrers.add(referrers)
        return outlinks

    def _stripped(self, links: list[SentLink]) -> list[SentLink]:
        """They may have gone into the outbox before --strip-param was given."""
        if not (strip := self._strip):
            return links
        return [
            (*link_to(url if kind == Kind.REQUEST else strip(url), kind, request), request)
            for url, _, kind, request in links
        ]

    def _is_ours(self, url_id: int, fingerprint: int, url: str) -> bool:
        """Redirects may lead back to this part. The id is stale if this part has since started over."""
        urls = self._store.urls
        is_own = self._split.owner(url) == self._split.own
        return is_own and url_id <= urls.last_id() and urls.get(url_id).fingerprint == fingerprint
