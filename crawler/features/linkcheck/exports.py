"""The tables of links: all of them, the broken ones, and the redirects."""

from collections.abc import Iterator
from typing import NamedTuple

from ...core.errors import UsageError
from ...core.model import Kind
from ...core.tables import Table
from ...store.database import Store
from ...store.graph import Graph
from .broken import BrokenLink, LinkCheck
from .redirects import RedirectRow, Redirects


class LinkRow(NamedTuple):
    source: str
    url: str
    nofollow: bool
    asset: bool
    text: str | None


def table(what: str, store: Store) -> Table:
    if what == "redirects":
        return Table.of(RedirectRow, Redirects(store).rows())
    require_graph(store)
    left_out = _columns_left_out(store)
    if what == "links":
        return Table.of(LinkRow, _links(store), left_out)
    return Table.of(BrokenLink, LinkCheck(store).broken(with_places="file" not in left_out), left_out)


def require_graph(store: Store) -> None:
    if store.meta.links_dropped:
        raise UsageError("this crawl ran with --no-links, so it has no links: run it again with --links")


def _columns_left_out(store: Store) -> tuple[str, ...]:
    """Those that only a link check gives, and of them those that need a folder."""
    if not any(run["kept"].get("checks") for run in store.meta.runs):
        return "text", "file", "line"
    return () if store.meta.built_site else ("file", "line")


def _links(store: Store) -> Iterator[LinkRow]:
    graph, has_texts = Graph(store), "text" not in _columns_left_out(store)
    for source, links in graph.pages():
        texts = graph.texts(source.id) if has_texts else {}
        # A URL that is both a link and an asset is listed once, as a link.
        kinds: dict[int, int] = {}
        for fingerprint, kind in links:
            kinds.setdefault(fingerprint, kind)
        for fingerprint, kind in kinds.items():
            if url := graph.url(fingerprint):
                text = texts.get(str(fingerprint))
                yield LinkRow(source.url, url, kind == Kind.NOFOLLOW, kind == Kind.ASSET, text)
