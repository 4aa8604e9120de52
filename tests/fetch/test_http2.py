import asyncio
import signal
import ssl
import sys
import threading
from pathlib import Path

import pytest
from driving import program
from h2.errors import ErrorCodes
from hyperframe.frame import GoAwayFrame
from redis_servers import Server
from sites import Answer, Raw, until, web

from crawler import UsageError
from crawler.core.model import Kind
from crawler.core.settings import Settings
from crawler.core.settings.tuning import Tuning
from crawler.fetch.fetcher import HttpFetcher

from .servers import Scripted

HTTP2 = {"http2": True, "ca_file": "ca.pem"}
HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n"
OK = [(":status", "200"), ("content-type", "text/html")]


def connections(site):
    return len({line.connection for line in site.log()})


def protocols(site):
    return {line.protocol for line in site.log()}


@pytest.fixture
def scripted(stack, certificates):
    return lambda answer: stack.enter_context(Scripted(answer))


def test_without_the_extra_it_names_the_install_command(serve, crawl, monkeypatch):
    monkeypatch.setitem(sys.modules, "h2", None)
    with pytest.raises(UsageError, match=r"pip install 'bloom-crawler\[http2\]'"):
        crawl(serve({}).url, http2=True)
    assert not crawl.folder.store.exists()


def test_other_servers_get_http1(serve, crawl, certificates):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("site.pem")
    malformed = Answer("fine", headers={"Bad Name": "x"})
    secure, plain = serve({"/a": malformed}, tls=context), serve({"/b": malformed})
    got = crawl(f"{secure.url}/a", f"{plain.url}/b", **HTTP2)
    assert [(page.status, page.bytes) for page in got.values()] == [(200, 4)] * 2
    assert len({visit.port for visit in secure.visits}) == 1


def test_goaway_costs_no_page_no_retry_and_no_second_request(nginx, crawl):
    site = nginx({...: web(60, wait=0.01)}, "keepalive_requests 3;")
    got = crawl(f"{site.url}/0", per_host=12, retries=0, **HTTP2)
    assert [(page.status, page.truncated) for page in got.values()] == [(200, False)] * 60
    assert (set(site.paths.values()), protocols(site)) == ({1}, {"HTTP/2.0"})
    assert connections(site) > 20


async def test_after_goaway_a_body_is_finished_and_an_unread_post_may_go_again(nginx, ask):
    site = nginx({"/slow": Raw([HEAD + b"start", 0.2, bytes(3_000_000)]), ...: ""}, "keepalive_requests 2;")
    async with HttpFetcher(Settings(**HTTP2)) as fetcher:
        await ask(fetcher, f"{site.url}/")
        slow, post = await asyncio.gather(
            ask(fetcher, f"{site.url}/slow"), ask(fetcher, f"{site.url}/post", Kind.REQUEST, method="POST")
        )
    assert (slow.size, slow.truncated, slow.error) == (3_000_005, False, None)
    assert (post.error, post.unsent, post.stale, site.paths["/post"]) == ("connect", True, True, 0)


async def test_a_reset_stream_leaves_the_others_alone(nginx, ask):
    site = nginx({"/slow": Answer("whole", wait=0.3)}, "location /reset { return 444; }")
    async with HttpFetcher(Settings(**HTTP2)) as fetcher:
        slow, post = await asyncio.gather(
            ask(fetcher, f"{site.url}/slow"), ask(fetcher, f"{site.url}/reset", Kind.REQUEST, method="POST")
        )
    assert (slow.body, connections(site)) == (b"whole", 1)
    assert (post.error, post.unsent, post.stale) == ("connect", False, False)
    assert "reset the stream" in post.detail


async def test_a_server_that_dies_cuts_a_body_and_fails_a_request(nginx, ask):
    site = nginx({"/begun": Raw([HEAD + b"start", 5]), "/waiting": Raw([5]), "/": ""})
    async with HttpFetcher(Settings(**HTTP2)) as fetcher:
        tasks = [ask(fetcher, site.url + path) for path in ("/begun", "/waiting")]
        await asyncio.to_thread(until, lambda: len(site.visits) == 2)
        await ask(fetcher, f"{site.url}/")
        site.nginx.kill()
        begun, waiting = await asyncio.gather(*tasks)
    assert (begun.body, begun.truncated) == (b"start", True)
    assert (waiting.error, waiting.unsent) == ("connect", False)


