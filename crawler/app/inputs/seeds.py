"""Where seeds come from, and getting them into the store.

A source is noted as pending before it is read, and as loaded once it has been. So a load that was cut
short is finished by the next run, and a file that has not changed is never read twice.
"""

import base64
import hashlib
import logging
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from itertools import islice, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple
from urllib.parse import unquote_to_bytes, urlsplit

from ...core import urls
from ...core.addresses import is_loopback
from ...core.errors import UsageError
from ...core.messages import Warnings
from ...core.model import Kind, Links, Outlinks
from ...core.requests import keeps_route, link_to, restored
from ...core.settings import Settings
from ...frontier import scope
from ...store.database import Store
from ...store.folder import StateFolder
from . import lists

if TYPE_CHECKING:
    from ...frontier.admission import Admission  # It loads numpy, for which `get` has no use.

log = logging.getLogger(__name__)


Passwords = Mapping[tuple[str, bool], str]
"""From a site, and whether it is reached over https, to its Authorization header."""


class Seed(NamedTuple):
    url: str
    trusted: bool
    authorization: str | None = None
    request: str | None = None
    """The stored form of a request that is more than a plain GET."""

    def keeps_route(self, routes: bool) -> bool:
        return keeps_route(restored(self.url, Kind.SEED, 0, self.request), routes)


class SeedSource(NamedTuple):
    """Some seeds."""

    kind: str  # "urls", "file", "crawl" for the seeds of the previous crawl, or "replay"
    name: str
    stamp: str
    """The same stamp means the same seeds."""
    path: str = ""
    urls: Sequence[str] = ()
    column: str | None = None
    requests: Sequence[str | None] = ()
    """For each of `urls`, if any is more than a plain GET."""
    pipe: BinaryIO | None = None
    """A copy of what was piped in, which lasts for this run."""

    def read(
        self, folder: StateFolder | None = None, warn: Callable[[str], None] = lambda _: None
    ) -> Iterator[Seed]:
        if self.kind == "urls":
            pairs = zip_longest(self.urls, self.requests)
            return (_seed(url, is_named=True)._replace(request=request) for url, request in pairs)
        if self.kind == "file":
            listed = lists.read_urls(self.pipe or self.path, self.name, warn, self.column)
            return (_seed(url, is_named=False) for url in listed)
        assert folder is not None
        return _read(folder.previous, _seeds_of) if self.kind == "crawl" else _read(folder, _former_seeds)

    def without_secrets(self) -> "SeedSource":
        return self._replace(urls=[urls.without_credentials(url) for url in self.urls], pipe=None)

    def as_json(self) -> list[Any]:
        return list(self.without_secrets())


PREVIOUS_CRAWL = SeedSource("crawl", "the previous crawl", "previous")
_REPLAYED_CRAWL = SeedSource("replay", "the crawl that is replayed", "replay")


def from_urls(texts: Sequence[str], verb: str = "crawl", requests: Sequence[str | None] = ()) -> SeedSource:
    spelled = []
    for text in texts:
        try:
            spelled.append(lists.to_url(text.strip()))
        except ValueError as error:
            raise UsageError(f"cannot {verb} {lists.shown(text)}: {error}") from None
    identity = "\n".join([*map(urls.without_credentials, spelled), *filter(None, requests)])
    stamp = hashlib.sha256(identity.encode()).hexdigest()
    return SeedSource("urls", "the command line", stamp, urls=spelled, requests=requests)


def from_file(name: str, column: str | None, cleanup: ExitStack) -> SeedSource:
    """Seeds are read several times, so a pipe is copied. The copy has no name, and outlives no kill."""
    picked = f":{column}" if column else ""
    try:
        if name != "-" and (path := Path(name).absolute()).is_file():
            stamp = f"{path}:{path.stat().st_size}:{path.stat().st_mtime_ns}"
            return SeedSource("file", name, stamp + picked, str(path), column=column)
        copy = cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        with nullcontext(sys.stdin.buffer) if name == "-" else Path(name).open("rb") as pipe:
            shutil.copyfileobj(pipe, copy)
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}") from None
    copy.seek(0)
    digest = hashlib.sha256()
    for line in copy:  # Less any password, or the stored stamp would confirm a guess at it.
        digest.update(re.sub(rb"[^/\s]{0,500}@", b"", line) if b"@" in line else line)
    shown = "standard input" if name == "-" else name
    return SeedSource("file", shown, digest.hexdigest() + picked, column=column, pipe=copy)


