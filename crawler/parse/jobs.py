"""What passes through a parser's pipes: a job one way, a document the other, each with its length first."""

import marshal
import struct
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from ..model import Document, Links

CPU_SECONDS = 5
SITEMAP_CPU_SECONDS = 30
MEMORY_BYTES = 1 << 30
MAX_DOCUMENT_BYTES = 64 << 20
LENGTH = struct.Struct("<I")


class Options(NamedTuple):
    """The settings that bear on parsing."""

    token: str = "*"
    assets: bool = False
    styles: bool = False
    anchors: bool = False
    content: str | None = None
    content_selector: str | None = None
    extract: tuple[str, ...] = ()


class Job(NamedTuple):
    url: str
    format: int
    content_type: str
    body: bytes
    robots_tags: tuple[str, ...] = ()


def frame_job(job: Job) -> tuple[bytes, bytes]:
    """In two pieces, so that the body is not copied."""
    head = marshal.dumps((job.url, job.format, job.content_type, len(job.body), job.robots_tags))
    return LENGTH.pack(len(head)) + head, job.body


def read_jobs(source: BinaryIO) -> Iterator[Job]:
    while prefix := source.read(LENGTH.size):
        url, body_format, content_type, size, robots_tags = marshal.loads(source.read(*LENGTH.unpack(prefix)))
        yield Job(url, body_format, content_type, source.read(size), robots_tags)


def frame_document(document: Document) -> bytes:
    payload = marshal.dumps((tuple(document.links), *document[1:]))
    if len(payload) > MAX_DOCUMENT_BYTES:
        return frame_document(Document(failure=f"its links and content exceed {MAX_DOCUMENT_BYTES >> 20} MB"))
    return LENGTH.pack(len(payload)) + payload


def read_document(payload: bytes | bytearray) -> Document:
    links, *rest = marshal.loads(payload)
    return Document(Links(*links), *rest)
