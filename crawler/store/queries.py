"""Questions about a whole crawl."""

from collections.abc import Iterator
from typing import Any

from ..core import urls
from ..core.model import Kind, Reason
from ..core.settings import Settings
from .database import Store
from .skips import WAITING, is_sampled
from .urls import PARENT_URL


def rows(store: Store, query: str, *parameters: object) -> list[dict[str, Any]]:
    cursor = store.db.execute(query, parameters)
    names = [column[0] for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor]


def top_hosts(store: Store, limit: int) -> list[dict[str, Any]]:
    query = "SELECT name AS host, records, failures, queued, bytes FROM hosts WHERE records OR queued"
    return rows(store, f"{query} ORDER BY records DESC, queued DESC, id LIMIT ?", limit)


def first_failure(store: Store) -> str | None:
    """Why the crawl got nowhere, in a few words."""
    for query in (
        "SELECT url || ': ' || error || ' (' || error_detail || ')' FROM records JOIN urls USING (id) "
        "WHERE error IS NOT NULL",
        "SELECT name || ': ' || aside FROM hosts WHERE aside IS NOT NULL",
        "SELECT url || ': ' || detail || "
        "iif(reason = 'robots', '. If the site is yours, --ignore-robots passes that', '') "
        "FROM skips WHERE depth = 0",
    ):
        if row := store.db.execute(query).fetchone():
            return str(row[0])
    return None


def has_content(store: Store) -> bool:
    return store.db.execute("SELECT 1 FROM extras WHERE content NOT NULL").fetchone() is not None


def has_field(store: Store, name: str) -> bool:
    """Whether an --extract has matched on any page."""
    query = "SELECT 1 FROM extras, json_each(fields) WHERE key = ? AND value != '[]'"
    return store.db.execute(query, (name,)).fetchone() is not None


def skipped(store: Store) -> Iterator[tuple[str, str, str, str | None, int]]:
    """The URL, the reason, the detail, the parent and the depth."""
    parent = PARENT_URL.format("skips.parent")
    query = f"SELECT url, reason, detail, ({parent}), depth FROM skips WHERE reason != ? ORDER BY sequence"
    return store.db.execute(query, (WAITING.reason,))


def has_read_a_page(store: Store) -> bool:
    query = (
        f"SELECT 1 FROM records JOIN urls USING (id) WHERE records.kind IN ({Kind.PAGE}, {Kind.SEED}) AND "
        "(status BETWEEN 200 AND 299 OR status IN (SELECT value FROM json_each(request, '$.accept')))"
    )
    return store.db.execute(query).fetchone() is not None


def owns_a_seed(store: Store) -> bool:
    """A part that owns none may well have nothing to do."""
    query = "SELECT 1 FROM shared_seeds WHERE is_own"
    return "part" not in store.meta.settings or store.db.execute(query).fetchone() is not None


def has_unlinked_files_left(store: Store) -> bool:
    meta = store.meta
    return (
        bool(meta.built_site and meta.runs and meta.runs[-1]["kept"].get("checks"))
        and not meta.has_every_file
    )


def moved_seed(store: Store) -> tuple[str, str] | None:
    """The first redirect that began at a seed and left its site: its URL and its target."""
    query = (
        "SELECT url, redirect FROM records JOIN urls USING (id) WHERE records.depth = 0 AND redirect NOT NULL"
    )
    hops = (hop for hop in store.db.execute(query) if hop[1].startswith(("http://", "https://")))
    leaving = (hop for hop in hops if not store.sites.get(urls.origin(hop[1]).site))
    return next(leaving, None)


def waiting_links(store: Store) -> int:
    """Those that a gate holds back. They count as queued."""
    query = "SELECT total(count) FROM tallies WHERE topic = 'skip' AND label = ?"
    return int(store.db.execute(query, (WAITING.reason,)).fetchone()[0])


def first_url(store: Store) -> str | None:
    return _first(store, "SELECT url FROM urls")


def first_queued(store: Store, host: str | None = None) -> str | None:
    on_host = f"WHERE host = {store.hosts.find(host)}" if host else ""
    return _first(store, f"SELECT (SELECT url FROM urls WHERE urls.id = queue.id) FROM queue {on_host}")


def first_skip(store: Store, reason: str, in_pattern: bool = False) -> str | None:
    """`in_pattern` says whether to look among those of closed patterns, or among the others."""
    skips = (skip for batch in store.skips.batches(100, reason) for skip in batch)
    return next((skip.url for skip in skips if is_sampled(skip) == in_pattern), None)


def private_pages(store: Store) -> int:
    """How many URLs were wanted as pages, and not just to be checked, and are at non-public addresses."""
    query = f"SELECT count(*) FROM skips WHERE reason = ? AND kind NOT IN ({Kind.CHECK}, {Kind.ASSET})"
    return int(store.db.execute(query, (Reason.PRIVATE,)).fetchone()[0])


def _first(store: Store, query: str) -> str | None:
    row = store.db.execute(query).fetchone()
    return row[0] if row else None


def lacks_links(store: Store, settings: Settings) -> bool:
    """HTML was read for its links, and none of it led anywhere."""
    if not settings.links or settings.depth == 0 or settings.needs.items or "part" in store.meta.settings:
        return False
    if {status for status in store.counts("status") if not 300 <= status < 400} != {200}:
        return False
    query = "SELECT 1 FROM links JOIN records USING (sequence) WHERE redirect IS NULL"
    return "text/html" in store.counts("type") and store.db.execute(query).fetchone() is None
