"""A refresh that meets an outage, a maintenance page or a login form in place of a site."""

import itertools
import re
from pathlib import Path

import pytest
from driving import program
from sites import HANG_UP, MISSING, Answer, listing, moved, plain, to, until, web

PATHS = [f"/{n}" for n in range(6)]
MAINTENANCE = "<title>Maintenance</title><p>Back soon."
TOKENS = itertools.count()
EVERYWHERE = ["/", *PATHS]


def page(name, *links):
    return f"<title>{name}</title><p class=name>{name}</p>{to(*links)}"


def good(*more):
    return {"/": page("Home", *PATHS, *more), **{path: page(path) for path in PATHS}, "/robots.txt": MISSING}


def everything(crawl, *tables):
    """Less the times of links to other sites, which a night may have checked again."""
    exports = (crawl.ask("export", what).splitlines() for what in ("pages", "links", *tables))
    return [sorted(re.sub(r'("bytes": 0.*)"fetched_at.*', r"\1", row) for row in rows) for rows in exports]


def walls(crawl):
    return [gap["hint"] for gap in crawl.stats["gaps"] if gap["code"] == "wall"]


NIGHTS = {
    "an outage": ({"/": Answer(status=503)}, "no page could be read"),
    "no answer": ({"/": HANG_UP}, "no page could be read"),
    "robots.txt": ({"/robots.txt": plain("User-agent: *\nDisallow: /")}, "no page could be read"),
    "a maintenance page": ({"/": MAINTENANCE}, "fewer than half"),
    "a redirect": ({**dict.fromkeys(EVERYWHERE, moved("/sorry")), "/sorry": MAINTENANCE}, "fewer than half"),
    "most pages fail": (dict.fromkeys(PATHS, Answer(status=500)), "fewer than half"),
    "a crash": ({path: f"<title>{path}</title><div>" for path in PATHS}, "broke off"),
    "one body": (dict.fromkeys(PATHS, MAINTENANCE), "the same body"),
    "one body with a token": (
        dict.fromkeys(PATHS, lambda _: f"{MAINTENANCE}{next(TOKENS)}"),
        "the same body",
    ),
}


@pytest.mark.parametrize("night", NIGHTS)
def test_a_walled_site_stays_as_it_was_also_for_the_next_comparison(serve, crawl, night):
    other = serve({"/": "Elsewhere"})
    site, (wall, cause) = serve(good(other.url, "/left-out")), NIGHTS[night]
    crawl(site.url, content="text", check_external=True, private="allow", exclude="/left-out", retries=0)
    before = everything(crawl, "broken")
    site.pages |= wall
    for _ in range(2):
        crawl(refresh=True)
        assert cause in walls(crawl)[0]
        assert (everything(crawl, "broken"), crawl.rows("diff", "--json")) == (before, [])
        assert crawl.skips[f"{site.url}/left-out"] == "excluded"
        crawl.check_accounts()
    site.pages |= good(other.url, "/left-out") | {"/3": page("Edited")}
    crawl(refresh=True)
    assert (crawl.stats["gaps"], [row["url"] for row in crawl.rows("diff", "--json")]) == (
        [],
        [f"{site.url}/3"],
    )


def test_a_site_that_turns_nofollow_is_a_wall(serve, crawl):
    crawl((site := serve(good())).url)
    site.pages["/"] += "<meta name=robots content=nofollow>"
    crawl(refresh=True)
    assert ("fewer than half" in walls(crawl)[0], len(crawl.pages)) == (True, 7)


def test_one_notice_that_names_each_pages_address_is_a_wall_and_a_lost_title_is_not(serve, crawl):
    paths = [f"/{'long-' * n}name" for n in range(6)]
    texts = {path: f"<p>{'word ' * 300 * (n * 5 % 6)}" for n, path in enumerate(paths)}
    site = serve({"/": page("Home", *paths), **{path: page(path) + texts[path] for path in paths}})
    crawl(site.url)
    site.pages |= {path: page("Login required", *[f"/#{path}"] * 12) for path in paths}
    crawl(refresh=True)
    assert "the same body" in walls(crawl)[0]
    site.pages |= {path: page("Untitled") + texts[path] for path in paths}
    crawl(refresh=True)
    assert crawl.stats["gaps"] == []


