"""How a static host maps URLs to the files of a built site: a folder to its index, /about to about.html."""

from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from . import urls

DEFAULT_BASE = "http://localhost/"
"""Where a folder is taken to be published, without --base-url."""
MARKDOWN_ENDINGS = (".md", ".markdown", ".mdx", ".mdown", ".mkd")
_INDEXES = ("index.html", "index.htm")


class Answer(NamedTuple):
    status: int
    file: Path | None = None
    media_type: str | None = None
    location: str | None = None


def files_for(mount: str, target: str) -> list[str]:
    """The files that may answer a request, best first. `mount` is the path of the base URL."""
    path = target.partition("?")[0]
    names = [unquote(name, errors="surrogateescape") for name in path[len(mount) :].split("/")]
    if not path.startswith(mount) or any(name == ".." or {"/", "\\"} & set(name) for name in names):
        return []
    name = "/".join(filter(None, names))
    if path.endswith("/"):
        return [f"{name}/{index}".lstrip("/") for index in _INDEXES]
    return [name, f"{name}.html"]


def files_at(base_url: str, url: str) -> list[str]:
    """The same, for a URL that may be on another site."""
    is_here = urls.origin(url).site == urls.origin(base_url).site
    return files_for(urls.target(base_url), urls.target(url)) if is_here else []


def url_of(base_url: str, file: str) -> str:
    path = f"/{quoted(file)}"
    return base_url + (path.removesuffix("index.html") if path.endswith("/index.html") else path)[1:]


def quoted(file: str) -> str:
    return quote(file, safe="/!$&'()*+,;=:@", errors="surrogateescape")
