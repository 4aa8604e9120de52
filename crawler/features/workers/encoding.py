"""Claims and outcomes as JSON. Nothing that comes from the network is unpickled."""

from base64 import b64decode, b64encode
from typing import Any

from ...core import requests
from ...core.model import Claim, Facts, Kind, Links, Outcome, Response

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


def encode_claim(claim: Claim) -> list[Any]:
    return [claim.ticket, [*claim.request[:3], requests.stored(claim.request)], *claim[2:]]


def decode_claim(ticket: int, request: list[Any], *rest: Any) -> Claim:
    return Claim(ticket, requests.restored(*request), *rest)


def encode_outcome(kind: int, outcome: Outcome) -> list[Any]:
    response, facts, _ = outcome
    body = response.body if kind == Kind.ROBOTS else b""  # Any other has been parsed already.
    urls, fingerprints, kinds = facts.links
    packed = [b64encode(part).decode() for part in (body, fingerprints, kinds)]
    headers = {name: value for name, value in response.headers.items() if name in _READ_BY_THE_LEAD}
    return [response._asdict() | {"body": None, "headers": headers}, facts[1:], urls, *packed]


def decode_outcome(encoded: list[Any], worker: str) -> Outcome:
    response, facts, urls, *packed = encoded
    body, fingerprints, kinds = map(b64decode, packed)
    return Outcome(
        Response(**response | {"body": body}), Facts(Links(urls, fingerprints, kinds), *facts), worker
    )
