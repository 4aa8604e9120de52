"""One crawl on several machines, through Redis. Start at `lead.py`.

The lead keeps the one schedule, so every policy is that of a local crawl. Redis carries leases to the
workers and outcomes back, times their leases, and holds the seen filter.
"""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

from ...core.errors import UsageError
from ...core.settings import Settings, readers
from ...core.settings.flags import Life, Topic
from ..feature import Feature


class WorkersSettings(Settings):
    # fmt: off
    redis: str | None = Topic.MACHINES(
        None, "The Redis or Valkey server through which the crawl is shared. Never stored.",
        readers.url("redis", "rediss"), "URL", life=Life.RUN, of_worker=True)
    job: str = Topic.MACHINES(
        "default", "The crawl's name on that server.", readers.text, "NAME", life=Life.RUN, of_worker=True)
    # fmt: on


def require_client() -> None:
    if find_spec("redis") is None:
        raise UsageError("--redis needs the Redis client: pip install 'bloom-crawler[redis]'")


class WorkersFeature(Feature):
    settings = WorkersSettings

    def check(self, settings: Settings, given: Mapping[str, Any]) -> None:
        if not WorkersSettings.of(settings).redis:
            return
        require_client()
        refused = {"--no-verify": not settings.verify, "a FOLDER": settings.base_url}
        for name in filter(refused.get, refused):
            raise UsageError(f"{name} cannot be used with --redis")


FEATURE = WorkersFeature()
