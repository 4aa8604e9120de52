import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawler.app.settings import build_settings
from crawler.core import addresses, urls
from crawler.core.model import Kind, SkipReason
from crawler.frontier import scope, spelling
from crawler.parse import sessions

BASE = "https://example.org/a/b?c"


@pytest.mark.parametrize(
    ("href", "encoding", "expected"),
    [
        ("../x/./y#z", "utf-8", "https://example.org/x/y"),
        ("?d", "utf-8", "https://example.org/a/b?d"),
        (" \n/a\tb c ", "utf-8", "https://example.org/ab%20c"),
        ("\\x\\y", "utf-8", "https://example.org/x/y"),
        ("//BÜCHER.example:443", "utf-8", "https://xn--bcher-kva.example/"),
        ("http://me:secret@0x7f.1:80/a@b", "utf-8", "http://127.0.0.1/a@b"),
        ("/é?é", "utf-8", "https://example.org/%C3%A9?%C3%A9"),
        ("/é?é", "cp1252", "https://example.org/%C3%A9?%E9"),
        ("/?布", "cp1252", "https://example.org/?%26%2324067%3B"),
        ("/?é", "utf-16-le", "https://example.org/?%C3%A9"),
        ("mailto:a@example.org", "utf-8", None),
        ("JavaScript:go()", "utf-8", None),
    ],
)
def test_resolving(href, encoding, expected):
    assert urls.resolve(BASE, href, encoding) == expected


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("/%7euser/%2f", "/~user/%2F", True),
        ("/a?utm_source=x&b=1&GCLID=2", "/a?b=1", True),
        ("/a?fbclid=1", "/a", True),
        ("/a;jsessionid=9F?b", "/a?b", True),
        ("/a?PHPSESSID=1", "/a", True),
        ("/a?sid=" + "a1" * 16, "/a", False),
        ("/a?sid=7", "/a", False),
        ("/a?utmost=1", "/a", False),
        ("/A", "/a", False),
        ("/a/", "/a", False),
        ("/a?b&c", "/a?c&b", False),
        ("/a%2Fb", "/a/b", False),
        ("/a//b", "/a/b", False),
    ],
)
def test_which_spellings_share_a_key(one, other, same):
    assert (urls.fingerprint(f"http://h{one}") == urls.fingerprint(f"http://h{other}")) == same


@pytest.mark.parametrize(
    ("page", "links", "is_session"),
    [
        ("/", "/a?S /b?S", True),
        ("/", "/i.php?p=1&S /i.php?p=2&S / //other/x", True),
        ("/", "/a?S /b?S /c?S /d?S /e /f /g", True),
        ("/a?S", "/?p=1&S /b?S", True),
        ("/", "/story?S", False),
        ("/", "/story?S /story?T", False),
        ("/", "/story?S /talk?S /older", False),
        ("/story?S", "/print?S /talk?S", False),
        ("/story?S", "/print?S /talk?S /mail?S /edit?S /news /about", False),
    ],
)
def test_an_ambiguous_name_is_a_session_id_only_on_evidence(page, links, is_session):
    def spelled(href):
        return urls.resolve(
            "http://h/", href.replace("S", "sid=" + "a1" * 16).replace("T", "sid=" + "b2" * 16)
        )

    assert bool(sessions.session_among(spelled(page), list(map(spelled, links.split())))) == is_session


pieces = st.sampled_from([*"/?&=;%.a~é #", "%41", "%2e", "%3", "4", "%25", "utm_a", ";jsessionid=1", ".."])


@given(st.lists(pieces, max_size=12).map("".join))
def test_the_key_is_idempotent(path):
    key = urls.key(urls.resolve("http://h/", f"http://h/{path}"))
    assert urls.key(key) == key


