"""The gaps, and each output that repeats them."""

import asyncio
import csv
import logging
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from sites import HANG_UP, MISSING, Answer, Raw, moved, plain, to, until, web

import crawler

FORM = "<title>Sign in</title><form><input type=password></form>"
SHELL = "<title>App</title><div id=root></div><script src=/app.js></script>"
BROKEN_OFF = Raw([b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 99\r\n\r\n<p>Half"])
SIGNED_IN = {"header": "Cookie: session=old"}


def codes(crawl):
    return {gap["code"]: gap["count"] for gap in crawl.stats["gaps"]}


def titles(response):
    yield {"title": response.get("title")}
    yield response.links()


def scrape(*seeds, **settings):
    """The items, and the exception that ended them."""
    items = []

    async def run():
        async for item in crawler.scrape(seeds, titles, retries=0, parsers=1, **settings):
            items.append(item["title"])

    try:
        asyncio.run(run())
    except crawler.IncompleteError as error:
        return items, error
    return items, None


@pytest.mark.parametrize(
    ("answer", "settings", "code"),
    [
        (Answer(status=500), {}, "failed-pages"),
        (Answer(status=429), {}, "failed-pages"),
        (HANG_UP, {}, "failed-pages"),
        (Answer(status=403), {}, "refused-pages"),
        ("x" * 2000, {"max_bytes": 1000}, "cut-bodies"),
        (SHELL, {}, "app-shells"),
        (moved("/login"), SIGNED_IN, "login-wall"),
        ("", {"max_pages": 1}, "unfinished"),
        ("", {"max_pages_per_host": 1}, "host-limit"),
        (Answer(status=404), {}, None),
        (Answer(status=410), {}, None),
        (Answer(status=403), {"accept": 403}, None),
        (Answer(status=500), {"exclude": "/a"}, None),
        (Answer(status=500), {"depth": 0}, None),
        (moved("/login"), {}, None),
        (moved("/login"), {"header": "Accept-Language: de"}, None),
    ],
)
def test_what_is_a_gap(serve, crawl, caplog, answer, settings, code):
    site = serve({"/": to("/a"), "/a": answer, "/login": FORM})
    crawl(site.url, retries=0, **settings)
    gaps = crawl.stats["gaps"]
    assert [(it["code"], it["count"], it["example"]) for it in gaps] == [(code, 1, f"{site.url}/a")] * bool(
        code
    )
    assert all(gap["hint"] in caplog.messages for gap in gaps)


def test_what_the_site_and_other_sites_leave_out_is_no_gap(serve, crawl):
    other = serve({...: Answer(status=403)})
    links = to("/private", f"{other.url}/page") + f"<img src={other.url}/a.png>"
    robots = plain("User-agent: *\nDisallow: /private")
    site = serve({"/": links, "/robots.txt": robots, "/sitemap.xml": Answer(status=403)})
    crawl(site.url, check_external=True, assets=True, sitemaps=True, private="allow")
    assert (set(other.paths), codes(crawl)) == ({"/page", "/a.png"}, {})


def test_a_link_skipped_for_its_spelling_fails_a_link_check(serve, crawl):
    site = serve({"/": to("/a/b/a/b/a/b/a/b")})
    assert "/a/b/a/b" in crawl.start(site.url, "--fail-on-broken").ends(4).err
    assert codes(crawl) == {"spelling": 1}


def test_a_login_form_in_place_of_every_page_is_a_wall_and_is_retried(serve, crawl):
    page = lambda visit: visit.path if "new" in visit.headers["Cookie"] else FORM  # noqa: E731
    site = serve({"/": to("/a", "/b", "/c"), "/a": page, "/b": page, "/c": page})
    crawl(site.url, **SIGNED_IN)
    assert codes(crawl) == {"login-wall": 3}
    crawl(retry_failed=True, header="Cookie: session=new")
    assert codes(crawl) == {}


def test_a_retry_with_a_good_login_leaves_no_item_of_the_form(serve, crawl):
    page = lambda visit: "<title>A</title>" if "new" in visit.headers["Cookie"] else moved("/login")  # noqa: E731
    site = serve({"/": "<title>Home</title>" + to("/a"), "/a": page, "/login": FORM})
    assert "led to a login" in str(scrape(site.url, state=crawl.state, **SIGNED_IN)[1])
    assert scrape(state=crawl.state, retry_failed=True, header="Cookie: session=new") == (["A"], None)
    assert crawl.rows("export", "items") == [{"title": "Home"}, {"title": "A"}]


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("/accounts/login/?next={}", {"login-wall": 3}),
        ("/welcome?back={}", {"login-wall": 3}),
        ("/files{}.zip", {}),
    ],
)
def test_a_login_that_is_out_of_scope_is_a_wall_too(serve, crawl, target, expected):
    def page(visit):
        return "Mine" if "new" in visit.headers["Cookie"] else moved(target.format(visit.path))

    site = serve({"/app/": to("a", "b", "c"), ...: page})
    crawl(f"{site.url}/app/", scope="prefix", **SIGNED_IN)
    assert codes(crawl) == expected
    retried = crawl(retry_failed=True, header="Cookie: session=new")
    assert (codes(crawl), retried["/app/a"].status) == ({}, 200 if expected else 302)


