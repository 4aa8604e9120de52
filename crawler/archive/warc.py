"""The archive: WARC 1.1 files, one gzip member a record.

The store holds the file and the length that its last commit covers. What lies beyond belongs to
pages that will be fetched again, and is cut off when the archive is opened.
"""

import base64
import gzip
import hashlib
import logging
import os
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ..model import Error, Response, StateError
from ..settings import USER_AGENT
from ..store.database import Store
from ..store.folder import StateFolder
from ..store.records import rfc3339

log = logging.getLogger(__name__)

_COMPRESSION = 4


class Archive:
    def __init__(self, folder: StateFolder, store: Store, file_bytes: int) -> None:
        self._folder, self._store, self._file_bytes = folder, store, file_bytes
        self._number, self._length = store.meta.warc
        with self._naming_faults():
            self._cut_back()

    def write(self, exchanges: Sequence[tuple[str, Response]]) -> None:
        """Append and sync. Call this inside the transaction that commits the same pages."""
        if not exchanges:
            return
        if self._length >= self._file_bytes:
            self._number, self._length = self._number + 1, 0
        with self._naming_faults():
            self._folder.warcs.mkdir(exist_ok=True)
            with (self._folder.warcs / self._name).open("ab") as file:
                if not self._length:
                    file.write(_info(self._name))
                for url, response in exchanges:
                    file.writelines(_exchange(url, response))
                file.flush()
                os.fsync(file.fileno())
                self._length = file.tell()
        self._store.meta.warc = [self._number, self._length]

    @property
    def _name(self) -> str:
        return f"crawl-{self._number:05}.warc.gz"

    def _cut_back(self) -> None:
        for path in self._folder.warc_files():
            if path.name > self._name or (path.name == self._name and not self._length):
                path.unlink()
        current = self._folder.warcs / self._name
        if self._length and current.exists() and current.stat().st_size >= self._length:
            os.truncate(current, self._length)
        elif self._length:
            log.warning("%s is missing or shorter than it was; the archive goes on in a new file", current)
            self._number, self._length = self._number + 1, 0

    @contextmanager
    def _naming_faults(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StateError(f"cannot write {self._folder.warcs / self._name}: {error.strerror}") from None


def _info(name: str) -> bytes:
    about = f"software: {USER_AGENT}\r\nformat: WARC File Format 1.1\r\n".encode()
    fields = {
        "WARC-Date": rfc3339(time.time()),
        "WARC-Filename": name,
        "Content-Type": "application/warc-fields",
    }
    return _record("warcinfo", _new_id(), fields, about)


def _exchange(url: str, response: Response) -> Iterator[bytes]:
    """The response and its request. HTTP heads go in as they are: a library would write them anew."""
    wire, response_id = response.wire, _new_id()
    assert wire is not None
    shared = {"WARC-Date": rfc3339(response.started_at), "WARC-Target-URI": url}
    fields = {"WARC-Payload-Digest": _digest(wire.body), "Content-Type": "application/http; msgtype=response"}
    if response.truncated:
        fields["WARC-Truncated"] = "time" if response.error == Error.TIMEOUT else "unspecified"
    yield _record("response", response_id, shared | fields, wire.head + wire.body)
    fields = {"WARC-Concurrent-To": response_id, "Content-Type": "application/http; msgtype=request"}
    yield _record("request", _new_id(), shared | fields, wire.request)


def _record(kind: str, record_id: str, fields: dict[str, str], block: bytes) -> bytes:
    fields = {"WARC-Type": kind, "WARC-Record-ID": record_id, **fields}
    fields |= {"WARC-Block-Digest": _digest(block), "Content-Length": str(len(block))}
    head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return gzip.compress(b"WARC/1.1\r\n%b\r\n%b\r\n\r\n" % (head.encode(), block), _COMPRESSION)


def _new_id() -> str:
    return f"<{uuid.uuid4().urn}>"


def _digest(data: bytes) -> str:
    return "sha1:" + base64.b32encode(hashlib.sha1(data, usedforsecurity=False).digest()).decode()
