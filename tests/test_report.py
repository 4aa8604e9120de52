import re

import pytest
from driving import program
from playwright.sync_api import sync_playwright
from sites import Answer, moved, to

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
TITLE = "</script><img src=http://127.0.0.1:1/x onerror=alert(1)>"


@pytest.fixture
def report(serve, crawl):
    site = serve({
        "/": to("/gone", "/hop", "/one", "/two", "/err", *range(12), "javascript:alert(1)", 'http://["><b>'),
        "/hop": moved("/hop2"), "/hop2": moved("/one"), "/gone": Answer(status=404),
        "/err": Answer(status=500),
        "/one": f"<title>{TITLE}</title>1", "/two": f"<title>{TITLE}</title>2", "/10": "same", "/11": "same",
        ...: lambda visit: f"<title>{visit.path}</title>" + "x" * 300 * int(visit.path[1:]),
    })  # fmt: skip
    crawl(site.url, retries=0)
    crawl.ask("report")
    return crawl.folder.report


def test_in_a_browser(report):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program("chromium"), args=QUIET).new_page()
        events = []
        for name in "request", "pageerror", "console", "dialog":
            page.on(name, lambda event: events.append(getattr(event, "url", event)))
        page.goto(report.as_uri())
        assert page.locator(".findings li").all_inner_texts() == [
            "3 broken links",
            "1 request failed or cut short",
            "1 redirect chain of more than one hop",
            "1 page with copies at other URLs",
            "3 pages without a title",
            "1 title used by several pages",
        ]
        assert page.locator("#titles td").first.inner_text() == TITLE

        largest = page.locator("#largest")
        for first_size in "2.7 kB", "4 B":
            largest.get_by_role("button", name="Size").click()
            assert largest.locator("td.n").first.inner_text() == first_size
        largest.get_by_role("searchbox").fill("/TWO")
        assert largest.locator("tbody tr:visible").count() == 1

        light = page.evaluate("getComputedStyle(document.body).backgroundColor")
        page.emulate_media(color_scheme="dark")
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.evaluate(
            "[...document.querySelectorAll('.table .scroll')].every(it => it.scrollWidth < 330)"
        )
        assert events == [report.as_uri()]


def test_a_cut_table_says_where_the_rest_is(serve, crawl):
    crawl(serve({"/": to(*(f"/{n}?{'&' * 1900}x" for n in range(60)))}).url, include=".")
    report = crawl.ask("report", "-o", "-")
    assert f"crawler export broken --state {crawl.state}</code> has all 60." in report
    assert len(section(report, "broken")) < 410_000


def section(report, name):
    return report.partition(f'id="{name}"')[2].partition("</section>")[0]


def test_the_longest_redirect_chain_comes_first(serve, crawl):
    hops = {"/a": "/a1", "/a1": "/end", "/z": "/z1", "/z1": "/z2", "/z2": "/end", "/b": "/end"}
    crawl(serve({"/": to("/a", "/b", "/z"), "/end": "", **{at: moved(it) for at, it in hops.items()}}).url)
    report = crawl.ask("report", "-o", "-")
    assert re.findall(r'data-v="(\d)"', section(report, "redirects")) == ["3", "2", "1"]
    assert "2 redirect chains of more than one hop" in report


def test_many_added_pages_do_not_hide_a_removed_one(serve, crawl):
    site = serve({"/": to("/old"), ...: ""})
    crawl(site.url, include=".")
    site.pages["/"] = to(*(f"/{n}?{'&' * 1900}x" for n in range(60)))
    crawl(site.url, include=".", restart=True)
    changes = section(crawl.ask("report", "-o", "-"), "changes")
    assert "has all 62." in changes
    assert re.findall('"Change">(\\w+)', changes)[:3] == ["removed", "changed", "added"]


def test_a_crawl_that_got_nowhere_has_a_report(crawl):
    crawl("http://nowhere.invalid/", retries=0)
    assert "No page has answered" in crawl.ask("report", "-o", "-")
