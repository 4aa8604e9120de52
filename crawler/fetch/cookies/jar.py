"""The cookies of one process.

Invariants:
- A secret cookie goes only where secrets may go, or back to the origin that set it.
- A public cookie never replaces, deletes or evicts a secret one.
- A login cookie is never evicted or left out of a header, and nor is the site's renewal of it.
- A page's script never sets, replaces or deletes an HttpOnly cookie.
- A feed carries only public cookies.
"""

import math
import time
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import count
from typing import Any

from ...core import urls
from .cookie import Cookie, Key, domains_of, parse, path_of

MAX_PER_DOMAIN = 180
MAX_BYTES = 16 << 20
MAX_HEADER_BYTES = 8000  # Apache and nginx refuse a line of 8 KB.
_OVERHEAD = 800  # What Python spends on a cookie besides its text, if it is alone in its domain.


class Rank(IntEnum):
    PUBLIC = 0
    SECRET = 1  # Set in answer to a request that carried secrets.
    LOGIN = 2  # The user's own.


@dataclass(slots=True)
class _Entry:
    cookie: Cookie
    rank: Rank
    source: str | None
    """The origin that set it."""
    created: int
    used: int

    @property
    def size(self) -> int:
        return _OVERHEAD + len(self.cookie.pair) + len(self.cookie.path) + len(self.cookie.domain)


class _Store:
    """The cookies of one rank by domain, with the least recently used domain first."""

    def __init__(self) -> None:
        self.domains: OrderedDict[str, dict[Key, _Entry]] = OrderedDict()
        self.feeds: list[Feed] = []
        self._size = 0

    def get(self, cookie: Cookie) -> _Entry | None:
        return self.domains.get(cookie.domain, {}).get(cookie.key)

    def put(self, entry: _Entry) -> None:
        cookie, old = entry.cookie, self.get(entry.cookie)
        self.domains.setdefault(cookie.domain, {})[cookie.key] = entry
        self.domains.move_to_end(cookie.domain)
        self._size += entry.size - (old.size if old else 0)
        if old is None or old.cookie != cookie:
            for feed in self.feeds:
                feed.changes[cookie.key] = cookie

    def remove(self, cookie: Cookie) -> None:
        if entry := self.get(cookie):
            self._size -= entry.size
            del self.domains[cookie.domain][cookie.key]
            if not self.domains[cookie.domain]:
                del self.domains[cookie.domain]
            for feed in self.feeds:
                feed.changes[cookie.key] = cookie._replace(value="", expires=-math.inf)

    def evict(self, domain: str, max_bytes: int, now: float) -> None:
        """Make up for a cookie that was put in this domain."""
        if len(entries := self.domains[domain].values()) > MAX_PER_DOMAIN:
            self.remove(min(entries, key=lambda entry: (entry.cookie.expires > now, entry.used)).cookie)
        while self._size > max_bytes:
            for entry in list(next(iter(self.domains.values())).values()):
                self.remove(entry.cookie)


class Feed:
    """Keeps a jar's public cookies in step with a copy elsewhere. A deleted cookie is an expired one."""

    def __init__(self, jar: "Jar", public: _Store) -> None:
        self._jar, self._public = jar, public
        entries = (entry for domain in public.domains.values() for entry in domain.values())
        self.changes = {entry.cookie.key: entry.cookie for entry in entries}
        public.feeds.append(self)

    def take(self) -> list[Cookie]:
        """What the copy lacks."""
        changes, self.changes = self.changes, {}
        return list(changes.values())

    def apply(self, rows: Iterable[Sequence[Any]]) -> None:
        """Take in the copy's own cookies, each given as its fields. They are not fed back."""
        for cookie in map(Cookie._make, rows):
            self._jar.add(cookie, Rank.PUBLIC)
            self.changes.pop(cookie.key, None)

    def close(self) -> None:
        self._public.feeds.remove(self)


