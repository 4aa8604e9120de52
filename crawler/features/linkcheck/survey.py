"""The HTML pages that a crawl has read, as an audit sees them."""

import json
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from itertools import starmap
from typing import Any, NamedTuple

from ...core.model import Kind, Reason, unpack
from ...store.database import Store
from ...store.scratch import temp_table


class HtmlPage(NamedTuple):
    id: int
    fingerprint: int
    url: str
    title: str | None
    description: str | None
    language: str | None
    canonical: str | None
    noindex: bool
    robots_tag: str | None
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
_CANONICAL = "nullif(coalesce(json_extract(markup, '$.canonical'), canonical), '')"
_SHORTEST = "printf('%05d', length(url)) || url"
"""An order that does not depend on the crawl's, so that two crawls of a site have the same findings."""
# /sitemap.xml is only a guess, and many hosts refuse a file that they do not have.
_GUESSED = "coalesce(status, 0) BETWEEN 400 AND 428 AND parent IS NULL AND url LIKE '%/sitemap.xml'"
_HTML = (
    f"SELECT {_COLUMNS.replace('markup_json', 'markup').replace('canonical', _CANONICAL)} "
    "FROM records JOIN urls USING (id) "
    "LEFT JOIN markup USING (sequence) WHERE status BETWEEN 200 AND 299 AND error IS NULL "
    f"AND records.kind IN ({Kind.PAGE}, {Kind.SEED}) "
    "AND content_type IN ('text/html', 'application/xhtml+xml')"
)


