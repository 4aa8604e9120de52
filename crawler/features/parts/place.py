"""Taking a part's place in a job, before its state folder is made or changed."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from typing import Any

from ...core.errors import UsageError
from ..workers.server import Server
from . import PartsSettings
from . import membership as roster
from .exchange import RedisExchange
from .membership import Status
from .part import Part, longest_pause
from .split import Split

MAX_PARTS = 100
"""Each reads the status of every other, so the traffic grows faster than their number."""
_PAUSES_WATCHED = 6


@asynccontextmanager
async def take_place(
    settings: PartsSettings, stored: Mapping[str, Any], crawl_id: str
) -> AsyncIterator[Part]:
    """Raises UsageError if a part that is running has this number, or disagrees with this one."""
    assert settings.part
    split = Split(settings.part)
    if split.count > MAX_PARTS:
        raise UsageError(f"--redis joins at most {MAX_PARTS} parts, not {split.count}")
    own = Status(
        split.own, split.count, crawl_id, os.urandom(6).hex(), time.time(), roster.terms(settings, stored)
    )
    server = Server.connect(settings)
    async with aclosing(RedisExchange(server)) as board:
        with server.naming_faults():
            found = await _without_conflict(board, own)
        yield Part(board, settings, own, found)


async def _without_conflict(board: RedisExchange, own: Status) -> list[Status]:
    """A part that was killed leaves its status, so only one that changes counts."""
    found = await board.statuses()
    rivals = {it.run: it for it in found if not it.has_ended and roster.conflict(own, it)}
    pause = max(longest_pause(it.parts) for it in (own, *rivals.values()))
    for _ in range(_PAUSES_WATCHED if rivals else 0):
        await asyncio.sleep(pause)
        for it in await board.statuses():
            if it.run in rivals and it.beat != rivals[it.run].beat and not it.has_ended:
                raise UsageError(
                    f"--job {board.server.job} on {board.server.name} {roster.conflict(own, it)}"
                )
    return found