def test_a_failed_login_is_remembered_and_its_empty_crawl_replaces_no_export(serve, crawl):
    site = serve({"/": "<title>Home</title>", "/login": ""})

    async def login(session):
        await session.post(f"{site.url}/login")

    scrape(site.url, state=crawl.state, login=login)
    crawl.ask("export", "items", "-o", "items.csv")
    site.pages["/login"] = Answer(status=403)
    with pytest.raises(crawler.StateError, match="login failed"):
        scrape(state=crawl.state, login=login, refresh=True)
    with pytest.raises(crawler.StateError, match=r"items\.csv was left as it was.*login failed"):
        crawl.ask("export", "items", "-o", "items.csv")
    assert "Home" in Path("items.csv").read_text()
    site.pages["/login"] = ""
    assert (scrape(state=crawl.state, login=login, refresh=True), codes(crawl)) == ((["Home"], None), {})


@pytest.mark.parametrize("limit", [{}, {"max_pages": 2}, {"max_pages_per_host": 2}])
def test_a_retry_leaves_no_item_of_the_login_form_even_if_that_was_still_unread(serve, crawl, limit):
    site = serve({"/": to("a", "b"), "/a": moved("/login"), "/b": "<title>B</title>", "/login": FORM})
    given = {"state": crawl.state, "per_host": 1, **SIGNED_IN}
    scrape(site.url, **limit, **given)
    assert site.paths["/login"] == (not limit)
    site.pages["/a"] = "<title>A</title>"
    scrape(retry_failed=True, max_pages_per_host=None, **given)
    assert {row["title"] for row in crawl.rows("export", "items")} == {None, "A", "B"}
    assert not codes(crawl)


def test_a_seed_that_needs_a_login_is_a_gap_without_credentials_too(serve, crawl):
    crawl(serve({"/": moved("/login"), "/login": FORM}).url)
    assert codes(crawl) == {"login-wall": 1}


@pytest.mark.parametrize(
    ("answer", "is_incomplete"),
    [
        (Answer(status=503), True),
        (Answer(status=403), True),
        (HANG_UP, True),
        (MISSING, False),
        (SHELL, False),
    ],
)
def test_scrape_yields_what_it_has_and_then_raises(serve, answer, is_incomplete):
    site = serve({"/": "<title>Home</title>" + to("/a"), "/a": answer})
    items, error = scrape(site.url)
    assert (items[0], error is not None) == ("Home", is_incomplete)
    assert not error or (f"{site.url}/a" in str(error) and error.gaps[0]["example"] == f"{site.url}/a")


def test_scrape_raises_when_nothing_answers_and_not_at_a_limit(serve):
    assert "no page answered" in str(scrape(serve({...: HANG_UP}).url)[1])
    assert scrape(serve({...: web(9)}).url + "/0", max_pages=1) == (["0"], None)


def test_python_shows_a_gap_with_no_logging_set_up(serve):
    source = (
        "import asyncio, crawler, sys\nasync def main():\n async for _ in crawler.crawl(sys.argv[1]): pass"
    )
    site = serve({"/": to("/a"), "/a": Answer(status=501)})
    command = [sys.executable, "-c", f"{source}\nasyncio.run(main())", site.url]
    assert (
        f"1 page failed ({site.url}/a"
        in subprocess.run(command, capture_output=True, text=True, check=True).stderr
    )


def test_a_cut_spoils_an_archive_unless_the_user_asked_for_it(serve, crawls):
    site = serve({"/": BROKEN_OFF, "/large": "x" * 2000})
    crawls("broken").start(site.url, "--warc", "--retries", 0).ends(4)
    assert (
        "read whole"
        in crawls("asked").start(f"{site.url}/large", "--warc", "--max-bytes", 1000, "-q").ends().err
    )


def test_a_scrape_with_no_item_and_a_gap_keeps_the_old_file(serve, crawl):
    site = serve({"/": "<p>Tea"})
    flags = site.url, "--each", "p", "--extract", "name=:scope", "--retries", 0, "--restart", "-o", "out.csv"
    crawl.start(*flags).ends()
    site.pages["/"] = Answer(status=503)
    assert "out.csv was left as it was" in crawl.start(*flags).ends(4).err
    assert "Tea" in Path("out.csv").read_text()


