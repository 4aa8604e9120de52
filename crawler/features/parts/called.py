"""A part that has a caller, which decides when it runs and how many pages it may take."""

from collections.abc import Mapping
from typing import Any

from ...frontier.admission import Admission
from ...store.database import Store
from . import PartsSettings
from .membership import first_status
from .part import Part


class CalledPart(Part):
    def __init__(self, settings: PartsSettings, stored: Mapping[str, Any], crawl_id: str) -> None:
        assert settings.exchange
        super().__init__(settings.exchange, settings, first_status(settings, stored, crawl_id), found=())

    def join(self, store: Store, admission: Admission, has_work: bool) -> bool:
        settings = self._settings
        if settings.exchange and settings.order and settings.order.has_page_limit:
            settings.exchange.share(admission.hosts.limits, self.wake)
        return super().join(store, admission, has_work=True)

    async def leave(self) -> None:
        """Its store is told of its share of --max-pages, since a crawl at its limit has ended."""
        await super().leave()
        limits = self._admission.hosts.limits
        if self._is_over and limits.is_reached and not self._store.has_run_its_course():
            with self._store.transaction():
                self._store.meta.settings |= {"max_pages": limits.pages}
