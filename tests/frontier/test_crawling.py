"""What gets crawled, and how politely."""

import gzip
import time

import pytest
from sites import HANG_UP, MISSING, Answer, first, moved, plain, to, web

from crawler import UsageError
from crawler.core import robots


def test_every_page_is_fetched_once_and_described(serve, crawl):
    site = serve({...: web(500)})
    page = crawl(f"{site.url}/0", capacity=40, per_host=8)["/4"]
    assert site.paths == {f"/{n}": 1 for n in range(500)}
    assert (page.status, page.title, page.depth, page.parent) == (200, "4", 2, f"{site.url}/1")
    assert site.sent("User-Agent")["/4"].startswith("bloom-crawler/")
    stats = crawl.stats
    assert (stats["state"], stats["pages"], stats["by_content_type"]) == ("finished", 500, {"text/html": 500})
    assert (stats["filter"]["urls"], stats["filter"]["layers"]) == (500, 5)


@pytest.mark.parametrize("batch", [20, 10**6])
def test_false_positives_are_recovered(serve, crawl, batch):
    site = serve({...: web(900)})
    crawl(f"{site.url}/0", error_rate=0.5, capacity=20, per_host=8, tuning={"doubts": batch})
    assert site.paths == {f"/{n}": 1 for n in range(900)}
    seen = crawl.stats["filter"]
    assert 0.5 < seen["false_positives"] / seen["expected_false_positives"] < 2


def test_without_verification_the_loss_is_estimated(serve, crawl):
    site = serve({"/": to(*range(600))})
    lost = 601 - len(crawl(site.url, error_rate=0.5, capacity=20, verify=False, per_host=8))
    assert lost > 0
    assert 0.3 < crawl.stats["filter"]["estimated_lost"] / lost < 3


def test_a_url_refused_on_one_route_is_admitted_by_another(serve, crawl):
    site = serve(
        {"/": "<a href=/x rel=nofollow></a>" + to("/a"), "/a": to("/x"), "/x": "<a href=/a rel=nofollow>"}
    )
    assert set(crawl(site.url)) == {"/", "/a", "/x"}
    assert crawl.skips == {}


def test_depth_is_the_shortest_path_through_slow_pages_and_redirects(serve, crawl):
    site = serve({
        "/": to("/a", "/slow", "/hop"), "/a": to("/b", "/y"), "/b": to("/x"),
        "/slow": Answer(to("/x"), wait=0.3),
        "/hop": Answer(status=302, headers={"Location": "/y"}, wait=0.7), "/y": to("/z"), "/x": to("/deep"),
        "/z": "",
    })  # fmt: skip
    got = crawl(site.url, depth=2, per_host=4)
    assert [got[path].depth for path in ("/x", "/y", "/z")] == [2, 1, 2]
    assert crawl.skips == {f"{site.url}/deep": "depth"}


def test_page_limits_are_exact_and_leave_out_redirects_retries_and_assets(serve, crawl):
    def page(visit):
        return moved(visit.path + "/") if not visit.path.endswith("/") else f"<img src={visit.path}i.png>"

    pages = {f"/{n}/": first(Answer(status=500), page) for n in range(0, 30, 3)}
    site = serve({"/": to(*range(30)), **pages, **{f"/{n}/i.png": plain("") for n in range(30)}, ...: page})
    for limit in 12, 20:
        got = crawl(site.url, max_pages=limit, per_host=16, assets=True)
        assert (
            sum(path.endswith("/") for path in got) == sum(path.endswith("/") for path in site.paths) == limit
        )
        assert sum(path.endswith(".png") for path in got) == limit - 1


def test_the_limit_for_each_host(serve, crawl):
    sites = [serve({"/": moved("/0"), ...: web(30)}) for _ in range(2)]
    crawl(*(site.url for site in sites), max_pages_per_host=5, per_host=8)
    assert [len(site.paths) for site in sites] == [6, 6]
    assert set(crawl.skips.values()) == {"limit"}
    crawl(max_pages_per_host="none")
    assert [site.paths.total() for site in sites] == [31, 31]


def test_the_time_limit_is_for_one_run(serve, crawl):
    site = serve({...: web(40, wait=0.05)})
    assert len(crawl(f"{site.url}/0", max_time=0.4)) < 40
    assert len(crawl()) == site.paths.total() == 40


