import gzip
import subprocess

import pytest
from driving import program
from sites import Answer, Raw, to

from crawler import UsageError
from crawler.fetch.cookies.file import read_cookies
from crawler.fetch.cookies.jar import MAX_HEADER_BYTES, MAX_PER_DOMAIN, Jar, Rank

HOME = "https://www.a.test/d/p?q=/x"
PAST = "Thu, 01-Jan-1970 00:00:00 GMT"


def jar_with(*headers, rank=Rank.PUBLIC, **options):
    jar = Jar(**options)
    jar.receive(HOME, headers, rank)
    return jar


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        (['a="x y"', ' b = c=d,"e ', "c="], 'a="x y"; b=c=d,"e; c='),
        (["a=1", "b=1", "a=2"], "a=2; b=1"),
        (["k=root; Path=/", "k=deep; Path=/d/p", "k=folder"], "k=deep; k=folder; k=root"),
        (["k=host", "k=domain; Domain=www.a.test"], "k=host; k=domain"),
        (["a=1; DOMAIN=.A.Test", "b=1; Domain=", "c=1; Domain=test", "d=1; Domain=b.test"], "a=1; b=1"),
        (["a=1; Path=/d/", "b=1; Path=/d/pp", "c=1; Path=d", "d=1; Path=/D"], "a=1; c=1"),
        (["nameless", "=", "", "; Path=/"], "nameless"),
        (["a=1", "a=; Max-Age=0", "b=1", f"b=; Expires={PAST}", "c=1; Max-Age=-1"], ""),
        ([f"a=1; Max-Age=9; Expires={PAST}", "b=1; Max-Age=0; Max-Age=x", "c=1; Expires=soon"], "a=1; c=1"),
        (["a=1; Max-Age=" + "9" * 500, "b=1; Expires=Fri, 31 Dec 9999 23:59:59 GMT"], "a=1; b=1"),
        (["a=1; Expires=Sunday, 06-Nov-94 08:49:37 GMT", "b=1; expires=Sun Nov  6 08:49:37 1994"], ""),
        (["a=\x01", "b=" + "x" * 4096, "c=\xa0\x85"], "c=\xa0\x85"),
        (["__Host-a=1; Secure; Path=/", "__Host-b=1; Secure", "__Secure-c=1"], "__Host-a=1"),
    ],
)
def test_what_goes_back(headers, expected):
    assert jar_with(*headers).header(HOME, False) == expected


@pytest.mark.parametrize(
    ("source", "header", "reached", "missed"),
    [
        ("https://a.test", "k=v", "http://a.test:8", "https://x.a.test"),
        ("https://x.a.test", "k=v; Domain=a.test", "https://y.z.a.test", "https://ba.test"),
        ("https://a.test", "k=v; Secure", "https://a.test", "http://a.test"),
        ("http://a.test", "k=v; Secure", "", "https://a.test"),
        ("http://localhost", "k=v; Secure", "http://localhost", ""),
        ("http://127.0.0.2", "k=v; Secure", "http://127.0.0.2", ""),
        ("http://[::1]", "k=v; Secure", "http://[::1]", ""),
        ("http://a.localhost", "k=v; Secure", "http://a.localhost", ""),
        ("https://github.io", "k=v; Domain=github.io", "https://github.io", "https://a.github.io"),
        ("https://a.github.io", "k=v; Domain=github.io", "", "https://a.github.io https://github.io"),
        ("http://127.0.0.1", "k=v; Domain=127.0.0.1", "http://127.0.0.1", ""),
        ("http://127.0.0.1", "k=v; Domain=0.0.1", "", "http://127.0.0.1"),
    ],
)
def test_where_it_goes(source, header, reached, missed):
    jar = Jar()
    jar.receive(f"{source}/", [header], Rank.PUBLIC)
    expected = dict.fromkeys(reached.split(), "k=v") | dict.fromkeys(missed.split(), "")
    assert {url: jar.header(f"{url}/", False) for url in expected} == expected


