"""Retry, LoggedOut, on_error, and the headers of a session."""

import threading
import time
from collections import Counter
from pathlib import Path

import pytest
from redis_servers import Server
from sites import HANG_UP, MISSING, Answer, first, free_port, moved, to, until

import crawler
from crawler import LoggedOut, Request, Retry, StateError
from features.scripts.test_scraping import everything, scrape


def wary(response):
    yield {"url": response.url, "text": response.get("p")}
    yield response.links()
    if "later" in response.text:
        raise Retry("it is busy")
    if "signed out" in response.text:
        raise LoggedOut


def failed(failure):
    yield {"failed": failure.url.rpartition("/")[2], "status": failure.status, "error": failure.error}
    if fallback := failure.meta.get("fallback"):
        yield Request(fallback, wary)


def test_retry_is_bounded_and_keeps_nothing_of_a_rejected_try(serve, crawl):
    busy = "later" + to("/never")
    site = serve({"/soon": first(busy, "<p>a"), "/post": first(busy, "<p>b"), "/busy": busy})
    seeds = [f"{site.url}/soon", f"{site.url}/busy", Request(f"{site.url}/post", json=1)]
    items = scrape(seeds, wary, retries=1, state=crawl.state, gap="failed-pages")
    assert (sorted(item["text"] for item in items), site.paths) == (
        ["a", "b"], {"/soon": 2, "/post": 2, "/busy": 2},
    )  # fmt: skip
    record = crawl.pages["/busy"]
    assert (record.error, record.error_detail) == ("retry", "wary: Retry: it is busy")
    site.pages["/busy"] = "<p>c"
    assert [item["text"] for item in scrape([], wary, state=crawl.state, retry_failed=True)] == ["c"]


@pytest.mark.parametrize("bad", ["later", "signed out"])
def test_a_stored_response_that_an_edited_handler_turns_down_is_fetched_again(serve, crawl, bad):
    site = serve({"/": to("/a") + "<p>home", "/a": first(bad, "<p>a")})
    scrape(site.url, everything, state=crawl.state)
    for _ in range(2):
        items = scrape(site.url, wary, state=crawl.state, replay=True)
        assert ([item["text"] for item in items], site.paths) == (["home", "a"], {"/": 1, "/a": 2})


def test_on_error_hears_once_of_each_kind_of_failure_and_may_go_on(serve, crawl):
    pages = {"/500": Answer(status=500), "/403": Answer(status=403), "/404": MISSING, "/drop": HANG_UP}
    pages |= {"/loop": moved("/loop"), "/moved": moved("/410"), "/410": Answer(status=410), "/busy": "later"}
    site = serve(pages | {"/flaky": first(Answer(status=502), "<p>flaky"), "/spare": "<p>spare", "/": ""})
    dead = f"http://127.0.0.1:{free_port()}/dead"

    def handle(response):
        meta = {"fallback": f"{site.url}/spare"}
        yield [response.follow(url, wary, on_error=failed, meta=meta) for url in (*pages, "/flaky", dead)]

    items = scrape(site.url, handle, retries=1, state=crawl.state, private="allow")
    assert Counter(tuple(item.values())[-2:] if "failed" in item else item["text"] for item in items) == {
        (500, None): 1, (403, None): 1, (404, None): 1, (410, None): 1, (None, "connect"): 2,
        (302, "redirect_loop"): 1, (200, "retry"): 1, "flaky": 1, "spare": 1,
    }  # fmt: skip
    assert {gap["code"] for gap in crawl.stats["gaps"]} == {"failed-pages", "refused-pages"}


def test_a_scripts_on_error_is_the_default_and_a_retry_takes_its_items_back(serve, crawl):
    site = serve({"/": to("/down"), "/down": Answer(status=500)})
    Path("s.py").write_text(
        "def handle(response):\n    yield [{'read': response.status}, response.links()]\n"
        "async def on_error(failure):\n    yield {'lost': failure.status}\n"
    )
    assert "1 page failed" in crawl.start(site.url, "--script", "s.py", "--retries", 0).ends(0).err
    assert crawl.rows("export", "items") == [{"read": 200}, {"lost": 500}]
    site.pages["/down"] = ""
    crawl(script="s.py", retry_failed=True)
    assert crawl.rows("export", "items") == [{"read": 200}] * 2


@pytest.mark.parametrize("raised", [KeyError, Retry, LoggedOut])
def test_an_on_error_that_raises_is_a_failed_handler(serve, crawl, raised):
    def on_error(failure):
        yield {"lost": True}
        raise raised

    site = serve({"/": to("/gone")})
    with pytest.raises(crawler.HandlerError):
        scrape(site.url, everything, on_error=on_error, state=crawl.state)
    assert (crawl.stats["items"], crawl.pages["/gone"].error, site.paths["/gone"]) == (1, "handler", 1)


