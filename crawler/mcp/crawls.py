"""The crawls that a caller can name, and those that run in the background.

Invariants:
- A name is one folder directly inside the crawls' folder, on every system.
- A caller can read any crawl there, but can change only those that a caller has started.
- One crawl at a time starts at a host, so starting more gains no speed against it.
"""

import asyncio
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..app.folders import state_folder
from ..app.open import open_run
from ..core import urls
from ..core.errors import StateError, UsageError
from ..core.messages import log
from ..store.folder import StateFolder

DEFAULT_PAGES = 1000
_MAX_RUNNING = 4
_NAME = re.compile(r"(?!(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$))\w[\w.-]{0,119}(?<!\.)", re.IGNORECASE)
"""Windows takes some names for devices, and drops a last dot."""
_CALL_FILE = "mcp-call.json"
"""It marks a crawl that a caller has started, and has its URL and all that the caller has chosen."""
_NAMES_SHOWN = 50


class Crawls:
    def __init__(self, folder: Path, given: Mapping[str, Any]) -> None:
        self._folder, self._given = folder, given
        self._running: dict[str, tuple[str, asyncio.Task[None]]] = {}
        """By name: the seed's host, and the work."""

    async def aclose(self) -> None:
        """Each saves what it has, and can be carried on."""
        tasks = [task for _, task in self._running.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def existing(self, name: str) -> StateFolder:
        if (folder := self._named(name)).exists():
            return folder
        paths = sorted(path for path in self._folder.glob("*") if _NAME.fullmatch(path.name))
        names = [path.name for path in paths if state_folder(path).exists()]
        known = f"These exist: {', '.join(names[:_NAMES_SHOWN])}" if names else "start_crawl makes one"
        raise UsageError(f"there is no crawl named {name}. {known}")

    async def start(self, name: str, url: str, choices: Mapping[str, Any], refresh: bool) -> int:
        """It gives the limit on pages once the crawl holds its folder. A choice of None changes nothing."""
        folder, host = self._named(name), urls.without_www(urls.origin(url).host)
        self._check_room(name, host)
        chosen = _earlier_choices(folder, url)
        chosen |= {key: value for key, value in choices.items() if value is not None}
        limit = self._page_limit(chosen.get("max_pages"))
        given = {**self._given, **chosen, "max_pages": limit, "refresh": refresh, "state": str(folder.path)}
        given["forget_settings"] = True  # They may be from a server that allowed more than this one.
        opened: asyncio.Future[None] = asyncio.Future()
        self._running[name] = host, asyncio.create_task(self._crawl(name, url, given, chosen, opened))
        await asyncio.shield(opened)
        return limit

    def _page_limit(self, asked: int | None) -> int:
        most: int | None = self._given.get("max_pages")
        if asked and most and asked > most:
            raise UsageError(f"this server allows a max_pages of at most {most}")
        return asked or min(DEFAULT_PAGES, most or DEFAULT_PAGES)

    async def _crawl(
        self, name: str, url: str, given: Mapping[str, Any], chosen: object, opened: asyncio.Future[None]
    ) -> None:
        try:
            async with open_run([url], given) as run:
                (draft := run.folder.path / f"{_CALL_FILE}.new").write_text(json.dumps([url, chosen]))
                draft.replace(run.folder.path / _CALL_FILE)
                opened.set_result(None)
                await run.crawl()
        except Exception as error:  # noqa: BLE001 - One crawl's failure must not end the server.
            if opened.done():
                is_foreseen = isinstance(error, UsageError | StateError)
                log.warning("the crawl %s has failed: %s", name, error, exc_info=not is_foreseen)
            else:
                opened.set_exception(error)
        finally:
            del self._running[name]

    def _named(self, name: str) -> StateFolder:
        if not _NAME.fullmatch(name) or len(name.encode()) > 250:
            raise UsageError(
                "a crawl's name is no path: use up to 120 letters, digits, dots, hyphens and underscores, "
                "such as python-docs"
            )
        return state_folder(self._folder / name)

    def _check_room(self, name: str, host: str) -> None:
        for other, (its_host, _) in self._running.items():
            if other == name or its_host == host:
                raise UsageError(f"the crawl {other} of {its_host} is still running: see crawl_status")
        if len(self._running) >= _MAX_RUNNING:
            raise UsageError(f"wait for one of the running crawls to end: {', '.join(self._running)}")


def _earlier_choices(folder: StateFolder, url: str) -> dict[str, Any]:
    """Raises UsageError unless the name is free, or is that of a caller's crawl of this URL."""
    name = folder.path.name
    if not folder.path.exists() and not folder.path.is_symlink():
        return {}
    try:
        seed, chosen = json.loads((folder.path / _CALL_FILE).read_bytes())
    except (OSError, ValueError):
        raise UsageError(
            f"the name {name} is taken by what start_crawl did not make: choose another"
        ) from None
    if seed != url:
        raise UsageError(f"the name {name} is taken by a crawl of {seed}: choose another")
    if folder.exists():
        with folder.reading() as store:
            if store.meta.used_secrets or store.meta.used_script or store.meta.built_site:
                raise UsageError(f"the crawl {name} has since been run by hand: choose another name")
    return dict(chosen)
