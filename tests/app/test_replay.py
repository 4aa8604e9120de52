"""Stored responses: what a replay reads, what it fetches, and what is kept from night to night."""

import asyncio
import json
import resource
import sqlite3
from contextlib import closing
from dataclasses import replace
from functools import partial

import pytest
from sites import HANG_UP, Answer, first, listing, moved, plain, to, web

import crawler
from crawler.core import urls
from crawler.core.errors import StateError, UsageError
from crawler.store.responses import Responses

PRICES = {"extract": {"price": "b"}}
JSON = "application/json"


def shop(size=6):
    pages = {f"/{n}": f"<title>Tea {n}</title><b>{n}.50</b><img src=/{n}.png>{to('/')}" for n in range(size)}
    return {"/": to(*pages), **pages}


def tagged(body, **options):
    tag = f'"{hash(body)}"'
    return lambda visit: (
        Answer(status=304)
        if visit.headers["If-None-Match"] == tag
        else Answer(body, headers={"ETag": tag}, **options)
    )


def timeless(pages):
    return {path: replace(page, fetched_at="", elapsed_ms=0, parent=None) for path, page in pages.items()}


def sql(crawl, query, *values):
    with closing(sqlite3.connect(crawl.state / "responses.db")) as db, db:
        return db.execute(query, values).fetchall()


def stored(crawl, url):
    with crawl.folder.reading() as store, Responses.reading(crawl.state, store.meta.created_at) as responses:
        return (found := responses.get(urls.fingerprint(url))) and found.response()


def script(tmp_path, source):
    (path := tmp_path / "mine.py").write_text("import crawler\n" + source)
    return path


def test_every_kind_of_record_replays_with_no_request(serve, crawl, crawls):
    dead = serve({})
    dead.stop()
    odd = {
        "/old": moved("/1", 301),
        "/loop": moved("/pool"),
        "/pool": moved("/loop"),
        "/down": Answer(status=503),
        "/mute": HANG_UP,
        "/empty": "",
        "/big": "<b>1</b>" + "x" * 3000,
        "/file": Answer("x", type="image/png"),
        "/bare": Answer("<b>2</b>", type=None),
        "/noise": Answer("\0\1", type=None),
        "/s?utm_source=a": moved("/s"),
        "/s": "<b>3</b>",
        "/later": Answer(status=429, headers={"Retry-After": "0"}),
    }
    links = to(*(path for path in odd if path not in ("/s", "/pool")), "/gone", "/secret", dead.url)
    site = serve({**shop(), **odd, "/0": links, "/robots.txt": plain("User-agent: *\nDisallow: /secret")})
    settings = {"check_external": True, "private": "allow", "max_bytes": 2000, "retries": 0}
    crawl(site.url, **settings)
    fresh = crawls("fresh")
    fresh(site.url, **settings, **PRICES)
    times = {page.url: page.fetched_at for page in crawl.records if page.status}
    site.visits.clear()
    crawl(site.url, **PRICES)
    assert not site.visits
    by_url = [timeless({page.url: page for page in each.records}) for each in (crawl, fresh)]
    assert by_url[0] == by_url[1] and crawl.pages["/bare"].fields == {"price": ["2"]}
    assert crawl.skips == fresh.skips == {f"{site.url}/secret": "robots"}
    assert {page.url: page.fetched_at for page in crawl.records if page.status} == times


def test_a_replay_does_not_wait_for_a_crawl_delay(serve, crawl):
    site = serve(shop(40))
    crawl(site.url)
    assert len(crawl(site.url, delay=200, **PRICES)) == 41


def test_dropping_a_setting_replays_too(serve, crawl):
    site = serve(shop())
    crawl(site.url, assets=True, **PRICES)
    site.visits.clear()
    pages = crawl(site.url, assets=False, extract="")
    assert not site.visits and len(pages) == 7 and pages["/1"].fields is None
    assert len(crawl(site.url, assets=True)) == 13 and not site.visits


def test_a_request_in_a_replay_obeys_todays_robots_txt_and_the_delay(serve, crawl):
    site = serve(shop(3))
    crawl(site.url)
    site.pages["/robots.txt"] = plain("User-agent: *\nDisallow: /1.png\nCrawl-delay: 0.1")
    site.visits.clear()
    crawl(site.url, assets=True)
    assert [visit.path for visit in site.visits] in (
        ["/robots.txt", "/0.png", "/2.png"],
        ["/robots.txt", "/2.png", "/0.png"],
    )
    assert min(site.gaps) > 0.05


