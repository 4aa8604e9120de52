"""Each page's content as a file, named after its URL.

Invariants:
- Nothing is written or deleted outside the folder, whatever the URLs and the manifest say.
- No two pages share a file, also where the file system ignores case, and a page keeps its file's name.
- A file is deleted only if it holds exactly what an export from this state folder wrote there.
"""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from hashlib import sha256
from pathlib import Path

from ...core.errors import UsageError
from ...core.results import Page
from ...features.changes.current import CurrentPages
from ...features.changes.earlier import Earlier
from ...store import filenames, queries
from ...store.manifest import Line, Manifest, lock
from . import json_line

_SUFFIXES = {"text": ".txt", "markdown": ".md", "html": ".html"}
_FRONT_MATTER = (
    *("url", "title", "description", "author", "published"),
    *("language", "canonical", "content_hash", "structured_data"),
)
_UNSAFE_IN_YAML = re.compile("[\ufeff\ufffe\uffff]|(?<=--)-")
_OTHER_CHARSET = re.compile(r"""charset\s*=\s*+["']?+(?!utf-?8)""", re.IGNORECASE)


class Folder:
    """A folder of files, as one export writes it."""

    def __init__(self, current: CurrentPages, root: Path, manifest: Manifest) -> None:
        self._current, self._root, self._manifest, self._state = current, root, manifest, current.lineage
        self._partial = root / ".page.partial"
        self._partial.unlink(missing_ok=True)
        self._checked = root
        if not manifest.has_lines_from(self._state) and any(path.is_dir() for path in root.iterdir()):
            self._list_old_files()
        manifest.set_current((page.fingerprint, _SUFFIXES[page.form]) for page in current.originals())
        if current.is_settled and current.has_read_all:
            # This state folder may be new, and stand in for one that was lost.
            manifest.take_over(self._state)

    @classmethod
    @contextmanager
    def opened(cls, current: CurrentPages, path: Path) -> Iterator["Folder"]:
        if not (queries.has_content(current.store) or (current.form and any(current.originals()))):
            raise UsageError("this crawl has kept no content: run it again with --content markdown --replay")
        root = path.resolve()
        try:
            root.mkdir(parents=True, exist_ok=True)
            with ExitStack() as stack:
                lock(root, stack)
                manifest = Manifest(current.store.db, root, root / ".manifest.jsonl")
                stack.callback(manifest.close)
                yield cls(current, root, manifest)
                manifest.save()
        except OSError as error:
            raise UsageError(f"cannot write {error.filename or root}: {error.strerror}") from None

    def write(self, fingerprints: Iterable[int], has_front_matter: bool) -> Counter[str]:
        """Counts the files that were `written`, and those left `unchanged`."""
        counts = Counter[str]()
        for fingerprint in fingerprints:
            listed = self._manifest.of_page(fingerprint)
            if listed and not self._current.is_settled and self._current.kept(fingerprint):
                counts["unchanged"] += 1
                continue
            page, form = self._current.page(fingerprint)
            data = _data(page, form, has_front_matter)
            name = listed.file if listed else self._new_name(page.url, _SUFFIXES[form], data)
            line = Line(name, page.url, sha256(data).hexdigest(), fingerprint, self._state, is_current=True)
            counts["written" if self._write(line, data) else "unchanged"] += 1
            if line != listed:
                self._manifest.put(line)
        return counts

    def prune(self) -> Counter[str]:
        """After `write`. Counts the files that were `deleted`, and those left as `edited` or as `foreign`."""
        counts = Counter[str]()
        for line in self._manifest.outdated():
            path = self._root / line.file
            if not os.path.lexists(path):
                self._manifest.remove(line)
            elif line.state != self._state:
                counts["foreign"] += 1
            elif self._current.is_removed(line.fingerprint):
                counts["deleted" if self._delete(line) else "edited"] += 1
        return counts

    def _list_old_files(self) -> None:
        """Releases 1.0 and 1.1 kept no manifest. Their files are known by name, and by what they hold."""
        with Earlier.of(self._current.folder, self._current.store) as earlier:
            for version in filter(None, (earlier.version(page.fingerprint) for page in earlier.summaries())):
                if version.form:
                    self._list_old_file(version.fingerprint, Page(**json.loads(version.page)), version.form)
        for summary in self._current.summaries():
            if summary.form:
                self._list_old_file(summary.fingerprint, *self._current.page(summary.fingerprint))
        self._manifest.save()

    def _list_old_file(self, fingerprint: int, page: Page, form: str) -> None:
        names = _unique_name(page.url, _SUFFIXES[form]), _plain_name(page.url, _SUFFIXES[form])
        if name := next((name for name in names if (self._root / name).is_file()), None):
            for has_front_matter in False, True:
                digest = sha256(_data(page, form, has_front_matter)).hexdigest()
                self._manifest.offer(Line(name, page.url, digest, fingerprint, self._state))

    def _new_name(self, url: str, suffix: str, data: bytes) -> str:
        """The plain one, unless another page or a file that is not ours has it."""
        path = self._root / (name := _plain_name(url, suffix))
        if (other := self._manifest.of_file(name)) is None:
            is_free = not os.path.lexists(path) or _holds(path, data)
        else:  # As when /a.html has moved to /a.
            is_outdated = other.state == self._state and not other.is_current
            is_free = is_outdated and self._current.is_removed(other.fingerprint) and self._delete(other)
        return name if is_free else _unique_name(url, suffix)

    def _write(self, line: Line, data: bytes) -> bool:
        """False if the file was right already."""
        path = self._root / line.file
        if path.parent != self._checked:
            if not path.parent.resolve().is_relative_to(self._root):
                raise UsageError(f"cannot write {path}: a symbolic link leads out of {self._root}")
            path.parent.mkdir(parents=True, exist_ok=True)
            self._checked = path.parent
        if _holds(path, data):  # Its time stays, by which rsync and make tell what has changed.
            return False
        self._manifest.announce(line)
        with self._partial.open("xb") as file:
            file.write(data)
        self._partial.replace(path)
        return True

    def _delete(self, line: Line) -> bool:
        """False if the file has been edited."""
        self._checked = self._root
        return self._manifest.delete(line)


def _holds(path: Path, data: bytes) -> bool:
    return path.is_file() and not path.is_symlink() and path.read_bytes() == data


def _data(page: Page, form: str, has_front_matter: bool) -> bytes:
    text = page.content or ""
    if has_front_matter:
        lines = (f"{name}: {_yaml(value)}" for name in _FRONT_MATTER if (value := getattr(page, name)))
        text = f"---\n{''.join(lines)}---\n\n{text}"
    # The page may still declare its old encoding. A byte-order mark overrules that in a browser.
    needs_mark = form == "html" and not text.isascii() and _OTHER_CHARSET.search(text[:2048])
    return text.encode("utf-8-sig" if needs_mark else "utf-8")


def _yaml(value: object) -> str:
    """JSON is YAML. Escaped too are what YAML forbids, and the dashes that some tools split a file at."""
    return _UNSAFE_IN_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", json_line(value))


def _plain_name(url: str, suffix: str) -> str:
    return _stem(url, suffix) + suffix


def _unique_name(url: str, suffix: str) -> str:
    return filenames.unique(_stem(url, suffix), url, suffix)


def _stem(url: str, suffix: str) -> str:
    *folders, name = filenames.parts_of(url, lambda name: re.sub(r"\.x?html?$", "", name))
    # A folder never ends like a file, so that /a.md/b cannot stand in the way of /a.
    return "/".join([*(part + "_" * part.casefold().endswith(suffix) for part in folders), name])
