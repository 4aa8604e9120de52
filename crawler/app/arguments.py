"""What a run is asked to do: its seeds, its state folder and the settings that it is given."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from os.path import isdir, isfile
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from ..core.errors import UsageError
from ..core.folders import MARKDOWN_ENDINGS
from ..core.settings.flags import flag_name
from ..features.scripts.loading import script_functions
from ..store.folder import StateFolder
from .folders import CRAWLS, existing_crawl, state_folder
from .inputs import lists, seeds
from .inputs.config import read_config
from .stored_settings import with_implied


class Arguments(NamedTuple):
    given: dict[str, Any]
    """The settings that this run was given, checked."""
    folder: StateFolder
    sources: list[seeds.SeedSource]
    built_site: tuple[str, str] | None = None
    """A folder to serve, and its base URL."""
    configured: frozenset[str] = frozenset()
    """The names of the settings that only the --config file gave."""
    baseline: BinaryIO | None = None
    redirects: BinaryIO | None = None
    """This and `baseline` are as `tables.spooled` gives them."""

    def seeds(self) -> Iterator[seeds.Seed]:
        return (seed for source in self.sources for seed in source.read())


Target = str | tuple[str, str | None]
"""A URL or a folder; or a URL with the stored form of its request."""


def read_arguments(named: Sequence[Target], given: Mapping[str, Any], cleanup: ExitStack) -> Arguments:
    """With no seeds at all, the run resumes."""
    listed, configured = read_config(given["config"]) if given.get("config") else ([], {})
    if named or given.get("seeds"):
        listed, configured["seeds"] = [], ()
    chosen = with_implied(configured | dict(given))
    arguments = (_with_map if chosen.get("expect_redirects") else _read)([*listed, *named], chosen, cleanup)
    if chosen.get("baseline"):
        from .inputs import tables

        rows = tables.baseline(chosen["baseline"], cleanup)
        arguments = arguments._replace(baseline=tables.spooled(rows, cleanup))
    from_file = with_implied(configured).keys() & chosen.keys() - with_implied(given).keys()
    return arguments._replace(configured=frozenset(from_file))


def _read(named: Sequence[Target], given: dict[str, Any], cleanup: ExitStack) -> Arguments:
    targets = [target for target in named if isinstance(target, str)]
    requests = [target for target in named if not isinstance(target, str)]
    take_user_agent(given)
    given |= script_functions(given)
    if any(_is_source(target) or _is_folder(target, given) for target in targets):
        return _for_folder(targets, given)
    for name in filter(given.get, ("base_url", "markdown")):
        raise UsageError(f"{flag_name(name)} needs a FOLDER to crawl")
    for target in filter(isfile, targets):
        if target.lower().endswith((".html", ".htm")):
            raise UsageError(
                f"{target} is a file: to crawl a built site, give its folder, {Path(target).parent}/"
            )
        raise UsageError(f"{target} is a file: for a list of URLs use --seeds {target}")
    sources = [seeds.from_urls(targets)] if targets else []
    if requests:
        sources.append(
            seeds.from_urls(
                [request[0] for request in requests], requests=[request[1] for request in requests]
            )
        )
    sources += [seeds.from_file(name, given.get("column"), cleanup) for name in given.get("seeds", ())]
    if not sources:
        if (config := given.get("config")) and not _has_crawl(given.get("state")):
            raise UsageError(f"--config {config} has no urls or seeds, and there is no crawl to resume")
        return Arguments(given, existing_crawl(given.get("state")), [])
    first, *_ = [seeds.first_seed(source) for source in sources]
    stems = [Path(name).stem for name in given.get("seeds", ()) if isfile(name)]  # noqa: PTH113
    name = stems[0] if stems else re.split("[?#]", first.url.partition("//")[2])[0]
    return Arguments(given, _folder(given, name), sources)


def _with_map(named: Sequence[Target], given: dict[str, Any], cleanup: ExitStack) -> Arguments:
    """The URLs of a map of redirects are seeds. Unless a site is being checked too, no link is followed."""
    from .inputs import tables

    name, is_alone = given["expect_redirects"], not (given.get("audit") or given.get("fail_on_broken"))
    given = {"depth": 0, **given} if is_alone or not named else given
    if named or given.get("seeds"):
        arguments = _read(named, given, cleanup)
    else:
        take_user_agent(given)
        arguments = Arguments(given, _folder(given, Path(name).stem), [])
    site = arguments.built_site[1] if arguments.built_site else next(arguments.seeds()).url if named else None
    spool = tables.spooled(tables.redirects(name, site, cleanup), cleanup)
    source = seeds.SeedSource("file", name, os.urandom(8).hex(), pipe=spool)  # It is read in every run.
    folder = _folder(given, Path(name).stem) if is_alone else arguments.folder
    return arguments._replace(folder=folder, sources=[*arguments.sources, source], redirects=spool)


def _has_crawl(state: str | None) -> bool:
    return any(state_folder(path).exists() for path in ([Path(state)] if state else CRAWLS.glob("*")))


def take_user_agent(given: dict[str, Any]) -> None:
    """As a header it is no secret, and robots.txt must be read for the name that is sent."""
    for header in given.get("header", ()):
        name, _, value = header.partition(":")
        if name.strip().lower() == "user-agent" and value.strip():
            given["user_agent"] = value.strip()
            given["header"] = tuple(other for other in given["header"] if other != header)


def _folder(given: Mapping[str, Any], name: str) -> StateFolder:
    safe = re.sub(r"[^\w.-]+", "-", name).strip("-.")[:80] or "crawl"
    safe += f"-part-{given['part'].replace('/', '-of-')}" if given.get("part") else ""
    return state_folder(Path(given.get("state") or CRAWLS / safe))


def _is_folder(target: str, given: Mapping[str, Any]) -> bool:
    if re.match(r"\.{1,2}(/|$)|/(?!/)|(?!localhost/)[\w-]+/", target) and not Path(target).exists():
        raise UsageError(f"there is no folder {target}, and it is not a URL")
    # A folder named like a host is more likely a mirror of it. ./example.org says otherwise.
    return isdir(target) and (bool(given.get("base_url")) or not lists.looks_like_url(target))  # noqa: PTH112


def _is_source(target: str) -> bool:
    if re.fullmatch(r"[A-Z_-]+\.md", target) and not isfile(target):  # noqa: PTH113
        raise UsageError(f"there is no file {target}: for the site of that name, give https://{target}")
    return target.lower().endswith(MARKDOWN_ENDINGS) and isfile(target)  # noqa: PTH113


def _for_folder(targets: Sequence[str], given: dict[str, Any]) -> Arguments:
    from .inputs import sites

    if given.get("seeds"):
        raise UsageError("a FOLDER is crawled alone, without other seeds")
    folder, base, pages, is_markdown = sites.read(targets, given)
    name = str(folder.relative_to(Path.cwd())) if Path.cwd() in folder.parents else folder.name
    implied = {"assets": True, "check_anchors": True} if is_markdown else {}
    given = implied | given | {"restart": True, "markdown": is_markdown}
    return Arguments(given, _folder(given, name), [seeds.from_urls(pages)], (str(folder), base))
