"""Endless sites end, and sites that only look endless lose nothing."""

import re
from urllib.parse import urlencode

import pytest
from sites import Answer, moved, plain, to

from crawler.features.traps.sampler import MISS_LIMIT
from features.traps.shapes import CAP, NOINDEX, crawl_together, page, prose, query

FACETS = {"farbe": 4, "groesse": 3, "marke": 5, "art": 2}


def test_a_shop_with_many_facets(serve, crawl):
    def shop(visit):
        if visit.path.startswith("/p/"):
            return page(f"Ware {visit.path}")
        chosen = query(visit)
        at = int(chosen.pop("seite", 0))
        stock = [
            n for n in range(60) if all(n % FACETS[name] == int(value) for name, value in chosen.items())
        ]
        clicks = [{**chosen, name: value} for name, size in FACETS.items() for value in range(size)]
        clicks += [{**chosen, "seite": at + 1}] * (len(stock) > 3 * at + 3)
        links = [f"/p/{n}" for n in stock[3 * at : 3 * at + 3]] + [
            f"/?{urlencode(click)}" for click in clicks
        ]
        return page("Laden", f"<p>{len(stock)} Artikel" + to(*links))

    pages = crawl(serve({...: shop}).url, max_pages=CAP, per_host=8)
    assert {f"/p/{n}" for n in range(60)} <= pages.keys()
    assert len(pages) < 1200


def empty_list(spelled):
    def listing(visit):
        n = int(re.search(r"\d+", visit.path)[0]) // (10 if "?" in spelled else 1)
        links = [spelled.format(n + 1), spelled.format(n + 2), *["/rare"] * (n == 102)]
        return page(f"Page {n}", to(*links), NOINDEX)

    return {"/": page("Home", to(spelled.format(2))), "/rare": "x", ...: listing}


def test_a_chain_is_followed_through_100_empty_pages(serve, crawl):
    sites = {spelled: empty_list(spelled) for spelled in ("/list/{}", "/list?start={}0")}
    for spelled, paths in crawl_together(serve, crawl, sites).items():
        assert "/rare" in paths, spelled
        assert 200 < len(paths) < 250, spelled


def nesting(links):
    def anywhere(visit):
        return page("Shop", to(*(links.format(prose(n, 1), path=visit.path) for n in range(6))))

    return {...: anywhere}


def test_a_path_that_keeps_nesting(serve, crawl):
    sites = {links: nesting(links) for links in ("{}/", "{path}{}/")}
    for links, paths in crawl_together(serve, crawl, sites, per_host=8).items():
        assert 1 < len(paths) < 250, links


def test_long_pages_that_keep_growing_and_say_nothing_end_too(serve, crawl):
    def anywhere(visit):
        links = to(*(f"{visit.path}{prose(n, 1)}/" for n in range(6)))
        return page("Shop", links) + f"<footer>{'x' * (20_000 + 200 * len(visit.path))}</footer>"

    assert 1 < len(crawl(serve({...: anywhere}).url, per_host=8, max_pages=CAP)) < 250
    assert crawl.stats["traps"]


def three_manuals(spelled):
    names = [spelled.format(n=n, word=prose(n, 2).replace(" ", "-")) for n in range(130)]

    def manual(visit):
        version, name = re.fullmatch(r"(/v./|/)(.*)", visit.path).groups()
        if not name:
            return page("Manual", to("/va/", "/vb/", *names[: 1 if "{n}" in spelled else None]))
        onward = names[names.index(name) + 1 :][:1]
        return page(prose(name, 3), to(*(version + link for link in onward)))

    return {...: manual}


def test_finite_copies_of_a_manual_are_fetched_whole(serve, crawl):
    sites = {spelled: three_manuals(spelled) for spelled in ("page{n}.html", "{word}/")}
    for spelled, paths in crawl_together(serve, crawl, sites, per_host=8).items():
        assert len(paths) == 3 * 131, spelled


