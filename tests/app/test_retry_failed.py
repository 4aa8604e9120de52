"""--retry-failed, when it is cut short and when it fills a gap in the items."""

from sites import Answer, first, to, until


def test_a_retry_of_failures_that_is_cut_short_carries_on(serve, crawl):
    site = serve({"/": to(*range(40)), ...: Answer(status=500)})
    crawl(site.url, retries=0)
    site.pages[...] = Answer(status=500, wait=0.02)
    command = crawl.start(site.url, "--retry-failed", "--per-host", 1)
    until(lambda: site.paths.total() > 50)
    command.terminate()
    command.ends(143)
    crawl(retry_failed=True)
    assert set(site.paths.values()) == {1, 2}
    crawl(retry_failed=True)
    assert set(site.paths.values()) == {1, 3}


def test_a_page_that_each_never_saw_is_named(serve, crawl, caplog):
    site = serve({"/": "<p><b>Tea</b>" + to("/more"), "/more": first(Answer(status=500), "<p><b>Cup</b>")})
    crawl(site.url, each="p", extract="name=b", retries=0)
    assert f"1 page failed ({site.url}/more, with 500)" in caplog.text
    crawl(retry_failed=True)
    assert [row["name"] for row in crawl.rows("export", "items")] == ["Tea", "Cup"]