class Survey:
    def __init__(self, store: Store, is_audited: Callable[[HtmlPage], bool] = bool) -> None:
        self._db, self._links, self._is_audited = store.db, store.records.links, is_audited
        self._table = temp_table(self._db, f"({_COLUMNS.replace('id', 'id INTEGER PRIMARY KEY', 1)})")

    def page(self, url_id: int | None) -> HtmlPage | None:
        row = self._db.execute(f"{_HTML} AND id = ?", (url_id,)).fetchone()
        return HtmlPage(*row) if row else None

    def pages(self, having: str | None = None) -> Iterator[HtmlPage]:
        """All of them, or only those whose markup has a key."""
        where = f"AND json_type(markup, '$.{having}') IS NOT NULL" if having else ""
        return map(HtmlPage._make, self._db.execute(f"{_HTML} {where} ORDER BY sequence"))

    def with_other_canonical(self) -> Iterator[HtmlPage]:
        return map(HtmlPage._make, self._db.execute(f"{_HTML} AND {_CANONICAL} != url ORDER BY sequence"))

    @cached_property
    def _audited(self) -> str:
        table = self._table
        places = ", ".join("?" * len(HtmlPage._fields))
        rows = (page for page in self.pages() if self._is_audited(page))
        self._db.executemany(f"INSERT INTO {table} VALUES ({places})", rows)
        return table

    def audited(self, having: str | None = None, order: str = "id") -> Iterator[HtmlPage]:
        """The pages that page rules apply to, or only those of them whose markup has a key."""
        where = f"WHERE json_type(markup_json, '$.{having}') IS NOT NULL" if having else ""
        return map(
            HtmlPage._make, self._db.execute(f"SELECT * FROM {self._audited} {where} ORDER BY {order}")
        )

    def sharing(self, column: str, ignored: Collection[int]) -> Iterator[tuple[str, str, int]]:
        """Audited pages that share a column's value with others in their language: URL, value and count.

        Of several copies of a page, only one counts. `ignored` holds ids.
        """
        firsts = (
            f"SELECT min({_SHORTEST}), id, url, {column} AS value, language FROM {self._audited} "
            f"WHERE {column} IS NOT NULL AND id NOT IN (SELECT value FROM json_each(?)) "
            "GROUP BY coalesce(digest, id)"
        )
        counted = f"SELECT *, count(*) OVER (PARTITION BY value, language) AS size FROM ({firsts})"
        query = f"SELECT url, value, size FROM ({counted}) WHERE size > 1 ORDER BY value, id"
        return self._db.execute(query, (json.dumps(list(ignored)),))

    def copies(self) -> Iterator[tuple[str, str]]:
        """Each audited page that has the body of one with a shorter URL, and the shortest."""
        first = f"first_value(url) OVER (PARTITION BY digest ORDER BY {_SHORTEST}) AS first"
        whole = f"SELECT id, url, {first} FROM {self._audited} WHERE digest IS NOT NULL AND NOT truncated"
        return self._db.execute(f"SELECT url, first FROM ({whole}) WHERE url != first ORDER BY id")

    def sharing_a_body(self) -> Iterator[list[str]]:
        """The URLs, shortest first, of each body that several pages have."""
        query = (
            f"SELECT json_group_array(url) FROM ({_HTML}) WHERE digest IS NOT NULL AND NOT truncated "
            "GROUP BY digest HAVING count(*) > 1"
        )
        groups = (json.loads(listed) for (listed,) in self._db.execute(query))
        return (sorted(group, key=lambda url: (len(url), url)) for group in groups)

    def near_copies(self, ignored: Collection[int]) -> Iterator[tuple[str, str]]:
        """The same as `copies`, for pages that say nearly the same. `ignored` holds ids."""
        # Of several copies, the one that happened to come first has the sketch.
        query = f"""
            WITH distinct_pages AS (
                SELECT min({_SHORTEST}), pages.id, url, bodies.id AS sketched
                FROM {self._audited} AS pages CROSS JOIN bodies USING (digest)
                WHERE pages.id NOT IN (SELECT value FROM json_each(?)) GROUP BY digest
            ), grouped AS (
                SELECT distinct_pages.id, url, first_value(url)
                    OVER (PARTITION BY coalesce(original, sketched) ORDER BY {_SHORTEST}) AS first
                FROM distinct_pages CROSS JOIN sketches ON sketches.id = sketched
            )
            SELECT url, first FROM grouped WHERE url != first ORDER BY id
        """
        return self._db.execute(query, (json.dumps(list(ignored)),))

    def has_seed_with(self, text_hash: int | None) -> bool:
        query = f"{_HTML} AND records.depth = 0 AND json_extract(markup, '$.text_hash') = ?"
        return self._db.execute(query, (text_hash,)).fetchone() is not None

    def has_canonical_outside(self, base_url: str) -> bool:
        query = "SELECT 1 FROM records WHERE instr(canonical, ?) != 1"
        return self._db.execute(query, (base_url,)).fetchone() is not None

    def sitemaps(self) -> Iterator[Sitemap]:
        """Those that may exist. A feed that a page links to is read like a sitemap, but is not one."""
        rows = self._db.execute(
            "SELECT id, url, status = 200 AND error IS NULL AND NOT truncated "
            f"FROM records JOIN urls USING (id) WHERE records.kind = {Kind.SITEMAP} AND redirect IS NULL "
            "AND coalesce(status, 0) NOT IN (404, 410) AND title IS NULL "
            f"AND NOT ({_GUESSED}) "
            "AND sequence NOT IN (SELECT sequence FROM markup) "  # The site gave a page in its place.
            f"AND (urls.kind != {Kind.PAGE} OR url LIKE '%sitemap%' "
            "OR fingerprint IN (SELECT value FROM json_each(?))) "
            f"UNION ALL SELECT 0, url, 0 FROM skips WHERE kind = {Kind.SITEMAP} AND parent IS NOT NULL",
            (self._named_by_indexes,),
        )
        return (Sitemap(url_id, url, bool(is_whole)) for url_id, url, is_whole in rows)

    @cached_property
    def _named_by_indexes(self) -> str:
        """Fingerprints, as JSON. A page's link may have been the first to lead to such a sitemap."""
        ids = self._db.execute(f"SELECT id FROM records WHERE kind = {Kind.SITEMAP}").fetchall()
        indexes = (links for links in starmap(self._links, ids) if Kind.PAGE not in links.kinds)
        return json.dumps([each for links in indexes for each in unpack(links.fingerprints)])


def bodies_by_length_of_url(store: Store) -> Iterator[tuple[str, int]]:
    """The URL and the digest of each body whose links were read as it came, with no scripts run."""
    return store.db.execute(
        "SELECT url, digest FROM records JOIN urls USING (id) WHERE digest IS NOT NULL AND NOT rendered "
        f"AND NOT (records.kind = {Kind.ASSET} AND content_type LIKE '%html%') ORDER BY length(url), url"
    )


