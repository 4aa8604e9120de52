"""What a whole crawl reads in each type of response."""

import gzip

import pytest
from sites import Answer, moved, to

SHELL = '<img src="a/i.png"><a href="/linked">x</a>'


@pytest.mark.parametrize("warc", [False, True])
@pytest.mark.parametrize(
    "asset",
    [
        Answer(SHELL, headers={"Link": "</linked>; rel=next", "Refresh": "0; /linked"}),
        Answer(SHELL, type=None),
        Answer("<urlset><url><loc>/linked</loc></url></urlset>", type="text/xml"),
    ],
)
def test_an_asset_leads_nowhere_and_is_downloaded_only_for_an_archive(serve, crawl, asset, warc):
    site = serve({"/": "<img src=/old.png>", "/old.png": moved("/i.png"), "/sitemap.xml": "", ...: asset})
    pages = crawl(site.url, assets=True, sitemaps=True, warc=warc, content="text")
    assert set(site.paths) == {"/", "/old.png", "/i.png", "/sitemap.xml"}
    assert (pages["/i.png"].bytes, pages["/i.png"].content) == (len(asset.body) * warc, None)


def test_x_robots_tag_counts_on_an_asset(serve, crawl):
    site = serve(
        {"/": "<img src=/i>", "/i": Answer("x", type="image/png", headers={"X-Robots-Tag": "noindex"})}
    )
    assert {path: page.noindex for path, page in crawl(site.url, assets=True).items()} == {
        "/": False,
        "/i": True,
    }


def test_an_archived_style_sheet_still_leads_to_its_assets(serve, crawl):
    css = Answer("@import 'b.css';", type="text/css", headers={"X-Robots-Tag": "none"})
    site = serve({"/": Answer(headers={"Link": "</a.css>; rel=stylesheet"}), "/a.css": css})
    pages = crawl(site.url, assets=True, warc=True)
    assert (set(pages), pages["/a.css"].noindex) == ({"/", "/a.css", "/b.css"}, True)


@pytest.mark.parametrize("warc", [False, True])
def test_headers_count_on_any_type(serve, crawl, warc):
    def pdf(status=200, **headers):
        return Answer("%PDF", status, "application/pdf", {k.replace("_", "-"): v for k, v in headers.items()})

    site = serve({
        "/": to("/1", "/closed", "/gone"),
        "/1": pdf(Link="</2>; rel=next, </paper>; rel=canonical"),
        "/2": pdf(Refresh="0; url=/3"),
        "/closed": pdf(Link="</unfollowed>; rel=next", X_Robots_Tag="noindex, nofollow"),
        "/gone": pdf(404, Link="</no>; rel=next"),
    })  # fmt: skip
    pages = crawl(site.url, warc=warc)
    assert set(pages) == {"/", "/1", "/2", "/3", "/closed", "/gone"}
    assert {path for path, page in pages.items() if page.noindex} == {"/closed"}
    assert pages["/1"].canonical == f"{site.url}/paper"
    assert crawl.skips == {f"{site.url}/unfollowed": "nofollow"}


def test_a_seed_is_known_for_a_sitemap_past_its_first_gzip_member(serve, crawl):
    members = b"<?xml version='1.0'?>", b"<urlset><url><loc>/a</loc></url></urlset>"
    site = serve({"/": Answer(b"".join(map(gzip.compress, members)) + b"\n", type="application/gzip")})
    pages = crawl(site.url)
    assert (set(pages), pages["/"].truncated) == ({"/", "/a"}, False)
