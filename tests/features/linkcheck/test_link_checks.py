"""The link check: what it finds, what it says that it left out, and how the work grows."""

import os
import re
import time
from xml.etree import ElementTree

from sites import MISSING, Answer, Raw, moved, to

from crawler.core import urls
from crawler.features.linkcheck import ranking
from crawler.features.linkcheck.broken import LinkCheck
from features.audit.test_audit import build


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
        assert ranking.most_linked(store, links, limit=2, sources=2) == (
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
    errors = [error.get("message") for error in ElementTree.parse("junit.xml").iter("error")]
    assert "no page answered" in errors[0].lower()


def problems(crawl):
    return {urls.target(row["url"]): row["error"] or row["status"] for row in crawl.rows("export", "broken")}


def test_a_redirects_fragment_replaces_the_links_and_is_checked_in_its_place(serve, crawl):
    other = serve({"/old": moved("/new#theirs"), "/new": "<p>"})
    site = serve({
        "/": to("/good#a", "/via#a", "/bad#here", "/bare#a", "/token#a", "/stub#a", f"{other.url}/old#a"),
        "/good": moved("/new#here"), "/via": moved("/good"), "/bad": moved("/new#gone"),
        "/bare": moved("/new#"), "/token": moved("/new#access_token=1"), "/new": "<p id=here>",
        "/stub": "<meta http-equiv=refresh content='0; url=/good'>",
    })  # fmt: skip
    for _ in range(2):  # The second time, the other site's answers are reused.
        crawl(
            site.url,
            check_anchors=True,
            check_external=True,
            private="allow",
            restart=True,
            recheck_after="1h",
        )
        rows = [(row["source"], row["url"]) for row in crawl.rows("export", "broken")]
        assert rows == [(f"{site.url}/bad", f"{site.url}/new#gone")]


def test_links_that_lost_the_base_path_are_broken(crawl, tmp_path):
    lost = "/guide/", "/guide", "/about?a=1", "../../about.html"
    fine = "/", "/?a=1", "/blog/", "/v2/guide/", "/shop.html", "https://other.test/guide/", "guide/"
    site = build(tmp_path / "site", {
        "index.html": to(*lost, *fine) + "<img src=/logo.png>",
        "guide/index.html": "", "about.html": "", "shop.html": "", "logo.png": "",
    })  # fmt: skip
    crawl(site, base_url="https://docs.test/v1/", assets=True, exclude=["test/shop"])
    expected = "/guide/", "/guide", "/about?a=1", "/about.html", "/logo.png"
    assert problems(crawl) == dict.fromkeys(expected, "outside_base_url")


def test_a_folders_robots_txt_hides_nothing_from_a_link_check(crawls, tmp_path):
    files = {
        "index.html": to("v1/"),
        "v1/index.html": to("gone"),
        "robots.txt": "User-agent: *\nDisallow: /v1/",
    }
    for is_check, expected in (True, {"/v1/gone": 404}), (False, {}):
        (crawl := crawls(str(is_check)))(build(tmp_path / "site", files), check_anchors=is_check)
        assert problems(crawl) == expected


def test_a_soft_404_fails_a_link_check(serve, crawl):
    site = serve({
        "/": "Home" + to("/a", "/gone#part", "/old") + "<img src=/lost.png>", "/a": "A page",
        "/old": moved("/gone"), ...: "<title>Oops</title>We looked everywhere" + to("/help"),
    })  # fmt: skip
    flags = "--assets", "--check-anchors", "--fail-on-broken"
    crawl.start(site.url, *flags, "--junit", "junit.xml").ends(3)
    assert problems(crawl) == dict.fromkeys(["/gone", "/old", "/lost.png"], "soft_404")
    assert ElementTree.parse("junit.xml").find("testsuite").get("failures") == "3"
    crawl(skip_rule=["soft-404"])
    assert problems(crawl) == {"/gone#part": 200}


def test_a_login_form_at_every_url_is_no_soft_404(serve, crawls):
    form = "<title>Welcome</title><input type=password>"
    for answer in form, moved("/enter"):
        site = serve(
            {
                "/": "Home" + to("/a"),
                "/enter": form,
                "/robots.txt": MISSING,
                "/sitemap.xml": MISSING,
                ...: answer,
            }
        )
        (crawl := crawls(site.host))(site.url, audit=True)
        assert problems(crawl) == {}


def test_a_seed_is_broken_if_its_redirects_fail_on_any_site(serve, crawl):
    new = serve({"/good": to("/never"), "/hop": moved("/gone"), "/shut": Answer(status=403)})
    down = serve({"/robots.txt": Answer(status=500)})
    moves = {f"/{name}": moved(f"{new.url}/{name}") for name in ("good", "hop", "shut")}
    old = serve({**moves, "/down": moved(down.url), "/": to("/link"), "/link": moved(f"{new.url}/unasked")})
    seeds = [old.url + path for path in ("/", "/down", *moves)]
    crawl.start(*seeds, "--fail-on-broken", "--retries", 0, "--private", "allow").ends(3)
    assert problems(crawl) == {"/hop": 404, "/shut": 403, "/down": "robots_unreachable"}
    assert not {"/never", "/unasked"} & new.paths.keys()


def test_with_a_script_anchors_are_checked_and_an_unfollowed_link_is_not_called_fixed(serve, crawl, tmp_path):
    site = serve({"/": "<nav><a href=/a#lost>a</a></nav><a href=/gone>gone</a>", "/a": "<h1>A</h1>"})
    (script := tmp_path / "mine.py").write_text("def handle(response):\n    yield response.links('nav a')\n")
    crawl(site.url, audit=True)
    said = crawl.start(site.url, "--restart", "--script", script).ends().err
    assert "Only the links that the script follows" in said
    assert [row["url"] for row in crawl.rows("export", "broken")] == [f"{site.url}/a#lost"]
    assert not [row for row in crawl.rows("export", "findings", "--changed") if "broken" in row["rule"]]
