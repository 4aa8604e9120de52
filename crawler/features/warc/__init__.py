"""WARC files that grow with the commits, their index, and WACZ. Start at `archive.py`."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from ...core.errors import UsageError
from ...core.settings import Settings
from ...core.settings.flags import Topic
from ...core.settings.needs import Needs
from ...store.steps import Tables
from ..feature import Crawl, Feature, Replacing

if TYPE_CHECKING:
    from ...store.database import Store
    from ...store.folder import StateFolder
    from .files import ArchiveFiles

_ENTRIES = ("warc", "previous/warc", "history", "warc.journal", "revisits.db")
_TABLES = """
-- The committed length of each file in warc/.
CREATE TABLE warc_files (name TEXT PRIMARY KEY, length INTEGER NOT NULL) WITHOUT ROWID;
"""


class WarcSettings(Settings):
    # fmt: off
    warc: bool = Topic.ARCHIVES(False, "Archive every request and response in WARC files.", judges=True)
    revisits: bool = Topic.ARCHIVES(False, "With --warc, archive a body only once, however often it comes.")
    # fmt: on


class WarcFeature(Feature):
    settings = WarcSettings
    exports = ("wacz",)
    late_flags: ClassVar = {"warc": "--warc"}
    harmless_to_keep = ("warc",)

    def needs(self, settings: Settings) -> Needs:
        on = WarcSettings.of(settings).warc
        return Needs(whole_bodies=on, exchanges=on, outside_assets=on)

    def check(self, settings: Settings, given: Mapping[str, Any]) -> None:
        if given.get("revisits") and not WarcSettings.of(settings).warc:
            raise UsageError("--revisits is about archives: give --warc too")

    def tables(self) -> Tables:
        return Tables(_TABLES, files=_files)

    def kept(self, settings: Settings) -> dict[str, Any]:
        return {"warc": WarcSettings.of(settings).warc}

    def recover(self, folder: "StateFolder", store: "Store | None") -> None:
        if (files := _files(folder)) and (files.warcs.exists() or files.journal.exists()):
            from .recovery import recover

            recover(files, store)

    async def open(self, settings: Settings, crawl: Crawl) -> None:
        if not (own := WarcSettings.of(settings)).warc:
            return
        from .archive import Archive
        from .files import ArchiveFiles

        archive = Archive(ArchiveFiles(crawl.folder), crawl.store, own, crawl.http.keepers)
        crawl.cleanup.callback(archive.close)
        crawl.show_activity("reading the earlier captures")
        await archive.prepare(crawl.is_stopping)
        crawl.seams.writers.append(archive)

    def next_steps(self, settings: Settings) -> Iterable[str]:
        return ["export wacz -o archive.wacz"] * WarcSettings.of(settings).warc

    def export_file(
        self, settings: Settings, folder: "StateFolder", output: str | None, replacing: Replacing
    ) -> str:
        from .export import export_wacz

        return export_wacz(folder, output, replacing)

    def closing_lines(self, settings: Settings, folder: "StateFolder", store: "Store") -> Iterable[str]:
        if settings.needs.whole_bodies:  # A mirror lacks the same.
            from .lacks import cut_bodies, missing_assets

            yield from missing_assets(store)
            yield from cut_bodies(folder, store, settings)


def _files(folder: "StateFolder") -> "ArchiveFiles | None":
    if not any((folder.path / name).exists() for name in _ENTRIES):
        return None
    from .files import ArchiveFiles

    return ArchiveFiles(folder)


FEATURE = WarcFeature()
