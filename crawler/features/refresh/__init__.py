"""Using the previous crawl: to ask only for changes, and to keep a site that is behind a wall."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ...core.gaps import Gap
from ...core.settings import Settings, readers
from ...core.settings.flags import Topic
from ..feature import Crawl, Feature

if TYPE_CHECKING:
    from ...store.database import Store


class RefreshSettings(Settings):
    # fmt: off
    recheck_after: float | None = Topic.CHECKS(
        None, "Reuse another site's good answer from the previous crawl, for a time such as 24h.",
        readers.positive_seconds, "T")
    # fmt: on


class RefreshFeature(Feature):
    settings = RefreshSettings

    async def open(self, settings: Settings, crawl: Crawl) -> None:
        is_conditional = crawl.store.meta.is_refresh and not settings.needs.whole_bodies
        own = RefreshSettings.of(settings)
        if not ((is_conditional or own.recheck_after) and crawl.folder.previous.exists()):
            return
        from .previous import PreviousCrawl

        store = crawl.cleanup.enter_context(crawl.folder.previous.reading())
        previous = PreviousCrawl(store, own, crawl.kept, crawl.admission.scope)
        if is_conditional:
            crawl.seams.validator = previous
        if own.recheck_after:
            crawl.seams.cached = previous.cached

    def gaps(self, store: "Store") -> Iterable[Gap]:
        return (Gap(*stored) for stored in store.meta.walls)


FEATURE = RefreshFeature()
