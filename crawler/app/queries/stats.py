"""A crawl's figures. They come from running tallies, so the size of the crawl does not matter."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from ...core.model import Reason
from ...features.traps.tables import Sampling
from ...store import queries, responses
from ...store.blocklist import BlockedHosts
from ...store.database import Store
from ...store.folder import StateFolder
from ...store.records import rfc3339
from ..settings import build_settings
from ..verdict import find_gaps

TOP_HOSTS = 20
_MOST_TRAPS = 1000


def state_of(folder: StateFolder, store: Store) -> str:
    if folder.is_running():
        return "running"
    if store.counts("skip").get(Reason.BLOCKED):
        with BlockedHosts.reading(folder.blocklist) as hosts:
            if hosts.last_lift() != store.meta.last_lift:
                return "stopped"  # A lifted block may have reopened it.
    return "finished" if store.is_finished() else "stopped"


def gather(folder: StateFolder, store: Store) -> dict[str, Any]:
    totals, seconds = store.totals(), store.meta.seconds
    pages, size = totals.pop("pages"), totals.pop("bytes")
    hosts, queued, _ = store.hosts.totals()
    created_at = store.meta.created_at
    return {
        "state": state_of(folder, store),
        "pages": pages,
        "redirects": store.counts("record").get("redirect", 0),
        "queued": queued + queries.waiting_links(store),
        "bytes": size,
        "bodies_bytes": responses.size_on_disk(folder.path),
        "truncated": store.counts("mark").get("truncated", 0),
        "not_modified": store.counts("mark").get("not_modified", 0),
        "by_status": {str(status): count for status, count in store.counts("status").items()},
        "by_error": largest_first(store.counts("error")),
        "skipped": largest_first(store.counts("skip")),
        "by_depth": {str(depth): count for depth, count in store.counts("depth").items()},
        "by_content_type": largest_first(store.counts("type")),
        "by_worker": largest_first(store.counts("worker")),
        "hosts": hosts,
        "top_hosts": queries.top_hosts(store, TOP_HOSTS),
        "set_aside": [
            {"host": host, "queued": count, "cause": cause}
            for host, count, cause in store.hosts.set_aside(TOP_HOSTS)
        ],
        "response_ms": percentiles(store.counts("ms")),
        "started_at": rfc3339(created_at),
        "updated_at": rfc3339(max(store.meta.active_at, created_at)),
        "runs": len(store.meta.runs),
        "seconds": round(seconds, 3),
        "pages_per_second": round(pages / seconds, 2) if seconds else 0.0,
        "bytes_per_second": round(size / seconds) if seconds else 0,
        "filter": _filter(store),
        "settings": store.meta.settings,
        **totals,
        "traps": [closed._asdict() for closed in Sampling(store.db).closed(_MOST_TRAPS)],
        **({"outbox": _outbox(store)} if "part" in store.meta.settings else {}),
        "gaps": [gap.as_json() for gap in find_gaps(store)],
    }


def without_guesses(figures: dict[str, Any], store: Store) -> dict[str, Any]:
    """For people. A /sitemap.xml that we only tried, and that is not there, is no page and no fault."""
    if not store.meta.settings.get("sitemaps"):
        return figures
    from ...features.audit.engines import failed_guesses

    guesses = Counter(map(str, failed_guesses(store)))
    return figures | {
        "guesses": guesses.total(),
        "pages": figures["pages"] - guesses.total(),
        "by_status": dict(Counter(figures["by_status"]) - guesses),
    }


def _outbox(store: Store) -> dict[str, int]:
    from ...features.parts.tables import OutboundLinks

    waiting = OutboundLinks(store.db).waiting(store.meta.delivered_to_parts)
    return {str(part): count for part, count in waiting.items()}


def largest_first(counts: Mapping[str, int]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: -item[1]))


def percentiles(histogram: Mapping[float, int]) -> dict[str, float | None]:
    """To about two significant figures, which is how the tallies keep them."""
    wanted = {"p50": 0.5, "p90": 0.9, "p99": 0.99, "max": 1.0}
    found: dict[str, float | None] = dict.fromkeys(wanted)
    passed, total = 0, sum(histogram.values())
    for milliseconds, count in sorted(histogram.items()):
        passed += count
        found |= {
            name: milliseconds for name in wanted if found[name] is None and passed >= wanted[name] * total
        }
    return found


def _filter(store: Store) -> dict[str, Any]:
    names = "capacity", "urls", "bytes", "fill", "error_rate"
    layers = [dict(zip(names, layer, strict=True)) for layer in store.meta.layers]
    settings = build_settings(store.meta.settings)
    size, found = sum(layer["bytes"] for layer in layers), store.meta.false_positives
    return {
        "urls": store.urls.last_id() + store.known.count(),
        "layers": len(layers),
        "bytes": size,
        "fill": sum(layer["fill"] * layer["bytes"] for layer in layers) / size if size else 0.0,
        "error_rate": sum(layer["error_rate"] for layer in layers),
        "error_rate_bound": settings.error_rate,
        "false_positives": found,
        "expected_false_positives": store.meta.expected_false_positives,
        "verified": settings.verify,
        "estimated_lost": store.meta.estimated_lost,
        "by_layer": layers,
    }
