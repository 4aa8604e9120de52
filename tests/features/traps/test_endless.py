"""Endless sites end, and sites that only look endless lose nothing."""

import datetime
import logging
import random
import re
from itertools import count
from urllib.parse import parse_qsl, urlencode, urlsplit

import driving
import pytest
from sites import Answer, moved, plain, to, until

from crawler.core import parameters
from crawler.core.model import Format
from crawler.features.duplicates import minhash
from crawler.features.traps import dates, patterns
from crawler.features.traps.sampler import MISS_LIMIT
from crawler.features.traps.signature import Signature
from crawler.parse.jobs import Job

SITE = "http://a.test"
NOINDEX = "<meta name=robots content=noindex>"
CAP = 3000


def prose(seed, words=40):
    chance = random.Random(str(seed))
    return " ".join("".join(chance.choices("etaoinshrdlu", k=chance.randint(3, 9))) for _ in range(words))


def page(title, body="", head=""):
    return f"<title>{title}</title>{head}<nav><a href=/>Home</a></nav><main><h1>{title}</h1>{body}</main>"


def query(visit):
    return dict(parse_qsl(urlsplit(visit.path).query))


def crawl_together(serve, crawl, sites, **settings):
    """The paths that one crawl fetches from each of the sites, by its name.

    Each site is judged alone. A chain costs a commit for each page, and chains side by side share those.
    """
    seeds = {name: serve(pages).url for name, pages in sites.items()}
    crawl(*seeds.values(), max_pages_per_host=CAP, **settings)
    fetched = [record.url for record in crawl.records]
    return {
        name: {url.removeprefix(seed) for url in fetched if url.startswith(f"{seed}/")}
        for name, seed in seeds.items()
    }


# The rules, as tables.


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("/cal/2026-12", (2026, 12, 0)), ("/2026/3/9/post", (2026, 3, 9)), ("/?d=20260309", (2026, 3, 9)),
        ("/?m=202603", (2026, 3, 0)), ("/tag/09.03.2026", (2026, 3, 9)), ("/day/03-25-2026", (2026, 3, 25)),
        ("/?jahr=2026&monat=3", (2026, 3, 0)), ("/?mois=3&annee=2026", (2026, 3, 0)),
        ("/?t=1772924400", (2026, 3, 8)), ("/2026/maerz", (2026, 0, 0)), ("/2026-W37", (2026, 0, 0)),
        ("/page2026.html", None), ("/?id=120260", None), ("/?id=1772924401", None),
    ],
)  # fmt: skip
def test_dates_in_urls(target, expected):
    assert next((found[2:] for found in dates.dates_in(target)), None) == expected


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("/", "/"), ("/item/17", "/item/{n}"), ("/a/b/c/d", "/a/b/*"), ("/cal/2026/maerz", "/cal/{n}/*"),
        ("/s?size=2&colour=red&utm_source=x", "/s?colour&size"), ("/s?f12=1", "/s?f{n}"), ("/s?abc", "/s?*"),
        ("/caf%C3%A9/2", "/caf%C3%A9/{n}"),
    ],
)  # fmt: skip
def test_patterns(target, expected):
    assert patterns.pattern(SITE + target) == f"a.test{expected}"


@pytest.mark.parametrize(
    ("target", "alike", "other"),
    [
        ("/cal/2026-12-05", "/cal/2031-01", "/cal/about"), ("/page/7", "/page/800", "/page/about"),
        ("/?view=m&date=2026-12", "/?date=2030-01", "/?view=m"), ("/s/x/y", "/s/z", "/t/x"),
        ("/s/3fa9c1/a", "/s/e07b/b", "/s/about/a"),
    ],
)  # fmt: skip
def test_the_exclusion_that_a_warning_offers(target, alike, other):
    exclusion = re.compile(patterns.exclusion(SITE + target))
    assert [bool(exclusion.search(SITE + it)) for it in (target, alike, other)] == [True, True, False]


def grid(days):
    return "<table>" + "".join(f"<td>{day}" for day in range(1, days + 1)) + "</table>"


