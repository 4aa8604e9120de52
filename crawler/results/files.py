"""Each page's content as a file, named after its URL.

Invariants:
- Nothing is written outside the folder, whatever the URL.
- No two pages share a file, also where the file system ignores case.
"""

import re
import unicodedata
from pathlib import Path
from urllib.parse import unquote

from ..model import UsageError
from ..policy import urls
from ..store import queries
from ..store.database import Store

_SUFFIXES = {"text": ".txt", "markdown": ".md", "html": ".html"}
_NAME_BYTES = 100
_PATH_BYTES = 700
_WINDOWS_DEVICE = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)", re.IGNORECASE)
_OTHER_CHARSET = re.compile(r"""charset\s*=\s*+["']?+(?!utf-?8)""", re.IGNORECASE)


def write_files(store: Store, folder: Path) -> int:
    """Gives the number of files."""
    if not queries.has_content(store):
        raise UsageError(
            "this crawl has kept no content: crawl with --restart --content text, markdown or html"
        )
    suffix = _SUFFIXES[store.meta.settings.get("content", "text")]
    is_free, count = queries.name_register(store), 0
    try:
        root = folder.resolve()
        for _, page in store.records.pages():
            if page.content is not None:
                stem = _stem(page.url, suffix)
                if not is_free(stem.casefold()):
                    stem += f"~{urls.fingerprint(page.url) % 2**64:016x}"  # No other name has a tilde.
                _write(root, root / (stem + suffix), page.content)
                count += 1
    except OSError as error:
        raise UsageError(f"cannot write {error.filename or folder}: {error.strerror}") from None
    return count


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
    path.unlink(missing_ok=True)  # It too could be a link.
    # The page may still declare its old encoding. A byte-order mark overrules that in a browser.
    needs_mark = path.suffix == ".html" and not content.isascii() and _OTHER_CHARSET.search(content[:2048])
    path.write_bytes(content.encode("utf-8-sig" if needs_mark else "utf-8"))
