"""Logging in, staying logged in, and sending forms as a browser does."""

import asyncio
from pathlib import Path

import pytest
from sites import HANG_UP, MISSING, Answer, first, moved, to

from crawler import StateError
from crawler.core import requests
from crawler.core.model import Kind, Lease, Request
from crawler.core.settings import Settings
from crawler.features.scripts.login import LoginFetcher
from crawler.fetch.fetcher import HttpFetcher
from crawler.parse.pool import ParserPool
from features.scripts.test_scraping import everything, scrape

FORM = "<form><input type=PASSWORD name=password></form>"
CHANGE = "<form><input type=password name=password><input type=password name=again></form>"


def posting(site, **body):
    async def login(session):
        await session.get(f"{site.url}/login?token=1")
        await session.post(f"{site.url}/login", **(body or {"form": {"password": "sesame"}}))

    return login


@pytest.mark.parametrize("body", [{}, {"json": {"password": "sesame"}}])
@pytest.mark.parametrize("answer", [FORM + CHANGE, moved("/login?again")])
def test_a_login_that_is_asked_for_its_password_again_has_failed(serve, answer, body):
    site = serve({"/login": answer, ...: FORM})
    with pytest.raises(StateError, match="asked for the password again"):
        scrape(site.url, everything, login=posting(site, **body))
    assert "/" not in site.paths


@pytest.mark.parametrize("answer", [CHANGE, "<input type=password name=pin>"])
def test_other_password_fields_are_no_failure(serve, answer):
    site = serve({"/login": answer, ...: "page"})
    assert len(scrape(site.url, everything, login=posting(site))) == 1


def test_a_login_asks_again_for_a_page_that_met_a_closed_connection(serve):
    site = serve({"/login": moved("/home", 303), "/home": first(HANG_UP, "welcome"), ...: "page"})
    assert len(scrape(site.url, everything, login=posting(site))) == 1
    assert (site.paths["/login"], site.paths["/home"]) == (1, 2)


@pytest.mark.parametrize("flags", [[], ["--parts", 2]])
def test_a_script_with_only_a_login_signs_an_ordinary_crawl_in(serve, crawl, flags):
    def page(visit):
        is_member = visit.headers["Cookie"] == "member=1"
        return f"<main><p>For members</p></main>{to('/a', '/logout')}" if is_member else moved("/login")

    site = serve({"/login": Answer(headers={"Set-Cookie": "member=1"}), ...: page})
    Path("login.py").write_text(f"async def login(session):\n    await session.post('{site.url}/login')")
    crawl.start(site.url, "--script", "login.py", "--content", "text", *flags).ends()
    assert [row["content"] for row in crawl.rows("export")] == ["For members"] * 2
    assert "login again" in crawl.start("resume", "--refresh").ends(2).err


def test_a_redirect_to_another_page_of_the_logins_script_is_no_lost_session(serve):
    async def login(session):
        await session.post(f"{site.url}/index.php?title=Special:Login")

    site = serve({"/": moved("/index.php?title=News"), ...: "page"})
    assert len(scrape(site.url, everything, login=login)) == 1
    assert site.paths["/index.php?title=Special:Login"] == 1


def test_a_post_names_the_page_that_it_came_from(serve):
    def handle(response):
        if response.depth == 0:
            yield response.follow("/find", form={})
            yield response.follow("/own", json=1, headers={"Referer": "mine", "Accept": "a/b"})
            yield response.follow(f"{named.url}/named", json=1)
            yield response.follow(f"{stranger.url}/stranger", form={})
            yield response.follow("/get")

    named, stranger = serve({...: ""}), serve({...: ""})
    site = serve({"/?key=1": to(named.url), "/login": moved("/home", 303), ...: ""})
    scrape(f"{site.url}/?key=1", handle, login=posting(site), private="allow")
    origins, referers = (
        {**site.sent(name), **named.sent(name), **stranger.sent(name)} for name in ("Origin", "Referer")
    )
    assert {path: value for path, value in origins.items() if value} == dict.fromkeys(
        ["/login", "/find", "/own", "/named"], site.url
    )
    assert {path: value for path, value in referers.items() if value} == {
        "/login": f"{site.url}/login?token=1",
        "/home": f"{site.url}/login?token=1",
        "/find": f"{site.url}/?key=1",
        "/own": "mine",
        "/named": f"{site.url}/",
    }
    assert (named.sent("Accept")["/named"], site.sent("Accept")["/own"]) == (requests.ACCEPT_JSON, "a/b")


