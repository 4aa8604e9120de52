"""The user's own code: handlers, which run before a page is completed, and a login. Start at `scraper.py`."""

import logging
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar

from ...core.settings import Settings, readers
from ...core.settings.flags import Life, Topic
from ...core.settings.needs import Needs
from ...store.results import StoredResult
from ...store.steps import Tables
from ..feature import Feature, Pipeline

if TYPE_CHECKING:
    from ...core.protocols import Fetcher, Stage
    from ...store.database import Store

log = logging.getLogger(__name__)


class ScriptsSettings(Settings):
    # fmt: off
    script: str | None = Topic.SCRAPING(
        None, "A Python file whose handle() gets each response, and yields items and requests. Never stored.",
        readers.path, "FILE", life=Life.RUN, of_worker=True)
    # fmt: on

    # A script's functions, from --script or from `scrape`.
    handle: Callable[..., Any] | None = None
    login: Callable[..., Any] | None = None
    on_error: Callable[..., Any] | None = None


TAKEN = StoredResult[bool]("on_error")
"""An `on_error` has taken the request's failure, or a handler has made something of an app shell."""


class ScriptsFeature(Feature):
    settings = ScriptsSettings
    late_flags: ClassVar = {"script": "--script"}

    def needs(self, settings: Settings) -> Needs:
        own = ScriptsSettings.of(settings)
        return Needs(chosen_links=bool(own.handle), items=bool(own.handle), signs_in=bool(own.login))

    def tables(self) -> Tables:
        return Tables(results=[TAKEN])

    def kept(self, settings: Settings) -> dict[str, Any]:
        return {"script": ScriptsSettings.of(settings).handle is not None}

    async def wrap_fetcher(self, settings: Settings, pipeline: Pipeline) -> "Fetcher":
        """This logs in, except in a replay, which may need no request. Raises StateError if that fails."""
        own = ScriptsSettings.of(settings)
        if not (login := own.login):
            return pipeline.fetcher
        if own.script and not own.handle:
            log.info("%s has no function handle(response), so it only logs in.", own.script)
        from .login import LoginFetcher

        fetcher = LoginFetcher(
            login,
            settings,
            pipeline.http,
            pipeline.parsers,
            pipeline.access,
            pipeline.spans_sites,
            pipeline.browse,
        )
        pipeline.cleanup.push_async_callback(fetcher.close)
        if not pipeline.is_replay:
            await fetcher.start()
        return fetcher

    async def stage(self, settings: Settings, pipeline: Pipeline) -> "Stage | None":
        if not (own := ScriptsSettings.of(settings)).handle:
            return None
        from .scraper import Scraper
        from .script import Handlers

        scraper = Scraper(Handlers(own.handle, own.on_error), settings, pipeline.parsers)
        pipeline.cleanup.callback(scraper.close)
        if pipeline.failures:
            await pipeline.cleanup.enter_async_context(pipeline.failures.heard_by(scraper.listen))
        return scraper

    def hints(self, settings: Settings, store: "Store") -> Iterator[str]:
        if ScriptsSettings.of(settings).handle and not store.items.count():
            yield "no handler has yielded an item"


FEATURE = ScriptsFeature()
