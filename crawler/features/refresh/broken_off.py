"""Pages whose program crashed after its 200 had been sent. The response is whole, but its HTML is not."""

import asyncio
import json
import re

from ...store.database import Store
from ...store.graph import Graph
from ...store.pages import ANSWERED, MAY_BE_HTML, MissingBodyError, StoredPage, StoredPages, stand_ins
from ..changes.earlier import Earlier

_AT_ONCE = 1000
_WHOLE = f"{ANSWERED} AND {MAY_BE_HTML} AND error IS NULL AND NOT (rendered OR truncated)"
_END = re.compile(rb"</(?:body|html)", re.IGNORECASE)
# A minifier may leave out the tags of the body and the document, but never the end tag of one of these alone.
_CONTAINER = re.compile(rb"<(/?)(?:head|div|main|article|section)[\s>]", re.IGNORECASE)


async def broken_off_pages(new: Store, old: Store, earlier: Earlier) -> list[StoredPage]:
    """Those that used to be longer, and to have an end."""
    graph, marked, found = Graph(old), stand_ins(old), []
    with StoredPages.of(new) as tonight, StoredPages.of(old) as before:
        for number, page in enumerate(tonight.where(_WHOLE), 1):
            if not number % _AT_ONCE:
                await asyncio.sleep(0)  # A lead or a part must keep up its lease.
            old_id = 0 if page.fingerprint in marked else graph.id_of(page.fingerprint) or 0
            was = next(before.where(f"id = ? AND {_WHOLE}", old_id), None)
            if (was and was.bytes <= page.bytes) or not _is_broken_off(tonight, page):
                continue
            if was and _is_broken_off(before, was):
                continue
            if (last_good := earlier.version(page.fingerprint)) and last_good.bytes > page.bytes:
                found.append(page)
    return found


def marked_as_broken_off(store: Store) -> list[StoredPage]:
    """Those that an earlier refresh has found."""
    marked = "fingerprint IN (SELECT value FROM json_each(?))", json.dumps(list(stand_ins(store)))
    with StoredPages.of(store) as pages:
        return [page for page in pages.where(*marked) if _is_broken_off(pages, page)]


def _is_broken_off(pages: StoredPages, page: StoredPage) -> bool:
    try:
        body = pages.response(page).body
    except MissingBodyError:
        return False
    return not _END.search(body) and sum(-1 if slash else 1 for slash in _CONTAINER.findall(body)) > 0
