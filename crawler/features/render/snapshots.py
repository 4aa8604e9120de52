"""Keeping a page's snapshot with its stored response, so that a replay needs no browser."""

import json
import logging
from typing import Any

from ...core.compression import DamagedBodyError, compress, decompress
from ...core.model import Response
from .tab import Snapshot
from .traffic import Missing

log = logging.getLogger(__name__)

_PASSED_OVER = "null"


def kept(response: Response, snapshot: Snapshot, recipe: list[Any]) -> Response:
    """`recipe` is what was done to the page. A snapshot stands only for the same again."""
    return _with(response, snapshot.html, json.dumps([recipe, *snapshot[1:]]))


def passed_over(response: Response) -> Response:
    """Under --render auto, the page was not worth rendering."""
    return (
        response if response.original and response.original.dom_notes else _with(response, "", _PASSED_OVER)
    )


def is_sample(response: Response, is_due: bool) -> bool:
    """A replay takes the samples that the crawl took, though its pages come in another order."""
    notes = response.original and response.original.dom_notes
    return notes != _PASSED_OVER if notes else is_due


def recall(url: str, response: Response, recipe: list[Any]) -> Snapshot | None:
    if not (original := response.original) or original.dom_notes in (None, _PASSED_OVER):
        return None
    try:
        made_by, *fields, missing = json.loads(original.dom_notes or "")
        html = decompress(original.dom).decode()
    except (DamagedBodyError, ValueError):
        log.warning("the stored rendering of %s is damaged, so it is rendered again", url)
        return None
    snapshot = Snapshot._make([html, *fields, [Missing(*resource) for resource in missing]])
    return snapshot if made_by == recipe else None


def _with(response: Response, html: str, notes: str) -> Response:
    if not response.original:
        return response
    dom = compress(html.encode(errors="replace"))
    return response._replace(original=response.original._replace(dom=dom, dom_notes=notes, is_stored=False))
