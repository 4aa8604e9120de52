"""From an exchange to its finished records, before the commit and off the event loop."""

import asyncio
import itertools
import os
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, ParamSpec, TypeVar

from ...store.records import rfc3339
from . import records
from .files import new_name
from .records import Digests, Exchange, Original
from .revisits import Revisits, may_be_original, may_be_revisit
from .spool import PIECE_BYTES, Draft, Spool, naming_disk_errors

P = ParamSpec("P")
T = TypeVar("T")

_THREADS = 32
_QUICK_BYTES = 16 << 10  # Packing this much takes about as long as handing it to a thread.
_SAMPLE_BYTES = 8 << 10


class StoppedError(Exception):
    """The crawl has ended, and a thread's work is no longer wanted."""


class Payload(NamedTuple):
    """A body as it came, of which `size` bytes are archived."""

    start: bytes
    rest: Spool | None
    size: int

    def pieces(self) -> Iterator[bytes]:
        left = self.size
        for piece in itertools.chain([self.start], self.rest.pieces() if self.rest else ()):
            yield piece[:left]
            if (left := left - len(piece)) <= 0:
                return


class PackedCapture(NamedTuple):
    """The records of one exchange, ready to be committed."""

    exchange: Exchange
    size: int
    records: bytes | Draft
    digest: str | None = None
    """Of a payload that could have been a revisit."""
    original: Original | None = None
    """How a revisit would name this."""
    own_file: tuple[str, int] | None = None
    """If the draft is a whole WARC file: its name, and where the response starts."""


class Packer:
    """A body of over `own_file_bytes` gets a file of its own, so that the commit need only rename it."""

    def __init__(
        self, folder: Path, numbers: Iterator[int], own_file_bytes: int, revisits: Revisits | None
    ) -> None:
        self._folder, self._numbers = folder, numbers
        self._own_file_bytes, self._revisits = own_file_bytes, revisits
        self._threads = ThreadPoolExecutor(_THREADS, "archive")
        self._is_closed = False

    def close(self) -> None:
        self._is_closed = True
        self._threads.shutdown(cancel_futures=True)

    def check(self) -> None:
        """Long work in a thread calls this between its steps."""
        if self._is_closed:
            raise StoppedError

    def new_spool(self) -> Spool:
        return Spool(self._folder)

    async def in_thread(self, work: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> T:
        return await asyncio.wrap_future(self._threads.submit(work, *arguments, **options))

    async def pack(self, exchange: Exchange, status: int, payload: Payload) -> PackedCapture:
        if payload.size + len(exchange.request) <= _QUICK_BYTES:
            return self._pack(exchange, status, payload)
        return await self.in_thread(self._pack, exchange, status, payload)

    def pieces(self, payload: Payload) -> Iterator[bytes]:
        with naming_disk_errors(self._folder):
            for piece in payload.pieces():
                self.check()
                yield piece

    def _pack(self, exchange: Exchange, status: int, payload: Payload) -> PackedCapture:
        try:
            digests, record_id = Digests.of(exchange.head, self.pieces(payload)), records.new_id()
            digest = original = None
            if self._revisits and may_be_revisit(status, not exchange.cut, payload.size):
                if earlier := self._revisits.find(digest := digests.payload, self.check):
                    return revisit(exchange, digest, earlier)
                if may_be_original(exchange.request):
                    url = exchange.url.partition("#")[0]
                    original = Original(record_id, url, rfc3339(exchange.started_at))
            pieces = records.response(exchange, record_id, digests, self.pieces(payload), _level(payload))
            return self._keep(exchange, pieces, payload.size)._replace(digest=digest, original=original)
        finally:
            if payload.rest:
                payload.rest.close()  # Freeing a large file is slow too.

    def _keep(self, exchange: Exchange, pieces: Iterator[bytes], payload_bytes: int) -> PackedCapture:
        if payload_bytes <= min(PIECE_BYTES, self._own_file_bytes):
            return PackedCapture(exchange, len(packed := b"".join(pieces)), packed)
        draft, own_file = Draft(self._folder), None
        try:
            with naming_disk_errors(self._folder):
                self._folder.mkdir(exist_ok=True)
                with draft.path.open("wb") as file:
                    if payload_bytes > self._own_file_bytes:
                        name = new_name(next(self._numbers))
                        own_file = name, file.write(records.info(name))
                    file.writelines(pieces)
                    file.flush()
                    if own_file:
                        os.fsync(file.fileno())
                    return PackedCapture(exchange, file.tell(), draft, own_file=own_file)
        except BaseException:
            draft.discard()
            raise


def revisit(exchange: Exchange, digest: str, original: Original) -> PackedCapture:
    return PackedCapture(exchange, len(packed := records.revisit(exchange, digest, original)), packed)


def _level(payload: Payload) -> int:
    """Video, images and coded bodies do not shrink, and trying is many times slower than storing them."""
    if payload.size < 8 * _SAMPLE_BYTES:
        return records.COMPRESSION
    sample = payload.start[-_SAMPLE_BYTES:]
    return records.COMPRESSION if len(zlib.compress(sample, 1)) < 0.95 * len(sample) else 0
