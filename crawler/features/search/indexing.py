"""Bringing the index in line with a crawl. Only the pages that have changed are parsed."""

import sqlite3
import time
from collections.abc import Iterator
from itertools import chain

import mmh3

from ...core import headers
from ...core.compression import compress
from ...core.messages import count, log
from ...core.model import Format, Response
from ...core.results import ParseResult
from ...parse.jobs import ExtractorSpec
from ...store.database import Store
from ...store.pages import ANSWERED, MAY_BE_HTML, MissingBodyError, StoredPage, StoredPages
from . import NO_BODY, TEXTS, words
from .index import unless_busy
from .scanning import scan

# A PDF or a plain text is searched by the content that the crawl has kept of it.
_WANTED = f"""
SELECT fingerprint, id, printf('%.6f %d %d %s', fetched_at, digest, rendered, content_hash), {MAY_BE_HTML}
FROM records CROSS JOIN urls USING (id) WHERE {ANSWERED} AND ({MAY_BE_HTML} OR content_hash NOT NULL)
ORDER BY sequence
"""
_STALE = """
SELECT wanted.id, wanted.version, is_html, source FROM wanted LEFT JOIN pages USING (fingerprint)
WHERE pages.version IS NOT wanted.version
"""
_UNINDEX = "INSERT INTO texts (texts, rowid, title, main, rest) SELECT 'delete', * FROM unpacked WHERE id = ?"
_WORTH_A_WORD = 2000
_COMMIT_INTERVAL = 5.0


class OvertakenError(Exception):
    """Another search has written to the index between two of our commits."""


class Indexer:
    """It is used inside a transaction, and leaves one open."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._versions: dict[int, tuple[str | None, bytes | None]] = {}
        """Of the pages that are with the parsers: the version and the source."""
        self._commit_at = time.monotonic() + _COMMIT_INTERVAL

    def update(self, store: Store) -> bool:
        """False if it must be done again."""
        self._list_work(store)
        if (number := self._db.execute("SELECT count(*) FROM stale").fetchone()[0]) >= _WORTH_A_WORD:
            log.info("Indexing %s. The next search will be quick.", count(number, "page"))
        try:
            with StoredPages.of(store) as pages:
                bodies = self._changed_bodies(pages)
                if first := next(bodies, None):
                    scan(chain([first], bodies), ExtractorSpec(f"{__package__}.extractors.Texts"), self._add)
        except OvertakenError:
            return False
        return True

    def _list_work(self, store: Store) -> None:
        db = self._db
        db.execute("DROP TABLE IF EXISTS temp.wanted")
        db.execute("DROP TABLE IF EXISTS temp.stale")
        db.execute(
            "CREATE TEMP TABLE wanted (fingerprint INTEGER, id INTEGER, version TEXT, is_html INTEGER)"
        )
        db.executemany("INSERT INTO wanted VALUES (?, ?, ?, ?)", store.db.execute(_WANTED))
        gone = "SELECT fingerprint FROM pages WHERE fingerprint NOT IN (SELECT fingerprint FROM wanted)"
        for (fingerprint,) in db.execute(gone).fetchall():
            self._remove(fingerprint)
        db.execute(f"CREATE TEMP TABLE stale AS {_STALE}")

    def _changed_bodies(self, pages: StoredPages) -> Iterator[tuple[StoredPage, Response]]:
        """The pages that need no parser are dealt with on the way."""
        row = 0
        while stale := self._db.execute("SELECT * FROM stale WHERE rowid = ?", (row := row + 1,)).fetchone():
            url_id, version, is_html, old_source = stale
            page = pages.get(url_id)
            assert page
            self._versions[url_id] = version, None
            try:
                response = pages.response(page) if is_html else None
            except MissingBodyError:
                self._versions[url_id] = None, None  # It is looked for again at the next update.
                self._add(page, ParseResult(failure=NO_BODY))
                continue
            if not (response and response.format == Format.HTML):
                record = pages.store.records.page(url_id)
                text = words.prepared((record and record.content) or "")
                self._add(page, ParseResult().adding(TEXTS, [text, ""]))
            elif (source := _source(page, response)) == old_source:
                del self._versions[url_id]
                self._db.execute(
                    "UPDATE pages SET version = ? WHERE fingerprint = ?", (version, page.fingerprint)
                )
            else:
                self._versions[url_id] = version, source
                yield page, response

    def _add(self, page: StoredPage, parsed: ParseResult) -> None:
        self._remove(page.fingerprint)
        row = page.fingerprint, *self._versions.pop(page.id), page.url, page.title, parsed.failure
        added = self._db.execute("INSERT INTO pages VALUES (NULL, ?, ?, ?, ?, ?, ?)", row).lastrowid
        if texts := parsed.get(TEXTS):
            title, packed = words.prepared(page.title or ""), (compress(text.encode()) for text in texts)
            self._db.execute("INSERT INTO packed VALUES (?, ?, ?, ?)", (added, title, *packed))
            self._db.execute(
                "INSERT INTO texts (rowid, title, main, rest) VALUES (?, ?, ?, ?)", (added, title, *texts)
            )
        if time.monotonic() > self._commit_at:
            self._commit()

    def _remove(self, fingerprint: int) -> None:
        if old := self._db.execute("SELECT id FROM pages WHERE fingerprint = ?", (fingerprint,)).fetchone():
            self._db.execute(_UNINDEX, old)
            self._db.execute("DELETE FROM packed WHERE id = ?", old)
            self._db.execute("DELETE FROM pages WHERE id = ?", old)

    def _commit(self) -> None:
        before = self._db.execute("PRAGMA data_version").fetchone()
        self._db.commit()
        with unless_busy():
            self._db.execute("BEGIN IMMEDIATE")
        if not self._db.in_transaction or self._db.execute("PRAGMA data_version").fetchone() != before:
            raise OvertakenError
        self._commit_at = time.monotonic() + _COMMIT_INTERVAL


def _source(page: StoredPage, response: Response) -> bytes:
    """A hash of all that a page's entry is made from."""
    head = repr((page.url, page.title, headers.content_type(response.headers)))
    return mmh3.hash_bytes(head.encode() + response.body)