@pytest.mark.parametrize(
    ("link", "on", "is_wall"),
    [("/?action=logout&key=", 7, True), ("/api/logout?", 1, False), ("/council-to-sign-off-plan?", 7, False)],
)
def test_credentials_that_expire_on_a_site_with_public_pages_are_a_wall(serve, crawl, link, on, is_wall):
    def for_a_member(key):
        pages = good("/private") | {"/private": page("Private")}
        return pages | {path: pages[path] + to(link + key) for path in EVERYWHERE[:on]}

    site, signed_in = serve(for_a_member("1")), {"header": "Cookie: a=1"}
    crawl(site.url, **signed_in)
    site.pages |= for_a_member("2")
    crawl(refresh=True, **signed_in)
    assert not walls(crawl)
    site.pages |= good() | {"/private": MISSING}
    for _ in range(2):
        crawl(refresh=True, **signed_in)
        assert ("/private" in crawl.pages) == is_wall
        assert ["seem to have expired" in hint for hint in walls(crawl)] == [True] * is_wall
    crawl(site.url, restart=True, **signed_in), crawl(refresh=True, **signed_in)
    assert not walls(crawl)


def test_no_sample_asks_for_a_link_that_has_become_unsafe(serve, crawl):
    edits = [f"{path}?do=edit" for path in PATHS]
    site = serve({"/": page("Home", *edits), **{path: page(path) for path in edits}})
    crawl(site.url)
    for site.pages["/"] in page("Home"), page("Home", *edits):
        crawl(refresh=True, header="Cookie: a=1")
        assert (walls(crawl), {site.paths[path] for path in edits}) == ([], {1})


def test_pages_that_always_had_one_title_are_no_wall_when_two_more_take_it(serve, crawl):
    site = serve(good() | {path: page("Shop") + path for path in PATHS[2:]})
    crawl(site.url)
    site.pages |= {path: page("Shop") + path for path in PATHS}
    crawl(refresh=True)
    assert crawl.stats["gaps"] == []


@pytest.mark.parametrize("gone", [MISSING, moved("/", 301)])
def test_a_site_that_has_really_shrunk_is_no_wall(serve, crawl, gone):
    site = serve(good())
    crawl(site.url)
    site.pages |= {"/": page("Home"), **dict.fromkeys(PATHS, gone)}
    assert (set(crawl(refresh=True)), crawl.stats["gaps"]) == ({"/"}, [])
    assert [row["change"] for row in crawl.rows("diff", "--json")].count("removed") == len(PATHS)


def test_a_section_of_one_body_is_a_gap_and_no_wall(serve, crawl):
    site = serve(good())
    crawl(site.url)
    site.pages |= dict.fromkeys(PATHS[:3], MAINTENANCE)
    assert crawl(refresh=True)["/0"].title == "Maintenance"
    assert [(gap["code"], gap["count"]) for gap in crawl.stats["gaps"]] == [("same-body", 3)]


def test_an_apps_pages_are_not_alike_for_their_shell_and_its_title(serve, crawl):
    program("chromium-headless-shell")
    app = "document.body.innerHTML = location.pathname + `{}`; document.title = {}"
    site = serve({...: "<body><script src=/app.js></script>"})
    for title in "location.pathname", "'Shop'":
        site.pages["/app.js"] = Answer(app.format(to(*PATHS[:3]), title), type="text/javascript")
        pages = crawl(site.url, render="always", refresh=True)
    assert ([page.title for page in pages.values()], crawl.stats["gaps"]) == (["Shop"] * 4, [])


def test_narrower_settings_and_restart_accept_a_smaller_site(serve, crawl):
    site = serve(good())
    crawl(site.url)
    assert (set(crawl(refresh=True, depth=0)), walls(crawl)) == ({"/"}, [])
    crawl(refresh=True, depth=None)
    site.pages["/"] = MAINTENANCE
    assert (crawl(restart=True)["/"].title, walls(crawl)) == ("Maintenance", [])


def test_a_refresh_of_a_crawl_that_was_narrowed_meets_no_wall(serve, crawl):
    crawl(serve({...: web(40)}).url)
    crawl(depth=1)
    assert (len(crawl(refresh=True)) < 10, crawl.stats["gaps"]) == (True, [])