@given(
    st.lists(
        st.tuples(st.sampled_from("abXY09-_~"), st.sampled_from(["{c}", "%{n:x}", "%{n:X}"])), max_size=9
    )
)
def test_equivalent_spellings_share_the_key(letters):
    bare = "".join(c for c, _ in letters)
    spelled = "".join(form.format(c=c, n=ord(c)) for c, form in letters)
    url = urls.resolve(BASE, f"HTTP://Example.ORG:80/x/../{spelled}?utm_id=1&q={spelled}#top")
    assert urls.key(url) == f"http://example.org/{bare}?q={bare}"


def test_fingerprints_are_part_of_the_format():
    assert urls.fingerprint("https://example.org/") == 4950731495729397326


@pytest.mark.parametrize(
    ("url", "host", "site"),
    [
        ("http://www.a.org:81/x:y", "www.a.org", "a.org:81"),
        ("https://a.org./", "a.org", "a.org"),
        ("http://[::1]/", "[::1]", "[::1]"),
        ("http://[::1]:8/", "[::1]", "[::1]:8"),
        ("http://a/", "a", "a"),
    ],
)
def test_origins(url, host, site):
    assert urls.origin(url)[1:] == (host, site)


@pytest.mark.parametrize(
    ("target", "is_trap"),
    [
        ("/a/a/a", False),
        ("/a/b/a/c/a/d/a", True),
        ("/2020/1/1/1/x", False),
        ("/x/////y", True),
        ("/?q=1&q=2&q=3", False),
        ("/?q=1&r&q=2&q=3&q", True),
        ("/?p=1&amp;p=1&amp;amp;p=1&amp;amp;amp;p=1", True),
        ("/" + "x" * 8000, True),
    ],
)
def test_traps(target, is_trap):
    assert bool(spelling.trap(f"http://h{target}")) == is_trap


@pytest.mark.parametrize(
    "target",
    ["/logout", "/users/sign_out", "/LogOff.aspx", "/wp-login.php?action=logout", "/p/7/delete/",
     "/delete.php?id=1",
     "/?do=remove&id=2", "/admin/delete-user/3", "/%6cogout"],
)  # fmt: skip
def test_harmful_links(target):
    assert spelling.harm(f"http://h{target}")


@pytest.mark.parametrize(
    "target", ["/deleted", "/blogout", "/how-to-delete-a-file", "/catalog/outdoor", "/login"]
)
def test_harmless_links(target):
    assert not spelling.harm(f"http://logout.example{target}")


@pytest.mark.parametrize(
    "address",
    ["127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.169.254", "100.64.0.1", "0.0.0.0",
     "224.0.0.1",
     "192.0.0.192", "198.18.0.1", "255.255.255.255", "::1", "::", "fe80::1%eth0", "fd00:ec2::254", "fec0::1",
     "ff02::1",
     "::ffff:127.0.0.1", "::7f00:1", "64:ff9b::a00:1", "2002:a00:1::", "2001:db8::1", "not an address"],
)  # fmt: skip
def test_addresses_that_are_not_public(address):
    assert not addresses.is_public(address)


@pytest.mark.parametrize(
    "address", ["93.184.216.34", "2606:4700::1", "::ffff:93.184.216.34", "64:ff9b::5db8:d822"]
)
def test_public_addresses(address):
    assert addresses.is_public(address)


def verdict(seed, url, kind=Kind.PAGE, depth=1, **settings):
    chosen = build_settings(settings)
    rules = scope.Scope(chosen, scope.root(chosen.scope, seed).__eq__, urls.origin(seed).site.__eq__)
    result = rules.check(url, kind, depth)
    return result.reason if isinstance(result, SkipReason) else result.name


