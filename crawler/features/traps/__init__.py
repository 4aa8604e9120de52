"""Noticing where a site has no end, and closing those URL patterns. Start at `sampler.py`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ...core.gaps import Gap
from ...core.settings import Settings
from ...core.settings.flags import Topic
from ...parse.jobs import ExtractorSpec
from ...store.steps import Tables
from ..feature import Feature

if TYPE_CHECKING:
    from ...frontier.admission import Admission
    from ...frontier.seams import LinkGate
    from ...store.database import Store


class TrapsSettings(Settings):
    # fmt: off
    follow_traps: bool = Topic.REACH(False, "Keep following URL patterns that look endless.", judges=True)
    # fmt: on

    @property
    def closes_traps(self) -> bool:
        """A folder has an end, and a script chooses its own requests."""
        return not (self.follow_traps or self.base_url or self.needs.chosen_links)


class TrapsFeature(Feature):
    settings = TrapsSettings

    def tables(self) -> Tables:
        from .tables import PENDING, STEPS, TABLES

        return Tables(TABLES, STEPS, PENDING)

    def gate(self, settings: Settings, store: "Store", admission: "Admission") -> "LinkGate | None":
        from .gate import TrapGate

        return TrapGate(store, TrapsSettings.of(settings), admission)

    def extractor(self, settings: Settings, store: "Store | None") -> ExtractorSpec | None:
        if not TrapsSettings.of(settings).closes_traps:
            return None
        from .signature import title_mark
        from .tables import Sampling

        # Without the titles of earlier runs, each resume would find an endless region new again.
        seen = {title_mark(*page) for page in Sampling(store.db).titles_not_new()} if store else ()
        return ExtractorSpec(f"{__name__}.extractor.Signer", {"seen_titles": list(seen)})

    def gaps(self, store: "Store") -> Iterable[Gap]:
        from .closed import closed_patterns

        return closed_patterns(store)


FEATURE = TrapsFeature()
