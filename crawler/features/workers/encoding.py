"""Leases and outcomes as JSON. Nothing that comes from the network is unpickled."""

from base64 import b64decode, b64encode
from typing import Any

from ...core import requests
from ...core.model import Kind, Lease, Links, Original, Response
from ...core.results import Outcome, ParseResult
from ...fetch.keepers import Captures, Exchange, parts_of
from .relay import Relayed

# Besides those of the `original`, only these headers leave a worker, since a Set-Cookie may be a secret.
_READ_BY_THE_LEAD = {
    "content-encoding",
    "content-type",
    "date",
    "etag",
    "last-modified",
    "location",
    "retry-after",
    "x-robots-tag",
}
_OF_RELAYED = ("request", "head", "payload")


def encode_lease(lease: Lease) -> list[Any]:
    return [lease.ticket, [*lease.request[:3], requests.stored(lease.request)], *lease[2:-1]]


def decode_lease(ticket: int, request: list[Any], *rest: Any) -> Lease:
    return Lease(ticket, requests.restored(*request), *rest)


def encode_outcome(kind: int, outcome: Outcome) -> list[Any]:
    response, parsed, _ = outcome
    body = response.body if kind == Kind.ROBOTS else b""  # Any other has been parsed already.
    urls, fingerprints, kinds = parsed.links
    packed = [b64encode(part).decode() for part in (body, fingerprints, kinds)]
    headers = {name: value for name, value in response.headers.items() if name in _READ_BY_THE_LEAD}
    original = response.original and _encode_original(response.original)
    fields = response._asdict() | {"body": None, "headers": headers, "original": original}
    fields["capture"] = response.capture and list(map(_encode_relayed, parts_of([response.capture], Relayed)))
    return [fields, parsed[1:], urls, *packed]


def decode_outcome(encoded: list[Any]) -> Outcome:
    fields, parsed, urls, *packed = encoded
    body, fingerprints, kinds = map(b64decode, packed)
    original = fields["original"] and _decode_original(fields["original"])
    capture = None if fields["capture"] is None else Captures(tuple(map(_decode_relayed, fields["capture"])))
    response = Response(**fields | {"body": body, "original": original, "capture": capture})
    return Outcome(response, ParseResult(Links(urls, fingerprints, kinds), *parsed))


def weight(item: list[Any]) -> int:
    """The bytes of the bodies in one item of a letter."""
    if item[0] != "complete":
        return 0
    original, relayed = item[2][0]["original"], item[2][0]["capture"] or ()
    return sum(len(each["payload"]) for each in relayed) + (
        len(original["body"]) + len(original["dom"]) if original else 0
    )


def _encode_relayed(relayed: Relayed) -> dict[str, Any]:
    fields = relayed.exchange._asdict() | {"payload": relayed.payload}
    return fields | {name: b64encode(fields[name]).decode() for name in _OF_RELAYED}


def _decode_relayed(fields: dict[str, Any]) -> Relayed:
    fields = fields | {name: b64decode(fields[name]) for name in _OF_RELAYED}
    payload = fields.pop("payload")
    return Relayed(Exchange(**fields), payload)


def _encode_original(original: Original) -> dict[str, Any]:
    packed = {name: b64encode(getattr(original, name)).decode() for name in ("body", "dom")}
    return original._asdict() | packed | {"response": original.response._asdict() | {"body": None}}


def _decode_original(fields: dict[str, Any]) -> Original:
    fields |= {name: b64decode(fields[name]) for name in ("body", "dom")}
    fields["response"] = Response(**fields["response"] | {"body": b""})
    return Original(**fields)
