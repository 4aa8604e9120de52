"""The report, as its reader meets it in a browser."""

import csv
import shutil
import threading
from pathlib import Path
from urllib.parse import quote

import pytest
from driving import ROOT, Crawl, program
from playwright.sync_api import expect, sync_playwright
from sites import MISSING, Answer, Site, moved, to

from crawler.app.report import make
from crawler.app.report.limits import ReportLimits
from crawler.app.report.text import readable, readable_url

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
MARKUP = '=1+1 "</script><img src=http://127.0.0.1:1/x onerror=alert(1)>'
FAMILY = "👨\u200d👩\u200d👧"
JAPANESE = quote("/製品/お茶")
PRODUCTS = 120

expect.set_options(timeout=30_000)  # As long as for any other step, since a busy machine draws slowly.


def html(title, body=""):
    head = f"<html lang=en><title>{title}</title><meta name=description content='On {title}'>"
    return f"{head}<h1>Welcome</h1>{body}"


SHOP = {
    "/": html(f"Tea {FAMILY}", to("/shop/", "/hop", "/odd", JAPANESE, "/bare", "http://[<b>"))
    + "<img src=/logo.png alt=Logo><link rel=stylesheet href=/site.css>",
    "/shop/": html("Shop", to(*range(PRODUCTS), "/rare")),
    **{
        f"/shop/{n}": html(f"Product {n}", f'<a href="/gone">Offer {n}</a>' + to(f"http://out.invalid/{n}"))
        for n in range(PRODUCTS)
    },
    "/hop": moved("/about", 301),
    "/about": html("About", to("/")),
    "/odd": f"<title>{MARKUP}</title>",
    JAPANESE: html("緑茶", "<link rel=canonical href=/about>").replace("<h1>Welcome</h1>", ""),
    "/bare": "words",
    "/logo.png": Answer("png", type="image/png"),
    "/site.css": Answer("", type="text/css"),
    ...: MISSING,
}


def render(folder, limits):
    return make(folder, limits).html


class Reader:
    """A browser's tab, which notes each request, error and dialog."""

    def __init__(self, page):
        self.page, self.events = page, []
        for name in "request", "pageerror", "console", "dialog":
            page.on(name, lambda event: self.events.append(getattr(event, "url", event)))

    def open(self, file, address=""):
        self.page.goto(file.as_uri() + address)
        self.page.wait_for_selector("body.ready")

    def follow(self, name, within="body"):
        self.page.locator(within).get_by_role("link", name=name, exact=True).first.click()

    def counts(self, text):
        expect(self.page.locator(".count")).to_contain_text(text)

    def column(self, name):
        return self.page.locator(f'td[data-column="{name}"]').all_inner_texts()

    def text(self, selector="main"):
        return " ".join(self.page.locator(selector).inner_text().split())

    def saved(self):
        with self.page.expect_download() as download:
            self.page.get_by_role("button", name="Save as CSV").click()
        with download.value.path().open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    site, crawl = Site(SHOP, "127.0.0.1"), Crawl(tmp_path_factory.mktemp("shop") / "state")
    try:
        crawl.start(site.url, "--audit").ends()
    finally:
        site.stop()
    crawl.url = site.url
    return crawl


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium-headless-shell"), args=QUIET)


@pytest.fixture
def reader(browser):
    with browser.new_context() as context:
        reader = Reader(context.new_page())
        yield reader
    assert [it for it in reader.events if not str(it).startswith("file:")] == []


def report_of(crawl, *arguments):
    """Crawls in another process, since Playwright's event loop is running in this one."""
    crawl.start(*arguments).wait(60)
    crawl.ask("report")
    return crawl.folder.report


