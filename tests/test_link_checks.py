"""The link check: what it finds, what it says that it left out, and how the work grows."""

import os
import re
import time
from xml.etree import ElementTree

from sites import MISSING, Answer, Raw, moved, to
from test_audit import build

from crawler.audit.broken import LinkCheck
from crawler.policy import urls
from crawler.store import audit


def test_the_most_linked_url_is_listed_though_it_is_found_last(serve, crawl):
    pages = {"/": to(*(f"/gone{n}" for n in range(510)), *range(3)), ...: MISSING}
    site = serve(pages | {f"/{n}": f"{n}{to('/popular')}" for n in range(3)})
    said = crawl.start(site.url, "--fail-on-broken", "--quiet").ends(3).err
    listed = re.findall(r"(\S+)  \(404\)", said)
    assert (listed[0], len(listed)) == (f"{site.url}/popular", 500)
    assert "and 11 more broken URLs" in said
    assert "Found 513 broken links" in said

    report = crawl.ask("report", "-o", "-")
    assert re.search(r'class="url"[^>]*>([^<]+)', report)[1] == "/popular"
    assert "511 URLs, in 513 places" in report


def test_links_are_ranked_across_batches(serve, crawl):
    crawl(serve({"/": ""}).url)
    links = (("spread" if n % 15_000 == 14_999 else f"url{n}", "404", f"page{n}") for n in range(45_000))
    with crawl.folder.reading() as store:
        assert audit.most_linked(store, links, limit=2, sources=2) == (
            [("spread", "404", 3, ["page14999", "page29999"]), ("url0", "404", 1, ["page0"])],
            44_998,
            45_000,
        )


def test_missing_anchors_come_in_crawl_order_with_where_they_ended(serve, crawl):
    site = serve({
        "/": to("/a#here", "/old#caf%C3%A9", "/old#z", "/a#b", "/gone#x"), "/old": moved("/a"),
        "/a": "<p id=here><p id=café>" + to("/a#b"), "/gone": MISSING,
    })  # fmt: skip
    crawl(site.url, check_anchors=True)
    rows = [(it["source"], it["url"], it["final_url"]) for it in crawl.rows("export", "broken")]
    expected = [("/", "/gone", "/gone"), ("/", "/old#z", "/a"), ("/", "/a#b", "/a"), ("/a", "/a#b", "/a")]
    assert rows == [tuple(site.url + path for path in row) for row in expected]


def test_each_pages_anchors_are_read_once(serve, crawl):
    count = 600
    everything = to(*(f"/{n}#a" for n in range(count)))
    hubs = {f"/{n}": f"<p id=a>{n}{everything}" for n in range(3)}
    crawl(serve({**hubs, "/599": "<p>none", ...: "<p id=a>"}).url + "/0", check_anchors=True)
    statements = []
    with crawl.folder.reading() as store:
        store.db.set_trace_callback(statements.append)
        assert [link.url.rpartition("/")[2] for link in LinkCheck(store).broken()] == ["599#a"] * 3
    assert sum(it.startswith("SELECT status, anchors") for it in statements) == count


def broken(crawl):
    return sorted(it["url"].removeprefix("http://localhost") for it in crawl.rows("export", "broken"))


def test_a_folder_is_checked_whole(crawl, tmp_path):
    index = (
        "<link rel=canonical href=/no-canonical><link rel=next href=https://live.test/2>"
        "<style>@namespace url(/ns); p { background: url(/no-image) }</style>"
        "<link rel=alternate type=application/rss+xml href=/no-feed><body background=/no-paper>"
        "<link rel=License href=/no-license><link rel=alternate type=application/pdf href=/no-pdf>"
        "<link rel=preconnect href=/host><link rel=pingback href=/rpc>"
        + to(
            "a/index.html", "file:///a", "C:/a", "htps://a.test/", "ssh://a.test/", "mailto:a@a.test", "tel:1"
        )
    )
    site = build(tmp_path / "site", {
        "index.html": index, "a/index.html": to("/once"), "é #/b.html": to("/unlinked"),
        "drafts/c.html": to("/c"),
    })  # fmt: skip
    crawl(site, assets=True, check_external=True, exclude=["/drafts/", "a.test/$"])
    assert broken(crawl) == [
        "/no-canonical",
        "/no-feed",
        "/no-image",
        "/no-license",
        "/no-paper",
        "/no-pdf",
        "/once",
        "/unlinked",
        "C:/a",
        "file:///a",
        "htps://a.test/",
    ]
    assert "https://live.test/2" not in {*crawl.skips, *(it.url for it in crawl.records)}


def test_an_email_address_that_cloudflare_hides_is_no_broken_link(crawl, tmp_path):
    crawl(build(tmp_path / "site", {"index.html": to("/cdn-cgi/l/email-protection#5a3b", "/gone")}))
    assert broken(crawl) == ["/gone"]


