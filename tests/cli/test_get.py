"""`crawler get`, and the reader of single pages behind it."""

import asyncio
import json

import pytest
from driving import Command, program
from sites import Answer, Raw, first, moved, plain

from crawler.app.inputs.seeds import Seed
from crawler.app.page_reader import PageError, open_reader, settings_for
from crawler.core.settings.tuning import Tuning

TEA = "<title>Tea</title><nav>Menu</nav><main><h1>Oolong</h1><p>See <a href=/cups>cups</a>.</main>"
APP = "<div id=root></div><script>root.innerHTML = '<h1>Drawn</h1>'</script>"


def reader(**given):
    return open_reader(settings_for({"tuning": Tuning(first_retry=0.01), **given}))


async def content(pages, url):
    try:
        return (await pages.read(Seed(url, True))).content()
    except PageError as error:
        return f"error: {error}"


def test_each_format_and_nothing_left_behind(serve, tmp_path):
    site = serve({"/old": moved("/tea"), "/tea": TEA})
    forms = ("markdown", "text", "html", "json")
    commands = [Command("get", f"{site.url}/old#top", "--format", form) for form in forms]
    markdown, text, html, record = (command.ends().out for command in commands)
    assert markdown == f"# Oolong\n\nSee [cups]({site.url}/cups).\n"
    assert text.split() == ["Oolong", "See", "cups."] and html == TEA
    wanted = {"url": f"{site.url}/tea", "status": 200, "title": "Tea", "content": markdown.strip()}
    assert wanted.items() <= json.loads(record).items()
    assert set(site.paths) == {"/old", "/tea"} and not list(tmp_path.iterdir())


def test_the_exit_status_tells_a_failure_from_a_part(serve):
    site = serve({"/app": APP, "/long": "<p>\x1b[2Jstart " + "word " * 999})
    gone, app = Command("get", f"{site.url}/gone"), Command("get", f"{site.url}/app")
    long, path = Command("get", f"{site.url}/long", "--max-bytes", "100"), Command("get", "/etc/hostname")
    assert "404 Not Found" in gone.ends(1).err and not gone.out
    assert "--render auto" in app.ends(4).err
    assert "--max-bytes" in long.ends(4).err and "start word" in long.out and "\x1b" not in long.out
    assert "not a URL" in path.ends(2).err


def test_it_renders(serve):
    site = serve({"/": "<div id=root></div><script src=/a.js></script>"})
    site.pages["/a.js"] = Answer("root.innerHTML = '<h1>Drawn</h1>'", type="text/javascript")
    flags = "--render", "auto", "--browser", program("chromium-headless-shell")
    assert Command("get", site.url, *flags).ends().out == "# Drawn\n"


def test_secrets_stay_with_the_site_that_was_named(serve):
    other = serve({"/": "<p>There"})
    site = serve({"/": moved(other.url)})
    flags = "-H", "X-Key: sesame", "--private", "allow"
    assert Command("get", site.url.replace("//", "//me:pass@"), *flags).ends().out == "There\n"
    assert site.sent("X-Key")["/"] == "sesame" and site.sent("Authorization")["/"] == "Basic bWU6cGFzcw=="
    assert {*other.sent("X-Key").values(), *other.sent("Authorization").values()} == {None}


async def test_whatever_a_site_answers(serve):
    elsewhere = serve({"/": "<p>Inside"})
    answers = {
        "/json": (Answer('{"a": 1}', type="application/json"), '{"a": 1}'),
        "/untyped": (Answer("<h1>Bare</h1>", type=None), "# Bare"),
        "/image": (Answer(b"\x89PNG\0", type="image/png"), "is image/png: it has no text"),
        "/flaky": (first(Answer(status=500), "<p>At last"), "At last"),
        "/down": (Answer(status=500), "answered 500"),
        "/stub": ("<meta http-equiv=refresh content='0; url=/json'>Moved", '{"a": 1}'),
        "/timed": ("<meta http-equiv=refresh content='900; url=/json'>Stay", "Stay"),
        "/loop": (moved("/loop"), "redirect_loop"),
        "/ping": ("<meta http-equiv=refresh content='0; url=/pong'>", "still forwards"),
        "/pong": ("<meta http-equiv=refresh content='0; url=/ping'>", "still forwards"),
        "/file": (moved("file:///etc/hostname"), "no http or https URL"),
        "/inward": (moved(elsewhere.url), "not a public address"),
        "/hop": (moved("/secret"), "robots.txt says 'Disallow: /secret'"),
    }
    site = serve({path: answer for path, (answer, _) in answers.items()})
    site.pages |= {"/robots.txt": moved("/rules"), "/rules": plain("User-agent: *\nDisallow: /secret")}
    site.pages["/torn"] = Raw([b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n<p>Half"])
    async with reader() as pages:
        for path, (_, wanted) in answers.items():
            assert wanted in await content(pages, site.url + path), path
        torn = await pages.read(Seed(f"{site.url}/torn", True))
    assert torn.content() == "Half" and "incomplete" in torn.gap() and "--max-bytes" not in torn.gap()
    assert "/secret" not in site.paths and site.paths["/down"] == 3 and not elsewhere.visits


@pytest.mark.parametrize(("rules", "given"), [("Crawl-delay: 0.1", {}), ("", {"delay": 0.1})])
async def test_calls_at_once_share_one_robots_txt_and_keep_the_delay(serve, rules, given):
    site = serve({"/robots.txt": plain(f"User-agent: *\n{rules}"), ...: lambda visit: f"<p>{visit.path}"})
    async with reader(**given) as pages:
        texts = await asyncio.gather(*(content(pages, f"{site.url}/{n}") for n in range(6)))
    assert texts == [f"/{n}" for n in range(6)]
    assert len(site.visits) == 7 and sum(site.gaps) > 0.5


async def test_a_call_that_is_cancelled_holds_up_no_other(serve):
    site = serve({"/slow": Answer("<p>Slow", wait=0.3), "/": "<p>Quick"})
    async with reader(per_host=1) as pages:
        calls = [asyncio.create_task(content(pages, f"{site.url}/slow")) for _ in range(3)]
        while "/slow" not in site.paths:
            await asyncio.sleep(0.01)
        for call in calls:
            call.cancel()
        assert await asyncio.wait_for(content(pages, f"{site.url}/"), 20) == "Quick"


async def test_a_host_that_asks_for_a_long_wait_is_left_alone(serve):
    site = serve({...: Answer(status=429, headers={"Retry-After": "3600"})})
    async with reader() as pages:
        for path in "/a", "/b":
            assert "asks for no request in the next 3," in await content(pages, site.url + path)
    assert site.paths == {"/a": 1}


async def test_no_page_is_asked_for_while_robots_txt_fails(serve):
    site = serve({"/robots.txt": first(Answer(status=500), plain("")), "/": "<p>Open"})
    async with reader(retries=0) as pages:
        assert "robots.txt answered 500" in await content(pages, f"{site.url}/") and not site.paths
        assert await content(pages, f"{site.url}/") == "Open"
