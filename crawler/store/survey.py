"""The HTML pages that a crawl has read, as an audit sees them."""

import json
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from ..model import Kind
from .database import Store
from .scratch import temp_table


class HtmlPage(NamedTuple):
    id: int
    fingerprint: int
    url: str
    title: str | None
    description: str | None
    language: str | None
    canonical: str | None
    noindex: bool
    truncated: bool
    digest: int | None
    bytes: int
    elapsed_ms: float
    markup_json: str | None

    @property
    def markup(self) -> dict[str, Any]:
        """Empty if the crawl did not keep it."""
        return json.loads(self.markup_json) if self.markup_json else {}


class Sitemap(NamedTuple):
    id: int
    url: str
    is_whole: bool


_COLUMNS = ", ".join(HtmlPage._fields)
_HTML = (
    f"SELECT {_COLUMNS.replace('markup_json', 'NULL')} FROM records JOIN urls USING (id) "
    "LEFT JOIN extras USING (sequence) WHERE status BETWEEN 200 AND 299 AND error IS NULL "
    f"AND records.kind IN ({Kind.PAGE}, {Kind.SEED}) "
    "AND content_type IN ('text/html', 'application/xhtml+xml')"
)


class Survey:
    def __init__(self, store: Store, is_audited: Callable[[HtmlPage], bool]) -> None:
        self._db, self._is_audited = store.db, is_audited

    def page(self, url_id: int | None) -> HtmlPage | None:
        row = self._db.execute(f"{_HTML} AND id = ?", (url_id,)).fetchone()
        return HtmlPage(*row) if row else None

    def pages(self) -> Iterator[HtmlPage]:
        return map(HtmlPage._make, self._db.execute(f"{_HTML} ORDER BY sequence"))

    @cached_property
    def _audited(self) -> str:
        table = temp_table(self._db, f"({_COLUMNS.replace('id', 'id INTEGER PRIMARY KEY', 1)})")
        places = ", ".join("?" * len(HtmlPage._fields))
        rows = (page for page in self.pages() if self._is_audited(page))
        self._db.executemany(f"INSERT INTO {table} VALUES ({places})", rows)
        return table

    def audited(self, having: str | None = None) -> Iterator[HtmlPage]:
        """The pages that page rules apply to, or only those of them whose markup has a key."""
        where = f"WHERE json_type(markup_json, '$.{having}') IS NOT NULL" if having else ""
        return map(HtmlPage._make, self._db.execute(f"SELECT * FROM {self._audited} {where} ORDER BY id"))

    def sharing(self, column: str) -> Iterator[tuple[str, str, int]]:
        """Audited pages of one language with one value in a column: the URL, the value and how many.

        Of several copies of a page, only the first counts.
        """
        firsts = f"SELECT min(id) AS id, url, {column} AS value, language FROM {self._audited} "
        firsts += f"WHERE {column} IS NOT NULL GROUP BY coalesce(digest, id)"
        counted = f"SELECT *, count(*) OVER (PARTITION BY value, language) AS size FROM ({firsts})"
        return self._db.execute(f"SELECT url, value, size FROM ({counted}) WHERE size > 1 ORDER BY value, id")

    def copies(self) -> Iterator[tuple[str, str]]:
        """Each audited page that has the body of an earlier one, and the first that had it."""
        first = "first_value(url) OVER (PARTITION BY digest ORDER BY id) AS first"
        whole = f"SELECT id, url, {first} FROM {self._audited} WHERE digest IS NOT NULL AND NOT truncated"
        return self._db.execute(f"SELECT url, first FROM ({whole}) WHERE url != first ORDER BY id")

    def sitemaps(self) -> Iterator[Sitemap]:
        """Those that exist. A feed that a page links to is read like a sitemap, but is not one."""
        rows = self._db.execute(
            "SELECT id, url, status = 200 AND error IS NULL AND NOT truncated "
            f"FROM records JOIN urls USING (id) WHERE records.kind = {Kind.SITEMAP} AND redirect IS NULL "
            f"AND coalesce(status, 0) NOT BETWEEN 400 AND 499 "
            f"AND (urls.kind != {Kind.PAGE} OR url LIKE '%sitemap%') ORDER BY sequence"
        )
        return (Sitemap(url_id, url, bool(is_whole)) for url_id, url, is_whole in rows)
