import asyncio
import base64
import gzip
import inspect
import socket
import ssl
import subprocess
import threading
import zlib

import aiohttp
import brotli
import pytest
import trustme
from driving import program
from sites import HANG_UP, Answer, Raw, closing, first, free_port, moved, plain, to, web
from warcio.archiveiterator import ArchiveIterator

from crawler import UsageError
from crawler.core import codings, headers
from crawler.core.codings import zstd
from crawler.core.model import Kind, Lease, Request
from crawler.core.settings import Settings
from crawler.fetch.budget import Budget
from crawler.fetch.fetcher import HttpFetcher
from crawler.fetch.transports import connections
from crawler.fetch.transports.tls import Trust

TEXT = b"0123456789" * 3000
HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"
CODED = {
    "gzip": gzip.compress(TEXT) + b"<!-- cached -->",
    "X-Gzip": gzip.compress(TEXT[:5]) + gzip.compress(TEXT[5:]),
    "deflate": zlib.compress(TEXT),
    "deflate, identity": zlib.compress(TEXT, wbits=-15),
    "br": brotli.compress(TEXT),
    "zstd": zstd.compress(TEXT[:5]) + zstd.compress(TEXT[5:]),
    "gzip, br": brotli.compress(gzip.compress(TEXT)),
    "utf-8": TEXT,
}


@pytest.mark.parametrize("header", CODED)
def test_codings_are_undone_up_to_the_limit(header):
    names = codings.named_in(header)
    assert codings.decode(CODED[header], names, len(TEXT)) == (TEXT, True)
    assert codings.decode(CODED[header], names, 1000) == (TEXT[:1000], False)


def test_a_cut_off_stream_is_not_taken_for_whole():
    assert codings.decode(gzip.compress(TEXT)[:-4], ["gzip"], 10**6) == (TEXT, False)


def test_what_servers_send(serve, crawl):
    pages = {
        "/br": Answer(brotli.compress(to("/1").encode()), headers={"Content-Encoding": "br"}),
        "/headers": Answer(to("/2"), headers={"Long": "x" * 70_000, **{f"H{n}": n for n in range(500)}}),
        "/short": Raw([HEAD + b"Content-Length: 999\r\n\r\n" + to("/3").encode()]),
        "/chunks": Raw([HEAD + b"Transfer-Encoding: chunked\r\n\r\nb\r\n<a href=/4>\r\n", 0.05]),
        "/untyped": Answer("<!DOCTYPE html>" + to("/5"), type=None),
        "/hints": Raw([b"HTTP/1.1 103 Early Hints\r\n\r\n" + HEAD + b"\r\n" + to("/6").encode()]),
        "/drip": Raw([HEAD + b"\r\n" + to("/7").encode(), 20, b"late"]),
        "/bomb": Answer(
            gzip.compress(to("/8").encode() + bytes(10**7)), headers={"Content-Encoding": "gzip"}
        ),
        "/odd": Answer(
            to("/9"), type="text/html; charset=\xff", headers={"ETag": "\xe9", "Set-Cookie": "\xe9=\xff"}
        ),
        "/mislabelled": Answer("plain", headers={"Content-Encoding": "gzip"}),
        "/garbage": Raw([b"SSH-2.0-OpenSSH\r\n\r\n"]),
        "/too-many": Answer(headers={f"H{n}": n for n in range(1100)}),
        "/silent": HANG_UP,
        "/error-page": Answer(to("/never"), 404),
    }
    site = serve({"/": to(*pages), **pages, ...: "leaf"})
    got = crawl(site.url, timeout=3, retries=0, max_bytes="100kB", per_host=4)
    assert {path for path in got if path[1:].isdigit()} == {f"/{n}" for n in range(1, 10)}
    assert {path for path, page in got.items() if page.truncated} == {"/short", "/chunks", "/drip", "/bomb"}
    assert {path: (page.status, page.error) for path, page in got.items() if page.error} == {
        "/drip": (200, "timeout"),
        "/mislabelled": (200, "protocol"),
        "/garbage": (None, "protocol"),
        "/too-many": (None, "protocol"),
        "/silent": (None, "connect"),
    }
    assert (got["/bomb"].bytes, "/never" in got) == (100_000, False)


