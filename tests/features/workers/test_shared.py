"""A crawl shared between processes, and what can go wrong with it."""

import asyncio
import json
import signal
import sys
import time

import pytest
import trustme
from redis_servers import Kvrocks, Server, Wire
from sites import free_port, until, web

from crawler import StateError, UsageError
from crawler.app import worker as working
from crawler.features.workers import server as redis_server
from crawler.features.workers.shared_filter import RedisFilter

PAGES = 400


@pytest.fixture
def server(request, tmp_path):
    server = getattr(request, "param", Server)(tmp_path)
    yield server
    server.stop()


with_either_filter = pytest.mark.parametrize("server", [Server, Kvrocks], indirect=True)


@pytest.fixture
def shared(serve, crawl, server):
    """Starts a lead and a worker on a slow site, and waits until the worker has had pages."""

    class Shared:
        site = serve({...: web(PAGES, wait=0.1)})

        def start(self, url=server.url):
            self.worker = crawl.command("worker", "--redis", url, "-c", 6, "--parsers", 1)
            self.lead(url)
            self.wait_for_the_worker()

        def lead(self, url=server.url):
            flags = "--timeout 3 -c 1 --per-host 7 --parsers 1 --capacity 50 --error-rate 0.1"
            self.leading = crawl.start(f"{self.site.url}/0", "--redis", url, *flags.split())

        def wait_for_the_worker(self):
            def share():
                counts = crawl.stats["by_worker"] if crawl.folder.store.exists() else {}
                return sum(count for name, count in counts.items() if name != "lead")

            before = share()
            until(lambda: share() > before + 12)

        def ends_whole(self):
            self.site.pages[...] = web(PAGES)
            self.leading.ends()
            assert {path: page.status for path, page in crawl.pages.items()} == {
                f"/{n}": 200 for n in range(PAGES)
            }
            assert server.keys() == []

    return Shared()


def test_a_killed_worker(shared, crawl):
    shared.start()
    shared.worker.destroy()
    shared.ends_whole()
    assert shared.site.paths.total() <= PAGES + 6
    assert shared.site.most_at_once <= 7
    shared.site.visits.clear()
    assert len(crawl(extract="to=a@href")) == PAGES and not shared.site.visits, "the lead lacks responses"


def test_an_interrupted_worker_hands_in_its_pages(shared, crawl):
    shared.start()
    shared.worker.send_signal(signal.SIGINT)
    shared.worker.ends(130)
    shared.ends_whole()
    assert shared.site.paths.total() == PAGES
    name = next(name for name in crawl.stats["by_worker"] if name != "lead")
    assert all(
        name in shown for shown in (shared.leading.err, crawl.ask("stats"), crawl.ask("report", "-o", "-"))
    )


def test_a_worker_that_is_frozen_past_its_lease_and_wakes(shared):
    shared.start()
    shared.worker.send_signal(signal.SIGSTOP)
    until(lambda: "gone silent" in shared.leading.err)
    shared.worker.send_signal(signal.SIGCONT)
    shared.wait_for_the_worker()
    shared.ends_whole()
    shared.worker.ends()


@with_either_filter
def test_a_killed_lead(shared):
    shared.start()
    shared.leading.destroy()
    shared.lead()
    shared.wait_for_the_worker()
    shared.ends_whole()
    shared.worker.ends()


def test_a_dropped_connection(shared, server):
    wire = Wire(server.port)
    shared.start(wire.url)
    wire.cut()
    time.sleep(2)
    wire.is_cut = False
    until(lambda: "is back" in shared.leading.err)
    shared.wait_for_the_worker()
    shared.ends_whole()
    shared.worker.ends()


def test_redis_restarts_empty(shared, server):
    shared.start()
    server.stop()
    server.start()
    until(lambda: any(b":seen:1" in key for key in server.keys()))  # noqa: SIM118
    shared.wait_for_the_worker()
    shared.ends_whole()
    shared.worker.ends()


def test_what_cannot_join_is_refused(shared, server, crawls):
    shared.start()
    with pytest.raises(StateError, match="another crawl leads --job default"):
        crawls("rival")(shared.site.url, redis=server.url)
    assert not crawls("rival").state.exists()
    assert len(crawls("apart")(f"{shared.site.url}/399", redis=server.url, job="apart", depth=0)) == 1
    job = "bloom-crawler:{default}:job"
    offer = json.loads(server.client.hget(job, "offer"))
    server.client.hset(job, "offer", json.dumps(offer | {"version": "0.0.1"}))
    with pytest.raises(UsageError, match=r"the lead runs bloom-crawler 0\.0\.1"):
        asyncio.run(working.Worker({"redis": server.url}).work())


def test_a_worker_brings_its_own_secrets(serve, crawl, server):
    site = serve({...: web(100, wait=0.05)})
    without, worker = (
        crawl.command("worker", "--redis", server.url, *it)
        for it in (["-H", "Accept-Language: de"], ["-H", "X-Key: its"])
    )
    lead = crawl.start(f"{site.url}/0", "--redis", server.url, "-H", "X-Key: sesame", "--per-host", 1)
    assert "-H" in without.ends(2).err
    until(lambda: "its" in site.sent("X-Key").values())
    assert b"sesame" not in server.client.hget("bloom-crawler:{default}:job", "offer")
    site.pages[...] = web(100)
    lead.ends(), worker.ends()


