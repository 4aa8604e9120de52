"""What a script's functions get, a response or a failure, and the exceptions with which they reject one."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, Unpack

from multidict import CIMultiDict, CIMultiDictProxy

from ...core import model
from ...core.errors import SelectorError, UsageError
from ...parse import selectors
from .body import LazyBody, Node
from .payloads import Files
from .request import FormOptions, Handler, Request, RequestOptions, as_link, from_form, to_send

if TYPE_CHECKING:
    from parsel import Selector, SelectorList


class Retry(Exception):
    """Raise it in a handler to have the request sent again, even a POST. It counts against --retries."""


class LoggedOut(Exception):
    """Raise it in a handler to have `login` run again, and the request repeated."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Failure:
    """A request whose last try has failed. `error` is None if the site has answered, with a `status`."""

    url: str
    status: int | None
    error: str | None
    error_detail: str | None
    meta: dict[str, Any]


class Response:
    """An answer from a site. The selectors find nothing in a body that is neither HTML nor XML."""

    def __init__(
        self,
        request: model.Request,
        response: model.Response,
        has_tree: bool,
        fetched: Sequence["Response"] = (),
    ) -> None:
        self.url: str = request.url
        self.status: int = response.status or 0
        self.body: bytes = response.body
        self.depth: int = request.depth
        self.meta: dict[str, Any] = json.loads(request.meta) if request.meta else {}
        self.fetched: list[Response] = list(fetched)
        """The answers to a rendered page's own `fetch` and XHR requests, in the order in which it asked."""
        self._headers = response.headers
        self._body = LazyBody(request.url, response.headers, response.body, has_tree)

    @classmethod
    def from_html(
        cls,
        html: str | bytes,
        url: str = "https://example.org/",
        *,
        status: int = 200,
        headers: Mapping[str, str] | None = None,
        meta: Mapping[str, Any] | None = None,
    ) -> Self:
        """A response with no request, for testing a handler. The body may be XML or JSON too."""
        received = {name.lower(): value for name, value in (headers or {}).items()}
        media = received.setdefault("content-type", "text/html").partition(";")[0]
        if isinstance(html, str):
            html, received["content-type"] = html.encode(), f"{media}; charset=utf-8"
        response = model.Response(status=status, headers=received, body=html)
        return cls(to_send(Request(url, meta=meta), renders=True), response, has_tree=True)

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

    def xpath(
        self, query: str, namespaces: Mapping[str, str] | None = None, **variables: Any
    ) -> "SelectorList[Selector]":
        """parsel's selectors. XML needs no prefix for its default namespace, unless you give `namespaces`."""
        return self._body.xpath(query, namespaces, variables)

    def get(
        self, selector: str, within: "Node | Selector | None" = None, *, keep_whitespace: bool = False
    ) -> str | None:
        """The first match's text, or its attribute for `CSS@ATTRIBUTE`. URLs are made absolute.

        A selector that starts with `/`, `./` or `(` is XPath. The text is on one line, unless
        `keep_whitespace`.
        """
        return next(self._values(selector, within, keep_whitespace), None)

    def getall(
        self, selector: str, within: "Node | Selector | None" = None, *, keep_whitespace: bool = False
    ) -> list[str]:
        return list(self._values(selector, within, keep_whitespace))

    def _values(self, selector: str, within: Any, keep_whitespace: bool) -> Iterator[str]:
        if within is not None and not isinstance(within, Node):
            if not hasattr(within := getattr(within, "root", None), "tag"):
                raise UsageError("within must be one element, from css() or xpath()")
            if not selectors.is_xpath(selector):
                raise SelectorError(f"{selector!r} must be XPath, such as ./a, within a match of xpath()")
        return self._body.values(selector, within, keep_whitespace)

    def follow(
        self,
        target: "str | Node | Selector | None",
        handler: Handler | None = None,
        **request: Unpack[RequestOptions],
    ) -> Request:
        """A request for a URL, which may be relative, or for an element's `href`. It may be on any host."""
        href = _href(target.attributes) if isinstance(target, Node) else getattr(target, "root", target)
        href = _href(href.attrib) if hasattr(href, "attrib") else href  # type: ignore[union-attr]
        if not isinstance(href, str):
            raise UsageError(f"follow() needs a URL or a node with an href, and got {target!r}")
        if (url := self._body.resolver.url(href)) is None:
            raise UsageError(f"{href[:200]!r} is not an http or https URL")
        return Request(url, handler, **request)

    def links(
        self, css: str = "a", handler: Handler | None = None, **request: Unpack[RequestOptions]
    ) -> list[Request]:
        """A request for each element that matches, and links to the web. These obey --scope."""
        hrefs = dict.fromkeys(filter(None, (_href(node.attributes) for node in self._body.nodes(css))))
        targets = self._body.urls(list(hrefs))
        return [as_link(Request(url, handler, **request)) for url in targets]

    def submit(
        self,
        form: str = "form",
        fields: Mapping[str, Any] | None = None,
        handler: Handler | None = None,
        *,
        files: Files | None = None,
        **request: Unpack[FormOptions],
    ) -> Request:
        """The request that a browser sends on Enter, once `fields` are filled in.

        `form` is a selector of the form, or of the button to press. A field may be a list, None to leave it
        out, or for a checkbox True or False.
        """
        from . import forms

        url, method, body, headers = forms.submit(self._body, form, fields, files)
        request["headers"] = {**headers, **(request.get("headers") or {})}
        return from_form(Request(url, handler, method=method, body=body if headers else None, **request))


def _href(attributes: Mapping[str, str | None]) -> str | None:
    return attributes.get("href") or attributes.get("xlink:href") or attributes.get("src")
