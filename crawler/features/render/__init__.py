"""Running a page's scripts in a browser that has no network of its own. Start at `renderer.py`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from ...core import results
from ...core.errors import UsageError
from ...core.gaps import Code, Gap, such_as
from ...core.messages import count
from ...core.results import Result
from ...core.settings import Settings, readers
from ...core.settings.flags import Life, Topic
from ...core.settings.needs import Needs
from ...parse.jobs import ExtractorSpec
from ...store.results import RecordResult, StoredResult
from ...store.schema import ADD_TO_TALLY
from ...store.steps import Tables
from ..feature import Feature, Pipeline, Replacing

if TYPE_CHECKING:
    from ...core.protocols import Fetcher, Stage
    from ...store.database import Store
    from ...store.folder import StateFolder

RENDERED = RecordResult[bool]("rendered")
IS_SHELL = RecordResult[bool](results.IS_SHELL.name)
HAS_LITTLE_TEXT = Result[bool]("has_little_text")
"""Known only for a page with scripts."""
HAS_CLICK = StoredResult[bool]("has_click")
"""It has a match for --click."""
SAMPLING = StoredResult[list[Any]]("sampling")
"""Under --render auto: the page's family and group, and what it showed as a sample. See `auto.py`."""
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
    click: str | None = Topic.JAVASCRIPT(
        None, "Render each page, and click this until it is gone or brings nothing new.", readers.text, "CSS")
    max_clicks: int = Topic.JAVASCRIPT(
        100, "Times that one repeated click is made.", readers.whole(1, 100_000), "N")
    screenshots: bool = Topic.JAVASCRIPT(False, "Render each page with its images, and keep a picture of it.")
    # fmt: on

    @property
    def renders(self) -> bool:
        return self.render != "never" or bool(self.click) or self.screenshots

    @property
    def loads_images(self) -> bool:
        return self.screenshots or self.needs.whole_bodies

    @property
    def may_render(self) -> bool:
        """A handler's request may ask for it."""
        return self.renders or self.needs.chosen_links


class RenderFeature(Feature):
    settings = RenderSettings
    late_flags: ClassVar = {"render": "--render", "click": "this --click", "screenshots": "--screenshots"}
    exports = ("screenshots",)

    def needs(self, settings: Settings) -> Needs:
        renders = RenderSettings.of(settings).renders
        return Needs(routes=renders, kept_bodies=renders)

    def check(self, settings: Settings, given: Mapping[str, Any]) -> None:
        own = RenderSettings.of(settings)
        if given.get("wait_for") and not own.may_render:
            raise UsageError("--wait-for is about rendered pages: give --render auto or --render always too")
        if own.screenshots and not own.bodies:
            raise UsageError(
                "screenshots are kept with the stored responses, so they cannot have --no-bodies"
            )
        for flag, selector in ("--wait-for", own.wait_for), ("--click", own.click):
            if selector:
                from ...parse.selectors import check_selector

                check_selector(flag, selector)
        if own.renders or own.browser:
            from . import program

            program.find(own.browser)
            program.remove_abandoned_profiles()

    def tables(self) -> Tables:
        return Tables(
            _TRIGGERS, results=[RENDERED, IS_SHELL, HAS_CLICK, SAMPLING], totals={"rendered": "scripts"}
        )

    def kept(self, settings: Settings) -> dict[str, Any]:
        own = RenderSettings.of(settings)
        return {
            "render": own.renders and [own.render, own.wait_for, own.scroll],
            "click": own.click and [own.click, own.max_clicks],
            "screenshots": own.screenshots,
        }

    def extractor(self, settings: Settings, store: "Store | None") -> ExtractorSpec | None:
        """Even a crawl that renders nothing must know an app shell when it meets one."""
        own = RenderSettings.of(settings)
        return ExtractorSpec(f"{__name__}.shells.ShellFinder", {"renders": own.renders, "click": own.click})

    async def wrap_fetcher(self, settings: Settings, pipeline: Pipeline) -> "Fetcher":
        if settings.needs.signs_in:
            pipeline.browse = partial(_browse, _for_browser(settings, pipeline), pipeline.http.credentials)
        if not (RenderSettings.of(settings).may_render and settings.needs.whole_bodies):
            return pipeline.fetcher
        from .once import FetchingOnce

        return FetchingOnce(settings, pipeline.fetcher)

    async def stage(self, settings: Settings, pipeline: Pipeline) -> "Stage | None":
        if not (own := RenderSettings.of(settings)).may_render:
            return None
        from .renderer import Renderer

        own, credentials = _for_browser(own, pipeline), pipeline.http.credentials
        renderer = Renderer(
            own, pipeline.slots, pipeline.fetcher, credentials, pipeline.parsers, pipeline.store
        )
        await renderer.open(pipeline.cleanup, pipeline.is_replay)
        return renderer

    def gaps(self, store: "Store") -> Iterator[Gap]:
        if store.meta.settings.get("render") != "auto":
            return
        from .auto import passed_over_wrongly

        number, url = passed_over_wrongly(store)
        if number:
            is_scrape = bool(store.meta.used_script or store.meta.settings.get("each"))
            what = f"{count(number, 'page')} went unrendered{such_as(url, number)}"
            hint = f"{what}, before a page of the same pattern needed its scripts: --render always runs them"
            yield Gap(Code.INCOMPLETE_RENDERS, number, url, hint, is_fatal=is_scrape)

    def export_file(
        self, settings: Settings, folder: "StateFolder", output: str | None, replacing: Replacing
    ) -> str:
        from .screenshots import export

        return export(folder, output)

    def hints(self, settings: Settings, store: "Store") -> Iterator[str]:
        from ...store import queries

        has_click = f"SELECT 1 FROM results WHERE name = '{HAS_CLICK.name}'"
        if (click := RenderSettings.of(settings).click) and not store.db.execute(has_click).fetchone():
            yield f"--click {click} matched nothing on any page"
        if not queries.lacks_links(store, settings) or store.counts("mark").get("truncated"):
            return
        if RenderSettings.of(settings).renders:
            yield "no page has a link: try --sitemaps, or --render always with --wait-for if links come late"
        elif not store.counts("scripts"):  # An app shell is a gap, with a warning of its own.
            yield "no page has a link: try --sitemaps, or --render auto if JavaScript makes them"


def _for_browser(settings: Settings, pipeline: Pipeline) -> RenderSettings:
    own = RenderSettings.of(settings)
    return replace(own, chosen={**own.chosen, "sandbox": own.sandbox and not pipeline.is_own_site})


async def _browse(*arguments: Any) -> Any:
    from .signing_in import browse

    return await browse(*arguments)


FEATURE = RenderFeature()
