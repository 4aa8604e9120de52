"""Clicking, typing and scrolling in the real browser. Each test has many pages, since a browser is costly."""

import json
import struct
from pathlib import Path
from urllib.parse import parse_qs

import pytest
from driving import program
from sites import Answer, moved, plain, to, until

import crawler
from crawler import Click, Fill, Press, Request, Run, Scroll, Select, WaitFor
from crawler.core import urls

TEXT = "<p>" + "Enough words to make a page that is no empty shell. " * 5
HOST = "127.0.0.1"
ROWS = """<script>
const row = (name, top) =>
    `<li style="height:100px;${top >= 0 ? `position:absolute;top:${top}px` : ''}">${name}`;
const names = %s, batch = n => names.slice(4 * n, 4 * n + 4), pages = Math.ceil(names.length / 4);
let at = 0;
"""
NAMES = [*"abcddefg", *"ghhh", *"hhij", *"klmnopqrstuvwxyz", "a", "end"]
"""Some are alike: side by side, across the end of a page, and far apart."""


@pytest.fixture(autouse=True)
def browser():
    return program("chromium-headless-shell")


def listing(markup, source):
    return f"<!doctype html>{markup}{ROWS % json.dumps(NAMES)}{source}</script>"


def virtual(draw, box="window", before=""):
    tall = f"<ul id=list style='position:relative;margin:0;height:{100 * len(NAMES)}px'></ul>"
    markup = tall if box == "window" else f"<div id=box style='height:300px;overflow:auto'>{tall}</div>"
    first = "Math.max(0, Math.floor((scrollY - list.offsetTop) / 100))"
    return listing(
        before + markup,
        f"""function draw() {{
          const first = {first if box == "window" else "Math.floor(box.scrollTop / 100)"};
          const shown = names.slice(first, first + {9 if box == "window" else 4});
          {draw}
        }}
        {box}.onscroll = draw; draw();""",
    )


def paged(show, end="more.remove()", markup="<ul id=list></ul><button id=more>More</button>"):
    source = f"""function load() {{ const rows = batch(at++).map(it => row(it)).join(''); {show};
        if (at == pages) {{ {end} }} }} more.onclick = load; load();"""
    return listing(markup, source)


def by_path(items, field):
    found = {}
    for item in items:
        found.setdefault(urls.target(item["url"]), []).append(item[field])
    return found


def test_every_row_is_kept_once_and_in_order(serve, crawl):
    rebuilt = "list.innerHTML = shown.map((name, n) => row(name, 100 * (first + n))).join('')"
    recycled = """shown.forEach((name, n) => {
        const slot = (first + n) % 9;
        if (!list.children[slot]) list.insertAdjacentHTML('beforeend', row('', 0));
        list.children[slot].textContent = name; list.children[slot].style.top = `${100 * (first + n)}px` })"""
    in_place = """batch(at - 1).forEach((name, n) =>
        list.children[n] ? list.children[n].textContent = name
        : list.insertAdjacentHTML('beforeend', row(name)));
        while (list.children.length > batch(at - 1).length) list.lastChild.remove()"""
    dropping = """list.insertAdjacentHTML('beforeend', rows);
        while (list.children.length > 6) list.firstChild.remove()"""

    def linked(visit):
        n = int(visit.path.partition("=")[2] or 0)
        rows = "".join(f"<li>{name}" for name in NAMES[4 * n : 4 * n + 4])
        return f"<ul>{rows}</ul>" + f"<a id=more href='/linked?page={n + 1}'>Next</a>" * (
            4 * n + 4 < len(NAMES)
        )

    columns = "<div class=c>Side</div><div class=c><div><ul id=list></ul></div></div><i id=more>More</i>"
    slow = "() => at == 2 ? setTimeout(load, 1200) : load()"
    lists = {
        "/rebuilt": virtual(rebuilt),
        "/far-down": virtual(rebuilt, before="<p style='height:9000px'>"),
        "/recycled": virtual(recycled),
        "/boxed": virtual(rebuilt, "box"),
        "/debounced": virtual(f"clearTimeout(window.t); t = setTimeout(() => {rebuilt}, 30)"),
        "/appended": paged("list.innerHTML += rows"),
        "/replaced": paged("list.innerHTML = rows", "more.disabled = true"),
        "/in-place": paged(in_place, "more.hidden = true"),
        "/dropping": paged(dropping),
        "/round": paged("list.innerHTML = rows", "at = 0"),
        "/stays": paged("list.innerHTML += rows", ""),
        "/emptied": paged("list.innerHTML = rows", "more.onclick = () => list.outerHTML = '<p>No more'"),
        "/columns": paged("list.innerHTML += rows", markup=columns),
        "/slow": paged("list.innerHTML = rows").replace("onclick = load", f"onclick = {slow}"),
        "/linked": linked,
    }
    site = serve({**lists, ...: linked})
    crawl(*(site.url + path for path in lists), click="#more", each="li", extract="name=:scope")
    assert by_path(crawl.rows("export", "items"), "name") == dict.fromkeys(lists, NAMES)
    assert not crawl.stats["gaps"]


