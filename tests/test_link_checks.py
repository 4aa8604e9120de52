"""Broken links in numbers: which are listed, what the totals say, and how the work grows."""

import re

from sites import MISSING, moved, to

from crawler.results.links import LinkCheck
from crawler.store import audit


def test_the_most_linked_url_is_listed_though_it_is_found_last(serve, crawl):
    pages = {"/": to(*(f"/gone{n}" for n in range(510)), *range(3)), ...: MISSING}
    site = serve(pages | {f"/{n}": f"{n}{to('/popular')}" for n in range(3)})
    said = crawl.start(site.url, "--fail-on-broken", "--quiet").ends(3).err
    listed = re.findall(r"(\S+)  \(404\)", said)
    assert (listed[0], len(listed)) == (f"{site.url}/popular", 500)
    assert "and 11 more broken URLs" in said
    assert "Found 513 broken links" in said

    report = crawl.ask("report", "-o", "-")
    assert re.search(r'class="url"[^>]*>([^<]+)', report)[1] == "/popular"
    assert "511 URLs, in 513 places" in report


def test_links_are_ranked_across_batches(serve, crawl):
    crawl(serve({"/": ""}).url)
    links = (("spread" if n % 15_000 == 14_999 else f"url{n}", "404", f"page{n}") for n in range(45_000))
    with crawl.folder.reading() as store:
        assert audit.most_linked(store, links, limit=2, sources=2) == (
            [("spread", "404", 3, ["page14999", "page29999"]), ("url0", "404", 1, ["page0"])],
            44_998,
            45_000,
        )


def test_missing_anchors_come_in_crawl_order_with_where_they_ended(serve, crawl):
    site = serve({
        "/": to("/a#here", "/old#caf%C3%A9", "/old#z", "/a#b", "/gone#x"), "/old": moved("/a"),
        "/a": "<p id=here><p id=café>" + to("/a#b"), "/gone": MISSING,
    })  # fmt: skip
    crawl(site.url, check_anchors=True)
    rows = [(it["source"], it["url"], it["final_url"]) for it in crawl.rows("export", "broken")]
    expected = [("/", "/gone", "/gone"), ("/", "/old#z", "/a"), ("/", "/a#b", "/a"), ("/a", "/a#b", "/a")]
    assert rows == [tuple(site.url + path for path in row) for row in expected]


def test_each_pages_anchors_are_read_once(serve, crawl):
    count = 600
    everything = to(*(f"/{n}#a" for n in range(count)))
    hubs = {f"/{n}": f"<p id=a>{n}{everything}" for n in range(3)}
    crawl(serve({**hubs, "/599": "<p>none", ...: "<p id=a>"}).url + "/0", check_anchors=True)
    statements = []
    with crawl.folder.reading() as store:
        store.db.set_trace_callback(statements.append)
        assert [link.url.rpartition("/")[2] for link in LinkCheck(store).broken()] == ["599#a"] * 3
    assert sum(it.startswith("SELECT status, anchors") for it in statements) == count
