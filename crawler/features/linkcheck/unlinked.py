"""A link check of a folder takes every HTML file: those that no link has led to come last."""

import os
from collections.abc import Iterator
from pathlib import Path

from ...core import folders, urls
from ...core.model import Found, Kind, Links
from ...core.settings import Settings
from ...frontier.admission import Admission
from ...store.database import Store

_BATCH = 5000


def are_due(store: Store, settings: Settings) -> bool:
    is_wanted = settings.base_url and settings.checks_links and not store.meta.has_every_file
    return bool(is_wanted) and store.is_finished()


def offer(store: Store, admission: Admission) -> Iterator[None]:
    """As a sitemap's entries are, at depth 1. Stopped at any point, this can be run again."""
    folder, base_url = store.meta.built_site or ("", "")
    files = dict.fromkeys(_html_files(folder))
    left = dict(files)
    for url in store.urls.of_pages():
        if file := next(filter(files.__contains__, folders.files_at(base_url, url)), None):
            left.pop(file, None)
    links = [urls.link(folders.url_of(base_url, file), Kind.PAGE) for file in left]
    for at in range(0, len(links), _BATCH):
        with store.transaction():
            admission.offer([Found(Links.of(links[at : at + _BATCH]), depth=1)])
        yield
    with store.transaction():
        store.meta.has_every_file = True


def _html_files(folder: str) -> Iterator[str]:
    for parent, _, names in sorted(os.walk(folder)):
        pages = (Path(parent, it) for it in sorted(names) if it.lower().endswith((".html", ".htm", ".xhtml")))
        yield from (page.relative_to(folder).as_posix() for page in pages)
