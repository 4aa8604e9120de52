"""Pages that scripts make, in the real browser. Its own network is shut, so it reaches only these sites."""

import asyncio
import json
import os
import re
import select
import signal
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import pytest
from driving import ROOT, parser, program, run_example
from fastwarc.warc import ArchiveIterator, WarcRecordType
from redis_servers import Server
from selectolax.lexbor import LexborHTMLParser
from sites import Answer, Raw, first, moved, plain, to, until

import crawler
from crawler.core import urls
from crawler.core.model import Format
from crawler.parse.jobs import Job
from crawler.parse.places import without_places

SHELL = "<!doctype html><title>App</title><div id=app></div><script src=/app.js></script>"
APP = """
fetch('/api' + (location.hash.slice(1) || location.pathname)).then(it => it.json()).then(page => {
  document.title = page.title;
  const links = page.links.map(to => `<a href="${to}">to</a>`);
  app.innerHTML = `<h1>${page.title}</h1><p>${page.text}</p>${links}`;
});
"""
TEXT = "<p>" + "Enough words to make a page that is no empty shell. " * 5


@pytest.fixture(autouse=True)
def browser():
    return program("chromium-headless-shell")


def code(source, **headers):
    return Answer(source, type="text/javascript", headers=headers)


def runs(source):
    return f"<body><script>{source}</script>"


def app(size, prefix=""):
    def answer(visit):
        if not visit.path.startswith("/api/"):
            return Answer(SHELL, headers={"ETag": '"shell"'})
        n = int(visit.path[5:] or 0)
        links = [f"{prefix}/{it}" for it in (2 * n + 1, 2 * n + 2) if it < size]
        page = {"title": f"Page {n}", "text": f"Text {n}. " * 30, "links": links}
        return Answer(json.dumps(page), type="application/json")

    return {"/app.js": code(APP), ...: answer}


def titles(pages):
    return {path: page.title for path, page in pages.items()}


def titles_of_app(size):
    return {f"/{n or ''}": f"Page {n}" for n in range(size)}


def wrapped(browser, change):
    """A program that runs the browser, after `change` has had its way with the list `flags`."""
    path = Path("wrapped").absolute()
    lines = [f"#!{sys.executable} -S", "import os, sys", "flags = sys.argv[1:]", change]
    path.write_text("\n".join([*lines, f"os.execv({browser!r}, [{browser!r}, *flags])"]))
    path.chmod(0o755)
    return str(path)


def noting_starts(browser):
    return wrapped(browser, "print(os.getpid(), file=open('starts', 'a'), flush=True)")


def starts():
    return [int(pid) for pid in Path("starts").read_text().split()]


def is_running(group):
    listed = subprocess.run(["ps", "-eo", "pgid,state"], capture_output=True, text=True, check=True).stdout
    return any(pgid == str(group) and state != "Z" for pgid, state in map(str.split, listed.splitlines()))


def test_an_app_is_named_then_rendered_and_then_refreshed(serve, crawl, caplog, browser, monkeypatch):
    site = serve(app(5))
    assert not crawl(site.url)["/"].rendered
    assert "--render auto" in caplog.text
    assert "--render auto" in crawl.why(site.url)["hint"]
    assert titles(crawl(render="auto")) == titles_of_app(5)

    site.visits.clear()
    assert crawl(extract="name=h1", browser=noting_starts(browser))["/3"].fields == {"name": ["Page 3"]}
    assert not site.visits and not Path("starts").exists()

    site.visits.clear()
    # With one slot, the page that is being rendered holds them all.
    monkeypatch.setattr("crawler.features.render.browser.PAGES_PER_TAB", 3)
    pages = crawl(refresh=True, content="text", concurrency=1, extract="name=h1")
    assert titles(pages) == titles_of_app(5)
    assert pages["/3"].content.startswith("Page 3")
    assert pages["/3"].fields == {"name": ["Page 3"]}
    assert {(page.rendered, page.duplicate_of, page.bytes) for page in pages.values()} == {
        (True, None, len(SHELL))
    }
    assert set(site.paths.values()) == {1}
    assert crawl.stats["rendered"] == 5
    assert "rendered" in crawl.why(f"{site.url}/3")["detail"]

    site.pages["/api/"] = plain(json.dumps({"title": "Page 0", "text": "News", "links": ["/1", "/2"]}))
    crawl(refresh=True)
    assert site.sent("If-None-Match")["/"] and not site.sent("If-None-Match")["/api/"]
    assert [row["url"] for row in crawl.rows("diff", "--json") if row["change"] == "changed"] == [
        f"{site.url}/"
    ]


