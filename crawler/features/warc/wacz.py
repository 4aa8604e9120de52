"""Packing a state folder's captures as WACZ 1.1.1: https://specs.webrecorder.net/wacz/1.1.1/

The index and the page list come from the WARC files alone, since history/ has no store.
"""

import gzip
import hashlib
import html
import json
import logging
import re
import sqlite3
import struct
import time
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from ...core import codings, formats, messages
from ...core.errors import StateError, UsageError
from ...core.settings import USER_AGENT
from ...fetch.spool import PIECE_BYTES
from ...parse.decoding import html_text
from ...store.files import naming_faults
from ...store.folder import StateFolder
from ...store.records import rfc3339
from ...store.scratch import temp_table
from . import cdxj, reading
from .files import ArchiveFiles, lasting_name
from .reading import Stored
from .records import ROUTE
from .recovery import Journal

log = logging.getLogger(__name__)

_LINES_A_BLOCK = 1000
_TITLE = re.compile(r"<title(?:\s[^<>]*)?>([^<]{0,2000})", re.IGNORECASE)
_TITLE_WITHIN = 64 << 10
_PAGES_HEAD = {"format": "json-pages-1.0", "id": "pages", "title": "All Pages"}


class Totals(NamedTuple):
    files: int
    captures: int
    pages: int


class _SortedLines:
    """More than fit in memory."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db, self._table = db, temp_table(db, "(line)")

    def add(self, line: bytes) -> None:
        self._db.execute(f"INSERT INTO {self._table} VALUES (?)", (line,))

    def __iter__(self) -> Iterator[bytes]:
        return (line for (line,) in self._db.execute(f"SELECT line FROM {self._table} ORDER BY 1"))


def write(folder: StateFolder, out: BinaryIO) -> Totals:
    with naming_faults(Path("the folder for temporary files")), ExitStack() as cleanup:
        db = cleanup.enter_context(closing(sqlite3.connect("")))
        index, payloads, pages = (_SortedLines(db) for _ in range(3))
        package = _Package(cleanup.enter_context(zipfile.ZipFile(out, "w")))
        names: set[str] = set()
        captures = 0
        for path, length in files_of(folder):
            name, end = lasting_name(path), 0
            if name in names:
                raise UsageError(f"{folder.path} has two files for {name}: move one of them away")
            for response, request in exchanges_in(path, length):
                index.add(cdxj.line(response, request, name))
                payloads.add(_payload_line(response, request))
                captures, end = captures + 1, request.end
            if end:
                names.add(name)
                package.add(f"archive/{name}", _pieces(path, end), end)
        if not captures:
            raise UsageError(f"{folder.path} holds no capture: crawl with --warc to make some")
        _add_index(package, index)
        count = _list_pages(payloads, pages)
        package.add("pages/pages.jsonl", chain([_line(_PAGES_HEAD)], pages))
        package.describe(folder.path.resolve().name)
    return Totals(len(names), captures, count)


class _Package:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._zip = archive
        self._resources: list[dict[str, Any]] = []

    def add(self, path: str, pieces: Iterable[bytes], expected: int | None = None) -> str:
        """Gives the file's hash."""
        entry, digest = zipfile.ZipInfo(path, time.localtime()[:6]), hashlib.sha256()
        entry.compress_type = zipfile.ZIP_STORED if path.endswith(".gz") else zipfile.ZIP_DEFLATED
        entry.file_size, entry.external_attr = expected or 0, 0o100644 << 16
        # The time in UTC. With no extra field here, ReplayWeb.page overlooks a local header's ZIP64 field.
        entry.extra = struct.pack("<2sHBL", b"UT", 5, 1, int(time.time()))
        with self._zip.open(entry, "w", force_zip64=expected is None) as member:
            for piece in pieces:
                member.write(piece)
                digest.update(piece)
        name, spelled = path.rpartition("/")[2], f"sha256:{digest.hexdigest()}"
        self._resources.append({"name": name, "path": path, "hash": spelled, "bytes": entry.file_size})
        return spelled

    def describe(self, title: str) -> None:
        about = {"profile": "data-package", "wacz_version": "1.1.1", "title": title, "software": USER_AGENT}
        manifest = _line(about | {"created": rfc3339(time.time()), "resources": self._resources})
        digest = _line({"path": "datapackage.json", "hash": self.add("datapackage.json", [manifest], 0)})
        self.add("datapackage-digest.json", [digest], 0)


