"""Searching a crawl. Each search also says what it could not look at."""

import sys
from collections.abc import Callable, Sequence

from ...core.errors import UsageError
from ...core.gaps import Code
from ...core.tables import Row
from ...features.search import NO_BODY, Unsearched
from ...features.search.index import Hit, Index, use_index
from ...store.database import Store
from ...store.folder import StateFolder
from ...store.pages import StoredPages, keeps_bodies
from ..verdict import find_gaps

Found = Callable[[Row], None]

_OF_A_STOPPED_CRAWL = (Code.UNFINISHED, Code.NO_ANSWER, Code.NOTHING_READ)


def by_words(
    folders: Sequence[StateFolder], query: str, found: Found, limit: int | None, offset: int = 0
) -> list[str]:
    """Hands over the pages, the best first. Gives the warnings."""

    def hand_over(hit: Hit) -> None:
        found({"url": hit.url, "title": hit.title, "snippet": hit.snippet})

    end = min(offset + (limit or sys.maxsize), sys.maxsize)
    if len(folders) == 1:
        return _ranked(folders[0], query, hand_over, offset, end)
    hits: list[Hit] = []
    warnings = [warning for folder in folders for warning in _ranked(folder, query, hits.append, 0, end)]
    for hit in sorted(hits, key=lambda hit: -hit.score)[offset:end]:
        hand_over(hit)
    return warnings


def _ranked(folder: StateFolder, query: str, found: Callable[[Hit], None], at: int, end: int) -> list[str]:
    def search(index: Index) -> list[str]:
        nonlocal at  # Should the index need to be made again halfway, no page comes twice.
        warnings = _warnings(store, index.unsearched(), index.is_empty())
        for hit in index.search(query, end - at, at):
            found(hit)
            at += 1
        return warnings

    with folder.reading() as store:
        _require_bodies(store)
        return use_index(store, search) + missed(folder, store)


def by_pattern(
    folders: Sequence[StateFolder], kind: str, pattern: str, found: Found, limit: int | None
) -> list[str]:
    """The same, in the order of the crawls. `kind` is Regex or Css."""
    from ...features.search import scanning  # A search by words seldom needs the parsers.

    matcher, warnings = scanning.Matcher(kind, pattern, found, limit), []
    for folder in folders:
        with folder.reading() as store, StoredPages.of(store) as pages:
            _require_bodies(store)
            searched, unsearched = matcher.find(pages)
            warnings += _warnings(store, unsearched, not searched) + missed(folder, store)
    return warnings


def missed(folder: StateFolder, store: Store) -> list[str]:
    """The crawl's gaps, as warnings. While it runs, the remedy for some is only to wait."""
    gaps = find_gaps(store)
    if not folder.is_running():
        return [gap.hint for gap in gaps]
    others = (gap.hint for gap in gaps if gap.code not in _OF_A_STOPPED_CRAWL)
    return ["the crawl is still running, so this covers only the pages that it has so far", *others]


def _require_bodies(store: Store) -> None:
    if not keeps_bodies(store):
        raise UsageError(
            f"the crawl in {store.path.parent} ran with --no-bodies, so its pages were not stored: "
            "run it again with --bodies --replay"
        )


def _warnings(store: Store, unsearched: Sequence[Unsearched], has_searched_none: bool) -> list[str]:
    if has_searched_none and [pages.cause for pages in unsearched] == [NO_BODY]:
        raise UsageError(
            f"the crawl in {store.path.parent} has no stored body of any page, as after --no-bodies or "
            "release 1.1: `crawler resume --replay` fetches them"
        )
    return [pages.warning for pages in unsearched]
