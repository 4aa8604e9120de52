"""From an exchange to its finished records, before the commit and off the event loop."""

import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ...core.model import Response
from ...fetch.keepers import Exchange, Keepers
from ...fetch.spool import PIECE_BYTES, Draft, Payload, naming_disk_errors, room_in
from ...store.records import rfc3339
from . import records
from .files import new_name
from .records import Digests, Original
from .revisits import Revisits, may_be_original, may_be_revisit

OWN_FILE_BYTES = 16 << 20  # A larger body gets a WARC file of its own.
_SAMPLE_BYTES = 8 << 10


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
    """A body of over `OWN_FILE_BYTES` gets a file of its own, so that the commit need only rename it."""

    def __init__(
        self, folder: Path, numbers: Iterator[int], revisits: Revisits | None, keepers: Keepers
    ) -> None:
        self.folder, self._numbers, self._keepers = folder, numbers, keepers
        self._revisits = revisits

    def room(self, promised: int) -> int:
        return room_in(self.folder, promised, copies=1 + len(self._keepers.each))

    def keep(self, exchange: Exchange, response: Response, payload: Payload) -> PackedCapture:
        read = self._keepers.pieces
        digests, record_id = Digests.of(exchange.head, read(payload)), records.new_id()
        digest = original = None
        if self._revisits and may_be_revisit(response.status or 0, not exchange.cut, payload.size):
            if earlier := self._revisits.find(digest := digests.payload, self._keepers.check):
                return revisit(exchange, digest, earlier)
            if may_be_original(exchange.request):
                original = Original(record_id, exchange.url.partition("#")[0], rfc3339(exchange.started_at))
        pieces = records.response(exchange, record_id, digests, read(payload), _level(payload))
        return self._hold(exchange, pieces, payload.size)._replace(digest=digest, original=original)

    def _hold(self, exchange: Exchange, pieces: Iterator[bytes], payload_bytes: int) -> PackedCapture:
        if payload_bytes <= min(PIECE_BYTES, OWN_FILE_BYTES):
            return PackedCapture(exchange, len(packed := b"".join(pieces)), packed)
        draft, own_file = Draft(self.folder), None
        try:
            with naming_disk_errors(self.folder):
                self.folder.mkdir(exist_ok=True)
                with draft.path.open("wb") as file:
                    if payload_bytes > OWN_FILE_BYTES:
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
