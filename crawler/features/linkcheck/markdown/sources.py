"""Which files of a repository are its own, going by its .gitignore files."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from pathspec import GitIgnoreSpec

from ....core.errors import UsageError

_Rules = Sequence[tuple[Path, GitIgnoreSpec]]
"""Each set of patterns with the folder that it is relative to, the innermost first."""
_NEVER_OWN = (".git", "node_modules")
_MARKS_OF_GENERATED = ("crawl.db", "pyvenv.cfg")


def root_of(paths: Sequence[Path]) -> Path:
    """Where a link that starts with / starts: at the repository's top, or else at the folder given."""
    common = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in paths]))
    return next((folder for folder in (common, *common.parents) if (folder / ".git").exists()), common)


def own_files(folder: Path, root: Path) -> Iterator[Path]:
    """A folder that is asked for by name is read even if it is ignored."""
    rules = _read(root, ".git/info/exclude")
    for parent in reversed([parent for parent in folder.parents if parent.is_relative_to(root)]):
        rules = [*_read(parent), *rules]
    return _walk(folder, () if _is_ignored(folder, True, rules) else rules)


def _walk(folder: Path, outer: _Rules) -> Iterator[Path]:
    rules = [*_read(folder), *outer]
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise UsageError(f"cannot read {folder}: {error.strerror}. .gitignore can leave it out") from None
    if any(entry.name in _MARKS_OF_GENERATED for entry in entries) and not (folder / ".git").exists():
        return
    for entry in entries:
        path, is_folder = folder / entry.name, entry.is_dir(follow_symlinks=False)
        if entry.name in _NEVER_OWN or _is_ignored(path, is_folder, rules):
            continue
        if is_folder:
            yield from _walk(path, rules)
        elif entry.is_file(follow_symlinks=False):  # A symbolic link's file has its links from elsewhere.
            yield path


def _read(folder: Path, name: str = ".gitignore") -> _Rules:
    try:
        lines = (folder / name).read_text("utf-8-sig", "surrogateescape").splitlines()
    except OSError:
        return []
    return [(folder, GitIgnoreSpec.from_lines(filter(_is_pattern, lines), backend="simple"))]


def _is_pattern(line: str) -> bool:
    """Git passes over one that is malformed."""
    try:
        GitIgnoreSpec.from_lines([line], backend="simple")
    except ValueError:
        return False
    return True


def _is_ignored(path: Path, is_folder: bool, rules: _Rules) -> bool:
    for folder, patterns in rules:
        name = str(path)[len(str(folder)) :].lstrip(os.sep) + "/" * is_folder
        if (verdict := patterns.check_file(name).include) is not None:
            return verdict
    return False
