"""What the parts' stores say of themselves, as it holds for the whole."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from ...store.database import Store

_OF_ANY = ("awaits_walls", "is_replaying", "links_dropped")
_SUMS = ("false_positives", "expected_false_positives")


def sum_meta(whole: Store, parts: Sequence[Store]) -> None:
    meta, each = whole.meta, [part.meta for part in parts]
    is_missing = len(parts) < meta.settings["parts"]
    awaited_walls = is_missing and meta.awaits_walls
    for names, combine in (_OF_ANY, any), (_SUMS, sum):
        for name in names:
            setattr(meta, name, combine(getattr(part, name) for part in each))
    meta.awaits_walls |= awaited_walls
    meta.awaits_parts = is_missing or any(part.awaits_parts or not part.prepared for part in each)
    meta.gaps_in_parts, meta.retried_up_to = None, 0
    meta.walls = [wall for part in each for wall in part.walls]
    meta.stand_ins = [page for part in each for page in part.stand_ins]
    meta.is_all_walled = any(part.is_all_walled for part in each) and all(
        part.meta.is_all_walled or not any(status < 300 for status in part.counts("status")) for part in parts
    )
    meta.stopped_by = next(filter(None, (part.stopped_by for part in each)), None)
    meta.failure = next(filter(None, (part.failure for part in each)), None)
    for name in ("seconds", "active_at", "replayed_up_to"):
        setattr(meta, name, max(getattr(values, name) for values in (meta, *each)))
    meta.layers = [
        _layer(list(filter(None, level))) for level in zip_longest(*(part.layers for part in each))
    ]
    if all(part.is_concluded() for part in parts):  # Each has cut its own sites' banners.
        whole.db.execute("INSERT INTO content_concluded VALUES (?)", (whole.records.last_sequence(),))


def _layer(alike: Sequence[Any]) -> list[float]:
    """A URL meets only one of the filters, so the error rate is that of the worst."""
    capacity, urls, size, fill, error_rate = zip(*alike, strict=True)
    return [sum(capacity), sum(urls), sum(size), sum(fill) / len(fill), max(error_rate)]
