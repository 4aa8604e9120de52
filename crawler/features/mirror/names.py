"""Which file each URL gets. From disk, a browser knows a file's type only by its extension."""

import mimetypes
import os
import re
from pathlib import Path

from ...core import formats, urls
from ...store import filenames
from ...store.manifest import Manifest

_TYPES = mimetypes.MimeTypes()  # Python's own table, which is the same on every machine.
_EXTENSION = re.compile(r"(?<=.)\.[a-zA-Z0-9]{1,10}$")
_REQUIRED = {
    "text/html": (".html", ".htm"),
    "application/xhtml+xml": (".xhtml",),
    "text/css": (".css",),
    "image/svg+xml": (".svg",),
    **dict.fromkeys(formats.SCRIPT_TYPES, (".js", ".mjs")),
}
_RUN_AS_A_PAGE = (".html", ".htm", ".xhtml", ".shtml", ".svg")
_RUN_ON_THE_SERVER = (".php", ".pl", ".py")
_VAGUE = ("text/plain", "application/octet-stream", "application/xml", "application/json")


def extension(url: str, media: str) -> str:
    """The URL's own, unless a browser would then take the file for something else."""
    own = (
        match[0]
        if (match := _EXTENSION.search(urls.target(url).partition("?")[0].rpartition("/")[2]))
        else ""
    )
    if required := _REQUIRED.get(media):
        return own if own.lower() in required else required[0]
    usual = _TYPES.guess_extension(media, strict=False)
    if own.lower() in _RUN_AS_A_PAGE:
        return usual or ".bin"
    is_known = own.lower() not in _RUN_ON_THE_SERVER and _TYPES.guess_type(f"a{own}", strict=False)[0]
    is_telling = own and (media in _VAGUE or is_known)
    return own if is_telling or not usual or media in _VAGUE[:2] else usual


class Names:
    """No name is that of another file or of a folder, also where the file system ignores case."""

    def __init__(self, root: Path, manifest: Manifest) -> None:
        self._root, self._manifest = root, manifest
        self._folders: dict[tuple[str, ...], str] = {(): ""}
        self._folded: set[str] = set()

    def reserve_folder(self, url: str) -> None:
        """Do this for every URL first, so that folders keep their names and files give way."""
        self._folder(tuple(filenames.parts_of(url, str)[:-1]))

    def new(self, url: str, suffix: str) -> str:
        *folders, name = filenames.parts_of(url, lambda name: name.removesuffix(suffix))
        stem = self._folder(tuple(folders)) + name
        if not self._is_taken(stem + suffix):
            return stem + suffix
        while self._is_taken(unique := filenames.unique(stem, url, suffix)):
            stem += "_"
        return unique

    def _is_taken(self, name: str) -> bool:
        return bool(
            name.casefold() in self._folded
            or self._manifest.of_file(name)
            or os.path.lexists(self._root / name)
        )

    def _folder(self, parts: tuple[str, ...]) -> str:
        if parts not in self._folders:
            name = self._folder(parts[:-1]) + parts[-1]
            while self._manifest.of_file(name) or _is_in_the_way(self._root / name):
                name += "_"
            self._folders[parts] = f"{name}/"
            self._folded.add(name.casefold())
        return self._folders[parts]


def _is_in_the_way(path: Path) -> bool:
    """A symbolic link could lead out of the mirror."""
    return path.is_symlink() or (path.exists() and not path.is_dir())
