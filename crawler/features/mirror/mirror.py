"""Bringing the mirror's folder in line with the crawl's records.

Links can be rewritten only once it is known what was fetched, so this is done when a run ends.

Invariants:
- Nothing is written or deleted outside the folder, whatever the URLs and the manifest say.
- A file is replaced or deleted only if it holds exactly what a mirror wrote there.
- A URL keeps its file's name, and keeps its last good file for as long as it only fails.
- Each file is whole at all times, and doing all this again changes nothing.
"""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from hashlib import file_digest, sha256
from pathlib import Path

from ...core import codings, formats, urls
from ...core.errors import UsageError
from ...core.gaps import such_as
from ...core.messages import count, log
from ...core.settings import Settings
from ...fetch.spool import Draft, naming_disk_errors
from ...frontier.redirects import MAX_HOPS
from ...parse import assets, decoding
from ...parse.resolving import Resolvers
from ...store import queries
from ...store.database import Store
from ...store.folder import StateFolder
from ...store.manifest import Line, Manifest, lock
from ...store.pages import StoredPages
from ...store.scratch import temp_table
from . import names
from .arrivals import Arrivals
from .bodies import MOVED_OR_GONE, Bodies, Body, Fetched
from .markup import Rewriter
from .relinking import Relinker

_MAX_REWRITTEN_BYTES = 200 << 20  # A larger page is copied as it is.
_CHARSET_RULE = re.compile(r'\A@charset "[^"]*";')
_EDITED = "kept {} of the mirror that had been edited{}"
_LACKING = "the mirror lacks {} that the crawl fetched{}: run it again with --replay"


