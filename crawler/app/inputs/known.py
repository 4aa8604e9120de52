"""Loading --known lists. Only their fingerprints are kept: eight bytes a URL, and the filter's bits."""

import logging
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from ...core import messages, urls
from ...core.errors import UsageError
from ...core.messages import Warnings
from ...core.model import pack
from ...core.settings import Settings
from ...store.database import Store
from ...store.folder import StateFolder
from ..folders import state_folder
from . import lists

log = logging.getLogger(__name__)

_BATCH = 32_768


def check(paths: Sequence[str]) -> None:
    for path in map(Path, paths):
        if not path.is_file() and not state_folder(path).exists():
            cause = "there is no crawl in it" if path.is_dir() else "there is no such file"
            raise UsageError(f"cannot read --known {path}: {cause}")


def load(settings: Settings, folder: StateFolder, store: Store) -> Iterator[int]:
    """Bring the store in line with the lists. Yields the number of URLs read so far."""
    paths, column = settings.known, settings.column
    loaded: dict[str, str] | None = store.meta.known
    # A crawl that knows its own folder means the crawl that was there before.
    sources = {
        path: folder.previous.path if Path(path).resolve() == folder.path.resolve() else Path(path)
        for path in paths
    }
    # A list that has gone since it was loaded stays in force.
    stamps = {name: _stamp(path, column) or (loaded or {}).get(name, "") for name, path in sources.items()}
    if stamps == loaded:
        return
    check([name for name, path in sources.items() if path == Path(name)])
    with store.transaction():
        store.known.clear()
        store.meta.known, store.meta.prepared = None, False
    total, bad_lines = 0, Warnings("bad lines", shown=20)
    for path in filter(_stamp, sources.values()):
        for packed in (
            _from_list(path, settings, bad_lines) if path.is_file() else _from_crawl(state_folder(path))
        ):
            with store.transaction():
                store.known.add(packed)
            total += len(packed) // 8
            yield total
    with store.transaction():
        store.meta.known = stamps
    if paths:
        log.info(
            "Loaded %s. Known pages are not fetched, so their links are not followed: "
            "to find new pages behind them, add --sitemaps, or --refresh the crawl that has them.",
            messages.count(total, "known URL"),
        )


def _stamp(path: Path, column: str | None = None) -> str | None:
    if path.is_file():
        return f"{path.stat().st_size}:{path.stat().st_mtime_ns}" + (f":{column}" if column else "")
    if not (folder := state_folder(path)).exists():
        return None
    with folder.reading() as store:
        return f"{store.meta.id}:{store.records.last_sequence()}"


def _from_list(path: Path, settings: Settings, bad_lines: Warnings) -> Iterator[bytes]:
    listed = map(
        urls.without_credentials, lists.read_urls(str(path), str(path), bad_lines.warn, settings.column)
    )
    return _packed(map(urls.fingerprint, listed if settings.needs.routes else map(urls.document, listed)))


def _from_crawl(folder: StateFolder) -> Iterator[bytes]:
    """The pages that it got, and those that it knew already."""
    with folder.reading() as store:
        yield from _packed(store.records.fetched_fingerprints())
        yield from store.known.fingerprints()


def _packed(fingerprints: Iterator[int]) -> Iterator[bytes]:
    while packed := pack(islice(fingerprints, _BATCH)):
        yield packed