def facets(visit):
    """Three more links, none of which leads to anything new."""
    return page("List", to(*(f"/list?by={prose((visit.path, n), 2).replace(' ', '-')}" for n in range(3))))


@pytest.mark.parametrize(
    ("routes", "error_rate"), [(["page", "sitemap"], 1e-6), (["page", "seed", "redirect"], 0.5)]
)
def test_a_closed_link_is_fetched_when_another_route_finds_it(serve, crawl, routes, error_rate):
    site = serve({"/": page("Home", to("/list")), ...: facets})
    assert MISS_LIMIT < len(crawl(site.url, capacity=4, error_rate=error_rate)) < 3 * MISS_LIMIT
    for route in routes:
        closed, skipped = next(iter(crawl.skips)), len(crawl.skips)
        answers = {"page": page("New", to(closed)), "sitemap": plain(closed), "redirect": moved(closed)}
        site.pages |= {closed.removeprefix(site.url): Answer(status=404), f"/{route}": answers.get(route)}
        seed = closed if route == "seed" else f"{site.url}/{route}"
        assert closed.removeprefix(site.url) in crawl(seed), route
        assert crawl.stats["traps"][0]["skipped"] == skipped - 1, route


def test_links_that_wait_count_as_queued(serve, crawl):
    waiting = [f"/list?by={name}" for name in "abcdef"]
    site = serve({"/": page("Same", to("/list", "/one", "/two"), NOINDEX), "/one": "Tea", "/two": "Cup"})
    site.pages["/list"] = page("Same", to(*waiting), NOINDEX)
    assert crawl(site.url, max_pages=4, per_host=1).keys() == {"/", "/list", "/one", "/two"}
    stats = crawl.stats
    assert (stats["state"], stats["queued"], stats["skipped"], crawl.skips) == ("stopped", 6, {}, {})
    assert {crawl.why(site.url + path)["state"] for path in waiting} == {"queued"}


def test_a_sample_keeps_its_depth_when_a_longer_route_admits_it(serve, crawl):
    site = serve(
        {
            "/": page("Home", to("/list", "/a")),
            "/list": page("List", to("/item?id=x"), NOINDEX),
            "/a": page("A", to("/b")),
            "/b": page("B", to("/item?id=x")),
            "/item?id=x": page("Item", to("/last")),
            "/last": "The end",
        }
    )
    assert crawl(site.url, depth=3)["/last"].depth == 3


def test_patterns_are_judged_within_one_site(serve, crawl):
    def notes(visit):
        n = int(query(visit).get("id", 0))
        return page("Note", prose(n) + to(*(f"/?id={k}" for k in (2 * n + 1, 2 * n + 2) if k < 90)))

    crawl(serve({...: notes}).url, serve({...: notes}).url)
    assert len(crawl.records) == 180


def test_a_folder_has_no_learned_traps(crawl, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/index.html").write_text(page("Home", to("list.html")))
    (tmp_path / "site/list.html").write_text(page("Home", to(*(f"list.html?by={n}" for n in range(60)))))
    assert len(crawl(str(tmp_path / "site"))) >= 62


@pytest.mark.parametrize(("seed", "steps"), [("/find?q=a", "ab"), ("/find/a", ["/1", "/2"])])
def test_a_crawl_in_many_short_runs_ends_as_one_run_does(serve, crawls, seed, steps):
    def search(visit):
        return page("Search", "Nothing was found" + to(*(visit.path + step for step in steps)))

    url, sliced = serve({"/": "Home", ...: search}).url.rstrip("/") + seed, crawls("sliced")
    whole = len(crawls("whole")(url, per_host=1, max_pages=CAP))
    for limit in range(20, whole + 20, 20):
        sliced(url, per_host=1, max_pages=limit)
    assert sliced.stats["queued"] == 0
    assert len(sliced(max_pages=CAP)) == whole
