"""What passes through a parser's pipes: jobs one way and results the other, each with its length first."""

import marshal
import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, BinaryIO, NamedTuple

from ..core.model import Headers, Kind, Links
from ..core.results import ParseResult

CPU_SECONDS = 5
LONG_CPU_SECONDS = 30
"""For a sitemap or a PDF."""
MEMORY_BYTES = 1 << 30
MAX_RESULT_BYTES = 64 << 20
LENGTH = struct.Struct("<I")


class Options(NamedTuple):
    """What the kernel's own reading of a page depends on."""

    token: str = "*"
    strip_params: Sequence[str] = ()
    assets: bool = False
    whole_pages: bool = False
    """Frames, enclosures and what scripts import count among the assets."""
    checks_links: bool = False
    keeps_routes: bool = False
    chosen_links: bool = False


class ExtractorSpec(NamedTuple):
    """How a parser process makes an `Extractor`."""

    name: str
    """Of its class, with its module."""
    options: Mapping[str, Any] = {}
    """Keywords for it, as JSON."""


class Job(NamedTuple):
    url: str
    format: int
    headers: Headers
    body: bytes
    kind: int = Kind.PAGE
    compresses: bool = False
    """Its body is to come back in the form in which it is stored."""


def frame_job(job: Job) -> tuple[bytes, bytes]:
    """In two pieces, so that the body is not copied."""
    head = marshal.dumps(
        (job.url, job.format, dict(job.headers), len(job.body), int(job.kind), job.compresses)
    )
    return LENGTH.pack(len(head)) + head, job.body


def read_jobs(source: BinaryIO) -> Iterator[Job]:
    while prefix := source.read(LENGTH.size):
        url, body_format, headers, size, *rest = marshal.loads(source.read(*LENGTH.unpack(prefix)))
        yield Job(url, body_format, headers, source.read(size), *rest)


def frame_result(parsed: ParseResult, traceback: str = "") -> bytes:
    parts: tuple[Any, ...] = (traceback, tuple(parsed.links), *parsed[1:])
    payload = marshal.dumps(parts)
    if len(payload) > MAX_RESULT_BYTES:
        return frame_result(ParseResult(failure=f"its links and content exceed {MAX_RESULT_BYTES >> 20} MB"))
    return LENGTH.pack(len(payload)) + payload


def read_result(payload: bytes | bytearray) -> tuple[ParseResult, str]:
    """The result, and the traceback if the parser met a bug."""
    traceback, links, *rest = marshal.loads(payload)
    return ParseResult(Links(*links), *rest), traceback
