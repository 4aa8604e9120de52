"""Which links are broken, and which could not be verified."""

import heapq
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from ..model import Error, Kind
from ..policy import urls
from ..store import audit
from ..store.database import Store
from ..store.graph import Ending, Graph, Source

_BOT_REFUSALS = (401, 403, 429, 999)  # Many sites answer any crawler so, whether or not the page exists.


class BrokenLink(NamedTuple):
    source: str | None
    """None for a seed."""
    url: str
    status: int | None
    error: str | None
    kind: str
    final_url: str
    """Where its redirects ended."""

    @property
    def problem(self) -> str:
        problem = "no such anchor" if self.kind == "anchor" else self.error or str(self.status)
        return (
            problem
            if self.kind == "anchor" or self.final_url == self.url
            else f"{problem} at {self.final_url}"
        )


class LinkCheck:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.graph = Graph(store)

    def broken(self) -> Iterator[BrokenLink]:
        """A row for each page and each broken link that it holds, in crawl order."""
        for ending in self.graph.failed_seeds():
            if not self._is_unverified(ending):
                yield _broken(None, ending)
        dead = ((source, _broken(source.url, ending)) for source, _, ending in self.dead())
        for _, link in heapq.merge(dead, self._missing_anchors(), key=lambda pair: pair[0]):
            yield link

    def most_linked(self, limit: int, sources: int) -> audit.Ranking:
        """The broken URLs that most pages link to, each with the first few of those pages."""
        links = ((it.url, it.problem, it.source or "the seeds") for it in self.broken())
        return audit.most_linked(self._store, links, limit, sources)

    def unverified(self) -> int:
        """How many URLs could not be checked, because their site refuses crawlers."""
        return sum(self._is_unverified(it) and it.url == it.final_url for _, it in self.graph.failures())

    def _is_unverified(self, ending: Ending) -> bool:
        if ending.status not in _BOT_REFUSALS:
            return ending.error == Error.ROBOTS_UNREACHABLE
        is_elsewhere = self._store.sites.get(urls.origin(ending.final_url).site) is None
        return ending.kind == Kind.CHECK or (ending.kind == Kind.ASSET and is_elsewhere)

    def failure(self, fingerprint: int) -> Ending | None:
        """What is wrong with a URL, if it is known to be broken."""
        ending = self.graph.failure(fingerprint)
        return None if ending is None or self._is_unverified(ending) else ending

    def dead(self) -> Iterator[tuple[Source, int, Ending]]:
        """Each link to a URL that fails: its page, its Kind and how it ends."""
        dead = (it for it, ending in self.graph.failures() if not self._is_unverified(ending))
        failure = lru_cache(10_000)(self.graph.failure)  # A miss costs one lookup by key, at any size.
        for source, links in self.graph.pages_linking_to(dead):
            for fingerprint, kind in links.items():
                if ending := failure(fingerprint):
                    yield source, kind, ending

    def _missing_anchors(self) -> Iterator[tuple[Source, BrokenLink]]:
        for source, it in self.graph.missing_anchors():
            yield source, BrokenLink(source.url, it.url, it.status, None, "anchor", it.final_url)


def _broken(source: str | None, ending: Ending) -> BrokenLink:
    kind = "http" if ending.error in (None, Error.REDIRECT_LOOP) else "network"
    return BrokenLink(source, ending.url, ending.status, ending.error, kind, ending.final_url)