def first_seed(source: SeedSource) -> Seed:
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


def _read(folder: StateFolder, seeds_in: Callable[[Store], Iterator[Seed]]) -> Iterator[Seed]:
    with folder.reading() as store:
        yield from seeds_in(store)


def _seeds_of(store: Store) -> Iterator[Seed]:
    if _REPLAYED_CRAWL.stamp in {source.stamp for source in pending(store)}:
        yield from _former_seeds(store)
        return
    for url, request in store.urls.seeds():
        site = store.sites.get(urls.origin(url).site)
        yield Seed(url, bool(site and site.trusted), request=request)


def _former_seeds(store: Store) -> Iterator[Seed]:
    rows = store.db.execute("SELECT * FROM former_seeds ORDER BY rowid")
    return (Seed(url, bool(trusted), request=request) for url, trusted, request in rows)


def carry_over(old: Store, new: Store) -> None:
    """To the store of a replay."""
    rows = ((seed.url, seed.trusted, seed.request) for seed in _seeds_of(old))
    new.db.executemany("INSERT INTO former_seeds VALUES (?, ?, ?)", rows)
    unread = [source for source in pending(old) if source.stamp != _REPLAYED_CRAWL.stamp]
    new.meta.pending_seeds = [source.as_json() for source in (_REPLAYED_CRAWL, *unread)]


def passwords_in(seeds: Iterable[Seed]) -> Passwords:
    passwords = {}
    for seed in seeds:
        if seed.authorization:
            origin = urls.origin(seed.url)
            passwords[origin.site, True] = passwords[origin.site, origin.secure] = seed.authorization
    return passwords


def pending(store: Store) -> list[SeedSource]:
    return [SeedSource(*stored) for stored in store.meta.pending_seeds]


def load(
    given: Sequence[SeedSource], folder: StateFolder, store: Store, admission: "Admission", settings: Settings
) -> Iterator[list[Seed]]:
    """Load what is new among these, and what an earlier run left. Yields each batch once it is stored."""
    meta, bad_lines = store.meta, Warnings("bad lines", shown=20)
    sources = [source for source in given if source.stamp not in meta.loaded_seeds]
    replaced = {source.stamp for source in sources} | {
        source.name for source in sources if source.kind == "file"
    }
    sources += [source for source in pending(store) if not replaced & {source.stamp, source.name}]
    sources.sort(key=lambda source: source.kind != "replay")  # Until it is loaded, it has all the seeds.
    unread = list(sources)
    for source in sources:
        if source.kind == "file" and not source.pipe and not Path(source.path).is_file():
            log.warning("an earlier run did not read all the seeds of %s: give them again", source.name)
            continue
        with store.transaction():
            meta.pending_seeds, meta.prepared = [left.as_json() for left in unread], False
            if store.tallies("record") or store.tallies("skip"):
                meta.judged_by = None  # New seeds may widen the scope.
        seeds = source.read(folder, bad_lines.warn)
        while batch := list(islice(seeds, settings.tuning.seeds)):
            batch = [_as_requested(seed, settings) if "#" in seed.url else seed for seed in batch]
            _add(batch, store, admission)
            yield batch
        unread.remove(source)
        with store.transaction():
            meta.pending_seeds = [left.as_json() for left in unread]
            store.db.execute("DELETE FROM former_seeds")
            meta.loaded_seeds = [*meta.loaded_seeds[-99:], source.stamp]


def _as_requested(seed: Seed, settings: Settings) -> Seed:
    return seed if seed.keeps_route(settings.needs.routes) else seed._replace(url=urls.document(seed.url))


def _add(seeds: list[Seed], store: Store, admission: "Admission") -> None:
    kind, sites = store.meta.scope, {(urls.origin(seed.url), seed.trusted) for seed in seeds}
    with store.transaction():
        if any(seed.authorization for seed in seeds):
            store.meta.used_secrets = store.meta.signed_in = True
        store.sites.add((origin.site, trusted, not origin.secure) for origin, trusted in sites)
        roots = (
            [seed.url for seed in seeds] if kind == "prefix" else [f"{origin.url}/" for origin, _ in sites]
        )
        store.sites.add_roots({scope.root(kind, url) for url in roots})
        links = [link_to(seed.url, Kind.SEED, seed.request) for seed in seeds]
        requests = {link[1]: seed.request for link, seed in zip(links, seeds, strict=True) if seed.request}
        admission.offer([Outlinks(Links.of(links), requests=requests)])