def test_redirects_back_into_their_own_chain(serve, crawl):
    site = serve({
        "/": to("/gated", "/t?utm_source=x", "/ping", "/n0", "/odd", "/nowhere"),
        "/gated": lambda visit: "in" if visit.headers["Cookie"] else moved("/gate"),
        "/gate": moved("/gated", **{"Set-Cookie": "ok=1"}),
        "/t?utm_source=x": moved("/t"), "/t": "clean", "/ping": moved("/pong"), "/pong": moved("/ping"),
        "/odd": moved("mailto:a@b"), "/nowhere": Answer(status=302),
        ...: lambda visit: moved(f"/n{int(visit.path[2:]) + 1}"),
    })  # fmt: skip
    got = crawl(site.url)
    assert (got["/gated"].status, got["/t"].status, "/t?utm_source=x" in got) == (200, 200, False)
    assert {path for path, page in got.items() if page.error == "redirect_loop"} == {"/ping", "/n20"}
    assert (got["/nowhere"].redirect, crawl.skips) == (None, {"mailto:a@b": "invalid"})


def test_a_seed_that_moves_out_of_scope_is_named(serve, crawl, caplog):
    crawl(serve({"/": moved("http://elsewhere.invalid/")}).url)
    assert "redirects to http://elsewhere.invalid/" in caplog.text


def test_the_delay_covers_robots_redirects_retries_and_a_resume(serve, crawl):
    site = serve({
        "/robots.txt": moved("/rules"), "/rules": plain("User-agent: *\nCrawl-delay: 0.3"),
        "/": moved("/a"), "/a": first(Answer(status=500), to("/b")), "/b": "",
    })  # fmt: skip
    crawl(site.url, delay=0.1, per_host=4, max_pages=1)
    crawl()
    assert site.paths == {"/rules": 2, "/": 1, "/a": 2, "/b": 1}
    assert site.gaps[0] > 0.07
    assert min(site.gaps[1:]) > 0.25


def test_requests_at_once_by_host_and_by_address(serve, crawls):
    site = serve({...: web(12, wait=0.1)})
    crawls("host")(f"{site.url}/0", per_host=3)
    assert site.most_at_once == 3
    names = [f"h{n}.test" for n in range(12)]
    site.pages["/robots.txt"] = Answer(status=404, wait=0.1)
    seeds = [f"http://{name}:{site.port}/0" for name in names]
    crawls("address")(*seeds, resolve=[f"{name}:{site.host}" for name in names], per_host=1, depth=0)
    assert site.most_at_once == 4


def test_more_hosts_than_fit_in_memory(serve, crawl):
    sites = [serve({...: ""}) for _ in range(9)]
    for n, site in enumerate(sites):
        site.pages["/"] = to("/a", f"{sites[n - 1].url}/b", f"{sites[n - 4].url}/c")
    crawl(*(site.url for site in sites), delay=0.05, tuning={"active_hosts": 2, "idle_hosts": 1})
    assert [dict(site.paths) for site in sites] == [dict.fromkeys(["/", "/a", "/b", "/c"], 1)] * 9
    assert min(gap for site in sites for gap in site.gaps) > 0.02


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (Answer("User-agent: *\nDisallow: /", 403), {"/", "/x"}),
        (moved("/robots.txt"), {"/", "/x"}),
        (plain("User-agent: *\nDisallow: /x\n" + "#" * robots.MAX_BYTES + "\nDisallow: /"), {"/"}),
        (first(Answer(status=503), HANG_UP, plain("User-agent: bloom-crawler\nDisallow: /x")), {"/"}),
    ],
    ids=["forbidden", "loop", "huge", "flaky"],
)
def test_getting_robots_txt(serve, crawl, answer, expected):
    site = serve({"/robots.txt": answer, "/": to("/x"), "/x": ""})
    assert set(crawl(site.url)) == set(site.paths) == expected


def test_robots_txt_expires_and_frees_what_it_forbade(serve, crawl):
    site = serve({
        "/robots.txt": first(plain("User-agent: *\nDisallow: /x"), MISSING),
        "/": to("/x", "/a"), "/a": Answer(to("/b"), wait=0.8), ...: "",
    })  # fmt: skip
    assert set(crawl(site.url, tuning={"robots_lifetime": 0.5})) == {"/", "/a", "/b", "/x"}


def test_a_host_that_wants_too_long_a_wait_is_set_aside(serve, crawl):
    slow = serve({"/robots.txt": plain("User-agent: *\nCrawl-delay: 3600"), ...: ""})
    busy = serve({...: Answer(status=429, headers={"Retry-After": 900})})
    for _ in range(2):
        crawl(slow.url, busy.url)
        assert (slow.paths, len(busy.visits)) == ({}, 2)
        assert [host["queued"] for host in crawl.stats["set_aside"]] == [1, 1]


