"""A worker has no archive and no mirror. It hands each exchange to the lead, whose keepers take it."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from ...core import cuts, requests
from ...core.model import Request, Response
from ...core.results import Outcome
from ...core.settings import DEFAULT_BODY_BYTES
from ...fetch.keepers import Exchange, Keepers, parts_of
from ...fetch.spool import Payload


class Relayed(NamedTuple):
    exchange: Exchange
    payload: bytes

    @property
    def size(self) -> int:
        return len(self.payload)


class Relay:
    """A worker's one keeper."""

    folder = Path(tempfile.gettempdir())

    def room(self, promised: int) -> int:
        """Redis holds each letter in memory, so the lead fetches larger bodies itself."""
        return DEFAULT_BODY_BYTES

    def keep(self, exchange: Exchange, response: Response, payload: Payload) -> Relayed:
        return Relayed(exchange, b"".join(payload.pieces()))


def is_left_to_the_lead(request: Request, response: Response) -> bool:
    return (response.detail or "").startswith(cuts.NO_ROOM) and requests.is_repeatable(request)


async def kept(outcome: Outcome, keepers: Keepers) -> Outcome:
    """On the lead: the outcome as if it had been fetched here."""
    for exchange, data in parts_of([outcome.response.capture], Relayed):
        capture = await keepers.keep(exchange, outcome.response, Payload(data, None, len(data)))
        outcome = outcome._replace(response=outcome.response._replace(capture=capture))
    return outcome