def test_routes_are_pages_only_when_rendering(serve, crawls):
    site = serve({**app(3, prefix="#"), "/old": moved("/")})
    assert set(crawls("plain")(f"{site.url}/#/2")) == {"/"}
    pages = crawls("rendered")(f"{site.url}/#/", f"{site.url}/old#/7", render="auto", check_anchors=True)
    assert titles(pages) == {
        "/": "Page 0",
        "/#/1": "Page 1",
        "/#/2": "Page 2",
        "/old#/7": None,
        "/#/7": "Page 7",
    }
    assert crawls("rendered").why(f"{site.url}/#/2")["state"] == "fetched"
    assert crawls("rendered").why(f"{site.url}/#/5")["state"] == "unknown"
    assert crawls("plain").why(f"{site.url}/#/2")["state"] == "fetched"


@pytest.mark.parametrize(
    ("href", "route"),
    [
        ("#/a b", "#/a%20b"),
        ("/x#!a", "#!a"),
        ("#/a#top", "#/a"),
        ("#/", ""),
        ("#!", ""),
        ("#a/b", ""),
        ("/", ""),
    ],
)
def test_the_route_of_an_href(href, route):
    assert urls.route(href) == route


def test_a_route_outlives_an_ignored_parameter():
    assert urls.key("http://a.test/?utm_source=x#/a?b=1") == "http://a.test/#/a?b=1"


@pytest.mark.parametrize(
    ("href", "markup", "kept"),
    [
        ("#/a?id=top", "", "#/a"),
        ("#/a?id=step-2", "<h2 id=step-2>", "#/a"),
        ("#/b?x=1&id=step-2", "<script src=docsify.min.js></script>", "#/b?x=1"),
        ("#/linked?id=install", "", "#/linked"),
        ("#/linked?id=7", "", "#/linked?id=7"),
        ("#/product?id=green-tea", "", "#/product?id=green-tea"),
        ("/product?id=top", "", "/product?id=top"),
    ],
)
def test_an_id_that_names_a_place_makes_no_page(href, markup, kept):
    assert without_places([href, "#/linked"], LexborHTMLParser(markup), "http://a.test/#/a")[0] == kept


def test_auto_renders_only_the_patterns_that_gain(serve, crawl):
    shared = """
    const add = markup => document.body.insertAdjacentHTML('beforeend', markup), path = location.pathname;
    if (path.startsWith('/shop/')) add(`<a href="/reviews${path}">Reviews</a>`);
    if (path.startsWith('/news/')) add(Array.from({length: 50}, (_, n) => `comment${n}`).join(' '));
    add('<button>Menu</button>'); fetch('/ran' + path.slice(0, 5));
    """
    paths = [f"/{folder}/{n}" for folder in ("shop", "news", "docs") for n in range(3)]
    site = serve(
        {
            "/": TEXT + to(*paths) + '<script type="application/ld+json">{}</script>',
            "/shared.js": code(shared),
            **{path: f"<title>{path}</title>{TEXT}<script src=/shared.js></script>" for path in paths},
            ...: "No script",
        }
    )
    pages = crawl(site.url, render="auto")
    assert {path for path, page in pages.items() if page.rendered} == set(paths[:6])
    assert {f"/reviews/shop/{n}" for n in range(3)} < set(pages)
    assert site.paths["/ran/docs"] == 2  # The second shows that each page asks for the same.


