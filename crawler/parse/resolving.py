"""From hrefs to links. A site repeats its hrefs on every page, so each is resolved and hashed once."""

from collections import defaultdict
from collections.abc import Iterable

from ..model import Kind, Link
from ..policy import urls

_CACHED_HREFS = 100_000
_CACHED_LENGTH = 300
_ROOTED = ("/", "http://", "https://")
_BLANK = "".join(map(chr, range(0x21)))


class Resolvers:
    """The caches: one for each origin, of rooted hrefs, and one for each folder, of the rest."""

    def __init__(self) -> None:
        self.caches: defaultdict[str, dict[str, Link]] = defaultdict(dict)
        self.size = 0

    def at(self, base: str, encoding: str = "utf-8") -> "Resolver":
        self.size += 2
        if self.size > _CACHED_HREFS:
            self.caches.clear()
            self.size = 0
        return Resolver(self, base, encoding)


class Resolver:
    """Resolves the hrefs of one document."""

    def __init__(self, shared: Resolvers, base: str, encoding: str) -> None:
        self._shared, self._base, self._encoding = shared, base, encoding
        self._rooted = shared.caches[urls.origin(base).url]
        self._relative = shared.caches[base.partition("?")[0].rpartition("/")[0] + "/"]

    def links(self, hrefs: Iterable[str], kind: Kind, skip_bare: bool = True) -> dict[int, Link]:
        """The distinct links by fingerprint, each in the first spelling met."""
        found: dict[int, Link] = {}
        rooted, relative = self._rooted.get, self._relative.get
        distinct = dict.fromkeys([href.partition("#")[0] if "#" in href else href for href in hrefs])
        if skip_bare:
            distinct.pop("", None)
        for href in distinct:
            if link := rooted(href) or relative(href) or self._resolve(href):
                found.setdefault(link[1], link)
        if kind == Kind.PAGE:
            return found
        return {fp: (url, fp, kind if was == Kind.PAGE else was) for url, fp, was in found.values()}

    def link(self, href: str) -> Link | None:
        return self._rooted.get(href) or self._relative.get(href) or self._resolve(href)

    def url(self, href: str) -> str | None:
        """The absolute form of an href, fragment and all, if it leads to the web."""
        href, mark, fragment = href.strip(_BLANK).partition("#")
        link = self.link(href)
        return link[0] + mark + fragment if link and link[2] != Kind.INVALID else None

    def _resolve(self, href: str) -> Link | None:
        try:
            url = urls.resolve(self._base, href, self._encoding)
        except ValueError:
            return urls.invalid_link(href)
        if url is None:
            return None
        link = urls.link(url, Kind.PAGE)
        # Left out: what depends on the page's encoding, or on more of the base than its folder.
        if href.isascii() and len(url) + len(href) < 2 * _CACHED_LENGTH:
            if href.startswith(_ROOTED):
                self._rooted[href] = link
            elif ":" not in href and href.lstrip(_BLANK)[:1] not in ("", "?"):
                self._relative[href] = link
            self._shared.size += 1
        return link
