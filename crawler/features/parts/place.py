"""Taking a part's place in a job, before its state folder is made or changed."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from typing import Any

from ...core.errors import UsageError
from ..workers.server import Server
from . import MAX_PARTS, PartsSettings, membership
from .membership import Status
from .part import Part, longest_pause
from .redis_exchange import RedisExchange

_PAUSES_WATCHED = 6


@asynccontextmanager
async def take_place(
    settings: PartsSettings, stored: Mapping[str, Any], crawl_id: str
) -> AsyncIterator[Part]:
    """Raises UsageError if a part that is running has this number, or disagrees with this one."""
    own = membership.first_status(settings, stored, crawl_id)
    if own.parts > MAX_PARTS:
        raise UsageError(f"--redis joins at most {MAX_PARTS} parts, not {own.parts}")
    server = Server.connect(settings)
    async with aclosing(RedisExchange(server)) as exchange:
        with server.naming_faults():
            found = await _without_conflict(exchange, own)
        yield Part(exchange, settings, own, found)


async def _without_conflict(exchange: RedisExchange, own: Status) -> list[Status]:
    """A part that was killed leaves its status, so only one that changes counts."""
    found = await exchange.statuses()
    rivals = {peer.run: peer for peer in found if not peer.has_ended and membership.conflict(own, peer)}
    pause = max(longest_pause(peer.parts) for peer in (own, *rivals.values()))
    for _ in range(_PAUSES_WATCHED if rivals else 0):
        await asyncio.sleep(pause)
        for peer in await exchange.statuses():
            if peer.run in rivals and peer.beat != rivals[peer.run].beat and not peer.has_ended:
                raise UsageError(f"{exchange.name} {membership.conflict(own, peer)}")
    return found
