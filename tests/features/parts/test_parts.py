"""A crawl split into parts. Most tests compare the parts together with one crawl of the same sites."""

import asyncio
import json
import signal
from collections import Counter

import pytest
from redis_servers import Cluster, Kvrocks, Server
from sites import Answer, moved, plain, to, until

from crawler import UsageError, api
from crawler.app.settings import read_settings
from crawler.core.settings.tuning import Tuning
from crawler.features.parts import membership
from crawler.features.parts.membership import State, Status
from crawler.features.parts.split import Split


@pytest.fixture
def server(request, tmp_path):
    server = getattr(request, "param", Server)(tmp_path)
    yield server
    server.stop()


@pytest.fixture
def sites(serve):
    """One site in each of two parts."""
    addresses = [f"127.0.0.{n}" for n in range(2, 30)]
    owners = {Split("1/2").owner(f"http://{it}/"): it for it in addresses}
    return serve({}, owners[1]), serve({}, owners[2])


@pytest.fixture
def parts(crawls, server):
    class Parts:
        both = crawls("one"), crawls("two")

        async def run(self, number, *seeds, tuning=None, **settings):
            own = {"state": self.both[number - 1].state, "part": f"{number}/2", "redis": server.url}
            given = read_settings({"parsers": 1, **own, **settings})
            given["tuning"] = Tuning(**(tuning or {}))
            async with asyncio.timeout(60):
                async for _ in api.pages(seeds, given):
                    pass

        def __call__(self, *seeds, **settings):
            async def run():
                await asyncio.gather(self.run(1, *seeds, **settings), self.run(2, *seeds, **settings))

            asyncio.run(run())
            for part in self.both:
                part.check_accounts()

        def start(self, number, *arguments):
            flags = "--part", f"{number}/2", "--redis", server.url, "--parsers", 1
            return self.both[number - 1].start(*arguments, *flags)

        def rows(self, *arguments):
            return self.both[1].rows(*arguments, "--state", self.both[0].state)

        def equal_one_crawl(self, *seeds, **settings):
            (whole := crawls("whole"))(*seeds, **settings)
            for table, fields in (
                ("pages", ("url", "status", "error", "depth", "parent", "redirect")),
                ("skipped", ("url", "reason", "depth", "parent")),
                ("links", ("source", "url")),
            ):
                ours, its = (
                    Counter(tuple(row[name] for name in fields) for row in rows)
                    for rows in (self.rows("export", table), whole.rows("export", table))
                )
                assert ours == its

        @property
        def urls(self):
            return sorted(row["url"] for row in self.rows("export", "pages"))

    return Parts()


def zigzag(sites, size, wait=0.0):
    """A tree whose pages' children are on both sites. Gives its URLs."""
    urls = [f"{sites[n % 2].url}/{n}" for n in range(size)]
    for n in range(size):
        body = f"<title>{n}</title>" + to(*urls[4 * n + 1 : 4 * n + 5], *urls[:2])
        sites[n % 2].pages[f"/{n}"] = Answer(body, wait=wait)
    return urls


def test_a_domain_has_one_owner():
    split = Split("3/50")
    same = "http://a.co.uk/", "https://www.a.co.uk:8/", "http://b.c.a.co.uk./x"
    assert len(set(map(split.owner, same))) == 1
    shares = Counter(split.owner(f"http://site{n}.co.uk/") for n in range(5000))
    assert sorted(shares) == list(range(1, 51))
    assert max(shares.values()) < 150


@pytest.mark.parametrize("server", [Server, Cluster, Kvrocks], indirect=True)
def test_the_parts_make_one_crawl(parts, sites, server):
    urls = zigzag(sites, 30)
    parts(urls[0], scope="any", private="allow")
    assert server.keys() == []
    assert all(count == 1 for site in sites for count in site.paths.values())
    assert parts.urls == sorted(urls)
    figures = json.loads(parts.both[0].ask("stats", "--json", "--state", parts.both[1].state))
    assert (figures["state"], figures["by_status"], figures["outbox"]) == ("finished", {"200": 30}, {})
    assert "30 pages" in parts.both[0].ask("stats", "--state", parts.both[1].state)
    assert parts.both[1].why(urls[9])["path"] == [urls[2]]
    assert "part 2/2" in parts.both[0].why(urls[9])["detail"]
    with parts.both[0].folder.reading() as store:  # Every page links to the second.
        assert store.db.execute("SELECT count(*) FROM outbound WHERE url = ?", urls[1:2]).fetchone() == (1,)
    asyncio.run(parts.run(2))  # Once they have finished, one does not wait for the other.


