"""Questions about a whole crawl."""

from typing import Any

from .database import Store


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
        "SELECT url || ': ' || detail FROM skips WHERE depth = 0",
    ):
        if row := store.db.execute(query).fetchone():
            return str(row[0])
    return None
