"""Where two features meet: changed settings, refreshes, retries, and requests that no page limit counts."""

import gzip
import subprocess

import pytest
from sites import HANG_UP, Answer, first, moved, plain, to, until, web


def graph(**links):
    return {
        "/" + name.replace("home", ""): to(*(f"/{it}" for it in targets.split()))
        for name, targets in links.items()
    }


def depths(pages):
    return {path: page.depth for path, page in pages.items()}


def listing(tag, *urls):
    entry = "url" if tag == "urlset" else "sitemap"
    return Answer(
        f"<{tag}>{''.join(f'<{entry}><loc>{it}</loc></{entry}>' for it in urls)}</{tag}>", type="text/xml"
    )


@pytest.mark.parametrize("links", [True, False])
def test_a_shorter_route_moves_all_that_is_behind_it(serve, crawl, links):
    site = serve(graph(home="a x", a="b", b="c", c="d", d="e", e="", x="c"))
    crawl(site.url, depth=3, exclude="/x", links=links)
    assert depths(crawl(depth=4, exclude="")) == {
        "/": 0,
        "/a": 1,
        "/x": 1,
        "/b": 2,
        "/c": 2,
        "/d": 3,
        "/e": 4,
    }
    assert site.paths["/c"] == (1 if links else 2)


def test_a_depth_that_is_given_later_finds_the_shortest_paths(serve, crawl):
    site = serve(graph(home="a x", a="b", b="c", c="d", d="", x="c"))
    crawl(site.url, exclude=["/x", "/d"])
    crawl(exclude="/d")
    assert crawl(exclude="", depth=3)["/d"].depth == 3


def test_a_nofollow_route_counts_once_it_is_allowed(serve, crawl):
    site = serve(graph(home="a", a="b", b="c", c=""))
    site.pages["/"] += "<a rel=nofollow href=/b></a>"
    assert "/c" not in crawl(site.url, depth=2)
    assert crawl(ignore_robots=True)["/c"].depth == 2


def test_an_asset_that_is_later_a_link_is_read_as_a_page(serve, crawl):
    site = serve(graph(a="b logo", b="c", c=""))
    site.pages |= {"/": "<img src=/b><img src=/logo>" + to("/a"), "/logo": Answer("", type="image/png")}
    assert set(crawl(site.url, assets=True, depth=1)) == {"/", "/a", "/b", "/logo"}
    assert crawl(depth=3)["/c"].depth == 3
    assert site.paths["/logo"] == 1


def test_a_linked_sitemap_is_read_once_sitemaps_are_wanted(serve, crawl):
    site = serve({"/": to("/sitemap.xml"), "/sitemap.xml": listing("urlset", "/orphan"), "/orphan": ""})
    assert "/orphan" not in crawl(site.url)
    assert "/orphan" in crawl(sitemaps=True)


def test_a_sitemap_that_is_another_sites_page_is_not_read(serve, crawl):
    other = serve({"/": to("/dead")})
    site = serve({"/": "", "/sitemap.xml": moved(other.url)})
    crawl(site.url, sitemaps=True, check_external=True, private="allow")
    assert set(other.paths) == {"/"}


@pytest.mark.parametrize(
    ("target", "reached"),
    [("/docs/3.2/", {"/docs/3.2/", "/docs/3.2/intro"}), ("/docs/", set()), ("/index.html", {"/index.html"})],
)
def test_a_prefix_follows_its_seed_but_never_to_a_parent(serve, crawl, target, reached):
    site = serve({"/docs/latest/": moved(target), target: to("intro", "/blog"), ...: ""})
    assert set(crawl(f"{site.url}/docs/latest/", scope="prefix")) == {"/docs/latest/", *reached}


def test_a_link_refused_before_the_prefix_moved_is_taken_up(serve, crawl):
    late = Answer(status=302, headers={"Location": "/v3/"}, wait=0.7)
    site = serve({"/blog/": to("/v3/hidden"), "/latest/": late, ...: ""})
    assert "/v3/hidden" in crawl(f"{site.url}/blog/", f"{site.url}/latest/", scope="prefix")


def test_no_command_deletes_an_archive(serve, crawl):
    site = serve({})
    steps = [(200, {}), (500, {"refresh": True}), (200, {"refresh": True}), *[(200, {"restart": True})] * 2]
    for night, (status, flags) in enumerate(steps):
        site.pages["/"] = Answer(f"night {night}", status)
        crawl(site.url, warc=True, retries=0, **flags)
    kept = b"".join(gzip.decompress(path.read_bytes()) for path in crawl.state.rglob("*.warc.gz"))
    assert [kept.count(b"night %d" % night) for night in range(5)] == [1] * 5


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


def children(visit):
    number = int(visit.path.partition("=")[2] or 1)
    return [f"{visit.path.partition('?')[0]}?n={2 * number + it}" for it in (0, 1)]


