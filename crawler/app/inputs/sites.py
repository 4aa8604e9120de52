"""Targets on this machine: the folder of a built site, or Markdown sources."""

import logging
import os
import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ...core import folders
from ...core.errors import UsageError
from ...core.folders import MARKDOWN_ENDINGS
from ...fetch.transports.folder import FolderTransport
from . import seeds

log = logging.getLogger(__name__)


class LocalSite(NamedTuple):
    folder: Path
    base_url: str
    pages: list[str]
    is_markdown: bool


def read(targets: Sequence[str], given: Mapping[str, Any]) -> LocalSite:
    source = seeds.from_urls([given.get("base_url") or folders.DEFAULT_BASE]).without_secrets()
    base = re.split("[?#]", source.urls[0])[0].removesuffix("/") + "/"
    for absent in (target for target in targets if not os.path.exists(target)):  # noqa: PTH110
        raise UsageError(
            f"there is no {absent} here: a FOLDER or a file is crawled alone, without other seeds"
        )
    paths = [Path(target).resolve() for target in targets]
    if given.get("markdown") or not all(path.is_dir() for path in paths):
        return _sources(paths, base)
    site = paths[0]
    has_index = any(site.glob("index.htm*"))
    if not has_index and given.get("markdown") is None and _has_only_markdown(paths):
        return _sources(paths, base)
    if paths[1:]:
        raise UsageError("a FOLDER is crawled alone, without other seeds")
    files = (
        [""] if has_index else [page.relative_to(site).as_posix() for page in sorted(site.rglob("*.htm*"))]
    )
    if not files:
        raise UsageError(f"{targets[0]} holds no HTML file, and no Markdown file")
    return LocalSite(site, base, [base + folders.quoted(file) for file in files], is_markdown=False)


def _has_only_markdown(paths: Sequence[Path]) -> bool:
    from ...features.linkcheck.markdown.sources import own_files, root_of

    root = root_of(paths)
    endings = {file.suffix.lower() for path in paths for file in own_files(path, root)}
    has_markdown, has_html = (
        not endings.isdisjoint(MARKDOWN_ENDINGS),
        not endings.isdisjoint((".html", ".htm")),
    )
    if has_markdown and has_html:
        log.warning("only the HTML files are read: --markdown checks the Markdown files instead")
    return has_markdown and not has_html


def _sources(paths: Sequence[Path], base: str) -> LocalSite:
    from ...features.linkcheck.markdown.sources import own_files, root_of

    root = root_of(paths)
    for other in (path for path in paths if not (path.is_dir() or path.suffix.lower() in MARKDOWN_ENDINGS)):
        raise UsageError(f"{other.name} is neither a folder nor a Markdown file")
    files = (file for path in paths for file in (own_files(path, root) if path.is_dir() else [path]))
    names = (file.relative_to(root).as_posix() for file in files if file.suffix.lower() in MARKDOWN_ENDINGS)
    pages = [base + folders.quoted(name) for name in dict.fromkeys(names)]
    return LocalSite(root, base, [base, *pages], is_markdown=True)  # The base puts every file in scope.


def without_excluded(sources: seeds.SeedSource, exclude: Sequence[str]) -> seeds.SeedSource:
    """Markdown files are seeds, which would otherwise be exempt."""
    base, *pages = sources.urls
    if not (pages := [url for url in pages if not any(re.search(pattern, url) for pattern in exclude)]):
        raise UsageError(
            "there is no Markdown file to check, besides what .gitignore and --exclude leave out"
        )
    return seeds.from_urls([base, *pages])


def transport(folder: str, base_url: str, is_markdown: bool) -> FolderTransport:
    if is_markdown:
        from ...features.linkcheck.markdown.repository import answer

        return FolderTransport(base_url, partial(answer, folder, base_url))
    from ...features.linkcheck.static_host import StaticHost

    return FolderTransport(base_url, StaticHost(folder, base_url).answer)