def assets_with_html(store: Store) -> Iterator[tuple[int, str]]:
    """The fingerprint and the URL of each asset for which the site gave a page."""
    return store.db.execute(
        "SELECT fingerprint, url FROM records JOIN urls USING (id) "
        f"WHERE records.kind = {Kind.ASSET} AND status = 200 AND content_type = 'text/html'"
    )


def urls_outside(store: Store) -> Iterator[tuple[int, str]]:
    """The fingerprint and the URL of whatever may be out of scope, whether or not it was requested."""
    return store.db.execute(
        f"SELECT fingerprint, url FROM urls WHERE kind IN ({Kind.CHECK}, {Kind.ASSET}) "
        "UNION ALL SELECT fingerprint, url FROM skips WHERE reason IN (?, ?)",
        (Reason.SCOPE, Reason.PRIVATE),
    )


def refused_pages(store: Store) -> Iterator[str]:
    """Those that robots.txt has kept from this crawler."""
    query = f"SELECT url FROM skips WHERE reason = ? AND kind IN ({Kind.PAGE}, {Kind.NOFOLLOW})"
    return (url for (url,) in store.db.execute(query, (Reason.ROBOTS,)))


def scripts_and_styles(store: Store) -> Iterator[str]:
    """Those that were fetched, and those that robots.txt kept from us, going by their names."""
    rows = store.db.execute(
        f"SELECT url, content_type FROM records JOIN urls USING (id) WHERE records.kind = {Kind.ASSET} "
        f"UNION ALL SELECT url, NULL FROM skips WHERE reason = ? AND kind = {Kind.ASSET}",
        (Reason.ROBOTS,),
    )
    return (url for url, media in rows if (media or url.partition("?")[0]).endswith(("css", "script", "js")))


def image_sizes(store: Store, least: int, most: int = 1 << 62) -> dict[int, int]:
    """By fingerprint, those of a size within these bounds."""
    query = (
        f"SELECT fingerprint, bytes FROM records JOIN urls USING (id) WHERE records.kind = {Kind.ASSET} "
        "AND status = 200 AND content_type LIKE 'image/%' AND bytes BETWEEN ? AND ?"
    )
    return dict(store.db.execute(query, (least, most)))


def missing_sitemaps(store: Store) -> Iterator[tuple[str, int]]:
    """The URL and the status of each /sitemap.xml that no page has led to, and that the site lacks."""
    query = f"SELECT url, status FROM records JOIN urls USING (id) WHERE records.kind = {Kind.SITEMAP}"
    return store.db.execute(f"{query} AND {_GUESSED}")


def first_seed(store: Store) -> str | None:
    """Where its redirects have led, if it has answered there."""
    query = (
        "SELECT url FROM urls LEFT JOIN records USING (id) "
        f"WHERE urls.depth = 0 AND urls.kind IN ({Kind.PAGE}, {Kind.SEED}) ORDER BY status IS NOT 200, id"
    )
    return next((url for (url,) in store.db.execute(f"{query} LIMIT 1")), None)


def record_ids(store: Store) -> Iterator[int]:
    return (url_id for (url_id,) in store.db.execute("SELECT id FROM records ORDER BY sequence"))


def requested_links(store: Store) -> int:
    """How many URLs have a record, not counting sitemaps."""
    return int(store.db.execute(f"SELECT count(*) FROM records WHERE kind != {Kind.SITEMAP}").fetchone()[0])


def skipped_sitemaps(store: Store) -> int:
    """Those out of scope that no page links to."""
    query = f"SELECT count(*) FROM skips WHERE kind = {Kind.SITEMAP} AND reason = ? AND parent IS NULL"
    return int(store.db.execute(query, (Reason.SCOPE,)).fetchone()[0])


def links_out_of_scope(store: Store) -> Iterator[tuple[str, str]]:
    """Each one's URL, and a page that holds it."""
    query = "SELECT skips.url, urls.url FROM skips JOIN urls ON urls.id = skips.parent WHERE reason = ?"
    return store.db.execute(f"{query} ORDER BY sequence", (Reason.SCOPE,))