def test_overload_slows_a_host_and_retry_after_pauses_it(serve, crawl):
    refusal = Answer(status=503, headers={"Retry-After": 1})
    site = serve({"/": to("/a", "/b", "/c"), ...: first(refusal, "")})
    crawl(site.url, per_host=1)
    assert site.gaps[2] > 0.95
    assert site.gaps[3] > 0.15
    assert crawl.stats["by_status"] == {"200": 4}


def test_a_dead_host_keeps_its_whole_queue_for_three_runs(serve, crawl):
    site = serve({"/": to(*range(40)), ...: HANG_UP})
    for _ in range(2):
        crawl(site.url, retries=1)
        assert (crawl.stats["queued"], crawl.stats["by_error"]) == (40, {})
    crawl()
    assert (crawl.stats["state"], crawl.stats["by_error"]) == ("finished", {"connect": 40})
    site.pages[...] = ""
    crawl(retry_failed=True)
    assert crawl.stats["by_status"] == {"200": 41}


def test_a_dead_section_does_not_condemn_its_host(serve, crawl):
    site = serve(
        {
            "/": to(*(f"/dead{n}" for n in range(35)), *range(9)),
            **{f"/{n}": "" for n in range(9)},
            ...: HANG_UP,
        }
    )
    crawl(site.url, retries=0)
    assert (crawl.stats["state"], crawl.stats["by_error"]) == ("finished", {"connect": 35})


def test_a_host_that_was_set_aside_comes_back_while_other_work_goes_on(serve, crawl):
    back_at = time.monotonic() + 1.2
    flaky = serve({"/": to(*range(30)), ...: lambda visit: "" if visit.at > back_at else HANG_UP})
    steady = serve({...: web(30, wait=0.2)})
    crawl(flaky.url, f"{steady.url}/0", retries=0, tuning={"first_probe": 0.1})
    assert crawl.stats["by_status"] == {"200": 61}


def test_repeated_401s_set_a_signed_in_host_aside(serve, crawl):
    site = serve(
        {
            "/": to(*range(50)),
            ...: lambda visit: "" if visit.headers["X-Key"] == "new" else Answer(status=401),
        }
    )
    crawl(site.url, header="X-Key: expired")
    assert (site.paths.total() < 20, crawl.stats["queued"]) == (True, 50)
    crawl(header="X-Key: new")
    assert crawl.stats["by_status"] == {"200": 51}


def sites_with_an_outage(serve, seconds):
    began = []

    def page(visit):
        if sum(len(site.paths) for site in sites) > 30 and not began:
            began.append(visit.at)
        return (
            HANG_UP
            if began and visit.at < began[0] + seconds
            else MISSING
            if "." in visit.path
            else web(30, 0.02)
        )

    sites = [serve({"/robots.txt": page, ...: page}) for _ in range(4)]
    return [f"{site.url}/0" for site in sites]


def test_a_local_outage_burns_nothing(serve, crawl, caplog):
    crawl(*sites_with_an_outage(serve, 1.5), retries=0, tuning={"first_outage_probe": 0.1})
    assert (crawl.stats["by_status"], crawl.stats["by_error"]) == ({"200": 120}, {})
    assert "network" in caplog.text


def test_a_long_outage_stops_the_crawl_with_its_queue_intact(serve, crawl):
    crawl(*sites_with_an_outage(serve, 100), retries=0, tuning={"max_outage": 0.5})
    assert (crawl.stats["state"], crawl.stats["by_error"]) == ("stopped", {})


def test_three_bad_pages_are_not_an_outage(serve, crawl):
    sites = [serve({"/": to("/bad"), "/bad": lambda visit: time.sleep(0.2) or HANG_UP}) for _ in range(3)]
    crawl(*(site.url for site in sites), retries=0)
    assert (crawl.stats["state"], crawl.stats["by_error"]) == ("finished", {"connect": 3})


def test_a_dead_port_does_not_hold_up_its_host(serve, crawl):
    dead = serve({}, "127.0.0.1")
    dead.stop()
    site = serve({"/": to(*(f"{dead.url}/d{n}" for n in range(20)), "/last"), "/last": ""}, "127.0.0.1")
    assert crawl(site.url, scope="domain", private="allow")["/last"].status == 200
    assert crawl.stats["by_error"] == {"connect": 20}


