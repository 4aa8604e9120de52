"""Connecting to Redis or Valkey, single or Cluster."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import redis
import redis.asyncio
import redis.asyncio.retry
import redis.retry
from redis.backoff import NoBackoff
from redis.exceptions import RedisClusterException

from ...core.errors import StateError, UsageError
from . import WorkersSettings

FAULTS = (redis.RedisError, RedisClusterException, OSError)
_TIMEOUT = 5.0


class Server:
    """Where a job lives. Its clients never retry, since only the caller knows what is safe to repeat."""

    def __init__(self, url: str, job: str) -> None:
        parts = urlsplit(url)
        self._url, self._password = url, unquote(parts.password or "")
        self.name = f"Redis at {parts.hostname}:{parts.port or 6379}"
        self.job = job
        self._is_cluster = False
        self.has_bloom_filters = False

    @classmethod
    def connect(cls, settings: WorkersSettings) -> "Server":
        assert settings.redis is not None
        server = cls(settings.redis, settings.job)
        server.check()
        return server

    def key(self, *names: object, shard: int | None = None) -> str:
        """The keys of one shard, or of none, share a hash tag, so a script may use them together."""
        tag = quote(self.job, safe="") + ("" if shard is None else f":{shard}")
        return ":".join([f"bloom-crawler:{{{tag}}}", *map(str, names)])

    def check(self) -> None:
        """Raises StateError unless the server answers, and has what we need.

        It is asked for commands, since servers number their versions differently, and INFO may be forbidden.
        """
        try:
            client = self.client()
        except (ValueError, TypeError):
            raise UsageError("--redis must look like redis://[:PASSWORD@]HOST[:PORT][/DB]") from None
        with self.naming_faults(), client:
            self._is_cluster = _accepts(client, "CLUSTER", "SLOTS")
        absent = self.key("absent")
        with self.naming_faults(), self.client() as client:
            client.eval("return redis.call('EXISTS', KEYS[1])", 1, absent)
            if not _accepts(client, "XTRIM", absent, "MINID", 0):
                raise StateError(f"{self.name} refuses XTRIM MINID: it needs streams, as Redis 7 has them")
            self.has_bloom_filters = _accepts(client, "EVAL", _BLOOM_PROBE, 1, absent)

    def client(self) -> Any:
        kind: Any = redis.RedisCluster if self._is_cluster else redis.Redis
        return kind.from_url(self._url, retry=redis.retry.Retry(NoBackoff(), 0), **_OPTIONS)

    def async_client(self) -> Any:
        kind: Any = redis.asyncio.RedisCluster if self._is_cluster else redis.asyncio.Redis
        return kind.from_url(self._url, retry=redis.asyncio.retry.Retry(NoBackoff(), 0), **_OPTIONS)

    def describe(self, error: BaseException) -> str:
        cause = " ".join(str(error).split()) or type(error).__name__
        if isinstance(error, redis.AuthenticationError):
            cause = "it wants a password, or another one: redis://:PASSWORD@HOST"
        elif self._password:
            cause = cause.replace(self._password, "...")
        return f"cannot use {self.name}: {cause}"

    @contextmanager
    def naming_faults(self) -> Iterator[None]:
        try:
            yield
        except FAULTS as error:
            raise StateError(self.describe(error)) from None


async def ask(command: Callable[..., Awaitable[Any]], *arguments: Any, **options: Any) -> Any:
    """redis-py writes through `asyncio.wait_for`, which on Python 3.11 can swallow a cancellation."""
    task = asyncio.current_task()
    assert task is not None
    cancellations = task.cancelling()
    try:
        return await command(*arguments, **options)
    finally:
        if task.cancelling() > cancellations:
            raise asyncio.CancelledError


def _accepts(client: Any, *command: object) -> bool:
    try:
        client.execute_command(*command)
    except redis.ResponseError:
        return False
    return True


_BLOOM_PROBE = """
redis.call('BF.RESERVE', KEYS[1], '0.01', '10', 'NONSCALING')
redis.pcall('BF.MADD', KEYS[1], 'key')
local found = redis.pcall('BF.MEXISTS', KEYS[1], 'key')
redis.call('DEL', KEYS[1])
return found[1] == 1 or redis.error_reply('no Bloom filters')
"""
_OPTIONS = {"socket_timeout": _TIMEOUT, "socket_connect_timeout": _TIMEOUT, "protocol": 2}