def test_a_body_that_is_not_needed_is_not_awaited(serve, crawl):
    endless = Raw([b"HTTP/1.1 200 OK\r\nContent-Type: application/octet-stream\r\n\r\n" + bytes(8000), 20])
    site = serve({"/": to("/file"), ...: endless})
    got = crawl(site.url, f"{site.url}/seed", timeout=10, retries=0)
    assert [(got[it].status, got[it].error, got[it].bytes) for it in ("/file", "/seed")] == [
        (200, None, 0)
    ] * 2


def test_a_closed_keep_alive_connection_is_no_failure_and_is_resent_politely(serve, crawl):
    site = serve({"/": first(HANG_UP, "fine")})
    assert crawl(site.url, retries=0, delay=0.2)["/"].status == 200
    assert min(site.gaps) > 0.15


def test_a_server_that_closes_each_connection_unannounced_loses_no_page(serve, crawl):
    pages = web(120)
    site = serve({...: lambda visit: closing(pages(visit))})
    got = crawl(f"{site.url}/0", retries=0)
    assert [page.status for page in got.values()] == [200] * 120
    assert set(site.paths.values()) == {1}


async def test_after_a_closed_connection_only_a_post_goes_without_keep_alive_for_good(serve, monkeypatch):
    site = serve({"/closes": HANG_UP, ...: "fine"})
    async with HttpFetcher(Settings()) as fetcher:
        monkeypatch.setattr(connections, "KEEP_ALIVE", 0)
        for path in "/", "/closes", "/a", "/b", "/post":
            request = Request(site.url + path, Kind.PAGE, method="POST" if path == "/post" else "GET")
            await fetcher.fetch(Lease(0, request, trusted=True), lambda: None)
    ports = {visit.path: visit.port for visit in site.visits}
    assert ports["/"] == ports["/closes"] != ports["/a"] == ports["/b"] != ports["/post"]


def test_a_fresh_connection_is_not_tried_twice(serve, crawl):
    site = serve({"/": HANG_UP})
    assert crawl(site.url, retries=0, ignore_robots=True)["/"].error == "connect"
    assert len(site.visits) == 1


def test_errors_are_named(serve, crawl):
    site = serve({"/robots.txt": Answer(status=500)}, "127.0.0.2")
    crawl(f"http://127.0.0.1:{free_port()}/a", "http://nowhere.invalid/b", f"{site.url}/c", retries=1)
    errors = {path: page.error for path, page in crawl.pages.items()}
    assert errors == {"/a": "connect", "/b": "dns", "/c": "robots_unreachable"}
    assert [visit.path for visit in site.visits] == ["/robots.txt"] * 2


def test_idle_connections_are_bounded(serve, crawl):
    sites = [serve({...: "leaf"}) for _ in range(5)]
    crawl(*(site.url for site in sites), concurrency=1, delay=0.2, tuning={"idle_connections": 2})
    assert sum(site.visits[0].port != site.visits[1].port for site in sites) >= 3


def test_ipv6(serve, crawl):
    assert set(crawl(serve({"/": to("/a")}, "::1").url)) == {"/", "/a"}


