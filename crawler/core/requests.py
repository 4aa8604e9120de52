"""Requests that are more than a plain GET: how they are stored, told apart, and redirected."""

import json
from typing import Any

import mmh3

from . import urls
from .model import Link, Request
from .settings import Settings
from .settings.headers import is_secret_header

_OPTIONS = {name: default for name, default in Request._field_defaults.items() if name != "depth"}
_IDEMPOTENT = frozenset({"GET", "HEAD", "OPTIONS", "PUT", "DELETE"})  # RFC 9110, section 9.2.2.
ACCEPT_JSON = "application/json, */*;q=0.5"
NO_COOKIES = {"cookie": ""}
"""A request with this header sends no cookies, and keeps none."""


def stored(request: Request) -> str | None:
    """All but its URL, kind and depth, as JSON. None for a plain GET."""
    options: dict[str, Any] = {
        name: value for name, default in _OPTIONS.items() if (value := getattr(request, name)) != default
    }
    if request.body:
        options["body"] = request.body.decode("latin-1")
    return json.dumps(options, separators=(",", ":")) if options else None


def restored(url: str, kind: int, depth: int, text: str | None) -> Request:
    if text is None:
        return Request(url, kind, depth)
    options = json.loads(text)
    return Request(url, kind, depth, **options | {"body": options.get("body", "").encode("latin-1")})


def link(request: Request) -> Link:
    """Two requests have one fingerprint if their method, URL, body, key and actions agree."""
    url, fingerprint, kind = urls.link(request.url, request.kind)
    if request.method != "GET" or request.body or request.key is not None or request.actions:
        identity = json.dumps([request.method, urls.key(request.url), request.key]).encode() + request.body
        fingerprint = mmh3.mmh3_x64_128_stupledigest(identity + request.actions.encode())[0]
    return url, fingerprint, kind


def link_to(url: str, kind: int, text: str | None) -> Link:
    """The same, from a request's stored form."""
    return link(restored(url, kind, 0, text)) if text else urls.link(url, kind)


def keeps_route(request: Request, renders: bool) -> bool:
    """Whether a route is part of its URL. `renders` says whether rendering is on for the whole crawl."""
    if request.render is not None:
        return request.render
    return renders or request.wait_for is not None or bool(request.actions)


def is_repeatable(request: Request) -> bool:
    return request.method in _IDEMPOTENT


def uses_cookies(request: Request) -> bool:
    return request.headers.get("cookie") != ""


def as_from_page(request: Request, page: str, html: bytes, settings: Settings) -> Request:
    """With the Origin and the Referer that a browser gives a form on that page. Sites check them for CSRF.

    A page that does not name the request's host has no form for it, and its origin would only be refused.
    The headers of the request itself, and those of -H, come first.
    """
    source, target = urls.origin(page), urls.origin(request.url)
    if urls.domain(source.host) != urls.domain(target.host) and target.host.encode() not in html:
        return request
    usual = _referer(urls.document(page), target)
    if request.method != "GET":
        usual["origin"] = source.url if source.secure <= target.secure else "null"
    for name, _ in settings.headers:
        usual.pop(name.lower(), None)
    return request._replace(headers=usual | dict(request.headers))


def _referer(page: str, target: urls.Origin) -> dict[str, str]:
    """By browsers' default policy, strict-origin-when-cross-origin: a path or a query may be a secret."""
    source = urls.origin(page)
    if source.secure > target.secure:
        return {}
    return {"referer": page if source.url == target.url else f"{source.url}/"}


def redirected(request: Request, status: int, url: str) -> Request:
    """The request that follows a redirect, as in the Fetch standard."""
    headers, source, target = dict(request.headers), urls.origin(request.url), urls.origin(url)
    if (status in (301, 302) and request.method == "POST") or (status == 303 and request.method != "HEAD"):
        headers = {name: value for name, value in headers.items() if not name.startswith("content-")}
        headers.pop("origin", None)
        request = request._replace(method="GET", body=b"")
    if source.site != target.site or source.secure > target.secure:
        headers = {name: value for name, value in headers.items() if not is_secret_header(name)}
    if headers.get("referer", "").startswith(f"{source.url}/"):
        headers |= _referer(headers.pop("referer"), target)
    return request._replace(url=url, headers=headers)
