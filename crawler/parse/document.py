"""A body as a handler reads it, in the crawl's own process. Each part is made when it is first asked for."""

import threading
from functools import cached_property

from selectolax.lexbor import LexborHTMLParser, LexborNode

from ..model import Headers, UsageError
from ..policy import formats, headers
from . import decoding, fields, places
from .head import read_head
from .resolving import Resolver, Resolvers

Node = LexborNode


class _Caches(threading.local):
    def __init__(self) -> None:
        self.resolvers = Resolvers(keeps_routes=True)


_caches = _Caches()


class Document:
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
    def tree(self) -> LexborHTMLParser:
        return (
            decoding.html_tree(self._content_type, self._body, *self._decoded)
            if self._has_tree
            else decoding.tree("")
        )

    @cached_property
    def resolver(self) -> Resolver:
        base = read_head(self.tree, self._url, "*").base if self.tree.css_first("base") else None
        return _caches.resolvers.at(base or self._url, self._decoded[0] if self._has_tree else "utf-8")

    def urls(self, hrefs: list[str]) -> list[str]:
        """Of those that lead to the web, each once."""
        found = map(self.resolver.url, places.without_places(hrefs, self.tree, self._url))
        return list(dict.fromkeys(filter(None, found)))

    def values(self, selector: str, within: Node | None, only_first: bool) -> list[str]:
        if "::text" in selector or "::attr(" in selector:
            raise UsageError(
                f"{selector!r} is Scrapy's form: write CSS for text, or CSS@NAME for an attribute"
            )
        css, attribute = fields.split_selector(selector)
        nodes = fields.inside(within, css) if within is not None else dict.fromkeys(self.tree.css(css))
        found = []
        for node in nodes:
            value = (
                fields.text_of(node) if attribute is None else fields.value_of(node, attribute, self.resolver)
            )
            if value is not None:
                found.append(value)
                if only_first:
                    break
        return found