@pytest.fixture
def authority(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1", "site.test").configure_cert(context)
    return context


def test_tls(serve, crawls, authority):
    site = serve({"/": "secret"}, tls=authority)
    refused = crawls("refused")(site.url)["/"]
    assert (refused.error, site.visits) == ("tls", [])
    assert "--ca-file" in refused.error_detail
    assert crawls("trusted")(site.url, ca_file="ca.pem")["/"].status == 200
    assert crawls("insecure")(site.url, insecure=True)["/"].status == 200
    wrong_name = f"https://other.test:{site.port}"
    assert crawls("name")(wrong_name, ca_file="ca.pem", resolve="other.test:127.0.0.1")["/"].error == "tls"


@pytest.mark.parametrize("cipher", ["ECDHE-RSA-AES128-SHA", "AES128-GCM-SHA256"])
def test_the_older_ciphers_that_browsers_accept(serve, crawls, cipher):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.cert_pem.write_to_path("ca.pem")
    authority.issue_cert("127.0.0.1", key_type=trustme.KeyType.RSA).configure_cert(context)
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers(cipher)
    site = serve({"/": "old"}, tls=context)
    assert crawls("trusted")(site.url, ca_file="ca.pem")["/"].status == 200
    assert crawls("insecure")(site.url, insecure=True)["/"].status == 200


def test_a_native_store_is_asked_unless_the_user_names_cas(serve, crawls, authority, monkeypatch):
    monkeypatch.setattr("crawler.fetch.transports.tls._HAS_NATIVE_STORE", True)
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    site = serve({"/": "fine"}, tls=authority)
    assert type(Trust(Settings()).context).__module__.startswith("truststore")
    assert "certificate refused" in crawls("native")(site.url)["/"].error_detail
    assert crawls("named")(site.url, ca_file="ca.pem")["/"].status == 200


def test_ca_file_may_hold_just_an_issuing_ca_made_by_plain_openssl(serve, crawl, tmp_path):
    def make(name, *more):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
        command = [program("openssl"), "req", "-x509", *key, "-out", name, "-subj", f"/CN={name}", *more]
        subprocess.run(command, check=True, capture_output=True)

    make("root")
    make("issuer", "-CA", "root", "-CAkey", "root.key")
    make("leaf", "-CA", "issuer", "-CAkey", "issuer.key", "-addext", "subjectAltName=IP:127.0.0.1")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("leaf", "leaf.key")
    context.set_alpn_protocols(["h2", "http/1.1"])
    sockets = []
    context.sni_callback = lambda connection, *_: sockets.append(connection)
    site = serve({"/": lambda visit: f"<title>{sockets[-1].selected_alpn_protocol()}</title>"}, tls=context)
    assert crawl(site.url, ca_file="issuer")["/"].title == "http/1.1"


def test_the_systems_cas_are_trusted_by_the_same_rules(serve, crawls, authority, monkeypatch):
    flags = Trust(Settings()).context.verify_flags
    assert flags & (ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN) == ssl.VERIFY_X509_PARTIAL_CHAIN
    monkeypatch.setenv("SSL_CERT_FILE", "ca.pem")
    trustme.CA().cert_pem.write_to_path("other.pem")
    site = serve({"/": "fine"}, tls=authority)
    assert crawls("alone")(site.url)["/"].status == 200
    assert crawls("beside")(site.url, ca_file="other.pem")["/"].status == 200


def test_a_proxy_carries_http_and_https(serve, crawl, authority, proxy):
    secure, inner = serve({"/s": "fine"}, tls=authority), serve({})
    site = serve({"/": to(inner.url)})
    got = crawl(site.url, f"{secure.url}/s", proxy=proxy, ca_file="ca.pem", scope="any")
    assert (got["/"].status, got["/s"].status) == (200, 200)
    assert "tinyproxy" in site.sent("Via")["/"]
    assert (crawl.skips, inner.visits) == ({f"{inner.url}/": "private"}, [])
    assert not any(b"sesame" in path.read_bytes() for path in crawl.state.iterdir())
    with pytest.raises(UsageError, match="--proxy again"):
        crawl()


def test_a_407_is_the_proxys_answer(serve, crawls, authority, proxy):
    secure, site = serve({...: Answer(status=407)}, tls=authority), serve({...: Answer(status=407)})
    seeds, options = (f"{site.url}/a", f"{secure.url}/b"), {"retries": 0, "ca_file": "ca.pem"}
    for ignore_robots in (False, True):
        stranger = proxy.replace("me:sesame@", "")
        got = crawls(f"s{ignore_robots}")(*seeds, proxy=stranger, ignore_robots=ignore_robots, **options)
        assert [(it.status, it.error, "407" in it.error_detail) for it in got.values()] == [
            (None, "connect", True)
        ] * 2
    assert crawls("tunnel")(seeds[1], proxy=proxy, **options)["/b"].status == 407
    assert crawls("direct")(seeds[0], **options)["/a"].status == 407


@pytest.mark.parametrize(
    ("login", "sent"), [("я:密%40", "я:密@".encode()), ("me:%E9", b"me:\xe9"), ("me", b"me:")]
)
def test_a_proxys_password_is_any_bytes(serve, crawl, login, sent):
    proxy = serve({...: "relayed"})
    crawl("http://127.0.0.2/", proxy=proxy.url.replace("//", f"//{login}@"), warc=True)
    assert set(proxy.sent("Proxy-Authorization").values()) == {f"Basic {base64.b64encode(sent).decode()}"}
    assert b"Proxy-" not in gzip.decompress(crawl.folder.feature_files()[0].read_bytes())


def test_the_proxy_variables(serve, crawl, proxy, monkeypatch):
    through, direct = serve({"/a": ""}), serve({"/b": ""})
    monkeypatch.setenv("http_proxy", proxy)
    monkeypatch.setenv("no_proxy", direct.host)
    crawl(f"{through.url}/a", f"{direct.url}/b")
    assert (bool(through.sent("Via")["/a"]), direct.sent("Via")["/b"]) == (True, None)


@pytest.fixture
def names_are_local(monkeypatch):
    """The system's resolver answers 127.0.0.1 for every name."""
    real = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, port, **more: real("127.0.0.1", port))