def test_a_host_that_is_down_keeps_no_stored_page_from_the_replay(serve, crawl):
    chain = {f"/{n}": f"<b>{n}</b><img src=/{n}.png>{to(f'/{n + 1}')}" for n in range(40)}
    site = serve(chain)
    crawl(f"{site.url}/0")
    site.stop()
    pages = crawl(assets=True, **PRICES)
    assert all(pages[path].fields for path in chain)
    assert "set-aside" in {gap["code"] for gap in crawl.stats["gaps"]}


def test_a_page_limit_is_spent_on_the_stored_pages(serve, crawl):
    site = serve({...: web(200)})
    before = crawl(f"{site.url}/0", max_pages=30, prefer="7$")
    site.visits.clear()
    assert crawl(max_pages=30, prefer="", **PRICES).keys() == before.keys() and not site.visits
    assert len(crawl(max_pages=None)) == 200 and len(site.paths) == 170


def test_what_was_not_downloaded_is_fetched_when_it_is_needed(serve, crawl):
    files = {
        "/notes": plain("Some notes."),
        "/feed": listing("urlset"),
        "/logo": Answer("x", type="image/png"),
    }
    site = serve({"/": to(*files), **files})
    crawl(site.url)
    site.visits.clear()
    assert crawl(content="text")["/notes"].content == "Some notes."
    assert "/notes" in site.paths and not {"/", "/logo"} & set(site.paths)
    site.visits.clear()
    crawl(content="markdown")
    assert not site.visits


def test_a_cut_body_is_fetched_again_only_for_a_higher_limit(serve, crawl):
    site = serve({"/": "x" * 3000 + "<b>1</b>"})
    crawl(site.url, max_bytes=2000)
    assert crawl(replay=True, max_bytes=1000)["/"].bytes == 1000 and site.paths["/"] == 1
    assert crawl(max_bytes=5000, **PRICES)["/"].fields == {"price": ["1"]} and site.paths["/"] == 2


def club(visit):
    if visit.path == "/":
        return to("/news", "/members") if visit.headers["Cookie"] else to("/news")
    return f"<title>{'all' if visit.headers['Cookie'] else 'teaser'}</title>"


@pytest.mark.parametrize("flags", [[], ["--parts", 2]])
def test_a_strangers_finished_crawl_does_not_pass_for_a_members(serve, crawl, flags):
    site, member = serve({...: club}), ("-H", "Cookie: member=1")
    crawl.start(site.url, *flags).ends()
    for _ in range(2):
        assert "read without credentials: --refresh" in crawl.start(site.url, *member).ends(2).err
    assert site.paths == {"/": 1, "/news": 1}
    crawl.start(site.url, *member, "--refresh").ends()
    assert [row["title"] for row in crawl.rows("export")].count("all") == 2
    assert "without credentials" not in crawl.start(site.url, *member).ends().err


def test_an_unfinished_crawl_only_says_that_it_had_no_credentials(serve, crawl):
    site = serve({...: club})
    crawl.start(site.url, "--max-pages", 1).ends()
    said = crawl.start(site.url, "-H", "Cookie: member=1").ends().err
    assert ("read without credentials: --refresh" in said, site.paths["/"]) == (True, 1)


def test_a_cookie_gate_is_passed_in_a_replay(serve, crawl):
    def gated(visit):
        return "<b>1</b>" if visit.headers["Cookie"] else moved("/gate")

    site = serve({"/": to("/a"), "/a": gated, "/gate": moved("/a", **{"Set-Cookie": "seen=1"})})
    crawl(site.url, exclude="/a")
    assert crawl(exclude="", **PRICES)["/a"].fields == {"price": ["1"]}
    site.visits.clear()
    assert crawl(replay=True)["/a"].status == 200 and not site.visits


def test_failures_replay_as_they_were_until_they_are_retried(serve, crawl):
    site = serve(
        {"/": to("/a", "/b"), **{path: first(Answer(status=500), "<b>1</b>") for path in ("/a", "/b")}}
    )
    crawl(site.url, retries=0, exclude="/b")
    assert crawl(**PRICES)["/a"].status == 500
    assert crawl(retry_failed=True)["/a"].status == 200
    assert crawl(exclude="")["/b"].status == 500
    assert crawl(retry_failed=True, content="text")["/b"].status == 200
    assert site.paths == {"/": 1, "/a": 2, "/b": 2}