class Jar:
    """`max_bytes` bounds the public cookies, and the secret ones apart from them."""

    def __init__(self, login: Iterable[Cookie] = (), max_bytes: int = MAX_BYTES) -> None:
        self._stores = [_Store() for _ in Rank]
        self._max_bytes = max_bytes
        self._clock = count()
        self._given: set[str] = set()
        self._is_empty = True
        self._from_file: set[Key] = set()
        for cookie in login:
            self.add(cookie, Rank.LOGIN)
            self._from_file.add(cookie.key)

    def log_out(self) -> None:
        """Drop the cookies that a script's login was given."""
        store = self._stores[Rank.LOGIN]
        for entry in [entry for domain in store.domains.values() for entry in domain.values()]:
            if entry.cookie.key not in self._from_file:
                store.remove(entry.cookie)

    def has_given(self, host: str) -> bool:
        """Whether there is a login cookie for any host of this one's registrable domain."""
        return urls.domain(host) in self._given

    def feed(self) -> Feed:
        return Feed(self, self._stores[Rank.PUBLIC])

    def receive(self, url: str, headers: Iterable[str], rank: Rank, by_script: bool = False) -> None:
        """Take the Set-Cookie headers of the answer from `url`, or what a script there has set."""
        for header in headers:
            cookie = parse(header, url, now := time.time())
            if cookie and not (by_script and self._is_http_only(cookie, now)):
                self.add(cookie, rank, urls.origin(url).url)

    def _is_http_only(self, cookie: Cookie, now: float) -> bool:
        held = (entry.cookie for store in self._stores if (entry := store.get(cookie)))
        return cookie.http_only or any(old.http_only and old.expires > now for old in held)

    def add(self, cookie: Cookie, rank: Rank, source: str | None = None) -> None:
        """One that has expired deletes its namesake. `source` is the origin that set it."""
        if rank is Rank.SECRET and self._stores[Rank.LOGIN].get(cookie):
            rank = Rank.LOGIN
        store, tick, now = self._stores[rank], next(self._clock), time.time()
        old = store.get(cookie)
        if cookie.expires <= now:
            for lower in self._stores[: rank + 1]:
                lower.remove(cookie)
            if rank is not Rank.LOGIN:  # An expired login cookie stays, to pass its rank on to the next.
                return
        store.put(_Entry(cookie, rank, source, old.created if old else tick, tick))
        self._is_empty = False
        if rank is Rank.LOGIN:
            self._given.add(urls.domain(cookie.domain))
        else:
            store.evict(cookie.domain, self._max_bytes, now)

    def header(self, url: str, secrets: bool, typed: Sequence[str] = ()) -> str:
        """The Cookie header for a request, or "". `secrets` says whether secrets may go there.

        `typed` are the pairs of the user's own Cookie header. A secret cookie takes the place of the
        pair with its name, as when the site renews a session, and a public cookie gives way to it.
        """
        entries = [] if self._is_empty else self._fitting(url, secrets)
        if not entries:
            return "; ".join(typed)
        if typed:
            renewed = {entry.cookie.name for entry in entries if entry.rank is not Rank.PUBLIC}
            typed = [pair for pair in typed if pair.partition("=")[0] not in renewed]
            names = {pair.partition("=")[0] for pair in typed}
            entries = [entry for entry in entries if entry.cookie.name not in names]
        entries = _within(entries, MAX_HEADER_BYTES - len("; ".join(typed)))
        entries.sort(key=lambda entry: (-len(entry.cookie.path), entry.created))
        tick = next(self._clock)
        for entry in entries:
            entry.used = tick
        return "; ".join([*typed, *(entry.cookie.pair for entry in entries)])

    def for_scripts(self, url: str, secrets: bool) -> list[Cookie]:
        """Those that the scripts of a page may read."""
        return [entry.cookie for entry in self._fitting(url, secrets) if not entry.cookie.http_only]

    def _fitting(self, url: str, secrets: bool) -> list[_Entry]:
        origin, path, now = urls.origin(url), path_of(url), time.time()
        matching: dict[Key, _Entry] = {}
        for store in self._stores:  # Of two with one key, the higher rank comes later, and stays.
            for domain in filter(store.domains.__contains__, domains_of(origin.host)):
                store.domains.move_to_end(domain)
                for key, entry in store.domains[domain].items():
                    is_allowed = secrets or entry.rank is Rank.PUBLIC or entry.source == origin.url
                    if is_allowed and entry.cookie.expires > now and entry.cookie.fits(origin, path):
                        matching[key] = entry
        return list(matching.values())


def _within(entries: list[_Entry], room: int) -> list[_Entry]:
    """Those that fit in a header: higher ranks first, and then shorter cookies, to keep the most."""
    kept = []
    for entry in sorted(entries, key=lambda entry: (-entry.rank, len(entry.cookie.pair))):
        size = len(entry.cookie.pair) + len("; ")
        if size <= room or entry.rank is Rank.LOGIN:
            kept.append(entry)
            room -= size
    return kept