def test_no_route_leads_to_a_private_address(serve, crawl, names_are_local):
    inner = serve({...: "inside"})
    hrefs = [
        f"http://{it}:{inner.port}/"
        for it in ("2130706433", "rebound.test", "[::ffff:127.0.0.1]", "a.localhost")
    ]
    site = serve({
        "/robots.txt": plain(f"Sitemap: {inner.url}/map.xml"),
        "/": to(*hrefs, "/away") + f"<img src={inner.url}/i>",
        "/away": moved(f"{inner.url}/r"),
    })  # fmt: skip
    crawl(site.url, check_external=True, assets=True, sitemaps=True)
    assert (inner.visits, crawl.stats["skipped"]) == ([], {"private": 7})
    crawl(private="allow")
    assert crawl.stats["skipped"] == {}


def test_a_seeds_file_is_trusted_only_with_loopback_names(serve, crawls, tmp_path, names_are_local):
    site = serve({...: "leaf"})
    named = f"http://named.test:{site.port}/named"
    (tmp_path / "seeds").write_text(f"{named}\n{site.url}/literal\n")
    assert set(crawls("file")(seeds="seeds")) == {"/literal"}
    assert set(crawls("typed")(named)) == {"/named"}
    assert crawls("denied")(site.url, private="deny") == {}


def test_secrets_go_to_the_seeds_site_alone(serve, crawl, tmp_path):
    other_port = serve({...: ""}, "127.0.0.1")
    site = serve(
        {"/": Answer(to("/a", other_port.url), headers={"Set-Cookie": "new=2"}), "/a": ""}, "127.0.0.1"
    )
    (tmp_path / "jar").write_text(
        "#HttpOnly_127.0.0.1\tFALSE\t/\tFALSE\t0\tlogin\tses/ame=\r\nold.test\tTRUE\t/\tFALSE\t1\tx\t\n"
    )
    seed = site.url.replace("//", "//me:ses%40me@")
    crawl(seed, header={"X-Key": "sesame"}, cookies="jar", scope="any", private="allow")
    assert site.sent("Cookie")["/a"] == "login=ses/ame=; new=2"
    assert site.sent("Authorization")["/a"] == "Basic " + base64.b64encode(b"me:ses@me").decode()
    assert [other_port.sent(name)["/"] for name in ("X-Key", "Authorization", "Cookie")] == [None] * 3
    assert not any(
        b"ses" + end in path.read_bytes() for path in crawl.state.iterdir() for end in (b"ame", b"%40")
    )
    with pytest.raises(UsageError, match="secrets"):
        crawl()