def test_a_finished_crawl_streams_its_records_again(serve, crawl):
    site = serve({"/": to("/a"), "/a": ""})
    first, second = (crawl.start(site.url, "-o", "-").ends().out for _ in range(2))
    assert first == second and first.count("\n") == sum(site.paths.values()) == 2


def test_no_report_and_no_junit_file_outlives_its_crawl(serve, crawl):
    site = serve({"/": "<title>Home</title>"})
    flags = site.url, "--audit", "--junit", "links.xml"
    crawl.start(*flags).ends()
    assert "No broken links" in Path("links.xml").read_text()
    assert "Crawl finished" in crawl.folder.report.read_text()
    site.pages |= {"/": to("/0"), ...: web(10_000, wait=0.05), "/sitemap.xml": MISSING}

    command = crawl.start(*flags)
    until(lambda: "/0" in site.paths)
    command.destroy()
    assert "did not run to its end" in Path("links.xml").read_text() and not crawl.folder.report.exists()

    command, before = crawl.start(*flags), len(site.visits)
    until(lambda: len(site.visits) > before + 5)
    command.send_signal(signal.SIGINT)
    command.ends(130)
    assert "crawl is unfinished" in Path("links.xml").read_text()
    assert "has not seen the whole site" in crawl.folder.report.read_text()


def test_exports_repeat_the_gaps(serve, crawl, caplog):
    crawl(serve({"/": to("/a"), "/a": Answer(status=500)}).url, retries=0)
    caplog.clear()
    crawl.ask("export", "links")
    assert [record.levelno for record in caplog.records] == [logging.WARNING]
    assert "Gap: 1 page failed" in crawl.ask("stats")


def test_a_key_in_any_header_goes_to_one_site_and_is_needed_again(serve, crawl):
    own, other = serve({"/": ""}), serve({"/": ""})
    with pytest.raises(crawler.UsageError, match="which of them gets the X-Api-Key header"):
        crawl(own.url, other.url, header="X-Api-Key: secret")
    crawl(own.url, other.url, header="X-Api-Key: secret", secrets_for=own.host)
    assert (own.sent("X-Api-Key")["/"], other.sent("X-Api-Key")["/"]) == ("secret", None)
    with pytest.raises(crawler.UsageError, match="this crawl used secrets"):
        crawl(header="Accept-Language: de")


def test_assets_alone_obey_nofollow(serve, crawl):
    site = serve({"/": "<meta name=robots content=nofollow><img src=/a.png>" + to("/a"), ...: ""})
    assert set(crawl(site.url, assets=True)) == {"/", "/a.png"}


def test_only_a_link_that_no_handler_names_is_unsafe(serve, crawl):
    def handle(response):
        yield [response.follow("/tools/remove-bg"), *response.links()]

    site = serve({"/": to("/logout"), ...: ""})

    async def run():
        assert [item async for item in crawler.scrape(site.url, handle, **SIGNED_IN)] == []

    asyncio.run(run())
    assert set(site.paths) == {"/", "/tools/remove-bg"}


def test_a_signed_number_is_no_formula_in_csv(serve, crawl):
    values = ["-3.75", "+1,200.50", "-12%", "-$5", "-1e-3", "-1+cmd()", "=1", "+A1", "-"]
    crawl(serve({"/": "".join(f"<p>{it}" for it in values)}).url, each="p", extract="v=:scope")
    rows = csv.DictReader(crawl.ask("export", "items", "--format", "csv").splitlines())
    assert [row["v"] for row in rows] == [*values[:5], *(f"'{it}" for it in values[5:])]


def test_a_setting_goes_when_it_leaves_the_config_file(serve, crawl):
    site, config = serve({"/": ""}), Path("crawl.toml")
    config.write_text("audit = true\nexclude = ['/tag/']\ndepth = 3\nretries = 1")
    crawl(site.url, config=config, timeout=9, assets=True)
    crawl(depth=2)
    assert {"audit", "sitemaps", "exclude"} < crawl.stats["settings"].keys()
    config.write_text("retries = 0")
    crawl(config=config)
    assert crawl.stats["settings"] == {"parsers": 1, "timeout": 9, "assets": True, "depth": 2, "retries": 0}


def test_a_refresh_keeps_the_page_limit_and_a_resume_drops_it(serve, crawl):
    site = serve({...: web(9)})
    crawl(f"{site.url}/0", max_pages=3)
    assert [len(crawl(refresh=True)), len(crawl(refresh=True)), len(crawl())] == [3, 3, 9]
