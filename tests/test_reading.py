"""What a whole crawl reads in each kind of response, and what it does when the parser itself is at fault."""

import gzip

import pytest
from sites import Answer, moved, to

from crawler.core.errors import StateError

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


@pytest.fixture
def break_library(tmp_path, monkeypatch):
    """Parser processes inherit sys.path, so a module put first on it stands in for an installed one."""

    def replace(name, source):
        (folder := tmp_path / "libraries").mkdir()
        (folder / f"{name}.py").write_text(source)
        monkeypatch.syspath_prepend(folder)

    return replace


@pytest.mark.parametrize("error", ["KeyError", "BaseException"])
def test_a_bug_in_the_parser_is_shown_as_ours_and_the_crawl_goes_on(
    serve, crawl, break_library, caplog, error
):
    break_library("html_to_markdown", f"def __getattr__(name):\n    raise {error}('the cause')")
    site = serve({"/text": Answer("words", type="text/plain"), ...: "<p>page"})
    pages = crawl(*(f"{site.url}/{it}" for it in [*range(8), "text"]), content="text")
    assert pages.pop("/text").content == "words"
    assert [page.error for page in pages.values()] == ["too_complex"] * 8
    assert pages["/0"].error_detail.startswith(f"a bug in the crawler: parsing raised {error}")
    shown = [message for message in caplog.messages if "Traceback" in message]
    assert len(shown) == 3
    assert all(part in shown[0] for part in (site.url, "convert.py", "the cause"))


def test_a_crash_of_the_parser_shows_its_last_words(serve, crawl, break_library, caplog):
    break_library("html_to_markdown", "import os\nos.write(2, b'the cause')\nos._exit(3)")
    site = serve({"/": "<p>page"})
    assert crawl(site.url, content="text")["/"].error_detail == "parsing it crashed the parser"
    assert f"{site.url}/: parsing it crashed the parser: the cause" in caplog.messages


def test_a_parser_that_cannot_start_says_why(serve, crawl, break_library):
    break_library("selectolax", "raise ImportError('the cause')")
    with pytest.raises(StateError, match=r"cannot start a parser process .*ImportError: the cause"):
        crawl(serve({"/": "<p>page"}).url)
