"""Which pages are removed, and which stay as they were."""

import itertools
from pathlib import Path

import pytest
from sites import MISSING, Answer, moved

from .model import MAINTENANCE, abandon_a_replay, check_nights
from .nights import DOWN, changes, home, night, page, pruned

SECTION = ["/a", "/b", "/c"]


@pytest.mark.parametrize("seed", [0, 2])
def test_consumers_hold_the_sites_pages_after_random_nights(seed, tmp_path):
    check_nights(seed, tmp_path, count=8)


def test_pages_that_come_back_older_than_their_stand_in_are_read(serve, crawl):
    def dated(body, day):
        date = f"0{day} Mar 2026 00:00:00 GMT"
        modified = Answer(body, headers={"Last-Modified": date})
        return lambda visit: (
            Answer(status=304) if visit.headers.get("If-Modified-Since", "") >= date else modified
        )

    site = start(serve, crawl, home(*SECTION) | {path: dated(page(path), 1) for path in SECTION})
    site.pages |= dict.fromkeys(SECTION, dated(MAINTENANCE, 3))
    night(crawl, site)
    assert changes(crawl) == {}
    crawl(warc=True), crawl(warc=False)  # An archive fetches them again.
    assert changes(crawl) == {}
    assert "a maintenance page" in crawl.start("get", f"{site.url}/a").ends(4).err
    site.pages |= {path: dated(page(path), 1) for path in SECTION} | {"/a": dated(page("edited"), 2)}
    night(crawl, site)
    assert (changes(crawl), crawl.stats["gaps"]) == ({"/a": "changed"}, [])


def test_a_login_form_in_place_of_one_page_keeps_it_and_what_is_behind_it(serve, crawl):
    pages = home("/plan", "/profile") | {"/plan": page("plan", "/budget"), "/budget": page("budget")}
    site = serve(pages | {"/profile": "<title>Change it</title><input type=password>"})
    signed_in = {"header": "X-Key: sesame", "mirror": "copy"}
    night(crawl, site, **signed_in)
    changes(crawl)
    site.pages["/plan"] = "<title>Denied</title><input type=password>"
    site.pages["/steady0"] += "<input type=password>"
    for again in {"refresh": True}, {"retry_failed": True}, {"refresh": True}:
        crawl(**again, **signed_in)
        assert set(changes(crawl)) <= {"/steady0"}
        assert [(gap["code"], gap["count"]) for gap in crawl.stats["gaps"]] == [("login-wall", 1)]
        assert "Denied" not in next(Path("copy").glob("*/plan.html")).read_text()
    site.pages["/plan"] = page("edited", "/budget")
    crawl(retry_failed=True, **signed_in)
    assert (changes(crawl), crawl.stats["gaps"]) == ({"/plan": "changed"}, [])


def test_a_page_whose_html_breaks_off_is_kept_with_what_is_behind_it(serve, crawl):
    pages = {"/a": page("a", "/leaf") + "</html>", "/leaf": page("leaf"), "/sloppy": "<div>Some words"}
    pages["/small"] = f"<html><head></head><body>{page('small')}</body></html>" + " " * 99
    site = start(serve, crawl, home("/a", "/sloppy", "/small") | pages)
    site.pages |= {"/sloppy": "<div>Fewer", "/small": "<head><script>$('<div>')</script>" + page("b")}
    night(crawl, site)
    assert (changes(crawl), crawl.stats["gaps"]) == ({"/sloppy": "changed", "/small": "changed"}, [])
    for site.pages["/sloppy"] in "<div>Many more words", DOWN, "<div>Few":
        night(crawl, site)
    assert (changes(crawl), crawl.stats["gaps"]) == ({"/sloppy": "changed"}, [])
    stump = "<title>a</title><main>a"
    for site.pages["/a"] in "<head><title>a</title>", DOWN, stump, stump:
        night(crawl, site)
        assert (changes(crawl), "leaf.txt" in pruned(crawl)) == ({}, True)
    crawl(replay=True)
    assert (changes(crawl), [gap["code"] for gap in crawl.stats["gaps"]]) == ({}, ["broken-off"])
    seed = site.pages["/"]
    for site.pages["/"] in DOWN, seed:
        night(crawl, site)
        assert (changes(crawl), "broken-off" in [gap["code"] for gap in crawl.stats["gaps"]]) == ({}, True)
    site.pages["/a"] = page("edited", "/leaf")
    night(crawl, site)
    assert (changes(crawl), crawl.stats["gaps"]) == ({"/a": "changed"}, [])


