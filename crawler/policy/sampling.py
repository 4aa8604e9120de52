"""Which links of a page that is not new could go on for ever, and how long their patterns are sampled."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import NamedTuple

from . import patterns, urls
from .dates import dates_in
from .patterns import Series, Step

PATIENCE, DATED_PATIENCE, NESTED_PATIENCE = 25, 60, 60
"""The samples in a row that must find nothing before a pattern is closed."""
MISSES_ON_A_PATH = 50
"""Once a path's queries have missed this often, its other combinations of parameters get only a few tries."""
NESTED = "**"
"""The end of the name of a pattern of paths that keep nesting."""
ALIASES = "/* (redirects)"
"""The end of the name of a folder whose URLs are sampled in case they only stand for queries."""
LARGEST_ROUND = 1000

_PATIENCE_FOR_A_FIND, _PATIENCE_FOR_A_GAP, _MOST_PATIENCE = 4, 5, 1000
_LARGEST_ROUND_OF_MISSES = 10


def patience(url: str) -> int:
    return DATED_PATIENCE if dates_in(patterns.decoded_target(url)) else PATIENCE


def patience_a_miss(url: str) -> int:
    """What a new page earns for each miss before it. Where real ids are rare, long gaps are to be expected.

    Filters earn nothing, since their rare finds are products that other filters show too. Nor do dates, which
    are followed as a series.
    """
    return 0 if patterns.is_combination(url) or patience(url) == DATED_PATIENCE else _PATIENCE_FOR_A_GAP


def short_patience(pattern: str) -> int:
    """For a combination of parameters, on a path where others have missed MISSES_ON_A_PATH times."""
    return 3 if pattern.count("&") == 1 and not pattern.endswith("*") else 1


def misses_left(patience: int, misses: int, finds: int) -> int:
    """A pattern that has given much is given longer."""
    earned = max(patience, PATIENCE) + _PATIENCE_FOR_A_FIND * finds
    return (min(earned, _MOST_PATIENCE) if finds else patience) - misses


def round_size(left: int, misses: int, streak: int) -> int:
    """How many samples to take at once. It starts small, and doubles while none of them misses."""
    cautious = min(left, max(misses, 1), _LARGEST_ROUND_OF_MISSES)
    return max(cautious, min(streak, LARGEST_ROUND)) if left > 0 else 0


class Suspect(NamedTuple):
    """A link that could be one of endlessly many."""

    pattern: str
    patience: int
    steps: Sequence[Step] = ()
    variation: str | None = None
    """If it recombines its page's own parameters: the pattern of all the links that do so in that way."""


class Referrer:
    """A page that is not new. `own` is its URL, and then the one that redirected to it, if any."""

    def __init__(
        self,
        own: Sequence[str],
        links: Sequence[str],
        pattern: str | None,
        parent: Callable[[], tuple[str, Collection[int]]],
    ) -> None:
        """`pattern` is the one that it is a sample of. `parent` gives that page's URL and links."""
        self._url, self._links, self._pattern, self._parent = own[0], links, pattern, parent
        self._positions = {series: at for url in own for series, at in patterns.positions(url).items()}
        if (dated := patterns.date_of(self._url, links)) and not dated.month:  # Its year is no counter.
            self._positions = {
                it: at for it, at in self._positions.items() if (it.unit, at) != ("number", dated.year)
            }
        self._bases = _bases(self._url)

    def suspect(self, url: str) -> Suspect | None:
        """None for a link that is always fetched."""
        steps, tries = self._steps(url), patience(url)
        if steps or tries == DATED_PATIENCE or patterns.parameters(url):
            return Suspect(patterns.pattern(url), tries, steps, self._variation(url))
        if url.count("/") > self._url.count("/") and (patterns.repeats_a_segment(url) or self._recurs):
            return Suspect(self._nesting, NESTED_PATIENCE)
        if self._pattern and "?" in self._url and self._folders[folder := url.rpartition("/")[0]] > PATIENCE:
            return Suspect(patterns.pattern(folder + "/").removesuffix("/") + ALIASES, PATIENCE)
        return None

    @cached_property
    def _folders(self) -> Counter[str]:
        return Counter(url.rpartition("/")[0] for url in self._links if "?" not in url)

    def reach(self, step: Step) -> int:
        """A pager links to several pages ahead, and the nearest of them shows what one page is."""
        return patterns.reach(step.series, min(self._shortest.get(step.series, step.length), step.length))

    def _steps(self, url: str) -> list[Step]:
        return patterns.steps(self._positions, patterns.positions(url)) if self._positions else []

    @cached_property
    def _shortest(self) -> dict[Series, int]:
        steps = (step for url in self._links if url for step in self._steps(url))
        return {step.series: step.length for step in sorted(steps, key=lambda it: -it.length)}

    def _variation(self, url: str) -> str | None:
        """A sample's links that add the same parameter share a pattern. Those that add none share its own."""
        path, names = url.partition("?")[0], patterns.parameters(url)
        if self._pattern is None or len(names) < 2 or path != self._url.partition("?")[0]:
            return None
        added = [name for name in names if name not in patterns.parameters(self._url)]
        return f"{patterns.pattern(path)}?{added[0]}&*" if added else self._pattern

    @cached_property
    def _nesting(self) -> str:
        """The pattern of all the paths below the folder where the nesting starts."""
        if self._pattern and self._pattern.endswith(NESTED):
            return self._pattern
        above = patterns.folder(self._parent()[0])
        root = above if self._url.startswith(above) else self._bases[0]
        return urls.origin(root).site + urls.target(root) + NESTED

    @cached_property
    def _recurs(self) -> bool:
        """Whether it offers the same names below itself as its parent does, as relative links do."""
        above, its_links = self._parent()
        deeper = [url for url in self._links if url.count("/") > self._url.count("/") and "?" not in url]
        for base, outer in zip(self._bases, _bases(above), strict=True):
            tails = [url[len(base) :] for url in deeper if url.startswith(base)]
            again = sum(urls.fingerprint(outer + tail) in its_links for tail in tails)
            if len(outer) < len(base) and again and 2 * again >= len(tails):
                return True
        return False


def _bases(url: str) -> tuple[str, str]:
    """The page as a folder, and the folder that its relative links start from."""
    return patterns.folder(url), url.partition("?")[0].rpartition("/")[0] + "/"


def branch(pattern: str, url: str) -> str:
    """The URL's first folder below where the nesting starts, such as one version of a manual."""
    below = (urls.origin(url).site + urls.target(url)).removeprefix(pattern.removesuffix(NESTED))
    return pattern + below.partition("/")[0]


def is_overview(page: str, link: str) -> bool:
    """A month's page links to one of its days."""
    above, below = (dates_in(patterns.decoded_target(url)) for url in (page, link))
    return bool(above and below and above[0].month and not above[0].day and below[0].day)
