"""A resume whose settings let in more than the last run's did."""

import pytest
from sites import Answer, listing, to


def graph(**links):
    return {
        "/" + name.replace("home", ""): to(*(f"/{target}" for target in targets.split()))
        for name, targets in links.items()
    }


def depths(pages):
    return {path: page.depth for path, page in pages.items()}


@pytest.mark.parametrize("links", [True, False])
def test_a_shorter_route_moves_all_that_is_behind_it(serve, crawl, links):
    site = serve(graph(home="a x", a="b", b="c", c="d", d="e", e="", x="c"))
    crawl(site.url, depth=3, exclude="/x", links=links)
    assert depths(crawl(depth=4, exclude="")) == {
        "/": 0,
        "/a": 1,
        "/x": 1,
        "/b": 2,
        "/c": 2,
        "/d": 3,
        "/e": 4,
    }
    assert site.paths["/c"] == (1 if links else 2)


def test_a_depth_that_is_given_later_finds_the_shortest_paths(serve, crawl):
    site = serve(graph(home="a x", a="b", b="c", c="d", d="", x="c"))
    crawl(site.url, exclude=["/x", "/d"])
    crawl(exclude="/d")
    assert crawl(exclude="", depth=3)["/d"].depth == 3


def test_a_nofollow_route_counts_once_it_is_allowed(serve, crawl):
    site = serve(graph(home="a", a="b", b="c", c=""))
    site.pages["/"] += "<a rel=nofollow href=/b></a>"
    assert "/c" not in crawl(site.url, depth=2)
    assert crawl(ignore_robots=True)["/c"].depth == 2


def test_an_asset_that_is_later_a_link_is_read_as_a_page(serve, crawl):
    site = serve(graph(a="b logo", b="c", c=""))
    site.pages |= {"/": "<img src=/b><img src=/logo>" + to("/a"), "/logo": Answer("", type="image/png")}
    assert set(crawl(site.url, assets=True, depth=1)) == {"/", "/a", "/b", "/logo"}
    assert crawl(depth=3)["/c"].depth == 3
    assert site.paths["/logo"] == 1


def test_a_linked_sitemap_is_read_once_sitemaps_are_wanted(serve, crawl):
    site = serve({"/": to("/sitemap.xml"), "/sitemap.xml": listing("urlset", "/orphan"), "/orphan": ""})
    assert "/orphan" not in crawl(site.url)
    assert "/orphan" in crawl(sitemaps=True)
