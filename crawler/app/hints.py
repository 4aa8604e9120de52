"""The usual causes of a crawl that gives less than its user hoped for, each with the next step."""

from collections.abc import Iterator

from ..core.messages import count
from ..core.model import Reason
from ..core.settings import Settings
from ..features.registry import FEATURES
from ..store import queries
from ..store.database import Store


def hints(store: Store, settings: Settings) -> Iterator[str]:
    if queries.has_read_a_page(store):
        yield from _about_links(store, settings)
        yield from _about_nofollow(store, settings)
        yield from (hint for feature in FEATURES for hint in feature.hints(settings, store))


def _about_nofollow(store: Store, settings: Settings) -> Iterator[str]:
    if (
        settings.needs.items
        and not store.items.count()
        and (left := store.counts("skip").get(Reason.NOFOLLOW))
    ):
        yield f"the items may be on the {count(left, 'URL')} marked nofollow: --ignore-robots follows them"


def _about_links(store: Store, settings: Settings) -> Iterator[str]:
    statuses = {status for status in store.counts("status") if not 300 <= status < 400}
    expects_links = (
        settings.links and settings.depth != 0 and not (settings.needs.items or "part" in store.meta.settings)
    )
    if statuses != {200} or not expects_links or not queries.has_no_links(store):
        return
    if store.counts("mark").get("truncated"):
        yield "no link was found before the body was cut: see --max-bytes and --timeout"
    elif settings.needs.routes:
        yield "no page has a link: try --sitemaps, or --render always with --wait-for if links come late"
    elif not store.counts("scripts"):  # An app shell is a gap, with a warning of its own.
        yield "no page has a link: try --sitemaps, or --render auto if JavaScript makes them"
