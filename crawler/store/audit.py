"""The queries behind the report's tables. Each gives its first rows, and how many there are in all."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from ..model import Kind
from .database import Store

_PAGE = f"status BETWEEN 200 AND 299 AND error IS NULL AND records.kind < {Kind.SITEMAP}"
_HTML = f"{_PAGE} AND content_type IN ('text/html', 'application/xhtml+xml')"
_URL = "(SELECT url FROM urls WHERE urls.id = found.id)"
_BATCH = 20_000


class Rows(NamedTuple):
    first: list[tuple[Any, ...]]
    total: int


class Target(NamedTuple):
    """A URL that is linked to."""

    url: str
    problem: str
    pages: int
    """How many pages link to it."""
    sources: list[str]
    """The first of those pages."""


class Ranking(NamedTuple):
    first: list[Target]
    urls: int
    links: int


def most_linked(store: Store, links: Iterator[tuple[str, str, str]], limit: int, sources: int) -> Ranking:
    """Rank links, given as URL, problem and source. They are counted in batches, and summed on disk."""
    db = store.db
    db.execute("DROP TABLE IF EXISTS temp.targets")
    db.execute("CREATE TEMP TABLE targets (position INTEGER PRIMARY KEY, url, problem, pages, sources)")
    while batch := _by_url(islice(links, _BATCH)):
        rows = ((url, problem, len(it), json.dumps(it[:sources])) for (url, problem), it in batch.items())
        db.executemany("INSERT INTO targets VALUES (NULL, ?, ?, ?, ?)", rows)
    ranked = (
        "SELECT url, problem, sum(pages) FROM targets GROUP BY url ORDER BY 3 DESC, min(position) LIMIT ?"
    )
    first = {row[0]: Target(row[0], row[1], row[2], []) for row in db.execute(ranked, (limit,))}
    for url, listed in db.execute("SELECT url, sources FROM targets ORDER BY position"):
        if target := first.get(url):
            target.sources.extend(json.loads(listed)[: sources - len(target.sources)])
    totals = "SELECT count(*), coalesce(sum(n), 0) FROM (SELECT sum(pages) AS n FROM targets GROUP BY url)"
    return Ranking(list(first.values()), *db.execute(totals).fetchone())


def _by_url(links: Iterator[tuple[str, str, str]]) -> dict[tuple[str, str], list[str]]:
    grouped: dict[tuple[str, str], list[str]] = {}
    for url, problem, source in links:
        grouped.setdefault((url, problem), []).append(source)
    return grouped


def _select(store: Store, columns: str, where: str, order: str, limit: int) -> Rows:
    """The URL and some columns. URLs are looked up only for the rows that are kept."""
    found = f"SELECT id, {columns} FROM records WHERE {where} ORDER BY {order} LIMIT {limit}"
    first = store.db.execute(f"SELECT {_URL}, {columns} FROM ({found}) AS found").fetchall()
    if len(first) < limit:
        return Rows(first, len(first))
    return Rows(first, store.db.execute(f"SELECT count(*) FROM records WHERE {where}").fetchone()[0])


def failures(store: Store, limit: int) -> Rows:
    where = f"(error IS NOT NULL OR status >= 500 OR status = 429 OR truncated) AND kind != {Kind.CHECK}"
    return _select(store, "status, error, error_detail", where, "sequence", limit)


def slowest(store: Store, limit: int) -> Rows:
    return _select(store, "status, elapsed_ms", "status IS NOT NULL", "elapsed_ms DESC", limit)


def largest(store: Store, limit: int) -> Rows:
    return _select(store, "content_type, bytes", "bytes > 0", "bytes DESC", limit)


def untitled(store: Store, limit: int) -> Rows:
    return _select(store, "depth", f"title IS NULL AND {_HTML}", "sequence", limit)


def repeated_titles(store: Store, limit: int, urls: int) -> Rows:
    """The title, its count and its first URLs. Exact copies of a page are left to `duplicates`."""
    return _groups(
        store, "title", f"title IS NOT NULL AND {_HTML}", "count(DISTINCT digest) > 1", limit, urls
    )


def duplicates(store: Store, limit: int, urls: int) -> Rows:
    """The digest, its count and its first URLs."""
    return _groups(
        store, "digest", f"digest IS NOT NULL AND NOT truncated AND {_PAGE}", "count(*) > 1", limit, urls
    )


def _groups(store: Store, column: str, where: str, having: str, limit: int, urls: int) -> Rows:
    groups = store.db.execute(
        f"SELECT {column}, count(*) AS size, substr(group_concat(id), 1, {20 * urls}), count(*) OVER () "
        f"FROM records WHERE {where} GROUP BY 1 HAVING {having} "
        f"ORDER BY size DESC, min(sequence) LIMIT {limit}"
    ).fetchall()
    first = [
        (key, size, [store.urls.get(int(it)).url for it in ids.split(",")[:urls]])
        for key, size, ids, _ in groups
    ]
    return Rows(first, groups[0][3] if groups else 0)


def skips(store: Store, reason: str, limit: int) -> list[tuple[str, str]]:
    return store.db.execute(
        "SELECT url, detail FROM skips WHERE reason = ? LIMIT ?", (reason, limit)
    ).fetchall()


def timeline(store: Store, points: int) -> list[tuple[int, float]]:
    """Evenly spaced records: the sequence number of each, and when it was answered."""
    last = store.records.last_sequence()
    query = (
        "SELECT sequence, fetched_at + elapsed_ms / 1000 FROM records WHERE sequence >= ? ORDER BY 1 LIMIT 1"
    )
    wanted = sorted({max(1, last * point // points) for point in range(points + 1)})
    return [row for sequence in wanted if (row := store.db.execute(query, (sequence,)).fetchone())]
