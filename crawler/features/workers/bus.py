"""The streams between a lead and its workers.

Invariants:
- Nothing is posted under an epoch that has ended, so a latecomer can leave no key behind.
- Each sender numbers its letters, so a repeat is dropped and a loss is noticed.
"""

import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from .server import Server, ask

LEAD = "lead"
"""The name of the lead's stream, and the worker's name on the lead's own pages."""
BEAT = 0.5
"""Both sides post at least this often, if only to say that they are there."""
SESSION_MARGIN = 5.0
"""A worker's session lasts this much longer than a request can."""
_LIFETIME = 24 * 3600  # What an abandoned job's keys last.

_POST = f"""
if redis.call('HGET', KEYS[1], 'epoch') ~= ARGV[1] then return 0 end
for i = 2, #KEYS do
    redis.call('XADD', KEYS[i], '*', 'letter', ARGV[i])
    redis.call('EXPIRE', KEYS[i], {_LIFETIME})
    redis.call('SADD', KEYS[1] .. ':streams', KEYS[i])
end
redis.call('HINCRBY', KEYS[1], 'beats', ARGV[#ARGV])
redis.call('EXPIRE', KEYS[1], {_LIFETIME})
redis.call('EXPIRE', KEYS[1] .. ':streams', {_LIFETIME})
return 1
"""
_REPLACE = f"""
if (redis.call('HGET', KEYS[1], 'epoch') or '') ~= ARGV[1] then return 0 end
for _, stream in ipairs(redis.call('SMEMBERS', KEYS[1] .. ':streams')) do redis.call('DEL', stream) end
redis.call('DEL', KEYS[1], KEYS[1] .. ':streams')
if ARGV[2] then
    redis.call('HSET', KEYS[1], 'epoch', ARGV[2], 'offer', ARGV[3])
    redis.call('EXPIRE', KEYS[1], {_LIFETIME})
end
return 1
"""


class Letter(NamedTuple):
    session: str
    number: int
    items: list[list[Any]]
    """Each starts with a word that says what it is."""


class Bus:
    def __init__(self, server: Server) -> None:
        self.server = server
        self._client = server.async_client()
        self._job = server.key("job")

    async def aclose(self) -> None:
        await self._client.aclose()

    async def current(self) -> tuple[str, dict[str, Any]]:
        """The job's epoch, and what its lead offers. Both are empty if there is no job."""
        epoch, offer = await ask(self._client.hmget, self._job, ["epoch", "offer"])
        return (epoch.decode(), json.loads(offer)) if epoch else ("", {})

    async def has_parts(self) -> bool:
        return bool(await ask(self._client.exists, self.server.key("parts")))

    async def replace(self, old: str, *new: str) -> bool:
        """End an epoch, deleting its streams, and begin one if given an epoch and an offer."""
        return bool(await ask(self._client.eval, _REPLACE, 1, self._job, old, *new))

    async def post(self, epoch: str, letters: Sequence[tuple[str, Letter]]) -> bool:
        """Send letters, each to a stream. False if the epoch has ended."""
        streams = [self.server.key(epoch, stream) for stream, _ in letters]
        texts = [json.dumps(letter, separators=(",", ":")) for _, letter in letters]
        beats = sum(stream == letter.session for stream, letter in letters)
        return bool(
            await ask(self._client.eval, _POST, 1 + len(streams), self._job, *streams, epoch, *texts, beats)
        )

    async def read(self, epoch: str, stream: str, after: bytes) -> Iterable[tuple[bytes, Letter]]:
        """Later letters with their ids, waiting a beat for some."""
        reply = await ask(
            self._client.xread, {self.server.key(epoch, stream): after}, count=500, block=int(BEAT * 1000)
        )
        return [
            (at, Letter(*json.loads(fields[b"letter"])))
            for _, entries in reply or ()
            for at, fields in entries
        ]

    async def trim(self, epoch: str, stream: str, before: bytes) -> None:
        await ask(self._client.xtrim, self.server.key(epoch, stream), minid=before, approximate=False)

    async def beats(self) -> int:
        """How often the lead has posted to itself, which it does for as long as it lives."""
        return int(await ask(self._client.hget, self._job, "beats") or 0)


def posted_at(letter_id: bytes) -> float:
    """A stream's ids are the server's clock, in milliseconds."""
    return int(letter_id.partition(b"-")[0]) / 1000