def test_secrets_never_step_down_to_http(serve, crawl, authority):
    secure = serve({}, tls=authority)
    twin = serve({...: ""}, "127.0.0.2", port=secure.port)
    secure.pages["/"] = to(f"http://www.site.test:{twin.port}/plain")
    names = ["site.test:127.0.0.1", "www.site.test:127.0.0.2"]
    crawl(
        f"https://me:pw@site.test:{secure.port}", header="X-Key: 1", ca_file="ca.pem", resolve=names, delay=0
    )
    assert secure.sent("X-Key")["/"] == "1"
    assert (twin.sent("X-Key")["/plain"], twin.sent("Authorization")["/plain"]) == (None, None)


def test_a_login_header_must_be_aimed_when_seeds_span_sites(serve, crawl):
    one, two = serve({"/1": ""}), serve({"/2": ""})
    seeds = f"{one.url}/1", f"{two.url}/2"
    with pytest.raises(UsageError, match="--secrets-for"):
        crawl(*seeds, header="Cookie: a=b")
    assert not crawl.state.exists()
    crawl(*seeds, header="Cookie: a=b", secrets_for=two.host)
    assert (one.sent("Cookie")["/1"], two.sent("Cookie")["/2"]) == (None, "a=b")


def test_a_cookie_cannot_be_set_for_a_public_suffix(serve, crawl):
    site = serve({...: ""})
    cookies = {"Set-Cookie": "wide=1; Domain=co.uk", "set-cookie": "narrow=1; Domain=a.co.uk"}
    site.pages["/"] = Answer(to(f"//b.co.uk:{site.port}/b", f"//x.a.co.uk:{site.port}/x"), headers=cookies)
    names = [f"{it}.co.uk:127.0.0.1" for it in ("a", "b", "x.a")]
    crawl(f"http://a.co.uk:{site.port}", resolve=names, scope="any")
    assert site.sent("Cookie")["/b"] is None
    assert "narrow=1" in site.sent("Cookie")["/x"]


def test_a_user_agent_header_is_the_user_agent(serve, crawl):
    site = serve({"/robots.txt": plain("User-agent: mine\nDisallow: /x"), "/": to("/x", "/y"), ...: ""})
    crawl(site.url, header="user-agent: mine/1", max_pages=1)
    assert set(crawl()) == {"/", "/y"}
    assert set(site.sent("User-Agent").values()) == {"mine/1"}


def test_a_renewed_cookie_takes_the_place_of_the_typed_one(serve, crawl):
    site = serve({"/": Answer(to("/a"), headers={"Set-Cookie": "s=new"}), "/a": ""})
    crawl(site.url, header="Cookie: s=old; t=1")
    assert site.sent("Cookie")["/a"] == "t=1; s=new"


def test_secrets_that_reach_no_seed_are_named(serve, crawl, tmp_path, caplog):
    (tmp_path / "jar").write_text("other.test\tFALSE\t/\tFALSE\t0\ta\tb\n")
    crawl(serve({"/": ""}).url, cookies="jar", secrets_for="other.test")
    assert "--secrets-for names none" in caplog.text
    assert "--cookies jar holds no cookie for" in caplog.text


def fetch(fetcher, url, ticket=0, kind=Kind.SEED):
    lease = Lease(ticket, Request(url, kind), trusted=True)
    return lease, asyncio.create_task(fetcher.fetch(lease, lambda: None))


