"""Several crawls as one, such as the parts of a split crawl."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain, zip_longest
from typing import Any

from ...core.messages import log
from ...core.tables import LazyColumns, Table
from ...store.database import Store
from ...store.folder import StateFolder
from .. import export
from ..folders import SCHEMA
from . import stats

_Figures = Mapping[str, Any]

_TOTALS = ("pages", "redirects", "queued", "bytes", "bodies_bytes", "truncated", "not_modified", "hosts")
_FILTER_TOTALS = ("urls", "bytes", "false_positives", "expected_false_positives", "estimated_lost")


def gather_all(folders: Sequence[StateFolder]) -> dict[str, Any]:
    """The crawls are taken to have run side by side, so their time is that of the longest."""
    each, times = [], Counter[float]()
    for folder in folders:
        with folder.reading() as store:
            each.append(stats.gather(folder, store))
            times.update(store.counts("ms"))
    _check_parts([part["settings"] for part in each])
    totals = {name: sum(part[name] for part in each) for name in (*_TOTALS, "items", *SCHEMA.totals)}
    seconds = max(part["seconds"] for part in each)
    hosts = sorted((host for part in each for host in part["top_hosts"]), key=lambda host: -host["records"])
    states, settings = {part["state"] for part in each}, each[0]["settings"]
    return {
        **each[0],
        **totals,
        **{
            name: stats.largest_first(_added(each, name))
            for name in ("by_error", "skipped", "by_content_type", "by_worker")
        },
        **{name: _in_order(_added(each, name)) for name in ("by_status", "by_depth", "outbox")},
        **{name: [row for part in each for row in part[name]] for name in ("set_aside", "traps", "gaps")},
        "state": next(state for state in ("running", "stopped", "finished") if state in states),
        "top_hosts": hosts[: stats.TOP_HOSTS],
        "response_ms": stats.percentiles(times),
        "started_at": min(part["started_at"] for part in each),
        "updated_at": max(part["updated_at"] for part in each),
        "runs": sum(part["runs"] for part in each),
        "seconds": seconds,
        "pages_per_second": round(totals["pages"] / seconds, 2) if seconds else 0.0,
        "bytes_per_second": round(totals["bytes"] / seconds) if seconds else 0,
        "filter": _filters([part["filter"] for part in each]),
        "settings": {
            name: value
            for name, value in settings.items()
            if all(part["settings"].get(name) == value for part in each)
        },
    }


def _added(each: Sequence[_Figures], name: str) -> Counter[str]:
    return sum((Counter[str](part.get(name, {})) for part in each), Counter[str]())


def _in_order(counts: Mapping[str, int]) -> dict[str, int]:
    return {number: counts[number] for number in sorted(counts, key=int)}


def _filters(each: Sequence[_Figures]) -> dict[str, Any]:
    """A URL meets only one of the filters, so the error rate is that of the worst."""
    layers = []
    for level in zip_longest(*(part["by_layer"] for part in each)):
        alike = list(filter(None, level))
        layers.append(_merged(alike, ("capacity", "urls", "bytes")))
    return {
        **each[0],
        **_merged(each, _FILTER_TOTALS),
        "layers": len(layers),
        "error_rate_bound": max(part["error_rate_bound"] for part in each),
        "verified": all(part["verified"] for part in each),
        "by_layer": layers,
    }


def _merged(each: Sequence[_Figures], totals: Sequence[str]) -> dict[str, Any]:
    merged = {name: sum(part[name] for part in each) for name in totals}
    fill = sum(part["fill"] * part["bytes"] for part in each) / (merged["bytes"] or 1)
    return merged | {"fill": fill, "error_rate": max(part["error_rate"] for part in each)}


def _check_parts(settings: Sequence[_Figures]) -> None:
    parts = [setting["part"] for setting in settings if "part" in setting]
    count = int(parts[0].partition("/")[2]) if parts else 0
    if sorted(parts) != sorted(f"{number}/{count}" for number in range(1, count + 1)):
        log.warning("these are the parts %s, which do not make one whole crawl", ", ".join(parts))


def joined_table(what: str, stores: Sequence[Store]) -> Table:
    _check_parts([store.meta.settings for store in stores])
    tables = [export.table(what, store) for store in stores]
    columns = LazyColumns(lambda: {name: kind for table in tables for name, kind in table.columns.items()})
    return Table(columns, chain.from_iterable(table.rows for table in tables))
