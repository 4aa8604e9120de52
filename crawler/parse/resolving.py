"""From hrefs to links. A site repeats its hrefs on every page, so each is resolved and hashed once."""

import random
import sys
from collections.abc import Iterable, Sequence

from ..core import parameters, urls
from ..core.model import Kind, Link
from . import sessions

CACHE_BYTES = 32 << 20
_ENTRY_BYTES = 200  # What a link or a cache costs to keep, apart from its text.
_REMEMBERED_SESSIONS = 10_000
_ROOTED = ("/", "http://", "https://")
_BLANK = "".join(map(chr, range(0x21)))


def base_url(url: str, href: str) -> str:
    """What a <base> or an xml:base makes of the base so far. One that is not a web URL changes nothing."""
    try:
        return urls.resolve(url, href) or url
    except ValueError:
        return url


def _is_mistaken(href: str) -> bool:
    """Of an href whose scheme is not the web's. mailto: and the schemes of apps are meant."""
    from difflib import get_close_matches

    scheme, _, rest = href.strip(_BLANK).lower().partition(":")
    is_local = scheme == "file" or (len(scheme) == 1 and rest.startswith(("/", "\\")))
    is_typo = 2 < len(scheme) < 8 and bool(get_close_matches(scheme, ("http", "https"), cutoff=0.75))
    return is_local or is_typo or sorted(scheme) in (sorted("http"), sorted("https"))


class _Cache(dict[str, Link]):
    __slots__ = ("nbytes",)
    nbytes: int


class Resolvers:
    """The caches: one for each origin, of rooted hrefs, and one for each folder, of the rest."""

    def __init__(
        self,
        max_bytes: int = CACHE_BYTES,
        strip_params: Sequence[str] = (),
        is_strict: bool = False,
        keeps_routes: bool = False,
    ) -> None:
        self.is_strict = is_strict
        """Whether a link to a local file, or with a mistyped scheme, is invalid. Otherwise it is no link."""
        self.keeps_routes = keeps_routes
        self.strip = parameters.stripper(strip_params)
        self.sessions: set[str] = set()
        """Each `name=value` that has proved to be a session id."""
        self._caches: dict[str, _Cache] = {}
        self._max_bytes = max_bytes
        self._nbytes = 0

    def at(self, base: str, encoding: str = "utf-8") -> "Resolver":
        if self._nbytes > self._max_bytes:
            self._evict()
        return Resolver(self, base, encoding)

    def cache(self, scope: str) -> _Cache:
        if (cache := self._caches.get(scope)) is None:
            cache = self._caches[scope] = _Cache()
            cache.nbytes = 2 * _ENTRY_BYTES + len(scope)
            self._nbytes += cache.nbytes
        return cache

    def keep(self, cache: _Cache, href: str, link: Link) -> None:
        # A page's caches may have been evicted while one of its inline frames was read.
        if cache.nbytes and self._nbytes <= self._max_bytes:
            cache[href] = link
            size = _ENTRY_BYTES + sys.getsizeof(href) + len(link[0])
            cache.nbytes += size
            self._nbytes += size

    def _evict(self) -> None:
        """At random. Hosts take turns, so dropping the oldest or all would drop each just before its use."""
        scopes = list(self._caches)
        while self._nbytes > self._max_bytes * 7 // 8:
            at = random.randrange(len(scopes))
            cache = self._caches.pop(scopes[at])
            self._nbytes, cache.nbytes = self._nbytes - cache.nbytes, 0
            scopes[at] = scopes[-1]
            scopes.pop()


class Resolver:
    """Resolves the hrefs of one response."""

    def __init__(self, shared: Resolvers, base: str, encoding: str) -> None:
        self._shared, self.base, self._encoding = shared, base, encoding
        self._has_ambiguous_id = False
        self._rooted = shared.cache(base[: base.find("/", 8)])
        self._relative = shared.cache(urls.document(base).partition("?")[0].rpartition("/")[0] + "/")

    def links(self, hrefs: Iterable[str], kind: Kind, skip_bare: bool = True) -> dict[int, Link]:
        """The distinct links by fingerprint, each in the first spelling met."""
        found: dict[int, Link] = {}
        rooted, relative = self._rooted.get, self._relative.get
        if self._shared.keeps_routes and kind in (Kind.PAGE, Kind.NOFOLLOW):
            distinct = dict.fromkeys(
                [href if "#/" in href or "#!" in href else href.partition("#")[0] for href in hrefs]
            )
        else:
            distinct = dict.fromkeys([href.partition("#")[0] if "#" in href else href for href in hrefs])
        if skip_bare:
            distinct.pop("", None)
        for href in distinct:
            if link := rooted(href) or relative(href) or self._resolve(href):
                found.setdefault(link[1], link)
        if self._has_ambiguous_id and self._learn_session(found.values()):
            return self.links(distinct, kind, skip_bare)
        if kind == Kind.PAGE:
            return found
        return {fp: (url, fp, kind if was == Kind.PAGE else was) for url, fp, was in found.values()}

    def link(self, href: str) -> Link | None:
        return self._rooted.get(href) or self._relative.get(href) or self._resolve(href)

    def url(self, href: str) -> str | None:
        """The absolute form of an href, fragment and all, if it leads to the web."""
        href, mark, fragment = href.strip(_BLANK).partition("#")
        link = self.link(href)
        if not link or link[2] == Kind.INVALID:
            return None
        # --strip-param is about what is fetched, and leaves the URLs in a page's content as they are.
        url = urls.resolve(self.base, href, self._encoding) if self._shared.strip and "?" in href else None
        return f"{urls.document(url or link[0])}#{fragment}" if mark else url or link[0]

    def _learn_session(self, links: Iterable[Link]) -> bool:
        known = self._shared.sessions
        session = sessions.session_among(self.base, [url for url, _, kind in links if kind != Kind.INVALID])
        if session is None or session in known:
            return False
        if len(known) >= _REMEMBERED_SESSIONS:
            known.clear()
        known.add(session)
        return True

    def _resolve(self, href: str) -> Link | None:
        try:
            url = urls.resolve(self.base, href, self._encoding)
        except ValueError:
            return urls.invalid_link(href)
        if url is None:
            return urls.invalid_link(href) if self._shared.is_strict and _is_mistaken(href) else None
        url = self._shared.strip(url) if self._shared.strip else url
        if self._shared.keeps_routes:  # A bare fragment stays on the page, whose route is in the base.
            url += urls.route(href.strip(_BLANK) or self.base)
        link = urls.link(url, Kind.PAGE)
        if "?" in url and (match := sessions.AMBIGUOUS.search(url)):
            if match[0] in self._shared.sessions:  # It is still requested with the id.
                return link[0], urls.fingerprint(sessions.without(url, match[0])), Kind.PAGE
            self._has_ambiguous_id = True
            return link
        # An href is not cached if its URL depends on the page's encoding, or on the base's last segment.
        if href.isascii() or "?" not in href:
            if href.startswith(_ROOTED):
                self._shared.keep(self._rooted, href, link)
            elif ":" not in href and href.lstrip(_BLANK)[:1] not in ("", "?", "#"):
                self._shared.keep(self._relative, href, link)
        return link
