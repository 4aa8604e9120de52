"""What came of rendering a page, and storing that with its response, so that a replay needs no browser.

The stored `dom` starts with a frame that zstd skips, so other readers get only the HTML. That frame holds the
rest of the snapshot, compressed.
"""

import json
import logging
import struct
from typing import Any, NamedTuple

from ...core.compression import DamagedBodyError, compress, decompress
from ...core.model import Original, Response

log = logging.getLogger(__name__)

_PASSED_OVER = "null"
_SKIPPABLE = struct.Struct("<II")  # RFC 8878, section 3.1.2: the magic number, and the length.
_MAGIC = 0x184D2A50


class Recipe(NamedTuple):
    """What is done to a page, besides its request's actions. A snapshot stands only for the same again."""

    wait_for: str | None = None
    scroll: int = 0
    click: str | None = None
    max_clicks: int = 0
    screenshot: bool = False


class Missing(NamedTuple):
    """A script, or data, that a page did not get."""

    url: str
    cause: str
    may_pass: bool
    """Asking again could give it."""
    is_pending: bool = False
    """The page's time ran out first, as it does if the page polls or listens for news."""
    is_cut: bool = False


class Snapshot(NamedTuple):
    html: str
    url: str
    """Where the page has moved to."""
    navigations: list[str]
    is_blank: bool
    is_settled: bool
    asked: list[tuple[str, str]]
    missing: list[Missing]
    fetched: list[Any]
    """As `actions.FETCHED` has them."""
    visited: list[str]
    failure: str | None = None
    """Of an action."""
    lack: str | None = None
    """What waiting, scrolling or clicking did not get to."""
    has_click: bool = False
    screenshot: str = ""
    """A PNG, in Base64."""


def kept(response: Response, snapshot: Snapshot, recipe: Recipe) -> Response:
    if not response.original:
        return response
    rest = compress(json.dumps(snapshot[1:]).encode())
    dom = _SKIPPABLE.pack(_MAGIC, len(rest)) + rest + compress(snapshot.html.encode(errors="replace"))
    return _with(response, dom, json.dumps(recipe[:-1]))


def passed_over(response: Response) -> Response:
    """Under --render auto, the page was not worth rendering."""
    is_noted = response.original and response.original.dom_notes
    return response if is_noted else _with(response, b"", _PASSED_OVER)


def is_sample(response: Response, is_due: bool) -> bool:
    """A replay takes the samples that the crawl took, though its pages come in another order."""
    notes = response.original and response.original.dom_notes
    return notes != _PASSED_OVER if notes else is_due


def recall(url: str, response: Response, recipe: Recipe) -> Snapshot | None:
    if not (original := response.original) or original.dom_notes != json.dumps(recipe[:-1]):
        return None
    try:
        snapshot = read(original)
    except DamagedBodyError:
        log.warning("the stored rendering of %s is damaged, so it is rendered again", url)
        return None
    return snapshot if snapshot.screenshot or not recipe.screenshot else None


def read(original: Original) -> Snapshot:
    """Raises DamagedBodyError."""
    try:
        end = _SKIPPABLE.size + _SKIPPABLE.unpack_from(original.dom)[1]
        rest = json.loads(decompress(original.dom[_SKIPPABLE.size : end]))
        snapshot = Snapshot(decompress(original.dom[end:]).decode(), *rest)
    except (struct.error, ValueError, TypeError) as error:
        raise DamagedBodyError(error) from None
    return snapshot._replace(missing=[Missing(*resource) for resource in snapshot.missing])


def _with(response: Response, dom: bytes, notes: str) -> Response:
    if not response.original:
        return response
    return response._replace(original=response.original._replace(dom=dom, dom_notes=notes, is_stored=False))
