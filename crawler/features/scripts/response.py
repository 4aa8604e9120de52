"""The response that a handler gets."""

import json
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Unpack

from multidict import CIMultiDict, CIMultiDictProxy

from ...core import model
from ...core.errors import UsageError
from .body import LazyBody, Node
from .request import Handler, Request, RequestOptions, as_link


class Response:
    """An answer from a site. The selectors find nothing in a body that is neither HTML nor XML."""

    def __init__(self, request: model.Request, response: model.Response, has_tree: bool) -> None:
        self.url: str = request.url
        self.status: int = response.status or 0
        self.body: bytes = response.body
        self.depth: int = request.depth
        self.meta: dict[str, Any] = json.loads(request.meta) if request.meta else {}
        self._headers = response.headers
        self._body = LazyBody(request.url, response.headers, response.body, has_tree)

    def __repr__(self) -> str:
        return f"<Response {self.status} {self.url}>"

    @cached_property
    def headers(self) -> Mapping[str, str]:
        """Names are matched in any case. The values of a repeated header are joined by commas."""
        return CIMultiDictProxy(
            CIMultiDict((name, value.replace("\n", ", ")) for name, value in self._headers.items())
        )

    @property
    def text(self) -> str:
        return self._body.text

    def json(self) -> Any:
        return json.loads(self.text)

    def css(self, selector: str) -> list[Node]:
        """The selectolax nodes that match, each once, in the page's order."""
        return self._body.css(selector)

    def css_first(self, selector: str) -> Node | None:
        return self._body.css_first(selector)

    def get(self, selector: str, within: Node | None = None) -> str | None:
        """The first match's text, or its attribute for `CSS@ATTRIBUTE`. URLs are made absolute."""
        return next(iter(self._body.values(selector, within, only_first=True)), None)

    def getall(self, selector: str, within: Node | None = None) -> list[str]:
        return self._body.values(selector, within, only_first=False)

    def follow(
        self, target: str | Node | None, handler: Handler | None = None, **request: Unpack[RequestOptions]
    ) -> Request:
        """A request for a URL, which may be relative, or for a node's `href`. It may be on any host."""
        href = _href(target) if isinstance(target, Node) else target
        if not isinstance(href, str):
            raise UsageError(f"follow() needs a URL or a node with an href, and got {target!r}")
        if (url := self._body.resolver.url(href)) is None:
            raise UsageError(f"{href[:200]!r} is not an http or https URL")
        return Request(url, handler, **request)

    def links(
        self, css: str = "a", handler: Handler | None = None, **request: Unpack[RequestOptions]
    ) -> list[Request]:
        """A request for each match that links to the web. These obey --scope."""
        hrefs = dict.fromkeys(filter(None, map(_href, self._body.css(css))))
        targets = self._body.urls(list(hrefs))
        return [as_link(Request(url, handler, **request)) for url in targets]


def _href(node: Node) -> str | None:
    attributes = node.attributes
    return attributes.get("href") or attributes.get("xlink:href") or attributes.get("src")
