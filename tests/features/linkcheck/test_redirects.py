"""Maps of redirects, and a folder's _redirects file."""

from contextlib import ExitStack
from xml.etree import ElementTree

import pytest
from sites import moved, plain

from crawler.app.inputs import tables
from crawler.core import urls
from crawler.core.errors import UsageError
from crawler.features.linkcheck.static_host import StaticHost

from ..audit.test_audit import build, unchecked


def problems(crawl):
    return {urls.target(row["url"]): row["problem"] for row in crawl.rows("export", "redirects")}


def test_each_row_of_a_map_has_its_problem(serve, crawl, tmp_path):
    site = serve({
        "/new": "<a href=/unasked>x</a>", "/other": "",
        "/robots.txt": plain("User-agent: *\nDisallow: /closed"),
        "/good": moved("/new", 308), "/temporary": moved("/new", 302), "/wrong-target": moved("/other", 301),
        "/chain": moved("/good", 301), "/loop": moved("/loop", 301), "/broken": moved("/gone", 301),
    })  # fmt: skip
    wrong = ["temporary", "wrong-target", "chain", "loop", "no-redirect"]
    rows = [f"/{name} /new" for name in ["good", "closed", *wrong]] + ["/broken /gone", "/other /other"]
    (tmp_path / "map.txt").write_text("\n".join(rows))
    flags = site.url, "--expect-redirects", "map.txt", "--junit", "junit.xml"
    assert "2 of 9 redirects as expected" in crawl.start(*flags).ends(3).err
    expected = {f"/{name}": name for name in [*wrong, "broken"]}
    assert problems(crawl) == expected | {"/good": None, "/other": None, "/closed": "unchecked"}
    assert len(ElementTree.parse("junit.xml").findall(".//failure")) == 6 and "/unasked" not in crawl.pages
    crawl(replay=True)
    assert problems(crawl)["/wrong-target"] == "wrong-target"

    (tmp_path / "map.txt").write_text("\n".join(rows[:2]))
    crawl.start(*flags).ends(4)
    crawl.start(*flags, "--ignore-robots").ends(3)


def test_a_redirect_must_lead_to_the_expected_place(serve, crawl, tmp_path):
    targets = {"/right": "/new#caf%C3%A9", "/wrong": "/new#other", "/none": "/new", "/carried": "/new"}
    site = serve({"/new": "", **{path: moved(target, 301) for path, target in targets.items()}})
    rows = [f"{old},/new#café" for old in ("/right", "/wrong", "/none", "/carried#café")]
    (tmp_path / "map.csv").write_text("\n".join(rows), "utf-8")
    assert "/new#other (200); expected" in crawl.start(site.url, "--expect-redirects", "map.csv").ends(3).err
    assert problems(crawl) == dict.fromkeys(targets) | dict.fromkeys(["/wrong", "/none"], "wrong-target")


def test_loops_have_rows(serve, crawl):
    loops = {"/a": moved("/b", 301), "/b": moved("/a", 302), "/self": moved("/self")}
    crawl(serve({"/": "<a href=/a>a</a><a href=/self>s</a>", **loops}).url)
    assert problems(crawl) == dict.fromkeys(loops, "loop")


def read(tmp_path, text):
    (tmp_path / "map.csv").write_text(text)
    with ExitStack() as cleanup:
        return [tuple(row.values()) for row in tables.redirects("map.csv", None, cleanup) if len(row) == 2]


@pytest.mark.parametrize(
    "text",
    [
        "http://a.test/é,http://b.test/",
        "Moves, 2026\n\nNo.;New URL;Old URL;Note\n1;http://b.test/#top;http://a.test/é;Soon\n;;;\nTotal: 1",
        'Source\tTarget\n"http://a.test/%C3%A9"\t http://b.test \n',
        "Redirect 301 http://a.test/é http://b.test/",
        '{"url": "http://a.test/é", "hops": 1, "expected": "http://b.test/"}',
    ],
)
def test_a_map_reads_the_same_however_it_is_saved(tmp_path, text):
    assert read(tmp_path, text) == [("http://a.test/%C3%A9", "http://b.test/")]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("http://a.test/b,", "the new URL is missing"),
        ("http://a.test/b,TBD", "cannot use 'TBD' as the new URL"),
        ("http://a.test/b,c,http://b.test/", "more cells than the heading"),
        ("http://a.test/*,http://b.test/", "it is a pattern"),
        ("/b,/c", "give the site's URL too"),
    ],
)
def test_a_row_that_cannot_be_read_is_named_by_its_line(tmp_path, row, message):
    with pytest.raises(UsageError, match=f"map.csv:3: .*{message}"):
        read(tmp_path, f"old,new\nhttp://a.test/,/new\n{row}\n")


RULES = """
# Moved
/old            /page.html
/blog/:year/*   /news/:splat?y=:year  302
/page.html      /never
/forced.html    /page.html#top  301!
/store id=:id   /item/:id
/app/*          /page.html  200
/fr/*           /page.html  302  Language=fr
/retired        /404.html   410
https://other.test/*  /page.html
"""


@pytest.mark.parametrize(
    ("target", "status", "location"),
    [
        ("/old/?a=1", 301, "/page.html?a=1"),
        ("/blog/2020/a/b%20c", 302, "/news/a/b%20c?y=2020"),
        ("/page.html", 200, None),
        ("/forced.html", 301, "/page.html#top"),
        ("/store?id=7", 301, "/item/7"),
        ("/store", 404, None),
        ("/app", 200, None),
        ("/fr/a", 404, None),
        ("/retired", 410, None),
    ],
)
def test_a_folders_redirects_file(tmp_path, target, status, location):
    for name, text in {"_redirects": RULES, "page.html": "", "forced.html": ""}.items():
        (tmp_path / name).write_text(text)
    answer = StaticHost(str(tmp_path), "https://a.test/").answer(target)
    assert (answer.status, answer.location) == (status, location)


def test_a_folder_is_checked_through_its_redirects_and_a_catch_all_is_named(crawl, tmp_path):
    files = {"index.html": "<a href=/old#a>x</a><a href=/lost>y</a>", "new.html": "<p id=a>"}
    crawl(site := build(tmp_path / "site", files | {"_redirects": "/old /new"}), check_anchors=True)
    assert [row["url"] for row in crawl.rows("export", "broken")] == ["http://localhost/lost"]
    build(tmp_path / "site", {"_redirects": "/old /new\n/* /index.html 200\n"})
    crawl(site)
    assert "Links to missing files could not be seen" in unchecked(crawl)
