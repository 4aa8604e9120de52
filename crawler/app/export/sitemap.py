"""A sitemap of the pages that can be indexed: https://www.sitemaps.org/protocol.html"""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import TextIO
from urllib.parse import quote
from xml.sax.saxutils import escape

from ...core import folders, urls
from ...core.errors import UsageError
from ...features.audit.site import Site
from . import replacing

MOST_URLS = 50_000
_MOST_BYTES = 50_000_000
_LONGEST_URL = 2047


def listed(site: Site) -> Iterator[str]:
    """In order of URL, so that an unchanged site gives the same file. Of copies, one is listed."""
    if site.base_url == folders.DEFAULT_BASE or site.files.is_markdown:
        raise UsageError("a sitemap needs the site's address: crawl its built folder with --base-url URL")
    for page in site.survey.audited(order="url"):
        is_listable = "#" not in page.url and len(page.url) <= _LONGEST_URL
        if is_listable and site.is_indexable(page) and page.url not in site.originals:
            yield urls.key(page.url)


def write(pages: Iterator[str], output: str | None, stdout: TextIO) -> tuple[int, int]:
    """Gives the number of URLs, and of the files that an index names. Those are written before the index."""
    parts = _parts(pages)
    first, second = next(parts, None), next(parts, None)
    if first is None:
        raise UsageError("no page of this crawl can be indexed: `crawler export findings` says why")
    if second is None:
        with replacing(output) if output else nullcontext(stdout) as out:
            _write("urlset", "url", first, out)
        return len(first), 0
    if not output:
        raise UsageError(f"over {MOST_URLS:,} URLs need several files: give -o sitemap.xml")
    path, sizes = Path(output), {}
    for number, part in enumerate(chain([first, second], parts), 1):
        sizes[name := f"{path.stem}-{number}{path.suffix}"] = len(part)
        with replacing(str(path.with_name(name))) as out:
            _write("urlset", "url", part, out)
    # The first URL in order is the home page, if that is listed.
    is_home = first[0].endswith("/") and part[-1].startswith(first[0])
    home = first[0] if is_home else f"{urls.origin(first[0]).url}/"
    with replacing(output) as out:
        _write("sitemapindex", "sitemap", (home + quote(name) for name in sizes), out)
    return sum(sizes.values()), len(sizes)


def _parts(pages: Iterator[str]) -> Iterator[list[str]]:
    part: list[str] = []
    size = 0
    for url in pages:
        part.append(url)
        if len(part) == MOST_URLS or (size := size + len(escape(url)) + 30) > _MOST_BYTES:
            yield part
            part, size = [], 0
    yield from filter(None, [part])


def _write(root: str, entry: str, locations: Iterable[str], out: TextIO) -> None:
    out.write('<?xml version="1.0" encoding="UTF-8"?>\n')
    out.write(f'<{root} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">\n')
    out.writelines(f"<{entry}><loc>{escape(url)}</loc></{entry}>\n" for url in locations)
    out.write(f"</{root}>\n")
