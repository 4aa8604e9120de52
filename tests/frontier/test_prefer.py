"""--prefer, on a resume."""

import pytest
from sites import to


@pytest.mark.parametrize("depth", [None, 2])
def test_prefer_may_change_on_a_resume(serve, crawl, depth):
    site = serve({"/": to(*(f"/{folder}/{n}" for folder in "abc" for n in range(3))), ...: "A leaf"})
    assert list(crawl(site.url, prefer="/c/", max_pages=2, depth=depth)) == ["/", "/c/0"]
    assert "number 1 in" in crawl.why(f"{site.url}/c/1")["detail"]
    assert list(crawl(prefer="/b/", max_pages=3))[2] == "/b/0"
    assert list(crawl(prefer="", max_pages=4))[3] == "/a/0"
