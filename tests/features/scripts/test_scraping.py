"""Users' own code: handlers, their requests and items, and logging in."""

import asyncio
import csv
import json
import re
import sys
import time
from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qs

import pytest
from driving import ROOT, run_example
from redis_servers import Server
from sites import HANG_UP, MISSING, Answer, Raw, first, moved, plain, to, until

import crawler
from crawler import Request

PAGE = (ROOT / "docs/scraping.md").read_text("utf-8")
SHOP = re.search(r"# shop.py\n(.*?)```", PAGE, re.DOTALL)[1]


def shop(shelves, each=2, wait=0):
    def page(visit):
        kind, _, number = visit.path[1:].partition("/")
        n = int(number or 0)
        if kind == "item":
            return Answer(f"<h1>Tea {n}</h1>" + "<b class=price>3</b>" * (n % 2) + to("/never"), wait=wait)
        cards = "".join(f"<div class=card><a href=/item/{n * each + k}>Tea</a></div>" for k in range(each))
        pager = to(f"/shelf/{n + 1}", "http://other.invalid/") if n + 1 < shelves else ""
        return f"<h1>Shelf {n}</h1><img src=/photo>{cards}<nav class=pager>{pager}</nav>"

    return page


def stock(count, each=2):
    return Counter((f"Tea {n}", "3" if n % 2 else None, f"Shelf {n // each}") for n in range(count))


def items_of(crawl):
    return Counter(tuple(row.values()) for row in crawl.rows("export", "items"))


def scrape(*arguments, gap=None, **settings):
    """The items. With `gap`, the scrape must then raise IncompleteError for that code."""
    items = []

    async def run():
        async with asyncio.timeout(60):
            async for item in crawler.scrape(*arguments, **{"parsers": 1, "retries": 0, **settings}):
                items.append(item)

    with pytest.raises(crawler.IncompleteError) if gap else nullcontext() as raised:
        asyncio.run(run())
    assert not gap or gap in {it["code"] for it in raised.value.gaps}
    return items


class Members:
    """Pages behind a form with a token. A session lasts for so many pages."""

    def __init__(self, lasts=1000, refusal=None):
        self.lasts, self.left, self.logins = lasts, 0, 0
        self.refusal = refusal or moved("/login?next=here")

    def form(self, visit):
        if visit.method == "GET":
            return "<form method=post><input name=csrf value=t0ken><input type=password name=password>"
        if parse_qs(visit.body.decode()) != {"csrf": ["t0ken"], "password": ["sesame"]}:
            return Answer(status=403)
        self.logins, self.left = self.logins + 1, self.lasts
        return moved("/welcome", 303, **{"Set-Cookie": f"s=sesame{self.logins}"})

    def page(self, visit):
        self.left -= 1
        if self.left < 0 or visit.headers["Cookie"] != f"s=sesame{self.logins}" or visit.path == "/admin":
            return self.refusal
        return "<p class=order>One</p>" + to(*range(20))

    @property
    def pages(self):
        return {"/login": self.form, "/login?next=here": self.form, "/welcome": "Hello", ...: self.page}


def logging_in(site, password="sesame"):
    async def login(session):
        form = await session.get(f"{site.url}/login")
        await session.post(form.url, form={"csrf": form.get("[name=csrf]@value"), "password": password})

    return login


def everything(response):
    return [{"url": response.url}, response.links()]


