"""Finding a crawl's state folder, and opening it with every feature's tables."""

from contextlib import suppress
from pathlib import Path

from ..core.errors import StateError, UsageError
from ..features.registry import FEATURES
from ..fetch.cookies import table as cookies
from ..store.folder import StateFolder
from ..store.schema import Schema
from ..store.steps import Tables

CRAWLS = Path("crawls")
_TABLES = [Tables(cookies.TABLES), *filter(None, (feature.tables() for feature in FEATURES))]
SCHEMA = Schema(_TABLES)


def state_folder(path: str | Path) -> StateFolder:
    return StateFolder(Path(path), SCHEMA, [tables.files for tables in _TABLES if tables.files])


def previous_crawl(folder: StateFolder) -> float | None:
    """Its `created_at`, under which its responses are stored. None if there is none that can be read."""
    with suppress(StateError):
        if folder.previous.exists():
            with folder.previous.reading() as store:
                return store.meta.created_at
    return None


def existing_crawl(path: str | None) -> StateFolder:
    """The crawl at `path`, or else the latest one under crawls/."""
    if path is not None:
        if not (folder := _caught_up(state_folder(path))).exists():
            raise UsageError(f"there is no crawl in {path}")
        return folder
    folders = [folder for folder in map(state_folder, CRAWLS.glob("*")) if folder.exists()]
    if not folders:
        raise UsageError(f"there is no crawl under {CRAWLS}/: start one, or name its folder with --state")
    return _caught_up(max(folders, key=StateFolder.last_run))


def _caught_up(folder: StateFolder) -> StateFolder:
    if folder.parts.is_dir():
        from .parts.catching_up import catch_up_unless_running

        catch_up_unless_running(folder)
    return folder