def test_a_crawl_that_got_nothing_is_tried_again_and_not_replayed(serve, crawl):
    site = serve({"/": first(Answer(status=503), "<b>1</b>")})
    crawl(site.url, retries=0)
    assert crawl(site.url, **PRICES)["/"].fields and crawl.stats["gaps"] == []


def test_turning_on_an_archive_fetches_again_and_a_later_replay_keeps_it(serve, crawl):
    site = serve(shop(3))
    crawl(site.url)
    crawl(warc=True)
    archive = {path: path.read_bytes() for path in crawl.state.rglob("*.warc.gz")}
    crawl(**PRICES)
    assert site.paths == dict.fromkeys(shop(3), 2)
    assert archive and {path: path.read_bytes() for path in crawl.state.rglob("*.warc.gz")} == archive


def test_a_failed_fetch_costs_no_stored_body(serve, crawl):
    site = serve(shop(3))
    crawl(site.url)
    site.pages["/"] = Answer(status=503)
    assert crawl(warc=True, retries=0)["/"].status == 503
    assert len(crawl(warc=False, replay=True)) == 4


def test_no_replay_carries_on_and_says_what_is_missing(serve, crawl):
    site = serve(shop())
    crawl(site.url)
    assert crawl(replay=False, **PRICES)["/1"].fields is None
    (gap,) = crawl.stats["gaps"]
    assert gap["code"] == "late-settings" and "--replay" in gap["hint"]
    assert crawl()["/1"].fields and crawl.stats["gaps"] == []


def test_without_bodies_only_replay_fetches_again(serve, crawl):
    site = serve(shop(2))
    crawl(site.url, bodies=False)
    assert crawl(**PRICES)["/1"].fields is None and not (crawl.state / "responses.db").exists()
    assert [gap["code"] for gap in crawl.stats["gaps"]] == ["late-settings"]
    assert crawl(replay=True)["/1"].fields and site.paths["/1"] == 2
    with pytest.raises(UsageError, match="--no-bodies"):
        crawl(recheck_after="1h")
    with pytest.raises(UsageError, match="starts another"):
        crawl(replay=True, refresh=True)


def test_a_replay_keeps_seeds_known_urls_and_cookies(serve, crawl, tmp_path):
    site = serve({"/": Answer(to("/known", "/next"), headers={"Set-Cookie": "visitor=1"}), ...: "<b>1</b>"})
    (seeds := tmp_path / "seeds.txt").write_text(f"{site.url}/\n{site.url}/apart\n")
    (known := tmp_path / "known.txt").write_text(f"{site.url}/known\n")
    crawl(seeds=seeds, known=known, exclude="/next")
    seeds.unlink()
    assert crawl(exclude="", **PRICES).keys() == {"/", "/apart", "/next"}
    assert site.sent("Cookie")["/next"] == "visitor=1"
    assert crawl(refresh=True).keys() == {"/", "/apart", "/next"}


POSTING = """
def login(session):
    return session.post("{url}/login", form={{"password": "hunter2"}})
def handle(response):
    yield crawler.Request("{url}/search", found, json={{"q": "tea"}})
def found(response):
    yield {{"{field}": response.json()}}
"""


def test_an_edited_script_repeats_no_post_and_no_login(serve, crawl, tmp_path):
    site = serve({"/": "start", "/login": "welcome", "/search": Answer("7", type=JSON)})
    source = POSTING.replace("def login", "async def login").replace("return session", "await session")

    def run(field, status=0):
        path = script(tmp_path, source.format(url=site.url, field=field))
        return crawl.start(site.url, "--script", path).ends(status).err

    run("one")
    site.visits.clear()
    assert "Replaying 3 stored responses, since --script has changed" in run("two")
    assert not site.visits and crawl.rows("export", "items") == [{"two": 7}]
    assert b"welcome" not in (crawl.state / "responses.db").read_bytes()
    sql(
        crawl,
        "UPDATE bodies SET data = x'00' WHERE id IN (SELECT body FROM responses WHERE url LIKE '%search')",
    )
    assert "--retry-failed" in run("three", status=4) and not site.visits


def test_a_typo_in_a_script_costs_no_body(serve, crawl, tmp_path):
    site = serve(shop())
    good = "def handle(response):\n    yield {'url': response.url}\n    yield response.links()\n"
    crawl(site.url, script=script(tmp_path, good))
    site.visits.clear()
    crawl(script=script(tmp_path, good.replace("links()", "links('nav a')")), replay=True)
    assert len(crawl.rows("export", "items")) == 1
    crawl(script=script(tmp_path, good), replay=True)
    assert len(crawl.rows("export", "items")) == 7 and not site.visits