def stub(target):
    return f'<meta http-equiv=refresh content="0; url={target}#top">Redirecting'


def start(serve, crawl, pages):
    night(crawl, site := serve(pages))
    changes(crawl), pruned(crawl)
    return site


@pytest.mark.parametrize("move", [lambda target: moved(target, 301), stub])
def test_a_moved_page_goes_once_its_new_url_answers(serve, crawl, move):
    site = start(serve, crawl, home("/old") | {"/old": page("old")})
    site.pages |= {"/old": move("/between"), "/between": move("/new"), "/new": DOWN}
    night(crawl, site)
    assert (changes(crawl), pruned(crawl)) == ({}, ["old.txt"])
    site.pages["/new"] = page("old")
    night(crawl, site)
    assert (changes(crawl), pruned(crawl)) == ({"/old": "removed", "/new": "added"}, ["new.txt"])


@pytest.mark.parametrize(
    "trouble",
    [DOWN, Answer(status=403), moved("/steady0"), "<div id=root></div><script src=/app.js></script>", ""],
)
def test_a_hub_in_trouble_keeps_what_is_behind_it_and_hides_no_other_removal(serve, crawl, trouble):
    pages = home("/hub", "/other") | {
        "/hub": page("hub", "/leaf"),
        "/leaf": page("leaf"),
        "/other": page("x"),
    }
    site = start(serve, crawl, pages)
    site.pages |= home("/hub") | {"/hub": trouble}
    for expected in {"/other": "removed"}, {}:
        night(crawl, site)
        assert (changes(crawl), pruned(crawl)) == (expected, ["hub.txt", "leaf.txt"])
    site.pages["/hub"] = pages["/hub"]
    night(crawl, site)
    assert changes(crawl) == {}
    site.pages["/hub"] = MISSING
    night(crawl, site)
    assert (changes(crawl), pruned(crawl)) == ({"/hub": "removed", "/leaf": "removed"}, [])


def test_a_section_under_maintenance_is_kept_until_a_restart_accepts_it(serve, crawl):
    pages = {path: page(path) for path in [*SECTION, "/leaf"]} | {"/a": page("a", "/leaf")}
    site, tokens = start(serve, crawl, home(*SECTION) | pages), itertools.count()
    site.pages |= dict.fromkeys(SECTION, lambda _: f"<title>Sorry</title>Request {next(tokens)}")
    seed = site.pages["/"]
    for site.pages["/"] in seed, DOWN, seed:
        night(crawl, site)
        assert "same-body" in [gap["code"] for gap in crawl.stats["gaps"]]
        assert (changes(crawl), pruned(crawl)) == ({}, ["a.txt", "b.txt", "c.txt", "leaf.txt"])
    night(crawl, site, refresh=False, restart=True)
    assert changes(crawl) == dict.fromkeys(SECTION, "changed") | {"/leaf": "removed"}
    night(crawl, site)
    assert crawl.stats["gaps"] == []


def test_a_selector_that_stops_matching_or_is_mistyped_empties_no_page(serve, crawl):
    night(crawl, site := serve(home()), content_selector="main")
    changes(crawl)
    site.pages["/steady0"] = site.pages["/steady0"].replace("main>", "div>")
    for selector in "main", "main", "mian":
        night(crawl, site, content_selector=selector)
        assert changes(crawl) == {}


def test_a_refresh_after_an_abandoned_replay_still_meets_a_wall(serve, crawl):
    site = start(serve, crawl, home("/a") | {"/a": page("a")})
    abandon_a_replay(crawl)
    site.pages["/"] = MAINTENANCE
    night(crawl, site)
    assert (changes(crawl), pruned(crawl), crawl.stats["gaps"][0]["code"]) == ({}, ["a.txt"], "wall")
