"""Pages whose program crashed after its 200 had been sent. The response is whole, but its HTML is not."""

import asyncio
import json
import re

from ...core.model import unpack
from ...store.database import Store
from ...store.graph import Graph
from ...store.pages import ANSWERED, MAY_BE_HTML, MissingBodyError, StoredPage, StoredPages, stand_ins
from ..changes.earlier import Earlier

_AT_ONCE = 1000
_WHOLE = f"{ANSWERED} AND {MAY_BE_HTML} AND error IS NULL AND NOT (rendered OR truncated)"
_END = re.compile(rb"</(?:body|html)", re.IGNORECASE)
_TEXT = re.compile(rb"<!--.*?(?:-->|\Z)|<(script|style|textarea)\b.*?(?:</\1|\Z)", re.IGNORECASE | re.DOTALL)
# A minifier may leave out the end tags of the head, the body and the document, but never one of these.
_CONTAINER = re.compile(rb"<(/?)(?:div|main|article|section)[\s>]", re.IGNORECASE)
_HEAD = re.compile(rb"<head[\s>]", re.IGNORECASE)
_PAST_THE_HEAD = re.compile(rb"</head|<(?:body|div|main|p|a|h\d|ul|table|img|frameset)[\s>]", re.IGNORECASE)


async def broken_off_pages(new: Store, old: Store, earlier: Earlier) -> list[StoredPage]:
    """Those that used to be longer, and to have an end."""
    graph, marked, found = Graph(old), stand_ins(old), []
    known = {page.fingerprint for page in marked_as_broken_off(old)}
    with StoredPages.of(new) as tonight, StoredPages.of(old) as before:
        for number, page in enumerate(tonight.where(_WHOLE), 1):
            if not number % _AT_ONCE:
                await asyncio.sleep(0)  # A lead or a part must keep up its lease.
            old_id = 0 if page.fingerprint in marked else graph.id_of(page.fingerprint) or 0
            was = next(before.where(f"id = ? AND {_WHOLE}", old_id), None)
            if (was and was.bytes <= page.bytes) or not _is_broken_off(tonight, page):
                continue
            was_broken_off = _is_broken_off(before, was) if was else None
            last_good = None if was_broken_off else earlier.version(page.fingerprint)
            if not last_good or last_good.bytes <= page.bytes:
                continue
            # With no last good body to look at, it may always have lacked an end. A stump has lost links too.
            links = set(unpack(new.records.links(page.id).fingerprints))
            had_an_end = was_broken_off is False or page.fingerprint in known
            if had_an_end or not links.issuperset(unpack(last_good.links or b"")):
                found.append(page)
    return found


def marked_as_broken_off(store: Store) -> list[StoredPage]:
    """Those that an earlier refresh has found."""
    marked = "fingerprint IN (SELECT value FROM json_each(?))", json.dumps(list(stand_ins(store)))
    with StoredPages.of(store) as pages:
        return [page for page in pages.where(*marked) if _is_broken_off(pages, page)]


def _is_broken_off(pages: StoredPages, page: StoredPage) -> bool | None:
    """None if its body is not stored."""
    try:
        body = pages.response(page).body
    except MissingBodyError:
        return None
    if _END.search(body):
        return False
    markup = _TEXT.sub(b"", body)
    unclosed = sum(-1 if slash else 1 for slash in _CONTAINER.findall(markup))
    return unclosed > 0 or bool(_HEAD.search(markup) and not _PAST_THE_HEAD.search(markup))