MALFORMED = {
    "length-twice": b"Content-Length: 5\r\ncontent-length: 05\r\n\r\nhello, and more",
    "length-list": b"Content-Length: 5, 5\r\n\r\nhello, and more",
    "length-too-small": b"Content-Length: 5\r\n\r\nhello, and more",
    "length-in-words": b"Content-Length: five\r\n\r\nhello",
    "length-negative": b"Content-Length: -1\r\n\r\nhello",
    "length-empty": b"Content-Length:\r\n\r\nhello",
    "length-and-chunks": b"Content-Length: 2\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nhello\r\n0\r\n\r\n",
    "chunked-twice": b"Transfer-Encoding: chunked\r\n" * 2 + b"\r\n5\r\nhello\r\n0\r\n\r\n",
    "identity": b"Transfer-Encoding: identity\r\nContent-Length: 5\r\n\r\nhello, and more",
    "space-before-colon": b"Content-Length : 5\r\n\r\nhello, and more",
    "space-in-name": b"Cache Control: no-cache\r\n\r\nhello",
    "no-colon": b"nonsense\r\n more of it\r\n\r\nhello",
    "no-name": b": value\r\n\r\nhello",
    "odd-name": b"\xe9\x01(: value\r\n\r\nhello",
    "second-status-line": b"HTTP/1.1 404 Not Found\r\n\r\nhello",
    "fold": b"Content-Length:\r\n\t5\r\n\r\nhello, and more",
    "nul": b"X: a\0b\r\n\r\nhello",
    "controls": b"X: \x01\x0b\x1c\x7f\x85\r\n\r\nhello",
    "bare-cr": b"X: a\rb\r\r\n\r\nhello",
    "bare-lf": b"X: a\nY:\n\nhello",
    "singletons": b"ETag: a\r\nETag: b\r\nServer: a\r\nServer: b\r\nContent-Type: text/html\r\n\r\nhello",
    "upgrade": b"Connection: Upgrade\r\nUpgrade: h2\r\n\r\nhello",
}


def test_a_malformed_header_costs_no_page_and_no_second_request(serve, crawl):
    pages = {f"/{name}": Raw([HEAD + rest]) for name, rest in MALFORMED.items()}
    whole = b"HTTP/1.1 100 Continue\r\n\r\n" + HEAD + MALFORMED["fold"]
    pages["/in-pieces"] = Raw([it for byte in whole[:-10] for it in (bytes([byte]), 0.001)])
    pages["/status-line"] = Raw([b"\r\nhttp/1.1  200\r\nContent-Type: text/html\r\n\r\nhello"])
    site = serve(pages)
    got = crawl(*(site.url + path for path in pages), retries=0, warc=True, content="text")
    assert {path: (it.status, it.error, it.truncated, it.bytes) for path, it in got.items()} == dict.fromkeys(
        pages, (200, None, False, 5)
    )
    assert site.paths == dict.fromkeys(pages, 1)
    with crawl.folder.feature_files()[0].open("rb") as file:
        archived = [
            (record.http_headers["Content-Type"], record.content_stream().read())
            for record in ArchiveIterator(file, check_digests="raise")
            if record.rec_type == "response" and record.http_headers.get_statuscode() == "200"
        ]
    assert archived == [("text/html", b"hello")] * len(pages)


CHUNKED = HEAD + b"Transfer-Encoding: chunked\r\n\r\n5\r\nhello\r\n"
SIZED = HEAD + b"Content-Length: 5\r\n\r\nhello"
STRAY = HEAD + b"Content-Length: 5\r\n\r\nstray"
EXCESSES = {
    "late-response": [SIZED, 0.02, STRAY],
    "late-after-chunks": [CHUNKED + b"0\r\n\r\n", 0.02, STRAY],
    "response-with-last-chunk": [CHUNKED + b"0\r\n\r\n" + STRAY],
    "text-with-last-chunk": [CHUNKED + b"0\r\n\r\n<!-- cached -->"],
    "text-with-late-chunk": [CHUNKED, 0.02, b"0\r\n\r\n<!-- cached -->"],
    "text-with-late-body": [SIZED[:-2], 0.02, b"lo, and more"],
}


@pytest.mark.parametrize("name", EXCESSES)
async def test_what_follows_a_response_belongs_to_no_request(serve, name):
    site = serve({"/": Raw([*EXCESSES[name], 1]), ...: "next"})
    async with HttpFetcher(Settings()) as fetcher:
        got = [await fetch(fetcher, f"{site.url}/")[1]]
        await asyncio.sleep(0.15)
        got += [await fetch(fetcher, f"{site.url}/{n}")[1] for n in range(2)]
    assert [(it.body, it.error, it.truncated) for it in got] == [
        (body, None, False) for body in (b"hello", b"next", b"next")
    ]
    assert len({visit.port for visit in site.visits}) == 3


