"""--strip-param, as a rule and on a resume."""

import pytest
from features.traps.shapes import page
from sites import Answer, moved, to

from crawler.core import parameters

SITE = "http://a.test"


@pytest.mark.parametrize(
    ("target", "expected"),
    [("/?ref_a=1&id=2", "/?id=2"), ("/?ref_=1", "/"), ("/?xref_a=1&sort2=1", "/?xref_a=1&sort2=1"),
     ("/?sort&f%5B%5D=1&a=sort", "/?a=sort"), ("/ref_a", "/ref_a")],
)  # fmt: skip
def test_parameters_are_stripped(target, expected):
    assert parameters.stripper(["ref_*", "sort", "f[]"])(SITE + target) == SITE + expected


def test_strip_param_may_change_on_a_resume(serve, crawl, caplog):
    home = Answer(to("/a?ref=1", "/a?ref=2", "/go"), headers={"ETag": '"1"'})
    site = serve({"/": lambda visit: Answer(status=304) if visit.headers["If-None-Match"] else home})
    site.pages |= {"/go": moved("/b?ref=3"), ...: lambda visit: page(visit.path, to("/c?ref=4"))}
    crawl(site.url, max_pages=1)
    assert crawl(max_pages="none", strip_param="r*").keys() == {"/", "/a", "/go", "/b?ref=3", "/c"}
    assert "/c?ref=4" not in crawl(strip_param="", replay=False)
    assert "read without this --strip-param: --replay" in caplog.text
    assert {"/a?ref=1", "/a?ref=2", "/c?ref=4"} <= crawl().keys() and site.paths["/"] == 1
    assert "/a?ref=1" not in crawl(refresh=True, strip_param="ref")