def test_sitemaps(serve, crawl):
    site = serve({"/": "", ...: ""})
    site.pages |= {
        "/sitemap.xml": Answer("<sitemapindex><sitemap><loc>/m.gz</loc></sitemap></sitemapindex>"),
        "/m.gz": Answer(gzip.compress(f"{site.url}/a\n{site.url}/b\nhttp://o.invalid/".encode()), type="x/y"),
    }
    assert set(crawl(site.url, depth=1)) == {"/"}
    got = crawl(sitemaps=True, max_pages=3)
    assert (got["/a"].depth, got["/b"].parent) == (1, f"{site.url}/m.gz")
    assert crawl.skips == {"http://o.invalid/": "scope"}


@pytest.mark.parametrize(
    "content_type", ["application/rss+xml", "text/html", "application/octet-stream", None]
)
def test_a_seed_that_is_a_feed_is_always_read(serve, crawl, content_type):
    feed = "<?xml version='1.0'?>\n<!-- c --><rss><channel><item><link>/post</link></item></channel></rss>"
    site = serve({"/feed": Answer(feed, type=content_type), "/post": ""})
    assert set(crawl(f"{site.url}/feed", max_pages=1)) == {"/feed", "/post"}


def test_a_costly_page_is_an_error_and_the_crawl_goes_on(serve, crawl):
    site = serve(
        {
            "/": to("/costly", "/a", "/b"),
            "/costly": "".join(f"<p><b id={n}>x</p>" for n in range(9000)),
            ...: "x",
        }
    )
    got = crawl(site.url)
    assert {path: page.error for path, page in got.items()} == {
        "/": None,
        "/costly": "too_complex",
        "/a": None,
        "/b": None,
    }


def test_changed_settings_judge_skipped_and_queued_urls_again(serve, crawl):
    other = serve({"/o": to("/behind"), ...: ""})
    site = serve(
        {
            "/robots.txt": plain("User-agent: *\nDisallow: /r"),
            "/": to("/a", "/b", "/r", f"{other.url}/o"),
            ...: "",
        }
    )
    crawl(site.url, exclude="/a", max_pages=1, private="allow")
    assert set(crawl(exclude="/b", check_external=True)) == {"/", "/a", "/o"}
    assert crawl.skips == {f"{site.url}/b": "excluded", f"{site.url}/r": "robots"}
    assert set(crawl(exclude="", ignore_robots=True, scope="any")) == {"/", "/a", "/b", "/r", "/o", "/behind"}
    assert site.paths.total() == 4


def test_new_seeds(serve, crawl):
    other = serve({"/o": to("/p"), ...: ""})
    site = serve({"/": to("/a", "/no", f"{other.url}/o"), "/a": to("/b"), ...: ""})
    crawl(site.url, depth=1, max_pages=1, exclude="no")
    with pytest.raises(UsageError, match=r"--state.*--restart"):
        crawl(other.url)
    got = crawl(f"{site.url}/a", f"{site.url}/no", other.url)
    assert {path: page.depth for path, page in got.items()} == {"/": 0, "/a": 0, "/no": 0, "/b": 1, "/o": 1}


def test_restart_keeps_the_settings_the_seeds_and_one_previous_crawl(serve, crawl, crawls):
    site = serve({"/": to("/a"), "/a": to("/b")})
    crawl(site.url, depth=1)
    for _ in range(2):
        assert set(crawl(restart=True)) == {"/", "/a"}
    assert site.paths == {"/": 3, "/a": 3}
    assert set(crawls("state/previous").pages) == {"/", "/a"}
    assert not (crawl.state / "previous/previous").exists()
    assert crawl.state.stat().st_mode & 0o777 == 0o700


def test_a_page_in_place_of_the_guessed_sitemap_leads_to_no_more_of_its_kind(serve, crawl):
    site = serve({"/sitemap.xml": moved("/sitemap.xml/"), "/sitemap.xml/": to("?page=2", "/a"), ...: ""})
    assert set(crawl(site.url, sitemaps=True)) == {"/", "/a", "/sitemap.xml", "/sitemap.xml/"}
    assert "No sitemap was found" in crawl.start(site.url, "--audit").ends().err


def test_a_sitemap_that_redirects_to_a_page_does_not_hide_its_links(serve, crawl):
    site = serve(
        {"/sitemap.xml": moved("/en/"), "/": Answer(to("/en/"), wait=0.3), "/en/": to("/a"), "/a": ""}
    )
    assert crawl(site.url, sitemaps=True)["/a"].status == 200


