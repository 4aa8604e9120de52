"""The links between pages, as rows."""

from collections.abc import Iterator
from typing import NamedTuple

from ..audit.broken import BrokenLink as BrokenLink
from ..audit.broken import LinkCheck as LinkCheck
from ..model import Kind, UsageError
from ..store.database import Store
from ..store.graph import Graph


class Link(NamedTuple):
    source: str
    url: str
    nofollow: bool
    asset: bool


def require_graph(store: Store) -> None:
    if store.meta.links_dropped:
        raise UsageError("this crawl ran with --no-links, so it has no links: crawl with --restart --links")


def all_links(store: Store) -> Iterator[Link]:
    graph = Graph(store)
    for source, links in graph.pages():
        # A URL that is both a link and an asset is listed once, as a link.
        kinds: dict[int, int] = {}
        for fingerprint, kind in links:
            kinds.setdefault(fingerprint, kind)
        for fingerprint, kind in kinds.items():
            if url := graph.url(fingerprint):
                yield Link(source, url, kind == Kind.NOFOLLOW, kind == Kind.ASSET)
