"""Name look-ups, with a cache that suits a crawl and with the user's own answers first."""

import asyncio
import socket
import time
from concurrent.futures import ThreadPoolExecutor

from aiohttp.abc import AbstractResolver, ResolveResult

from ...core.addresses import is_loopback

_CACHED_NAMES = 16_384
_LIFETIME = 300.0
_FAILURE_LIFETIME = 0.5  # Long enough for the request that follows a look-up; over before a retry.
_THREADS = 64  # uvloop's own pool has four, which a few dead domains would fill.


class DnsResolver(AbstractResolver):
    def __init__(self, fixed: dict[str, str]) -> None:
        self._fixed = fixed
        self._cache: dict[str, tuple[float, list[str] | str]] = {}
        self._threads = ThreadPoolExecutor(_THREADS, "crawler-dns")

    def fixed(self, host: str) -> str | None:
        """The address that --resolve gives it."""
        return self._fixed.get(host.removesuffix("."))

    async def addresses(self, host: str) -> list[str]:
        """Raises socket.gaierror if there are none."""
        if address := self.fixed(host):
            return [address]
        if is_loopback(host):
            return ["127.0.0.1", "::1"]
        expires, answer = self._cache.get(host, (0.0, ""))
        if expires <= time.monotonic():
            answer = await asyncio.get_running_loop().run_in_executor(self._threads, _look_up, host)
            if len(self._cache) >= _CACHED_NAMES:
                self._cache.clear()
            lifetime = _FAILURE_LIFETIME if isinstance(answer, str) else _LIFETIME
            self._cache[host] = time.monotonic() + lifetime, answer
        if isinstance(answer, str):
            raise socket.gaierror(socket.EAI_NONAME, answer)
        return answer

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                proto=0,
                flags=socket.AI_NUMERICHOST,
            )
            for address in await self.addresses(host)
        ]

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)


def _look_up(host: str) -> list[str] | str:
    """The addresses, or why there are none."""
    if host.endswith((".invalid", ".onion")):  # RFC 6761 and RFC 7686: never ask about these.
        return "the name is reserved"
    try:
        answers = socket.getaddrinfo(host.encode(), None, type=socket.SOCK_STREAM, flags=socket.AI_ADDRCONFIG)
    except OSError as error:
        return error.strerror or str(error)
    return list(dict.fromkeys(str(answer[4][0]) for answer in answers))
