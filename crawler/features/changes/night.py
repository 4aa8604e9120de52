"""What became of each URL in one crawl."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from enum import IntEnum
from typing import NamedTuple

from ...core import urls
from ...core.model import Kind, Reason
from ...store import logins
from ...store.database import Store
from ...store.scratch import temp_table
from . import STUB_TARGET


class Fate(IntEnum):
    """The numbers are stored."""

    READ = 0
    MOVED = 1
    # These three are answers too, but a refresh prefers a better one from an earlier crawl.
    FLAWED = 2  # Cut, empty, an app shell, or a PDF or a --content-selector that gave no text.
    DIVERTED = 3  # By a temporary redirect.
    STAND_IN = 4  # Such as a maintenance page.
    UNREAD = 5
    GONE = 6


class Summary(NamedTuple):
    """What pages are compared by."""

    fingerprint: int
    url: str
    content_hash: str | None
    body: int | str | None
    """Its digest. A body that was not downloaded can only be judged by its validators."""
    details: str
    """All that a consumer is told a change of. A clock in the footer is not part of it."""
    title: str | None
    canonical: str | None
    form: str
    """That of its content, or empty if it has none."""


class Version(NamedTuple):
    """A page, a redirect or a sitemap, as one crawl read it. It begins with its `Summary`."""

    fingerprint: int
    url: str
    content_hash: str | None
    body: int | str | None
    details: str
    title: str | None
    canonical: str | None
    form: str
    fate: int
    is_page: bool
    is_referred: bool
    """It was found through another part of a split crawl."""
    links: bytes | None
    """Packed fingerprints. None under --no-links."""
    page: str
    """This and the next two are JSON."""
    results: str
    items: str

    @property
    def bytes(self) -> int:
        return int(json.loads(self.page)["bytes"])

    @property
    def has_password_field(self) -> bool:
        return "has_password_field" in json.loads(self.results)


_REFUSALS = (Reason.SCOPE, Reason.EXCLUDED, Reason.ROBOTS, Reason.UNSAFE, Reason.BLOCKED, Reason.PART)
_BY_ROUTE = (Reason.DEPTH, Reason.NOFOLLOW, Reason.INVALID)
"""These refuse one link to a page. A page that failed may have another."""
_IN_PAGE = ("content", "structured_data", "fields", "sketch")
_SUCCESS = "status BETWEEN 200 AND 299"
_IS_STUB = f"coalesce({STUB_TARGET.select()} != url, false)"
_FATE = f"""CASE
    WHEN records.kind = {Kind.CHECK} OR status IN (404, 410) THEN {Fate.GONE}
    WHEN error NOT NULL THEN {Fate.UNREAD}
    WHEN redirect NOT NULL THEN iif(status IN (301, 308), {Fate.MOVED}, {Fate.DIVERTED})
    WHEN {_SUCCESS} AND {_IS_STUB} THEN {Fate.MOVED}
    WHEN {_SUCCESS} THEN iif(
        truncated OR (is_shell AND NOT rendered) OR (error_detail NOT NULL AND content_hash IS NULL)
            OR (records.kind IN ({Kind.PAGE}, {Kind.SEED}) AND content_type = 'text/html' AND bytes = 0),
        {Fate.FLAWED}, {Fate.READ})
    WHEN status IN (SELECT value FROM json_each(request, '$.accept')) THEN {Fate.READ}
    ELSE {Fate.UNREAD} END"""
_IS_PAGE = f"{_SUCCESS} AND (records.kind != {Kind.SITEMAP} OR content_hash NOT NULL) AND NOT {_IS_STUB}"
_IS_NO_ASSET = f"(records.kind != {Kind.ASSET} OR content_hash NOT NULL)"  # An embedded PDF has content.
_BODY = "coalesce(digest, etag, last_modified)"
_SUMMARY = f"""urls.fingerprint, url, content_hash, {_BODY} AS body, json_array(
    coalesce(content_hash, iif({{fields}} IS NULL, {_BODY}, NULL)), {{fields}},
    title, description, canonical, language, noindex, published, author) AS details, title, canonical,
    iif(content_hash NOT NULL OR {{content}} NOT NULL, '{{form}}', '') AS form"""


class Night:
    def __init__(self, store: Store) -> None:
        self._store, self._db, settings = store, store.db, store.meta.settings
        self.form = settings.get("content") or ("text" if settings.get("content_selector") else "")
        self._has_links = not store.meta.links_dropped
        fields = store.records.results["fields"].select() if settings.get("extract") else "NULL"
        content = store.records.results["content"].select()  # Format 1 has no hash of it.
        self._summary = _SUMMARY.format(fields=fields, content=content, form=self.form or "text")
        self._fates = temp_table(self._db, "(fingerprint INTEGER PRIMARY KEY, id, fate, is_page)")
        self._answers = (
            f"FROM records CROSS JOIN urls USING (id) CROSS JOIN {self._fates} USING (fingerprint) "
            f"WHERE fate < {Fate.UNREAD}"
        )
        self.pages = f"SELECT {self._summary} {self._answers} AND is_page"
        """A query for the `Summary` of each page that answered."""
        self._find_fates()

    def _find_fates(self) -> None:
        store, insert = self._store, f"INSERT OR IGNORE INTO {self._fates} SELECT fingerprint"
        is_page = f"{_IS_PAGE} AND {_IS_NO_ASSET if self.form else 'true'}"
        self._db.execute(f"{insert}, id, {_FATE}, {is_page} FROM records JOIN urls USING (id) ORDER BY 1")
        unread = f"{insert}, NULL, {Fate.UNREAD}, false"
        self._db.execute(f"{unread} FROM queue JOIN urls USING (id)")
        reasons = json.dumps([*_REFUSALS, *_BY_ROUTE])
        self._db.execute(
            f"{unread} FROM skips WHERE reason NOT IN (SELECT value FROM json_each(?))", [reasons]
        )
        if store.meta.signed_in:
            turned_away = [*logins.redirects_to_login(store), *logins.forms_in_place(store)]
            self.set_fate((store.urls.get(url_id).fingerprint for url_id in turned_away), Fate.UNREAD)

    def set_fate(self, fingerprints: Iterable[int], fate: Fate) -> None:
        insert = f"INSERT INTO {self._fates} VALUES (?, NULL, {fate}, false)"
        self._db.executemany(
            f"{insert} ON CONFLICT (fingerprint) DO UPDATE SET fate = {fate}", zip(fingerprints)
        )

    def fate(self, fingerprint: int) -> Fate | None:
        """None if no link that may be followed has led to it."""
        query = f"SELECT fate FROM {self._fates} WHERE fingerprint = ?"
        if row := self._db.execute(query, (fingerprint,)).fetchone():
            return Fate(row[0])
        skip = self._store.skips.get(fingerprint)
        return Fate.GONE if skip and skip.reason in _REFUSALS else None

    def with_fate(self, first: Fate, last: Fate) -> Iterator[int]:
        query = f"SELECT fingerprint FROM {self._fates} WHERE fate BETWEEN {first} AND {last}"
        return (fingerprint for (fingerprint,) in self._db.execute(query))

    def id_of(self, fingerprint: int) -> int:
        """That of its record, or 0."""
        query = f"SELECT id FROM {self._fates} WHERE fingerprint = ? AND id"
        return int((self._db.execute(query, (fingerprint,)).fetchone() or [0])[0])

    def answered(self, is_referred: bool = False) -> Iterator[int]:
        query = f"SELECT fingerprint {self._answers}" + " AND parent < 0" * is_referred
        return (fingerprint for (fingerprint,) in self._db.execute(query))

    def moves(self) -> Iterator[tuple[int, int]]:
        """The fingerprint of each URL that redirects or is a stub, and that of its target."""
        query = f"SELECT fingerprint, coalesce(redirect, {STUB_TARGET.select()}) {self._answers}"
        rows = self._db.execute(f"{query} AND fate IN ({Fate.MOVED}, {Fate.DIVERTED})")
        return ((fingerprint, urls.fingerprint(target.partition("#")[0])) for fingerprint, target in rows)

    def summaries(self) -> Iterator[Summary]:
        return map(Summary._make, self._db.execute(self.pages))

    def summary(self, fingerprint: int) -> Summary | None:
        row = self._db.execute(f"{self.pages} AND records.id = ?", (self.id_of(fingerprint),)).fetchone()
        return Summary._make(row) if row else None

    def version(self, fingerprint: int) -> Version | None:
        records, url_id = self._store.records, self.id_of(fingerprint)
        query = f"SELECT {self._summary}, fate, is_page, coalesce(parent < 0, 0) {self._answers}"
        row = self._db.execute(f"{query} AND records.id = ?", (url_id,)).fetchone()
        if not (row and (record := records.get(url_id)) and (page := records.page(url_id))):
            return None
        _, parsed = records.parsed(record)
        links = parsed.links.fingerprints if self._has_links or record.kind == Kind.ASSET else None
        results = {name: value for name, value in parsed.results.items() if name not in _IN_PAGE}
        results |= {"has_password_field": True} if record.has_password_field else {}
        return Version._make([*row, links, *map(json.dumps, (asdict(page), results, parsed.items))])
