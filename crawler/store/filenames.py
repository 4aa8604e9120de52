"""Naming files after URLs, in a way that is safe on Linux, macOS and Windows."""

import re
import unicodedata
from collections.abc import Callable
from urllib.parse import unquote

from ..core import urls

_NAME_BYTES = 100
_PATH_BYTES = 700
_WINDOWS_DEVICE = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)", re.IGNORECASE)


def parts_of(url: str, stem: Callable[[str], str]) -> list[str]:
    """The folders, from the host down, and the file's name. `stem` takes any extension off that."""
    path, _, query = urls.target(url).partition("?")
    *folders, name = [urls.origin(url).url.partition("//")[2], *map(unquote, path[1:].split("/"))]
    parts, name = list(map(_safe, folders)), stem(name) or "index"
    while sum(len(part.encode()) + 1 for part in parts) > _PATH_BYTES:
        parts.pop()
    return [*parts, _safe(f"{name}_{unquote(query)}" if query else name)]


def unique(stem: str, url: str, suffix: str) -> str:
    return f"{stem}~{urls.fingerprint(url) % 2**64:016x}{suffix}"  # No other name has a tilde.


def _safe(name: str) -> str:
    name = re.sub(r"[^\w.=,+-]", "_", unicodedata.normalize("NFC", name))
    name = re.sub(r"^[.-]|\.$", "_", name.encode()[:_NAME_BYTES].decode(errors="ignore"))
    return f"_{name}" if not name or _WINDOWS_DEVICE.match(name) else name