ENDLESS = {
    "indexes": ("", lambda visit: listing("sitemapindex", *children(visit)), {"sitemaps": True}),
    "feeds": ("", lambda visit: listing("urlset", *children(visit)), {"sitemaps": True, "max_pages": 50}),
    "imports": (
        "<link rel=stylesheet href=/s.css>",
        lambda visit: Answer("".join(f"@import '{it}';" for it in children(visit)), type="text/css"),
        {"warc": True, "assets": True, "max_pages": 1},
    ),
}


@pytest.mark.parametrize("name", ENDLESS)
def test_requests_that_lead_to_no_page_end(serve, crawl, caplog, name):
    home, answer, settings = ENDLESS[name]
    site = serve({"/": home, ...: answer})
    crawl(site.url, **settings, tuning={"sitemap_budget": 40})
    assert (crawl.stats["state"], set(crawl.skips.values())) == ("finished", {"trap"})
    assert 40 <= site.paths.total() < 90
    assert "have led to no new page" in caplog.text


def test_sitemaps_that_lead_to_pages_are_not_cut(serve, crawl):
    parts = {f"/m{n}": listing("urlset", f"/p{n}") for n in range(60)}
    site = serve({"/sitemap.xml": listing("sitemapindex", *parts), **parts, ...: ""})
    crawl(site.url, sitemaps=True, delay=0.01, tuning={"sitemap_budget": 25})
    assert (crawl.skips, len(site.paths)) == ({}, 122)


def test_the_images_of_an_imported_style_sheet_are_not_cut(serve, crawl):
    site = serve({
        "/": "<link rel=stylesheet href=/a.css>", "/a.css": Answer("@import 'b.css';", type="text/css"),
        "/b.css": Answer("".join(f"i {{ src: url(/i{n}) }}" for n in range(350)), type="text/css"),
        ...: Answer("", type="image/png"),
    })  # fmt: skip
    crawl(site.url, warc=True, assets=True, tuning={"sitemap_budget": 310})
    assert (crawl.skips, len(site.paths)) == ({}, 353)


def test_a_page_limit_ends_endless_sitemaps_with_new_pages(serve, crawl):
    def answer(visit):
        number = int(visit.path[2:]) if visit.path[1] in "im" else 0
        parts = [f"/m{number}", f"/i{2 * number + 1}", f"/i{2 * number + 2}"]
        return listing("urlset", f"/p{number}") if visit.path[1] == "m" else listing("sitemapindex", *parts)

    site = serve({"/": "", ...: lambda visit: "" if visit.path[1] == "p" else answer(visit)})
    assert sum(path[1:2] in ("", "p") for path in crawl(site.url, sitemaps=True, max_pages=5)) == 5


def test_rules_that_do_not_fit_in_memory_are_still_obeyed_and_fetched_once(serve, crawl):
    sites = [
        serve({"/robots.txt": plain("User-agent: *\nDisallow: /1"), "/": to(*range(4)), ...: ""})
        for _ in range(5)
    ]
    crawl(*(site.url for site in sites), tuning={"robots_bytes": 1})
    assert [len(site.visits) for site in sites] == [5] * 5


def test_a_piped_password_is_in_no_file_after_a_kill(serve, crawl, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    site = serve({...: web(50, wait=0.1)})
    command = crawl.start("--seeds", "-", stdin=subprocess.PIPE)
    with command.stdin as pipe:
        pipe.write(f"{site.url}/0".replace("//", "//me:sesame@").encode())
    until(lambda: site.paths)
    command.destroy()
    assert site.sent("Authorization")["/0"]
    assert not any(b"sesame" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_a_column_is_chosen_for_seeds_and_known_lists(serve, crawl, tmp_path):
    site = serve({"/new": to("/a", "/b"), ...: ""})
    (tmp_path / "seeds.csv").write_text(f"from,to\n{site.url}/old,{site.url}/new\n")
    (tmp_path / "had.csv").write_text(f"from,to\n{site.url}/a,{site.url}/b\n")
    assert set(crawl(seeds="seeds.csv", known="had.csv", column="to")) == {"/new", "/a"}


def test_a_page_that_each_never_saw_is_named(serve, crawl, caplog):
    site = serve({"/": "<p><b>Tea</b>" + to("/more"), "/more": first(Answer(status=500), "<p><b>Cup</b>")})
    crawl(site.url, each="p", extract="name=b", retries=0)
    assert f"1 page failed ({site.url}/more, with 500)" in caplog.text
    crawl(retry_failed=True)
    assert [row["name"] for row in crawl.rows("export", "items")] == ["Tea", "Cup"]


def test_a_reader_that_outlasts_a_restart_harms_neither_crawl(serve, crawl):
    site = serve({...: web(200, wait=0.01)})
    crawl(f"{site.url}/0", max_pages=5)
    with crawl.folder.reading() as store:
        command = crawl.start("resume", "--restart", "--max-pages", "none")
        until(lambda: len(site.paths) > 100 and crawl.stats["pages"] > 5)
        command.destroy()
        pages = crawl.stats["pages"]
        assert len(list(store.records.pages())) == 5
    assert crawl.stats["pages"] == pages