def test_from_a_finding_to_every_page_that_has_it_and_on_to_its_links(shop, reader):
    reader.open(shop.folder.report)
    assert reader.text("h1") == f"Tea {FAMILY}"
    assert "Crawl finished" in reader.text("header")
    severities = reader.page.locator(".index .badge").all_inner_texts()
    assert severities == sorted(severities, key=["Error", "Warning", "Notice"].index)
    assert "3 URLs, in 122 places" in reader.text("#rule-broken-link")

    reader.follow("119 more", "#rule-broken-link")
    reader.counts("120 findings, showing 1 to 100")
    reader.page.get_by_role("searchbox").fill("offer 117")
    assert (reader.column("Found on"), reader.column("Title")) == (["/shop/117"], ["Product 117"])

    reader.follow("/shop/117")
    expect(reader.page.locator(".path a")).to_have_text(["/", "/shop/", "/shop/117"])
    assert "Links are broken /gone 404" in reader.text()
    assert reader.column("From") == ["/shop/"]
    reader.follow("Links out (2)")
    reader.counts("2 links")
    assert reader.column("To") == ["/gone", "http://out.invalid/117"]
    assert reader.column("Link text") == ["Offer 117", "to"]
    assert reader.column("Status") == ["404", "skipped: scope"]


def test_links_in_include_those_through_redirects(shop, reader):
    reader.open(shop.folder.report, f"#/page?url={shop.url}/about")
    assert list(zip(*map(reader.column, ("From", "Kind", "Through")), strict=True)) == [
        ("/製品/お茶", "canonical", ""),
        ("/hop", "redirect", ""),
        ("/", "link", "/hop"),
    ]
    assert reader.page.locator(".path a").all_inner_texts() == ["/", "/hop", "/about"]


def test_a_rules_search_filter_and_csv_give_only_the_findings_that_match(shop, reader):
    reader.open(shop.folder.report, "#/rule?id=broken-link")
    reader.page.get_by_role("searchbox").fill("offer 117")
    assert (reader.column("First found on"), reader.column("Places")) == (["/shop/117"], ["1"])
    assert [row["Found on"] for row in reader.saved()] == [f"{shop.url}/shop/117"]
    reader.page.get_by_role("searchbox").fill("")
    reader.page.get_by_label("Folder").select_option(label="/shop/")
    assert reader.column("URL") == ["/gone", "/rare"]


def test_a_pasted_url_is_found_and_back_returns_the_focus(shop, reader):
    reader.open(shop.folder.report, "#/pages")
    reader.page.get_by_role("searchbox").fill(f"{shop.url}/about?utm_source=mail&gclid=1#team")
    reader.page.get_by_role("link", name="/about", exact=True).press("Enter")
    expect(reader.page.locator(".facts")).to_contain_text("1 click from a seed")
    reader.page.go_back()
    expect(reader.page.get_by_role("link", name="/about", exact=True)).to_be_focused()


def test_anchors_deep_folders_queued_pages_and_the_printout(serve, crawl, reader):
    site = serve(
        {"/": html("Home", to("/a/b/c/d#gone")), "/a/b/c/d": html("D", to("/late", "//out.invalid"))}
    )
    file = report_of(crawl, site.url, "--audit", "--max-pages", 2, "--no-sitemaps")
    reader.open(file)
    reader.follow("/a/b/c/d#gone")
    expect(reader.page.locator("#view")).to_contain_text("#gone, in 1 place")
    assert reader.page.get_by_role("link", name="Open the URL").get_attribute("href").endswith("/d#gone")
    reader.open(file, f"#/page?url={site.url}/late")
    expect(reader.page.locator("#view")).to_contain_text("not checked, since it is still queued")
    reader.follow("Pages")
    reader.page.get_by_label("Folder").select_option(label="/a/b/c/")
    reader.follow("Findings")
    reader.page.emulate_media(media="print")
    expect(reader.page.locator("#banner")).to_be_visible()
    assert "1 URL out of scope went unchecked." in reader.text()
    assert "--" not in reader.text() and "crawler" not in reader.text()


def test_pages_are_counted_apart_from_files_and_failures(shop, reader):
    reader.open(shop.folder.report)
    assert "HTML pages 126 Failed URLs 2 Redirects 1 Images 1 Style sheets 1" in reader.text("#breakdown")
    reader.follow("HTML pages")
    reader.counts("126 of 132 URLs")


