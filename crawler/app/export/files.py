"""Each page's content as a file, named after its URL.

Invariants:
- Nothing is written outside the folder, whatever the URL.
- No two pages share a file, also where the file system ignores case.
- A file is deleted only if it holds exactly what an export of a removed page would write.
"""

import re
import unicodedata
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Set
from contextlib import contextmanager
from itertools import repeat
from pathlib import Path
from urllib.parse import unquote

from ...core import urls
from ...core.errors import UsageError
from ...core.results import Page
from ...store import queries
from ...store.database import Store
from . import json_line

_SUFFIXES = {"text": ".txt", "markdown": ".md", "html": ".html"}
_FRONT_MATTER = (
    *("url", "title", "description", "author", "published"),
    *("language", "canonical", "content_hash", "structured_data"),
)
_UNSAFE_IN_YAML = re.compile("[\ufeff\ufffe\uffff]|(?<=--)-")
_NAME_BYTES = 100
_PATH_BYTES = 700
_WINDOWS_DEVICE = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)", re.IGNORECASE)
_OTHER_CHARSET = re.compile(r"""charset\s*=\s*+["']?+(?!utf-?8)""", re.IGNORECASE)


class Folder:
    """A folder of files, as one export writes it."""

    def __init__(self, store: Store, path: Path) -> None:
        if not queries.has_content(store):
            raise UsageError(
                "this crawl has kept no content: crawl with --restart --content text, markdown or html"
            )
        self._store, self._root = store, path.resolve()
        self._is_free = queries.name_register(store)

    def write(self, has_front_matter: bool = False, wanted: Iterable[bool] | None = None) -> int:
        """Gives the number of files. `wanted` says of each record, in order, whether to write it."""
        count, suffix = 0, _suffix(self._store)
        with self._explaining("write"):
            pages = zip(self._store.records.pages(), repeat(True) if wanted is None else wanted, strict=False)
            for (_, page), is_wanted in pages:
                if page.content is not None:
                    path = self._claim(page.url, suffix)
                    if is_wanted:
                        _write(self._root, path, _text(page, has_front_matter))
                        count += 1
        return count

    def prune(self, previous: Store, removed: Set[str]) -> tuple[int, int]:
        """After `write`. Gives how many files were deleted, and how many were left because they differ."""
        suffix, deleted, left = _suffix(previous), 0, 0
        with self._explaining("delete"):
            for _, page in previous.records.pages():
                if page.content is not None and page.url not in removed:
                    self._is_free(self._name(page.url, suffix).casefold())
            for _, page in previous.records.pages():
                if page.content is None or page.url not in removed:
                    continue
                path = self._root / (name := self._name(page.url, suffix))
                if not self._is_own_file(path) or not self._is_free(name.casefold()):
                    continue
                if path.read_bytes().removeprefix(BOM_UTF8) in (
                    _text(page, with_front_matter).encode() for with_front_matter in (False, True)
                ):
                    path.unlink()
                    deleted += 1
                else:
                    left += 1
        return deleted, left

    def _name(self, url: str, suffix: str) -> str:
        """A page that once had to yield its plain name keeps the other, in whatever order pages come."""
        unique = _unique_name(url, suffix)
        return unique if (self._root / unique).exists() else _stem(url, suffix) + suffix

    def _claim(self, url: str, suffix: str) -> Path:
        name = self._name(url, suffix)
        return self._root / (name if self._is_free(name.casefold()) else _unique_name(url, suffix))

    def _is_own_file(self, path: Path) -> bool:
        return path.is_file() and not path.is_symlink() and path.resolve().is_relative_to(self._root)

    @contextmanager
    def _explaining(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UsageError(f"cannot {verb} {error.filename or self._root}: {error.strerror}") from None


def _suffix(store: Store) -> str:
    return _SUFFIXES[store.meta.settings.get("content") or "text"]


def _text(page: Page, has_front_matter: bool) -> str:
    if not has_front_matter:
        return page.content or ""
    lines = (f"{name}: {_yaml(value)}" for name in _FRONT_MATTER if (value := getattr(page, name)))
    return f"---\n{''.join(lines)}---\n\n{page.content}"


def _yaml(value: object) -> str:
    """JSON is YAML. Escaped too are what YAML forbids, and the dashes that some tools split a file at."""
    return _UNSAFE_IN_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", json_line(value))


def _unique_name(url: str, suffix: str) -> str:
    return f"{_stem(url, suffix)}~{urls.fingerprint(url) % 2**64:016x}{suffix}"  # No other name has a tilde.


def _stem(url: str, suffix: str) -> str:
    path, _, query = urls.target(url).partition("?")
    *folders, name = [urls.origin(url).url.partition("//")[2], *map(unquote, path[1:].split("/"))]
    name = re.sub(r"\.x?html?$", "", name) or "index"
    # A folder never ends like a file, so that /a.md/b cannot stand in the way of /a.
    parts = [part + "_" * part.casefold().endswith(suffix) for part in map(_safe, folders)]
    while sum(len(part.encode()) + 1 for part in parts) > _PATH_BYTES:
        parts.pop()
    return "/".join([*parts, _safe(f"{name}_{unquote(query)}" if query else name)])


def _safe(name: str) -> str:
    name = re.sub(r"[^\w.=,+-]", "_", unicodedata.normalize("NFC", name))
    name = re.sub(r"^[.-]|\.$", "_", name.encode()[:_NAME_BYTES].decode(errors="ignore"))
    return f"_{name}" if not name or _WINDOWS_DEVICE.match(name) else name


def _write(root: Path, path: Path, content: str) -> None:
    if not path.parent.resolve().is_relative_to(root):
        raise UsageError(f"cannot write {path}: a symbolic link leads out of {root}")
    path.parent.mkdir(parents=True, exist_ok=True)
    # The page may still declare its old encoding. A byte-order mark overrules that in a browser.
    needs_mark = path.suffix == ".html" and not content.isascii() and _OTHER_CHARSET.search(content[:2048])
    data = content.encode("utf-8-sig" if needs_mark else "utf-8")
    # A file that is already right keeps its time, by which rsync and make tell what has changed.
    if path.is_symlink() or not path.is_file() or path.read_bytes() != data:
        path.unlink(missing_ok=True)  # It too could be a link.
        path.write_bytes(data)