async def test_a_large_body_is_whole_though_text_follows_it(serve):
    site = serve({"/": Raw([HEAD + b"Content-Length: 3000000\r\n\r\n" + bytes(3_000_009)])})
    async with HttpFetcher(Settings()) as fetcher:
        got = await fetch(fetcher, f"{site.url}/")[1]
    assert (got.size, got.error, got.truncated) == (3_000_000, None, False)


@pytest.mark.parametrize("pieces", [[SIZED], [SIZED[:-5], 0.02, b"hello"], [CHUNKED + b"0\r\n\r\n"]])
async def test_a_body_in_answer_to_head_is_passed_over(serve, pieces):
    site = serve({"/": Raw([*pieces, 1]), ...: "next"})
    site.RequestHandlerClass = type("Handler", (base := site.RequestHandlerClass,), {"do_HEAD": base.do_GET})
    async with HttpFetcher(Settings()) as fetcher:
        lease = Lease(1, Request(f"{site.url}/", Kind.PAGE, method="HEAD"), trusted=True)
        got = [await fetcher.fetch(lease, lambda: None), await fetch(fetcher, f"{site.url}/next")[1]]
    assert [(it.status, it.body, it.error) for it in got] == [(200, b"", None), (200, b"next", None)]


@pytest.mark.parametrize("pieces", [[CHUNKED + b"oops\r\n"], [CHUNKED, 0.02, b"oops\r\n"]])
async def test_a_malformed_chunk_is_named_at_once_and_keeps_what_came(serve, pieces):
    site = serve({"/": Raw([*pieces, 5])})
    async with HttpFetcher(Settings(timeout=3)) as fetcher:
        got = await fetch(fetcher, f"{site.url}/")[1]
    assert (got.status, got.body, got.error, got.truncated) == (200, b"hello", "protocol", True)


def test_an_archive_asks_for_no_zstd_and_marks_a_revisit_as_cut(serve, crawl):
    site = serve({"/": to("/a", "/b"), ...: "the same " * 200})
    crawl(site.url, warc=True, revisits=True, header=["Accept-Language: de", "X-Key: sesame"])
    assert set(site.sent("Accept-Encoding").values()) == {"gzip, deflate, br"}
    with (path := crawl.folder.feature_files()[0]).open("rb") as file:
        marks = {(it.rec_type, it.rec_headers.get("WARC-Truncated")) for it in ArchiveIterator(file)}
    assert {mark for mark in marks if mark[1]} == {("revisit", "length")}
    archived = gzip.decompress(path.read_bytes())
    assert b"Accept-Language: de" in archived and b"sesame" not in archived


async def test_each_head_on_a_kept_connection_is_repaired(serve):
    site = serve({...: Answer("hello", headers={"Bad Name": "x", "A ": "1\r\n  2", "a": "3"})})
    async with HttpFetcher(Settings()) as fetcher:
        got = [await fetch(fetcher, f"{site.url}/{n}")[1] for n in range(3)]
    assert [(it.headers["a"], it.body) for it in got] == [("1 2\n3", b"hello")] * 3
    assert len({visit.port for visit in site.visits}) == 1


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        (b"Content-Length: 5\r\nContent-Length: 6\r\n", "disagree"),
        (b"Content-Length: 5, 6\r\n", "disagree"),
        (b"X: %b\r\n" % (b"x" * 100_000) * 11, "exceed 1 MB"),
        (b"Set-Cookie: s=%b\r\n" % (b"sesame" * 30_000), "more than 131072 bytes"),
    ],
    ids=["two-lengths", "list", "huge-head", "huge-line"],
)
async def test_a_head_that_cannot_be_read(serve, rest, cause):
    site = serve({"/": Raw([HEAD + rest + b"\r\nhello!"])})
    async with HttpFetcher(Settings()) as fetcher:
        got = await fetch(fetcher, f"{site.url}/")[1]
    assert (got.status, got.error) == (None, "protocol")
    assert cause in got.detail and "sesame" not in got.detail


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("text/plain\ntext/html", "text/html"),
        ("text/plain;charset=gbk, text/html", "text/html"),
        ("text/html;charset=gbk;a=b, text/html;x=y", "text/html;x=y;charset=gbk"),
        ("text/html;charset=gbk\nx/x\ntext/html;x=y", "text/html;x=y"),
        ("text/html;charset=gbk\ntext/html; charset=utf-8", "text/html; charset=utf-8"),
        ("text/html\ncannot-parse\n*/*\n", "text/html"),
        ('text/html; x="a, text/plain"', 'text/html; x="a, text/plain"'),
    ],
)
def test_the_last_valid_content_type_wins(header, expected):
    assert headers.content_type({"content-type": header}) == expected


