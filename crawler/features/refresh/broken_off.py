"""Pages whose program crashed after its 200 had been sent. The response is whole, but its HTML is not."""

import re
from collections.abc import Iterator

from ...core import urls
from ...store.database import Store
from ...store.graph import Graph
from ...store.pages import ANSWERED, MAY_BE_HTML, MissingBodyError, StoredPage, StoredPages, stand_ins
from ..changes.earlier import Earlier

_WHOLE = f"{ANSWERED} AND {MAY_BE_HTML} AND error IS NULL AND NOT (rendered OR truncated)"
_END = re.compile(rb"</(?:body|html)", re.IGNORECASE)
# A minifier may leave out the tags of the body and the document, but never the end tag of one of these alone.
_CONTAINER = re.compile(rb"<(/?)(?:head|div|main|article|section)[\s>]", re.IGNORECASE)


def broken_off_pages(new: Store, old: Store, earlier: Earlier) -> Iterator[tuple[str, int]]:
    """The site and the fingerprint of each that used to be longer, and to have an end."""
    graph, marked = Graph(old), stand_ins(old)
    with StoredPages.of(new) as tonight, StoredPages.of(old) as before:
        for page in tonight.where(_WHOLE):
            old_id = 0 if page.fingerprint in marked else graph.id_of(page.fingerprint) or 0
            was = next(before.where(f"id = ? AND {_WHOLE}", old_id), None)
            if (was and was.bytes <= page.bytes) or not _is_broken_off(tonight, page):
                continue
            if was and _is_broken_off(before, was):
                continue
            if (last_good := earlier.version(page.fingerprint)) and last_good.bytes > page.bytes:
                yield urls.origin(page.url).site, page.fingerprint


def _is_broken_off(pages: StoredPages, page: StoredPage) -> bool:
    try:
        body = pages.response(page).body
    except MissingBodyError:
        return False
    return not _END.search(body) and sum(-1 if slash else 1 for slash in _CONTAINER.findall(body)) > 0
