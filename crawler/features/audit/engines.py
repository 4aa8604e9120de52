"""What search engines make of a site's robots.txt, robots tags and hreflang codes, whatever we obey."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache

from ...core import robots, urls
from ...core.robots import SEARCH_ENGINES, Robots
from ...store.database import Store
from ..linkcheck import survey

_HREFLANG = re.compile(r"(?P<language>[a-z]{2,3})(-(?P<script>[a-z]{4}))?(-(?P<region>[a-z]{2}|\d{3}))?")
_NOT_COUNTRIES = ("eu", "ez", "un")  # ISO 3166 only reserves these, and search engines ignore them.


class RobotsFiles:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._rules = lru_cache(1000)(self._read)

    def is_known(self, url: str) -> bool:
        return bool(self._rules(urls.origin(url).url))

    def why_disallowed(self, url: str) -> str | None:
        rules, target = self._rules(urls.origin(url).url), urls.target(urls.document(url))
        engines = [engine for engine in rules if rules[engine].forbids(target)]
        return f"is disallowed by robots.txt{_for(engines)}" if engines else None

    def origins(self, is_own: Callable[[str], bool]) -> list[str]:
        """Those of the crawled sites whose robots.txt was read."""
        rows = self._store.db.execute("SELECT origin FROM robots ORDER BY origin DESC")  # https comes first.
        return [origin for (origin,) in rows if is_own(f"{origin}/")]

    def named_sitemaps(self, origin: str) -> Sequence[str]:
        return next((rules.sitemaps for rules in self._rules(origin).values()), ())

    def sitemaps(self, is_own: Callable[[str], bool]) -> Iterator[tuple[str, str]]:
        """Each that such a robots.txt names, and the URL of that."""
        for origin in self.origins(is_own):
            for href in dict.fromkeys(self.named_sitemaps(origin)):
                with suppress(ValueError):
                    if url := urls.resolve(origin, href):
                        yield url, f"{origin}/robots.txt"

    def _read(self, origin: str) -> dict[str, Robots]:
        stored = self._store.sites.robots(origin)
        return {engine: robots.parse(stored[1], engine) for engine in SEARCH_ENGINES} if stored else {}


def failed_guesses(store: Store) -> Iterator[int]:
    """The status of each /sitemap.xml that is not there, and that neither robots.txt nor a page has named."""
    files = RobotsFiles(store)
    for url, status in survey.missing_sitemaps(store):
        if not any(href.endswith(urls.target(url)) for href in files.named_sitemaps(urls.origin(url).url)):
            yield status


def why_noindex(tags: Sequence[str]) -> str | None:
    """`tags` has the values of X-Robots-Tag headers and robots meta tags."""
    engines = [engine for engine in SEARCH_ENGINES if "noindex" in robots.directives(tags, engine)]
    return f"is marked noindex{_for(engines)}" if engines else None


def _for(engines: Sequence[str]) -> str:
    return "" if len(engines) == len(SEARCH_ENGINES) else f" for {', '.join(map(str.title, engines))}"


def hreflang_problem(code: str) -> str | None:
    """What is wrong with an hreflang: a language, and then perhaps a script and a region."""
    if (written := code.strip().lower()) == "x-default":
        return None
    if not (match := _HREFLANG.fullmatch(written)):
        return f"{code} is not a language code"
    for part, subtag in match.groupdict().items():
        if subtag and (part, subtag) not in _subtags():
            return f"{code} names no real {part}"
    return None


@cache
def _subtags() -> set[tuple[str, str]]:
    """From IANA's registry. `langcodes.tag_is_valid` would pass UK and eng, as aliases."""
    from langcodes.registry_parser import parse_registry

    known = {
        (entry["Type"], entry["Subtag"].lower())
        for entry in parse_registry()  # type: ignore[no-untyped-call]
        if "Subtag" in entry and entry["Description"] != ["Private use"]
    }
    return known - {("region", code) for code in _NOT_COUNTRIES}
