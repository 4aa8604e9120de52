"""What is remembered across crawls: known URLs, the blocklist, refresh and diff."""

import threading
from contextlib import ExitStack

import pytest
from sites import HANG_UP, MISSING, Answer, moved, plain, to, until, web

from crawler import UsageError
from crawler.frontier.blocklist import Blocklist
from crawler.store.blocklist import BlockedHosts


def test_known_urls_stay_exact_under_a_poor_filter(serve, crawl, tmp_path):
    site = serve({"/": moved("/home"), "/home": to(*range(400)), ...: ""})
    had = ["/", "/home", "/unlinked", *(f"/{n}" for n in range(0, 400, 2))]
    (tmp_path / "had.txt").write_text("\n".join(f"{site.url}{path}?utm_id=1" for path in had))
    assert set(crawl(site.url, known="had.txt", error_rate=0.5, capacity=10)) == {
        "/",
        "/home",
        *(f"/{n}" for n in range(1, 400, 2)),
    }
    assert crawl.stats["skipped"] == {"known": 200}
    assert crawl.why(f"{site.url}/unlinked")["reason"] == "known"
    (tmp_path / "had.txt").unlink()
    assert len(crawl(depth=9)) == 202
    assert len(crawl(known="")) == site.paths.total() == 402


@pytest.mark.parametrize("source", ["old", "old.jsonl", "old.csv"])
def test_a_crawl_or_its_export_can_be_the_known_list(serve, crawl, crawls, source):
    site = serve({"/": to("/a"), ...: "line one\nhttp://not.invalid/a,url"})
    crawls("old")(site.url, content="html")
    for name in "old.jsonl", "old.csv":
        crawls("old").ask("export", "-o", name)
    site.pages["/"] = to("/a", "/b")
    crawl(site.url, max_pages=1)
    assert set(crawl(known=source)) == {"/", "/b"}


def test_a_block_covers_subdomains_and_lifting_it_reopens_the_crawl(serve, crawl, tmp_path):
    site = serve({...: ""})
    names = ["a.test", "x.ads.test", "bads.test"]
    (tmp_path / "hosts").write_text("0.0.0.0 ads.test\n")
    seeds = [f"http://{name}:{site.port}/{name}" for name in names]
    assert set(crawl(*seeds, resolve=[f"{it}:{site.host}" for it in names], block="hosts")) == {
        "/a.test",
        "/bads.test",
    }
    assert "/x.ads.test" not in crawl(restart=True)
    assert (crawl.ask("block", "list"), crawl.stats["state"]) == ("ads.test\n", "finished")
    crawl.ask("block", "remove", "ADS.test")
    assert crawl.stats["state"] == "stopped"
    assert len(crawl()) == 3


def test_a_running_crawl_follows_the_blocklist(serve, crawl):
    done = threading.Event()
    blocked = serve({"/": to(*range(150)), ...: Answer(wait=0.03)})
    other = serve({"/": lambda visit: done.wait(30) and ""})
    command = crawl.start(blocked.url, other.url, "--per-host", 1)
    until(lambda: len(blocked.paths) > 3)
    crawl.ask("block", "add", blocked.host)
    assert until(lambda: crawl.stats["skipped"].get("blocked")) == 151 - len(blocked.paths)
    blocked.pages[...] = ""
    crawl.ask("block", "remove", blocked.host)
    until(lambda: len(blocked.paths) == 151)
    done.set()
    command.ends()
    assert blocked.paths.total() == 151


def test_the_blocklists_filter_never_blocks_by_mistake(tmp_path):
    names = [f"h{n}.test" for n in range(300)]
    with BlockedHosts.open(tmp_path / "b") as hosts, ExitStack() as cleanup:
        seen = Blocklist(tmp_path / "b", cleanup, headroom=10, error_rate=0.9)
        for change, listed, expected in (
            (hosts.add, names[:200], names[:200]),
            (hosts.remove, names[190:], names[:190]),
        ):
            change(listed)
            assert seen.update()
            assert [name for name in names if seen.covering(f"www.{name}")] == expected


def tagged(body, **options):
    tag = f'"{hash(body)}"'
    return lambda visit: (
        Answer(status=304)
        if visit.headers["If-None-Match"] == tag
        else Answer(body, headers={"ETag": tag}, **options)
    )


def changes(crawl, site):
    return {
        row["url"].removeprefix(site.url): (row["change"], *row["changed"])
        for row in crawl.rows("diff", "--json")
    }


