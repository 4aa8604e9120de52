"""Setting up what the engine takes each lease through, for a crawl and for a worker alike."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from ..core.access import Access
from ..core.settings import Settings
from ..features.feature import Pipeline
from ..features.registry import FEATURES
from ..fetch.fetcher import HttpFetcher
from ..fetch.originals import Originals
from ..frontier.failures import Failures
from ..frontier.side_requests import Slots
from ..parse.jobs import ExtractorSpec
from ..parse.pool import ParserPool
from ..store.database import Store


def extractors(settings: Settings, store: Store | None = None) -> list[ExtractorSpec]:
    return list(filter(None, (feature.extractor(settings, store) for feature in FEATURES)))


@asynccontextmanager
async def open_pipeline(
    settings: Settings,
    http: HttpFetcher,
    slots: Slots,
    access: Access,
    is_own_site: bool,
    store: Store | None = None,
    has_stages: bool = True,
    spans_sites: bool = False,
    failures: Failures | None = None,
) -> AsyncIterator[Pipeline]:
    """This logs in, if there is a `login`. Raises StateError if that fails."""
    parsers = ParserPool(settings, extractors(settings, store), compresses=settings.bodies and has_stages)
    async with parsers, AsyncExitStack() as cleanup:
        pipeline = Pipeline(http, http, parsers, slots, access, is_own_site, cleanup, spans_sites, failures)
        pipeline.store = store
        pipeline.is_replay = store is not None and store.meta.is_replaying
        if settings.bodies and has_stages:
            pipeline.stages.append(Originals(settings, http.credentials))
        for feature in FEATURES:
            pipeline.fetcher = await feature.wrap_fetcher(settings, pipeline)
        for feature in FEATURES if has_stages else ():
            if stage := await feature.stage(settings, pipeline):
                pipeline.stages.append(stage)
        yield pipeline
