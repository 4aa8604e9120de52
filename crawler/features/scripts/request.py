"""The request that a handler yields."""

import json as json_module
import re
import sys
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar

from ada_url import join_url

from ...core import model, requests, urls
from ...core.actions import Action, stored
from ...core.errors import UsageError
from ...core.settings import Settings
from ...core.settings.headers import CONTROL
from . import payloads
from .values import as_json

if TYPE_CHECKING:
    from .response import Failure, Response

Yielded = Iterable[Any] | AsyncIterable[Any] | Awaitable[Iterable[Any] | None] | None
Handler = Callable[["Response"], Yielded]
ErrorHandler = Callable[["Failure"], Yielded]

F = TypeVar("F")

MAX_BYTES = 1_000_000
MAX_PRIORITY = 1_000_000_000
_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_OUR_HEADERS = ("host", "content-length", "transfer-encoding", "connection")


class FormOptions(TypedDict, total=False):
    meta: Mapping[str, Any] | None
    headers: Mapping[str, str] | None
    params: Mapping[str, Any] | None
    priority: int
    accept: Iterable[int]
    key: str | int | None
    render: bool | None
    wait_for: str | None
    actions: Iterable[Action]
    on_error: ErrorHandler | None


class RequestOptions(FormOptions, total=False):
    method: str
    form: Mapping[str, Any] | None
    json: Any
    body: bytes | str | None
    files: payloads.Files | None


class Request:
    """A URL to fetch, and the function that gets its response. With no `handler`, that is the current one.

    `meta` comes back as `response.meta`, and must be JSON. `form`, `files`, `json` or `body` makes the
    request a POST, unless `method` names something other than GET. A higher `priority` goes first. The
    handler also gets the statuses in `accept`, and `on_error` gets a Failure if it gets nothing. Requests are
    one if their method, URL, body, `key` and `actions` agree. `render` and `wait_for` override --render and
    --wait-for, and `actions` are done in the browser before the handler gets the page.
    Raises UsageError, a ValueError, for what cannot be sent or stored.
    """

    __slots__ = ("_is_form", "_is_link", "_request", "handler", "on_error", "url")

    def __init__(
        self,
        url: str,
        handler: Handler | None = None,
        *,
        meta: Mapping[str, Any] | None = None,
        method: str = "GET",
        headers: Mapping[str, str] | None = None,
        params: Mapping[str, Any] | None = None,
        form: Mapping[str, Any] | None = None,
        json: Any = None,
        priority: int = 0,
        accept: Iterable[int] = (),
        key: str | int | None = None,
        render: bool | None = None,
        wait_for: str | None = None,
        body: bytes | str | None = None,
        files: payloads.Files | None = None,
        on_error: ErrorHandler | None = None,
        actions: Iterable[Action] = (),
    ) -> None:
        query = "" if params is None else payloads.query(payloads.entries(params, "params"))
        self.url = _absolute(url, query)
        self.handler, self.on_error = _findable(handler, "handler"), _findable(on_error, "on_error")
        self._is_link = self._is_form = False
        body, implied = payloads.payload(form, json, body, files)
        _require(isinstance(method, str) and _TOKEN.fullmatch(method), "method must be a word such as POST")
        _require(
            isinstance(priority, int) and abs(priority) <= MAX_PRIORITY,
            "priority must be a whole number, within a billion of 0",
        )
        _require(meta is None or isinstance(meta, Mapping), "meta must be a dict")
        _require(key is None or isinstance(key, str | int), "key must be text or a whole number")
        _require(render is None or isinstance(render, bool), "render must be True, False or None")
        _require(wait_for is None or isinstance(wait_for, str), "wait_for must be a CSS selector")
        if key is None and query and urls.drops_a_parameter(query):
            key = query  # The script has named it on purpose, so it tells requests apart.
        self._request = model.Request(
            self.url,
            model.Kind.REQUEST,
            headers=implied | checked_headers(headers),
            method="POST" if implied and method.upper() == "GET" else method.upper(),
            body=body,
            meta=as_json(dict(meta), "meta") if meta else "",
            priority=int(priority),
            accept=_statuses(accept),
            key=None if key is None else str(key),
            render=render,
            wait_for=wait_for,
            actions=stored(actions),
        )
        _require(render is not False or not self._request.actions, "actions cannot go with render=False")
        size = len(body) + len(self._request.meta) + sum(map(len, self._request.headers.values()))
        _require(
            size + len(str(key)) + len(self._request.actions) <= MAX_BYTES,
            f"body, headers and meta exceed {MAX_BYTES // 10**6} MB",
        )

    @property
    def method(self) -> str:
        return self._request.method

    @property
    def headers(self) -> Mapping[str, str]:
        """By lower-case name."""
        return MappingProxyType(self._request.headers)

    @property
    def body(self) -> bytes:
        return self._request.body

    @property
    def meta(self) -> Mapping[str, Any]:
        return MappingProxyType(json_module.loads(self._request.meta or "{}"))

    def __repr__(self) -> str:
        return f"<Request {self._request.method} {urls.without_credentials(self.url)}>"


