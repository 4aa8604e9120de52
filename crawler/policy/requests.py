"""Requests that are more than a plain GET: how they are stored, told apart, and redirected."""

import json
from typing import Any

import mmh3

from ..model import Link, Request
from . import urls

_OPTIONS = {name: default for name, default in Request._field_defaults.items() if name != "depth"}
_IDEMPOTENT = frozenset({"GET", "HEAD", "OPTIONS", "PUT", "DELETE"})  # RFC 9110, section 9.2.2.
_HARMLESS_HEADERS = ("accept", "content-type", "referer", "x-requested-with")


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
    """Two requests have one fingerprint if their method, URL, body and key agree."""
    url, fingerprint, kind = urls.link(request.url, request.kind)
    if request.method != "GET" or request.body or request.key is not None:
        identity = json.dumps([request.method, urls.key(request.url), request.key]).encode() + request.body
        fingerprint = mmh3.mmh3_x64_128_stupledigest(identity)[0]
    return url, fingerprint, kind


def link_to(url: str, kind: int, text: str | None) -> Link:
    """The same, from a request's stored form."""
    return link(restored(url, kind, 0, text)) if text else urls.link(url, kind)


def keeps_route(request: Request, renders: bool) -> bool:
    """Whether a route is part of its URL. `renders` says whether rendering is on for the whole crawl."""
    if request.render is not None:
        return request.render
    return renders or request.wait_for is not None


def is_repeatable(request: Request) -> bool:
    return request.method in _IDEMPOTENT


def is_harmless(header: str) -> bool:
    """Any other header of a handler's may be a key to the site."""
    return header.lower().startswith(_HARMLESS_HEADERS)


def redirected(request: Request, status: int, url: str) -> Request:
    """The request that follows a redirect, as in the Fetch standard."""
    headers, source, target = request.headers, urls.origin(request.url), urls.origin(url)
    if (status in (301, 302) and request.method == "POST") or (status == 303 and request.method != "HEAD"):
        headers = {name: value for name, value in headers.items() if not name.startswith("content-")}
        request = request._replace(method="GET", body=b"")
    if source.site != target.site or source.secure > target.secure:
        headers = {name: value for name, value in headers.items() if is_harmless(name)}
    return request._replace(url=url, headers=headers)