def test_what_comes_late_or_is_hidden(serve, crawl):
    link = "const link = to => document.body.insertAdjacentHTML('beforeend', `<a href=${to}>to</a>`);"
    sources = {
        "timer": "setTimeout(() => setTimeout(link, 300, '/after/timer'), 300)",
        "slow-timer": "setTimeout(link, 1300, '/after/slow-timer')",
        "screen": "if (innerWidth == 1280 && innerHeight == 800) link('/after/screen')",
        "frame": "requestAnimationFrame(() => link('/after/frame'))",
        "database": "indexedDB.open('a').onsuccess = () => link('/after/database')",
        "worker": "new Worker('/worker.js').onmessage = event => link(event.data)",
        "module": "import('/moved.js').then(it => link(it.default))",
        "shadow": "document.body.attachShadow({mode: 'closed'}).innerHTML = '<a href=/after/shadow>to</a>'",
        "dialog": "alert(1); if (!confirm('Delete?')) link('/after/dialog'); onbeforeunload = () => 'Stay'",
        "moves": "location.replace('/after/moves')",
        "pushes": "history.pushState(0, '', '/after/pushes'); link('relative')",
        "popup": "open('/after/popup')",
        "download": "location = '/after/download'",
    }
    endless = """<div style="height: 3000px"></div><p id=end>End</p><script>let n = 0;
        new IntersectionObserver(([it]) => it.isIntersecting && end.insertAdjacentHTML('beforebegin',
            `<a style="display: block; height: 3000px" href=/after/scroll-${++n}>to</a>`)).observe(end)
    </script>"""
    site = serve(
        {
            **{f"/{name}": runs(link + source) for name, source in sources.items()},
            "/scroll": endless,
            "/legacy": Answer(
                "<script>document.title = 'Żółć'</script>".encode("cp1250"), type="text/html; charset=cp1250"
            ),
            "/worker.js": code("fetch('/name').then(it => it.text()).then(postMessage)"),
            "/name": plain("/after/worker"),
            "/moved.js": moved("/module.js"),
            "/module.js": code("export default '/after/module'"),
        }
    )
    pages = crawl(*(f"{site.url}/{it}" for it in (*sources, "scroll", "legacy")), render="always", scroll=2)
    found = {path.removeprefix("/after/") for path in pages if path.startswith("/after/")}
    assert found == {*sources, "relative", "scroll-1", "scroll-2"}
    assert pages["/legacy"].title == "Żółć"
    assert not any(page.error for page in pages.values())


def test_each_bad_page_ends_as_a_record(serve, crawl, caplog, monkeypatch):
    site = serve(
        {
            "/spins": to("/behind") + runs("for (;;);"),
            "/greedy": runs("document.title = 'Greedy'; for (let n = 0; n < 300; n++) fetch('/n/' + n)"),
            "/waits": runs("document.title = 'Waits'; fetch('/slow')"),
            "/huge": runs("document.body.hidden = true; document.body.textContent = 'x'.repeat(2e6)"),
            "/leaves": runs("document.title = 'Leaves'; onpagehide = () => { for (;;); }"),
            "/no-data": runs("fetch('/down').then(it => it.json())"),
            "/flaky": runs("fetch('/recovers').then(it => it.text()).then(it => document.title = it)"),
            "/refused": "<script src=/private.js></script>",
            "/robots.txt": plain("User-agent: *\nDisallow: /private"),
            "/slow": Answer(wait=20),
            "/down": Answer(status=500),
            "/recovers": first(Answer(status=500), plain("Recovered")),
            ...: "Fine",
        }
    )
    seeds = [
        site.url + it
        for it in ("/spins", "/greedy", "/waits", "/huge", "/leaves", "/no-data", "/flaky", "/refused")
    ]
    monkeypatch.setattr("crawler.features.render.tab.UNRESPONSIVE", 2)
    pages = crawl(*seeds, render="auto", timeout=4, retries=1, max_bytes="1MB", per_host=8)
    assert {path: page.error for path, page in pages.items() if page.error} == {
        "/spins": "too_complex",
        "/no-data": "resource",
    }
    assert f"{site.url}/down" in pages["/no-data"].error_detail
    assert [pages[it].title for it in ("/greedy", "/waits", "/leaves", "/flaky")] == [
        "Greedy",
        "Waits",
        "Leaves",
        "Recovered",
    ]
    assert pages["/huge"].truncated
    assert "/behind" in pages
    assert sum(path.startswith("/n/") for path in site.paths) <= 200
    assert {path for path, page in pages.items() if page.truncated} == {
        "/greedy",
        "/waits",
        "/huge",
        "/refused",
    }
    assert "not settled" in pages["/waits"].error_detail
    assert re.search(r"came out empty.*/private\.js \(robots\.txt", pages["/refused"].error_detail)
    assert pages["/refused"].error_detail in caplog.text


