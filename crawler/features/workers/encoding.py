"""Leases and outcomes as JSON. Nothing that comes from the network is unpickled."""

from base64 import b64decode, b64encode
from typing import Any

from ...core import requests
from ...core.model import Kind, Lease, Links, Response
from ...core.results import Outcome, ParseResult

# Only these headers leave a worker, since a Set-Cookie may be a secret.
_READ_BY_THE_LEAD = {
    "content-type",
    "date",
    "etag",
    "last-modified",
    "location",
    "retry-after",
    "x-robots-tag",
}


def encode_lease(lease: Lease) -> list[Any]:
    return [lease.ticket, [*lease.request[:3], requests.stored(lease.request)], *lease[2:]]


def decode_lease(ticket: int, request: list[Any], *rest: Any) -> Lease:
    return Lease(ticket, requests.restored(*request), *rest)


def encode_outcome(kind: int, outcome: Outcome) -> list[Any]:
    response, parsed, _ = outcome
    body = response.body if kind == Kind.ROBOTS else b""  # Any other has been parsed already.
    urls, fingerprints, kinds = parsed.links
    packed = [b64encode(part).decode() for part in (body, fingerprints, kinds)]
    headers = {name: value for name, value in response.headers.items() if name in _READ_BY_THE_LEAD}
    return [response._asdict() | {"body": None, "headers": headers}, parsed[1:], urls, *packed]


def decode_outcome(encoded: list[Any], worker: str) -> Outcome:
    response, parsed, urls, *packed = encoded
    body, fingerprints, kinds = map(b64decode, packed)
    return Outcome(
        Response(**response | {"body": body}), ParseResult(Links(urls, fingerprints, kinds), *parsed), worker
    )
