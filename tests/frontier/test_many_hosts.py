"""Many hosts at once: bans by most of them, and more robots.txt rules than fit in memory."""

from sites import HANG_UP, Answer, first, plain, to, web


def test_a_ban_by_many_hosts_stalls_no_other(serve, crawl, caplog):
    healthy = serve({"/robots.txt": plain("User-agent: *\nCrawl-delay: 0.3"), ...: web(5)})
    banning = [serve({"/": Answer(to(*range(30)), wait=0.5), ...: HANG_UP}) for _ in range(10)]
    for site in banning:
        site.pages["/robots.txt"] = first(Answer(status=404), HANG_UP)
    crawl(
        f"{healthy.url}/0",
        *(site.url for site in banning),
        retries=0,
        tuning={"max_outage": 3, "first_outage_probe": 5},
    )
    assert (len(healthy.paths), len(crawl.stats["set_aside"])) == (5, 10)
    assert "network" not in caplog.text


def test_rules_that_do_not_fit_in_memory_are_still_obeyed_and_fetched_once(serve, crawl):
    sites = [
        serve({"/robots.txt": plain("User-agent: *\nDisallow: /1"), "/": to(*range(4)), ...: ""})
        for _ in range(5)
    ]
    crawl(*(site.url for site in sites), tuning={"robots_bytes": 1})
    assert [len(site.visits) for site in sites] == [5] * 5
