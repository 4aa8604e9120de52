"""The files of a built folder, and the addresses that lead to them."""

import re
from functools import cached_property
from os.path import isfile
from pathlib import Path

from ...core import folders, urls
from ...store.database import Store
from . import survey

_CATCH_ALL = re.compile(r"^\s*/\*\s+\S+(\s+[23]\d\d!?)?\s*$", re.MULTILINE)
_FILE_ENDING = re.compile(r"(?<=/)index\.html?$|\.html$")


class Files:
    """For a crawl that is not of a folder, there are none."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._folder, self._base_url = store.meta.built_site or ("", "")
        self.is_markdown = bool(self._folder and store.meta.settings.get("markdown"))

    def is_source(self, url: str) -> bool:
        return self.is_markdown and url.startswith(self._base_url)

    @cached_property
    def aliases(self) -> dict[str, str]:
        """Each longer address of a file, such as /a/index.html or /a/?x=1, with its shortest, /a/."""
        shortest: dict[tuple[str, int], str] = {}
        return {
            url: first
            for url, body in (survey.bodies_by_length_of_url(self._store) if self._folder else ())
            if (first := shortest.setdefault((file_of(url), body), url)) != url
        }

    def answers_for_any_path(self) -> bool:
        """As the _redirects file of a single-page app does."""
        rules = Path(self._folder, "_redirects")
        is_read = self._folder and not self.is_markdown and isfile(rules)  # noqa: PTH113
        return bool(is_read and _CATCH_ALL.search(rules.read_text("utf-8-sig", "replace")))

    def has_lost_base_path(self, url: str) -> bool:
        """Whether a URL outside the base URL would name a file if it had the base URL's path before it."""
        if not self._folder or urls.origin(url).site != urls.origin(self._base_url).site:
            return False
        path = urls.target(urls.document(url)).partition("?")[0]
        if path == "/" or f"{path}/".startswith(urls.target(self._base_url)):
            return False
        names = folders.files_for("/", path) + folders.files_for("/", f"{path}/")
        return any(map(isfile, (Path(self._folder, name) for name in names)))


def file_of(url: str) -> str:
    """The URL less its query and its ending, so that /a.html and /a, or /b/index.html and /b/, match."""
    return _FILE_ENDING.sub("", urls.key(url).partition("?")[0])
