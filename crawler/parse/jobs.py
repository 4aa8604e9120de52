"""What passes through a parser's pipes: jobs one way and facts the other, each with its length first."""

import marshal
import struct
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

from ..core.model import Facts, Headers, Kind, Links

CPU_SECONDS = 5
LONG_CPU_SECONDS = 30
"""For a sitemap or a PDF."""
MEMORY_BYTES = 1 << 30
MAX_FACTS_BYTES = 64 << 20
LENGTH = struct.Struct("<I")


class Options(NamedTuple):
    """The settings that bear on parsing."""

    token: str = "*"
    assets: bool = False
    styles: bool = False
    modules: bool = False
    anchors: bool = False
    content: str | None = None
    content_selector: str | None = None
    extract: tuple[str, ...] = ()
    each: str | None = None
    has_script: bool = False
    signatures: bool = False
    sketches: bool = False
    strip_params: tuple[str, ...] = ()
    content_links: bool = True
    max_bytes: int | None = None
    checks_links: bool = False
    audit: bool = False
    folder_site: str | None = None
    """The stand-in for a folder's site, if the address at which it will be published is not known."""
    renders: bool = False
    wait_for: str | None = None
    seen_titles: tuple[int, ...] = ()
    """Marks of titles from earlier runs. Without them, each resume would find an endless region new again."""
    reads_pdfs: bool = False

    @property
    def needs_a_tree(self) -> bool:
        """Any option that is set does, unless it is known not to."""
        wanted = {name for name, value in self._asdict().items() if value}
        harmless = {"token", "signatures", "seen_titles", "strip_params", "content_links", "max_bytes"}
        return not wanted <= harmless


class Job(NamedTuple):
    url: str
    format: int
    headers: Headers
    body: bytes
    kind: int = Kind.PAGE


def frame_job(job: Job) -> tuple[bytes, bytes]:
    """In two pieces, so that the body is not copied."""
    head = marshal.dumps((job.url, job.format, dict(job.headers), len(job.body), int(job.kind)))
    return LENGTH.pack(len(head)) + head, job.body


def read_jobs(source: BinaryIO) -> Iterator[Job]:
    while prefix := source.read(LENGTH.size):
        url, body_format, headers, size, kind = marshal.loads(source.read(*LENGTH.unpack(prefix)))
        yield Job(url, body_format, headers, source.read(size), kind)


def frame_facts(facts: Facts, traceback: str = "") -> bytes:
    parts: tuple[Any, ...] = (traceback, tuple(facts.links), *facts[1:])
    payload = marshal.dumps(parts)
    if len(payload) > MAX_FACTS_BYTES:
        return frame_facts(Facts(failure=f"its links and content exceed {MAX_FACTS_BYTES >> 20} MB"))
    return LENGTH.pack(len(payload)) + payload


def read_facts(payload: bytes | bytearray) -> tuple[Facts, str]:
    """The facts, and the traceback if the parser met a bug."""
    traceback, links, *rest = marshal.loads(payload)
    return Facts(Links(*links), *rest), traceback