def test_a_host_that_is_set_aside_keeps_its_queue_and_calls_no_on_error(serve, crawl):
    site, given = serve({"/": to(*range(30)), ...: HANG_UP}), {"state": crawl.state, "on_error": failed}
    assert len(scrape(site.url, everything, gap="set-aside", per_host=1, **given)) == 1
    site.pages[...] = ""
    assert len(scrape(site.url, everything, **given)) == 30


def test_a_stop_waits_for_on_error_so_that_no_post_is_sent_twice(serve, crawl):
    def slowly(failure):
        time.sleep(1.2)
        return [{"status": failure.status}]

    site = serve({"/": "", "/post": Answer(status=500)})
    seeds, given = [site.url, Request(f"{site.url}/post", json=1)], {"state": crawl.state, "on_error": slowly}
    items = scrape(seeds, everything, max_time=1, **given) + scrape(seeds, everything, **given)
    assert (items.count({"status": 500}), site.paths["/post"]) == (1, 1)


class Api:
    """A token lasts for so many requests. The others are answered with 200 too, or with `refusal`."""

    def __init__(self, lasts, refusal="signed out", wait=0):
        self.lasts, self.refusal, self.wait, self.left, self.lock = lasts, refusal, wait, {}, threading.Lock()

    def __call__(self, visit):
        with self.lock:
            if visit.path == "/token":
                assert visit.headers["Authorization"] is None
                self.left[token := f"sesame{len(self.left)}"] = self.lasts
                return token
            token = visit.headers["Authorization"]
            if not self.left.get(token) or visit.path == "/admin":
                return self.refusal
            self.left[token] -= 1
            return Answer(f"<p>{visit.path}</p>" + to(*range(30)), wait=self.wait)


def with_token(site):
    async def login(session):
        session.headers["Authorization"] = (await session.post(f"{site.url}/token")).text

    return login


@pytest.mark.parametrize("refusal", ["signed out", Answer(status=401), MISSING], ids=["200", "401", "404"])
@pytest.mark.parametrize(("lasts", "per_host"), [(7, 1), (3, 8)])
def test_a_token_is_renewed_as_often_as_it_expires_and_is_never_kept(serve, crawl, refusal, lasts, per_host):
    site = serve({...: (api := Api(lasts, refusal))})
    items = scrape(site.url, wary, login=with_token(site), per_host=per_host, state=crawl.state, warc=True)
    assert sorted(item["text"] for item in items) == sorted(["/", *(f"/{n}" for n in range(30))])
    assert len(api.left) <= 31 // lasts + 3
    assert not any(b"sesame" in path.read_bytes() for path in crawl.state.rglob("*") if path.is_file())


def test_a_replay_logs_in_only_for_a_request_that_must_be_sent(serve, crawl):
    async def refused(session):
        raise ValueError

    site, given = serve({...: (api := Api(99))}), {"state": crawl.state, "replay": True}
    scrape(site.url, wary, login=with_token(site), state=crawl.state, exclude="/7")
    assert len(scrape(site.url, wary, login=refused, **given)) == 30
    with pytest.raises(StateError, match="login failed"):
        scrape(site.url, wary, login=refused, exclude="/none", **given)
    assert len(scrape(site.url, wary, login=with_token(site), **given)) == 31
    assert (len(api.left), max(site.paths[f"/{n}"] for n in range(30))) == (2, 1)


def test_a_header_that_repeats_a_token_is_not_stored_though_a_new_login_has_begun(serve, crawl):
    async def login(session):
        session.headers["X-Pass"] = (await session.post(f"{site.url}/token")).text

    def echo(visit):
        return Answer("<p>x" * 20_000, headers={"X-Seen": visit.headers["X-Pass"]})

    tokens = (f"sesame-{n:04}" for n in range(99))
    denied = {f"/{n}": first(Answer(status=401), echo) for n in range(3, 16, 4)}
    site = serve({"/token": lambda visit: next(tokens), **denied, ...: echo})
    seeds = [f"{site.url}/{n}" for n in range(16)]
    assert len(scrape(seeds, everything, login=login, state=crawl.state, per_host=4)) == 16
    assert not any(b"sesame" in path.read_bytes() for path in crawl.state.iterdir() if path.is_file())


