"""A refresh that is killed, that fails, or whose hosts are set aside."""

from sites import HANG_UP, Answer, to, until, web

from features.refresh.refreshing import tagged


def test_a_host_that_is_set_aside_stops_no_refresh_and_keeps_its_pause(serve, crawl):
    site, busy = serve({}), serve({...: Answer(status=429, headers={"Retry-After": 900})})
    for night in range(3):
        site.pages["/"] = f"<title>{night}</title>"
        assert crawl(site.url, f"{busy.url}/b", refresh=True)["/"].title == str(night)
    assert busy.paths == {"/b": 1}


def test_a_refresh_whose_only_host_was_set_aside_carries_on(serve, crawl):
    site = serve({"/": to(*range(30)), ...: ""})
    crawl(site.url)
    site.pages[...] = HANG_UP
    crawl(refresh=True, retries=0)
    site.pages[...] = ""
    assert (len(crawl(refresh=True)), site.paths["/"]) == (31, 2)


def test_the_previous_results_survive_a_killed_refresh_and_a_failed_one(serve, crawl, crawls):
    page = web(150, wait=0.01)
    site = serve(
        {
            ...: lambda visit: (
                tagged(page(visit).body, wait=0.01)
                if visit.headers["If-None-Match"] is None
                else Answer(status=304, wait=0.01)
            )
        }
    )
    before = crawl(f"{site.url}/0", per_host=2)
    command = crawl.start(f"{site.url}/0", "--refresh")
    until(lambda: len(site.visits) > 200)
    command.destroy()
    assert all(page.not_modified for page in crawl(f"{site.url}/0", refresh=True).values())
    assert crawls("state/previous").pages == before
    before, site.pages["/0"] = crawl.pages, Answer(status=500)
    for _ in range(2):
        assert crawl(refresh=True, retries=0) == before
    assert crawls("state/previous").pages == before