def test_routes_cross_with_their_links(parts, sites):
    a, b = sites
    a.pages |= {
        "/docs/": to(f"{b.url}/docs/in", f"{b.url}/out", f"{b.url}/v2/moved", "loop", "gate", "http://[bad")
        + f"<a rel=nofollow href={b.url}/docs/no></a>",
        "/robots.txt": plain(f"Sitemap: {b.url}/map.xml"),
        "/docs/loop": moved(f"{b.url}/docs/loop"),
        "/docs/gate": lambda it: (
            "in" if it.headers["Cookie"] else moved(f"{b.url}/docs/sso", **{"Set-Cookie": "a=1"})
        ),
    }
    b.pages |= {
        "/docs/": moved("/v2/"),
        "/map.xml": Answer(f"<urlset><url><loc>{a.url}/docs/listed</loc></url></urlset>", type="text/xml"),
        "/docs/loop": moved(f"{a.url}/docs/loop"),
        "/docs/sso": moved(f"{a.url}/docs/gate"),
    }
    seeds, settings = (f"{a.url}/docs/", f"{b.url}/docs/"), {"scope": "prefix", "sitemaps": True}
    parts(*seeds, **settings)
    parts.equal_one_crawl(*seeds, **settings)
    assert {f"{b.url}/v2/moved", f"{a.url}/docs/listed"} < set(parts.urls)
    pages = parts.both[0].pages
    assert (pages["/docs/gate"].status, pages["/docs/loop"].error) == (200, "redirect_loop")


def test_a_shorter_route_that_comes_late_takes_the_crawl_further(parts, sites):
    a, b = sites
    a.pages |= {"/": to("/a"), "/a": to("/b"), "/b": to(f"{b.url}/c"), "/d": to("/e")}
    b.pages |= {"/c": to(f"{a.url}/d")}
    b.pages["/"] = lambda _: until(lambda: f"{b.url}/c" in parts.both[1].skips) and to(f"{a.url}/b")
    parts(a.url, b.url, depth=2)
    assert parts.both[1].pages["/c"].depth == 2
    b.pages["/"] = to(f"{a.url}/b")
    parts.equal_one_crawl(a.url, b.url, depth=2)
    parts(depth=3)
    assert parts.both[0].pages["/d"].depth == 3


def test_a_handlers_requests_cross(parts, sites, tmp_path):
    a, b = sites
    a.pages["/"], b.pages["/form"] = "start", lambda visit: visit.body
    (tmp_path / "script.py").write_text(
        "import crawler\n"
        "def handle(response):\n"
        f"    yield [crawler.Request('{b.url}/form', got, form={{'n': n}}, meta={{'n': n}}) for n in 'xy']\n"
        "def got(response):\n"
        "    yield {'text': response.text, **response.meta}\n"
    )
    parts(a.url, script="script.py", private="allow")
    assert sorted(parts.rows("export", "items"), key=str) == [{"text": f"n={n}", "n": n} for n in "xy"]


def test_an_endless_site_that_spans_parts_ends(parts, sites):
    a, b = sites

    def page(visit):
        links = (f"{it.url}/list?sort={visit.path.partition('=')[2]}{n}" for it in sites for n in "ab")
        return "<title>The same</title><p>The same words.</p>" + to(
            *(it for it in links if visit.headers["Host"] not in it)
        )

    a.pages[...] = b.pages[...] = page
    parts(a.url, b.url)
    assert "trap" in {row["reason"] for row in parts.rows("export", "skipped")}


def test_assets_stay_with_their_page(parts, sites):
    a, b = sites
    a.pages["/"] = f"<img src={b.url}/a.png>"
    parts(a.url, warc=True, assets=True, private="allow")
    assert (list(parts.both[0].pages), parts.both[1].pages) == (["/", "/a.png"], {})


def test_a_refresh_follows_the_links_of_unchanged_pages(parts, sites):
    a, b = sites
    for site, path, body in (a, "/", to(f"{b.url}/1")), (b, "/1", to(f"{a.url}/2")), (a, "/2", "end"):
        site.pages[path] = lambda visit, body=body: (
            Answer(status=304) if visit.headers["If-None-Match"] else Answer(body, headers={"ETag": '"1"'})
        )
    parts(a.url, scope="any", private="allow")
    parts(refresh=True)
    assert [row["not_modified"] for row in parts.rows("export", "pages")] == [True] * 3


def test_links_that_were_skipped_without_redis_are_sent_later(parts, sites):
    urls = zigzag(sites, 12)
    parts(*urls[:2], redis=None)
    assert parts.both[0].skips == dict.fromkeys([urls[1], urls[3], urls[9], urls[11]], "part")
    parts()
    assert (parts.urls, parts.rows("export", "skipped")) == (sorted(urls), [])


def test_a_part_that_owns_nothing_exits_0(crawl, sites):
    assert "none of the URLs" in crawl.start(sites[0].url, "--part", "2/2").ends().err
    assert not sites[0].visits


