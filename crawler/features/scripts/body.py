"""A body as a handler reads it, in the crawl's own process. Each part is made when it is first asked for."""

import threading
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from selectolax.lexbor import LexborNode

from ...core import formats, headers
from ...core.model import Headers
from ...parse import decoding, places, shadow, streaming
from ...parse.head import read_head
from ...parse.resolving import Resolver, Resolvers
from ...parse.selectors import Selectable

if TYPE_CHECKING:
    from parsel import Selector, SelectorList

    from ...parse.xpath import Element

Node = LexborNode


class _Caches(threading.local):
    def __init__(self) -> None:
        self.resolvers = Resolvers(keeps_routes=True)


_caches = _Caches()


class LazyBody(Selectable):
    """`has_tree` says that a parser process has built the body's tree within its limits."""

    def __init__(self, url: str, received: Headers, body: bytes, has_tree: bool) -> None:
        self.url, self._content_type, self._body = url, headers.content_type(received), body
        self._media, self._has_tree = formats.media_type(self._content_type), has_tree

    @cached_property
    def _decoded(self) -> tuple[str, str]:
        is_html = formats.is_html(self._media) or (self._media is None and self._has_tree)
        return (decoding.html_text if is_html else decoding.other_text)(self._content_type, self._body)

    @property
    def encoding(self) -> str:
        return self._decoded[0] if self._has_tree else "utf-8"

    @property
    def text(self) -> str:
        return self._decoded[1]

    @cached_property
    def trees(self) -> shadow.Trees:  # type: ignore[override]
        if not self._has_tree:
            return [decoding.tree("")]
        return shadow.flatten(decoding.html_tree(self._content_type, self._body, *self._decoded))

    @cached_property
    def resolver(self) -> Resolver:  # type: ignore[override]
        base = None
        # A handler that uses only XPath is spared a second tree.
        if "root" not in vars(self) or self.root.find(".//base") is not None:
            written = self.trees[-1]  # A <base> in a shadow root counts for nothing.
            base = read_head(written, self.url, "*").base if written.css_first("base") else None
        return _caches.resolvers.at(base or self.url, self.encoding)

    def urls(self, hrefs: list[str]) -> list[str]:
        """Of those that lead to the web, each once."""
        targets = map(self.resolver.url, places.without_places(hrefs, self.trees[0], self.url))
        return list(dict.fromkeys(filter(None, targets)))

    @cached_property
    def _is_xml(self) -> bool:
        if not self._has_tree or self._media == "application/xhtml+xml":
            return False
        if (self._media or "").endswith("xml"):
            return True
        start = self.text[:1000].lstrip()  # Feeds are often sent as text/html or text/plain.
        return start.startswith(("<?xml", "<rss", "<feed")) and "html" not in start.partition("?>")[2][:20]

    @cached_property
    def root(self) -> "Element":
        from ...parse import xpath

        if self._is_xml:
            return xpath.xml_root(self.text, keeps_default_namespace=False)
        if self._has_tree and self._media == "text/html" and not streaming.is_streamed(self._body):
            root = xpath.well_formed(decoding.cheapest(self._body, *self._decoded))
            if root is not None:
                return root
        return super().root

    @cached_property
    def namespaces(self) -> Mapping[str, str]:  # type: ignore[override]
        from ...parse import xpath

        return xpath.prefixes(self.root) if self._is_xml else {}

    def xpath(
        self, query: str, namespaces: Mapping[str, str] | None, variables: Mapping[str, Any]
    ) -> "SelectorList[Selector]":
        from ...parse import xpath

        root = self._root_as_written if namespaces and self._is_xml else self.root
        known = {**self.namespaces, **(namespaces or {})}
        top: Selector = xpath.Selector(root=root, type="xml" if self._is_xml else "html", namespaces=known)
        return top.xpath(query, **variables)

    @cached_property
    def _root_as_written(self) -> "Element":
        from ...parse import xpath

        return xpath.xml_root(self.text, keeps_default_namespace=True)