def test_filters_cover_every_row_and_back_undoes_each(shop, reader):
    page, finding = reader.page, reader.page.get_by_role("combobox", name="Finding", exact=True)
    reader.open(shop.folder.report, "#/pages")
    page.get_by_label("Folder").select_option(label="/shop/")
    reader.counts("121 of 132 URLs (folder: /shop/), showing 1 to 100")
    finding.select_option("broken-link")
    page.get_by_role("searchbox").press_sequentially("duct 11")
    page.get_by_role("button", name="URL").click()
    page.get_by_role("button", name="URL").click()
    assert [it.split()[0] for it in reader.column("URL")][::10] == ["/shop/119", "/shop/11"]
    page.reload()
    reader.counts("11 of 132")

    for _ in range(3):
        page.go_back()
    reader.counts("121 of 132")
    expect(page.get_by_role("searchbox")).to_have_value("")
    expect(finding).to_have_value("broken-link")
    page.get_by_role("button", name="Next").first.click()
    assert len(reader.column("URL")) == 21
    assert len(reader.saved()) == 121


def test_urls_are_shown_decoded_and_found_either_way(shop, reader):
    reader.open(shop.folder.report, "#/pages")
    for search in "製品", JAPANESE.lower():
        reader.page.get_by_role("searchbox").fill(search)
        assert reader.column("URL") == ["/製品/お茶\n緑茶"]
    assert reader.saved()[0]["URL"] == shop.url + JAPANESE


def test_a_sites_text_stays_text(shop, reader):
    assert "<img src=http" not in shop.folder.report.read_text()
    reader.open(shop.folder.report, "#/pages?q=odd")
    assert reader.saved()[0]["Title"] == f"'{MARKUP}"
    reader.follow("/odd")
    expect(reader.page.locator("#view h2")).to_have_text(MARKUP)
    reader.open(shop.folder.report, "#/skipped?reason=invalid")
    reader.page.locator("tbody a").first.click()
    expect(reader.page.locator("#view h2")).to_have_text("http://[<b>")
    assert reader.page.locator("main img, #view h2 b").count() == 0


def test_every_skipped_url_is_there_with_its_parent(shop, reader):
    reader.open(shop.folder.report, "#/pages?q=out.invalid")
    reader.follow("120 skipped URLs")
    reader.counts("120 of 121 URLs")
    expected = {(f"http://out.invalid/{n}", f"{shop.url}/shop/{n}") for n in range(PRODUCTS)}
    assert {(it["URL"], it["First found on"]) for it in reader.saved()} == expected


def test_the_tree_is_as_it_was_left(shop, reader):
    reader.open(shop.folder.report, "#/tree")
    reader.page.locator("summary", has_text="shop/").click()
    reader.follow("99")
    expect(reader.page.locator("#view h2")).to_have_text("Product 99")
    reader.page.go_back()
    expect(reader.page.get_by_role("link", name="99", exact=True)).to_be_in_viewport()


def test_the_keyboard_reaches_a_row_in_a_few_presses(shop, reader):
    reader.open(shop.folder.report)
    for key in "Tab", "Tab", "Enter":
        reader.page.keyboard.press(key)
    expect(reader.page.locator("#view h2")).to_be_focused()
    for _ in range(20):
        reader.page.keyboard.press("Tab")
    expect(reader.page.locator("tbody a:focus")).to_be_in_viewport()
    assert reader.page.evaluate("getComputedStyle(document.activeElement).textDecorationLine") == "underline"


def test_on_a_phone_in_the_dark_nothing_scrolls_sideways_or_inside_itself(shop, reader):
    page, background = reader.page, "getComputedStyle(document.body).backgroundColor"
    reader.open(shop.folder.report)
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light
    page.set_viewport_size({"width": 340, "height": 700})
    scrolling = "[...document.querySelectorAll('main *')].some(it => /auto|scroll/.test(getComputedStyle(it).overflow))"  # noqa: E501
    for view in "pages", "rule?id=broken-link", f"page?url={shop.url}/odd", "tree", "skipped", "crawl", "":
        title = page.title()
        page.evaluate("view => location.hash = `#/${view}`", view)
        expect(page).not_to_have_title(title)
        assert (page.evaluate("document.documentElement.scrollWidth"), page.evaluate(scrolling)) == (
            340,
            False,
        )