def test_kills_and_a_redis_that_freezes_and_is_wiped(parts, sites, server):
    urls = zigzag(sites, 120, wait=0.05)
    one = parts.start(1, *urls[:2])
    until(lambda: parts.both[0].folder.store.exists() and parts.both[0].stats["outbox"])
    two = parts.start(2, *urls[:2])
    until(lambda: sites[1].paths.total() > 10)
    server.send_signal(signal.SIGSTOP)
    two.destroy()
    server.stop()
    until(lambda: "wait on disk" in one.err)
    server.start()
    two = parts.start(2, *urls[:2])
    until(lambda: sites[0].paths.total() > 40)
    server.client.flushall()
    for command in one, two:
        command.ends()
    assert (parts.urls, server.keys()) == (sorted(urls), [])


def test_a_frozen_part_grows_the_outbox_and_not_redis(parts, sites, server):
    a, b = sites
    b.pages["/"] = "idle"
    a.pages["/"] = lambda _: until(lambda: frozen) and to(*(f"/{n}" for n in range(6)))
    a.pages[...] = lambda it: Answer(to(*(f"{b.url}{it.path}/{n}" for n in range(500))), wait=0.3)
    frozen, flags = [], (a.url, b.url, "--depth", 1, "--per-host", 1, "--follow-traps")
    one, two = parts.start(1, *flags), parts.start(2, *flags)
    until(lambda: b.paths and server.client.hlen(b"bloom-crawler:{default}:parts") == 2)
    two.send_signal(signal.SIGSTOP)
    frozen.append(True)
    until(lambda: parts.both[0].stats["outbox"] == {"2": 3000})
    assert server.client.xlen(b"bloom-crawler:{default}:parts:links:2") == 1
    two.send_signal(signal.SIGCONT)
    for command in one, two:
        command.ends()
    assert parts.both[1].stats["skipped"] == {"depth": 3000}


def test_a_part_that_leaves_does_not_hold_up_the_others(parts, sites, server):
    urls, left = zigzag(sites, 12), []
    sites[0].pages["/0"] = lambda _, page=sites[0].pages["/0"]: until(lambda: left) and page
    one = parts.start(1, urls[0], "--scope", "any", "--private", "allow")
    until(server.keys)
    left.append(asyncio.run(parts.run(2, urls[0], scope="any", private="allow", max_time=0.2)))
    assert "the outbox for part 2/2 still holds 4 links" in one.ends(4).err
    assert parts.both[0].stats["state"] == "stopped"
    parts()
    assert parts.urls == sorted(urls)


def test_a_part_that_had_left_is_given_a_moment_to_come_back(parts, sites):
    urls = zigzag(sites, 6)
    asyncio.run(parts.run(2, *urls[:2], max_time=0.2))
    asyncio.run(parts.run(1, *urls[:2], tuning={"part_restart_wait": 0.3}))
    assert (parts.both[0].stats["state"], parts.both[0].stats["outbox"]) == ("stopped", {"2": 2})


def test_a_part_that_never_comes_is_given_up(parts, sites):
    urls = zigzag(sites, 6)
    asyncio.run(parts.run(1, *urls[:2], tuning={"max_part_wait": 0.3}))
    assert (parts.both[0].stats["state"], parts.both[0].stats["outbox"]) == ("stopped", {"2": 2})


def test_a_page_limit_holds_for_each_part(parts, sites):
    urls = zigzag(sites, 30)
    parts(*urls[:2], max_pages=3)
    assert [len(part.pages) for part in parts.both] == [3, 3]
    parts(max_pages=None)
    assert parts.urls == sorted(urls)


def test_a_part_with_no_work_of_its_own_comes_back_when_a_limit_is_lifted(parts, sites, server):
    a, b = sites
    a.pages["/"], b.pages["/"], b.pages["/more"] = "", to("/more"), to(f"{a.url}/late")
    parts(a.url, b.url, max_pages_per_host=1)

    async def again():
        first = asyncio.create_task(parts.run(1, max_pages_per_host=None))
        await asyncio.to_thread(until, lambda: first.done() or server.keys())
        assert not first.done()
        await asyncio.gather(first, parts.run(2, max_pages_per_host=None))

    asyncio.run(again())
    assert f"{a.url}/late" in parts.urls


def test_a_finished_crawl_is_tried_again_only_if_no_part_has_read_a_page(parts, sites):
    a, b = sites
    a.pages["/"] = b.pages["/"] = Answer(status=403)
    parts(a.url, scope="any", private="allow")
    a.pages["/"] = to(b.url)
    parts(a.url)
    assert [part.pages["/"].status for part in parts.both] == [200, 403]
    b.visits.clear()
    asyncio.run(parts.run(2, a.url))  # It would wait for the other part, which has no cause to come.
    assert (parts.both[1].stats["state"], b.visits) == ("finished", [])


