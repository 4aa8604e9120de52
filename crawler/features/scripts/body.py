"""A body as a handler reads it, in the crawl's own process. Each part is made when it is first asked for."""

import threading
from functools import cached_property

from selectolax.lexbor import LexborNode

from ...core import formats, headers
from ...core.errors import UsageError
from ...core.model import Headers
from ...parse import decoding, places, selectors, shadow
from ...parse.head import read_head
from ...parse.resolving import Resolver, Resolvers

Node = LexborNode


class _Caches(threading.local):
    def __init__(self) -> None:
        self.resolvers = Resolvers(keeps_routes=True)


_caches = _Caches()


class LazyBody:
    """`has_tree` says that a parser process has built the body's tree within its limits."""

    def __init__(self, url: str, received: Headers, body: bytes, has_tree: bool) -> None:
        self._url, self._content_type, self._body = url, headers.content_type(received), body
        self._has_tree = has_tree

    @cached_property
    def _decoded(self) -> tuple[str, str]:
        media = formats.media_type(self._content_type)
        is_html = formats.is_html(media) or (media is None and self._has_tree)
        return (decoding.html_text if is_html else decoding.other_text)(self._content_type, self._body)

    @property
    def text(self) -> str:
        return self._decoded[1]

    @cached_property
    def _trees(self) -> shadow.Trees:
        if not self._has_tree:
            return [decoding.tree("")]
        return shadow.flatten(decoding.html_tree(self._content_type, self._body, *self._decoded))

    def css(self, selector: str) -> list[Node]:
        return shadow.select(self._trees, selector)

    def css_first(self, selector: str) -> Node | None:
        return shadow.tree_for(self._trees, selector).css_first(selector)

    @cached_property
    def resolver(self) -> Resolver:
        written = self._trees[-1]  # A <base> in a shadow root counts for nothing.
        base = read_head(written, self._url, "*").base if written.css_first("base") else None
        return _caches.resolvers.at(base or self._url, self._decoded[0] if self._has_tree else "utf-8")

    def urls(self, hrefs: list[str]) -> list[str]:
        """Of those that lead to the web, each once."""
        targets = map(self.resolver.url, places.without_places(hrefs, self._trees[0], self._url))
        return list(dict.fromkeys(filter(None, targets)))

    def values(self, selector: str, within: Node | None, only_first: bool) -> list[str]:
        if "::text" in selector or "::attr(" in selector:
            raise UsageError(
                f"{selector!r} is Scrapy's form: write CSS for text, or CSS@NAME for an attribute"
            )
        css, attribute = selectors.split_selector(selector)
        nodes = selectors.inside(within, css) if within is not None else self.css(css)
        values = []
        for node in nodes:
            value = (
                selectors.text_of(node)
                if attribute is None
                else selectors.value_of(node, attribute, self.resolver)
            )
            if value is not None:
                values.append(value)
                if only_first:
                    break
        return values
