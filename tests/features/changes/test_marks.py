"""What `export changes` and --changed give, as exports are taken, repeated and skipped."""

import shutil

import pytest
from sites import MISSING, Answer, to
from test_released import RELEASED, SITE

from crawler import StateError, UsageError

from .nights import changed, changes, files_in, home, night, page


def test_a_skipped_export_loses_nothing_and_a_repeated_one_is_the_same(serve, crawl):
    site = serve(home("/a", "/b", "/c") | {"/a": page("a"), "/b": page("b")})
    night(crawl, site)
    assert set(changes(crawl).values()) == {"added"} and len(changed(crawl)) == 9
    site.pages |= {"/a": page("A"), "/b": Answer(status=410)}
    night(crawl, site)
    site.pages["/c"] = page("c")
    night(crawl, site)
    for _ in range(2):
        assert changes(crawl) == {"/a": "changed", "/b": "removed", "/c": "added"}
        assert changed(crawl) == ["/a", "/c"]
    night(crawl, site)
    assert (changes(crawl), changed(crawl)) == ({}, [])


def test_only_new_content_is_a_change(serve, crawl):
    site = serve({"/": to("/same", "/edited", "/back", "/gone"), "/same": "a", "/edited": "b", "/gone": "c"})
    crawl(site.url, content="text")
    assert changed(crawl) == ["/", "/edited", "/gone", "/same"]
    site.pages |= {"/same": "a<footer>At noon</footer>", "/edited": "B", "/back": "d", "/gone": MISSING}
    crawl(refresh=True)
    assert changed(crawl) == ["/back", "/edited"]
    differences = {row["url"].removeprefix(site.url): row["changed"] for row in crawl.rows("diff", "--json")}
    assert (differences["/same"], differences["/edited"]) == (["body"], ["body", "content"])
    assert "/edited  body; content" in crawl.ask("diff")
    crawl.ask("export", "files", "--changed", "-o", "out")
    assert files_in("out") == ["back.txt", "edited.txt"]


def test_a_crawl_without_hashes_is_compared_by_its_bodies(serve, crawl):
    shutil.copytree(RELEASED / "state", crawl.state)
    had = {record.url for record in crawl.records}
    assert {"http://example.test/1", "http://example.test/2"} < had
    proxy = serve({**SITE, "http://example.test/1": "Changed"})
    pages = crawl(refresh=True, max_pages=None, proxy=proxy.url)
    unfetched = [path for path, record in pages.items() if record.status == 200 and record.url not in had]
    assert unfetched and changed(crawl) == sorted(["/1", *unfetched])
    assert not any("content" in row["changed"] for row in crawl.rows("diff", "--json"))


def test_a_peek_and_an_export_that_is_cut_short_move_no_mark(serve, crawl):
    site = serve(home("/a") | {"/a": page("a")})
    night(crawl, site)
    changes(crawl)
    site.pages["/a"] = page("A")
    night(crawl, site)
    assert changes(crawl, "--peek") == {"/a": "changed"}
    with pytest.raises(UsageError, match="No space left"):
        crawl.ask("export", "changes", "-o", "/dev/full")
    night(crawl, site)
    assert changes(crawl) == {"/a": "changed"}


def test_a_file_with_no_content_still_has_the_field(serve, crawl):
    night(crawl, serve({"/": to("/a.bin"), "/a.bin": Answer("x", type="application/zip")}))
    assert [row["content"] for row in crawl.rows("export", "changes")] == ["to", None]


def test_a_damaged_ledger_is_named_and_left_alone(serve, crawl):
    night(crawl, site := serve(home()))
    (path := crawl.state / "changes.db").write_text("not a database" * 100)
    for command in lambda: changes(crawl), lambda: night(crawl, site):
        with pytest.raises(StateError, match=r"changes\.db is damaged"):
            command()
    path.unlink()
    assert set(changes(crawl).values()) == {"added"}
