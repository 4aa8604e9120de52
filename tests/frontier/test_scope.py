"""The edges of a scope: a prefix whose seed redirects, and a sitemap on another site."""

import pytest
from sites import Answer, moved, to


def test_a_sitemap_that_is_another_sites_page_is_not_read(serve, crawl):
    other = serve({"/": to("/dead")})
    site = serve({"/": "", "/sitemap.xml": moved(other.url)})
    crawl(site.url, sitemaps=True, check_external=True, private="allow")
    assert set(other.paths) == {"/"}


@pytest.mark.parametrize(
    ("target", "reached"),
    [("/docs/3.2/", {"/docs/3.2/", "/docs/3.2/intro"}), ("/docs/", set()), ("/index.html", {"/index.html"})],
)
def test_a_prefix_follows_its_seed_but_never_to_a_parent(serve, crawl, target, reached):
    site = serve({"/docs/latest/": moved(target), target: to("intro", "/blog"), ...: ""})
    assert set(crawl(f"{site.url}/docs/latest/", scope="prefix")) == {"/docs/latest/", *reached}


def test_a_link_refused_before_the_prefix_moved_is_taken_up(serve, crawl):
    late = Answer(status=302, headers={"Location": "/v3/"}, wait=0.7)
    site = serve({"/blog/": to("/v3/hidden"), "/latest/": late, ...: ""})
    assert "/v3/hidden" in crawl(f"{site.url}/blog/", f"{site.url}/latest/", scope="prefix")
