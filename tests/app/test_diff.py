"""`diff`: what a page tells search engines, and a site beside its copy on another host."""

import pytest
from sites import Answer, moved, plain

from crawler.app.queries.diff import Comparison
from crawler.core import urls


def changes(old, new):
    with old.folder.reading() as before, new.folder.reading() as after:
        return {urls.target(it.url): it for it in Comparison(before, after).changes()}


def test_staging_matches_production_by_path(serve, crawls):
    for name, last in ("old", "/dropped"), ("new", "/fresh"):
        site = serve({"/a": "<title>A</title>", last: name})
        site.pages["/"] = f"<link rel=canonical href={site.url}/><a href=/hop></a><a href={last}></a>"
        site.pages["/hop"] = moved(f"{site.url}/a", 301)
        crawls(name)(site.url)
    found = changes(crawls("old"), crawls("new"))
    assert {path: (it.change, it.changed) for path, it in found.items()} == {
        "/": ("changed", ["body"]), "/dropped": ("removed", []), "/fresh": ("added", []),
    }  # fmt: skip


@pytest.mark.parametrize(
    ("path", "answer", "summary"),
    [
        (
            "/a",
            Answer("<h1>A</h1>", headers={"X-Robots-Tag": "googlebot: noindex"}),
            "noindex: False -> True",
        ),
        ("/a", "<h1>B</h1>", "body; h1: A -> B"),
        ("/a", "<meta name=description content=D><h1>A</h1>", "body; description: None -> D"),
        ("/a", "<link rel=canonical href=/><h1>A</h1>", "body; canonical: None -> {}/"),
        ("/robots.txt", plain("User-agent: *\nDisallow: /a"), "robots: allowed -> disallowed"),
        ("/robots.txt", plain("User-agent: Bingbot\nDisallow: /a"), "robots: allowed -> disallowed"),
    ],
)
def test_what_a_page_tells_search_engines(serve, crawls, path, answer, summary):
    site, old, new = serve({"/": "<a href=/a>A</a>", "/a": "<h1>A</h1>"}), crawls("old"), crawls("new")
    old(site.url, audit=True)
    site.pages[path] = answer
    new(site.url, audit=True)
    assert {path: it.summary for path, it in changes(old, new).items()} == {"/a": summary.format(site.url)}
    assert changes(new, old)["/a"].changed == changes(old, new)["/a"].changed


def test_a_redirect_has_not_changed_for_having_been_archived(serve, crawl):
    crawl(serve({"/": Answer("Moved", 301, headers={"Location": "/a"}), "/a": "A"}).url, warc=True)
    crawl(refresh=True, warc=False)
    assert crawl.rows("diff", "--json") == []