def test_print_has_the_findings_and_says_what_a_list_leaves_out(shop, reader):
    reader.page.emulate_media(media="print")
    reader.open(shop.folder.report)
    assert "Links are broken" in reader.text()
    assert "Bloom" not in reader.text()
    reader.open(shop.folder.report, "#/pages?q=product")
    reader.counts("120 of 132 URLs (search: product)")
    reader.page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert len(reader.column("URL")) == 120


def test_each_cut_is_named_where_its_rows_would_be(shop, reader, tmp_path):
    (file := tmp_path / "cut.html").write_text(
        render(shop.folder, ReportLimits(rows=10, findings=5, links=8))
    )
    reader.open(file)
    assert "3 URLs, in 122 places" in reader.text("#rule-broken-link")
    for view, sentence in {
        "pages": f"10 of the 126 URLs under “HTML pages”. crawler export pages --state {shop.state} has",
        "skipped": "10 of the 120 URLs skipped as scope",
        "rule?id=broken-link": "of the 122 findings of broken-link",
        f"page?url={shop.url}/": "holds the links of only its first",
        f"page?url={shop.url}/shop/100": "holds no record of the URL",
    }.items():
        reader.open(file, f"#/{view}")
        expect(reader.page.locator("#view")).to_contain_text(sentence)


def test_long_urls_are_cut_by_their_size(shop):
    assert "of the 120 URLs skipped as scope" in render(shop.folder, ReportLimits(characters=1000))


@pytest.mark.parametrize(
    ("seed", "flags", "verdict", "gap"),
    [
        ("/", ["--no-links"], "not everything was checked", "the crawl ran with --no-links"),
        ("/", ["--max-pages", 1], "not everything was checked", "unfinished, with 1 URL still queued"),
        ("/private", [], "No page was read", "robots.txt disallows"),
        ("/fine", ["--audit", "--check-external"], "Nothing was found wrong", ""),
    ],
)
def test_all_is_well_only_if_all_was_checked(serve, crawl, reader, seed, flags, verdict, gap):
    pages = {"/": html("Home", to("/gone")), "/fine": html("Fine"), ...: MISSING}
    site = serve(pages | {"/robots.txt": Answer("User-agent: *\nDisallow: /private", type="text/plain")})
    sitemap = f"<urlset><url><loc>{site.url}/fine</loc></url></urlset>"
    site.pages["/sitemap.xml"] = Answer(sitemap, type="application/xml")
    reader.open(report_of(crawl, site.url + seed, *flags))
    assert verdict in reader.text("#verdict")
    assert gap in reader.text()
    for view in "pages", "tree", "skipped", "changes", "crawl", f"page?url={site.url}{seed}":
        title = reader.page.title()
        reader.page.evaluate("view => location.hash = `#/${view}`", view)
        expect(reader.page).not_to_have_title(title)


def test_many_added_pages_do_not_hide_a_removed_one(serve, crawl, reader):
    site = serve({"/": to("/old"), ...: ""})
    crawl.start(site.url).ends()
    site.pages["/"] = to(*range(5))
    report_of(crawl, site.url, "--restart").write_text(render(crawl.folder, ReportLimits(rows=2)))
    reader.open(crawl.folder.report, "#/changes")
    assert "5 added, 1 changed, 1 removed" in reader.text()
    assert "holds 4 of the 7 changes" in reader.text()
    assert reader.column("Change") == ["removed", "changed", "added", "added"]


def test_items_and_failed_handlers_are_shown(serve, crawl, reader):
    Path("shop.py").write_text(
        "def handle(it):\n    yield {'n': 6 // len(it.css('a'))}\n    yield it.links()"
    )
    site = serve({"/": html("Home", to("/a", "/b")), ...: ""})
    reader.open(report_of(crawl, site.url, "--script", "shop.py"))
    assert "handler failed on 2 pages" in reader.text("#banner")
    reader.follow("Items scraped")
    reader.follow("/", "#view")
    expect(reader.page.locator(".facts code")).to_have_text('{"n": 3}')