def test_the_site_renews_and_deletes_a_login_cookie_and_a_stranger_cannot():
    jar, stranger = jar_with("s=old; Domain=a.test; Path=/", rank=Rank.LOGIN), "https://users.a.test/"
    jar.receive(stranger, ["s=; Domain=a.test; Max-Age=0", "s=theirs; Domain=a.test"], Rank.PUBLIC)
    assert (jar.header(HOME, True), jar.header(stranger, False)) == ("s=old", "s=theirs")
    jar.receive(HOME, ["s=new; Domain=a.test; Path=/"], Rank.SECRET)
    assert (jar.header(HOME, True), jar.header(stranger, False)) == ("s=new", "s=theirs")
    jar.receive(HOME, ["s=; Domain=a.test; Path=/; Max-Age=0"], Rank.SECRET)
    assert jar.header(HOME, True) == ""


def test_a_script_cannot_touch_an_http_only_cookie():
    jar = jar_with("a=1; HttpOnly", "b=1; HttpOnly", "c=1")
    jar.receive(HOME, ["a=2", "b=; Max-Age=0", "c=2", "d=2; HttpOnly"], Rank.SECRET, by_script=True)
    assert jar.header(HOME, True) == "a=1; b=1; c=2"


def test_a_feed_mirrors_the_public_cookies_within_their_bounds():
    jar, copy = jar_with("early=1", max_bytes=50_000), Jar()
    source, target = jar.feed(), copy.feed()
    jar.receive(HOME, ["s=sesame"], Rank.SECRET)
    others = [f"https://h{n}.test/" for n in range(100)]
    for url in others:
        jar.receive(url, ["k=1", "gone=1", "gone=; Max-Age=0"], Rank.PUBLIC)
        jar.header(HOME, True)
        target.apply(source.take())
    held = [copy.header(url, True) for url in others]
    assert held == [jar.header(url, True) for url in others] and set(held) == {"", "k=1"}
    jar.receive(HOME, ["early=1"], Rank.PUBLIC)
    assert (copy.header(HOME, True), source.take(), target.take()) == ("early=1", [], [])


def test_a_public_cookie_does_not_displace_a_typed_one():
    assert jar_with("s=theirs", "t=1").header(HOME, True, ["s=mine"]) == "s=mine; t=1"


def test_a_flood_is_bounded_and_spares_the_login():
    jar = jar_with("login=1", rank=Rank.LOGIN, max_bytes=500_000)
    renewed = "login=" + "r" * 4000
    jar.receive(HOME, ["login=; Max-Age=0", renewed, *(f"c{n}=1" for n in range(500))], Rank.SECRET)
    assert len(jar.header(HOME, True).split("; ")) == MAX_PER_DOMAIN + 1
    jar.receive(HOME, [f"big{n}={'x' * 1000}" for n in range(100)], Rank.SECRET)
    before = jar.header(HOME, True)
    assert renewed in before and MAX_HEADER_BYTES - 1010 < len(before) <= MAX_HEADER_BYTES
    others = [f"https://h{n}.test/" for n in range(300)]
    for rank, expected in ((Rank.PUBLIC, before), (Rank.SECRET, renewed)):
        for url in others:
            jar.receive(url, ["k=" + "x" * 4000], rank)
        assert jar.header(HOME, True) == expected
        assert 100 < sum(bool(jar.header(url, True)) for url in others) <= 125


def test_the_least_used_cookie_is_evicted():
    jar = jar_with("session=1; Path=/")
    for n in range(2 * MAX_PER_DOMAIN):
        jar.receive(HOME, [f"seen=1; Path=/{n}"], Rank.PUBLIC)
        assert jar.header(HOME, False) == "session=1"