async def test_streams_past_the_servers_limit_get_another_connection(nginx, ask):
    together = threading.Barrier(6)
    site = nginx({...: lambda visit: str(together.wait(10))}, "http2_max_concurrent_streams 2;")
    async with HttpFetcher(Settings(**HTTP2)) as fetcher:
        got = await asyncio.gather(*(ask(fetcher, f"{site.url}/{n}") for n in range(6)))
    assert [response.status for response in got] == [200] * 6


def test_the_delay_holds_between_streams(nginx, crawl):
    site = nginx({...: web(4, wait=0.4)})
    crawl(f"{site.url}/0", per_host=8, delay=0.2, **HTTP2)
    assert site.visits[-1].at - site.visits[-3].at > 0.3


async def test_a_reader_that_waits_for_memory_holds_up_no_other(nginx, ask):
    site = nginx({"/page": "x" * 900, ...: b"<urlset xmlns='x'>".ljust(6 << 20)})
    async with HttpFetcher(Settings(max_bytes=1000, **HTTP2), sitemap_budget=2**20) as fetcher:
        sitemaps = [ask(fetcher, f"{site.url}/{n}", Kind.SEED) for n in range(4)]
        _, waiting = await asyncio.wait(sitemaps, return_when=asyncio.FIRST_COMPLETED)
        assert (await ask(fetcher, f"{site.url}/page")).size == 900
        assert not any(task.done() for task in waiting)
        while not all(task.done() for task in sitemaps):
            for ticket in (n for n, task in enumerate(sitemaps) if task.done()):
                fetcher._memory.release(ticket)
            await asyncio.sleep(0.01)
    assert ([task.result().size for task in sitemaps], connections(site)) == ([6 << 20] * 4, 1)


async def test_idle_connections_are_bounded(nginx, ask):
    sites = [nginx({...: ""}) for _ in range(2)]
    async with HttpFetcher(Settings(tuning=Tuning(idle_connections=1), **HTTP2)) as fetcher:
        got = [await ask(fetcher, f"{site.url}/") for site in (*sites, *reversed(sites))]
    assert [response.status for response in got] == [200] * 4
    assert until(lambda: [len(site.log()) for site in sites] == [2, 2])
    assert [connections(site) for site in sites] == [2, 1]


def test_through_an_http_proxy(nginx, crawl, proxy):
    site = nginx({...: web(5)})
    assert len(crawl(f"{site.url}/0", proxy=proxy, **HTTP2)) == 5
    assert {(line.protocol, line.client) for line in site.log()} == {("HTTP/2.0", "127.0.0.9")}
    assert set(site.sent("Proxy-Authorization").values()) == {None}


async def test_an_https_proxy_is_not_offered_http2(scripted, ask):
    proxy = scripted(None)
    async with HttpFetcher(Settings(proxy=proxy.url, **HTTP2)) as fetcher:
        assert (await ask(fetcher, "http://site.test/")).body == b"old"
    assert proxy.asked == [("http/1.1", "http://site.test/")]


def answering(headers, body=b"new"):
    def answer(h2, stream, path):
        h2.send_headers(stream, headers)
        h2.send_data(stream, body, end_stream=True)

    return answer


FAULTS = {
    "asks-for-http1": lambda h2, stream, path: h2.reset_stream(stream, ErrorCodes.HTTP_1_1_REQUIRED),
    "blames-us": lambda h2, stream, path: h2.close_connection(ErrorCodes.PROTOCOL_ERROR),
    "bad-frame": lambda h2, stream, path: bytes(9),
    "line-break": answering([*OK, ("set-cookie", "a\r\nb: c")]),
    "upper-case": answering([*OK, ("Content-Length", "x")]),
    "bad-status": answering([(":status", "2000")]),
    "no-status": answering([("a", "200")]),
    "wrong-length": answering([*OK, ("content-length", "2")]),
    "huge-head": answering([*OK, *[("a", "b" * 1000)] * 100]),
}