def test_a_request_with_other_headers_is_sent(serve, crawl, tmp_path):
    site = serve({"/": "start", "/word": lambda visit: visit.headers["Accept-Language"]})
    source = """
def handle(response):
    yield crawler.Request(response.url + "word", word, headers={{"Accept-Language": "{}"}})
def word(response):
    yield {{"word": response.text}}
"""
    for language in ("de", "fr"):
        crawl(site.url, script=script(tmp_path, source.format(language)), replay=True)
    assert crawl.rows("export", "items") == [{"word": "fr"}] and site.paths == {"/": 1, "/word": 2}


def test_from_python_a_changed_handler_is_replayed_only_when_asked(serve, crawl, tmp_path):
    site = serve({"/": "start"})

    def items(version, **settings):
        async def run():
            path = script(tmp_path, f"def handle(response):\n    yield {{'version': {version}}}\n")
            return [
                item async for item in crawler.scrape(site.url, script=path, state=crawl.state, **settings)
            ]

        return asyncio.run(run())

    assert items(1) == [{"version": 1}] and items(22) == []
    assert items(22, replay=True) == [{"version": 22}] and site.paths["/"] == 1


def test_no_secret_is_in_a_stored_header(serve, crawl):
    headers = {
        "Set-Cookie": "session=cookie-secret", "X-Api-Key": "given-secret", "X-Debug": "Bearer bearer-secret",
        "X-Auth-Token": "renewed-secret", "X-Seen": "cookie-secret", "X-Next-Page-Token": "page-2",
    }  # fmt: skip
    site = serve({"/": Answer(to("/in"), headers=headers), "/in": moved("/#access_token=oauth-secret")})
    crawl(site.url, header=["X-Api-Key: given-secret", "Authorization: Bearer bearer-secret"])
    assert stored(crawl, f"{site.url}/").headers["x-next-page-token"] == "page-2"
    assert not [path for path in crawl.state.iterdir() if b"-secret" in path.read_bytes()]


def test_a_304_is_read_under_todays_settings(serve, crawl):
    site = serve({"/": tagged("<b>1</b>" + to("/logo")), "/logo": tagged("x", type="image/png")})
    crawl(site.url)
    crawl(refresh=True)
    pages = crawl(refresh=True, **PRICES)
    assert pages["/"].fields == {"price": ["1"]} and all(page.not_modified for page in pages.values())
    assert crawl(replay=True) == pages and site.paths == {"/": 3, "/logo": 3}


def test_nights_keep_an_unchanged_body_once_and_free_the_rest(serve, crawl):
    def text(seed):
        return " ".join(str(hash((seed, n))) for n in range(20_000))

    site = serve({"/": to("/same", "/tagged", "/news"), "/same": text(-1), "/tagged": tagged(text(-2))})
    sizes = []
    for night in range(5):
        site.pages["/news"] = text(night)
        crawl(site.url, refresh=True)
        sizes.append(crawl.stats["bodies_bytes"])
    assert sql(crawl, "SELECT count(*) FROM bodies") == [(5,)] and sizes[4] < 1.1 * sizes[1]
    for _ in range(2):
        crawl(restart=True, bodies=False)
    assert crawl.stats["bodies_bytes"] < sizes[0] / 10


def test_a_replay_of_a_walled_night_reads_the_pages_that_were_kept(serve, crawl):
    site = serve(shop())
    crawl(site.url)
    site.pages = {...: Answer(status=503)}
    crawl(refresh=True, retries=0)
    site.visits.clear()
    assert crawl(**PRICES)["/3"].fields == {"price": ["3.50"]} and not site.visits
    assert "wall" in {gap["code"] for gap in crawl.stats["gaps"]}


def test_a_refresh_after_half_a_replay_asks_the_site(serve, crawl):
    site = serve(shop())
    crawl(site.url)
    crawl(refresh=True)
    crawl(max_pages=2, **PRICES)
    site.pages["/3"] = "<b>new</b>"
    assert crawl(refresh=True, max_pages=None)["/3"].fields == {"price": ["new"]}