def as_link(request: Request) -> Request:
    """Make it obey --scope."""
    request._is_link = True
    return request


def from_form(request: Request) -> Request:
    """Make it name its page, even if it is a GET."""
    request._is_form = True
    return request


def from_page(
    request: Request, sent: model.Request, page: str, html: bytes, settings: Settings
) -> model.Request:
    """`sent`, with the headers that a browser would give it on that page."""
    is_plain = sent.method in ("GET", "HEAD") and not request._is_form
    return sent if is_plain else requests.as_from_page(sent, page, html, settings)


def to_send(request: Request, handler: str = "", on_error: str = "", renders: bool = False) -> model.Request:
    kind = model.Kind.PAGE if request._is_link else model.Kind.REQUEST
    url = urls.without_credentials(request.url.partition("#")[0])
    if requests.keeps_route(request._request, renders):
        url += urls.route(request.url)
    return request._request._replace(url=url, kind=kind, handler=handler, on_error=on_error)


def _require(holds: object, complaint: str) -> None:
    if not holds:
        raise UsageError(f"a Request's {complaint}")


def _absolute(url: str, query: str) -> str:
    _require(isinstance(url, str), f"URL must be text, not {type(url).__name__}")
    try:
        absolute = join_url("about:blank", url)
    except ValueError:
        absolute = ""
    if not absolute.startswith(("http://", "https://")):
        shown = urls.without_credentials(url)[:200]
        raise UsageError(
            f"{shown!r} is not an absolute http or https URL (response.follow takes a relative one)"
        )
    if query:
        address, mark, fragment = absolute.partition("#")
        joint = "?" if "?" not in address else "" if address.endswith(("?", "&")) else "&"
        absolute = f"{address}{joint}{query}{mark}{fragment}"
    return absolute


def _findable(handler: F, what: str) -> F:
    """Only a handler's name is stored, so that a later run must be able to look it up."""
    if handler is None:
        return handler
    module = sys.modules.get(getattr(handler, "__module__", ""))
    name = getattr(handler, "__name__", type(handler).__name__)
    if not (callable(handler) and getattr(module, name, None) is handler):
        raise UsageError(
            f"a Request's {what} must be a function at the top level of its module, and {name} is not"
        )
    return handler


def checked_headers(headers: Mapping[str, str] | None) -> dict[str, str]:
    if headers is None:
        return {}
    _require(isinstance(headers, Mapping), "headers must be a dict")
    for name, value in headers.items():  # A value may be a secret, so no message repeats it.
        _require(isinstance(name, str) and _TOKEN.fullmatch(name), "headers must have names such as X-Key")
        _require(name.lower() not in _OUR_HEADERS, f"{name} header is the crawler's to set")
        _require(
            isinstance(value, str) and not CONTROL.search(value), f"{name} header must be one line of text"
        )
    return {name.lower(): value.strip() for name, value in headers.items()}


def _statuses(accept: Iterable[int]) -> tuple[int, ...]:
    statuses = tuple(accept) if isinstance(accept, Iterable) else (accept,)
    _require(
        all(isinstance(status, int) and 100 <= status <= 999 for status in statuses),
        "accept must list statuses, such as [404]",
    )
    return tuple(map(int, statuses))
