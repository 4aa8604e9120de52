"""Sitemaps and imported style sheets, which no page limit counts, must end too."""

import pytest
from sites import Answer, listing


def children(visit):
    number = int(visit.path.partition("=")[2] or 1)
    return [f"{visit.path.partition('?')[0]}?n={2 * number + step}" for step in (0, 1)]


ENDLESS = {
    "indexes": ("", lambda visit: listing("sitemapindex", *children(visit)), {"sitemaps": True}),
    "feeds": ("", lambda visit: listing("urlset", *children(visit)), {"sitemaps": True, "max_pages": 50}),
    "imports": (
        "<link rel=stylesheet href=/s.css>",
        lambda visit: Answer("".join(f"@import '{url}';" for url in children(visit)), type="text/css"),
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
