"""What passes through a parser's pipes: a job one way, a document the other, each with its length first."""

import marshal
import struct
from typing import NamedTuple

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


def frame_job(job: Job) -> bytes:
    payload = marshal.dumps(tuple(job))
    return LENGTH.pack(len(payload)) + payload


def read_job(payload: bytes) -> Job:
    return Job(*marshal.loads(payload))


def frame_document(document: Document) -> bytes:
    payload = marshal.dumps((tuple(document.links), *document[1:]))
    if len(payload) > MAX_DOCUMENT_BYTES:
        return frame_document(Document(failure=f"its links and content exceed {MAX_DOCUMENT_BYTES >> 20} MB"))
    return LENGTH.pack(len(payload)) + payload


def read_document(payload: bytes | bytearray) -> Document:
    links, *rest = marshal.loads(payload)
    return Document(Links(*links), *rest)