@pytest.mark.parametrize(
    ("kind", "seed", "inside", "outside"),
    [
        ("host", "https://a.org/x/", "http://www.a.org/y", "https://b.a.org/"),
        ("host", "http://www.a.org:81/", "https://a.org:81/", "http://a.org/"),
        ("domain", "https://x.a.co.uk/", "http://y.a.co.uk:8/", "https://b.co.uk/"),
        ("domain", "https://me.github.io/", "https://me.github.io/a", "https://you.github.io/"),
        ("domain", "http://127.0.0.1/", "http://127.0.0.1:9/", "http://127.1.0.1/"),
        ("prefix", "https://a.org/docs/", "https://a.org/docs", "https://a.org/docs2/"),
        ("prefix", "https://a.org/docs", "https://a.org/docs/a/b?c", "https://a.org/?x=/docs/"),
        ("prefix", "https://a.org/d/index.html", "https://www.a.org/d/e", "https://a.org/e"),
        ("prefix", "https://a.org/3.11", "https://a.org/3.11/x", "https://a.org/3.12/x"),
    ],
)
def test_scopes(kind, seed, inside, outside):
    assert (verdict(seed, inside, scope=kind), verdict(seed, outside, scope=kind)) == ("PAGE", "scope")


@pytest.mark.parametrize(
    ("url", "given", "expected"),
    [
        ("http://h/x", {"kind": Kind.SEED, "exclude": ("x",)}, "SEED"),
        ("http://h/x", {"exclude": ("x",), "include": ("x",)}, "excluded"),
        ("http://h/x", {"include": ("y",)}, "excluded"),
        ("http://h/x", {"include": ("y",), "depth": 0}, "PAGE"),
        ("http://h/a/a/a/a", {"include": ("/a",)}, "PAGE"),
        ("http://h/logout", {"cookies": "jar"}, "unsafe"),
        ("http://h/plugins.php?action=activate&_wpnonce=1f", {"cookies": "jar"}, "unsafe"),
        ("http://h/plugins.php?action=activate&_wpnonce=1f", {}, "PAGE"),
        ("http://h/wp-admin/post.php?post=1&action=edit", {"cookies": "jar"}, "unsafe"),
        ("http://h/wp-admin/?welcome=0", {"cookies": "jar"}, "unsafe"),
        ("http://h/wp-admin/?welcome=0", {"cookies": "jar", "include": ("admin",)}, "PAGE"),
        (
            "http://h/wp-admin/a.png?_wpnonce=1f",
            {"cookies": "jar", "kind": Kind.ASSET, "assets": True},
            "ASSET",
        ),
        ("http://h/index.php?title=Special:UserLogout", {"cookies": "jar"}, "unsafe"),
        ("http://h/index.php?title=A&action=rollback&token=1f", {"cookies": "jar"}, "unsafe"),
        ("http://h/index.php?title=Rollback&action=history", {"cookies": "jar"}, "PAGE"),
        ("http://h/index.php?action=watchlist", {"cookies": "jar"}, "PAGE"),
        ("http://h/doku.php?id=a&do=edit", {"cookies": "jar"}, "unsafe"),
        ("http://h/doku.php?id=a&do=index&sectok=", {"cookies": "jar"}, "PAGE"),
        ("http://h/orders?action=edit&do=editions", {"cookies": "jar"}, "PAGE"),
        ("http://h/logout", {"header": ("Accept-Language: de",)}, "PAGE"),
        ("http://h/logout", {"header": ("X-Key: 1",), "include": ("logout",)}, "PAGE"),
        ("http://h/x", {"kind": Kind.NOFOLLOW}, "nofollow"),
        ("http://h/x", {"kind": Kind.NOFOLLOW, "ignore_robots": True}, "PAGE"),
        ("http://o/x", {"kind": Kind.NOFOLLOW, "check_external": True}, "CHECK"),
        ("http://h/x", {"kind": Kind.ASSET, "assets": True, "include": ("y",)}, "ASSET"),
        ("http://o/x", {"kind": Kind.ASSET, "assets": True}, "scope"),
        ("http://o/x", {"kind": Kind.ASSET, "assets": True, "warc": True}, "ASSET"),
    ],
)
def test_rules(url, given, expected):
    assert verdict("http://h/", url, **given) == expected
