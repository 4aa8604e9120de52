"""The usual causes of a crawl that gives less than its user hoped for, each with the next step."""

from collections.abc import Iterator

from ..core import formats
from ..core.settings import Settings
from ..store import queries
from ..store.database import Store


def hints(store: Store, settings: Settings) -> Iterator[str]:
    statuses = {status for status in store.counts("status") if not 300 <= status < 400}
    if queries.has_read_a_page(store):
        yield from _about_pages(store, settings, statuses)


def _has_unread_pdfs(store: Store, settings: Settings) -> bool:
    if not store.counts("type").keys() & formats.PDF_TYPES:
        return False
    # Without the extra they are not downloaded. An extra that fails to load leaves word in their records.
    detail = formats.NEEDS_PDF_EXTRA if settings.reads_pdfs else None
    return any(store.records.has_unread(media, detail) for media in formats.PDF_TYPES)


def _about_pages(store: Store, settings: Settings, statuses: set[int]) -> Iterator[str]:
    if settings.makes_items and not store.items.count():
        yield (
            f"--each {settings.each} matched nothing on any page"
            if settings.each
            else "no handler has yielded an item"
        )
    elif (
        statuses == {200}
        and not settings.part
        and not settings.makes_items
        and settings.links
        and settings.depth != 0
        and queries.has_no_links(store)
    ):
        if store.counts("mark").get("truncated"):
            yield "no link was found before the body was cut: see --max-bytes and --timeout"
        elif settings.renders:
            yield "no page has a link: try --sitemaps, or --render always with --wait-for if links come late"
        elif not store.counts("scripts"):  # An empty shell has had its own warning.
            yield "no page has a link: try --sitemaps, or --render auto if JavaScript makes them"
    if settings.content_selector and not queries.has_content(store, least=1):
        yield f"--content-selector {settings.content_selector} matched no text on any page"
    if settings.content in ("text", "markdown") and _has_unread_pdfs(store, settings):
        yield formats.NEEDS_PDF_EXTRA
    for extraction in settings.extract:
        name = extraction.partition("=")[0].strip()
        if not (store.items.has_field(name) if settings.each else queries.has_field(store, name)):
            yield f"--extract {extraction} matched nothing on any page"