def test_a_bound_with_more_to_come_is_a_gap_and_to_raise_it_renders_again(serve, crawl):
    feed = """list.innerHTML = batch(at++).map(it => row(it).repeat(3)).join('');
        onscroll = () => scrollY + innerHeight > list.offsetHeight &&
            list.insertAdjacentHTML('beforeend', batch(at++).map(it => row(it).repeat(3)).join(''))"""
    refused = "<ul><li>a<li>b</ul><button id=more onclick=fetch('/refuses')>More</button>"
    pages = {"/clicks": paged("list.innerHTML += rows"), "/scrolls": listing("<ul id=list></ul>", feed)}
    site = serve({**pages, "/refused": refused, "/refuses": Answer(status=403)})
    flags = ["--click", "#more", "--each", "li", "--extract", "name=:scope"]
    seeds = [site.url + path for path in (*pages, "/refused")]
    crawl.start(*seeds, *flags, "--max-clicks", 2, "--scroll", 2).ends(4)
    details = {path: page.error_detail for path, page in crawl.pages.items()}
    assert "--max-clicks 2" in details["/clicks"] and "--scroll 2" in details["/scrolls"]
    assert "/refuses (it answered 403)" in details["/refused"]
    assert [gap["code"] for gap in crawl.stats["gaps"]] == ["incomplete-renders"]

    site.pages["/refuses"] = plain("")
    crawl(max_clicks=len(NAMES) // 4, scroll=9)
    names = by_path(crawl.rows("export", "items"), "name")
    assert names["/clicks"] == NAMES == names["/scrolls"][::3]
    assert not crawl.stats["gaps"]


def report(response):
    yield {
        "url": urls.target(response.url),
        "case": response.meta["case"],
        "out": response.getall("#out, li"),
        "fetched": [answer.text for answer in response.fetched],
    }


def test_each_action_and_each_failure_and_then_their_replay(serve, crawl):
    form = """<p id=out></p><input id=q value=old><select id=s><option>A<option value=b>Bee<option>C</select>
        <x-box id=box></x-box><iframe src=FRAME></iframe><div style=height:3000px></div>
        <button id=far>Far</button><button id=off disabled>Off</button><button id=unseen hidden>No</button>
        <p style=position:relative><button id=under>Under</button>
        <i id=banner style=position:absolute;inset:0></i></p>
        <form method=post action=/sent><input name=word><button id=send>Send</button></form>
        <a id=broken href=/missing>Gone</a><a id=file href=/file>File</a><script>
        const say = text => event => event.isTrusted && (out.textContent += text ?? event.target.value);
        far.onclick = say('far'); s.onchange = say(); onmessage = event => out.textContent += event.data;
        q.onkeydown = event => { if (event.key == 'Enter') fetch('/api?' + q.value) };
        box.attachShadow({mode: 'closed'})
            .appendChild(document.createElement('button')).onclick = say('shadow');
        </script>"""
    frame = serve({"/": "<p><button id=inner onclick=\"parent.postMessage('frame', '*')\">In</button>"}, HOST)
    site = serve(
        {
            "/": form.replace("FRAME", frame.url),
            "/sent": lambda visit: moved(f"/done/{parse_qs(visit.body.decode())['word'][0]}", 303),
            "/done/tea": "<p id=out>Done",
            "/api?caf%C3%A9": plain("Answer"),
            "/file": plain("Text"),
            "/list": paged("list.innerHTML = rows"),
        },
        HOST,
    )
    good = {
        "clicks": [Click("#far"), Click("#box button"), Click("#inner"), Click("#file")],
        "types": [Fill("#q", "café"), Press("Enter"), Select("#s", "Bee"), Select("#s", "A")],
        "submits": [Fill("[name=word]", "tea"), Click("#send"), WaitFor("#out")],
        "runs": [Run("await null; out.textContent = 'Ran'"), Scroll(1)],
    }
    bad = {
        "Click('#renamed') failed: nothing matches": Click("#renamed"),
        "Click('#off') failed: it is disabled": Click("#off"),
        "Click('#unseen') failed: it is hidden": Click("#unseen"),
        "Click('#under') failed: it is covered by <i#banner>": Click("#under"),
        f"Click('#broken') failed: it led to {site.url}/missing": Click("#broken"),
        "Select('#s') failed: it has no such option": Select("#s", "z"),
        "WaitFor('a[[') failed: it is not a CSS selector": WaitFor("a[["),
        "Run(...) failed: it threw TypeError: Broken": Run("throw new TypeError('Broken')"),
    }
    cases = good | {detail: [action] for detail, action in bad.items()}
    seeds = [Request(site.url, actions=actions, meta={"case": case}) for case, actions in cases.items()]
    filtered = [Click("#more", repeat=True), Run("list.lastChild.remove()")]
    seeds.append(Request(f"{site.url}/list", actions=filtered, meta={"case": "filters"}))
    seeds.append(Request(frame.url, meta={"case": "frame"}))
    seeds.append(Request(f"{site.url}/file", actions=[Click("a")]))

    def scrape(**settings):
        items = {}
        with pytest.raises(crawler.IncompleteError):
            for item in crawler.scrape(
                seeds, report, state=crawl.state, parsers=1, timeout=4, tabs=8, **settings
            ):
                items[item["case"]] = item["url"], item["out"], item["fetched"]
        return items, {page.error_detail for page in crawl.records if page.error == "action"}

    items, details = first = scrape()
    assert items == {
        "clicks": ("/", ["farshadowframe"], []),
        "types": ("/", ["bA"], ["Answer"]),
        "submits": ("/done/tea", ["Done"], []),
        "frame": ("/", [], []),
        "runs": ("/", ["Ran"], []),
        "filters": ("/list", ["a"], []),
    }
    wanted = sorted([*bad, "actions need an HTML page"])
    assert [detail[: len(start)] for detail, start in zip(sorted(details), wanted, strict=True)] == wanted
    assert site.paths["/sent"] == 1

    site.visits.clear()
    assert scrape(replay=True, browser="false") == first
    assert not site.visits


@pytest.mark.parametrize(
    "make",
    [
        lambda: Click(None),
        lambda: Fill("a", 7),
        lambda: Press("Return"),
        lambda: Request("http://a.test", actions=["a"]),
        lambda: Request("http://a.test", actions=Click("a")),
        lambda: Request("http://a.test", actions=[Click("a")], render=False),
    ],
)
def test_what_is_no_action_is_refused(make):
    with pytest.raises(crawler.UsageError):
        make()


def name_of(response):
    yield {"name": response.get("b")}


def data_of(response):
    yield {"data": [answer.text for answer in response.fetched]}


def test_a_login_in_the_browser_is_renewed_and_leaves_no_secret(serve, crawls):
    tokens, uses = [], []

    def token(visit):
        if visit.body != b"PASSWORD":
            return Answer(status=403)
        tokens.append(f"TOKEN-NUMBER-{len(tokens)}")
        return plain(tokens[-1])

    def me(visit):
        uses.append(visit.headers["X-Token"])
        is_good = (uses[-1] == tokens[-1] and uses.count(tokens[0]) < 3) or uses[-1] in tokens[1:]
        return Answer(f"Ada {uses[-1]}") if is_good else Answer(status=401)

    form = """<input id=p type=password><button onclick="fetch('/token', {method: 'POST', body: p.value})
        .then(async it => it.ok && (localStorage.token = await it.text(), location = '/welcome'))">
        Go</button>"""
    app = """<b id=b></b><script>fetch('/me', {headers: {'X-Token': localStorage.token}})
        .then(async it => it.ok && (b.textContent = (await it.text()).slice(0, 3)))</script>"""
    site = serve({"/login": form, "/welcome": "Welcome", "/token": token, "/me": me, ...: app})
    password = "PASSWORD"

    async def login(session):
        await session.browse(f"{site.url}/login", [Fill("#p", password), Click("button")])

    def scrape(name, pages, **settings):
        seeds = [f"{site.url}/{n}" for n in range(pages)]
        options = {"state": crawls(name).state, "render": "always", "tabs": 1, "parsers": 1}
        return list(crawler.scrape(seeds, name_of, **options, **settings))

    assert scrape("login", 4, login=login) == [{"name": "Ada"}] * 4
    assert len(tokens) == 2
    stored = b"".join(file.read_bytes() for file in crawls("login").state.rglob("*") if file.is_file())
    assert b"PASSWORD" not in stored and b"TOKEN-NUMBER" not in stored
    options = {"state": crawls("login").state, "login": login, "replay": True, "parsers": 1}
    replay = crawler.scrape(f"{site.url}/0", data_of, **options)
    assert list(replay) == [{"data": ["Ada REDACTED"]}] * 4
    assert len(tokens) == 2

    origin = {"origin": site.url, "localStorage": [{"name": "token", "value": tokens[-1]}]}
    cookie = {
        "name": "id",
        "value": "7",
        "domain": urls.origin(site.url).host,
        "path": "/",
        "expires": -1,
        "httpOnly": True,
    }
    Path("state.json").write_text(json.dumps({"cookies": [cookie], "origins": [origin]}))
    assert scrape("file", 1, cookies="state.json") == [{"name": "Ada"}]
    assert site.visits[-1].headers["Cookie"] == "id=7"

    password = "wrong"
    with pytest.raises(crawler.StateError, match="asked for the password again"):
        scrape("wrong", 1, login=login)


def test_actions_survive_a_kill(serve, crawl):
    page = "<button onclick=\"fetch('/api').then(it => it.text()).then(it => outerHTML = it)\">More</button>"
    site = serve({"/": page, "/api": Answer(wait=20)})
    Path("script.py").write_text(
        "import crawler\n"
        "def handle(response): yield response.follow('/', done, actions=[crawler.Click('button')])\n"
        "def done(response): yield {'name': response.get('b')}\n"
    )
    killed = crawl.start(site.url, "--script", "script.py")
    until(lambda: site.paths["/api"])
    killed.kill()
    killed.wait()
    site.pages["/api"] = "<b>Done</b>"
    crawl.start("resume", "--script", "script.py").ends()
    assert crawl.rows("export", "items") == [{"name": "Done"}]


def test_screenshots_are_taken_late_and_then_replayed(serve, crawl):
    picture = Answer("<svg xmlns='http://www.w3.org/2000/svg'/>", type="image/svg+xml")
    image = "<img loading=lazy src=/i.svg height=100 style=display:block>"
    page = f"<body style=margin:0><div style=height:2500px></div>{image}"
    site = serve({"/": page, "/i.svg": picture})
    crawl(site.url)
    crawl(screenshots=True)
    assert site.paths["/"] == site.paths["/i.svg"] == 1
    site.visits.clear()
    crawl(extract="name=h1", browser="false")
    assert not site.visits
    crawl.ask("export", "screenshots", "-o", "shots")
    (shot,) = Path("shots").rglob("*.png")
    assert struct.unpack(">II", shot.read_bytes()[16:24]) == (1280, 2600)


def test_auto_notices_the_few_pages_that_need_scripts_and_remembers_across_a_resume(serve, crawl):
    shared = """const add = to => document.body.insertAdjacentHTML('beforeend', `<a href=${to}>to</a>`);
        if (window.reviews) add('/found' + document.title);
        if (document.title.startsWith('/data'))
            fetch('/api' + document.title).then(it => it.ok && add('/found/data'));
        document.head.append(Object.assign(document.createElement('script'), {src: '/ran.js'}))"""
    paths = [f"/{folder}/{n}" for folder in ("plain", "place", "data") for n in range(5)]
    scripts = {"plain": "a", "place": "b", "data": "c"}
    pages = {
        path: f"<title>{path}</title>{TEXT}{'<div id=reviews></div>' * (path == '/place/3')}"
        f"<script src=/{scripts[path.split('/')[1]]}.js></script>"
        for path in paths
    }
    code = {f"/{name}.js": Answer(shared, type="text/javascript") for name in "abc"}
    ran = Answer("", type="text/javascript", headers={"Cache-Control": "no-store"})
    site = serve({"/": to(*paths), **pages, **code, "/api/data/3": plain("Yes"), "/ran.js": ran})
    crawl(site.url, render="auto", max_pages=3, concurrency=1)
    crawl(max_pages=6)
    assert site.paths["/ran.js"] == 1
    assert {"/found/place/3", "/found/data"} <= set(crawl(max_pages=100))
    assert not crawl.stats["gaps"]


def asks_the_api(response):
    yield (
        {"name": response.get("h1")} if response.url.endswith("/naive") else response.follow("/naive", len_of)
    )


def len_of(response):
    yield {"length": len(response.body)}


def test_a_shell_fails_a_scrape_unless_its_handler_makes_something_of_it(serve):
    site = serve({...: "<div id=root></div><script src=/app.js></script>"})
    assert list(crawler.scrape(site.url, asks_the_api, parsers=1)) == [{"length": 48}]
    with pytest.raises(crawler.IncompleteError, match="--render auto"):
        list(crawler.scrape(f"{site.url}/naive", asks_the_api, parsers=1))
