"""Findings that were known before this crawl: those of a baseline, or of the previous crawl."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple
from urllib.parse import unquote

from ...core import urls
from ...core.gaps import Code, Gap
from ...core.model import PAGE_KINDS, Reason
from ...store import queries
from ...store.database import Store
from ...store.pages import ANSWERED
from ...store.scratch import temp_table

ANY_SOURCE = "*"
"""In a baseline that has lost its column of sources."""


class Finding(NamedTuple):
    rule: str
    severity: str
    url: str
    detail: str
    source: str | None


_SEVERAL = 3
_FIELDS = ", ".join(Finding._fields)
# Only under these rules is each page that is named an HTML page, and no copy of another.
_NAMED = """SELECT url FROM baseline
    WHERE rule IN ('title-missing', 'title-long', 'description-missing', 'h1-missing', 'lang-missing')
    UNION SELECT source FROM baseline
    WHERE rule IN ('broken-link', 'broken-anchor', 'link-to-redirect', 'image-without-alt')"""
_NAMED_AND_READ = f"""SELECT (SELECT count(url) FROM ({_NAMED})),
    (SELECT count(DISTINCT digest) FROM records WHERE {ANSWERED})"""


class Known:
    """They match by rule, URL and source, whatever the site's host. They are kept on disk."""

    def __init__(self, store: Store, findings: Iterable[Finding]) -> None:
        self._db = store.db
        self._table = temp_table(store.db, f"(path, page, site, is_home, is_met, {_FIELDS})")
        rows = ((*_key(finding.url, finding.source), False, *finding) for finding in findings)
        self._db.executemany(f"INSERT INTO {self._table} VALUES (?{', ?' * 9})", rows)
        self._db.execute(f"CREATE INDEX temp.{self._table}_key ON {self._table} (path, page, rule)")

    def has(self, rule: str, url: str, source: str | None) -> bool:
        query = (
            f"UPDATE {self._table} SET is_met = 1 WHERE path = ? AND page IN (?, '{ANY_SOURCE}') "
            "AND (site = ? OR (is_home AND ?)) AND rule = ?"
        )
        return self._db.execute(query, (*_key(url, source), rule)).rowcount > 0

    def unmet(self) -> Iterator[Finding]:
        """Those for which `has` was never asked."""
        return map(Finding._make, self._db.execute(f"SELECT {_FIELDS} FROM {self._table} WHERE NOT is_met"))


def _key(url: str, source: str | None) -> tuple[str, str, str, bool]:
    """The paths of the URL and of its source, the URL's site, and whether that is the audited one."""
    (site, path), (home, page) = _split(url), _split(source or "")
    return path, page, site, not (site and home) or site == home


def _split(url: str) -> tuple[str, str]:
    is_web = url.startswith(("http://", "https://")) and "/" in url[8:]
    site, path = (urls.origin(url).site, urls.target(url)) if is_web else ("", url)
    return site, unquote(urls.key(path)).strip("'")


def baseline(store: Store) -> Iterator[Finding]:
    return map(Finding._make, store.db.execute(f"SELECT {_FIELDS} FROM baseline"))


def set_baseline(store: Store, findings: Iterable[list[str | None]]) -> None:
    store.db.execute("DELETE FROM baseline")
    store.db.execute("DELETE FROM accepted")
    store.db.executemany("INSERT INTO baseline VALUES (?, ?, ?, ?, ?)", findings)


def has_baseline(store: Store) -> bool:
    return store.db.execute("SELECT 1 FROM baseline").fetchone() is not None


def accept_failures(store: Store, url_ids: Iterable[int | None]) -> None:
    """Their records are then no gaps."""
    rows = [(url_id,) for url_id in set(url_ids) if url_id]
    with store.transaction():
        store.db.executemany("INSERT OR IGNORE INTO accepted VALUES (?)", rows)


def accepts_a_failed_page(store: Store) -> bool:
    query = (
        f"SELECT 1 FROM accepted JOIN records USING (id) WHERE kind IN ({', '.join(map(str, PAGE_KINDS))})"
    )
    return store.db.execute(query).fetchone() is not None


def wall(store: Store) -> Iterator[Gap]:
    """A fresh crawl has no previous one to tell a maintenance page by, but its baseline names pages."""
    is_narrowed = {Reason.DEPTH, Reason.EXCLUDED, Reason.ROBOTS} & store.counts("skip").keys()
    if is_narrowed or store.meta.scope == "prefix" or not store.is_finished():
        return
    named, read = store.db.execute(_NAMED_AND_READ).fetchone()
    if read == 1 and named >= _SEVERAL:
        hint = (
            f"the baseline names {named:,} pages, but the site gave only one: "
            "if it is not under maintenance, make the baseline again"
        )
        yield Gap(Code.WALL, 1, queries.first_url(store), hint, is_fatal=True)
