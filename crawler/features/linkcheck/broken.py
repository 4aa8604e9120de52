"""Which links are broken, and which could not be verified."""

import heapq
import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from ...core import urls
from ...core.model import Error, Kind
from ...store.database import Store
from ...store.graph import Ending, Graph, Source
from . import survey
from .anchors import Anchors, Missing
from .files import Files
from .soft_404 import Soft404s

if TYPE_CHECKING:
    from .lines import LineFinder

SOFT_404, OUTSIDE_BASE_URL = "soft_404", "outside_base_url"
"""The errors of links that are broken though no request has failed."""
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
        self._store, self._settings = store, store.meta.settings
        self.graph, self.files = Graph(store), Files(store)
        self.soft_404s = Soft404s(store, self.graph)
        self.anchors = Anchors(store, self.graph, self.files)
        self._excluded = [re.compile(pattern) for pattern in self._settings.get("exclude", ())]
        self._texts = lru_cache(1)(self.graph.texts)

    def broken(self, with_places: bool = False) -> Iterator[BrokenLink]:
        """A row for each page and each broken link that it holds, in crawl order."""
        yield from map(_broken, self.failed_seeds())
        dead = ((link.source, link.fingerprint, None, _broken(link.ending)) for link in self.dead())
        anchors = (
            (page, link.fingerprint, link.fragment, _no_anchor(link)) for page, link in self.missing_anchors()
        )
        lines = self.lines if with_places else None
        for page, fingerprint, fragment, link in heapq.merge(dead, anchors, key=lambda row: row[0].sequence):
            text = self.text(page, fingerprint, fragment)
            for file, line, own in lines.find(page.url, fingerprint, fragment) if lines else [(None,) * 3]:
                yield BrokenLink(page.url, *link[1:6], own or text, file, line)

    def failed_seeds(self) -> Iterator[Ending]:
        """A seed that has moved must answer at its new address, whichever site that is on."""
        for ending in self._judged.failed_seeds():
            has_moved = ending.final_url != ending.url
            if not self._is_accepted(ending) and (has_moved or not self._is_refused(ending)):
                yield ending

    def dead(self) -> Iterator[DeadLink]:
        """Each link to a URL that fails."""
        dead = (fingerprint for fingerprint, ending in self._judged.failures() if self._is_broken(ending))
        failure = lru_cache(10_000)(self.graph.failure)
        for source, links in self.graph.pages_linking_to(dead):
            for fingerprint, kind in links.items() if self._is_a_page(source) else ():
                if ending := failure(fingerprint):
                    yield DeadLink(source, fingerprint, kind, ending)

    def missing_anchors(self) -> Iterator[tuple[Source, Missing]]:
        """Each link to an anchor that its page lacks, unless the link is broken anyway."""
        for source, link in self.anchors.missing():
            if self._is_a_page(source) and not (
                self._is_soft_404(link.fingerprint) or self.is_excluded(link.url)
            ):
                yield source, link

    def failure(self, fingerprint: int) -> Ending | None:
        """What is wrong with a URL, if it is known to be broken."""
        ending = self.ending(fingerprint)
        return ending if ending and self._is_broken(ending) else None

    def ending(self, fingerprint: int) -> Ending | None:
        """How a URL fails, even if that is accepted or proves nothing."""
        return self._judged.failure(fingerprint)

    def is_excluded(self, url: str) -> bool:
        return any(pattern.search(url) for pattern in self._excluded)

    def _is_a_page(self, source: Source) -> bool:
        """Not a file's second address, nor a soft 404, whose relative links would all be broken too."""
        return not (source.url in self.files.aliases or self._is_soft_404(urls.fingerprint(source.url)))

    def _is_soft_404(self, fingerprint: int) -> bool:
        return bool((ending := self.failure(fingerprint)) and ending.error == SOFT_404)

    def text(self, source: Source, fingerprint: int, fragment: str | None = None) -> str | None:
        texts = self._texts(source.id)
        return texts.get(f"{fingerprint}#{fragment or ''}") or texts.get(str(fingerprint))

    def unverified(self) -> int:
        """How many URLs could not be checked, because their site turns crawlers away."""
        broken = {seed.final_url for seed in self.failed_seeds()}
        ends = (
            end for _, end in self._judged.failures() if end.url == end.final_url and end.url not in broken
        )
        return sum(self._is_refused(end) and not self._is_accepted(end) for end in ends)

    @cached_property
    def _judged(self) -> Graph:
        """The graph, once it knows the URLs that are broken though no request has failed."""
        if "soft-404" not in self._settings.get("skip_rule", ()):
            self.graph.add_failures((*row, SOFT_404) for row in self.soft_404s.find())
        self.graph.add_failures(
            (fingerprint, url, None, OUTSIDE_BASE_URL)
            for fingerprint, url in (survey.urls_outside(self._store) if self._store.meta.built_site else ())
            if self.files.has_lost_base_path(url) and not self.is_excluded(url)
        )
        return self.graph

    @cached_property
    def lines(self) -> "LineFinder | None":
        if not (built_site := self._store.meta.built_site):
            return None
        from .lines import LineFinder  # The parser is slow to load.

        return LineFinder(
            built_site[0], built_site[1], self._settings.get("strip_param", ()), self.files.is_markdown
        )

    def _is_broken(self, ending: Ending) -> bool:
        return not (self._is_accepted(ending) or self._is_refused(ending))

    def _is_accepted(self, ending: Ending) -> bool:
        return ending.status in self._settings.get("accept", ()) and ending.error is None

    def _is_refused(self, ending: Ending) -> bool:
        if ending.status not in _BOT_REFUSALS:
            return ending.error == Error.ROBOTS_UNREACHABLE or ending.url.endswith(_HIDDEN_EMAIL)
        is_elsewhere = self._store.sites.get(urls.origin(ending.final_url).site) is None
        return ending.kind == Kind.CHECK or (ending.kind == Kind.ASSET and is_elsewhere)


def _broken(ending: Ending) -> BrokenLink:
    kind = "http" if ending.error in (None, Error.REDIRECT_LOOP, SOFT_404, OUTSIDE_BASE_URL) else "network"
    return BrokenLink(None, ending.url, ending.status, ending.error, kind, ending.final_url)


def _no_anchor(link: Missing) -> BrokenLink:
    return BrokenLink(None, link.url, link.status, None, "anchor", link.final_url)
