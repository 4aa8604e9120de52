"""Finding near-duplicates, by a MinHash sketch of each page's main text."""

from typing import TYPE_CHECKING

from ...core.settings import Settings
from ...parse.jobs import ExtractorSpec
from ...store.steps import Tables
from ..feature import Feature
from .sketches import TABLES

if TYPE_CHECKING:
    from ...store.database import Store


class DuplicatesFeature(Feature):
    def tables(self) -> Tables:
        return TABLES

    def extractor(self, settings: Settings, store: "Store | None") -> ExtractorSpec | None:
        return ExtractorSpec(f"{__name__}.extractor.Sketcher") if settings.needs.near_duplicates else None


FEATURE = DuplicatesFeature()
