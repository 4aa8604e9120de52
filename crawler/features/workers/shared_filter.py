"""The seen filter in Redis: one scalable filter for each shard, each under its own hash tag.

Its layers are the server's own Bloom filters where it has them, and otherwise bitmaps.

Invariants:
- It never calls a key new unless every shard that was asked has taken exactly the batches that we sent.
- When it cannot be sure of that, it answers "maybe" until it has been rebuilt. That costs doubts, not URLs.
"""

import asyncio
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import mmh3

from ...bloom.probes import Shape
from ...bloom.scalable import LayerStats, layer_error_rate, layer_limit
from ...core.settings import Settings
from ...frontier.seen import Seen, keys
from ...store.database import Store
from .bus import BEAT
from .server import FAULTS, Server

SHARDS = 16
_MAX_LAYERS = 48
_MAX_CELLS = (1 << 32) - 1  # What one Redis string can hold.
_MAX_OWN_CELLS = 1 << 29  # Valkey and Kvrocks allow one of their filters 128 MiB, and round its size up.
_BATCH = 8192  # A script holds up its server, so none gets more than about 500 keys.
_SCRIPT = Path(__file__).with_name("filter.lua").read_text("utf-8")


class RedisFilter:
    def __init__(self, server: Server, capacity: int, error_rate: float) -> None:
        self._server = server
        self._client: Any = None
        self._shapes: list[tuple[Shape, int]] = []
        self._described: list[tuple[int, int, int, str, str]] = []
        """The same, as the script takes them."""
        most_cells = _MAX_OWN_CELLS if server.has_bloom_filters else _MAX_CELLS
        for index in range(_MAX_LAYERS):
            size, rate = -(-capacity // SHARDS) << index, layer_error_rate(error_rate, index)
            size = min(size, most_cells // Shape.fitting(1000, rate).cells * 1000)
            shape, limit = Shape.fitting(size, rate), layer_limit(size, 0)
            self._shapes.append((shape, limit))
            self._described.append((shape.cells, shape.probes, limit, str(size + 1), repr(rate)))
        self.owner = ""
        self.batches, self.counts = [0] * SHARDS, [0] * SHARDS
        self.is_sound = False

    def adopt(self, owner: str, batches: list[int]) -> bool:
        """Take up the shards as they are, if they are this owner's and have had just these batches."""
        rows = self._each(
            lambda pipeline, shard: pipeline.hmget(self._key(shard), ["owner", "batches", "count"])
        )
        self.is_sound = [row[:2] for row in rows] == [[owner.encode(), b"%d" % count] for count in batches]
        if self.is_sound:
            self.owner, self.batches, self.counts = owner, batches, [int(row[2]) for row in rows]
        return self.is_sound

    def reset(self, owner: str) -> None:
        self.delete()
        empty = {"owner": owner, "batches": 0, "count": 0}
        self._each(lambda pipeline, shard: pipeline.hset(self._key(shard), mapping=empty))
        self.owner, self.batches, self.counts, self.is_sound = owner, [0] * SHARDS, [0] * SHARDS, True

    def delete(self) -> None:
        self.is_sound = False
        for shard in range(SHARDS):
            self._connected().delete(
                self._key(shard), *(self._key(shard, layer + 1) for layer in range(_MAX_LAYERS))
            )

    def close(self) -> None:
        if self._client is not None:
            self._client.close()

    def add_many(self, keys: Sequence[bytes]) -> list[bool]:
        return self._lacks(keys, adding=True)

    def contains_many(self, keys: Sequence[bytes]) -> list[bool]:
        return [not lacks for lacks in self._lacks(keys, adding=False)]

    @property
    def layers(self) -> list[LayerStats]:
        """Each layer over all shards. A key goes to one shard, so their rates are averaged, not summed."""
        described: list[LayerStats] = []
        left = self.counts
        for shape, limit in self._shapes:
            if described and not any(left):
                break
            held, left = [min(count, limit) for count in left], [max(count - limit, 0) for count in left]
            fills = [shape.fill(count) for count in held]
            size = sum(map(bool, held)) * (shape.cells // 8 + 1)
            rate = sum(fill**shape.probes for fill in fills) / SHARDS
            described.append(LayerStats(limit * 5 // 4 * SHARDS, sum(held), size, sum(fills) / SHARDS, rate))
        return described

    @property
    def nbytes(self) -> int:
        return sum(layer.nbytes for layer in self.layers)

    def _lacks(self, keys: Sequence[bytes], adding: bool) -> list[bool]:
        lacks = [False] * len(keys)
        for start in range(0, len(keys), _BATCH):
            by_shard: dict[int, list[int]] = {}
            for position in range(start, min(start + _BATCH, len(keys))):
                by_shard.setdefault(keys[position][0] % SHARDS, []).append(position)
            hashes = {
                shard: b"".join(mmh3.mmh3_x64_128_digest(keys[at]) for at in by_shard[shard])
                for shard in by_shard
            }
            for shard, reply in self._run(hashes, adding).items():
                for position, digit in zip(by_shard[shard], reply, strict=True):
                    lacks[position] = digit == ord("1")
                self.batches[shard] += adding
                self.counts[shard] += reply.count(b"1") * adding
        return lacks

    def _run(self, hashes: dict[int, bytes], adding: bool) -> dict[int, bytes]:
        """Each shard's reply, or none at all. The script is idempotent, so it gets a second try."""
        uses_own = int(self._server.has_bloom_filters)
        for _ in range(2 if self.is_sound else 0):
            with suppress(*FAULTS):
                pipeline = self._connected().pipeline(transaction=False)
                for shard, packed in hashes.items():
                    shapes = self._shapes_for(self.counts[shard] + len(packed) // 16)
                    arguments = self.owner, self.batches[shard], int(adding), shapes, packed, uses_own
                    pipeline.execute_command("EVAL", _SCRIPT, 1, self._key(shard), *arguments)
                if None not in (replies := pipeline.execute()):
                    return dict(zip(hashes, replies, strict=True))
        self.is_sound = False
        return {}

    def _shapes_for(self, count: int) -> str:
        needed = []
        for layer in self._described:
            needed.append(layer)
            if (count := count - layer[2]) <= 0:
                break
        return json.dumps(needed)

    def _each(self, command: Any) -> list[Any]:
        pipeline = self._connected().pipeline(transaction=False)
        for shard in range(SHARDS):
            command(pipeline, shard)
        return list(pipeline.execute())

    def _key(self, shard: int, *layer: int) -> str:
        return self._server.key("seen", *layer, shard=shard)

    def _connected(self) -> Any:
        self._client = self._client or self._server.client()
        return self._client


class SharedSeen(Seen):
    """`Seen`, with its filter in Redis. For a checkpoint, each commit notes how far the shards have got."""

    def __init__(self, server: Server, store: Store, settings: Settings) -> None:
        self._server = server
        self._shards = RedisFilter(server, settings.capacity, settings.error_rate)
        super().__init__(store, settings, self._shards)
        self._is_rebuilding = False

    def load(self) -> Iterator[None]:
        stored = self._store.meta.shards
        with self._server.naming_faults():
            is_current = stored.get("mark") == self._store.urls.last_id()
            if not (is_current and self._shards.adopt(self._owner(), stored["batches"])):
                yield from self._rebuild()
        self.is_whole = True

    async def keep(self) -> None:
        """Rebuild the filter whenever Redis has lost it, until cancelled."""
        while True:
            await asyncio.sleep(BEAT)
            if not self._shards.is_sound:
                with suppress(*FAULTS):
                    # In a thread, since a server that is still away takes its time to fail.
                    await asyncio.to_thread(self._shards.delete)
                    for _ in self._rebuild():
                        await asyncio.sleep(0)

    def add(self, fingerprints: Sequence[int]) -> list[bool]:
        if self._is_rebuilding or not self._shards.is_sound:
            self.has_guessed = True
            return [False] * len(fingerprints)
        new = super().add(fingerprints)
        self.has_guessed |= not self._shards.is_sound
        return new

    def may_hold(self, fingerprints: Sequence[int]) -> list[bool]:
        return [True] * len(fingerprints) if self._is_rebuilding else super().may_hold(fingerprints)

    def describe(self) -> None:
        super().describe()
        is_current = self._shards.is_sound and not self._is_rebuilding
        mark = self._store.urls.last_id() if is_current else None
        self._store.meta.shards = {"batches": self._shards.batches, "mark": mark}

    def close(self) -> None:
        with suppress(*FAULTS):
            self._shards.delete()
            self._shards.close()

    def _owner(self) -> str:
        meta, settings = self._store.meta, self._settings
        about = [meta.id, meta.known, settings.capacity, settings.error_rate]
        about += ["BF"] if self._server.has_bloom_filters else []
        return mmh3.mmh3_x64_128_digest(json.dumps(about).encode()).hex()

    def _rebuild(self) -> Iterator[None]:
        """The log is read to its very end, so URLs that are recovered meanwhile are not missed."""
        self._is_rebuilding = True
        try:
            self._shards.reset(self._owner())
            admitted = (packed for _, packed in self._store.urls.fingerprints())
            for packed in chain(self._store.known.fingerprints(), admitted):
                for at in range(0, len(packed), 8 * _BATCH):
                    self._shards.add_many(keys(packed[at : at + 8 * _BATCH]))
                    yield
        finally:
            self._is_rebuilding = False