def test_an_unchanged_site_costs_only_304s_and_gives_whole_results(serve, crawl):
    date = "Wed, 01 Jan 2025 00:00:00 GMT"
    site = serve({
        "/": tagged("<title>Home</title><h1>Hi</h1>" + to("/a#no", "/gone", "http://o.invalid/")),
        "/a": lambda visit: Answer(status=304) if visit.headers["If-Modified-Since"] == date else Answer("a",
        headers={"Last-Modified": date}),
    })  # fmt: skip

    def results():
        volatile = dict.fromkeys(["fetched_at", "elapsed_ms", "not_modified"])
        pages = {row["url"]: row | volatile for row in crawl.rows("export")}
        return pages, crawl.rows("export", "links"), crawl.rows("export", "broken")

    crawl(site.url, content="markdown", extract="h=h1", check_anchors=True)
    before = results()
    for _ in range(2):
        assert [path for path, page in crawl(refresh=True).items() if page.not_modified] == ["/", "/a"]
        assert (results(), changes(crawl, site)) == (before, {})
    assert not any(page.not_modified for page in crawl(refresh=True, content="text").values())


def test_what_changed(serve, crawl):
    site = serve({
        "/": to("/title", "/body", "/hop", "/gone", "/back", "/orphan", "/file", "/same"),
        "/title": "<title>1</title>",
        "/body": "1", "/hop": moved("/same"), "/gone": "", "/orphan": "", "/same": "s", "/new": "",
        "/file": Answer(type="application/pdf", headers={"ETag": '"1"'}),
    })  # fmt: skip
    crawl(site.url)
    with pytest.raises(UsageError, match="--refresh"):
        crawl.ask("diff")
    site.pages |= {
        "/": to("/title", "/body", "/hop", "/gone", "/back", "/new", "/file", "/same"),
        "/title": "<title>2</title>",
        "/body": "2", "/hop": moved("/body"), "/gone": Answer(status=410), "/back": "",
        "/file": Answer(type="application/pdf", headers={"ETag": '"2"'}),
    }  # fmt: skip
    crawl(refresh=True)
    assert changes(crawl, site) == {
        "/": ("changed", "body"), "/title": ("changed", "title", "body"), "/body": ("changed", "body"),
        "/hop": ("changed", "redirect"), "/file": ("changed", "body"), "/gone": ("removed", "status"),
        "/orphan": ("removed",), "/back": ("added", "status"), "/new": ("added",),
    }  # fmt: skip
    assert "title: 1 -> 2" in crawl.ask("diff")
    assert "2 added, 5 changed, 2 removed since the previous crawl" in crawl.ask("report", "-o", "-")


@pytest.mark.parametrize(
    ("pages", "settings"),
    [({}, {"max_pages": 1}), ({}, {"depth": 0}), ({"/a": Answer(status=500)}, {}), ({"/a": HANG_UP}, {}),
     ({"/a": Answer(status=403)}, {}), ({"/": MISSING}, {}), ({"/a": moved("/login")}, {}),

     ({"/robots.txt": plain("User-agent: *\nDisallow: /a")}, {})],
)  # fmt: skip
def test_a_stopped_or_failing_crawl_never_makes_pages_look_removed(serve, crawl, pages, settings):
    site = serve({"/": to("/a"), "/a": to("/b"), "/b": ""})
    crawl(site.url)
    site.pages |= pages
    crawl(refresh=True, retries=0, **settings)
    assert "/b" not in changes(crawl, site)


def test_the_previous_results_survive_a_killed_refresh_and_a_failed_one(serve, crawl, crawls):
    page = web(150, wait=0.01)
    site = serve(
        {
            ...: lambda visit: (
                tagged(page(visit).body, wait=0.01)
                if visit.headers["If-None-Match"] is None
                else Answer(status=304, wait=0.01)
            )
        }
    )
    before = crawl(f"{site.url}/0", per_host=2)
    command = crawl.start(f"{site.url}/0", "--refresh")
    until(lambda: len(site.visits) > 200)
    command.destroy()
    assert all(page.not_modified for page in crawl(f"{site.url}/0", refresh=True).values())
    assert crawls("state/previous").pages == before
    before, site.pages["/0"] = crawl.pages, Answer(status=500)
    for _ in range(2):
        assert crawl(refresh=True, retries=0) == before
    assert crawls("state/previous").pages == before
