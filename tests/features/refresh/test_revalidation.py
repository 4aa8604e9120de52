"""A refresh asks whether each page has changed, and a 304 gives the whole result."""

from sites import Answer, to

from features.refresh.refreshing import changes, tagged


def test_an_unchanged_site_costs_only_304s_and_gives_whole_results(serve, crawl):
    date = "Wed, 01 Jan 2025 00:00:00 GMT"
    site = serve({
        "/": tagged("<title>Home</title><h1>Hi</h1>" + to("/a#no", "/gone", "http://o.invalid/")),
        "/a": lambda visit: Answer(status=304) if visit.headers["If-Modified-Since"] == date else Answer("a",
        headers={"Last-Modified": date}),
    })  # fmt: skip

    def results():
        volatile = dict.fromkeys(["fetched_at", "elapsed_ms", "not_modified"])
        pages = {row["url"]: row | volatile for row in crawl.rows("export")}
        return pages, crawl.rows("export", "links"), crawl.rows("export", "broken")

    crawl(site.url, content="markdown", extract="h=h1", check_anchors=True)
    before = results()
    for _ in range(2):
        assert [path for path, page in crawl(refresh=True).items() if page.not_modified] == ["/", "/a"]
        assert (results(), changes(crawl, site)) == (before, {})
    page = crawl(refresh=True, content="text")["/"]
    assert page.not_modified and page.content.startswith("Hi")


def test_a_304_brings_and_lifts_x_robots_tag(serve, crawl):
    tag = {}
    site = serve(
        {
            "/": lambda visit: Answer(
                to("/a"), 304 if visit.headers["If-None-Match"] else 200, headers={"ETag": '"1"', **tag}
            ),
            "/a": "",
        }
    )
    results = []
    for value in None, "none", "none", None:
        tag["X-Robots-Tag"] = value
        pages = crawl(site.url, refresh=True)
        results.append((pages["/"].noindex, "/a" in pages, pages["/"].not_modified))
    assert results == [(False, True, False), (True, False, True), (True, False, True), (False, True, False)]