def test_strip_param_reaches_the_links_that_wait_in_an_outbox(parts, sites):
    a, b = sites
    a.pages |= {"/": to(f"{b.url}/x?ref=1", f"{b.url}/x?ref=2", "/go"), "/go": moved(f"{b.url}/y?ref=1")}
    asyncio.run(parts.run(1, a.url, b.url, tuning={"max_part_wait": 0.1}))
    parts(a.url, b.url, strip_param="ref")
    assert set(b.paths) == {"/", "/x", "/y?ref=1"}


def test_a_part_that_starts_over_is_sent_its_links_again(parts, sites):
    urls = zigzag(sites, 12)
    parts(*urls[:2])

    async def again():
        await asyncio.gather(parts.run(2, restart=True), parts.run(1, retry_failed=True))

    asyncio.run(again())
    assert parts.urls == sorted(urls)
    assert sites[0].paths.total() == 6


async def test_a_part_that_disagrees_is_refused(parts, sites, server, tmp_path):
    seed = sites[0].url
    running = asyncio.create_task(parts.run(1, seed, depth=3))
    await asyncio.to_thread(until, server.keys)
    for settings, cause in (
        ({"part": "2/3", "depth": 3}, "split into 2 parts, not 3"),
        ({"part": "1/2", "depth": 3}, "already has a part 1/2"),
        ({"exclude": "x"}, "disagree on --depth, --exclude"),
    ):
        with pytest.raises(UsageError, match=cause):
            await parts.run(2, seed, **settings)
        assert not parts.both[1].state.exists()
    with pytest.raises(UsageError, match=r"disagree on the seeds.*--restart"):
        await parts.run(2, seed, sites[1].url, depth=3, state=tmp_path / "other")
    await asyncio.gather(running, parts.run(2, seed, depth=3, concurrency=3))


def test_a_worker_is_told_that_parts_take_none(parts, sites, server):
    parts.start(1, sites[0].url)
    until(server.keys)
    worker = parts.both[1].command("worker", "--redis", server.url)
    until(lambda: "take no workers" in worker.err)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        *(({"part": it}, "K/N") for it in ("0/2", "3/2", "2", "a/b", "1/0", 1)),
        ({"part": "1/2", "audit": True}, "--audit cannot"),
        ({"part": "1/2", "fail_on_broken": True}, "--fail-on-broken cannot"),
        ({"part": "1/101", "redis": "redis://127.0.0.1:1"}, "at most 100"),
    ],
)
def test_what_cannot_be_a_part(crawl, sites, settings, cause):
    with pytest.raises(UsageError, match=cause):
        crawl(sites[0].url, **settings)


def test_a_resume_cannot_change_the_part(crawl, sites):
    crawl(sites[0].url, part="1/2")
    for settings in {"part": "1/3"}, {"part": "2/2", "refresh": True}, {"part": None}:
        with pytest.raises(UsageError, match="is part 1/2"):
            crawl(**settings)
    crawl(forget_settings=True)
    assert crawl.stats["settings"]["part"] == "1/2"


def status(number, state=State.IDLE, sent=0, received=0, **more):
    other = str(3 - number)
    links = {"sent": {other: sent}, "received": {other: (f"crawl {other}", received)}}
    return Status(number, 2, f"crawl {number}", "", 0, {}, state=state, **links)._replace(**more)


@pytest.mark.parametrize(
    ("statuses", "gone", "is_over"),
    [
        ([status(1, sent=5, received=7), status(2, sent=7, received=5)], [], True),
        ([status(1)], [], False),
        ([status(1), status(2, State.WORKING)], [], False),
        ([status(1, sent=5), status(2, received=4)], [], False),
        ([status(1, crawl="another"), status(2)], [], False),
        ([status(1, sent=5, gone=[2]), status(2, State.LEFT, sent=3)], [2], True),
        ([status(1), status(2, State.LEFT, sent=3)], [2], False),
    ],
)
def test_when_the_parts_have_ended(statuses, gone, is_over):
    assert membership.is_over({it.number: it for it in statuses}, 2, gone) == is_over


def test_a_nofollow_link_that_is_allowed_later_is_the_shorter_route(parts, sites):
    a, b = sites
    a.pages |= {"/": f"<a rel=nofollow href={b.url}/far></a>" + to("/next"), "/next": to(f"{b.url}/far")}
    b.pages["/far"] = "far"
    parts(a.url, scope="any", private="allow", depth=1)
    assert f"{b.url}/far" not in parts.urls
    parts(ignore_robots=True)
    assert parts.both[1].pages["/far"].depth == 1
