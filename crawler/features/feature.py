"""What a feature is: one object whose methods `app/` calls. Each does nothing unless it is overridden.

Every command loads each feature's `__init__.py`, so that imports the rest only where it is used.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, AsyncExitStack, ExitStack
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, TextIO

from ..core.gaps import Gap
from ..core.settings import Settings
from ..core.settings.needs import Needs
from ..core.tables import Table

if TYPE_CHECKING:
    from ..core.access import Access
    from ..core.actions import Browse
    from ..core.protocols import Fetcher, Stage
    from ..fetch.fetcher import HttpFetcher
    from ..frontier.admission import Admission
    from ..frontier.failures import Failures
    from ..frontier.seams import LinkGate, Seams
    from ..frontier.side_requests import Slots
    from ..parse.jobs import ExtractorSpec
    from ..parse.pool import ParserPool
    from ..store.database import Store
    from ..store.folder import StateFolder
    from ..store.steps import Tables

Replacing = Callable[[str], AbstractContextManager[TextIO]]
"""Opens a file that takes the old one's place only once it is whole."""


@dataclass
class Crawl:
    """A crawl that is about to begin, in the process that owns its store."""

    folder: "StateFolder"
    store: "Store"
    admission: "Admission"
    http: "HttpFetcher"
    seams: "Seams"
    cleanup: ExitStack
    is_stopping: Callable[[], bool]
    show_activity: Callable[[str], None]


@dataclass
class Pipeline:
    """What the engine takes each lease through, in a crawl and in a worker alike."""

    http: "HttpFetcher"
    fetcher: "Fetcher"
    parsers: "ParserPool"
    slots: "Slots"
    access: "Access"
    is_own_site: bool
    """Every seed is a folder, or on loopback."""
    cleanup: AsyncExitStack
    spans_sites: bool = False
    """The seeds are on more than one site."""
    failures: "Failures | None" = None
    """A worker has none, since the lead decides which try is the last."""
    is_replay: bool = False
    """It may need no request at all, so nothing that takes one is done ahead of need."""
    store: "Store | None" = None
    """A worker has none."""
    browse: "Browse | None" = None
    """From the feature that has a browser, for a login."""
    stages: "list[Stage]" = field(default_factory=list)


class Feature:
    settings: ClassVar[type[Settings]] = Settings
    """The class that declares its flags."""
    late_flags: ClassVar[Mapping[str, str]] = {}
    """For keys of `kept`: how to name the flag. When its value changes, the crawl is replayed."""
    harmless_to_keep: ClassVar[Sequence[str]] = ()
    """Those keys whose flag can be turned off with no replay."""

    exports: ClassVar[Sequence[str]] = ()
    """The words after `export` that are its own. It has `table` or `export_file` for each."""

    # Before the crawl.

    def needs(self, settings: Settings) -> Needs:
        return Needs()

    def check(self, settings: Settings, given: Mapping[str, Any]) -> None:
        """Raise UsageError for what cannot work. `given` is what this run was told, and did not inherit."""

    def tables(self) -> "Tables | None":
        return None

    def kept(self, settings: Settings) -> dict[str, Any]:
        """What a record holds under these settings. It is stored, and a false value stands for nothing."""
        return {}

    def recover(self, folder: "StateFolder", store: "Store | None") -> None:
        """Bring its own files in line with the store, after whatever ended the last run."""

    def carry_over(self, old: "Store", new: "Store") -> None:
        """A replay makes a new store. Copy to it what the stored responses will not give again."""

    # In the crawl.

    def gate(self, settings: Settings, store: "Store", admission: "Admission") -> "LinkGate | None":
        return None

    async def open(self, settings: Settings, crawl: Crawl) -> None:
        """Add to `crawl.seams`."""

    def extractor(self, settings: Settings, store: "Store | None") -> "ExtractorSpec | None":
        """A worker has no store."""
        return None

    async def wrap_fetcher(self, settings: Settings, pipeline: Pipeline) -> "Fetcher":
        return pipeline.fetcher

    async def stage(self, settings: Settings, pipeline: Pipeline) -> "Stage | None":
        return None

    # After it.

    def conclude(self, settings: Settings, folder: "StateFolder", store: "Store") -> None:
        """Work that needs all the records, once walls are judged. It must bear a kill, and a second call."""

    def publish(self, settings: Settings, folder: "StateFolder", store: "Store") -> Iterable[None]:
        """Steps that bring its output outside the state folder up to date, after a run that was let end."""
        return ()

    def gaps(self, store: "Store") -> Iterable[Gap]:
        return ()

    def table(self, what: str, settings: Settings, store: "Store", gaps: Sequence[Gap]) -> Table | None:
        return None

    def export_file(
        self, settings: Settings, folder: "StateFolder", output: str | None, replacing: Replacing
    ) -> str | None:
        """Gives a line on what it wrote."""
        return None

    def closing_lines(self, settings: Settings, folder: "StateFolder", store: "Store") -> Iterable[str]:
        """For the terminal, after the warnings."""
        return ()

    def hints(self, settings: Settings, store: "Store") -> Iterable[str]:
        """Why a crawl that read pages may have given less than its user hoped for."""
        return ()

    def next_steps(self, settings: Settings) -> Iterable[str]:
        """The commands that finish its job, less the word `crawler`."""
        return ()