@pytest.mark.parametrize(
    ("line", "url", "expected"),
    [
        (b"#HttpOnly_.A.test\tTRUE\t/\tTRUE\t0\tk\tv", "https://x.a.test/", "k=v"),
        (b"\xef\xbb\xbfa.test:8080\tFALSE\t/\tFALSE\t9999999999.5\tk\tv\r", "http://a.test:8080/", "k=v"),
        (b"::1\tFALSE\t/\tFALSE\t0\tk\tv", "http://[::1]/", "k=v"),
        (b"fd00:0::1:80\tFALSE\t/\tFALSE\t0\tk\tv", "http://[fd00::1:80]/", "k=v"),
        (b"[::1]:80\tFALSE\t/\tFALSE\t\tk\tv", "http://[::1]/", "k=v"),
        (b"a.test\tFALSE\t/\tFALSE\t0\tk\t", "http://a.test/", "k="),
        (b"a.test\tFALSE\t/\tFALSE\t0\tk", "http://a.test/", "k="),
        (b"a.test\tFALSE\t/\tFALSE\t0\t\tv", "http://a.test/", "v"),
        (b"a.test\tFALSE\t\tFALSE\t-1\tmy name\t\xe9 \x85", "http://a.test/", "my name=\xe9 \x85"),
        (b"  a.test  FALSE /  FALSE 0  k  v w ", "http://a.test/", "k=v w"),
        ("bücher.test\tFALSE\t/\tFALSE\t0\tk\tv".encode(), "http://xn--bcher-kva.test/", "k=v"),
    ],
)
def test_a_line_of_a_cookie_file(line, url, expected, tmp_path):
    (tmp_path / "jar").write_bytes(line + b"\n\n# A comment\nunknown\tFALSE\t/\tFALSE\t1\told\tx\n")
    jar = Jar(read_cookies("jar")[0])
    assert (jar.header(url, True), jar.header(url, False)) == (expected, "")


@pytest.mark.parametrize("line", ["s=sesame", "a.test\tFALSE\t/\tFALSE\t0\ts\tsesame\0"])
def test_a_bad_line_is_named_and_not_repeated(line, tmp_path):
    (tmp_path / "jar").write_text(f"\n{line}\n")
    with pytest.raises(UsageError, match=r"^jar:2: ") as refusal:
        read_cookies("jar")
    assert "sesame" not in str(refusal.value)


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_we_send_what_curl_sends(serve, crawls, address):
    cookies = ['q="a b"', "empty=", "latin=\xe9\xff", "utf=\xc3\xa0", "h=1; HttpOnly", "a b=1; Max-Age=99"]
    head = "".join(f"Set-Cookie: {it}\r\n" for it in [*cookies, "k=1; Path=/", "k=2; Path=/echo"])
    site = serve({"/": Raw([f"HTTP/1.1 200 OK\r\n{head}\r\n{to('/echo')}".encode("latin-1")])}, address)
    curl = [program("curl"), "-sg", "-c", "jar", f"{site.url}/", f"{site.url}/echo"]
    subprocess.run(curl, check=True, capture_output=True)
    crawls("file")(f"{site.url}/echo", cookies="jar")
    crawls("site")(site.url)
    sent = [sorted(visit.headers["Cookie"].split("; ")) for visit in site.visits if visit.path == "/echo"]
    assert len(sent[0]) == 8 and sent == [sent[0]] * 3


def test_a_typed_cookie_is_sent_as_utf8(serve, crawl):
    site = serve({"/": ""})
    crawl(site.url, header=["Cookie: k=à", "X-Name: é"])
    assert [site.sent(name)["/"].encode("latin-1").decode() for name in ("Cookie", "X-Name")] == ["k=à", "é"]


@pytest.mark.parametrize(
    ("password", "options"),
    [
        ("", {"cookies": "jar"}),
        ("", {"header": "Cookie: s=1"}),
        ("", {"header": "Authorization: Bearer 1"}),
        ("me:pw@", {}),
        ("me:pw@", {"secrets_for": "elsewhere.test"}),
    ],
)
def test_a_cookie_that_secrets_earned_is_secret(serve, crawl, tmp_path, password, options):
    (tmp_path / "jar").write_text("app.a.test\tFALSE\t/\tFALSE\t0\ts\t1\n")
    other = serve({...: ""}, "127.0.0.2")
    earned = {"Set-Cookie": "s=sesame; Domain=a.test", "Set-Cookie ": "t=\r\n sesame; Domain=a.test"}
    site = serve({"/": Answer(to("/a", f"//users.a.test:{other.port}/x"), headers=earned)}, "127.0.0.1")
    names = ["app.a.test:127.0.0.1", "users.a.test:127.0.0.2"]
    seed = f"http://{password}app.a.test:{site.port}"
    crawl(seed, resolve=names, scope="any", warc=True, delay=0, **options)
    assert site.sent("Cookie")["/a"].endswith("s=sesame; t=sesame")
    assert other.sent("Cookie") == {"/robots.txt": None, "/x": None}
    assert b"sesame" not in gzip.decompress(crawl.folder.feature_files()[0].read_bytes())
