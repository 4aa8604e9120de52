"""Requests that leave no record: which redirects they follow, and when they are sent again."""

import pytest
from sites import MISSING, Answer, first, moved, plain, to

from crawler.features.linkcheck.probe import NAME

BUSY = Answer(status=500)


@pytest.mark.parametrize(("hops", "expected"), [(5, {"/"}), (6, {"/", "/x"})])
def test_robots_txt_is_followed_through_five_redirects(serve, crawl, hops, expected):
    chain = {f"/{hop}": moved(f"/{hop + 1}") for hop in range(1, hops)}
    rules = plain("User-agent: *\nDisallow: /x")
    site = serve({"/robots.txt": moved("/1"), **chain, f"/{hops}": rules, "/": to("/x"), "/x": ""})
    assert set(crawl(site.url)) == expected


def test_each_hop_has_its_own_retries(serve, crawl):
    rules = first(BUSY, plain("User-agent: *\nDisallow: /x"))
    site = serve({"/robots.txt": first(BUSY, moved("/rules")), "/rules": rules, "/": to("/x")})
    assert set(crawl(site.url, retries=1)) == {"/"}
    assert site.paths == {"/rules": 2, "/": 1}


@pytest.mark.parametrize(("target", "requests"), [(f"/en/{NAME}", 2), (f"/shut/{NAME}", 0), ("/other", 0)])
def test_a_probe_follows_only_an_allowed_redirect_that_keeps_its_name(serve, crawl, target, requests):
    site = serve({
        "/robots.txt": plain("User-agent: *\nDisallow: /shut"), "/": "<title>Home</title>",
        f"/{NAME}": moved(target), target: first(BUSY, MISSING),
    })  # fmt: skip
    pages = crawl(site.url, audit=True)
    assert (site.paths[f"/{NAME}"], site.paths[target], target in pages) == (1, requests, False)
