"""A warning about URLs that look endless, where the evidence is too weak to skip any of them."""

import shlex
from collections import Counter

from ..messages import Warnings
from ..model import Request
from ..policy import dates, patterns
from ..policy.novelty import hashed
from ..settings import Settings
from ..store.database import Store

_REMEMBERED = 1000


class Suspicions:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._learned, self._enough = store.sampling, settings.tuning.suspicious_pages
        self._counts: Counter[str] = Counter()
        self._warned: set[str] = set()
        self._warnings = Warnings("patterns that look endless")

    def find(self, request: Request, wording: int | None, url_id: int) -> None:
        url = request.url
        if request.depth >= self._enough and patterns.positions(url):
            self._warn(url, f"a chain of links has led {request.depth:,} pages deep")
        elif wording is not None and ("?" in url or dates.dates_in(patterns.decoded_target(url))):
            self._count(url, wording, url_id, "differ only in their figures, which may be a clock")
        elif wording is not None and patterns.repeats_a_segment(url):
            self._count(url, wording, url_id, "differ only in their figures, or in quoting their own path")

    def unsampled_copy(self, request: Request, wording: int, url_id: int) -> None:
        if request.depth > 2 and "?" not in request.url:
            self._count(request.url, wording, url_id, "say the same, but their URLs show no series")

    def _count(self, url: str, wording: int, url_id: int, evidence: str) -> None:
        exclusion = patterns.exclusion(url)
        if self._learned.any_unseen([wording ^ hashed(exclusion)], url_id):
            return
        self._counts[exclusion] += 1
        if self._counts[exclusion] == self._enough:
            self._warn(url, f"{self._enough:,} pages {evidence}")
        if len(self._counts) > _REMEMBERED:
            self._counts = Counter(dict(self._counts.most_common(_REMEMBERED // 2)))

    def _warn(self, url: str, evidence: str) -> None:
        pattern, exclusion = names = patterns.pattern(url), patterns.exclusion(url)
        if self._warned.isdisjoint(names) and len(self._warned) < _REMEMBERED:
            self._warned.update(names)
            self._warnings.warn(
                f"{pattern} may be endless: {evidence}. "
                f"It is still followed, and --exclude {shlex.quote(exclusion)} would end it"
            )