@pytest.mark.parametrize(
    "harm",
    [
        "UPDATE bodies SET data = cast(substr(data, 1, 20) || 'x' || substr(data, 22) AS BLOB) WHERE id IN",
        "DELETE FROM bodies WHERE id IN",
        "UPDATE responses SET headers = '{' WHERE body IN",
    ],
)
def test_a_damaged_body_is_fetched_again_with_a_warning(serve, crawl, caplog, harm):
    site = serve(shop())
    crawl(site.url)
    sql(crawl, f"{harm} (SELECT body FROM responses WHERE url = ?)", f"{site.url}/3")
    site.visits.clear()
    assert crawl(**PRICES)["/3"].fields == {"price": ["3.50"]}
    assert f"{site.url}/3 is damaged" in caplog.text
    crawl(replay=True)
    assert site.paths == {"/3": 1}


@pytest.mark.parametrize("start", [0, 4096])
def test_a_damaged_file_of_responses_does_not_stop_the_crawl(serve, crawl, caplog, start):
    site = serve(shop())
    crawl(site.url)
    with (crawl.state / "responses.db").open("r+b") as file:
        file.seek(start)
        file.write(b"damage" * 10_000)
    assert crawl(**PRICES)["/3"].fields and "is damaged" in caplog.text
    assert len(crawl(replay=True)) == 7


def test_a_newer_file_of_responses_is_refused(serve, crawl):
    crawl(serve(shop()).url)
    sql(crawl, "PRAGMA user_version = 2")
    with pytest.raises(StateError, match="newer format"):
        crawl(**PRICES)
    assert len(crawl.records) == 7


def test_a_disk_that_fills_with_bodies_loses_nothing(serve, crawl):
    def page(visit):
        return json.dumps([hash((visit.path, n)) for n in range(4000)])

    site = serve({"/": to(*(f"/{n}" for n in range(60))), ...: page})
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
    assert "responses.db" in crawl.start(site.url, preexec_fn=limit).ends(1).err
    assert len(crawl(site.url)) == 61
    site.visits.clear()
    assert len(crawl(**PRICES)) == 61 and not site.visits


def test_a_soft_404_probe_waits_for_the_stored_pages_and_for_todays_robots_txt(serve, crawl, crawls):
    site = serve(shop(0))
    crawl(site.url)
    crawls("allowed")(site.url)
    site.visits.clear()
    crawls("allowed")(audit=True)
    asked = [visit.path for visit in site.visits]
    assert asked[0] == "/robots.txt" and "/no-such-page-qzxvkw" in asked
    site.visits.clear()
    site.pages["/robots.txt"] = plain("User-agent: *\nDisallow: /")
    crawl(audit=True)
    assert [visit.path for visit in site.visits] == ["/robots.txt"]


@pytest.mark.parametrize("rule", ["Disallow: /", "Crawl-delay: 9000"])
def test_a_later_robots_txt_takes_no_stored_page_from_a_replay(serve, crawl, rule):
    site = serve(shop())
    crawl(site.url, exclude="/5")
    site.pages["/robots.txt"] = plain(f"User-agent: *\n{rule}")
    crawl(exclude="")
    assert len(crawl(**PRICES)) == 6 and "/5" not in site.paths


def test_a_site_behind_a_page_that_is_fetched_again_keeps_its_sitemap(serve, crawl):
    other = serve({"/": "Other", "/unlinked": "Listed"})
    other.pages["/sitemap.xml"] = listing("urlset", f"{other.url}/unlinked")
    site = serve({"/": to("/hub"), "/hub": to(other.url)})
    crawl(site.url, scope="any", sitemaps=True, private="allow")
    sql(crawl, "DELETE FROM responses WHERE url = ?", f"{site.url}/hub")
    other.visits.clear()
    assert "/unlinked" in crawl(replay=True)
    assert (site.paths["/hub"], other.visits) == (2, [])


def test_todays_robots_txt_takes_no_stored_page_from_behind_a_fetched_one(serve, crawl):
    site = serve({"/": to("/hub"), "/hub": to("/leaf"), "/leaf": "Leaf"})
    crawl(site.url)
    sql(crawl, "DELETE FROM responses WHERE url = ?", f"{site.url}/hub")
    site.pages["/robots.txt"] = plain("User-agent: *\nDisallow: /leaf")
    assert ("/leaf" in crawl(replay=True), site.paths["/leaf"]) == (True, 1)


