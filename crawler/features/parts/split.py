"""Which part of a split crawl owns a URL."""

import mmh3

from ...core import urls
from ...core.model import Reason, SkipReason

_CACHED, _CACHED_LENGTH = 50_000, 300


class Split:
    """One part's view. Parts are numbered from 1."""

    def __init__(self, part: str) -> None:
        self.own, self.count = map(int, part.split("/"))
        self._owners: dict[str, int] = {}

    def owner(self, url: str) -> int:
        """By the hash of its registrable domain. This is part of the store's format."""
        start = url[: url.find("/", 8)]
        if owner := self._owners.get(start):
            return owner
        domain = urls.domain(urls.without_www(urls.origin(url).host))
        owner = mmh3.hash(domain, signed=False) % self.count + 1
        if len(self._owners) >= _CACHED:
            self._owners.clear()
        if len(start) < _CACHED_LENGTH:
            self._owners[start] = owner
        return owner

    def refusal(self, url: str) -> SkipReason | None:
        if (owner := self.owner(url)) == self.own:
            return None
        return SkipReason(Reason.PART, f"its host belongs to part {owner}/{self.count}")