def test_an_incomplete_page_says_so_and_is_still_handled(serve, crawl):
    def handle(response):
        yield {"path": urls.target(response.url)}

    site = serve(
        {
            "/throws": "<div id=root></div>" + runs("throw 1"),
            "/no-data": TEXT + runs("fetch('/down')"),
            "/too-much": TEXT + runs("fetch('/large')"),
            "/short": "<p>Thanks!</p><script src=/gone.js></script>",
            "/moves": runs("location = '/short'"),
            "/down": Answer(status=500),
            "/large": plain("x" * 200_000),
        }
    )
    paths = ["/throws", "/no-data", "/too-much", "/short", "/moves"]
    seeds = [site.url + path for path in paths]
    seeds.append(crawler.Request(f"{site.url}/short?again", wait_for=".price"))
    site.pages["/short?again"] = TEXT

    handled = set()

    async def scrape(**settings):
        settings |= {"render": "always", "retries": 0, "max_bytes": "100kB", "timeout": 3}
        with pytest.raises(crawler.IncompleteError):
            async for item in crawler.scrape(seeds, handle, state=crawl.state, **settings):
                handled.add(item["path"])

    asyncio.run(scrape())
    assert handled == {*paths, "/short?again"}
    assert {path: page.error_detail for path, page in crawl.pages.items() if page.truncated} == {
        "/throws": "the rendered page came out empty",
        "/no-data": f"the rendered page did not get {site.url}/down (it answered 500)",
        "/too-much": f"the rendered page did not get {site.url}/large (it was cut short (see --max-bytes))",
        "/short?again": "the rendered page has no match for .price, which was waited for",
    }

    site.pages |= {"/down": plain("Data"), "/short?again": "<p class=price>3"}
    asyncio.run(scrape(retry_failed=True))
    assert {path for path, page in crawl.pages.items() if page.truncated} == {"/throws", "/too-much"}
    assert crawl.stats["items"] == len(seeds)


@pytest.mark.parametrize(("charset", "word"), [("shift_jis", "山川"), ("windows-1251", "Новости")])
def test_a_legacy_encoding_reaches_scripts_styles_frames_and_queries(serve, crawl, charset, word):
    def legacy(text, media="text/html"):
        return Answer(text.encode(charset), type=media)

    source = f"""onload = () => {{
        const styled = getComputedStyle(document.body, ':after').content.slice(1, -1);
        document.title = ['{word}', styled, frames[0].document.body.innerText, '\\u{{1F600}}'].join(' ');
        const request = new XMLHttpRequest(); request.open('GET', '/data?q={word}'); request.send();
    }}"""
    markup = f"<meta charset={charset}><link rel=stylesheet href=/a.css><script src=/a.js></script>"
    site = serve(
        {
            "/": legacy(f"{markup}<iframe src=/frame></iframe><a href='/find?q={word}'>to</a>"),
            "/a.js": legacy(source, "text/javascript"),
            "/a.css": legacy(f"body:after {{ content: '{word}' }}", "text/css"),
            "/frame": legacy(word),
            ...: "Found",
        }
    )
    assert crawl(site.url, render="always")["/"].title == f"{word} {word} {word} \U0001f600"
    query = quote(word, encoding=charset)
    assert {path for path in site.paths if "?" in path} == {f"/data?q={query}", f"/find?q={query}"}


def test_what_would_never_end_holds_no_page(serve, crawl):
    def policy(value):
        return Answer(f"<title>Inert</title>{TEXT}{runs(ran)}", headers={"Content-Security-Policy": value})

    ran = "document.title = 'Ran'"
    sources = {
        "/registers": f"navigator.serviceWorker.register('/sw.js').then(it => it.update()).then(() => {ran})",
        "/preloads": f"const image = new Image(); image.onload = () => {ran}; image.src = '/logo.png'",
        "/locks": f"navigator.locks.request('session', () => {ran})",
        "/ready": f"navigator.serviceWorker.ready.then(it => it.active.postMessage({ran}))",
    }
    site = serve(
        {
            **{path: runs(source) for path, source in sources.items()},
            "/sandbox": policy("img-src *; Sandbox allow-forms, default-src * 'unsafe-inline'"),
            "/allowed": policy("sandbox allow-forms allow-scripts"),
        }
    )
    pages = crawl(*(site.url + path for path in (*sources, "/sandbox", "/allowed")), render="always")
    assert titles(pages) == {**dict.fromkeys(sources, "Ran"), "/sandbox": "Inert", "/allowed": "Ran"}
    assert not any(page.error or page.truncated for page in pages.values())
    assert "/sw.js" not in site.paths


