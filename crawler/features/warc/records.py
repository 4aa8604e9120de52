"""Writing WARC 1.1 records, each as one gzip member.

HTTP heads go in as they came: a library would write them anew.
"""

import base64
import hashlib
import time
import uuid
import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ...core.settings import USER_AGENT
from ...fetch.keepers import Exchange
from ...store.records import rfc3339

COMPRESSION = 4
ROUTE = "Page-Route"  # A field of our own, which other readers pass over (WARC 1.1, section 5.1).
_SAME_PAYLOAD = "http://netpreserve.org/warc/1.1/revisits/identical-payload-digest"
_RESPONSE_TYPE = {"Content-Type": "application/http; msgtype=response"}


class Original(NamedTuple):
    """A response record, as a revisit names it."""

    id: str
    url: str
    date: str


class Digests(NamedTuple):
    payload: str
    block: str
    payload_bytes: int

    @classmethod
    def of(cls, head: bytes, body: Iterable[bytes]) -> "Digests":
        payload, block, size = _sha1(b""), _sha1(head), 0
        for piece in body:
            payload.update(piece)
            block.update(piece)
            size += len(piece)
        return cls(_spelled(payload), _spelled(block), size)


def new_id() -> str:
    return f"<{uuid.uuid4().urn}>"


def info(name: str) -> bytes:
    about = f"software: {USER_AGENT}\r\nformat: WARC File Format 1.1\r\n".encode()
    fields = {
        "WARC-Date": rfc3339(time.time()),
        "WARC-Filename": name,
        "Content-Type": "application/warc-fields",
    }
    return _small("warcinfo", new_id(), fields, about)


def response(
    exchange: Exchange, record_id: str, digests: Digests, body: Iterable[bytes], level: int
) -> Iterator[bytes]:
    """The response's record in pieces, and then its request's."""
    fields = _shared(exchange) | {"WARC-Payload-Digest": digests.payload} | _RESPONSE_TYPE
    if exchange.cut:
        fields["WARC-Truncated"] = exchange.cut
    head = _head("response", record_id, fields, digests.block, len(exchange.head) + digests.payload_bytes)
    compressor = zlib.compressobj(level, wbits=31)
    yield compressor.compress(head + exchange.head)
    yield from map(compressor.compress, body)
    yield compressor.compress(b"\r\n\r\n") + compressor.flush()
    yield _request(exchange, record_id)


def revisit(exchange: Exchange, digest: str, original: Original) -> bytes:
    """A response whose body another record holds (WARC 1.1, section 6.7.2), and its request."""
    record_id = new_id()
    fields = {
        "WARC-Profile": _SAME_PAYLOAD,
        "WARC-Refers-To": original.id,
        "WARC-Refers-To-Target-URI": original.url,
        "WARC-Refers-To-Date": original.date,
        "WARC-Payload-Digest": digest,
        "WARC-Truncated": "length",  # The block is a response without its body.
    }
    record = _small("revisit", record_id, _shared(exchange) | fields | _RESPONSE_TYPE, exchange.head)
    return record + _request(exchange, record_id)


def _request(exchange: Exchange, response_id: str) -> bytes:
    fields = {"WARC-Concurrent-To": response_id, "Content-Type": "application/http; msgtype=request"}
    return _small("request", new_id(), _shared(exchange) | fields, exchange.request)


def _shared(exchange: Exchange) -> dict[str, str]:
    url, _, route = exchange.url.partition("#")
    fields = {"WARC-Date": rfc3339(exchange.started_at), "WARC-Target-URI": url}
    optional = {ROUTE: route, "WARC-Protocol": exchange.protocol}
    return fields | {name: value for name, value in optional.items() if value}


def _small(kind: str, record_id: str, fields: dict[str, str], block: bytes) -> bytes:
    head = _head(kind, record_id, fields, _spelled(_sha1(block)), len(block))
    return zlib.compress(head + block + b"\r\n\r\n", COMPRESSION, wbits=31)


def _head(kind: str, record_id: str, fields: dict[str, str], digest: str, length: int) -> bytes:
    fields = {"WARC-Type": kind, "WARC-Record-ID": record_id, **fields}
    fields |= {"WARC-Block-Digest": digest, "Content-Length": str(length)}
    lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return f"WARC/1.1\r\n{lines}\r\n".encode()


def _sha1(data: bytes) -> "hashlib._Hash":
    return hashlib.sha1(data, usedforsecurity=False)


def _spelled(sha1: "hashlib._Hash") -> str:
    return "sha1:" + base64.b32encode(sha1.digest()).decode()
