"""A link check of a folder takes every HTML file: those that no link has led to come last."""

import os
from collections.abc import Iterator
from pathlib import Path

from ...core import folders, urls
from ...core.model import Kind, Links, Outlinks
from ...frontier.admission import Admission
from ...frontier.seams import LinkGate
from ...store.database import Store
from .files import Files

_BATCH = 5000


class UnlinkedFiles(LinkGate):
    def __init__(self, store: Store, admission: Admission) -> None:
        self._store, self._admission = store, admission

    def last_links(self) -> Iterator[None] | None:
        is_due = not self._store.meta.has_every_file and self._store.is_finished()
        return _offer(self._store, self._admission) if is_due else None


def _offer(store: Store, admission: Admission) -> Iterator[None]:
    """As a sitemap's entries are, at depth 1. Stopped at any point, this can be run again."""
    folder, base_url = store.meta.built_site or ("", "")
    files = dict.fromkeys(() if Files(store).is_markdown else _html_files(folder))
    left = dict(files)
    for url in store.urls.of_pages():
        if file := next(filter(files.__contains__, folders.files_at(base_url, url)), None):
            left.pop(file, None)
    links = [urls.link(folders.url_of(base_url, file), Kind.PAGE) for file in left]
    for at in range(0, len(links), _BATCH):
        with store.transaction():
            admission.offer([Outlinks(Links.of(links[at : at + _BATCH]), depth=1)])
        yield
    with store.transaction():
        store.meta.has_every_file = True


def _html_files(folder: str) -> Iterator[str]:
    for parent, _, names in sorted(os.walk(folder)):
        pages = (name for name in sorted(names) if name.lower().endswith((".html", ".htm", ".xhtml")))
        yield from (Path(parent, name).relative_to(folder).as_posix() for name in pages)
