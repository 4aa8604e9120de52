"""The blocklist as a running crawl sees it: a counting filter in front of the exact list on disk.

Nearly every host is not blocked, and the filter says so from memory. Only its "maybe" reaches the
disk, so no host is blocked by mistake. Counters let it follow removals too.
"""

from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path

from ..bloom import CountingBloomFilter
from ..core import urls
from ..store.blocklist import BlockedHosts

_MANY_CHANGES = 10_000  # Past this, building anew in batches beats following them one by one.


class Blocklist:
    def __init__(
        self, path: Path, cleanup: ExitStack, headroom: int = 10_000, error_rate: float = 0.01
    ) -> None:
        """The filter is built with room for `headroom` more hosts than are listed."""
        self._path, self._cleanup, self._headroom = path, cleanup, headroom
        self._hosts: BlockedHosts | None = None
        self._filter = CountingBloomFilter(headroom, error_rate)
        self._version = 0
        self.last_lift = 0
        self.covering = lru_cache(8192)(self._covering)

    def update(self) -> bool:
        """Catch up with the list on disk. True if it has changed."""
        if self._hosts is None and self._path.exists():
            self._hosts = self._cleanup.enter_context(BlockedHosts.open(self._path))
        if (hosts := self._hosts) is None:
            return False
        with hosts.snapshot():
            if not (changes := (version := hosts.version()) - self._version):
                return False
            if changes > _MANY_CHANGES or len(self._filter) + changes > self._filter.capacity:
                capacity = hosts.count() * 5 // 4 + self._headroom
                self._filter = CountingBloomFilter(capacity, self._filter.error_rate)
                self._filter.add_many(hosts)
            else:
                for name, is_blocked in hosts.changes(self._version):
                    (self._filter.add if is_blocked else self._filter.remove)(name)
            self._version, self.last_lift = version, hosts.last_lift()
        self.covering.cache_clear()
        return True

    def _covering(self, host: str) -> str | None:
        """The entry that blocks a host, if one does."""
        if self._hosts is None:
            return None
        return next(
            (name for name in urls.with_parents(host) if name in self._filter and name in self._hosts), None
        )
