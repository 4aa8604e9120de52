"""Searching a crawl. Each search also says what it could not look at."""

import sys
from collections.abc import Callable, Sequence

from ...core.errors import UsageError
from ...core.tables import Row
from ...features.search import NO_BODY, Unsearched
from ...features.search.index import Index, use_index
from ...store.database import Store
from ...store.folder import StateFolder
from ...store.pages import StoredPages, keeps_bodies
from ..verdict import find_gaps

Found = Callable[[Row], None]


def by_words(folder: StateFolder, query: str, found: Found, limit: int | None, offset: int = 0) -> list[str]:
    """Hands over the pages, the best first. Gives the warnings."""
    given = 0

    def search(index: Index) -> list[str]:
        nonlocal given  # Should the index need to be made again halfway, no page comes twice.
        warnings = _warnings(store, index.unsearched(), index.is_empty())
        for hit in index.search(query, min(limit or sys.maxsize, sys.maxsize) - given, offset + given):
            found(hit._asdict())
            given += 1
        return warnings

    with folder.reading() as store:
        _require_bodies(store)
        return use_index(store, search) + _gaps(store)


def by_pattern(folder: StateFolder, kind: str, pattern: str, found: Found, limit: int | None) -> list[str]:
    """The same, in the order of the crawl. `kind` is Regex or Css."""
    from ...features.search import scanning  # A search by words seldom needs the parsers.

    extractor = scanning.checked(kind, pattern)
    with folder.reading() as store, StoredPages.of(store) as pages:
        _require_bodies(store)
        searched, unsearched = scanning.find(pages, extractor, found, limit)
        return _warnings(store, unsearched, not searched) + _gaps(store)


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


def _gaps(store: Store) -> list[str]:
    return [gap.hint for gap in find_gaps(store)]
