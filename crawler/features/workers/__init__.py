"""One crawl on several machines. Only this package uses redis.

The lead keeps the one schedule, so every policy is that of a local crawl. Redis carries claims to the
workers and outcomes back, times their leases, and holds the seen filter.
"""

from importlib.util import find_spec

from ...core.model import UsageError

if find_spec("redis") is None:
    raise UsageError("--redis needs the Redis client: pip install 'bloom-crawler[redis]'")
