"""Running a page's scripts in a browser that has no network of its own. Start at `renderer.py`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

from ...core.errors import UsageError
from ...core.results import Result
from ...core.settings import Settings, readers
from ...core.settings.flags import Life, Topic
from ...core.settings.needs import Needs
from ...parse.jobs import ExtractorSpec
from ...store.results import RecordResult
from ...store.schema import ADD_TO_TALLY
from ...store.steps import Tables
from ..feature import Feature, Pipeline

if TYPE_CHECKING:
    from ...core.protocols import Fetcher, Stage
    from ...store.database import Store

RENDERED = RecordResult[bool]("rendered")
IS_SHELL = RecordResult[bool]("is_shell")
"""It is an app shell: it has little text, and is plainly waiting for its scripts to fill it."""
SCRIPTS = Result[int]("scripts")
"""The same for pages that load the same scripts. Only when rendering, or for a page that may be a shell."""
HAS_LITTLE_TEXT = Result[bool]("has_little_text")
"""Known only for a page with `SCRIPTS`."""
WORDS = Result[str]("words")

_TRIGGERS = f"""
CREATE TRIGGER scripted AFTER INSERT ON records WHEN new.rendered OR new.is_shell BEGIN
    INSERT INTO tallies VALUES ('scripts', iif(new.rendered, 'rendered', 'shell'), 1, 0) {ADD_TO_TALLY};
END;
CREATE TRIGGER unscripted AFTER DELETE ON records WHEN old.rendered OR old.is_shell BEGIN
    INSERT INTO tallies VALUES ('scripts', iif(old.rendered, 'rendered', 'shell'), -1, 0) {ADD_TO_TALLY};
END;
"""


class RenderSettings(Settings):
    # fmt: off
    render: str = Topic.JAVASCRIPT(
        "never", "Run pages' scripts in a browser; auto does so only where that changes the page.",
        readers.choice("never", "auto", "always"), "never|auto|always")
    browser: str | None = Topic.JAVASCRIPT(
        None, "Chromium, Chrome or Edge. Never stored. [default: the one that is installed]", readers.path,
        "PATH", life=Life.RUN, of_worker=True)
    sandbox: bool = Topic.JAVASCRIPT(
        True, "Render even where the browser's sandbox cannot start. Only for sites that you trust. "
        "Never stored.", life=Life.RUN, of_worker=True)
    tabs: int = Topic.JAVASCRIPT(
        4, "Pages that are rendered at once.", readers.whole(1, 256), "N", of_worker=True)
    wait_for: str | None = Topic.JAVASCRIPT(
        None, "Wait until a rendered page has a match for this.", readers.text, "CSS")
    scroll: int = Topic.JAVASCRIPT(
        5, "Times to scroll to the end of a rendered page, while it grows.", readers.whole(0, 10_000), "N")
    # fmt: on

    @property
    def renders(self) -> bool:
        return self.render != "never"

    @property
    def may_render(self) -> bool:
        """A handler's request may ask for it."""
        return self.renders or self.needs.chosen_links


class RenderFeature(Feature):
    settings = RenderSettings
    late_flags: ClassVar = {"render": "--render"}

    def needs(self, settings: Settings) -> Needs:
        renders = RenderSettings.of(settings).renders
        return Needs(routes=renders, kept_bodies=renders)

    def check(self, settings: Settings, given: Mapping[str, Any]) -> None:
        own = RenderSettings.of(settings)
        if given.get("wait_for") and not own.may_render:
            raise UsageError("--wait-for is about rendered pages: give --render auto or --render always too")
        if own.wait_for:
            from ...parse.selectors import check_selector

            check_selector("--wait-for", own.wait_for)
        if own.renders or own.browser:
            from . import program

            program.find(own.browser)
            program.remove_abandoned_profiles()

    def tables(self) -> Tables:
        return Tables(_TRIGGERS, results=[RENDERED, IS_SHELL], totals={"rendered": "scripts"})

    def kept(self, settings: Settings) -> dict[str, Any]:
        own = RenderSettings.of(settings)
        return {"render": own.renders and [own.render, own.wait_for, own.scroll]}

    def extractor(self, settings: Settings, store: "Store | None") -> ExtractorSpec | None:
        """Even a crawl that renders nothing must know an app shell when it meets one."""
        return ExtractorSpec(
            f"{__name__}.shells.ShellFinder", {"renders": RenderSettings.of(settings).renders}
        )

    async def wrap_fetcher(self, settings: Settings, pipeline: Pipeline) -> "Fetcher":
        if not (RenderSettings.of(settings).may_render and settings.needs.whole_bodies):
            return pipeline.fetcher
        from .once import FetchingOnce

        return FetchingOnce(settings, pipeline.fetcher)

    async def stage(self, settings: Settings, pipeline: Pipeline) -> "Stage | None":
        if not (own := RenderSettings.of(settings)).may_render:
            return None
        from .renderer import Renderer

        own = replace(own, chosen={**own.chosen, "sandbox": own.sandbox and not pipeline.is_own_site})
        renderer = Renderer(
            own, pipeline.slots, pipeline.fetcher, pipeline.http.credentials, pipeline.parsers.parse
        )
        await renderer.open(pipeline.cleanup, pipeline.is_replay)
        return renderer

    def hints(self, settings: Settings, store: "Store") -> Iterator[str]:
        from ...store import queries

        if not queries.lacks_links(store, settings) or store.counts("mark").get("truncated"):
            return
        if RenderSettings.of(settings).renders:
            yield "no page has a link: try --sitemaps, or --render always with --wait-for if links come late"
        elif not store.counts("scripts"):  # An app shell is a gap, with a warning of its own.
            yield "no page has a link: try --sitemaps, or --render auto if JavaScript makes them"


FEATURE = RenderFeature()
