"""What a refresh reports as added, changed and removed."""

import pytest
from sites import HANG_UP, MISSING, Answer, moved, plain, to

from crawler import UsageError
from features.refresh.refreshing import changes


def test_what_changed(serve, crawl):
    site = serve({
        "/": to("/title", "/body", "/hop", "/gone", "/back", "/orphan", "/file", "/same"),
        "/title": "<title>1</title>",
        "/body": "1", "/hop": moved("/same"), "/gone": "", "/orphan": "", "/same": "s", "/new": "",
        "/file": Answer(type="application/pdf", headers={"ETag": '"1"'}),
    })  # fmt: skip
    crawl(site.url)
    with pytest.raises(UsageError, match="--refresh"):
        crawl.ask("diff")
    site.pages |= {
        "/": to("/title", "/body", "/hop", "/gone", "/back", "/new", "/file", "/same"),
        "/title": "<title>2</title>",
        "/body": "2", "/hop": moved("/body"), "/gone": Answer(status=410), "/back": "",
        "/file": Answer(type="application/pdf", headers={"ETag": '"2"'}),
    }  # fmt: skip
    crawl(refresh=True)
    assert changes(crawl, site) == {
        "/": ("changed", "body"), "/title": ("changed", "title", "body"), "/body": ("changed", "body"),
        "/hop": ("changed", "redirect"), "/file": ("changed", "body"), "/gone": ("removed", "status"),
        "/orphan": ("removed",), "/back": ("added", "status"), "/new": ("added",),
    }  # fmt: skip
    assert "title: 1 -> 2" in crawl.ask("diff")
    assert "2 added, 5 changed, 2 removed since the previous crawl" in crawl.ask("report", "-o", "-")


@pytest.mark.parametrize(
    ("pages", "settings"),
    [({}, {"max_pages": 1}), ({}, {"depth": 0}), ({"/a": Answer(status=500)}, {}), ({"/a": HANG_UP}, {}),
     ({"/a": Answer(status=403)}, {}), ({"/": MISSING}, {}), ({"/a": moved("/login")}, {}),

     ({"/robots.txt": plain("User-agent: *\nDisallow: /a")}, {})],
)  # fmt: skip
def test_a_stopped_or_failing_crawl_never_makes_pages_look_removed(serve, crawl, pages, settings):
    site = serve({"/": to("/a"), "/a": to("/b"), "/b": ""})
    crawl(site.url)
    site.pages |= pages
    crawl(refresh=True, retries=0, **settings)
    assert "/b" not in changes(crawl, site)


def test_a_failure_hides_only_the_pages_behind_it_and_they_do_not_come_back_as_added(serve, crawl):
    steady = [f"/{n}" for n in range(6)]
    site = serve({"/": to("/hub", "/other", *steady), "/hub": to("/stays", "/goes"), ...: "a leaf"})
    crawl(site.url, retries=0)
    site.pages |= {"/": to("/hub", *steady), "/hub": Answer(status=500)}
    crawl(refresh=True)
    assert changes(crawl, site) == {
        "/": ("changed", "body"),
        "/hub": ("changed", "status"),
        "/other": ("removed",),
    }
    site.pages["/hub"] = to("/stays")
    crawl(refresh=True)
    assert changes(crawl, site) == {"/hub": ("changed", "status"), "/goes": ("removed",)}


def test_so_does_one_on_another_host(serve, crawls):
    crawls("old")(serve({"/": to("/hub", "/other"), "/hub": to("/a"), "/a": to("/b"), ...: "a leaf"}).url)
    crawls("new")((site := serve({"/": to("/hub"), "/hub": Answer(status=500)})).url, retries=0)
    rows = crawls("new").rows("diff", crawls("old").state, crawls("new").state, "--json")
    assert [row["url"] for row in rows if row["change"] == "removed"] == [f"{site.url}/other"]
