"""From links to the queue. Every call here belongs inside a transaction.

Invariants:
- Each link ends as queued, skipped or a doubt, or was one of those already.
- A link that is refused on sight stays out of the filter, since another route may admit it.
- A URL is never both admitted and skipped on sight. A refused link that the filter may hold is a doubt.
"""

from collections.abc import Iterable, Sequence

from ..messages import Warnings
from ..model import Found, Kind, Link, Links, Reason, Refusal, unpack
from ..policy import urls
from ..policy.scope import Scope
from ..settings import Settings
from ..store.database import Store
from ..store.hosts import Place
from ..store.skips import Skip
from ..store.urls import Url
from .hosts import rank_of
from .seen import Seen

MAX_HOPS = 20
_RECENT = 200_000
_NESTED_TOO_DEEP = Refusal(Reason.TRAP, f"sitemap indexes are nested more than {MAX_HOPS} deep")

_Wanted = tuple[Found, Link, Kind]
_Refused = tuple[Found, Link, Refusal]


class Admission:
    def __init__(self, store: Store, settings: Settings, seen: Seen) -> None:
        self._store, self._settings, self.seen = store, settings, seen
        self.scope = Scope(settings, store.sites.is_root, lambda site: store.sites.get(site) is not None)
        self.doubts = store.doubts.count()
        self._recent: set[int] = set()
        self._recently_refused: dict[tuple[int, int], int] = {}
        self._moved_seeds = Warnings("seeds that redirect to a skipped URL")

    def offer(self, founds: Iterable[Found]) -> None:
        wanted: list[_Wanted] = []
        refused: list[_Refused] = []
        if len(self._recent) + len(self._recently_refused) > _RECENT:
            self._recent.clear()
            self._recently_refused.clear()
        for found in founds:
            self._judge(found, wanted, refused)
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
        self._doubt(doubted)

    def _judge(self, found: Found, wanted: list[_Wanted], refused: list[_Refused]) -> None:
        # A redirect may be a shorter way to a URL that is already queued, or a way back to one.
        recent = set() if found.chain else self._recent
        if recent.issuperset(unpack(found.links.fingerprints)):
            return
        for link in found.links.each():
            if link[1] in recent or self._recently_refused.get(link[1:], found.depth + 1) <= found.depth:
                continue
            verdict = self.judge(found, link)
            if isinstance(verdict, Refusal):
                self._recently_refused[link[1:]] = found.depth
                refused.append((found, link, verdict))
            else:
                recent.add(link[1])
                wanted.append((found, link, verdict))

    def judge(self, found: Found, link: Link) -> Kind | Refusal:
        if len(found.chain) > 8 * MAX_HOPS:
            return _NESTED_TOO_DEEP
        return self.scope.judge(link[0], link[2], found.depth)

    def admit(self, wanted: Sequence[_Wanted]) -> None:
        """Append URLs that are known to be new."""
        if not wanted:
            return
        store, rows, places = self._store, [], []
        last = store.urls.last_id()
        for url_id, (found, (url, fingerprint, _), kind) in enumerate(wanted, last + 1):
            rows.append((url_id, fingerprint, url, int(kind), found.parent, found.depth))
            host = store.hosts.id_of(urls.origin(url).host)
            places.append((host, rank_of(kind, found.depth), url_id, found.chain or None))
        store.urls.append(rows)
        store.queue.push(places)
        store.skips.remove_admitted(after=last)

    def recover(self, wanted: Sequence[_Wanted], false_positives: int) -> None:
        """Admit doubts that have proved to be new."""
        self.seen.add([link[1] for _, link, _ in wanted])  # A filter that was rebuilt may not report them.
        self.admit(wanted)
        self.seen.describe()
        if not self.seen.has_guessed:
            self._store.meta.set(false_positives=self._store.meta.get("false_positives", 0) + false_positives)

    def skip(self, refused: Sequence[_Refused]) -> None:
        skips = []
        for found, (url, fingerprint, kind), refusal in refused:
            skips.append(Skip(fingerprint, url, kind, found.parent, found.depth, *refusal))
            if found.depth == 0 and found.parent is not None and kind != Kind.SITEMAP:
                seed = self._store.urls.get(found.parent).url
                self._moved_seeds.warn(f"{seed} redirects to {url}, which is skipped: {refusal.detail}")
        self._store.skips.add(skips)

    def _doubt(self, doubted: Sequence[_Wanted | _Refused]) -> None:
        by_page: dict[int, tuple[Found, list[Link]]] = {}
        for found, link, _ in doubted:
            if self._settings.verify or found.depth == 0:  # A seed is never left to chance.
                by_page.setdefault(id(found), (found, []))[1].append(link)
                self.doubts += 1
        self._store.doubts.add([found._replace(links=Links.of(links)) for found, links in by_page.values()])

    def place(self, url: Url) -> Place:
        return self._store.hosts.id_of(urls.origin(url.url).host), rank_of(url.kind, url.depth), url.id

    def requeue(self, url: Url, chain: bytes = b"") -> None:
        """Put an admitted URL back in the queue, as `url` describes it, in place of its record or skip."""
        self._store.records.remove(url.id)
        self._store.skips.remove([url.fingerprint])
        self._store.urls.update(url)
        self._store.queue.push([(*self.place(url), chain or None)])