FILTERS = to("?a=2&b=3", "?a=3&b=3", "?a=1&b=3&c=1")
RELATED = to("?a=1&b=4", "?a=1&b=5", "?a=1&b=6", "?a=2&c=1")
FIRST_PAGES, LISTS = to("?a=1&b=1", "?a=1&b=2", "?a=1&c=1"), to("?a=y,x,u", "?a=y,x,v", "?a=y")
NAMES_HOME, NAMES_A = "<link rel=canonical href=/>", "<link rel=canonical href=/a>"
BACKGROUND = "<div style=\"background: url('/{}.jpg')\"></div>"
SHELL = "<title>App</title><div id=app></div><script>data={}</script>"


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (("/a", page("T", "x")), ("/b", page("T", "x" + to("/c"))), False),
        (("/a", page("T", "x")), ("/b", page("T", "x") + "<footer>12:30</footer>"), False),
        (("/a", page("T", "x")), ("/b", page("U", "x")), True),
        (("/a", page("T", "3 cents")), ("/b", page("T", "4 cents")), True),
        (("/a", page("T", "<img src=/1>")), ("/b", page("T", "<a href=/c><img src=/2></a>")), True),
        (("/a", "<title>T</title><h1>Tea</h1>"), ("/b", "<title>T</title><h1>Cup</h1>"), True),
        (("/a", SHELL.format(1)), ("/b", SHELL.format(2)), True),
        (("/a", SHELL + "None" + to("/b")), ("/b", SHELL + "None" + to("/c")), False),
        (("/a", to("/b")), ("/b", to("/c")), True),
        (("/a", page("T")), ("/b", page("U", "x", NOINDEX)), True),
        (("/a", page("T")), ("/b", page("U", prose(1), NOINDEX)), True),
        (("/a", page("T")), ("/b", page("U", "お知らせ" * 9, NOINDEX)), True),
        (("/a", page("T")), ("/b", page("U", prose(1), NAMES_A)), True),
        (("/a", page("T")), ("/b", page("U", "x", NAMES_A)), True),
        (("/a", page("Tea", "", NAMES_HOME)), ("/b", page("Cup", "", NAMES_HOME)), True),
        (("/?p=1", page("Page 1", "", NAMES_HOME)), ("/?p=2", page("Page 2", "", NAMES_HOME)), False),
        (("/a", page("T", "<video poster=1></video>")),
         ("/b", page("T", "<video poster=2></video>")), True),
        (("/a", page("T", "<a href=tel:1>1</a>")), ("/b", page("T", "<a href=tel:2>2</a>")), True),
        (("/a", page("T", "<textarea>x</textarea>")), ("/b", page("T", "<textarea>y</textarea>")), True),
        (("/?q=tea", page("For tea", "", NOINDEX)), ("/?q=cup", page("For cup", "", NOINDEX)), False),
        (("/2026-05-01", page("Mai 2026", grid(31))), ("/2027-05-01", page("Mai 2027", grid(31))),
         False),
        (("/2026-05-01", page("T", grid(23) + "<p>14")), ("/2026-05-02", page("T", grid(23) + "<p>15")),
         True),
        (("/a", page("T", BACKGROUND.format(1))), ("/b", page("T", BACKGROUND.format(2))), True),
        (("/2026-05", page("5/2569", grid(31))), ("/2027-05", page("5/2570", grid(31))), False),
        (("/s?a=1&b=2", page("Tea cup")), ("/s?a=1&b=3", page("Cup tea", RELATED)), True),
        (("/s?a=1&p=2", page("Tea cup", FIRST_PAGES)), ("/s?a=1&p=3", page("Cup tea", FIRST_PAGES)), False),
        (("/s?a=x,y", page("X y", LISTS)), ("/s?a=y,x", page("Y x", LISTS)), False),
        (("/a", page("T")), ("/b", page("U", "", "<link rel=canonical href=//live.test/b/>")), True),
        (("/2026-05", page("Mai 2026", grid(31))), ("/2027-05", page("Mai 2027", grid(31))), False),
        (("/2026-05", page("Mai 2026", grid(31))), ("/2026-06", page("Juni 2026", grid(30))), True),
        (("/2026-01-05", page("2026年1月5日")), ("/2027-03-09", page("2027年3月9日")), False),
        (("/2026-01-05", page("lunes, 5 de enero de 2026")),
         ("/2026-01-12", page("lunes, 12 de enero de 2026")), False),
        (("/2026-01", page("1/2026", "<p>3.25")), ("/2026-02", page("2/2026", "<p>3.27")), True),
        (("/2026-01-05", page("5.1.2026", "<p>Tea")), ("/2026-01-06", page("6.1.2026", "<p>Pie")), True),
        (("/s?b=3&a=1", page("Tea", f"<p>Cup{FILTERS}")), ("/s?a=1&b=3", page("Cup tea", FILTERS)), False),
        (("/s?a=1&b=2", page("Shop", "<p>Tea<p>Cup")), ("/s?a=1&b=3", page("Tea cup")), True),
        (("/s?a=1&b=2", page("Shop", "7 found")), ("/s?a=1&b=3", page("Shop", "9 found")), False),
        (("/s?a=1&b=2", page("Bolt M2")), ("/s?a=1&b=3", page("Bolt M8")), True),
    ],
)  # fmt: skip
def test_whether_a_page_is_productive_after_another(first, second, expected):
    parser, seen = driving.parser(), set()
    for target, body in first, first, second:
        headers = {"content-type": "text/html; charset=utf-8"}
        parsed = parser.parse(Job(SITE + target, Format.HTML, headers, body.encode()))
        signature = parsed.results.get("signature")
        features = Signature.decode(signature).features if signature else []
        is_productive = not signature or any(map(seen.isdisjoint, features))
        seen.update(*features)
    assert is_productive == expected