@pytest.mark.parametrize(
    ("answer", "warning"),
    [(MISSING, "answered 404"), (plain("<urlset></urlset>"), "lists no URL"),
     (plain("<urlset><url><loc>/</loc></url><url></urlset>"), "is malformed")],
)  # fmt: skip
def test_a_sitemap_that_fails_is_named(serve, crawl, caplog, answer, warning):
    crawl(serve({"/": "", "/sitemap.xml": answer}).url, sitemaps=True)
    assert f"/sitemap.xml {warning}" in caplog.text


def test_a_cookie_gate_and_a_loop_whose_ends_are_both_linked(serve, crawl):
    site = serve({
        "/": to("/gated", "/gate", "/ping", "/pong"), "/ping": moved("/pong"), "/pong": moved("/ping"),
        "/gated": lambda visit: "in" if visit.headers["Cookie"] else moved("/gate"),
        "/gate": moved("/gated", **{"Set-Cookie": "ok=1"}),
    })  # fmt: skip
    got = crawl(site.url, per_host=1)
    assert got["/gated"].status == 200
    assert "redirect_loop" in (got["/ping"].error, got["/pong"].error)


def test_a_new_seed_brings_the_pages_behind_it_within_the_depth(serve, crawl):
    site = serve({...: lambda visit: to(f"/{int(visit.path[1:]) + 1}")})
    crawl(f"{site.url}/0", depth=2)
    got = crawl(f"{site.url}/1")
    assert {path: page.depth for path, page in got.items()} == {"/0": 0, "/1": 0, "/2": 1, "/3": 2}


def test_a_robots_txt_on_a_host_with_a_long_delay_hangs_nothing(serve, crawl):
    slow = serve({"/robots.txt": plain("User-agent: *\nCrawl-delay: 3600")})
    site = serve({"/robots.txt": Answer(status=302, headers={"Location": f"{slow.url}/rules"}, wait=0.3)})
    crawl(slow.url, site.url)
    assert {host["host"] for host in crawl.stats["set_aside"]} == {slow.host, site.host}


def test_a_url_that_always_asks_for_a_long_wait_does_not_hold_its_host_for_good(serve, crawl):
    site = serve(
        {"/": to("/busy", "/a"), "/busy": Answer(status=429, headers={"Retry-After": 0.4}), "/a": ""}
    )
    for _ in range(3):
        crawl(site.url, per_host=1, tuning={"max_wait": 0.2})
        time.sleep(0.4)
    assert crawl.stats["by_status"] == {"200": 2, "429": 1}


def test_probes_alone_keep_no_crawl_alive(serve, crawl):
    sites = [serve({"/": to(*range(12))}) for _ in range(2)]
    for site in sites:
        site.pages[...] = lambda visit, site=site: time.sleep(len(site.visits) > 13) or HANG_UP
    crawl(*(site.url for site in sites), retries=0, tuning={"first_probe": 0})
    assert len(crawl.stats["set_aside"]) == 2


def test_dead_sections_on_three_hosts_are_not_an_outage(serve, crawl):
    sites = [serve({"/": Answer(to(*range(9)), wait=0.2), ...: HANG_UP}) for _ in range(3)]
    crawl(
        *(site.url for site in sites),
        retries=0,
        delay=0.02,
        tuning={"first_outage_probe": 0.01, "max_outage": 5},
    )
    assert (crawl.stats["state"], crawl.stats["by_error"]) == ("finished", {"connect": 27})


@pytest.mark.parametrize(
    "obstacle",
    [{"/": HANG_UP}, {"/": Answer(status=401)}, {"/": Answer(status=500)},
     {"/robots.txt": plain("User-agent: *\nDisallow: /")}],
)  # fmt: skip
def test_a_crawl_that_got_nothing_tries_again(serve, crawl, obstacle):
    site = serve(obstacle)
    crawl(site.url, retries=0)
    site.pages |= {"/": "", "/robots.txt": MISSING}
    assert crawl()["/"].status == 200


def test_a_flag_that_comes_too_late_for_some_pages_is_named(serve, crawl, caplog):
    crawl(f"{serve({...: web(9)}).url}/0", max_pages=3, assets=True, bodies=False)
    assert "without" not in caplog.text
    crawl(content="text")
    assert "some pages were read without this --content:" in caplog.text
