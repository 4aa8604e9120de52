"""From a link as the site wrote it to one that works from disk."""

from collections.abc import Callable
from functools import lru_cache
from urllib.parse import quote

from ...core import urls
from ...core.model import Kind
from ...parse.resolving import Resolvers, base_url

FileOf = Callable[[int], str | None]
"""By a URL's fingerprint, the file to which it leads."""


class Relinker:
    """For the links in one file."""

    def __init__(
        self,
        resolvers: Resolvers,
        file_of: FileOf,
        file: str,
        url: str,
        encoding: str,
        base: str | None = None,
    ) -> None:
        self._resolvers, self._file_of, self._file = resolvers, file_of, file
        self.url, self._encoding, self._folder = url, encoding, file[: file.rfind("/") + 1]
        self._resolver = resolvers.at(base or url, encoding)
        self._paths: dict[str, str | None] = {}

    def with_base(self, href: str) -> "Relinker":
        base = base_url(self._resolver.base, href)
        return Relinker(self._resolvers, self._file_of, self._file, self.url, self._encoding, base)

    def relink(self, href: str) -> str:
        """It leads to the mirror's file if there is one, and else to the site."""
        target, mark, fragment = href.strip().partition("#")
        if self._resolvers.keeps_routes and urls.route(href):
            if path := self._path(href.strip()):
                return path
            page, is_place, place = href.strip().rpartition("?id=")  # As docsify names a heading.
            if is_place and "#" in page and (path := self._path(page)):
                return f"{path}#{place}"
        if not target and self._resolver.base == self.url:
            return href
        if target not in self._paths:
            self._paths[target] = self._path(target)
        return path + mark + fragment if (path := self._paths[target]) else self.absolute(href)

    def absolute(self, href: str) -> str:
        return href if href.startswith(("http://", "https://")) else self._resolver.url(href) or href

    def _path(self, href: str) -> str | None:
        link = self._resolver.link(href)
        file = self._file_of(link[1]) if link and link[2] != Kind.INVALID else None
        return file and _relative(self._folder, file)


@lru_cache(maxsize=20_000)
def _relative(folder: str, file: str) -> str:
    steps = ""
    while not file.startswith(folder):
        folder, steps = folder[: folder.rfind("/", 0, -1) + 1], f"{steps}../"
    return steps + quote(file[len(folder) :], safe="/=+")