def sitemap(megabytes):
    return b"<urlset xmlns='x'>".ljust(int(megabytes * 2**20))


async def finished(tasks, count):
    """Those that are done, once `count` are and the others have had time to follow."""
    async with asyncio.timeout(30):
        while sum(task.done() for task in tasks) < count:
            await asyncio.sleep(0.01)
    await asyncio.sleep(0.2)
    return [task for task in tasks if task.done()]


@pytest.mark.parametrize("coding", [None, "gzip"])
async def test_large_sitemaps_wait_for_memory_and_the_wait_is_no_timeout(serve, coding):
    body = sitemap(6)
    large = Answer(gzip.compress(body) if coding else body, headers={"Content-Encoding": coding})
    site = serve({"/small": sitemap(0.5), "/page": "page", ...: large})
    async with HttpFetcher(Settings(max_bytes=1000, timeout=1.5), sitemap_budget=2**20) as fetcher:
        leases = {task: lease for lease, task in (fetch(fetcher, f"{site.url}/{n}", n) for n in range(5))}
        await finished(leases, 1)
        await asyncio.sleep(1.5)
        assert len(await finished(leases, 1)) == (2 if coding else 1)
        assert (await fetch(fetcher, f"{site.url}/small", 8)[1]).body == sitemap(0.5)
        assert (await fetch(fetcher, f"{site.url}/page", 9)[1]).body == b"page"
        while leases:
            done, _ = await asyncio.wait(leases, timeout=30, return_when=asyncio.FIRST_COMPLETED)
            got = (task := done.pop()).result()
            assert (got.error, got.truncated, got.body == body) == (None, False, True)
            fetcher.free(leases.pop(task))


async def test_a_stalled_sitemap_holds_up_no_other(serve):
    hold = threading.Event()

    def stalling():
        yield HEAD + b"\r\n" + sitemap(12)
        hold.wait(30)

    zipped = Answer(gzip.compress(sitemap(12)), headers={"Content-Encoding": "gzip"})
    site = serve({"/slow": Raw(stalling()), "/plain": sitemap(3), "/zipped": zipped})
    async with HttpFetcher(Settings(max_bytes=1000), sitemap_budget=5 * 2**20) as fetcher:
        _, slow = fetch(fetcher, f"{site.url}/slow")
        await asyncio.sleep(0.3)
        others = [fetch(fetcher, site.url + path, n)[1] for n, path in enumerate(["/plain", "/zipped"], 1)]
        assert await finished([*others, slow], 2) == others
        hold.set()
        assert [(await task).size >> 20 for task in (*others, slow)] == [3, 12, 12]


async def test_the_request_that_holds_the_most_goes_first():
    budget = Budget(10)
    budget.charge(0, 10)
    await budget.wait(0)
    budget.charge(1, 1)
    budget.charge(2, 20)
    budget.charge(3, 10)
    waits = [asyncio.create_task(budget.wait(ticket)) for ticket in (1, 2, 3)]
    assert await finished(waits, 0) == []
    budget.release(0)
    assert await finished(waits, 1) == [waits[1]]
    budget.release(2)
    await finished(waits, 3)


async def test_aiohttp_still_has_the_private_names_that_we_use():
    async with aiohttp.ClientSession() as session:
        handler = session.connector._factory()
        assert type(handler) is aiohttp.client_proto.ResponseHandler, "see Connector"
        assert "max_headers" in inspect.signature(handler.set_response_params).parameters, "see http1.py"
        stream = aiohttp.StreamReader(handler, 100)
        stream.feed_data(b"piece")
        assert list(stream._buffer) == [b"piece"], "see http1.py"