def test_another_user_agent_meets_the_robots_txt_of_then(serve, crawl):
    site = serve({**shop(), "/robots.txt": plain("User-agent: other\nDisallow: /1")})
    crawl(site.url, exclude="/5")
    crawl(exclude="")
    assert "/1" not in crawl(user_agent="other")


def test_a_replay_keeps_the_pause_that_a_site_has_asked_for(serve, crawl):
    site = serve({**shop(), "/5": Answer(status=429, headers={"Retry-After": "900"})})
    had = crawl(site.url, concurrency=1)
    site.visits.clear()
    assert crawl(**PRICES).keys() == had.keys() and not site.visits


def test_an_answer_that_was_reused_needs_no_robots_txt_in_a_replay(serve, crawl):
    other = serve({"/": "far"})
    site = serve({"/": to(f"{other.url}/")})
    for _ in range(2):
        crawl(site.url, restart=True, check_external=True, private="allow", recheck_after="1h")
    other.visits.clear()
    crawl(**PRICES)
    assert not other.visits and [page.status for page in crawl.records] == [200, 200]


def test_what_a_stranger_was_shown_is_not_replayed_to_a_crawl_that_is_signed_in(serve, crawl):
    site = serve({"/": lambda visit: f"<b>{'member' if visit.headers['Authorization'] else 'stranger'}</b>"})
    crawl(site.url)
    assert crawl(header="Authorization: Bearer x", **PRICES)["/"].fields == {"price": ["member"]}
    assert crawl(forget_settings=True, replay=True, **PRICES)["/"].fields == {"price": ["member"]}


ORDERING = """
def handle(response):
    yield crawler.Request(response.url + "order", done, form={{"n": "1"}}, headers={{"X-Step": "{step}"}})
def done(response):
    {body}
"""


def order(crawl, site, tmp_path, step=1, body="yield {'said': response.text}", **settings):
    crawl(site.url, script=script(tmp_path, ORDERING.format(step=step, body=body)), **settings)


@pytest.mark.parametrize("answer", ["thanks", moved("/thanks", 303)])
def test_retrying_failures_in_a_replay_repeats_no_post_that_has_worked(serve, crawl, tmp_path, answer):
    site = serve({"/": "start", "/order": answer, "/thanks": "thanks"})
    order(crawl, site, tmp_path, header="Authorization: Bearer x")
    order(crawl, site, tmp_path, step=22, header="Authorization: Bearer x", replay=True, retry_failed=True)
    assert site.paths["/order"] == 1 and crawl.rows("export", "items") == [{"said": "thanks"}]


def test_a_post_that_was_sent_again_in_vain_is_not_sent_by_the_next_replay(serve, crawl, tmp_path):
    site = serve({"/": "start", "/order": first("busy", Answer(status=504))})
    order(crawl, site, tmp_path)
    for _ in range(2):
        order(crawl, site, tmp_path, body="raise crawler.Retry", replay=True)
        assert site.paths["/order"] == 2 and crawl.pages["/order"].status == 504


def test_a_request_that_a_handler_turns_down_obeys_todays_robots_txt(serve, crawl, tmp_path):
    site = serve({"/": "start", "/order": "busy"})
    order(crawl, site, tmp_path)
    site.pages["/robots.txt"] = plain("User-agent: *\nDisallow: /order")
    order(crawl, site, tmp_path, body="raise crawler.Retry", replay=True)
    assert site.paths["/order"] == 1 and crawl.skips == {f"{site.url}/order": "robots"}


def test_a_crawl_whose_responses_were_deleted_is_replayed_only_when_asked(serve, crawl):
    site = serve(shop(2))
    crawl(site.url)
    (crawl.state / "responses.db").unlink()
    site.visits.clear()
    for _ in range(2):
        assert crawl(**PRICES)["/1"].fields is None and not site.visits


def test_only_its_owner_can_read_the_responses_in_any_folder(serve, crawl):
    crawl.state.mkdir()
    (crawl.state / "notes.txt").touch()
    crawl(serve(shop(0)).url)
    assert (crawl.state / "responses.db").stat().st_mode & 0o077 == 0


def test_a_replay_with_nothing_stored_costs_no_record_if_the_site_is_gone(serve, crawl, crawls):
    site = serve(shop(2))
    had = crawl(site.url, bodies=False, retries=0, **PRICES)
    site.pages = {"/robots.txt": plain(""), ...: Answer(status=403)}
    for _ in range(2):
        assert crawl(replay=True)["/"].status == 403
    assert crawls("state/before-replay").pages == had