def test_a_plain_crawl_keeps_its_links_and_columns(crawl, tmp_path):
    index = "<link rel=license href=/no-license>" + to("/gone", "file:///a")
    crawl(build(tmp_path / "site", {"index.html": index, "b.html": to("/unlinked")}))
    (row,) = crawl.rows("export", "broken")
    assert list(row) == ["source", "url", "status", "error", "kind", "final_url"]


def test_a_folders_broken_links_are_placed_and_their_text_stays_text(crawl, tmp_path):
    html = (
        "<!-- <a href=gone> -->\n<p id=a><a href=#a>good</a>\n<a\nhref='#b'>bad</a>\n"
        "<a href=gone>100% &lt;/failure>\x1b</a>\n"
        "<img srcset='index.html 1x, big.png 2x'><a href=/outside>out</a>"
    )
    build(tmp_path / "a,b", {"index.html": html})
    flags = "--base-url", "https://docs.test/v1/", "--assets", "--check-anchors", "--junit", "out/junit.xml"
    done = crawl.start(
        "./a,b",
        *flags,
        "--fail-on-broken",
        env=os.environ | {"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": "."},
    ).ends(3)
    assert done.out.splitlines() == [
        "::error file=a%2Cb/index.html,line=5,title=Broken link::"
        "https://docs.test/v1/gone (404), linked as: 100%25 </failure>\\x1b",
        "::error file=a%2Cb/index.html,line=6,title=Broken link::https://docs.test/v1/big.png (404)",
        "::error file=a%2Cb/index.html,line=4,title=Broken link::"
        "https://docs.test/v1/#b (no such anchor), linked as: bad",
    ]
    assert "https://docs.test/outside is outside --base-url" in done.err
    suite = ElementTree.parse("out/junit.xml").find("testsuite")
    assert [suite.get(it) for it in ("tests", "failures", "errors", "skipped")] == ["4", "3", "0", "1"]
    assert [case.get("line") for case in suite] == ["5", "6", "4", None]


def test_anchors_behind_stubs_and_on_other_sites(serve, crawl):
    cut = Raw([b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 99\r\n\r\n<p>"])
    other = serve({
        "/plain": "<p id=user-content-a>" + to("/never"), "/app": "<script></script>",
        "/old": moved("/plain"),
        "/cut": cut, "/busy": Answer(status=503), "/odd": Answer(status=406),
    })  # fmt: skip
    theirs = (other.url + it for it in ("/plain#a", "/old#b", "/app#c", "/cut#d", "/busy", "/odd"))
    site = serve({
        "/": to("/stub#here", "/stub#gone", "/newer#tab=2", "/account#mail", *theirs),
        "/new": moved("/newer"), "/newer": "<p id=here>", "/account": moved("/login"), "/login": "<form>",
        "/stub": "<meta http-equiv=refresh content='0; url=/new'>",
    })  # fmt: skip
    flags = "--check-external", "--check-anchors", "--private", "allow", "--retries", 0, "--accept", 406
    said = crawl.start(site.url, *flags, "--fail-on-broken").ends(3).err
    assert sorted(map(urls.target, broken(crawl))) == ["/old#b", "/stub#gone"]
    assert "1 link could not be verified" in said
    assert "4 anchors could not be verified" in said
    assert "/never" not in other.paths


def test_good_answers_are_reused_until_they_are_old(serve, crawl):
    other = serve({"/good": "<p id=a>", "/moved": moved("/good"), "/lost": moved("/bad")})
    site = serve({"/": to(*(other.url + it for it in ("/moved#a", "/moved#b", "/lost")))})
    settings = {"check_external": True, "check_anchors": True, "private": "allow", "restart": True}
    first = crawl(site.url, **settings, recheck_after="1h")
    again = crawl(site.url, restart=True)
    assert other.paths == {"/good": 1, "/moved": 1, "/lost": 2, "/bad": 2}
    assert (again["/good"].fetched_at, again["/moved"].redirect) == (
        first["/good"].fetched_at,
        f"{other.url}/good",
    )
    assert sorted(map(urls.target, broken(crawl))) == ["/lost", "/moved#b"]
    time.sleep(0.02)
    crawl(site.url, restart=True, recheck_after=0.01)
    assert other.paths["/good"] == 2


def test_a_pass_says_what_it_left_out_and_junit_fails_without_an_answer(serve, crawl):
    site = serve({"/": to("/a", "http://other.test/"), "/a": ""})
    said = crawl.start(site.url, "--fail-on-broken").ends().err
    assert all(
        it in said for it in ("among the 2 URLs checked", "1 URL out of scope", "--assets", "--check-anchors")
    )
    site.stop()
    crawl.start(site.url, "--fail-on-broken", "--retries", 0, "--junit", "junit.xml").ends(1)
    assert ElementTree.parse("junit.xml").find("testsuite").get("errors") == "1"
