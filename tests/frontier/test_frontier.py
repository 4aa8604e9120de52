"""One suite for the frontier's protocol: local, and through Redis, single and Cluster."""

import asyncio
import time
from collections import Counter
from contextlib import aclosing
from itertools import pairwise

import pytest
from redis_servers import Cluster, Server

from crawler.app.open import open_run
from crawler.core import urls
from crawler.core.model import Kind, Links, Response
from crawler.core.results import Outcome, ParseResult
from crawler.core.settings.tuning import Tuning
from crawler.features.workers import server as redis_server
from crawler.features.workers.bus import Bus
from crawler.features.workers.remote import RemoteFrontier, SessionLostError

SEED = "http://127.0.0.1/0"


@pytest.fixture(scope="module", params=[None, Server, Cluster], ids=["local", "redis", "cluster"])
def server(request, tmp_path_factory):
    started = request.param and request.param(tmp_path_factory.mktemp("redis"))
    yield started
    if started:
        started.stop()


@pytest.fixture
def drive(server, crawl):
    """Crawls with `answer` in place of the network. With Redis, two workers take every lease."""

    async def work(frontier, answer, log):
        async def visit(lease):
            frontier.sent(lease)
            log.append((lease.request.url, time.monotonic()))
            outcome = (
                Outcome(Response(status=404)) if lease.request.kind == Kind.ROBOTS else await answer(lease)
            )
            frontier.complete(lease, outcome)

        async with asyncio.TaskGroup() as tasks:
            keeping = tasks.create_task(frontier.keep())
            async with asyncio.TaskGroup() as visits:
                while lease := await frontier.lease():
                    visits.create_task(visit(lease))
            keeping.cancel()

    async def join(name, answer, log):
        where = redis_server.Server(server.url, "default")
        where.check()
        async with aclosing(Bus(where)) as bus:
            frontier = RemoteFrontier(bus, (await bus.current())[0], 30, [name, 4, None])
            try:
                await work(frontier, answer, log)
            except* SessionLostError:
                await frontier.leave()

    async def run(answer, *seeds, **settings):
        log, workers = [], []

        async def turn(frontier, *_):
            if server:
                workers.extend(asyncio.create_task(join(name, answer, log)) for name in "ab")
            await work(frontier, answer, log)

        given = {"state": str(crawl.state), "redis": server and server.url, **settings}
        given |= {"concurrency": 0 if server else 100, "forget_settings": True}  # The lead takes no lease.
        given["tuning"] = Tuning(first_retry=0.03)
        async with asyncio.timeout(40), open_run(seeds or [SEED], given) as opened:
            await opened.crawl(turn)
        await asyncio.gather(*workers)
        assert not (server and server.keys())
        return [(url, at) for url, at in log if not url.endswith("robots.txt")]

    return run


def page(*hrefs, base=SEED):
    links = Links.of(urls.link(urls.resolve(base, str(href)), Kind.PAGE) for href in hrefs)
    return Outcome(Response(status=200), ParseResult(links, title="é"))


def tree(size, wait=0):
    async def answer(lease):
        await asyncio.sleep(wait)
        n = int(lease.request.url.rpartition("/")[2])
        return page(*range(4 * n + 1, min(4 * n + 5, size)), n // 3, base=lease.request.url)

    return answer


async def test_each_url_is_leased_once_whatever_the_filter_says(drive, crawl, server):
    leases = await drive(tree(700), per_host=8, capacity=32, error_rate=0.5)
    assert Counter(url for url, _ in leases) == {f"http://127.0.0.1/{n}": 1 for n in range(700)}
    assert crawl.stats["filter"]["false_positives"] > 0
    assert {(page.title, page.worker) for page in crawl.records} == {
        ("é", it) for it in ("ab" if server else [None])
    }


async def test_a_host_keeps_its_delay_and_holds_up_no_other(drive):
    leases = await drive(tree(5), SEED, "http://127.0.0.2/0", delay=0.1)
    for host in "127.0.0.1", "127.0.0.2":
        assert min(b - a for a, b in pairwise(at for url, at in leases if host in url)) >= 0.099
    assert len({urls.origin(url).host for url, _ in leases[:4]}) == 2


async def test_no_host_has_more_leases_out_than_its_share(drive):
    out = []

    async def answer(lease):
        out.append(out[-1] + 1 if out else 1)
        outcome = await tree(40, wait=0.02)(lease)
        out.append(out[-1] - 1)
        return outcome

    await drive(answer, per_host=3)
    assert max(out) == 3


async def test_the_page_limit_is_exact_and_a_resume_repeats_nothing(drive):
    leases = await drive(tree(200), max_pages=37, per_host=8)
    assert len(leases) == 37
    leases += await drive(tree(200))
    assert len(leases) == len(dict(leases)) == 200


async def test_a_level_completes_before_the_next_opens(drive, crawl):
    async def answer(lease):
        name = lease.request.url.rpartition("/")[2]
        await asyncio.sleep(0.2 * (name == "slow"))
        return page(*{"0": ["slow", "a"], "a": ["b"], "b": ["x"], "slow": ["x"], "x": ["y"]}.get(name, []))

    await drive(answer, depth=3)
    assert (crawl.pages["/x"].depth, crawl.pages["/y"].depth) == (2, 3)


async def test_a_failure_is_leased_again_and_then_recorded(drive, crawl):
    async def answer(lease):
        return Outcome(Response(error="timeout", detail="slow"))

    assert len(await drive(answer, retries=2)) == 3
    assert crawl.stats["by_error"] == {"timeout": 1}