def test_the_users_headers_come_before_the_usual_ones(serve):
    site, given = (
        serve({...: ""}),
        {"Accept": "a/b", "Origin": "https://a.test", "Referer": "https://a.test/"},
    )
    scrape(site.url, everything, login=posting(site, json={}), header=given)
    assert {name: site.sent(name)["/login"] for name in given} == given


@pytest.mark.parametrize(
    ("url", "referer"),
    [
        ("https://a.test/b", "https://a.test/?key"),
        ("https://b.test/", "https://a.test/"),
        ("http://a.test/", None),
    ],
)
def test_a_redirect_tells_another_origin_no_path(url, referer):
    request = Request("https://a.test/form", Kind.REQUEST, headers={"referer": "https://a.test/?key"})
    assert requests.redirected(request, 307, url).headers.get("referer") == referer


class Forge:
    """It hides /private/N from strangers. The session ends at each of the given pages, once."""

    def __init__(self, ends_at=(), status=404):
        self.ends_at, self.hidden, self.session, self.logins = set(ends_at), Answer(status=status), None, 0

    def __call__(self, visit):
        if visit.method == "POST":
            self.logins += 1
            self.session = f"s={self.logins}"
            return Answer(headers={"Set-Cookie": self.session})
        if visit.path in self.ends_at:
            self.ends_at.remove(visit.path)
            self.session = None
        if visit.path.startswith("/private") and (visit.headers["Cookie"] or "") != self.session:
            return self.hidden
        return MISSING if visit.path.startswith("/gone") else "page"


@pytest.mark.parametrize(("status", "per_host"), [(404, 1), (404, 6), (403, 6)])
def test_a_page_that_is_hidden_after_the_session_has_ended_is_fetched_again(serve, crawl, status, per_host):
    paths = [f"/{kind}/{n}" for n in range(20) for kind in ("private", "public", "gone")]
    site = serve({"/": to(*paths), ...: (forge := Forge(["/private/9", "/public/15"], status))})
    scrape(site.url, everything, login=posting(site), per_host=per_host, state=crawl.state)
    got = crawl.pages
    assert {path: got[path].status for path in paths} == {it: 404 if "gone" in it else 200 for it in paths}
    assert forge.logins <= (3 if per_host == 1 else 5) and len(site.visits) < 105


def test_real_404s_on_a_public_site_cost_few_logins(serve, crawl):
    site = serve({"/": to(*(f"/gone/{n}" for n in range(100))), ...: (forge := Forge())})
    scrape(site.url, everything, login=posting(site), per_host=1, state=crawl.state)
    got = crawl.pages
    assert (len(got), forge.logins, len(site.visits) < 130) == (101, 8, True)


@pytest.mark.parametrize("failure", [None, ValueError, asyncio.CancelledError])
async def test_a_renewal_outlives_the_request_that_began_it(serve, failure):
    began, may_end, logins = asyncio.Event(), asyncio.Event(), []

    async def login(session):
        logins.append(session)
        if len(logins) > 1:
            began.set()
            await may_end.wait()
            if failure:
                raise failure

    def fetch(path):
        lease = Lease(1, Request(site.url + path, Kind.RESOURCE), trusted=True, secrets=True)
        return asyncio.create_task(fetcher.fetch(lease, lambda: None))

    site, settings = serve({"/data": Answer(status=401), "/next": "next"}), Settings()
    async with asyncio.timeout(20), HttpFetcher(settings) as http:
        fetcher = LoginFetcher(login, settings, http, ParserPool(settings, ()), lambda _: (True, True), False)
        await fetcher.start()
        first = fetch("/data")
        await began.wait()
        second = fetch("/next")
        first.cancel()
        await asyncio.wait([first])
        may_end.set()
        results = await asyncio.gather(second, return_exceptions=True)
        results += await asyncio.gather(fetcher.close(), return_exceptions=True)
    if failure:
        assert [type(result) for result in results] == [StateError] * 2
    else:
        assert (results[0].body, results[1], len(logins)) == (b"next", None, 2)
