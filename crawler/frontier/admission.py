"""From links to the queue. Every call here belongs inside a transaction.

Invariants:
- Each link ends as queued, skipped or a doubt, or was one of those already by a route at least as good.
- A link that is refused on sight stays out of the filter, since another route may admit it.
- A link that waits to be sampled is refused on sight, and is not remembered as recent.
- A URL is never both admitted and skipped on sight. A refused link that the filter may hold is a doubt.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from ..core import urls
from ..core.messages import Warnings
from ..core.model import PAGE_KINDS, Kind, Link, Links, Outlinks, SkipReason, unpack
from ..core.settings import Settings
from ..store.database import Store
from ..store.queue import Place, order_of
from ..store.skips import WAITING, Skip
from ..store.urls import Url
from . import scope
from .hosts import HostPool
from .redirects import MAX_HOPS
from .seams import LinkGate
from .seen import Seen

Gate = TypeVar("Gate", bound=LinkGate)

_RECENT = 200_000
_NEVER = 1 << 60

_Wanted = tuple[Outlinks, Link, Kind]
_Refused = tuple[Outlinks, Link, SkipReason]


def found_on(url_id: int, depth: int, links: Links, chain: bytes | None = None) -> Outlinks:
    """A redirect, which has a chain, and a sitemap index lead no deeper. A feed with an older page does."""
    is_index = Kind.SITEMAP in links.kinds and set(links.kinds) <= {Kind.SITEMAP, Kind.INVALID}
    return Outlinks(links, url_id, depth + (chain is None and not is_index), chain or b"")


class Admission:
    def __init__(self, store: Store, settings: Settings, seen: Seen) -> None:
        self._store, self._settings, self.seen = store, settings, seen
        self.hosts = HostPool(store, settings)
        self.scope = scope.Scope(
            settings, store.sites.is_root, lambda site: store.sites.get(site) is not None
        )
        self.gates: list[LinkGate] = []
        self._preferred = [re.compile(pattern) for pattern in settings.prefer]
        self.doubts = store.doubts.count()
        self._has_depth = settings.depth is not None
        # The least depth at which each recent link was met. Without --depth, that of a page is always 0.
        self._recent_pages: dict[int, int] = {}
        self._recent_others: dict[tuple[int, int], int] = {}
        self._deepest_page = 0
        self._moved_seeds = Warnings("seeds that redirect to a skipped URL")

    def offer(self, offered: Iterable[Outlinks]) -> None:
        wanted: list[_Wanted] = []
        refused: list[_Refused] = []
        if len(self._recent_pages) + len(self._recent_others) > _RECENT:
            self._recent_pages, self._recent_others, self._deepest_page = {}, {}, 0
        for gate in self.gates:
            offered = gate.divert(offered)
        for outlinks in offered:
            is_moved_seed = outlinks.chain and not outlinks.depth and outlinks.links.kinds[0] == Kind.PAGE
            if is_moved_seed and outlinks.parent:
                self.move_prefix(outlinks.parent, outlinks.links.urls)
            self._check_scope(outlinks, wanted, refused)
        doubted: list[_Wanted | _Refused] = []
        if wanted:
            new = self.seen.add([link[1] for _, link, _ in wanted])
            self.admit([item for item, is_new in zip(wanted, new, strict=True) if is_new])
            doubted += [item for item, is_new in zip(wanted, new, strict=True) if not is_new]
            self.seen.describe()
        if refused:
            held = self.seen.may_hold([link[1] for _, link, _ in refused])
            self.skip([item for item, is_held in zip(refused, held, strict=True) if not is_held])
            doubted += [item for item, is_held in zip(refused, held, strict=True) if is_held]
        by_page: dict[int, tuple[Outlinks, list[Link]]] = {}
        for outlinks, link, _ in doubted:
            if self._settings.verify or self._may_be_a_better_route(outlinks, link):
                by_page.setdefault(id(outlinks), (outlinks, []))[1].append(link)
        self.doubt([outlinks._replace(links=Links.of(links)) for outlinks, links in by_page.values()])

    def is_repeat(self, fingerprint: int, depth: int) -> bool:
        """True only if offering a link to this URL, other than by a redirect, would change nothing."""
        return self._recent_pages.get(fingerprint, _NEVER) <= depth * self._has_depth

    def _check_scope(self, outlinks: Outlinks, wanted: list[_Wanted], refused: list[_Refused]) -> None:
        # A redirect may lead back into its own chain, so it is always looked at.
        pages, others = ({}, {}) if outlinks.chain else (self._recent_pages, self._recent_others)
        depth = outlinks.depth * self._has_depth
        if depth >= self._deepest_page and all(map(pages.__contains__, unpack(outlinks.links.fingerprints))):
            return
        self._deepest_page = max(self._deepest_page, depth)
        hold = self.holder(outlinks)
        for link in outlinks.links.each():
            if pages.get(link[1], _NEVER) <= depth or others.get(link[1:], _NEVER) <= outlinks.depth:
                continue
            verdict = self.scope.check(link[0], link[2], outlinks.depth)
            if hold and verdict == Kind.PAGE and hold(link):
                refused.append((outlinks, (*link[:2], Kind.PAGE), WAITING))
                continue
            if verdict in PAGE_KINDS:
                pages[link[1]] = depth
            else:
                others[link[1:]] = outlinks.depth
            if isinstance(verdict, SkipReason):
                refused.append((outlinks, link, verdict))
            else:
                wanted.append((outlinks, link, verdict))

    def _may_be_a_better_route(self, outlinks: Outlinks, link: Link) -> bool:
        """These doubts are kept even with --no-verify."""
        was_an_asset = link[2] == Kind.PAGE and (link[1], Kind.ASSET) in self._recent_others
        return not outlinks.depth or bool(outlinks.chain) or was_an_asset

    def admit(self, wanted: Sequence[_Wanted]) -> None:
        """Append URLs that are known to be new."""
        if not wanted:
            return
        store, rows, places = self._store, [], []
        last = store.urls.last_id()
        for url_id, (outlinks, (url, fingerprint, _), kind) in enumerate(wanted, last + 1):
            request = outlinks.requests.get(fingerprint)
            rows.append((url_id, fingerprint, url, int(kind), outlinks.parent, outlinks.depth, request))
            is_preferred = self._is_preferred(url) if self._preferred else False
            level, priority = order_of(kind, outlinks.parent, outlinks.depth, request, is_preferred)
            places.append(
                (self.host_of(url), level * self._has_depth, priority, url_id, outlinks.chain or None)
            )
        store.urls.append(rows)
        store.queue.push(places)
        store.skips.remove_admitted(after=last)
        for host, level, priority in dict.fromkeys([place[:3] for place in places]):
            self.hosts.grew(host, (level, priority))

    def recover(self, wanted: Sequence[_Wanted], false_positives: int) -> None:
        """Admit doubts that have proved to be new."""
        self.seen.add([link[1] for _, link, _ in wanted])  # A filter that was rebuilt may not report them.
        self.admit(wanted)
        self.seen.describe()
        if not self.seen.has_guessed:
            self._store.meta.false_positives += false_positives

    def holder(self, outlinks: Outlinks) -> Callable[[Link], bool] | None:
        for gate in self.gates:
            if hold := gate.holder(outlinks):
                return hold
        return None

    def admit_held(self, idle_hosts: Iterable[int] | None = None) -> bool:
        """Queue some of the links that wait at the gates. False if there were none."""
        return sum(gate.release(idle_hosts) for gate in self.gates) > 0

    def conclude(self) -> None:
        for gate in self.gates:
            gate.conclude()

    def last_links(self) -> Iterator[None] | None:
        return next(filter(None, (gate.last_links() for gate in self.gates)), None)

    def gate(self, kind: type[Gate]) -> Gate:
        return next(gate for gate in self.gates if isinstance(gate, kind))

    def skip(self, refused: Sequence[_Refused]) -> None:
        skips = []
        for outlinks, (url, fingerprint, kind), reason in refused:
            request = outlinks.requests.get(fingerprint)
            skips.append(
                Skip(fingerprint, url, kind, outlinks.parent, outlinks.depth, *reason, request=request)
            )
            if outlinks.depth == 0 and outlinks.chain and outlinks.parent and kind != Kind.SITEMAP:
                seed = self._store.urls.get(outlinks.parent).url
                self._moved_seeds.warn(f"{seed} redirects to {url}, which is skipped: {reason.detail}")
        self._store.skips.add(skips)

    def doubt(self, offered: Sequence[Outlinks]) -> None:
        for gate in self.gates:
            gate.note_doubts(offered)
        self._store.doubts.add(offered)
        self.doubts += sum(len(outlinks.links.kinds) for outlinks in offered)

    def move_prefix(self, redirect_id: int, target: str) -> None:
        """Under --scope prefix, the scope follows a seed's redirects."""
        if self._settings.scope != "prefix" or self.scope.contains(target):
            return
        hop = self._store.urls.get(redirect_id)
        for _ in range(MAX_HOPS):
            hop = self._store.urls.get(hop.parent) if hop.parent else hop
        if hop.kind == Kind.SEED and (root := scope.moved_root(hop.url, target)):
            self._store.sites.add_roots([root])
            self._store.meta.scope_has_grown = True
            self._recent_others.clear()

    def host_of(self, url: str) -> int:
        return self._store.hosts.id_of(urls.origin(url).host)

    def place(self, url: Url) -> Place:
        """Where the URL belongs in the queue, under this run's settings."""
        level, priority = order_of(url.kind, url.parent, url.depth, url.request, self._is_preferred(url.url))
        return self.host_of(url.url), level * self._has_depth, priority, url.id

    def _is_preferred(self, url: str) -> bool:
        return any(pattern.search(url) for pattern in self._preferred)

    def find(self, url: Url) -> Place | None:
        return self._store.queue.find(self.host_of(url.url), url)

    def dequeue(self, place: Place) -> None:
        self._store.queue.remove([place])
        self.hosts.shrank(place[0])

    def requeue(self, url: Url, chain: bytes = b"") -> None:
        """Put an admitted URL back in the queue, as `url` describes it, in place of its record or skip."""
        store, place = self._store, self.place(url)
        if record := store.records.get(url.id):
            store.records.remove(url.id)
            if record.kind in PAGE_KINDS and record.redirect is None:
                self.hosts.uncount(record.host)
        store.skips.remove([url.fingerprint])
        store.urls.update(url)
        store.queue.push([(*place, chain or None)])
        self.hosts.grew(place[0], place[1:3])
