import socket
import sys

import pytest
from sites import free_port, to

from crawler import UsageError
from crawler.core.settings import Settings
from crawler.fetch.fetcher import HttpFetcher


@pytest.fixture
def look_ups(monkeypatch):
    """The names that this process asks about. Each is at ::1 and 127.0.0.1."""
    asked, real = [], socket.getaddrinfo

    def answer(host, port, **options):
        asked.append(host)
        return real("::1", port) + real("127.0.0.1", port)

    monkeypatch.setattr(socket, "getaddrinfo", answer)
    return asked


def with_handshake(site, answers):
    """The site acts as a proxy: it sends each answer after a message, and then serves its pages."""
    messages = []

    class Handler(site.RequestHandlerClass):
        def handle(self):
            for answer in answers:
                messages.append(self.rfile.read1())
                self.wfile.write(answer)
            if answers[-1]:
                super().handle()

    site.RequestHandlerClass = Handler
    return messages


def test_plain_http_with_any_password_which_is_never_stored(serve, crawl, socks, monkeypatch):
    monkeypatch.setitem(sys.modules, "h2", None)
    site = serve({"/": to("/a"), "/a": ""})
    proxy = f"socks5h://我:sesame%40:@{socks('-u', '我', '-P', 'sesame@:')}"
    assert [page.status for page in crawl(site.url, proxy=proxy).values()] == [200, 200]
    assert set(site.sent("Proxy-Authorization").values()) == {None}
    assert len({visit.port for visit in site.visits}) == 1
    assert not any(b"sesame" in path.read_bytes() for path in crawl.state.iterdir())
    with pytest.raises(UsageError, match="--proxy again"):
        crawl()


def test_socks5h_looks_up_no_name_here(serve, crawl, look_ups, monkeypatch):
    proxy = serve({"/": to("http://127.0.0.2/", "http://localhost/")})
    messages = with_handshake(proxy, [b"\5\0", b"\5\0\0\3\5proxy\0\0"])
    look_ups.clear()
    monkeypatch.setenv("ALL_PROXY", f"socks5h://127.0.0.1:{proxy.port}")
    assert crawl("http://shop.test/", scope="any", delay=0)["/"].status == 200
    assert (look_ups, messages) == ([], [b"\5\1\0", b"\5\1\0\3\x09shop.test\0\x50"])
    assert list(crawl.skips.values()) == ["private"] * 2


async def test_socks5_tries_each_address_that_the_guard_allows(serve, socks, ask, look_ups):
    site = serve({"/": "fine"})
    async with HttpFetcher(Settings(proxy=f"socks5://{socks()}")) as fetcher:
        assert (await ask(fetcher, url := f"http://named.test:{site.port}/", trusted=False)).private
        assert (await ask(fetcher, url)).body == b"fine"
    assert len(site.visits) == 1


async def test_resolve_holds_for_socks5h(serve, socks, ask):
    site = serve({"/": "fine"})
    async with HttpFetcher(
        Settings(proxy=f"socks5h://{socks()}", resolve=("site.test:127.0.0.1",))
    ) as fetcher:
        assert (await ask(fetcher, f"http://site.test:{site.port}/")).body == b"fine"
    assert site.sent("Host") == {"/": f"site.test:{site.port}"}


async def test_a_proxy_that_fails_is_named_and_not_passed_by(serve, socks, ask):
    site, locked = serve({...: ""}), socks("-u", "me", "-P", "other")

    def answering(*answers):
        with_handshake(proxy := serve({}), answers)
        return f"{proxy.host}:{proxy.port}"

    causes = {
        locked: "user name and password",
        f"me:sesame@{locked}": "user name and password",
        f"me:{'sesame' * 50}@{locked}": "255 bytes",
        f"me:sesame@127.0.0.1:{free_port()}": "connection refused",
        answering(b"HTTP/1.1 400 Bad Request\r\n\r\n"): "not SOCKS5",
        answering(b"\5\0", b"\5\2\0\1" + bytes(6)): "rules do not allow",
        answering(b"\5\0", b""): "closed the connection",
    }
    for proxy, cause in causes.items():
        async with HttpFetcher(Settings(proxy=f"socks5://{proxy}")) as fetcher:
            got = await ask(fetcher, f"{site.url}/")
        assert (got.error, got.unsent, got.stale) == ("connect", True, False)
        assert got.detail.startswith("the proxy") and cause in got.detail and "sesame" not in got.detail
    assert site.visits == []