def test_closed_patterns_cut_bodies_and_empty_shells_are_shown(serve, crawl, reader):
    def calendar(visit):
        year = int(visit.path.partition("=")[2][:4])
        return html("Events", to(f"?day={year + 1}-01-01"))

    pages = {"/": html("Home", to("/events?day=2020-01-01", "/long", "/app")), "/long": "words " * 1000}
    site = serve(pages | {"/app": "<div id=app></div><script src=/app.js></script>", ...: calendar})
    site.pages["/robots.txt"] = MISSING
    reader.open(report_of(crawl, site.url, "--max-bytes", 2000))
    assert "1 URL could not be read whole" in reader.text("#banner")
    assert "1 page had JavaScript and hardly any text" in reader.text("#banner")
    reader.follow("Details")
    expect(reader.page.locator("tbody a")).to_have_text(["/long"])
    reader.page.go_back()
    reader.follow("Endless patterns closed")
    (trap,) = crawl.stats["traps"]
    assert f"{trap['pattern']} 1 URL skipped: {trap['evidence']}" in reader.text("#traps")


def test_a_running_crawl_lists_what_is_still_queued(serve, crawl, reader):
    asked, done = threading.Event(), threading.Event()
    site = serve({"/": to("/slow"), "/slow": lambda visit: asked.set() or (done.wait(60) and "late")})
    crawl.start(site.url)
    assert asked.wait(60)
    crawl.ask("report")
    done.set()
    reader.open(crawl.folder.report, "#/pages?type=queued")
    assert "Crawl running" in reader.text("header")
    assert reader.column("URL") == ["/slow"]


def test_a_format_1_crawl_has_a_report(crawls, reader):
    crawl = crawls("released")
    shutil.copytree(ROOT / "tests/released/1/state", crawl.state)
    crawl.ask("report")
    reader.open(crawl.folder.report, "#/pages")
    assert {it["URL"] for it in reader.saved()} >= {it["url"] for it in crawl.rows("export")}


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("http://xn--bcher-kva.example/caf%C3%A9%20noir", "http://bücher.example/café noir"),
        ("http://a.example/a%2Fb%3F%25", "http://a.example/a%2Fb%3F%25"),
        ("http://xn--.example/caf%E9", "http://xn--.example/caf%E9"),
        ("http://a.example/%E2%80%AEfdp.exe", "http://a.example/%E2%80%AEfdp.exe"),
    ],
)
def test_a_url_is_decoded_where_that_hides_nothing(url, shown):
    assert readable_url(url) == shown


def test_text_keeps_its_joiners_and_shows_its_controls():
    assert readable(f"{FAMILY}\xa0\x1b\u202e") == f"{FAMILY}\xa0\\x1b\\u202e"


def test_a_page_is_shown_as_the_text_that_the_crawler_saw(shop, reader, tmp_path):
    def view(file, path):
        reader.page.goto("about:blank")
        reader.open(file, f"#/page?url={quote(shop.url + path)}")
        return reader.text()

    view(shop.folder.report, "/odd")
    assert reader.page.locator(".source").text_content() == SHOP["/odd"]
    assert reader.page.locator(".source *").count() == 0
    limits = ReportLimits(sources=100, page_source=20)
    (small := tmp_path / "small.html").write_text(render(shop.folder, limits), "utf-8")
    assert "Only its start" in view(small, "/") and reader.text(".source") == SHOP["/"][:20]
    assert "the HTML of only 5 pages" in view(small, f"/shop/{PRODUCTS - 1}")


def test_pages_behind_a_login_are_not_in_the_report(serve, crawl, reader):
    site = serve({"/": html("Account", "Your balance")})
    file = report_of(crawl, site.url, "-H", "Authorization: Bearer sesame")
    reader.open(file, f"#/page?url={quote(site.url)}/")
    assert "The crawl had credentials" in reader.text()
    assert 'id="packed-sources' not in file.read_text("utf-8")
