"""A crawl shared through Redis."""

import hashlib
import subprocess
from contextlib import ExitStack
from pathlib import Path

import click
from redis import Redis

from crawler.cluster.filter import RedisFilter
from crawler.cluster.server import Server as RedisServer
from crawler.settings import Settings

from .broad import write_seeds
from .measuring import CRAWLER, check, measure, print_table, program, scratch, stats
from .servers import Server, daemon, free_port, isolate, made_up, tree

_HOSTS, _LATENCY, _CONCURRENCY = 200, 0.2, 20


def _redis_cpu(redis: Redis) -> float:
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
        before = _redis_cpu(redis)
        seeds = write_seeds(folder, server, _HOSTS)
        lead = measure(
            [*CRAWLER, "--seeds", seeds, "--state", state, "--restart", "--max-pages", pages, *flags]
        )
        in_redis = _redis_cpu(redis) - before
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


def _seen_sizes(url: str, count: int) -> list[list[object]]:
    """scrapy-redis keeps a set of SHA-1 digests, in hex."""
    digests = [hashlib.sha1(b"%d" % number).digest() for number in range(count)]
    rows: list[list[object]] = []
    with Redis.from_url(url) as redis:
        seen = RedisFilter(RedisServer(url, "sizes"), Settings.capacity, Settings.error_rate)
        for name in "This filter", "A set of fingerprints":
            redis.flushall()
            memory, cpu = _memory(redis), _redis_cpu(redis)
            seen.reset("benchmark")
            for batch in (digests[at : at + 5000] for at in range(0, count, 5000)):
                if rows:
                    redis.sadd("set", *(digest.hex() for digest in batch))
                else:
                    check(sum(seen.add_many([digest[:8] for digest in batch])) > 4990, "the filter failed")
            size, cost = (_memory(redis) - memory) / count, 1e6 * (_redis_cpu(redis) - cpu) / count
            rows.append([name, f"{size:.1f}", f"{cost:.1f}"])
    return rows


@click.command()
@click.option("--pages", default=6000)
def shared(pages: int) -> None:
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
            print_table(heading, (_crawl(folder, server, url, *case) for case in cases))
        print_table(["A million URLs in Redis", "Bytes a URL", "CPU µs a URL"], _seen_sizes(url, 1_000_000))
