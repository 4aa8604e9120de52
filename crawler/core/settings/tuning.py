"""Thresholds that have no flag. Tests pass small ones, to reach in a moment what takes a crawl hours."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Tuning:
    # Waits, in seconds.
    first_retry: float = 1.0
    max_wait: float = 300.0
    """A host that asks for a longer wait than this is set aside."""
    first_probe: float = 5.0
    """Of a host that is set aside."""
    first_outage_probe: float = 1.0
    max_outage: float = 300.0
    robots_lifetime: float = 24 * 3600.0
    max_part_wait: float = 24 * 3600.0
    """The other parts end without one that has been silent for this long."""
    part_restart_wait: float = 10.0
    """How long a part waits for those that had left before it started."""
    part_lease: float = 30.0
    """A part of --parts ends when its caller is silent for this long, and the caller gives up on it."""
    machine_wait: float = 60.0
    """How long such a part waits for its machine before it moves. It must be longer than the lease."""
    worker_wait: float = 600.0
    """How long it waits for any worker at all."""

    # Bounds on memory.
    active_hosts: int = 4096
    idle_hosts: int = 2048
    idle_connections: int = 4096
    robots_bytes: int = 48 << 20

    # Batches.
    doubts: int = 200_000
    """The fewest that are worth a pass over the store."""
    seeds: int = 20_000

    stream_bytes: int = 1_000_000_000
    """Where an archived body that declares no length is cut."""
    stream_timeouts: float = 20
    """How many times --timeout such a body may last."""

    suspicious_pages: int = 500
    """How many pages of a pattern may look endless, without closing it, before a warning says so."""
    sitemap_budget: int = 1000
    """How many sitemaps, or imported style sheets, a host may serve that lead to no new page."""