@pytest.mark.parametrize(
    ("target", "expected"),
    [("/?ref_a=1&id=2", "/?id=2"), ("/?ref_=1", "/"), ("/?xref_a=1&sort2=1", "/?xref_a=1&sort2=1"),
     ("/?sort&f%5B%5D=1&a=sort", "/?a=sort"), ("/ref_a", "/ref_a")],
)  # fmt: skip
def test_parameters_are_stripped(target, expected):
    assert parameters.stripper(["ref_*", "sort", "f[]"])(SITE + target) == SITE + expected


@pytest.mark.parametrize("words", [60, 400, 5000])
def test_sketches_estimate_what_texts_share(words):
    text, quarter = prose(0, words), prose(1, words // 4)
    whole, edited, longer = map(minhash.sketch, (text, f"{text} and", f"{quarter} {text} {quarter}"))
    assert minhash.similarity(whole, edited) > minhash.SIMILARITY > minhash.similarity(whole, longer) > 0.5
    assert set(minhash.bands(whole)) & set(minhash.bands(edited))


# Calendars.

MONTHS = "januar februar märz april mai juni juli august september oktober november dezember".split()  # noqa: SIM905
NOW = 2026 * 12 + 11
EVENTS = {NOW + 24: "race", NOW - 24: "fair", NOW - 48: "play"}
SPELLINGS = {
    "path": lambda year, month: f"/k/{year}-{month:02}",
    "query": lambda year, month: f"/k?monat={month}&jahr={year}",
    "names": lambda year, month: f"/k/{year}/{MONTHS[month - 1].replace('ä', 'ae')}",
}


def calendar(spelling="path", has_days=False):
    at = {n: SPELLINGS[spelling](n // 12, n % 12 + 1) for n in range(1950 * 12, 2099 * 12)}
    months = {path: n for n, path in at.items()}

    def answer(visit):
        if visit.headers["If-None-Match"]:
            return Answer(status=304)
        if (n := months.get(visit.path)) is not None:
            links = [at[n - 1], at[n + 1], *(f"/event/{name}" for when, name in EVENTS.items() if when == n)]
            links += [f"{visit.path}-{day:02}" for day in range(1, 29, 4)] * has_days
            body = page(f"{MONTHS[n % 12]} {n // 12}", grid(28 + n % 4) + to(*links))
        elif visit.path.startswith("/k/"):
            day = datetime.date.fromisoformat(visit.path[3:])
            body = page(f"{day:%A %d.%m.%Y}", to(*(f"/k/{day + datetime.timedelta(it)}" for it in (-1, 1))))
        else:
            body = page(visit.path, prose(visit.path) + to(at[NOW]))
        return Answer(body, headers={"ETag": '"1"'})

    return {...: answer}


def has_all_events(pages):
    return {f"/event/{name}" for name in EVENTS.values()} <= set(pages)


def week(visit):
    monday = datetime.date.fromisocalendar(*map(int, visit.path.split("/")[2:]), 1)
    beside = ((monday + datetime.timedelta(days)).isocalendar() for days in (-7, 7))
    links = [f"/kw/{date.year}/{date.week}" for date in beside] + ["/race"] * (visit.path == "/kw/2028/45")
    return page(f"{monday:%d.%m.%Y}", to(*links))


def test_a_calendar_of_months_or_weeks_is_followed_through_24_empty_months(serve, crawl):
    sites = {spelling: calendar(spelling) for spelling in SPELLINGS}
    sites["weeks"] = {"/": page("Home", to("/kw/2026/50")), "/race": "The race", ...: week}
    fetched = crawl_together(serve, crawl, sites)
    for spelling in SPELLINGS:
        assert has_all_events(fetched[spelling]), spelling
        assert len(fetched[spelling]) < 220, spelling
    assert {"/race", "/kw/2024/50"} <= fetched["weeks"]
    assert len(fetched["weeks"]) < 450


def test_a_closed_pattern_explains_itself_and_opens_again(serve, crawl):
    site = serve(calendar(has_days=True))
    said = crawl.start(site.url, "--fail-on-broken", "--per-host", 8).ends(4).err
    before, stats = crawl.pages, crawl.stats
    assert has_all_events(before)
    assert len(before) < 600
    assert "/k/{n}-{n}-{n}: " in said
    assert "No broken links" not in said
    assert (stats["state"], stats["queued"]) == ("finished", 0)
    assert sum(trap["skipped"] for trap in stats["traps"]) == stats["skipped"]["trap"]
    answer = crawl.why(next(iter(crawl.skips)))
    assert re.search(r"/k/\{n\}.* last \d+ samples", answer["detail"])
    assert "--follow-traps" in answer["hint"]
    site.visits.clear()
    assert crawl(exclude="/none").keys() == before.keys()
    assert (site.paths, crawl.stats["traps"]) == ({}, stats["traps"])
    day = next(url for url in crawl.skips if url.count("-") == 2)
    assert crawl(include=f"{day}$").keys() - before.keys() == {day.removeprefix(site.url)}
    assert len(crawl(include="", follow_traps=True, max_pages=len(before) + 50)) == len(before) + 50
    assert crawl.stats["traps"] == []


def test_kills_and_a_refresh_keep_what_was_learned(serve, crawl):
    site = serve(calendar())
    for visits in (30, 80):
        running = crawl.start(site.url, "--delay", 0.005)
        until(lambda: len(site.visits) >= visits)  # noqa: B023
        running.destroy()
    first = crawl(site.url, max_pages=CAP)
    assert has_all_events(first)
    assert len(first) < 220
    again = crawl(refresh=True)
    assert has_all_events(again)
    assert len(again) < 220
    assert sum(it.not_modified for it in again.values()) > 120


@pytest.mark.parametrize(("seed", "steps"), [("/find?q=a", "ab"), ("/find/a", ["/1", "/2"])])
def test_a_crawl_in_many_short_runs_ends_as_one_run_does(serve, crawls, seed, steps):
    def search(visit):
        return page("Search", "Nothing was found" + to(*(visit.path + it for it in steps)))

    url, sliced = serve({"/": "Home", ...: search}).url.rstrip("/") + seed, crawls("sliced")
    whole = len(crawls("whole")(url, per_host=1, max_pages=CAP))
    for limit in range(20, whole + 20, 20):
        sliced(url, per_host=1, max_pages=limit)
    assert sliced.stats["queued"] == 0
    assert len(sliced(max_pages=CAP)) == whole


def warnings(caplog):
    return [message for message in caplog.messages if "may be endless" in message]


def test_a_clock_defeats_the_rules_and_gets_one_warning(serve, crawl, caplog):
    ticks, inner = count(1000), calendar(has_days=True)[...]
    site = serve({...: lambda visit: inner(visit).body.replace("</main>", f"<p>Guest {next(ticks)}</main>")})
    with caplog.at_level(logging.WARNING):
        crawl(site.url, max_pages=150, tuning={"suspicious_pages": 30})
    (warning,) = warnings(caplog)
    crawl(max_pages=CAP, exclude=re.search("--exclude '(.*)'", warning)[1])
    assert (crawl.stats["state"], crawl.stats["pages"]) == ("finished", 150)


@pytest.mark.parametrize(
    ("start", "answer"),
    [
        ("/?a=1&n=1", lambda visit: page("N", f"{(n := int(visit.path[8:])) * 7}" + to(f"?a=1&n={n + 1}"))),
        ("/p/1", lambda visit: f"<title>{visit.path}</title>" + to(int(visit.path[3:]) + 1)),
    ],
    ids=["a figure of its own", "a title that counts"],
)  # fmt: skip
def test_what_is_too_uncertain_to_close_gets_one_warning(serve, crawl, caplog, start, answer):
    crawl(serve({...: answer}).url + start, max_pages=70, tuning={"suspicious_pages": 10})
    warned = [re.match(r"(.*) may be endless.*--exclude", it)[1] for it in warnings(caplog)]
    assert warned
    assert len(warned) == len(set(warned))


# Shops, chains and nested paths.

FACETS = {"farbe": 4, "groesse": 3, "marke": 5, "art": 2}


def test_a_shop_with_many_facets(serve, crawl):
    def shop(visit):
        if visit.path.startswith("/p/"):
            return page(f"Ware {visit.path}")
        chosen = query(visit)
        at = int(chosen.pop("seite", 0))
        stock = [n for n in range(60) if all(n % FACETS[name] == int(it) for name, it in chosen.items())]
        clicks = [{**chosen, name: value} for name, size in FACETS.items() for value in range(size)]
        clicks += [{**chosen, "seite": at + 1}] * (len(stock) > 3 * at + 3)
        links = [f"/p/{n}" for n in stock[3 * at : 3 * at + 3]] + [f"/?{urlencode(it)}" for it in clicks]
        return page("Laden", f"<p>{len(stock)} Artikel" + to(*links))

    pages = crawl(serve({...: shop}).url, max_pages=CAP, per_host=8)
    assert {f"/p/{n}" for n in range(60)} <= pages.keys()
    assert len(pages) < 1200


def empty_list(spelled):
    def listing(visit):
        n = int(re.search(r"\d+", visit.path)[0]) // (10 if "?" in spelled else 1)
        links = [spelled.format(n + 1), spelled.format(n + 2), *["/rare"] * (n == 102)]
        return page(f"Page {n}", to(*links), NOINDEX)

    return {"/": page("Home", to(spelled.format(2))), "/rare": "x", ...: listing}


def test_a_chain_is_followed_through_100_empty_pages(serve, crawl):
    sites = {spelled: empty_list(spelled) for spelled in ("/list/{}", "/list?start={}0")}
    for spelled, paths in crawl_together(serve, crawl, sites).items():
        assert "/rare" in paths, spelled
        assert 200 < len(paths) < 250, spelled


def nesting(links):
    def anywhere(visit):
        return page("Shop", to(*(links.format(prose(n, 1), path=visit.path) for n in range(6))))

    return {...: anywhere}


def test_a_path_that_keeps_nesting(serve, crawl):
    sites = {links: nesting(links) for links in ("{}/", "{path}{}/")}
    for links, paths in crawl_together(serve, crawl, sites, per_host=8).items():
        assert 1 < len(paths) < 250, links


def three_manuals(spelled):
    names = [spelled.format(n=n, word=prose(n, 2).replace(" ", "-")) for n in range(130)]

    def manual(visit):
        version, name = re.fullmatch(r"(/v./|/)(.*)", visit.path).groups()
        if not name:
            return page("Manual", to("/va/", "/vb/", *names[: 1 if "{n}" in spelled else None]))
        onward = names[names.index(name) + 1 :][:1]
        return page(prose(name, 3), to(*(version + it for it in onward)))

    return {...: manual}


def test_finite_copies_of_a_manual_are_fetched_whole(serve, crawl):
    sites = {spelled: three_manuals(spelled) for spelled in ("page{n}.html", "{word}/")}
    for spelled, paths in crawl_together(serve, crawl, sites, per_host=8).items():
        assert len(paths) == 3 * 131, spelled


def facets(visit):
    """Three more links, none of which leads to anything new."""
    return page("List", to(*(f"/list?by={prose((visit.path, n), 2).replace(' ', '-')}" for n in range(3))))


@pytest.mark.parametrize(
    ("routes", "error_rate"), [(["page", "sitemap"], 1e-6), (["page", "seed", "redirect"], 0.5)]
)
def test_a_closed_link_is_fetched_when_another_route_finds_it(serve, crawl, routes, error_rate):
    site = serve({"/": page("Home", to("/list")), ...: facets})
    assert MISS_LIMIT < len(crawl(site.url, capacity=4, error_rate=error_rate)) < 3 * MISS_LIMIT
    for route in routes:
        closed, skipped = next(iter(crawl.skips)), len(crawl.skips)
        answers = {"page": page("New", to(closed)), "sitemap": plain(closed), "redirect": moved(closed)}
        site.pages |= {closed.removeprefix(site.url): Answer(status=404), f"/{route}": answers.get(route)}
        seed = closed if route == "seed" else f"{site.url}/{route}"
        assert closed.removeprefix(site.url) in crawl(seed), route
        assert crawl.stats["traps"][0]["skipped"] == skipped - 1, route


def test_links_that_wait_count_as_queued(serve, crawl):
    waiting = [f"/list?by={name}" for name in "abcdef"]
    site = serve({"/": page("Same", to("/list", "/one", "/two"), NOINDEX), "/one": "Tea", "/two": "Cup"})
    site.pages["/list"] = page("Same", to(*waiting), NOINDEX)
    assert crawl(site.url, max_pages=4, per_host=1).keys() == {"/", "/list", "/one", "/two"}
    stats = crawl.stats
    assert (stats["state"], stats["queued"], stats["skipped"], crawl.skips) == ("stopped", 6, {}, {})
    assert {crawl.why(site.url + path)["state"] for path in waiting} == {"queued"}


def test_a_sample_keeps_its_depth_when_a_longer_route_admits_it(serve, crawl):
    site = serve(
        {
            "/": page("Home", to("/list", "/a")),
            "/list": page("List", to("/item?id=x"), NOINDEX),
            "/a": page("A", to("/b")),
            "/b": page("B", to("/item?id=x")),
            "/item?id=x": page("Item", to("/last")),
            "/last": "The end",
        }
    )
    assert crawl(site.url, depth=3)["/last"].depth == 3


def test_patterns_are_judged_within_one_site(serve, crawl):
    def notes(visit):
        n = int(query(visit).get("id", 0))
        return page("Note", prose(n) + to(*(f"/?id={it}" for it in (2 * n + 1, 2 * n + 2) if it < 90)))

    crawl(serve({...: notes}).url, serve({...: notes}).url)
    assert len(crawl.records) == 180


def test_a_folder_has_no_learned_traps(crawl, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/index.html").write_text(page("Home", to("list.html")))
    (tmp_path / "site/list.html").write_text(page("Home", to(*(f"list.html?by={n}" for n in range(60)))))
    assert len(crawl(str(tmp_path / "site"))) >= 62


# --strip-param, --prefer and near-duplicates.


def test_strip_param_may_change_on_a_resume(serve, crawl, caplog):
    home = Answer(to("/a?ref=1", "/a?ref=2", "/go"), headers={"ETag": '"1"'})
    site = serve({"/": lambda visit: Answer(status=304) if visit.headers["If-None-Match"] else home})
    site.pages |= {"/go": moved("/b?ref=3"), ...: lambda visit: page(visit.path, to("/c?ref=4"))}
    crawl(site.url, max_pages=1)
    assert crawl(max_pages="none", strip_param="r*").keys() == {"/", "/a", "/go", "/b?ref=3", "/c"}
    assert {"/a?ref=1", "/a?ref=2"} <= crawl(strip_param="").keys()
    assert "stored without r*" in caplog.text
    assert "/c?ref=4" in crawl(refresh=True)
    assert "/a?ref=1" not in crawl(refresh=True, strip_param="ref")


@pytest.mark.parametrize("depth", [None, 2])
def test_prefer_may_change_on_a_resume(serve, crawl, depth):
    site = serve({"/": to(*(f"/{it}/{n}" for it in "abc" for n in range(3))), ...: "A leaf"})
    assert list(crawl(site.url, prefer="/c/", max_pages=2, depth=depth)) == ["/", "/c/0"]
    assert "number 1 in" in crawl.why(f"{site.url}/c/1")["detail"]
    assert list(crawl(prefer="/b/", max_pages=3))[2] == "/b/0"
    assert list(crawl(prefer="", max_pages=4))[3] == "/a/0"


def test_near_duplicates_are_named_and_survive_a_refresh(serve, crawl):
    story = prose("story", 300)
    bodies = {"/": to("/a", "/b", "/c", "/d"), "/a": story, "/b": f"{story} too", "/c": story, "/d": prose(1)}

    def answer(visit):
        status = 304 if visit.headers["If-None-Match"] else 200
        return Answer(bodies[visit.path] * (status == 200), status, headers={"ETag": '"1"'})

    site = serve({...: answer})
    for refresh in (False, True):
        pages = crawl(site.url, content="text", concurrency=1, refresh=refresh)
        assert {path: it.near_duplicate_of for path, it in pages.items() if it.near_duplicate_of} == {
            "/b": f"{site.url}/a"
        }
    assert pages["/b"].not_modified