class Mirror:
    def __init__(
        self, arrivals: Arrivals, manifest: Manifest, bodies: Bodies, store: Store, settings: Settings
    ) -> None:
        self._arrivals, self._manifest, self._bodies, self._store = arrivals, manifest, bodies, store
        self._root, self._names = arrivals.root, names.Names(arrivals.root, manifest)
        self._moved = temp_table(store.db, "(fingerprint INTEGER PRIMARY KEY, target)")
        self._resolvers = Resolvers(strip_params=settings.strip_param, keeps_routes=settings.needs.routes)
        self._file_of = lru_cache(50_000)(self._find_file)
        self._still_needed: set[Path] = set()
        self._troubles: dict[str, tuple[int, str]] = {}
        self._counts = Counter[str]()

    @classmethod
    @contextmanager
    def opened(cls, root: Path, folder: StateFolder, store: Store, settings: Settings) -> Iterator["Mirror"]:
        with naming_disk_errors(root), ExitStack() as stack:
            arrivals = Arrivals(root, folder)
            lock(arrivals.root, stack)
            manifest = Manifest(store.db, arrivals.root, arrivals.manifest)
            stack.callback(manifest.close)
            bodies = Bodies(stack.enter_context(StoredPages.of(store)), folder, arrivals)
            yield cls(arrivals, manifest, bodies, store, settings)
            manifest.save()

    def update(self) -> Iterator[None]:
        self._drop_what_is_gone()
        for fetched in self._bodies.fetched():
            self._names.reserve_folder(fetched.page.url)
        for fetched in self._bodies.fetched():
            self._place(fetched)
            yield
        for fetched in self._bodies.fetched():
            if fetched.has_links and (line := self._manifest.of_page(urls.fingerprint(fetched.page.url))):
                self._rewrite(fetched, line)
                yield
        for trouble, (number, example) in self._troubles.items():
            log.warning(trouble.format(count(number, "file"), such_as(example, number)))

    def tidy(self) -> None:
        """Only the process that runs the crawl can know that no other arrival will get a record."""
        if self._store.meta.replayed_up_to and not self._store.is_finished():
            return  # The rest of the replay would have to fetch them again.
        for path in self._arrivals.folder.iterdir():
            if path not in self._still_needed:
                path.unlink()
        with suppress(OSError):
            self._arrivals.folder.rmdir()

    def summary(self) -> str:
        start = self._file_of(urls.fingerprint(queries.first_url(self._store) or ""))
        deleted = f", and deleted {self._counts['deleted']:,}" * bool(self._counts["deleted"])
        opening = f". Open {(self._root / start).as_uri()}" if start else ""
        return f"Wrote {count(self._counts['written'], 'file')} to {self._root}{deleted}{opening}"

    def _drop_what_is_gone(self) -> None:
        for line in self._manifest.outdated():
            if not os.path.lexists(self._root / line.file):
                self._manifest.remove(line)
        for url, target, is_for_good in self._store.db.execute(MOVED_OR_GONE):
            if is_for_good and (gone := self._manifest.of_url(urls.fingerprint(url))):
                self._delete(gone)
            if target:
                hop = urls.fingerprint(url), urls.fingerprint(target)
                self._store.db.execute(f"INSERT OR REPLACE INTO {self._moved} VALUES (?, ?)", hop)

    def _find_file(self, fingerprint: int) -> str | None:
        """A redirect that ends in no file, as on a bad night, leaves the URL with any that it had."""
        hops = [fingerprint]
        query = f"SELECT target FROM {self._moved} WHERE fingerprint = ?"
        while len(hops) <= MAX_HOPS and (row := self._store.db.execute(query, hops[-1:]).fetchone()):
            hops += row
        return next((line.file for line in map(self._manifest.of_url, reversed(hops)) if line), None)

    def _place(self, fetched: Fetched) -> None:
        """Give it a name. If it has no links to wait for, write it too."""
        url, suffix = fetched.page.url, names.extension(fetched.page.url, fetched.media)
        line = self._manifest.of_url(fingerprint := urls.fingerprint(url))
        if line and line.state == fetched.version and not (fetched.has_links or fetched.is_cut):
            return
        if (body := self._bodies.of(fetched)) is None or (line and not body.is_whole):
            if not (line or fetched.is_cut):
                self._note(_LACKING, url)
            return
        if line and not line.file.endswith(suffix):
            self._delete(line)
        if not (line and line.file.endswith(suffix)):
            line = Line(self._names.new(url, suffix), url, "", fingerprint, "")
        if fetched.has_links:
            self._manifest.put(line._replace(is_current=True))
        elif fetched.media in formats.SCRIPT_TYPES and not fetched.is_cut:
            # It would be read in its page's encoding, which is now UTF-8.
            _, text = decoding.other_text(body.content_type, body.read())
            self._write(line, fetched, text.encode(errors="replace"))
        else:
            self._copy(line, fetched, body)

    def _rewrite(self, fetched: Fetched, line: Line) -> None:
        if (body := self._bodies.of(fetched)) is None:
            return
        if isinstance(body.source, Path) and body.source.stat().st_size > _MAX_REWRITTEN_BYTES:
            self._copy(line, fetched, body)
            return
        if isinstance(body.source, Path):  # Its links may have to change again.
            self._still_needed.add(body.source)
        is_html = formats.is_html(fetched.media)
        decode = decoding.html_text if is_html else decoding.other_text
        encoding, text = decode(body.content_type, body.read())
        relinker = Relinker(self._resolvers, self._file_of, line.file, fetched.page.url, encoding)
        if is_html:
            data = Rewriter(relinker, fetched.page.rendered, is_xml="xml" in fetched.media).page(text)
        else:
            data = _CHARSET_RULE.sub("", assets.relink_css(text, relinker.relink)).encode(errors="replace")
        self._write(line, fetched, data)

    def _write(self, line: Line, fetched: Fetched, data: bytes) -> None:
        if (digest := sha256(data).hexdigest()) == line.sha256:  # Its time stays, for rsync and make.
            self._manifest.put(line._replace(state=fetched.version))
        else:
            (draft := Draft(self._arrivals.folder)).path.write_bytes(data)
            self._move(draft.path, line, line._replace(sha256=digest, state=fetched.version))

    def _copy(self, line: Line, fetched: Fetched, body: Body) -> None:
        draft = Draft(self._arrivals.folder)
        if not isinstance(source := body.source, Path):
            try:
                with draft.path.open("wb") as out:
                    out.writelines(source)
            except codings.CodingError:
                return self._note(_LACKING, line.url)
        with (path := source if isinstance(source, Path) else draft.path).open("rb") as file:
            digest = file_digest(file, "sha256").hexdigest()
        return self._move(path, line, line._replace(sha256=digest, state=fetched.version))

    def _move(self, source: Path, old: Line, new: Line) -> None:
        path = self._root / new.file
        is_inside = Path(os.path.realpath(path.parent)).is_relative_to(self._root)
        if not is_inside or (os.path.lexists(path) and not self._manifest.is_intact(old)):
            self._note(_EDITED, str(path))
            return
        self._manifest.announce(new)
        path.parent.mkdir(parents=True, exist_ok=True)
        source.replace(path)
        self._manifest.put(new)
        self._counts["written"] += 1

    def _delete(self, line: Line) -> None:
        """A file that has been edited stays, and is no longer the mirror's."""
        if self._manifest.delete(line):
            self._counts["deleted"] += 1
        else:
            self._note(_EDITED, str(self._root / line.file))
            self._manifest.remove(line)

    def _note(self, trouble: str, example: str) -> None:
        number, example = self._troubles.get(trouble, (0, example))
        self._troubles[trouble] = number + 1, example


def export_mirror(folder: StateFolder, output: str | None, settings: Settings) -> str:
    if output in (None, "-"):
        raise UsageError("export mirror needs a folder to write to: -o DIR")
    with folder.reading() as store:
        root, own = Path(output), settings.chosen.get("mirror")
        is_its_own = own and root.resolve() == Path(own).resolve()
        if not (is_its_own or (settings.needs.exchanges and settings.assets)):
            raise UsageError(
                f"export mirror needs a crawl with --warc --assets, or else crawl with --mirror {output}"
            )
        if root.exists() and not root.is_dir():
            raise UsageError(f"-o {output} is not a folder")
        if store.meta.awaits_walls:
            raise UsageError(
                "this refresh has not ended, so it may yet prove to have met a wall: resume it first"
            )
        with Mirror.opened(root, folder, store, settings) as mirror:
            for _ in mirror.update():
                pass
            if not folder.is_running():
                mirror.tidy()
            return mirror.summary()
