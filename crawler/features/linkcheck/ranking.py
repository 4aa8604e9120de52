"""Ranking broken links by how many pages hold them."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from ...store.database import Store

_BATCH = 20_000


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
        rows = ((*target, len(pages), json.dumps(pages[:sources])) for target, pages in batch.items())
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
