"""Where seeds come from, and getting them into the store.

A source is noted as pending before it is read, and as loaded once it has been. So a load that was cut
short is finished by the next run, and a file that has not changed is never read twice.
"""

import base64
import hashlib
import logging
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, nullcontext
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote_to_bytes, urlsplit

from ..frontier.admission import Admission
from ..messages import Warnings
from ..model import Found, Kind, Links, UsageError
from ..policy import scope, urls
from ..policy.addresses import is_loopback
from ..store.database import Store
from ..store.folder import StateFolder
from . import lists

log = logging.getLogger(__name__)

_BATCH = 20_000

Passwords = dict[tuple[str, bool], str]
"""From a site, and whether it is reached over https, to its Authorization header."""


class Seed(NamedTuple):
    url: str
    trusted: bool
    authorization: str | None = None


class Source(NamedTuple):
    """Some seeds. It is stored as JSON, less any passwords."""

    kind: str  # "urls", "file", or "crawl" for the seeds of the previous crawl
    name: str
    stamp: str
    """The same stamp means the same seeds."""
    path: str = ""
    urls: Sequence[str] = ()

    def read(
        self, folder: StateFolder | None = None, warn: Callable[[str], None] = lambda _: None
    ) -> Iterator[Seed]:
        if self.kind == "urls":
            return (_seed(url, is_named=True) for url in self.urls)
        if self.kind == "file":
            return (_seed(url, is_named=False) for url in lists.read_urls(self.path, self.name, warn))
        assert folder is not None
        return _seeds_of(folder.previous)

    def storable(self) -> "Source":
        return self._replace(urls=[urls.without_credentials(url) for url in self.urls])


PREVIOUS_CRAWL = Source("crawl", "the previous crawl", "previous")


def from_urls(texts: Sequence[str], verb: str = "crawl") -> Source:
    spelled = []
    for text in texts:
        try:
            spelled.append(lists.to_url(text.strip()))
        except ValueError as error:
            raise UsageError(f"cannot {verb} {lists.shown(text)}: {error}") from None
    stamp = hashlib.sha256("\n".join(map(urls.without_credentials, spelled)).encode()).hexdigest()
    return Source("urls", "the command line", stamp, urls=spelled)


def from_file(name: str, cleanup: ExitStack) -> Source:
    """A pipe is copied to a temporary file first, since seeds are read more than once."""
    try:
        if name != "-" and (path := Path(name).absolute()).is_file():
            status = path.stat()
            return Source("file", name, f"{path}:{status.st_size}:{status.st_mtime_ns}", str(path))
        with tempfile.NamedTemporaryFile(prefix="crawler-seeds-", delete=False) as copy:
            cleanup.callback(os.unlink, copy.name)
            with nullcontext(sys.stdin.buffer) if name == "-" else Path(name).open("rb") as pipe:
                shutil.copyfileobj(pipe, copy)
            copy.seek(0)
            stamp = hashlib.file_digest(copy, "sha256").hexdigest()
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}") from None
    return Source("file", "standard input" if name == "-" else name, stamp, copy.name)


def first_seed(source: Source) -> Seed:
    complaints: list[str] = []
    for seed in source.read(warn=lambda text: None if complaints else complaints.append(text)):
        return seed
    raise UsageError(f"{source.name} holds no URL" + "".join(f" ({text})" for text in complaints))


def _seed(url: str, is_named: bool) -> Seed:
    authorization = None
    if "@" in url and (plain := urls.without_credentials(url)) != url:
        parts = urlsplit(url)
        pair = b":".join(unquote_to_bytes(part or "") for part in (parts.username, parts.password))
        url, authorization = plain, f"Basic {base64.b64encode(pair).decode()}"
    # A list may come from anywhere, so it is trusted only with this machine.
    return Seed(url, is_named or is_loopback(urls.origin(url).host), authorization)


def _seeds_of(folder: StateFolder) -> Iterator[Seed]:
    with folder.reading() as store:
        for url in store.urls.seeds():
            site = store.sites.get(urls.origin(url).site)
            yield Seed(url, bool(site and site.trusted))


def note_password(seed: Seed, passwords: Passwords) -> None:
    if seed.authorization:
        origin = urls.origin(seed.url)
        passwords[origin.site, True] = passwords[origin.site, origin.secure] = seed.authorization


def pending(store: Store) -> list[Source]:
    return [Source(*stored) for stored in store.meta.get("pending_seeds", [])]


class Loader:
    def __init__(self, folder: StateFolder, store: Store, admission: Admission, passwords: Passwords) -> None:
        self._folder, self._store, self._admission, self._passwords = folder, store, admission, passwords
        self._bad_lines = Warnings("bad lines", shown=20)

    def load(self, given: Sequence[Source]) -> Iterator[int]:
        """Load what is new among these, and what an earlier run left. Yields the number read so far."""
        meta = self._store.meta
        loaded: list[str] = meta.get("loaded_seeds", [])
        sources = [source for source in given if source.stamp not in loaded]
        replaced = {source.stamp for source in sources} | {source.name for source in sources if source.path}
        sources += [source for source in pending(self._store) if not replaced & {source.stamp, source.name}]
        unread, total = list(sources), 0
        for source in sources:
            if source.path and not Path(source.path).exists():
                log.warning("an earlier run did not read all the seeds of %s: give them again", source.name)
                continue
            with self._store.transaction():
                meta.set(pending_seeds=[it.storable() for it in unread], prepared=False)
                if self._store.tallies("record") or self._store.tallies("skip"):
                    meta.set(judged_by=None)  # New seeds may widen the scope.
            seeds = source.read(self._folder, self._bad_lines.warn)
            while batch := list(islice(seeds, _BATCH)):
                self._add(batch)
                total += len(batch)
                yield total
            unread.remove(source)
            loaded = [*loaded[-99:], source.stamp]
            with self._store.transaction():
                meta.set(pending_seeds=[it.storable() for it in unread], loaded_seeds=loaded)

    def _add(self, seeds: list[Seed]) -> None:
        store, kind = self._store, self._store.meta.get("scope")
        sites = {(urls.origin(seed.url), seed.trusted) for seed in seeds}
        for seed in filter(lambda seed: seed.authorization, seeds):
            note_password(seed, self._passwords)
        with store.transaction():
            if self._passwords:
                store.meta.set(used_secrets=True)
            store.sites.add((origin.site, trusted, not origin.secure) for origin, trusted in sites)
            roots = (
                [seed.url for seed in seeds]
                if kind == "prefix"
                else [f"{origin.url}/" for origin, _ in sites]
            )
            store.sites.add_roots({scope.root(kind, url) for url in roots})
            self._admission.offer([Found(Links.of([urls.link(seed.url, Kind.SEED) for seed in seeds]))])
