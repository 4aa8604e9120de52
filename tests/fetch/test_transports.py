"""What must hold whichever way a request travels. Each site is behind nginx."""

import asyncio
import gzip
import random
import threading

import pytest
from sites import Answer, Raw, free_port, to, web
from warcio.archiveiterator import ArchiveIterator

from crawler.app.settings import build_settings, read_settings
from crawler.core.model import Kind
from crawler.fetch.fetcher import HttpFetcher

HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"
LARGE = random.Random(1).randbytes(3_000_000)  # More than a stream's window.


@pytest.fixture(params=["http1", "http2", "http1+socks", "http2+socks"])
def way(request, socks):
    proxy = (
        {"proxy": f"socks5://me:sesame@{socks('-u', 'me', '-P', 'sesame')}"} if "+" in request.param else {}
    )
    return {"ca_file": "ca.pem", "http2": request.param.startswith("http2"), **proxy}


def fetcher_of(way, **settings):
    return HttpFetcher(build_settings(read_settings(way | settings)))


def travelled(site, way):
    expected = "HTTP/2.0" if way["http2"] else "HTTP/1.1", "127.0.0.9" if "proxy" in way else "127.0.0.1"
    return {(line.protocol, line.client) for line in site.log()} == {expected}


async def test_bodies_and_their_bounds(nginx, way, ask):
    site = nginx({
        "/large": LARGE,
        "/endless": Raw([HEAD + b"\r\n", *[LARGE] * 50]),
        "/bomb": Answer(gzip.compress(bytes(10**7), 1), headers={"Content-Encoding": "gzip"}),
        "/mislabelled": Answer("plain", headers={"Content-Encoding": "gzip"}),
        "/short": Raw([HEAD + b"Content-Length: 999\r\n\r\nstart", 0.1]),
        "/unwanted": Raw([b"HTTP/1.1 200 OK\r\nContent-Type: video/mp4\r\n\r\n" + bytes(8000), 20]),
        "/empty": Answer(status=204),
        "/unchanged": Answer(status=304, headers={"Content-Length": 5}),
    })  # fmt: skip
    expected = {
        "/large": (200, None, False, len(LARGE)),
        "/endless": (200, None, True, 4_000_000),
        "/bomb": (200, None, True, 4_000_000),
        "/mislabelled": (200, "protocol", False, 0),
        "/short": (200, None, True, 5),
        "/unwanted": (200, None, False, 0),
        "/empty": (204, None, False, 0),
        "/unchanged": (304, None, False, 0),
    }
    async with fetcher_of(way, max_bytes=4_000_000, timeout=15) as fetcher:
        got = await asyncio.gather(*(ask(fetcher, site.url + path) for path in expected))
        head = await ask(fetcher, f"{site.url}/large", Kind.REQUEST, method="HEAD")
    assert [(each.status, each.error, each.truncated, each.size) for each in got] == list(expected.values())
    assert got[0].body == LARGE
    assert (head.error, head.truncated, head.size) == (None, False, 0)
    assert travelled(site, way)


async def test_a_request_arrives_as_it_was_made(nginx, way, ask):
    site = nginx({"/": Answer(headers={"Set-Cookie": "s=\xe9\xff"}), ...: "done"})
    headers = {"x-name": "café", "connection": "keep-alive", "te": "gzip"}
    async with fetcher_of(way, resolve="site.test:127.0.0.1") as fetcher:
        await ask(fetcher, url := f"https://site.test:{site.port}/")
        sent = await ask(fetcher, f"{url}a%2Fb?q", Kind.REQUEST, method="PUT", body=LARGE, headers=headers)
        empty = await ask(fetcher, url, Kind.REQUEST, method="POST")
        forged = await ask(fetcher, url, Kind.REQUEST, headers={"x": "a\r\nb: c"})
    assert (sent.body, empty.status, forged.error, len(site.visits)) == (b"done", 200, "protocol", 3)
    visit = site.visits[1]
    assert (visit.method, visit.path, visit.body == LARGE) == ("PUT", "/a%2Fb?q", True)
    assert [visit.headers[name] for name in ("Cookie", "X-Name")] == ["s=\xe9\xff", "caf\xc3\xa9"]


async def test_errors_have_the_same_names(nginx, way, ask):
    hold = threading.Event()
    pages = {
        "/drip": Raw([HEAD + b"\r\nstart", 20]),
        "/silent": lambda visit: str(hold.wait(20)),
        "/": "fine",
    }
    site = nginx(pages, "location /reset { return 444; }")
    expected = {
        f"{site.url}/drip": (200, "timeout"),
        f"{site.url}/silent": (None, "timeout"),
        f"{site.url}/reset": (None, "connect"),
        f"https://other.test:{site.port}/": (None, "tls"),
        f"https://127.0.0.1:{free_port()}/": (None, "connect"),
        "https://nowhere.invalid/": (None, "dns"),
    }
    async with fetcher_of(way, timeout=3, resolve="other.test:127.0.0.1") as fetcher:
        got = await asyncio.gather(*(ask(fetcher, url) for url in expected))
        assert (await ask(fetcher, f"{site.url}/")).body == b"fine"
    hold.set()
    assert [(each.status, each.error) for each in got] == list(expected.values())
    assert [each.unsent for each in got] == [False] * 3 + [True] * 3
    assert (got[0].body, got[0].truncated) == (b"start", True)


async def test_certificates_and_the_address_guard(nginx, way, ask):
    site = nginx({"/": "fine"})
    async with fetcher_of(way | {"ca_file": None}, resolve="site.test:127.0.0.1") as fetcher:
        assert "--ca-file" in (await ask(fetcher, f"{site.url}/")).detail
        for host in ("127.0.0.1", "site.test"):
            refused = await ask(fetcher, f"https://{host}:{site.port}/", trusted=False)
            assert (refused.private, refused.address) == (True, "127.0.0.1")
    assert site.visits == []
    async with fetcher_of(way | {"ca_file": None}, insecure=True) as fetcher:
        assert (await ask(fetcher, f"{site.url}/")).body == b"fine"


def test_a_crawl_is_polite_keeps_its_secrets_and_archives(nginx, way, crawl):
    home = Answer(
        gzip.compress(to("/0").encode()), headers={"Content-Encoding": "gzip", "Set-Cookie": "s=sesame"}
    )
    site = nginx({"/": home, ...: web(13, wait=0.1)})
    got = crawl(site.url, per_host=3, warc=True, header="X-Key: sesame", **way)
    assert ([page.status for page in got.values()], site.most_at_once) == ([200] * 14, 3)
    assert (site.sent("X-Key")["/12"], site.sent("Cookie")["/12"]) == ("sesame", "s=sesame")
    assert travelled(site, way)
    assert (len({line.connection for line in site.log()}) == 1) == way["http2"]
    archive = crawl.folder.feature_files()[0]
    stored = [path.read_bytes() for path in crawl.state.iterdir() if path.is_file()]
    assert not any(b"sesame" in data for data in [*stored, gzip.decompress(archive.read_bytes())])
    with archive.open("rb") as file:
        responses = {
            record.rec_headers["WARC-Target-URI"]: (
                f"{record.http_headers.protocol} {record.http_headers.statusline[:3]}",
                record.rec_headers.get("WARC-Protocol"),
                record.content_stream().read(),
            )
            for record in ArchiveIterator(file, check_digests="raise")
            if record.rec_type == "response"
        }
    assert len(responses) == 14
    assert responses[f"{site.url}/"] == ("HTTP/1.1 200", "h2" if way["http2"] else None, to("/0").encode())
