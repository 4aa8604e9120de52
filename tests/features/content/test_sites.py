"""What only a whole site shows: its banners, and a --content-selector that has stopped matching."""

from hashlib import sha256
from pathlib import Path

import pytest
from sites import Answer, to

from crawler.features.content import banners

BANNER = "This manual is for an old release."
FOOT = "Was this page helpful? Tell us."


def text(n):
    return f"Page {n} has words of its own, and it has enough of them to be worth the reading."


def page(n, top=BANNER, bottom=FOOT):
    html = f"<main><h1>T{n}</h1><p>{top}<p>{text(n)}<h2 id=m>More</h2><p>Of {n}.<p>{bottom}</main>"
    tag = f'"{sha256(html.encode()).hexdigest()}"'
    return lambda visit: Answer(
        *(("", 304) if visit.headers["If-None-Match"] == tag else (html,)), headers={"ETag": tag}
    )


def manual(size=10, **options):
    paths = [f"/{n}" for n in range(size)]
    return {"/": to(*paths)} | {path: page(n, **options) for n, path in enumerate(paths)}


def contents(crawl):
    pages = [each for path, each in crawl.pages.items() if path != "/"]
    assert all(each.content_hash == sha256(each.content.encode()).hexdigest() for each in pages)
    return sorted(each.content for each in pages)


def changes(crawl):
    return {row["url"].rpartition("/")[2]: row["change"] for row in crawl.rows("export", "changes")}


CLEAN = [f"# T{n}\n\n{text(n)}\n\n## More\n\nOf {n}." for n in range(10)]


def test_banners_go_from_the_content_and_its_chunks(serve, crawl):
    crawl(serve(manual()).url, content="markdown")
    assert contents(crawl) == CLEAN
    chunks = [row["text"] for row in crawl.rows("export", "chunks") if "T3" in row["headings"]]
    assert chunks == [f"# T3\n\n{text(3)}", "## More\n\nOf 3."]


def test_the_summary_names_what_was_left_out(serve, crawl):
    said = crawl.start(serve(manual()).url, "--content", "text", "-o", "pages.csv").ends().err
    assert text(3) in (written := Path("pages.csv").read_text()) and BANNER not in written
    assert f"Left out of the content of 10 pages: a banner, such as {BANNER!r}" in said


def test_a_resume_and_a_replay_give_the_same(serve, crawl):
    site = serve(manual())
    crawl(site.url, content="text", max_pages=3)
    assert all(BANNER in each for each in contents(crawl))
    crawl(max_pages=100)
    assert contents(crawl) == [each.replace("## ", "").replace("# ", "") for each in CLEAN]
    site.visits.clear()
    crawl(content="markdown")
    assert (contents(crawl), site.visits) == (CLEAN, [])


def test_a_run_that_dies_while_it_removes_them(serve, crawl, monkeypatch):
    save = banners._save

    def die_midway(store, page, cuts):
        if page.sequence > 6:
            raise ZeroDivisionError
        save(store, page, cuts)

    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(banners, "_BATCH", 2)
        patch.setattr(banners, "_save", die_midway)
        crawl(serve(manual()).url, content="markdown")
    assert 0 < sum(BANNER in each for each in contents(crawl)) < 10
    crawl()
    assert contents(crawl) == CLEAN


def test_a_banner_changes_no_page_when_it_stays_changes_or_goes(serve, crawl):
    site = serve(manual())
    crawl(site.url, content="markdown")
    changes(crawl)
    assert crawl(refresh=True)["/1"].not_modified and changes(crawl) == {}
    for top in "This manual was built on Tuesday night.", "":
        site.pages |= manual(top=top)
        crawl(refresh=True)
        assert (changes(crawl), contents(crawl)) == ({}, CLEAN)
    crawl(replay=True)
    assert changes(crawl) == {}


def test_a_night_that_sees_part_of_the_site_changes_no_page(serve, crawl):
    """On the first, a section's own notice is on every page. On the others, the banner is on too few."""
    pages = manual() | {f"/{n}": page(n, bottom="The whole of this section is deprecated.") for n in range(6)}
    site = serve(dict(pages))
    crawl(site.url, content="markdown", retries=0)
    changes(crawl)
    for answering in 6, 0, 2, 10:
        site.pages |= pages | {f"/{n}": Answer(status=500) for n in range(answering, 10)}
        crawl(refresh=True)
        assert changes(crawl) == {}
    assert sum("deprecated" in each for each in contents(crawl)) == 6


@pytest.mark.parametrize(
    "html",
    [
        "<h1>T</h1><p>{own}<p>In stock",
        "<h1>T</h1><p>{own}<p>{shared}<p>{own}",
        "<h1>T</h1><p>{own}<h2>Licence</h2><p>{shared}",
        "<h1>T</h1><p>{shared}:<p>{own}",
        "<h1>T</h1><pre>{shared}</pre><p>{own}",
        "<h1>T</h1><p>{shared} {shared} {shared} {shared}<p>{own}",
    ],
    ids=["short", "in the middle", "a section", "a lead-in", "code", "most of the page"],
)
def test_other_repeats_stay(serve, crawl, html):
    pages = {f"/{n}": "<main>" + html.format(own=text(n), shared=BANNER) for n in range(8)}
    crawl(serve({"/": to(*pages), **pages}).url, content="text")
    assert all(BANNER in each or "In stock" in each for each in contents(crawl))


def test_each_site_has_its_own_banners(serve, crawl):
    one, other = serve(manual()), serve(manual(2))
    crawl(one.url, other.url, content="text")
    assert sorted(each.url for each in crawl.records if BANNER in each.content) == [
        f"{other.url}/{n}" for n in range(2)
    ]


def gaps(crawl):
    return {gap["code"]: gap["count"] for gap in crawl.stats["gaps"]}


def test_a_selector_that_stops_matching_is_a_gap_and_loses_no_page(serve, crawl):
    site = serve(manual(4))
    crawl(site.url, content="markdown", content_selector="main")
    assert gaps(crawl) == {} and BANNER in crawl.pages["/1"].content
    changes(crawl)
    chunks = crawl.rows("export", "chunks")
    site.pages["/1"] = f"<div>{text(1)}</div>"
    for _ in range(2):
        crawl(refresh=True)
        assert (gaps(crawl), changes(crawl)) == ({"content-selector": 1}, {})
        assert crawl.rows("export", "chunks") == chunks
    crawl(content_selector="main, div")
    assert (gaps(crawl), changes(crawl)) == ({}, {"1": "changed"})
    site.pages["/1"] = f"<p>{text(1)}"
    crawl(restart=True)
    assert gaps(crawl) == {} and len(crawl.rows("export", "chunks")) == len(chunks) - 2


def test_a_selector_that_matches_nothing_is_a_gap(serve, crawl):
    crawl(serve(manual(2)).url, content_selector="#typo")
    assert gaps(crawl) == {"content-selector": 3}