def files_of(folder: StateFolder) -> list[tuple[Path, int]]:
    """Each with the length to read. An append that is under way, or that a kill cut short, is left out."""
    files = ArchiveFiles(folder)
    lengths: dict[Path, int] = {}
    with ExitStack() as stack:
        store = None
        with suppress(StateError):  # Captures outlive their store.
            store = stack.enter_context(folder.reading())
        paths = files.of_every_crawl()
        journal = Journal.read(files)
        pending = journal.spans if store and journal and journal.is_pending(store) else {}
        if store and (pending or folder.is_running()):
            # In an older format, the number of a large body's file may pass for a committed one.
            known = files.committed_lengths(store) | {name: before for name, (before, _) in pending.items()}
            lengths = {path: known.get(path.name, 0) for path in paths if path.parent == files.warcs}
    return [(path, lengths[path] if path in lengths else path.stat().st_size) for path in paths]


def exchanges_in(path: Path, length: int) -> Iterator[tuple[Stored, Stored]]:
    try:
        yield from reading.exchanges(reading.records(path, 0, length))
    except reading.DamageError as damage:
        if not damage.is_torn:
            raise StateError(
                f"{path} is damaged at byte {damage.offset:,}. Restore it, or move it away to pack the rest"
            ) from None
        log.warning("%s ends in the middle of a record, which is left out", path)
    except OSError as error:
        raise StateError(f"cannot read {path}: {error.strerror}") from None


def _pieces(path: Path, length: int) -> Iterator[bytes]:
    with path.open("rb") as file:
        for start in range(0, length, PIECE_BYTES):
            yield file.read(min(PIECE_BYTES, length - start))


def _add_index(package: _Package, index: _SortedLines) -> None:
    """The index is gzipped in blocks, and index.idx has the first key of each: a reader fetches just one."""
    summary = [b"!meta 0 " + _line({"format": "cdxj-gzip-1.0", "filename": "index.cdx.gz"})]

    def blocks() -> Iterator[bytes]:
        offset, lines = 0, iter(index)
        while batch := list(islice(lines, _LINES_A_BLOCK)):
            yield (block := gzip.compress(b"".join(batch), 6, mtime=0))
            digest = f"sha256:{hashlib.sha256(block).hexdigest()}"
            place = _line({"offset": offset, "length": len(block), "digest": digest})
            summary.append(b" ".join([*batch[0].split(b" ", 2)[:2], place]))
            offset += len(block)

    package.add("indexes/index.cdx.gz", blocks())
    package.add("indexes/index.idx", summary)


def _payload_line(response: Stored, request: Stored) -> bytes:
    """Sorted, these put each response before the revisits that have its payload, and so its title."""
    is_html = formats.is_html(cdxj.media_type(response))
    page = None
    if is_html and response.status == 200 and request.http.first_line.startswith("GET "):
        record_id, url, date = response.as_original
        if route := response.fields.get(ROUTE.lower()):
            url += f"#{route}"
        page = {"ts": date, "url": url, "id": record_id.strip("<>").rpartition(":")[2]}
    title = _title(response) if is_html and response.kind == "response" else None
    return _line([response.digest, response.kind, title, page])


def _list_pages(payloads: _SortedLines, pages: _SortedLines) -> int:
    count = orphans = 0
    for _, captures in groupby(map(json.loads, payloads), lambda row: row[0]):
        has_payload, title = False, None
        for _, kind, own_title, page in captures:
            has_payload, title = has_payload or kind == "response", own_title or title
            orphans += not has_payload
            if page:
                pages.add(_line(page | {"title": title} if title else page))
                count += 1
    if orphans:
        lost = messages.count(orphans, "revisit")
        log.warning("%s cannot be replayed: the files that held the bodies are no longer here", lost)
    return count


def _title(response: Stored) -> str | None:
    _, fields, body = response.http
    try:
        start, _ = codings.decode(body, codings.named_in(fields.get("content-encoding", "")), _TITLE_WITHIN)
    except codings.CodingError:
        return None
    match = _TITLE.search(html_text(fields.get("content-type", ""), start)[1])
    return match and " ".join(html.unescape(match[1]).split())


def _line(value: object) -> bytes:
    return json.dumps(value).encode() + b"\n"
