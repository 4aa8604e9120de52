"""The parts' keys in Redis: a hash of their statuses, and a stream of links for each.

Invariants:
- A stream holds at most one batch from each sender, so Redis holds a bounded amount however slow a part is.
- One script posts and reads. So a part that sees another's last status has had its last batch too.
"""

import json
from collections.abc import Mapping
from itertools import starmap
from typing import Any

from ..workers.server import FAULTS, Server, ask
from .exchange import Envelope, ExchangeError
from .membership import Status

_LIFETIME = 7 * 24 * 3600  # What an abandoned job's keys last.

# KEYS  the statuses; the runs that hold each number, and the latest batches; our stream; those to post to
# ARGV  our number; our run; the run that we take over from; our status; the batches
_EXCHANGE = f"""
local holder = redis.call('HGET', KEYS[2], ARGV[1])
if holder and holder ~= ARGV[2] and holder ~= ARGV[3] then return nil end
redis.call('HSET', KEYS[2], ARGV[1], ARGV[2])
redis.call('HSET', KEYS[1], ARGV[1], ARGV[4])
for i = 4, #KEYS do
    local channel = ARGV[1] .. ' ' .. KEYS[i]
    local unread = redis.call('HGET', KEYS[2], channel)
    if unread then redis.call('XDEL', KEYS[i], unread) end
    redis.call('HSET', KEYS[2], channel, redis.call('XADD', KEYS[i], '*', 'batch', ARGV[i + 1]))
    redis.call('EXPIRE', KEYS[i], {_LIFETIME})
end
redis.call('EXPIRE', KEYS[1], {_LIFETIME})
redis.call('EXPIRE', KEYS[2], {_LIFETIME})
local batches = {{}}
for i, entry in ipairs(redis.call('XRANGE', KEYS[3], '-', '+')) do batches[i] = entry[2][2] end
if #batches > 0 then redis.call('XTRIM', KEYS[3], 'MAXLEN', 0) end
return {{redis.call('HVALS', KEYS[1]), batches}}
"""


class RedisExchange:
    def __init__(self, server: Server) -> None:
        self.server, self.name = server, f"--job {server.job} on {server.name}"
        self._client = server.async_client()
        self._keys = server.key("parts"), server.key("parts", "holders")

    async def aclose(self) -> None:
        await self._client.aclose()

    async def statuses(self) -> list[Status]:
        return [Status(*json.loads(text)) for text in await ask(self._client.hvals, self._keys[0])]

    async def post(
        self, own: Status, replaces: str, batches: Mapping[int, Envelope]
    ) -> tuple[list[Status], list[Envelope]] | None:
        keys = [*self._keys, *map(self._stream, [own.number, *batches])]
        texts = [json.dumps(value, separators=(",", ":")) for value in (own, *batches.values())]
        reply = await self._ask(
            self._client.eval, _EXCHANGE, len(keys), *keys, own.number, own.run, replaces, *texts
        )
        if reply is None:
            return None
        statuses, envelopes = (map(json.loads, listed) for listed in reply)
        return list(starmap(Status, statuses)), list(starmap(Envelope, envelopes))

    async def clear(self, parts: int) -> None:
        await self._ask(self._client.delete, *self._keys, *map(self._stream, range(1, parts + 1)))

    async def _ask(self, *call: Any) -> Any:
        try:
            return await ask(*call)
        except FAULTS as error:
            raise ExchangeError(self.server.describe(error)) from None

    def _stream(self, number: int) -> str:
        return self.server.key("parts", "links", number)
