"""A crawl shared through Redis."""

import hashlib
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import click
from redis import Redis

from crawler.core.settings import Settings
from crawler.features.workers.server import Server as RedisServer
from crawler.features.workers.shared_filter import RedisFilter

from .broad import write_seeds
from .measuring import CRAWLER, check, measure, print_table, program, scratch, stats
from .servers import Server, daemon, free_port, isolate, made_up, tree

_HOSTS, _LATENCY, _CONCURRENCY = 200, 0.2, 20
_BATCH = 5000


def redis_cpu(redis: Redis) -> float:
    info = redis.info("cpu")
    assert isinstance(info, dict)
    return float(info["used_cpu_sys"] + info["used_cpu_user"])


def _crawl(
    folder: Path, server: Server, url: str, processes: int, pages: int, concurrency: int
) -> list[object]:
    flags, state = ["--redis", url, "-q", "-c", str(concurrency), "--parsers", "1"], folder / "state"
    with ExitStack() as workers, Redis.from_url(url) as redis:
        for _ in range(processes - 1):
            workers.callback(workers.enter_context(subprocess.Popen([*CRAWLER, "worker", *flags])).kill)
        before = redis_cpu(redis)
        seeds = write_seeds(folder, server, _HOSTS)
        lead = measure(
            [*CRAWLER, "--seeds", seeds, "--state", state, "--restart", "--max-pages", pages, *flags]
        )
        in_redis = redis_cpu(redis) - before
    figures, requests = stats(state), server.take_requests()
    check(figures["by_status"] == {"200": pages}, f"the crawl got {figures['by_status']}")
    return [
        f"{processes} at `-c {concurrency}`",
        f"{pages / (requests[-1].at - requests[0].at):,.0f}",
        f"{figures['by_worker']['lead'] / pages:.0%}",
        *(f"{1000 * cpu / pages:.2f}" for cpu in (lead.cpu, in_redis)),
    ]


def _memory(redis: Redis) -> int:
    info = redis.info("memory")
    assert isinstance(info, dict)
    return int(info["used_memory"])


def _digests(start: int, count: int) -> Iterator[list[bytes]]:
    for first in range(start, start + count, _BATCH):
        yield [hashlib.sha1(b"%d" % it).digest() for it in range(first, min(first + _BATCH, start + count))]


def _filter_row(name: str, url: str, count: int) -> list[object]:
    server = RedisServer(url, "sizes")
    server.check()
    seen = RedisFilter(server, Settings.capacity, Settings.error_rate)
    with Redis.from_url(url) as redis:
        seen.reset("benchmark")
        memory, cpu = 0 if server.has_bloom_filters else _memory(redis), redis_cpu(redis)
        new = sum(sum(seen.add_many([it[:8] for it in batch])) for batch in _digests(0, count))
        cost = 1e6 * (redis_cpu(redis) - cpu) / count
        check(seen.is_sound, "the filter failed")
        if server.has_bloom_filters:
            size = sum(redis.execute_command("BF.INFO", it, "SIZE") for it in redis.keys("*:seen:*"))
        else:
            size = _memory(redis) - memory
    return [name, f"{size / count:.1f}", f"{cost:.1f}", count - new]


def _set_row(url: str, count: int) -> list[object]:
    """scrapy-redis keeps a set of SHA-1 digests, in hex."""
    with Redis.from_url(url) as redis:
        memory, cpu = _memory(redis), redis_cpu(redis)
        for batch in _digests(0, count):
            redis.sadd("set", *(digest.hex() for digest in batch))
        size, cost = (_memory(redis) - memory) / count, 1e6 * (redis_cpu(redis) - cpu) / count
    return ["A set of fingerprints, on Redis", f"{size:.1f}", f"{cost:.1f}", 0]


def _seen_rows(folder: Path, url: str, count: int) -> Iterator[list[object]]:
    yield _filter_row("This filter, on Redis", url, count)
    yield _set_row(url, count)
    port = free_port()
    with daemon(
        [program("kvrocks"), "--port", port, "--bind", "127.0.0.1", "--dir", folder / "kvrocks"], port
    ):
        yield _filter_row("This filter, on Kvrocks's `BF.*`", f"redis://127.0.0.1:{port}", count)


@click.command()
@click.option("--pages", default=6000, help="0 leaves the crawls out.")
@click.option("--urls", default=1_000_000, help="For the filters.")
def shared(pages: int, urls: int) -> None:
    """One process against four when latency is the bottleneck, and the cost in Redis."""
    isolate()
    url = f"redis://127.0.0.1:{(port := free_port())}"
    redis = [program("redis-server"), "--port", port, "--bind", "127.0.0.1", "--save", ""]
    with scratch() as folder, daemon(redis, port):
        with made_up(tree(10_000, 2, 20), folder, _LATENCY, _HOSTS) as server:
            cases = [(1, pages, _CONCURRENCY), (4, pages, _CONCURRENCY), (4, 5 * pages, 5 * _CONCURRENCY)]
            heading = [
                "Processes",
                "Pages/s",
                "The lead's share",
                "Lead, CPU ms a page",
                "Redis, CPU ms a page",
            ]
            print_table(heading, (_crawl(folder, server, url, *case) for case in cases if pages))
        heading = [f"{urls:,} URLs", "Bytes a URL", "Server CPU µs a URL", "False positives"]
        print_table(heading, _seen_rows(folder, url, urls))