def test_a_page_gets_the_start_of_an_endless_event_stream(serve, crawl):
    source = """(async () => { for (;;) {
        const pieces = (await fetch('/live')).body.pipeThrough(new TextDecoderStream());
        for await (const piece of pieces) document.title = piece;
    } })()"""
    stream = Raw([b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\ndata: news\n\n", 30])
    site = serve({"/": TEXT + runs(source), "/live": stream})
    page = crawl(site.url, render="always", timeout=20)["/"]
    assert (page.title, page.truncated, site.paths["/live"]) == ("data: news", False, 1)


APP_SCRIPT = "<script src=/main.js></script>"


@pytest.mark.parametrize(
    ("markup", "is_shell"),
    [
        (f"<div id=root></div><noscript><a href=/help>Help</a></noscript>{APP_SCRIPT}", True),
        (f"<nav><a href=/>Shop</a></nav><app-root>Loading...</app-root>{APP_SCRIPT}", True),
        (f"<div id=app><img src=logo.png><p>加载中…</p></div>{APP_SCRIPT}", True),
        (f"<div id=app><h1>{{{{ title }}}}</h1><input></div>{APP_SCRIPT}", True),
        (f"<div id=swagger-ui></div>Please enable JavaScript.{APP_SCRIPT}", True),
        ("<h1>Shop</h1><ul id=goods></ul>" + runs("fetch('/goods').then(it => goods.append(it))"), True),
        (f"<h1>Thanks!</h1><p>We will write soon.</p><div id=modal-root></div>{APP_SCRIPT}", False),
        ("<div id=app></div><script async src=https://www.googletagmanager.com/gtag/js></script>", False),
        (f"<div id=app><form><input type=password></form></div>{APP_SCRIPT}", False),
        ("<input><div id=error></div>" + runs("fetch('/login').catch(it => error.append(it))"), False),
        (f"<main><img src=1.jpg></main>{APP_SCRIPT}", False),
        (f"<div id=app><img src=1.jpg><img src=2.jpg></div>{APP_SCRIPT}", False),
        (f"<h1>Coming soon...</h1>{APP_SCRIPT}", False),
        (f"<div id=root><canvas></canvas></div>{APP_SCRIPT}", False),
        (f"<div id=app><template shadowrootmode=open>Hello</template></div>{APP_SCRIPT}", False),
        ("<meta http-equiv=Refresh content='0; URL=/new'>" + runs("location = '/new'"), False),
    ],
)
def test_an_app_shell_is_told_from_a_short_page(markup, is_shell):
    job = Job("http://a.test/", Format.HTML, {"content-type": "text/html"}, markup.encode())
    parsed = parser().parse(job)
    assert (parsed.results["has_little_text"], parsed.results["is_shell"]) == (True, is_shell)


def test_bare_rows_and_utf_16_survive_rendering(serve, crawl):
    wide = Answer("<table><tr><td>Żółć</table>".encode("utf-16"), type="text/html")
    site = serve({"/rows": "<tr><td>Tea</td></tr>", "/wide": wide})
    pages = crawl(f"{site.url}/rows", f"{site.url}/wide", render="always", extract="cell=td")
    assert {path: page.fields["cell"] for path, page in pages.items()} == {
        "/rows": ["Tea"],
        "/wide": ["Żółć"],
    }


def test_auto_renders_each_short_page_with_scripts(serve, crawl):
    site = serve({"/": to("/1", "/2"), ...: f"<h1>Short</h1>{APP_SCRIPT}", "/main.js": code("")})
    assert {path for path, page in crawl(site.url, render="auto").items() if page.rendered} == {"/1", "/2"}


def test_the_next_browser_is_tried_if_one_cannot_start(serve, crawl, browser, monkeypatch):
    monkeypatch.setattr("crawler.features.render.program._NAMES", ("false", browser))
    assert titles(crawl(serve(app(1)).url, render="auto")) == titles_of_app(1)


def test_without_its_sandbox_the_browser_renders_only_what_is_trusted(serve, crawls, browser):
    path = wrapped(browser, "'--no-sandbox' in flags or sys.exit('No usable sandbox!')")
    site = serve(app(1))
    stranger = site.url.replace(site.host, "shop.test")
    settings = {"render": "auto", "browser": path, "resolve": f"shop.test:{site.host}", "delay": 0}
    with pytest.raises(crawler.UsageError, match="--no-sandbox"):
        crawls("stranger")(stranger, **settings)
    assert "/app.js" not in site.paths
    assert titles(crawls("stranger")(browser=path, sandbox=False)) == titles_of_app(1)
    assert titles(crawls("own")(site.url, **settings)) == titles_of_app(1)


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="only root can change the user")
def test_root_starts_the_browser_as_nobody(serve, crawl):
    def note_users(visit):
        listing = ["ps", "-ww", "-o", "uid=,args=", "--ppid", str(os.getpid())]
        lines = subprocess.run(listing, capture_output=True, text=True, check=True).stdout.splitlines()
        return plain(" ".join(line.split()[0] for line in lines if "--remote-debugging-pipe" in line))

    source = "fetch('/users').then(it => it.text()).then(it => document.title = it)"
    assert titles(crawl(serve({"/": runs(source), "/users": note_users}).url, render="auto")) == {
        "/": "65534"
    }


def test_a_crashed_tab_and_a_dead_browser_cost_no_other_page(serve, crawl, browser):
    def kill(visit):
        os.killpg(starts()[0], signal.SIGKILL)
        return plain("Too late")

    site = serve(
        {
            "/": runs(f"fetch('/data').then(() => document.write('{to('/hungry')}'))"),
            "/data": first(kill, plain("Data")),
            "/hungry": to("/last") + runs("for (const kept = [];;) kept.push(new Array(1e6).fill(0.5))"),
            "/last": runs("document.title = 'Last'"),
        }
    )
    small_heap = "flags.append('--js-flags=--max-old-space-size=64')"
    path = wrapped(browser, f"print(os.getpid(), file=open('starts', 'a'), flush=True); {small_heap}")
    pages = crawl(site.url, render="auto", browser=path, tabs=1)
    assert (pages["/"].error, pages["/hungry"].error, pages["/last"].title) == (None, "too_complex", "Last")
    assert "crashed" in pages["/hungry"].error_detail
    assert len(starts()) == 2
    until(lambda: not any(map(is_running, starts())))
    assert "browser" not in crawl.stats["settings"]


def test_the_browsers_requests_keep_the_rules(serve, crawl):
    allowed = {"Access-Control-Allow-Origin": "*"}
    api = serve(
        {
            "/robots.txt": moved("/rules"),
            "/rules": plain("User-agent: *\nDisallow: /no"),
            ...: Answer("", headers=allowed),
        }
    )
    blocked = serve({})
    source = f"""
      const json = {{method: 'POST', body: '{{"a": "é"}}', headers: {{'Content-Type': 'application/json'}}}};
      Promise.all([fetch('/1'), fetch('/2'), fetch('/3'), fetch('/4'), fetch('{api.url}/query', json)])
        .then(() => document.title = 'Done');
      for (const url of ['{api.url}/no', '{blocked.url}/', '/logout']) fetch(url);
      fetch('/1', {{method: 'PUT'}}); navigator.sendBeacon('/beacon'); new EventSource('/events');
      document.forms[0].submit(); document.forms[1].requestSubmit();
    """
    markup = "<img src=/photo><video src=/film></video><form method=post></form><form action=/find></form>"
    site = serve({"/": markup + runs(source), ...: plain("Data")}, address="127.0.0.3")
    Path("blocked.txt").write_text(blocked.host)
    # The page's waits for its turns are longer than its timeout.
    settings = {"delay": 0.6, "timeout": 2, "concurrency": 1, "private": "allow", "block": "blocked.txt"}
    pages = crawl(site.url, render="always", header="X-Token: secret", user_agent="mine/1", **settings)
    assert titles(pages) == {"/": "Done"}
    assert site.paths == dict.fromkeys(["/", "/1", "/2", "/3", "/4"], 1)
    assert min(site.gaps + api.gaps) > 0.4
    assert [(it.method, it.path, it.body.decode()) for it in api.visits[2:]] == [
        ("POST", "/query", '{"a": "é"}')
    ]
    assert not blocked.visits
    assert (set(site.sent("X-Token").values()), set(api.sent("X-Token").values())) == ({"secret"}, {None})
    assert {*site.sent("User-Agent").values(), *api.sent("User-Agent").values()} == {"mine/1"}


@pytest.mark.parametrize("is_shut", [True, False], ids=["shut", "left open"])
def test_nothing_gets_past_the_fetcher(serve, crawl, browser, is_shut):
    """The second case shows that the first can fail. It opens the browser's network to one address."""
    with socket.create_server(("127.0.0.9", 0)) as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(tcp.getsockname())
        address = "{}:{}".format(*tcp.getsockname())
        source = f"""
          fetch('http://{address}/'); new WebSocket('ws://{address}/'); open('http://{address}/');
          new Worker(URL.createObjectURL(new Blob(["fetch('http://{address}/')"])));
          const peer = new RTCPeerConnection({{iceServers: [{{urls: 'stun:{address}'}}]}});
          peer.createDataChannel(''); peer.setLocalDescription();
          setTimeout(() => document.title = 'Ran', 900);
        """
        ways_out = f"""<a id=popup target=_blank href=//{address}>a</a><a id=link href=//{address}>a</a>
            <a id=download download href=/away ping=//{address}>a</a>
            <form method=post action=//{address} target=_blank><button id=form>a</button></form>
            <button id=opens onclick="window.open('//{address}'); new WebSocket('ws://{address}')">a</button>"""
        page = f"<iframe src=//{address}></iframe><link rel=preconnect href=//{address}>{runs(source)}"
        site = serve({"/": page, "/acts": ways_out, "/away": moved(f"//{address}")})
        clicks = [crawler.Click(f"#{name}") for name in ("popup", "form", "opens", "download", "link")]
        # Chromium's own guards for loopback would hide a leak here that a public address would show.
        change = (
            "flags = [it.replace('disable-features=', 'disable-features=LocalNetworkAccessChecks,') "
            "for it in flags] + ['--allow-loopback-in-peer-connection']"
        )
        if not is_shut:
            change += "\nflags = [it.replace('FOUND', 'FOUND, EXCLUDE 127.0.0.9') for it in flags]"
            change += "\nflags = [it for it in flags if 'webrtc' not in it]"
        seeds = site.url, crawler.Request(f"{site.url}/acts", actions=clicks)
        settings = {"render": "always", "parsers": 1, "browser": wrapped(browser, change)}
        with pytest.raises(crawler.IncompleteError):
            list(crawler.scrape(seeds, lambda response: None, state=crawl.state, **settings))
        pages = crawl.pages
        assert pages["/"].title == "Ran"
        assert re.search("#link.*not a public address", pages["/acts"].error_detail)
        assert select.select([tcp, udp], [], [], 0)[0] == ([] if is_shut else [tcp, udp])


def test_cookies_are_shared_with_scripts_and_the_archive_has_what_came(serve, crawl):
    page = "<img src=/photo.png><a href=/next>to</a>" + runs(
        "document.title = document.cookie; document.cookie = 'made=1'; document.cookie = 'old=; Max-Age=0';"
        "fetch('/data').then(() => document.title += ' then ' + document.cookie)"
    )
    site = serve(
        {
            "/": Answer(page, headers={"Set-Cookie": "old=1"}),
            "/data": Answer("Data", headers={"Set-Cookie": "late=1"}),
            "/photo.png": Answer("Photo", type="image/png"),
            "/next": "<img src=/photo.png>",
        }
    )
    Path("cookies.txt").write_text(f"#HttpOnly_{site.host}\tFALSE\t/\tFALSE\t0\tsession\tsecret\n")
    pages = crawl(site.url, render="always", cookies="cookies.txt", warc=True, tabs=1)
    assert pages["/"].title == "old=1 then made=1; late=1"
    assert site.sent("Cookie")["/data"] == "session=secret; made=1"
    assert site.sent("Cookie")["/next"] == "session=secret; made=1; late=1"
    with next(crawl.state.glob("warc/*.gz")).open("rb") as file:
        records = ArchiveIterator(file, WarcRecordType.response)
        archived = sorted(
            (urls.target(it.headers["WARC-Target-URI"]), it.reader.read().decode()) for it in records
        )
    assert archived == [
        ("/", page),
        ("/data", "Data"),
        ("/next", "<img src=/photo.png>"),
        ("/photo.png", "Photo"),
    ]


def choose(response):
    yield {
        "url": urls.target(response.url),
        "h1": response.get("h1"),
        "type": response.headers["content-type"],
    }
    if not response.depth:
        yield response.follow("/1", render=True)
        yield response.follow("/#/2", render=True)
        yield response.follow("/late", wait_for="h1")


def test_a_handler_chooses_what_is_rendered_and_the_login_is_renewed(serve):
    logins, routes = [], app(3)

    async def login(session):
        await session.post(f"{site.url}/login")

    def log_in(visit):
        logins.append(visit)
        return Answer(headers={"Set-Cookie": f"session={len(logins)}"})

    def guarded(visit):
        return routes[...](visit) if visit.headers["Cookie"] == "session=2" else Answer(status=401)

    late = TEXT + runs("setTimeout(() => document.body.innerHTML = '<h1>Late</h1>', 1200)")
    site = serve({**routes, "/login": log_in, "/api/1": guarded, "/api/2": guarded, "/late": late})

    async def scrape():
        return [item async for item in crawler.scrape(site.url, choose, login=login, parsers=1)]

    items = asyncio.run(scrape())
    assert {it["url"]: it["h1"] for it in items} == {
        "/": None,
        "/1": "Page 1",
        "/#/2": "Page 2",
        "/late": "Late",
    }
    assert {it["type"] for it in items} == {"text/html; charset=utf-8"}
    assert len(logins) == 2


def test_a_limit_a_stop_and_a_kill_lose_no_page_and_leave_no_browser(
    serve, crawl, browser, tmp_path, monkeypatch
):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    site, path = serve(app(7)), noting_starts(browser)
    assert titles(crawl(site.url, render="auto", max_pages=2)) == titles_of_app(2)

    site.pages["/api/2"] = Answer(wait=20)
    with monkeypatch.context() as patched:
        patched.setattr("crawler.features.render.renderer.TIME_AFTER_STOP", 0.5)
        assert "/2" not in crawl(max_time=0.5)

    asked = site.paths["/api/2"]
    killed = crawl.start("resume", "--browser", path)
    until(lambda: site.paths["/api/2"] > asked)
    killed.kill()
    until(lambda: not is_running(starts()[0]))
    assert list(tmp_path.glob("bloom-crawler-browser-*"))

    del site.pages["/api/2"]
    crawl.start("resume").ends()
    assert titles(crawl.pages) == titles_of_app(7)
    assert not list(tmp_path.glob("bloom-crawler-browser-*"))


def test_workers_render_at_the_hosts_one_pace(serve, crawl, tmp_path):
    more = "document.write(`<button onclick=\"outerHTML = '<u>Clicked</u>'\">More</button>`)"
    server, site = Server(tmp_path), serve({**app(7), "/app.js": code(APP + more)})
    try:
        worker = crawl.command("worker", "--redis", server.url, "--parsers", 1)
        site.pages["/robots.txt"] = lambda visit: until(lambda: "Joined" in worker.err) and plain("")
        flags = "--click", "button", "--extract", "u=u", "-c", 1, "--delay", 0.15
        crawl.start(site.url, "--redis", server.url, *flags).ends()
        worker.ends()
    finally:
        server.stop()
    assert titles(crawl.pages) == titles_of_app(7)
    assert any(page.worker != "lead" for page in crawl.records)
    assert all(page.fields == {"u": ["Clicked"]} for page in crawl.records)
    assert min(site.gaps) > 0.05


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"render": "auto", "browser": "/no/such"}, "apt install.*--browser"),
        ({"render": "always", "browser": "false"}, "did not start as a browser.*--browser"),
        ({"render": "auto", "wait_for": "a[["}, "--wait-for.*not a CSS selector"),
        ({"wait_for": "a"}, "--render auto"),
    ],
)
def test_what_cannot_work_is_refused_before_any_request(serve, crawl, settings, complaint):
    site = serve(app(1))
    with pytest.raises(crawler.UsageError, match=complaint):
        crawl(site.url, **settings)
    assert not site.visits


def test_the_examples_in_the_docs_run_on_a_folder_too(serve, tmp_path):
    site = serve({**app(1), "/shop": runs("document.body.innerHTML = '<p class=price>3</p>'")})
    (tmp_path / "dist").mkdir()
    (tmp_path / "dist/index.html").write_text("<body><script src=app.js></script>")
    (tmp_path / "dist/app.js").write_text(f"document.body.innerHTML = '{to('#/about')}'")
    page = (ROOT / "docs/rendering.md").read_text("utf-8")
    lines = re.findall(
        r"^crawler (.*?)(?: +#.*)?$", page.replace("https://example.org", site.url), re.MULTILINE
    )
    assert lines
    for line in lines:
        assert "Rendered" in run_example("sh", f"crawler {line}")[1]


def test_a_plain_crawl_loads_no_browser_code(serve):
    program = (
        "import asyncio, sys, crawler\n"
        "async def run(): return [page async for page in crawler.crawl(sys.argv[1])]\n"
        "assert asyncio.run(run()) and not any('fetch.browser' in name for name in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, serve({"/": "Plain"}).url], check=True)