def test_a_workers_login_sends_secrets_only_where_the_leads_does(serve, crawl, server, tmp_path):
    site, sign_on = serve({...: web(3)}), serve({"/": "Signed on"})
    (tmp_path / "s.py").write_text(
        f"async def login(session): await session.get('{sign_on.url}'), await session.get('{site.url}/2')\n"
        "def handle(response): yield {}\n"
    )
    shared = "--redis", server.url, "--script", "s.py", "-H"
    worker = crawl.command("worker", *shared, "X-Key: its")
    site.pages["/robots.txt"] = lambda visit: until(lambda: "Joined" in worker.err) and ""
    crawl.start(f"{site.url}/0", *shared, "X-Key: sesame").ends(), worker.ends()
    assert [visit.headers["X-Key"] for visit in sign_on.visits] == [None, None]
    assert [visit.headers["X-Key"] for visit in site.visits if visit.path == "/2"] == ["sesame", "its"]


def test_passwords_and_tls(serve, crawl, tmp_path):
    authority, port = trustme.CA(), free_port()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "own.pem")
    tls = (
        "--tls-port",
        port,
        "--tls-cert-file",
        "own.pem",
        "--tls-key-file",
        "own.pem",
        "--tls-auth-clients",
        "no",
    )
    server, site = Server(tmp_path, *tls, password="sesame"), serve({...: web(5)})
    try:
        told = (
            crawl.start(f"{site.url}/0", "--redis", f"rediss://:sesame@127.0.0.1:{port}?ssl_ca_certs=ca.pem")
            .ends()
            .err
        )
        assert len(crawl.pages) == 5
        for url, cause in (
            (server.url.replace("sesame", "sesame2"), "password"),
            ("redis://:sesame@127.0.0.1:1", "refused"),
        ):
            (line,) = crawl.command("worker", "--redis", url).ends(1).err.splitlines()
            assert cause in line
            told += line
    finally:
        server.stop()
    assert "sesame" not in told
    assert not any(b"sesame" in path.read_bytes() for path in crawl.state.iterdir())


def test_a_user_who_may_not_ask_for_the_version(serve, crawl, server):
    server.client.execute_command("ACL", "SETUSER", "crawler", "on", ">pw", "~*", "+@all", "-@dangerous")
    assert len(crawl(f"{serve({...: web(5)}).url}/0", redis=server.url.replace("//", "//crawler:pw@"))) == 5


def test_without_the_client_the_flag_says_how_to_install_it(monkeypatch, crawl):
    monkeypatch.setitem(sys.modules, "redis", None)
    with pytest.raises(UsageError, match=r"bloom-crawler\[redis\]"):
        crawl("http://127.0.0.1:1", redis="redis://127.0.0.1:1")


def keys(start, stop):
    return [(n * 0x9E3779B97F4A7C15 % 2**64).to_bytes(8, "big") for n in range(start, stop)]


@pytest.fixture
def shards(server):
    connected = redis_server.Server(server.url, "job")
    connected.check()
    shards = RedisFilter(connected, 100, 0.01)
    shards.reset("me")
    return shards


@with_either_filter
def test_the_filter_grows_under_its_rate(shards, server):
    assert shards.add_many(keys(0, 2) + keys(0, 1)) == [True, True, False]
    assert sum(shards.add_many(keys(2, 10_000))) > 9900
    assert all(shards.contains_many(keys(0, 10_000)))
    assert sum(shards.contains_many(keys(10_000, 30_000))) < 200
    assert len(shards.layers) > 5
    kinds = {server.client.type(key) for key in server.client.keys("*:seen:*")}
    assert kinds == {b"MBbloom--" if isinstance(server, Kvrocks) else b"string"}


@with_either_filter
def test_a_batch_for_one_shard_is_new_once_across_layers(shards):
    batch = [bytes(1) + key[1:] for key in keys(0, 4096)]
    new = shards.add_many([key for key in batch for _ in range(2)])
    assert sum(new[::2]) > 4000
    assert not any(new[1::2] + shards.add_many(batch))
    assert shards.is_sound


@with_either_filter
def test_a_batch_whose_reply_was_lost_gets_the_same_reply(shards):
    shards.add_many(keys(0, 50))
    before = list(shards.batches), list(shards.counts)
    new = shards.add_many(keys(25, 75))
    shards.batches, shards.counts = before
    assert shards.add_many(keys(25, 75)) == new
    assert any(new)


@with_either_filter
@pytest.mark.parametrize("lost", [b"*:seen", b"*:seen:1"])
def test_a_filter_that_has_lost_a_key_calls_nothing_new(shards, server, lost):
    shards.add_many(keys(0, 60))
    server.client.delete(server.client.keys(lost)[0])
    assert not any(shards.add_many(keys(0, 200)))
    assert not shards.is_sound


def test_a_worker_whose_network_is_broken_costs_no_page(serve, crawl, server):
    site = serve({...: web(60, wait=0.1)})
    crawl.command("worker", "--redis", server.url, "--proxy", f"http://127.0.0.1:{free_port()}")
    lead = crawl.start(f"{site.url}/0", "--redis", server.url, "--retries", 0).ends()
    assert "gets no answers" in lead.err
    assert (crawl.stats["by_status"], crawl.stats["by_error"]) == ({"200": 60}, {})
