"""Which links are broken, and which could not be verified."""

import heapq
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from ..model import Error, Kind
from ..policy import urls
from ..store.anchors import Anchors
from ..store.database import Store
from ..store.graph import Ending, Graph, Source

if TYPE_CHECKING:
    from .places import Places

_BOT_REFUSALS = (401, 403, 429, 503, 999)  # Many sites answer any crawler so, whether or not the page exists.
# Cloudflare puts this in place of a mailto: link. Its script puts the address back, so no reader comes here.
_HIDDEN_EMAIL = "/cdn-cgi/l/email-protection"


class BrokenLink(NamedTuple):
    source: str | None
    """None for a seed."""
    url: str
    status: int | None
    error: str | None
    kind: str
    final_url: str
    """Where its redirects ended."""
    text: str | None = None
    file: str | None = None
    line: int | None = None

    @property
    def problem(self) -> str:
        if self.kind == "anchor":
            return "no such anchor"
        return Ending(self.url, self.status, self.error, Kind.PAGE, self.final_url).problem


class DeadLink(NamedTuple):
    source: Source
    fingerprint: int
    kind: int
    ending: Ending


class LinkCheck:
    def __init__(self, store: Store) -> None:
        self._store, self._accepted = store, store.meta.settings.get("accept", ())
        self.graph = Graph(store)
        self.anchors = Anchors(store, self.graph)
        self._texts = lru_cache(1)(self.graph.texts)

    def broken(self, with_places: bool = False) -> Iterator[BrokenLink]:
        """A row for each page and each broken link that it holds, in crawl order."""
        yield from (_broken(None, ending) for ending in self.failed_seeds())
        dead = ((it.source, it.fingerprint, None, _broken(it.source.url, it.ending)) for it in self.dead())
        anchors = (
            (
                page,
                it.fingerprint,
                it.fragment,
                BrokenLink(page.url, it.url, it.status, None, "anchor", it.final_url),
            )
            for page, it in self.anchors.missing()
        )
        places = self._places if with_places else None
        for page, fingerprint, fragment, link in heapq.merge(dead, anchors, key=lambda row: row[0].sequence):
            file, line = places.of(page.url, fingerprint, fragment) if places else (None, None)
            yield BrokenLink(*link[:6], self.text(page, fingerprint, fragment), file, line)

    def failed_seeds(self) -> Iterator[Ending]:
        return filter(self._is_broken, self.graph.failed_seeds())

    def dead(self) -> Iterator[DeadLink]:
        """Each link to a URL that fails."""
        dead = (fingerprint for fingerprint, ending in self.graph.failures() if self._is_broken(ending))
        failure = lru_cache(10_000)(self.graph.failure)
        for source, links in self.graph.pages_linking_to(dead):
            for fingerprint, kind in links.items():
                if ending := failure(fingerprint):
                    yield DeadLink(source, fingerprint, kind, ending)

    def failure(self, fingerprint: int) -> Ending | None:
        """What is wrong with a URL, if it is known to be broken."""
        ending = self.graph.failure(fingerprint)
        return ending if ending and self._is_broken(ending) else None

    def text(self, source: Source, fingerprint: int, fragment: str | None = None) -> str | None:
        texts = self._texts(source.id)
        return texts.get(f"{fingerprint}#{fragment or ''}") or texts.get(str(fingerprint))

    def unverified(self) -> int:
        """How many URLs could not be checked, because their site turns crawlers away."""
        endings = (it for _, it in self.graph.failures() if it.url == it.final_url)
        return sum(self._is_refused(it) and not self._is_accepted(it) for it in endings)

    @cached_property
    def _places(self) -> "Places | None":
        if not (built_site := self._store.meta.built_site):
            return None
        from .places import Places  # The parser is slow to load.

        return Places(built_site[0], built_site[1], self._store.meta.settings.get("strip_param", ()))

    def _is_broken(self, ending: Ending) -> bool:
        return not (self._is_accepted(ending) or self._is_refused(ending))

    def _is_accepted(self, ending: Ending) -> bool:
        return ending.status in self._accepted and ending.error is None

    def _is_refused(self, ending: Ending) -> bool:
        if ending.status not in _BOT_REFUSALS:
            return ending.error == Error.ROBOTS_UNREACHABLE or ending.url.endswith(_HIDDEN_EMAIL)
        is_elsewhere = self._store.sites.get(urls.origin(ending.final_url).site) is None
        return ending.kind == Kind.CHECK or (ending.kind == Kind.ASSET and is_elsewhere)


def _broken(source: str | None, ending: Ending) -> BrokenLink:
    kind = "http" if ending.error in (None, Error.REDIRECT_LOOP) else "network"
    return BrokenLink(source, ending.url, ending.status, ending.error, kind, ending.final_url)