def test_a_site_whose_pages_are_all_excluded_now_is_no_wall(serve, crawl):
    other = serve({"/old": page("Old"), "/down": Answer(status=500)})
    site = serve(good(f"{other.url}/old", f"{other.url}/down"))
    crawl(site.url, scope="any", private="allow", retries=0)
    assert ("/old" in crawl(refresh=True, exclude="/old"), walls(crawl)) == (False, [])


def test_a_site_that_is_crawled_from_its_sitemap_index_meets_a_wall_too(serve, crawl):
    site = serve(good())
    site.pages["/index.xml"] = listing("sitemapindex", f"{site.url}/map.xml")
    site.pages["/map.xml"] = listing("urlset", *(site.url + path for path in PATHS))
    before = set(crawl(f"{site.url}/index.xml"))
    site.pages = {...: MISSING}
    assert (set(crawl(refresh=True)), len(walls(crawl))) == (before, 1)


def test_each_site_is_judged_alone(serve, crawl):
    down, up = serve(good()), serve(good())
    flags = down.url, up.url, "--refresh", "--retries", 0, "-o", "pages.jsonl"
    crawl.start(*flags).ends()
    down.pages["/"], up.pages["/1"] = Answer(status=503), page("Edited")
    assert f"a wall on 1 site ({down.url}/)" in crawl.start(*flags).ends(4).err
    written = Path("pages.jsonl").read_text()
    assert (written.count('"status": 200'), "Edited" in written) == (14, True)


@pytest.mark.parametrize(("answer", "status"), [(Answer(status=503), 4), (HANG_UP, 1)])
def test_a_night_with_every_site_walled_replaces_no_file(serve, crawl, answer, status):
    site = serve(good())
    crawl(site.url)
    Path("pages.jsonl").write_text("the last good night")
    site.pages["/"] = answer
    crawl.start("resume", "--refresh", "--retries", 0, "-o", "pages.jsonl").ends(status)
    assert Path("pages.jsonl").read_text() == "the last good night"


def test_a_scrape_with_no_item_keeps_the_last_ones(serve, crawl):
    site = serve(good())
    crawl(site.url, each=".name", extract="name=:scope")
    before = everything(crawl, "items")
    site.pages |= {
        path: html.replace("class=name", "class=label")
        for path, html in good().items()
        if path != "/robots.txt"
    }
    crawl(refresh=True)
    assert "no page gave an item" in walls(crawl)[0] and everything(crawl, "items") == before


def test_a_kill_before_the_judgement_does_not_make_the_wall_the_next_baseline(serve, crawl):
    site = serve(good())
    crawl(site.url)
    before, asked = everything(crawl), len(site.visits)
    site.pages |= {"/": MAINTENANCE, **dict.fromkeys(PATHS, Answer("slow", wait=2))}
    command = crawl.start("resume", "--refresh")
    until(lambda: any(visit.path in PATHS for visit in site.visits[asked:]))
    command.destroy()
    assert [gap["code"] for gap in crawl.stats["gaps"]] == ["unfinished"]
    site.pages |= good() | {"/": MAINTENANCE}
    crawl(refresh=True)
    assert walls(crawl) and everything(crawl) == before


def test_another_sites_sitemap_and_its_pages_are_kept(serve, crawl):
    other = serve(
        {"/linked": "linked", "/listed": "listed", "/robots.txt": plain("User-agent: *\nDisallow: /no")}
    )
    other.pages["/sitemap.xml"] = plain(f"{other.url}/linked\n{other.url}/listed\n")
    home = serve({"/": to("/a"), "/a": to(f"{other.url}/linked", f"{other.url}/no")})
    crawl(home.url, scope="any", private="allow", audit=True, depth=2)
    pages, findings = ({*map(str, crawl.rows("export", table))} for table in ("pages", "findings"))
    assert "/listed" in str(pages)
    home.pages["/"] = Answer(status=500)
    crawl(refresh=True, retries=0)
    assert {*map(str, crawl.rows("export", "pages"))} == pages
    assert {*map(str, crawl.rows("export", "findings"))} == findings
