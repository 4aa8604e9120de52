"""Each page's last good version, and what has changed since an export was taken. Start at `current.py`."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from ...core.errors import UsageError
from ...core.settings import Settings, readers
from ...core.settings.flags import Topic
from ...parse.jobs import ExtractorSpec
from ...store.results import StoredResult
from ...store.steps import Tables
from ..feature import Crawl, Feature

if TYPE_CHECKING:
    from ...store.database import Store


class ChangesSettings(Settings):
    # fmt: off
    item_key: str | None = Topic.SCRAPING(
        None, "The field that identifies an item, for `export changes`.", readers.text, "FIELD")
    # fmt: on


STUB_TARGET = StoredResult[str]("stub_target", is_text=True)
"""A static host moves a page by leaving a refresh stub in its place. See `parse/stubs.py`."""


class ChangesFeature(Feature):
    settings = ChangesSettings

    def check(self, settings: Settings, given: Mapping[str, Any]) -> None:
        if given.get("item_key") and not settings.needs.items:
            raise UsageError("--item-key needs items: add --script FILE, or --each CSS and --extract")

    def tables(self) -> Tables:
        return Tables(results=[STUB_TARGET])

    async def open(self, settings: Settings, crawl: Crawl) -> None:
        if crawl.store.meta.is_refresh:
            from .earlier import Earlier

            with Earlier.of(crawl.folder, crawl.store) as earlier:
                crawl.seams.was_bad = earlier.was_kept()

    def extractor(self, settings: Settings, store: "Store | None") -> ExtractorSpec | None:
        return ExtractorSpec("crawler.parse.stubs.StubFinder") if settings.needs.plain_text else None

    def hints(self, settings: Settings, store: "Store") -> Iterator[str]:
        if (field := ChangesSettings.of(settings).item_key) and settings.needs.items:
            from .items import KeyedItems

            if problem := KeyedItems(store, field).problem:
                yield problem


FEATURE = ChangesFeature()
