"""Every URL of a crawl, by what became of it, as the report lists them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ...core.model import Kind
from ...store.database import Store

# A page whose handler failed did answer, but its facts were not kept, so it counts as failed.
_TYPE = f"""CASE
    WHEN redirect IS NOT NULL AND error IS NULL THEN 'redirect'
    WHEN records.kind = {Kind.CHECK} THEN 'external'
    WHEN records.kind = {Kind.SITEMAP} AND (error IS NULL AND status < 500) THEN 'sitemap'
    WHEN error IS NOT NULL OR status NOT BETWEEN 200 AND 299 THEN 'failed'
    WHEN content_type IN ('text/html', 'application/xhtml+xml') AND records.kind != {Kind.ASSET} THEN 'page'
    WHEN content_type LIKE 'image/%' THEN 'image'
    WHEN content_type = 'text/css' THEN 'style'
    WHEN content_type LIKE '%script' THEN 'script'
    ELSE 'file' END"""


class Fetched(NamedTuple):
    id: int
    fingerprint: int
    url: str
    parent: int | None
    depth: int
    status: int | None
    error: str | None
    error_detail: str | None
    redirect: str | None
    content_type: str | None
    bytes: int
    elapsed_ms: int
    title: str | None
    description: str | None
    canonical: str | None
    language: str | None
    noindex: int
    truncated: int
    rendered: int
    is_shell: int
    is_seed: int
    duplicate_of: int | None
    near_duplicate_of: int | None
    items: int
    first_item: str | None


_COMPUTED = {
    "depth": "records.depth",
    "elapsed_ms": "CAST(round(elapsed_ms) AS INTEGER)",
    "is_seed": f"urls.kind = {Kind.SEED}",
    "duplicate_of": "(SELECT id FROM bodies WHERE digest = records.digest AND bodies.id != records.id)",
    "near_duplicate_of": "(SELECT original FROM sketches WHERE sketches.id = records.id)",
    "items": "(SELECT count(*) FROM items WHERE items.id = records.id)",
    "first_item": "(SELECT substr(item, 1, 1000) FROM items WHERE items.id = records.id ORDER BY sequence)",
}


class Unfetched(NamedTuple):
    id: int | None
    fingerprint: int
    url: str
    parent: int | None
    detail: str | None


class PageLinks(NamedTuple):
    fingerprints: bytes = b""
    kinds: bytes = b""
    unlinked_canonical: int = 0
    """The fingerprint of the canonical URL, if it is among the links only in order to be checked."""


def count_by_type(store: Store) -> dict[str, int]:
    return dict(store.db.execute(f"SELECT {_TYPE}, count(*) FROM records GROUP BY 1"))


def fetched(store: Store, type_name: str) -> Iterator[Fetched]:
    """The records of one type, in the order in which they were committed."""
    columns = ", ".join(_COMPUTED.get(name, name) for name in Fetched._fields)
    query = f"SELECT {columns} FROM records CROSS JOIN urls USING (id) WHERE {_TYPE} = ? ORDER BY sequence"
    return map(Fetched._make, store.db.execute(query, (type_name,)))


def queued(store: Store) -> Iterator[Unfetched]:
    query = "SELECT id, fingerprint, url, parent, NULL FROM queue CROSS JOIN urls USING (id)"
    return map(Unfetched._make, store.db.execute(query))


def skipped(store: Store, reason: str) -> Iterator[Unfetched]:
    query = "SELECT id, fingerprint, url, parent, detail FROM skips WHERE reason = ? ORDER BY sequence"
    return map(Unfetched._make, store.db.execute(query, (reason,)))


def links(store: Store, url_id: int) -> PageLinks:
    query = (
        "SELECT fingerprints, kinds, coalesce(json_extract(markup, '$.unlinked'), 0) "
        "FROM records JOIN links USING (sequence) LEFT JOIN markup USING (sequence) WHERE id = ?"
    )
    return PageLinks(*store.db.execute(query, (url_id,)).fetchone() or ())


def first_page(store: Store) -> tuple[str, str | None] | None:
    """The URL and title of the page that the first seed leads to."""
    query = (
        f"SELECT url, title FROM records JOIN urls USING (id) WHERE records.depth = 0 AND {_TYPE} = 'page'"
    )
    row: Any = store.db.execute(f"{query} ORDER BY id LIMIT 1").fetchone()
    return (row[0], row[1]) if row else None


def timeline(store: Store, points: int) -> list[tuple[int, float]]:
    """Evenly spaced records: the sequence number of each, and when it was answered."""
    last = store.records.last_sequence()
    query = (
        "SELECT sequence, fetched_at + elapsed_ms / 1000 FROM records WHERE sequence >= ? ORDER BY 1 LIMIT 1"
    )
    wanted = sorted({max(1, last * point // points) for point in range(points + 1)})
    return [row for sequence in wanted if (row := store.db.execute(query, (sequence,)).fetchone())]
