"""A copy of the site that a browser opens from disk. Start at `mirror.py`."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from ...core.errors import UsageError
from ...core.messages import log
from ...core.settings import Settings, readers
from ...core.settings.flags import Topic
from ...core.settings.needs import Needs
from ..feature import Crawl, Feature, Replacing

if TYPE_CHECKING:
    from ...store.database import Store
    from ...store.folder import StateFolder


class MirrorSettings(Settings):
    # fmt: off
    mirror: str | None = Topic.ARCHIVES(
        None, "Write a copy of the site to this folder, to browse from disk. Turns on --assets.",
        readers.stored_path, "DIR", judges=True)
    # fmt: on


class MirrorFeature(Feature):
    settings = MirrorSettings
    exports = ("mirror",)
    late_flags: ClassVar = {"mirror": "--mirror"}
    harmless_to_keep = ("mirror",)

    def needs(self, settings: Settings) -> Needs:
        on = bool(MirrorSettings.of(settings).mirror)
        return Needs(whole_bodies=on, assets=on, outside_assets=on)

    def check(self, settings: Settings, given: Mapping[str, Any]) -> None:
        if not (root := MirrorSettings.of(settings).mirror):
            return
        if not settings.bodies:
            raise UsageError("--mirror writes its pages from the stored responses: leave out --no-bodies")
        if not next(path for path in (Path(root), *Path(root).parents) if path.exists()).is_dir():
            raise UsageError(f"--mirror {root} is not a folder")

    def kept(self, settings: Settings) -> dict[str, Any]:
        return {"mirror": MirrorSettings.of(settings).mirror}

    async def open(self, settings: Settings, crawl: Crawl) -> None:
        if root := MirrorSettings.of(settings).mirror:
            from .arrivals import Arrivals, Stock

            arrivals = Arrivals(Path(root), crawl.folder)
            stock = Stock(arrivals, crawl.store, crawl.http.keepers)
            crawl.http.keepers.each.append(stock)
            crawl.seams.lacks_body = stock.lacks

    def publish(self, settings: Settings, folder: "StateFolder", store: "Store") -> Iterable[None]:
        if root := MirrorSettings.of(settings).mirror:
            from .mirror import Mirror

            with Mirror.opened(Path(root), folder, store, settings) as mirror:
                yield from mirror.update()
                mirror.tidy()
                log.info("%s", mirror.summary())

    def closing_lines(self, settings: Settings, folder: "StateFolder", store: "Store") -> Iterable[str]:
        has_ended = store.has_run_its_course() or store.has_reached_page_limit() or store.meta.stopped_by
        if (root := MirrorSettings.of(settings).mirror) and (store.meta.awaits_walls or not has_ended):
            yield f"The mirror in {root} will be brought up to date when the crawl ends."

    def export_file(
        self, settings: Settings, folder: "StateFolder", output: str | None, replacing: Replacing
    ) -> str:
        from .mirror import export_mirror

        return export_mirror(folder, output, settings)


FEATURE = MirrorFeature()
