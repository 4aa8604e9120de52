import pytest
from sites import to

from crawler import UsageError
from crawler.core.urls import origin
from crawler.fetch.proxies import Proxies

PROXY = "http://127.0.0.1:3128"


@pytest.mark.parametrize(
    ("no_proxy", "direct", "proxied"),
    [
        (" * ", "http://a.test http://[::1]", ""),
        ("a.test", "http://a.test https://x.a.test:8 http://a.test.", "http://ba.test http://test"),
        (".A.test., b.test  c.test,", "http://a.test http://x.a.test http://c.test", "http://d.test"),
        ("a.test:80,b.test:8", "http://a.test http://x.b.test:8", "https://a.test http://b.test"),
        ("10.1.2.3/8", "http://10.9.9.9:8", "http://11.0.0.1 http://[::a00:1] http://10.test"),
        ("10.0.0.1,0.2,10.0.0.3:8", "http://10.0.0.1 http://10.0.0.3:8", "http://10.0.0.2 http://10.0.0.3"),
        ("fd00::/8,0:0::1", "http://[fd12::1] http://[::1]:8", "http://[fe00::1] http://0.0.0.1"),
        ("[::1],[::2]:8,[fd00::]/8", "http://[::1] http://[::2]:8 http://[fd00::5]", "http://[::2]"),
        ("10.0.0.0/99,:,[,.", "", "http://10.0.0.1 http://a.test"),
    ],
)
def test_no_proxy(no_proxy, direct, proxied, monkeypatch):
    monkeypatch.setenv("all_proxy", PROXY)
    monkeypatch.setenv("NO_PROXY", no_proxy)
    expected = dict.fromkeys(direct.split()) | dict.fromkeys(proxied.split(), PROXY)
    assert {url: Proxies(None).of(origin(f"{url}/")) for url in expected} == expected


def test_a_socks4_variable_is_refused_only_where_it_applies(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks4://me:sesame@127.0.0.1:1080")
    monkeypatch.setenv("http_proxy", PROXY)
    monkeypatch.setenv("no_proxy", "near.test")
    Proxies(None).check([origin("http://far.test/"), origin("https://near.test/")])
    Proxies(PROXY).check([origin("https://far.test/")])
    with pytest.raises(UsageError, match="ALL_PROXY") as refusal:
        Proxies(None).check([origin("https://far.test/")])
    assert "sesame" not in str(refusal.value)


def test_a_link_that_needs_socks4_fails_and_is_not_requested_directly(serve, crawl, monkeypatch, caplog):
    far = serve({...: ""})
    near = serve({"/": to(f"{far.url}/far")})
    monkeypatch.setenv("all_proxy", "socks4://127.0.0.1:1080")
    monkeypatch.setenv("no_proxy", near.host)
    got = crawl(near.url, scope="any", private="allow", retries=0)
    assert (got["/"].status, got["/far"].error, far.visits) == (200, "connect", [])
    assert "all_proxy" in got["/far"].error_detail and caplog.text.count("all_proxy") == 1