def test_each_login_starts_as_the_first_did_though_the_old_session_is_alive(serve):
    def form(visit):
        if visit.method == "POST":
            return Answer(headers={"Set-Cookie": "session=1"})
        return moved("/") if "session" in visit.headers["Cookie"] else "<form method=post></form>"

    async def login(session):
        await session.submit(await session.get(f"{site.url}/login"))

    site = serve({"/login": form, "/": first("signed out", "<p>home")})
    Path("cookies.txt").write_text(f"{site.host}\tFALSE\t/\tFALSE\t0\tdevice\t7\n")
    assert [item["text"] for item in scrape(site.url, wary, login=login, cookies="cookies.txt")] == ["home"]
    assert [visit.headers["Cookie"] for visit in site.visits if visit.path == "/login"] == ["device=7"] * 4


def test_a_page_that_no_login_opens_costs_one_login(serve, crawl):
    site = serve({...: (api := Api(99))})
    seeds = [f"{site.url}/admin", site.url]
    assert len(scrape(seeds, wary, login=with_token(site), state=crawl.state, gap="failed-pages")) == 31
    assert (crawl.pages["/admin"].error, site.paths["/admin"], len(api.left)) == ("logged_out", 2, 2)
    with pytest.raises(StateError, match="refused every seed"):
        scrape(seeds[0], wary, login=with_token(site))


@pytest.mark.parametrize("has_login", [True, False])
def test_ten_pages_in_a_row_that_stay_logged_out_stop_the_run(serve, has_login):
    site = serve({...: (api := Api(0))})
    with pytest.raises(StateError, match="LoggedOut for 10 pages in a row"):
        scrape([f"{site.url}/{n}" for n in range(200)], wary, login=with_token(site) if has_login else None)
    assert len(api.left) <= 12 * has_login


def test_where_a_sessions_headers_go(serve):
    async def login(session):
        await session.get(f"{gate.url}/before")
        session.headers.update({"X-Key": "sesame", "Cookie": "c=sesame"})
        for url in gate.url, site.url, other.url:
            await session.get(f"{url}/after")
        await session.get(f"{gate.url}/away")

    def handle(response):
        if response.depth == 0:
            yield [response.follow(url) for url in ("/away", f"{other.url}/named", f"{gate.url}/named")]

    def reached(seeds, **settings):
        for server in servers.values():
            server.visits.clear()
        scrape(seeds, handle, login=login, private="allow", **settings)
        visits = [(name, visit) for name, server in servers.items() for visit in server.visits]
        assert all(bool(visit.headers["X-Key"]) == bool(visit.headers["Cookie"]) for _, visit in visits)
        assert gate.sent("X-Key")["/before"] is None
        return {name for name, visit in visits if visit.headers["X-Key"] and visit.path != "/after"}

    other = serve({...: ""})
    site, gate = (serve({"/away": moved(f"{other.url}/moved"), ...: ""}) for _ in range(2))
    servers = {"site": site, "gate": gate, "other": other}
    assert (reached(site.url), other.sent("X-Key")["/after"]) == ({"site", "gate"}, None)
    assert reached([gate.url, site.url]) == {"gate"}
    assert reached([other.url, site.url], secrets_for=site.url) == {"site", "gate"}
    assert gate.sent("X-Key")["/named"] is None


def test_a_bad_session_header_is_named_and_its_value_is_not(serve):
    async def login(session):
        session.headers["X-Key"] = "sesame\n"

    with pytest.raises(StateError, match="the session's X-Key header must be one line") as raised:
        scrape(serve({}).url, everything, login=login)
    assert "sesame" not in str(raised.value)


def test_workers_log_in_for_themselves_and_the_lead_hears_of_their_failures(serve, crawl, tmp_path):
    site, server = serve({"/7": Answer(status=500), ...: Api(5, wait=0.15)}), Server(tmp_path)
    site.pages["/9"] = first("later", "<p>/9")
    Path("s.py").write_text(
        f"""import crawler
async def login(session):
    session.headers["Authorization"] = (await session.post("{site.url}/token")).text
def handle(response):
    yield [{{"page": response.get("p")}}, response.links()]
    if not response.get("p"):
        raise crawler.Retry if "later" in response.text else crawler.LoggedOut
def on_error(failure):
    yield {{"page": failure.status}}
"""
    )
    try:
        worker = crawl.command("worker", "--redis", server.url, "--script", "s.py")
        until(lambda: "Waiting" in worker.err)
        crawl(site.url, script="s.py", redis=server.url, concurrency=1)
    finally:
        server.stop()
    wanted = Counter(["/", 500, *(f"/{n}" for n in range(30) if n != 7)])
    assert Counter(item["page"] for item in crawl.rows("export", "items")) == wanted
    assert len(crawl.stats["by_worker"]) == 2
