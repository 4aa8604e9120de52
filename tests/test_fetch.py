import base64
import gzip
import socket
import ssl
import subprocess
import zlib

import brotli
import pytest
import trustme
from driving import program
from sites import HANG_UP, Answer, Raw, first, free_port, moved, plain, to, until

from crawler import UsageError
from crawler.fetch.http import resolver
from crawler.policy import codings
from crawler.policy.codings import zstd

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
        "/drip": Raw([HEAD + b"\r\n" + to("/7").encode(), 3, b"late"]),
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
    got = crawl(site.url, timeout=1.5, retries=0, max_bytes="100kB", per_host=4)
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


@pytest.fixture
def proxy(tmp_path):
    port = free_port()
    (tmp_path / "proxy.conf").write_text(
        f"Port {port}\nListen 127.0.0.1\nBind 127.0.0.9\nBasicAuth me sesame\n"
    )
    with subprocess.Popen(
        [program("tinyproxy"), "-d", "-c", "proxy.conf"], stdout=subprocess.DEVNULL
    ) as process:
        until(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0)
        yield f"http://me:sesame@127.0.0.1:{port}"
        process.kill()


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


def test_the_proxy_variables(serve, crawl, proxy, monkeypatch):
    through, direct = serve({"/a": ""}), serve({"/b": ""})
    monkeypatch.setenv("http_proxy", proxy)
    monkeypatch.setenv("no_proxy", direct.host)
    crawl(f"{through.url}/a", f"{direct.url}/b")
    assert (bool(through.sent("Via")["/a"]), direct.sent("Via")["/b"]) == (True, None)


def test_no_route_leads_to_a_private_address(serve, crawl, monkeypatch):
    inner = serve({...: "inside"})
    monkeypatch.setattr(resolver, "_look_up", lambda host: [inner.host])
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


def test_a_seeds_file_is_trusted_only_with_loopback_names(serve, crawls, tmp_path, monkeypatch):
    site = serve({...: "leaf"})
    monkeypatch.setattr(resolver, "_look_up", lambda host: [site.host])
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
    assert [other_port.sent(name)["/"] for name in ("X-Key", "Authorization", "Cookie")] == [
        None,
        None,
        "new=2",
    ]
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
