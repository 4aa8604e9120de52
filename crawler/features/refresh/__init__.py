"""Using the previous crawl: to keep a site that is behind a wall."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ...core.gaps import Gap
from ..feature import Feature

if TYPE_CHECKING:
    from ...store.database import Store


class RefreshFeature(Feature):
    def carry_over(self, old: "Store", new: "Store") -> None:
        for name in ("is_refresh", "awaits_walls", "walls", "stand_ins", "is_all_walled"):
            setattr(new.meta, name, getattr(old.meta, name))

    def gaps(self, store: "Store") -> Iterable[Gap]:
        return (Gap(*stored) for stored in store.meta.walls)


FEATURE = RefreshFeature()
