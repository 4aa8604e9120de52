"""Fields and items from CSS selectors, with no code."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from ...core.errors import UsageError
from ...core.settings import Settings, readers
from ...core.settings.flags import Topic
from ...core.settings.needs import Needs
from ...parse.jobs import ExtractorSpec
from ...store.results import ColumnResult
from ...store.steps import Tables
from ..feature import Feature

if TYPE_CHECKING:
    from ...store.database import Store


class ExtractSettings(Settings):
    # fmt: off
    extract: tuple[str, ...] = Topic.SCRAPING(
        (), "Keep the text or an attribute of each match, as the field NAME.", readers.extraction,
        "NAME=CSS[@ATTR]")
    each: str | None = Topic.SCRAPING(
        None, "Make an item of each match, with the --extract fields found in it.", readers.text, "CSS")
    # fmt: on


FIELDS = ColumnResult[dict[str, list[str]]]("fields", table="extras")


class ExtractFeature(Feature):
    settings = ExtractSettings
    late_flags: ClassVar = {"fields": "this --extract", "each": "this --each"}

    def needs(self, settings: Settings) -> Needs:
        return Needs(items=ExtractSettings.of(settings).each is not None)

    def check(self, settings: Settings, given: Mapping[str, Any]) -> None:
        own = ExtractSettings.of(settings)
        if own.each and settings.needs.chosen_links:
            raise UsageError(
                "--each cannot be used with a script, whose handlers make the items (--each none drops it)"
            )
        if own.each and not own.extract:
            raise UsageError("--each needs the fields of an item: --extract NAME=CSS")
        if own.extract:
            from .extractor import Fields

            Fields(own.extract, own.each).check()

    def tables(self) -> Tables:
        return Tables(results=[FIELDS])

    def kept(self, settings: Settings) -> dict[str, Any]:
        own = ExtractSettings.of(settings)
        return {"fields": list(own.extract), "each": own.each and [own.each, *own.extract]}

    def extractor(self, settings: Settings, store: "Store | None") -> ExtractorSpec | None:
        own = ExtractSettings.of(settings)
        options = {"extractions": own.extract, "each": own.each}
        return ExtractorSpec(f"{__name__}.extractor.Fields", options) if own.extract else None

    def hints(self, settings: Settings, store: "Store") -> Iterator[str]:
        from ...store import queries

        own = ExtractSettings.of(settings)
        if own.each and not store.items.count():
            yield f"--each {own.each} matched nothing on any page"
        for extraction in own.extract:
            name = extraction.partition("=")[0].strip()
            if not (store.items.has_field(name) if own.each else queries.has_field(store, name)):
                yield f"--extract {extraction} matched nothing on any page"


FEATURE = ExtractFeature()
