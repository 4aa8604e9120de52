"""The usual causes of a crawl that gives less than its user hoped for, each with the next step."""

from collections.abc import Iterator

from ..core.messages import count
from ..core.model import Reason
from ..core.settings import Settings
from ..features.registry import FEATURES
from ..store import queries
from ..store.database import Store


def hints(store: Store, settings: Settings) -> Iterator[str]:
    if not queries.has_read_a_page(store):
        return
    if store.counts("mark").get("truncated") and queries.lacks_links(store, settings):
        yield "no link was found before the body was cut: see --max-bytes and --timeout"
    is_empty = settings.needs.items and not store.items.count()
    if is_empty and (left := store.counts("skip").get(Reason.NOFOLLOW)):
        yield f"the items may be on the {count(left, 'URL')} marked nofollow: --ignore-robots follows them"
    yield from (hint for feature in FEATURES for hint in feature.hints(settings, store))
