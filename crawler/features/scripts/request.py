"""The request that a handler yields."""

import json as json_module
import re
import sys
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Mapping
from dataclasses import fields, is_dataclass
from typing import TYPE_CHECKING, Any, TypedDict
from urllib.parse import urlencode

from ada_url import join_url

from ...core import model, requests, urls
from ...core.errors import UsageError
from ...core.settings.headers import CONTROL

if TYPE_CHECKING:
    from .response import Response

Handler = Callable[["Response"], Iterable[Any] | AsyncIterable[Any] | Awaitable[Iterable[Any] | None] | None]

MAX_BYTES = 1_000_000
MAX_PRIORITY = 1_000_000_000
_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_OUR_HEADERS = ("host", "content-length", "transfer-encoding", "connection")


class RequestOptions(TypedDict, total=False):
    meta: Mapping[str, Any] | None
    method: str
    headers: Mapping[str, str] | None
    params: Mapping[str, Any] | None
    form: Mapping[str, Any] | None
    json: Any
    priority: int
    accept: Iterable[int]
    key: str | int | None
    render: bool | None
    wait_for: str | None


class Request:
    """A URL to fetch, and the function that gets its response. With no `handler`, that is the current one.

    `meta` comes back as `response.meta`, and must be JSON. `form` or `json` makes the request a POST, unless
    `method` names something other than GET. A higher `priority` goes first. The handler also gets the
    statuses in `accept`. Requests are one if their method, URL, body and `key` agree. `render` and `wait_for`
    override --render and --wait-for. Raises UsageError, a ValueError, for what cannot be sent or stored.
    """

    __slots__ = ("_is_link", "_request", "handler", "url")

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
    ) -> None:
        self.url, self.handler = _absolute(url, params), _findable(handler)
        self._is_link = False
        body, implied = _body(form, json)
        _require(isinstance(method, str) and _TOKEN.fullmatch(method), "method must be a word such as POST")
        _require(
            isinstance(priority, int) and abs(priority) <= MAX_PRIORITY,
            "priority must be a whole number, within a billion of 0",
        )
        _require(meta is None or isinstance(meta, Mapping), "meta must be a dict")
        _require(key is None or isinstance(key, str | int), "key must be text or a whole number")
        _require(render is None or isinstance(render, bool), "render must be True, False or None")
        _require(wait_for is None or isinstance(wait_for, str), "wait_for must be a CSS selector")
        if key is None and params and urls.drops_a_parameter(query := _encoded(params, "params")):
            key = query  # The script has named it on purpose, so it tells requests apart.
        self._request = model.Request(
            self.url,
            model.Kind.REQUEST,
            headers=implied | _headers(headers),
            method="POST" if implied and method.upper() == "GET" else method.upper(),
            body=body,
            meta=as_json(dict(meta), "meta") if meta else "",
            priority=int(priority),
            accept=_statuses(accept),
            key=None if key is None else str(key),
            render=render,
            wait_for=wait_for,
        )
        size = len(body) + len(self._request.meta) + sum(map(len, self._request.headers.values()))
        _require(size + len(str(key)) <= MAX_BYTES, f"body, headers and meta exceed {MAX_BYTES // 10**6} MB")

    def __repr__(self) -> str:
        return f"<Request {self._request.method} {urls.without_credentials(self.url)}>"


def as_link(request: Request) -> Request:
    """Make it obey --scope."""
    request._is_link = True
    return request


def to_send(request: Request, handler: str = "", renders: bool = False) -> model.Request:
    kind = model.Kind.PAGE if request._is_link else model.Kind.REQUEST
    url = urls.without_credentials(request.url.partition("#")[0])
    if requests.keeps_route(request._request, renders):
        url += urls.route(request.url)
    return request._request._replace(url=url, kind=kind, handler=handler)


def as_json(value: Any, what: str) -> str:
    try:
        text = _encode(value)
        text.encode()  # A lone surrogate fails here.
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"{what} is not JSON: {error}") from None
    return text


def _fields_of(value: Any) -> dict[str, Any]:
    if isinstance(value, Mapping):
        return dict(value)
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    raise TypeError(f"it holds a value of type {type(value).__name__}")


_encode = json_module.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_fields_of).encode


def _require(holds: object, complaint: str) -> None:
    if not holds:
        raise UsageError(f"a Request's {complaint}")


def _absolute(url: str, params: Mapping[str, Any] | None) -> str:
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
    if query := _encoded(params, "params"):
        address, mark, fragment = absolute.partition("#")
        joint = "?" if "?" not in address else "" if address.endswith(("?", "&")) else "&"
        absolute = f"{address}{joint}{query}{mark}{fragment}"
    return absolute


def _findable(handler: Handler | None) -> Handler | None:
    """Only a handler's name is stored, so that a later run must be able to look it up."""
    module = sys.modules.get(getattr(handler, "__module__", ""))
    name = getattr(handler, "__name__", type(handler).__name__)
    if handler is not None and not (callable(handler) and getattr(module, name, None) is handler):
        raise UsageError(
            f"a Request's handler must be a function at the top level of its module, and {name} is not"
        )
    return handler


def _encoded(pairs: Mapping[str, Any] | None, what: str) -> str:
    _require(pairs is None or isinstance(pairs, Mapping), f"{what} must be a dict")
    return (
        urlencode({name: value for name, value in pairs.items() if value is not None}, doseq=True)
        if pairs
        else ""
    )


def _body(form: Mapping[str, Any] | None, json: Any) -> tuple[bytes, dict[str, str]]:
    """With the headers that go with it."""
    _require(form is None or json is None, "body is either form or json, not both")
    if json is not None:
        headers = {"content-type": "application/json", "accept": requests.ACCEPT_JSON}
        return as_json(json, "a Request's json").encode(), headers
    if form is not None:
        return _encoded(form, "form").encode(), {"content-type": "application/x-www-form-urlencoded"}
    return b"", {}


def _headers(headers: Mapping[str, str] | None) -> dict[str, str]:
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
