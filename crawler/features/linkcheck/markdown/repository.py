"""Between a repository's files and the URLs by which the crawl knows them."""

import os
import posixpath
import re
from os.path import isdir, isfile
from pathlib import Path
from urllib.parse import quote, unquote

from ....core import folders, urls
from ....core.folders import MARKDOWN_ENDINGS, Answer

_ABSOLUTE = re.compile(r"[A-Za-z][\w+.-]*:|//")
# A template's variable, and hosts that stand for the reader's own (RFC 2606).
_PLACEHOLDER = re.compile(
    r"[^?#]*(\{\{|\{%|\$\{|%7B%7B)|\{|https?://(localhost|([^/]*\.)?example(\.(com|net|org))?)(:80)?([/?#]|$)",
    re.IGNORECASE,
)
_OF_GITHUB = re.compile(  # From /OWNER/NAME/blob/BRANCH/, these climb to the project's other pages.
    r"\.\./\.\./(actions|blob|commits?|compare|discussions|graphs|issues|labels|milestones?|projects|pulls?"
    r"|raw|releases|security|tags|tree|wiki)(/|$)"
)
_MEDIA_TYPE = "text/markdown"
_HTML = (".html", ".htm")


def href_at(href: str, page: str, base_url: str) -> str | None:
    """What a link in a source asks for, or None if it is not meant to be checked."""
    if _PLACEHOLDER.match(href) and (base_url == folders.DEFAULT_BASE or not href.startswith(base_url)):
        return None
    if href.startswith("/") and not href.startswith("//"):
        return base_url + href[1:]
    if ".." not in href or _ABSOLUTE.match(href):
        return href
    path = re.split("[?#]", href)[0]
    climbed = posixpath.normpath(posixpath.join(posixpath.dirname(page[len(base_url) :]), path))
    if not f"{climbed}/".startswith("../"):
        return href
    # No URL can climb above the base, so the whole path becomes one name.
    name = quote(unquote(f"{climbed}/" if climbed == ".." else climbed), safe="")
    return None if _OF_GITHUB.match(climbed) else base_url + name + href[len(path) :]


def path_of(url: str, base_url: str) -> str:
    """The link as a reader would write it, from the repository's top."""
    return unquote(url[len(base_url) :]) or "/" if url.startswith(base_url) else url


def answer(root: str, base_url: str, target: str) -> Answer:
    """A file is read only if it may have anchors. A folder shows its README."""
    path, _, query = target[len(urls.target(base_url)) :].partition("?")
    name = os.path.join(root, unquote(path, errors="surrogateescape").lstrip("/"))  # noqa: PTH118
    if isdir(name):  # noqa: PTH112
        readmes = (
            file for file in Path(name).glob("[Rr][Ee][Aa][Dd][Mm][Ee].*") if file.suffix in MARKDOWN_ENDINGS
        )
        readme = next(filter(isfile, readmes), None)
        return Answer(200, readme, _MEDIA_TYPE if readme else "inode/directory")
    if not isfile(name):  # noqa: PTH113
        return Answer(404)
    if name.lower().endswith(MARKDOWN_ENDINGS + _HTML) and "plain=1" not in query:
        return Answer(200, Path(name), "text/html" if name.lower().endswith(_HTML) else _MEDIA_TYPE)
    return Answer(200, None, "application/octet-stream")