def test_the_examples_on_the_page(serve, tmp_path):
    def search(visit):
        assert visit.headers["Authorization"] == "Bearer t0ken"
        page = json.loads(visit.body)["page"]
        return plain(json.dumps({"hits": [{"page": page}], "next": page < 2 and page + 1}))

    members = Members()
    pages = {"/account": first("<p class=signed-out>Bye", "<form id=find action=/orders><input name=q>")}
    pages |= {"/orders?q=tea": members.page, "/photo": plain("jpeg"), ...: shop(2)}
    pages |= {"/token": '{"token": "t0ken"}', "/search": first('{"error": "busy"}', search)}
    site = serve(members.pages | pages)
    for language, written in re.findall(r"^```(sh|python)\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL):
        text = written.replace("https://shop.example", site.url)
        if name := re.match(r"# (\w+\.py)", text):
            Path(name[1]).write_text(text)
            continue
        printed, said = run_example(language, text)
        assert "warning" not in said
        assert language == "sh" or printed == "Tea\n" * 4
    sheets = {
        path.stem: sorted(csv.reader(path.read_text().splitlines()[1:])) for path in tmp_path.glob("*.csv")
    }
    assert sheets["items"][:2] == [["Tea 0", "", "Shelf 0"], ["Tea 1", "3", "Shelf 0"]]
    assert [f"{site.url}/", "Tea", f"{site.url}/item/0"] in sheets["cards"]
    assert (sheets["hits"], sheets["orders"]) == ([["1"], ["2"]], [['["One"]']])
    assert Path(sheets["photos"][0][1]).read_text() == "jpeg"


def test_each_item_is_stored_once_through_kills_and_a_refresh(serve, crawl, crawls):
    site = serve({...: shop(15, 20, wait=0.003)})
    Path("shop.py").write_text(SHOP)
    for visits in 40, 250:
        command = crawl.start(site.url, "--script", "shop.py", "--capacity", 20, "--error-rate", 0.4)
        until(lambda visits=visits, command=command: len(site.visits) > visits or command.poll() is not None)
        command.destroy()
    with pytest.raises(crawler.UsageError, match="--script again"):
        crawl()
    crawl(script="shop.py")
    assert (items_of(crawl), crawl.stats["items"], "/never" in site.paths) == (stock(300, 20), 300, False)
    assert "with 1 item" in crawl.why(f"{site.url}/item/1")["detail"]
    site.pages[...] = lambda visit: shop(2)(visit) if re.fullmatch(r"\D*[0-3]?", visit.path) else MISSING
    crawl(script="shop.py", refresh=True)
    assert (items_of(crawl), items_of(crawls("state/previous")).total()) == (stock(4), 300)


def test_a_skipped_request_keeps_its_handler_until_the_limits_are_lifted(serve, crawl):
    site = serve({...: shop(3)})
    Path("shop.py").write_text(SHOP)
    crawl(site.url, script="shop.py", depth=1, exclude="item/1")
    assert items_of(crawl).total() == 1
    crawl(script="shop.py", depth=9, exclude="", max_pages_per_host=5)
    crawl(script="shop.py", max_pages_per_host="none")
    assert (items_of(crawl), crawl.skips) == (stock(6), {"http://other.invalid/": "scope"})
    assert set(site.paths.values()) == {1}


def test_workers_run_their_own_script(serve, crawl, tmp_path):
    site, server = serve({...: shop(4, 20, wait=0.05)}), Server(tmp_path)
    Path("shop.py").write_text(SHOP)
    try:
        without, worker = (
            crawl.command("worker", "--redis", server.url, *it) for it in ([], ["--script", "shop.py"])
        )
        until(lambda: "Waiting" in without.err and "Waiting" in worker.err)
        crawl(site.url, script="shop.py", redis=server.url, concurrency=1)
        assert "--script" in without.ends(2).err
    finally:
        server.stop()
    assert (items_of(crawl), len(crawl.stats["by_worker"])) == (stock(80, 20), 2)


def echo(response):
    yield {"url": response.url, "status": response.status, "text": response.text, **response.meta}


def test_what_a_request_sends_and_where_its_secrets_go(serve, crawl):
    def said(visit):
        return plain(
            f"{visit.method} {visit.body.decode()} {visit.headers['X-Own']} {visit.headers['X-Key']}"
        )

    other = serve({...: said})
    site = serve(
        {
            "/303": moved("/a", 303),
            "/307": moved(f"{other.url}/b", 307),
            "/gone": Answer("sold", 404),
            ...: said,
        }
    )

    def handle(response):
        own = {"headers": {"X-Own": "own"}, "form": {"a": [1, 2], "b": None}, "meta": {"n": 1}}
        yield [response.follow(path, echo, **own) for path in ("/303", "/307", "/303")]
        yield response.follow("/q?x=0", echo, params={"y": "é"}, method="put", json=[1])
        yield [response.follow("/gone", echo, accept=[404], key=key) for key in (1, 2, 2)]

    got = scrape(site.url, handle, header="X-Key: secret", private="allow", state=crawl.state)
    assert Counter((it["url"].rpartition("/")[2], it["text"], it.get("n")) for it in got) == {
        ("a", "GET  own secret", 1): 1, ("b", "POST a=1&a=2 None None", 1): 1,
        ("q?x=0&y=%C3%A9", "PUT [1] None secret", None): 1, ("gone", "sold", None): 2,
    }  # fmt: skip
    assert crawl.why(f"{site.url}/303")["status"] == 303


def test_a_post_is_sent_once_and_a_seed_may_be_one(serve):
    site = serve({"/500": Answer(status=500), "/drop": HANG_UP, "/ok": lambda visit: visit.body})
    seeds = [Request(f"{site.url}/{it}", echo, json=it, meta={"n": 1}) for it in ("500", "drop", "ok")]
    assert [(it["text"], it["n"]) for it in scrape(seeds, everything, retries=2, gap="failed-pages")] == [
        ('"ok"', 1)
    ]
    assert site.paths == {"/500": 1, "/drop": 1, "/ok": 1}


def test_a_priority_outweighs_depth(serve):
    site = serve({...: ""})

    def handle(response):
        yield {"/": [response.follow(it) for it in "ab"], "/a": response.follow("deep", priority=1)}.get(
            response.url.removeprefix(site.url), []
        )

    scrape(site.url, handle, concurrency=1, delay=0.05)
    assert list(site.paths) == ["/", "/a", "/deep", "/b"]


@dataclass
class Row:
    when: object


BAD = {
    "a string": (lambda response: ["text"], "yielded str"),
    "not JSON": (lambda response: [Row({1})], "item is not JSON"),
    "not a number": (lambda response: [{"price": float("nan")}], "item is not JSON"),
    "meta": (lambda response: [response.follow("/", meta={"a": b""})], "meta is not JSON"),
    "URL": (lambda response: [response.follow("http://[bad")], "not an http or https URL"),
    "no node": (lambda response: [response.follow(response.css_first("q"))], "needs a URL or a node"),
    "header": (lambda response: [response.follow("/", headers={"A": "b\r\nsecret"})], "one line of text"),
    "lambda": (lambda response: [response.follow("/", lambda it: None)], "top level"),
    "endless": (lambda response: iter(list, None), "more than 250,000"),
    "exit": (lambda response: sys.exit(3), "SystemExit"),
    "selector": (lambda response: response.css("a["), "'a[' is not a CSS selector"),
}


def test_a_bad_yield_fails_its_page_alone(serve, crawl):
    site, names = serve({...: ""}), list(BAD)

    def handle(response):
        name = response.url.rpartition("/")[2]
        if not name:  # A good page after each bad one, or ten in a row would stop the run.
            yield [response.follow(f"/{n}{kind}") for n in range(len(BAD)) for kind in ("", "-good")]
        elif name.isdigit():
            yield [{"lost": True}, response.follow("/never")]
            yield from BAD[names[int(name)]][0](response)

    with pytest.raises(crawler.HandlerError, match="failed on 11 pages") as raised:
        scrape(site.url, handle, state=crawl.state, concurrency=1)
    assert "yielded str" in str(raised.value.__cause__)
    details = [row["error_detail"] for row in crawl.rows("export") if row["error"] == "handler"]
    for detail, (_, words) in zip(details, BAD.values(), strict=True):
        assert detail.startswith("handle: ") and words in detail and "secret" not in detail
    assert (crawl.rows("export", "items"), "/never" in site.paths) == ([], False)


def test_ten_failures_in_a_row_stop_the_run_and_a_mended_script_carries_on(serve, crawl):
    site = serve({...: shop(1, 40)})
    Path("shop.py").write_text(SHOP + "    raise KeyError('no price')\n")
    said = crawl.start(site.url, "--script", "shop.py", "-c", 1).ends(5).err
    assert (said.count('shop.py", line 9, in product'), "10 pages in a row" in said) == (3, True)
    assert crawl.stats["by_error"] == {"handler": 10}
    Path("shop.py").write_text(SHOP)
    streamed = crawl.start(site.url, "--script", "shop.py", "--retry-failed", "-o", "-").ends().out
    assert Counter(tuple(json.loads(line).values()) for line in streamed.splitlines()) == stock(40, 40)


@pytest.mark.parametrize(
    ("source", "message"),
    [(None, "cannot read --script s.py"), ("\ndef handle(:", "s.py:2: this is not valid Python"),
     ("x = 1", "s.py:1: the script has no function handle"),
     ("\n\nimport nothing_at_all", "s.py:3: ModuleNotFound"),
     ("handle = login = print", "async def login")],
)  # fmt: skip
def test_a_bad_script_is_refused_before_anything_is_made(serve, crawl, source, message):
    site = serve({})
    if source:
        Path("s.py").write_text(source)
    with pytest.raises(crawler.UsageError, match=message):
        crawl(site.url, script="s.py")
    assert (site.visits, crawl.state.exists()) == ([], False)


def test_a_handler_gets_no_part_of_a_body_and_no_tree_past_the_limits(serve, crawl):
    costly = "".join(f"<p><b id={n}>x</p>" for n in range(9000))
    site = serve({
        "/": to("/large", "/short", "/costly", "/feed"), "/large": "x" * 300_000, "/costly": costly,
        "/short": Raw([b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nx"]),
        "/feed": Answer("<?xml version='1.0'?><rss><p>one</p></rss>", type="text/xml"),
    })  # fmt: skip
    with pytest.raises(crawler.HandlerError):
        scrape(site.url, lambda it: [{"p": it.get("p")}, it.links()], state=crawl.state, max_bytes=250_000)
    errors = {path: page.error for path, page in crawl.pages.items() if page.error}
    assert errors == {"/large": "handler", "/short": "connect", "/costly": "too_complex"}
    assert crawl.rows("export", "items") == [{"p": None}, {"p": "one"}]


def test_a_slow_handler_makes_no_request_time_out(serve):
    site = serve({"/": to("/quick", "/slow"), "/quick": "", "/slow": Answer(wait=0.3)})
    got = scrape(
        site.url, lambda it: time.sleep(1.5 * it.url.endswith("quick")) or everything(it), timeout=1.2
    )
    assert len(got) == 3


async def test_the_item_in_hand_comes_again_and_none_other(serve):
    site, names = serve({"/": to(*range(60)), ...: ""}), []
    for stop_at in 1, 30, None, None:
        async for item in crawler.scrape(site.url, everything, state="state"):
            if len(names) + 1 == stop_at:
                break
            names.append(item["url"])
    assert len(names) == len(set(names)) == 61


@pytest.mark.parametrize("refusal", [None, Answer(status=401)], ids=["redirect", "401"])
def test_login_runs_again_whenever_the_session_ends(serve, crawl, refusal):
    site = serve((members := Members(lasts=4, refusal=refusal)).pages)
    got = scrape(site.url, everything, login=logging_in(site), per_host=8, state=crawl.state, warc=True)
    assert (len(got), members.logins >= 6) == (21, True)
    assert not any(b"sesame" in path.read_bytes() for path in crawl.state.rglob("*") if path.is_file())
    with pytest.raises(crawler.UsageError, match="login again"):
        scrape(site.url, everything, state=crawl.state)


def test_a_url_that_a_fresh_login_does_not_open_is_recorded_and_the_delay_holds(serve, crawl, caplog):
    site = serve((members := Members()).pages)
    with pytest.raises(crawler.StateError, match="refused every seed"):
        scrape(f"{site.url}/admin", lambda it: None, login=logging_in(site), state=crawl.state, delay=0.1)
    assert (crawl.pages["/admin"].status, members.logins) == (302, 2)
    assert "refused straight after a fresh login" in caplog.text
    assert min(site.gaps) > 0.07


def test_one_seed_that_opens_shows_that_login_works(serve):
    site = serve(Members().pages)
    got = scrape([f"{site.url}/admin", site.url], everything, gap="login-wall", login=logging_in(site))
    assert {it["url"] for it in got} >= {f"{site.url}/{n}" for n in range(20)}


def test_a_redirect_to_where_login_ends_is_no_refusal(serve):
    def handle(response):
        yield [response.follow("/order", echo, json=n, key=n) for n in range(3)]
        yield [response.follow(f"/old?{n}", echo) for n in range(3)]

    back = moved("/welcome", 303)
    site = serve((members := Members()).pages | {"/order": back, **{f"/old?{n}": back for n in range(3)}})
    got = scrape(site.url, handle, login=logging_in(site), per_host=1)
    assert (site.paths["/order"], members.logins, len(got)) == (3, 2, 4)


def test_on_a_site_that_is_one_script_the_query_names_the_form(serve):
    async def login(session):
        await session.post(f"{site.url}/i?do=login", form={})

    refusals = iter([moved("/i?do=login&next=b")])
    pages = {"/i?do=buy": moved("/i?do=done", 303), "/i?do=b": lambda _: next(refusals, "b"), ...: "page"}
    site = serve(pages)
    seeds = [Request(f"{site.url}/i?do=buy", form={}), f"{site.url}/i?do=b"]
    assert len(scrape(seeds, everything, login=login, per_host=1)) == 2
    assert (site.paths["/i?do=buy"], site.paths["/i?do=login"]) == (1, 2)


def test_pages_sent_to_the_form_by_way_of_another_address_are_named_and_retried(serve, crawl, caplog):
    def gate(visit):
        return moved("/welcome" if members.left > 0 else "/login")

    site = serve((members := Members(lasts=15, refusal=moved("/gate"))).pages | {"/gate": gate})
    given = {"login": logging_in(site), "state": crawl.state, "per_host": 1}
    got = scrape(site.url, everything, gap="login-wall", **given)
    assert "6 URLs led" in caplog.text
    got += scrape(site.url, everything, retry_failed=True, **given)
    assert {it["url"] for it in got} >= {f"{site.url}/{n}" for n in range(20)}


def test_a_login_that_stops_working_stops_the_run(serve):
    site = serve(Members(lasts=0).pages | {"/": to(*range(300))})
    with pytest.raises(crawler.StateError, match="100 pages in a row"):
        scrape(site.url, everything, login=logging_in(site))


def test_only_retry_failed_resends_a_post_and_nothing_resends_what_was_accepted(serve, crawl, caplog):
    site = serve({"/post": Answer(status=500), "/403": Answer(status=403), "/503": Answer(status=503)})
    seeds = [Request(f"{site.url}/{it}", echo, accept=[it]) for it in (403, 503)]
    seeds.append(Request(f"{site.url}/post", json=1))
    for retry_failed, items, posts in (False, 2, 1), (False, 0, 1), (True, 0, 2):
        got = scrape(seeds, everything, state=crawl.state, retry_failed=retry_failed, gap="failed-pages")
        assert (len(got), site.paths) == (items, {"/403": 1, "/503": 1, "/post": posts})
    assert f"1 page failed ({site.url}/post, with 500): --retry-failed tries again" in caplog.text


def test_a_session_parameter_that_a_script_names_tells_requests_apart(serve):
    site = serve({...: "page"})
    assert len(scrape([Request(site.url, params={"cfid": n}) for n in (1, 2, 2)], everything)) == 2


def test_a_selector_in_scrapys_form_is_explained(serve):
    with pytest.raises(crawler.HandlerError) as raised:
        scrape(serve({"/": "<h1>Tea"}).url, lambda it: [{"name": it.get("h1::text")}])
    assert "CSS@NAME" in str(raised.value.__cause__)


def test_a_login_that_fails_says_so_without_its_secret(serve):
    async def raising(session):
        raise ValueError("sesame")

    site = serve(Members().pages)
    for login, message in (
        (logging_in(site, "wrong"), "answered 403"),
        (raising, r"test_scraping.py:\d+: it raised ValueError"),
    ):
        with pytest.raises(crawler.StateError, match=message) as raised:
            scrape(site.url, everything, login=login)
        assert "sesame" not in str(raised.value) and raised.value.__cause__ is None
    assert "/" not in site.paths


def test_pages_lost_to_an_expired_cookie_are_named_and_retried(serve, crawl, caplog):
    site = serve((members := Members()).pages)
    members.left = 8
    crawl(site.url, header="Cookie: s=sesame0")
    assert "13 URLs led to a login" in caplog.text
    members.left = 99
    assert {page.status for page in crawl(header="Cookie: s=sesame0", retry_failed=True).values()} == {200}


def test_each_takes_what_is_inside_and_survives_a_304(serve, crawl):
    cards = "<div class=c id=one><div>Tea</div><i>3</i></div><div class=c>=Cup</div>"
    site = serve(
        {
            "/": lambda visit: Answer(
                cards, 304 if visit.headers["If-None-Match"] else 200, headers={"ETag": "1"}
            )
        }
    )
    url = f"{site.url}/"
    for _ in range(2):
        pages = crawl(url, each=".c", extract=["name=div", "id=@id", "all=:scope"], refresh=True)
        assert items_of(crawl) == {(url, "Tea", "one", "Tea 3"): 1, (url, None, None, "=Cup"): 1}
    assert pages["/"].not_modified
    assert crawl.ask("export", "items", "--format", "csv").splitlines()[::2] == [
        "url,name,id,all",
        f"{url},,,'=Cup",
    ]


def test_a_refresh_keeps_a_seeds_headers_and_its_own_validators(serve):
    def page(visit):
        said = f"{visit.method} {visit.headers['Accept-Language']} {visit.headers['Content-Type']}"
        is_same = visit.headers["If-None-Match"] == f'"{said}"'
        return Answer(status=304) if is_same else Answer(f"<p>{said}", headers={"ETag": f'"{said}"'})

    site, settings = serve({"/": page}), {"each": "p", "extract": "said=:scope", "state": "s"}
    seeds = [Request(site.url, headers={"Accept-Language": "de"}), Request(site.url, json=1)]
    for refresh in False, True:
        items = scrape(seeds, refresh=refresh, **settings)
        assert sorted(it["said"] for it in items) == ["GET de None", "POST None application/json"]
    asked = {visit.method: visit.headers["If-None-Match"] for visit in site.visits if visit.path == "/"}
    assert asked == {"GET": '"GET de None"', "POST": None}


def test_a_seed_that_asks_for_a_browser_is_not_fetched_without_one(serve):
    site = serve({})
    for asked in {"render": True}, {"wait_for": "p"}:
        with pytest.raises(crawler.UsageError, match="--render auto"):
            scrape(Request(site.url, **asked), each="p", extract="text=:scope")
    assert not site.visits


def test_strip_param_applies_to_a_handlers_links_and_not_to_its_own_requests(serve):
    site = serve({"/": to("/a?ref=1", "/a?ref=2&b=3"), ...: ""})

    def handle(response):
        yield [*response.links(), response.follow("/own?ref=1")]

    scrape(site.url, handle, strip_param="ref")
    assert set(site.paths) == {"/", "/a", "/a?b=3", "/own?ref=1"}


def test_a_login_may_be_given_beside_a_script_that_has_none(serve, tmp_path):
    site = serve({"/in": Answer(headers={"Set-Cookie": "s=1"}), "/": lambda it: str(it.headers["Cookie"])})
    script = tmp_path / "s.py"
    script.write_text("def handle(response):\n    yield {'text': response.text}\n")

    async def login(session):
        await session.get(f"{site.url}/in")

    assert scrape(site.url, script=script, login=login) == [{"text": "s=1"}]
    script.write_text(script.read_text() + "async def login(session): ...\n")
    with pytest.raises(crawler.UsageError, match="its own login"):
        scrape(site.url, script=script, login=login)


def test_an_archive_with_no_state_is_warned_of():
    with pytest.warns(UserWarning, match="state"):
        crawler.crawl("http://127.0.0.1:1/", warc=True)
