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
    left = store.counts("skip").get(Reason.NOFOLLOW, 0)
    if left and settings.needs.items and not store.items.count():
        yield f"the items may be on the {count(left, 'URL')} marked nofollow: --ignore-robots follows them"
    elif left > 1 and store.counts("record").get("page") == 1:
        yield f"the page marks its {count(left, 'link')} nofollow: --ignore-robots follows them"
    yield from (hint for feature in FEATURES for hint in feature.hints(settings, store))
