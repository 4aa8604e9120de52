"""Outcomes as JSON. Nothing that comes from the network is unpickled."""

from base64 import b64decode, b64encode
from typing import Any

from ...model import Document, Kind, Links, Outcome, Response

LEAD = "lead"
"""The name of the lead's stream, and the worker's name on the lead's own pages."""


def encode(kind: int, outcome: Outcome) -> list[Any]:
    response, document, _ = outcome
    body = response.body if kind == Kind.ROBOTS else b""  # Any other has been parsed already.
    urls, fingerprints, kinds = document.links
    packed = [b64encode(part).decode() for part in (body, fingerprints, kinds)]
    return [response._asdict() | {"body": None}, document[1:], urls, *packed]


def decode(encoded: list[Any], worker: str) -> Outcome:
    response, document, urls, *packed = encoded
    body, fingerprints, kinds = map(b64decode, packed)
    return Outcome(
        Response(**response | {"body": body}), Document(Links(urls, fingerprints, kinds), *document), worker
    )
