"""The current pages as chunks for retrieval."""

from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from json import dumps
from typing import NamedTuple
from urllib.parse import quote

from ...core.errors import UsageError
from ...core.tables import Table
from ...features.changes.current import CurrentPages
from ...features.content import CUTS, OUTLINE, Heading
from ...features.content.banners import Block, shifted
from ...features.content.chunks import outline_of, split

DEFAULT_SIZE = 2000
_IN_A_FRAGMENT = "!$&'()*+,/:;=?@%"  # RFC 3986, section 3.5.


class ChunkRow(NamedTuple):
    id: str
    url: str
    title: str | None
    headings: list[str]
    text: str
    hash: str


def chunks(current: CurrentPages, size: int | None) -> Table:
    if current.form not in ("text", "markdown"):
        raise UsageError("chunks are made of text or Markdown: crawl with --content markdown")
    pages = (summary.fingerprint for summary in current.originals())
    return Table.of(ChunkRow, (row for page in pages for row in _rows(current, page, size or DEFAULT_SIZE)))


def _rows(current: CurrentPages, fingerprint: int, size: int) -> Iterator[ChunkRow]:
    """An id depends on nothing outside its chunk, so an edit elsewhere in the page leaves it alone."""
    page, form = current.page(fingerprint)
    content, repeats = page.content or "", Counter[str]()
    if (stored := current.result(fingerprint, OUTLINE)) is None:
        outline = outline_of(content) if form == "markdown" else []
    else:
        cuts = current.result(fingerprint, CUTS) or ()
        outline = shifted(list(map(Heading._make, stored)), list(map(Block._make, cuts)))
    for text, headings, anchor in split(content, outline, size):
        key = dumps([fingerprint, headings, digest := sha256(text.encode()).hexdigest()])
        repeats[key] += 1
        chunk_id = sha256(f"{key}{repeats[key]}".encode()).hexdigest()[:32]
        url = f"{page.url}#{quote(anchor, safe=_IN_A_FRAGMENT)}" if anchor else page.url
        yield ChunkRow(chunk_id, url, page.title, headings, text, digest)
