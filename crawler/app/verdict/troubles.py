"""The records that something is wrong with, in groups of alike ones."""

from collections.abc import Iterator
from typing import NamedTuple

from ...core.model import Kind
from ...features.scripts import TAKEN
from ...store.database import Store
from ...store.schema import TROUBLED


class Trouble(NamedTuple):
    kind: int
    status: int | None
    error: str | None
    content_type: str | None
    is_cut: bool
    detail: str
    """How the detail of a cut body starts."""
    is_shell: bool
    is_rendered: bool
    is_accepted: bool
    """A handler has asked for this status."""
    is_taken: bool
    """An `on_error` has dealt with it."""
    has_parent: bool
    is_on_crawled_host: bool
    records: int
    url: str
    """That of the first."""


def troubles(store: Store) -> Iterator[Trouble]:
    """In crawl order. Links that were only checked are left out, as is what a baseline accepts."""
    rows = store.db.execute(
        f"""
        SELECT
            records.kind, status, error, content_type, truncated,
            iif(truncated, substr(coalesce(error_detail, ''), 1, 50), ''),
            is_shell AND NOT rendered, rendered,
            request NOT NULL AND status IN (SELECT value FROM json_each(request, '$.accept')),
            {TAKEN.select()} NOT NULL,
            parent NOT NULL, (SELECT pages > 0 FROM hosts WHERE hosts.id = host),
            count(*), url, min(sequence)
        FROM records JOIN urls USING (id)
        WHERE sequence IN (SELECT sequence FROM records WHERE {TROUBLED}) AND records.kind != {Kind.CHECK}
            AND id NOT IN (SELECT id FROM accepted)
        GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12 ORDER BY min(sequence)
        """
    )
    return (Trouble(*row[:-1]) for row in rows)
