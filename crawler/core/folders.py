"""How a static host maps URLs to the files of a built site: a folder to its index, /about to about.html."""

from urllib.parse import quote, unquote

from . import urls

DEFAULT_BASE = "http://localhost/"
"""Where a folder is taken to be published, without --base-url."""
_INDEXES = ("index.html", "index.htm")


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
    path = "/" + quote(file, safe="/!$&'()*+,;=:@", errors="surrogateescape")
    return base_url + (path.removesuffix("index.html") if path.endswith("/index.html") else path)[1:]
