"""Sketching each page's main text, by which the store finds near-duplicates."""

from typing import TYPE_CHECKING

from ...core.settings import Settings
from ...parse.jobs import ExtractorSpec
from ..feature import Feature

if TYPE_CHECKING:
    from ...store.database import Store


class DuplicatesFeature(Feature):
    def extractor(self, settings: Settings, store: "Store | None") -> ExtractorSpec | None:
        return ExtractorSpec(f"{__name__}.extractor.Sketcher") if settings.needs.near_duplicates else None


FEATURE = DuplicatesFeature()