def test_a_server_whose_http2_fails_is_crawled_over_http1(scripted, crawl):
    servers = {name: scripted(fault) for name, fault in FAULTS.items()}
    seeds = (f"{server.url}/{name}" for name, server in servers.items())
    got = crawl(*seeds, retries=0, ignore_robots=True, **HTTP2)
    assert {path[1:]: (page.status, page.error) for path, page in got.items()} == dict.fromkeys(
        FAULTS, (200, None)
    )
    assert all([way for way, _ in server.asked] == ["h2", "http/1.1"] for server in servers.values())


@pytest.mark.parametrize(
    "refusal",
    [
        lambda h2, stream, path: h2.reset_stream(stream, ErrorCodes.REFUSED_STREAM),
        lambda h2, stream, path: GoAwayFrame(last_stream_id=0).serialize(),
    ],
    ids=["refused-stream", "goaway"],
)
def test_a_server_that_takes_nothing_uses_up_the_retries(scripted, crawl, refusal):
    server = scripted(refusal)
    assert crawl(server.url, retries=1, ignore_robots=True, **HTTP2)["/"].error == "connect"
    assert len(server.asked) == 2


async def test_early_hints_padding_and_trailers_are_passed_over(scripted, ask):
    def answer(h2, stream, path):
        h2.send_headers(stream, [(":status", "103"), ("link", "</a>")])
        h2.send_headers(stream, [*OK, ("content-length", path[1:])])
        h2.send_data(stream, b"new", pad_length=9)
        h2.send_headers(stream, [("checksum", "1")], end_stream=True)

    server = scripted(answer)
    async with HttpFetcher(Settings(**HTTP2)) as fetcher:
        whole, short = [await ask(fetcher, f"{server.url}/{length}") for length in (3, 4)]
    assert (whole.body, set(whole.headers)) == (b"new", {"content-type", "content-length"})
    assert (whole.truncated, short.truncated) == (False, True)


async def test_an_unwanted_body_is_cancelled(scripted, ask):
    server = scripted(
        lambda h2, stream, path: h2.send_headers(stream, [OK[0], ("content-type", "video/mp4")])
    )
    async with HttpFetcher(Settings(**HTTP2)) as fetcher:
        assert (await ask(fetcher, f"{server.url}/")).status == 200
        assert await asyncio.to_thread(until, lambda: server.resets) == [ErrorCodes.CANCEL]


async def test_a_connection_that_has_gone_silent_is_not_used_again(scripted, ask):
    seen = []

    def answer(h2, stream, path):
        seen.append(h2)
        if h2 is not seen[0]:
            answering(OK)(h2, stream, path)

    server = scripted(answer)
    async with HttpFetcher(Settings(timeout=3, **HTTP2)) as fetcher:
        assert [(await ask(fetcher, f"{server.url}/")).error for _ in range(2)] == ["timeout", None]


def test_what_a_rendered_page_loads(nginx, crawl):
    program("chromium-headless-shell")
    source = "fetch('/api', {method: 'POST', body: '/found'}).then(r => r.text()).then(t => a.href = t)"
    site = nginx({"/": f"<a id=a></a><script>{source}</script>", "/api": lambda visit: visit.body, ...: ""})
    assert "/found" in crawl(site.url, render="always", **HTTP2)
    assert protocols(site) == {"HTTP/2.0"}


def test_a_worker_takes_http2_from_its_lead_and_has_its_own_proxy(nginx, crawl, socks, stack):
    stack.callback((redis := Server(Path.cwd())).stop)
    site = nginx({...: web(2000, wait=0.1)})
    shared = "--redis", redis.url, "--ca-file", "ca.pem", "--parsers", 1
    worker = crawl.command("worker", "--proxy", f"socks5://{socks()}", *shared)
    lead = crawl.start(f"{site.url}/0", "--http2", "-c", 1, "--per-host", 4, *shared)
    until(lambda: any(line.client == "127.0.0.9" for line in site.log()))
    for command in (worker, lead):
        command.send_signal(signal.SIGKILL)
        command.wait()
    assert (protocols(site), site.most_at_once <= 4) == ({"HTTP/2.0"}, True)
