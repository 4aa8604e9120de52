"""Whole sites: the finite ones lose no page, and the endless ones end."""

import datetime
import hashlib
import random
import re
from itertools import count
from urllib.parse import quote, unquote, urlencode

import pytest
from sites import Answer, moved, to

from features.traps.shapes import NOINDEX, crawl_together, grid, page, prose, query

TEAMS = ["Ajax", "Bury", "Celtic", "Derby", "Everton", "Fulham"]
FILTERS = prose("filters", 14).split()
SIZE = 200  # Past the 100 empty pages and the 25 samples after which a series is closed.


def token(seed):
    return hashlib.md5(str(seed).encode()).hexdigest()


def chain(spelled, render, size=SIZE):
    """Pages that each link to the next one only."""
    paths = [spelled.format(n) for n in range(1, size + 1)]
    pages = {path: render(n, to(*paths[n : n + 1])) for n, path in enumerate(paths, 1)}
    return {"/": page("Home", to(paths[0])), **pages}


def results():
    row = "<tr><td>{}<td>{}<td>{}<td>{}"

    def render(n, onward):
        chance = random.Random(n)
        rows = (row.format(*chance.sample(TEAMS, 2), *chance.choices(range(9), k=2)) for _ in range(8))
        orders = to(*(f"/r?league=1&page={n}&sort={by}" for by in ("date", "team", "score")))
        return page("Results", f"<table>{''.join(rows)}</table>" + orders + onward)

    pages = chain("/r?league=1&page={}", render)
    return pages | {...: lambda visit: pages[visit.path.partition("&sort")[0]]}


def forum():
    pages = {"/": page("Forum", to("/f.php?f=1&start=0"))}
    for n in range(130):
        topics = [f"/t.php?f=1&t={2 * n + k}" for k in range(2)]
        pages[f"/f.php?f=1&start={25 * n}"] = page(
            "Board", to(*topics, *[f"/f.php?f=1&start={25 * n + 25}"] * (n < 129)), NOINDEX
        )
        pages |= {path: page("Topic", f"<p>{prose(path, 3)}", NOINDEX) for path in topics}
    return pages


def catalogue():
    parts = {
        f"/part.php?id={n}": page(f"Hex bolt {7000 + n}", f"<p>Price {n}.50", NOINDEX) for n in range(SIZE)
    }
    return {"/": page("Home", to("/list")), "/list": page("Home", to(*parts), NOINDEX), **parts}


def mostly_sold_out():
    items = {f"/item?id={n}": page("Item", "Sold out" if n % 90 else prose(n)) for n in range(SIZE)}
    return {"/": page("Home", to("/list")), "/list": page("Home", to(*items), NOINDEX), **items}


def second_list():
    """Everything in it is already known from the home page."""
    posts = {f"/post/{n}": page(prose(n, 2)) for n in range(1, SIZE + 1)}
    pages = chain("/tag?page={}", lambda n, onward: page("Tag", to(f"/post/{n}") + onward))
    return pages | posts | {"/": page("Home", to(*posts, "/tag?page=1"))}


def folders(path="/", depth=5):
    below = [f"{name}{'uvwxyz'[depth]}/" for name in "abc"] if depth else ["data.txt"]
    pages = {path: page(f"Index of {path}", to(*below))}
    for name in below:
        pages |= folders(path + name, depth - 1) if depth else {path + name: Answer(path, type="text/plain")}
    return pages


def versions():
    names = [prose(n, 2).replace(" ", "-") for n in range(50)]
    pages = {"/": page("Manuals", to(*(f"/docs/v{n}/{names[0]}" for n in range(6))))}
    for n, name in enumerate(names):
        pages |= {f"/docs/v{v}/{name}": page(name, prose(n) + to(*names[n + 1 : n + 2])) for v in range(6)}
    return pages


def rates():
    days = [datetime.date(2020, 1, 1) + datetime.timedelta(9 * n) for n in range(SIZE)]
    pages = {
        f"/rate/{day}": page(f"{day:%d %B %Y}", f"<p>1.{n:04}" + to(*days[n + 1 : n + 2]))
        for n, day in enumerate(days)
    }
    return {"/": page("Rates", to("/rate/2020-01-01")), **pages}


def stories():
    pages = {}
    for path in (f"/{name}.php?sid={token(n)}" for n in range(30) for name in ("story", "print", "talk")):
        pages[path] = page(
            "Story", prose(path) + to(*(f"/{name}.php?{path[-36:]}" for name in ("print", "talk")))
        )
    return pages | {"/": page("News", to(*(path for path in pages if "story" in path)))}


def hanzi(n):
    return "".join(chr(0x4E00 + int(part, 16)) for part in re.findall("..", token(n))[:4])


FINITE = {
    "a table with orders": results,
    "a forum that is all noindex": forum,
    "a noindex catalogue": catalogue,
    "a list of mostly dead items": mostly_sold_out,
    "a list of known pages": second_list,
    "an index of folders": folders,
    "six versions of a manual": versions,
    "a figure for each date": rates,
    "stories by sid": stories,
    "lazy images": lambda: chain(
        "/photo/{}",
        lambda n, onward: page("Album", f"<img src=/0.gif data-full=/i/{n}.jpg>{onward}", NOINDEX),
    ),
    "titles that only count": lambda: chain("/?p={}", lambda n, onward: page(f"Page {n}", onward)),
    "short Chinese titles": lambda: chain("/n?c=1&id={}", lambda n, onward: page(hanzi(n), onward, NOINDEX)),
    "a list of links to other sites": lambda: chain(
        "/links?page={}", lambda n, onward: page("Links", to(f"http://site{n}.test/") + onward)
    ),
}


@pytest.mark.parametrize("names", [list(FINITE)[:4], list(FINITE)[4:7], list(FINITE)[7:]])
def test_a_finite_site_loses_no_page(serve, crawl, names):
    sites = {name: FINITE[name]() for name in names}
    for name, paths in crawl_together(serve, crawl, sites, per_host=8).items():
        assert sites[name].keys() - paths <= {...}, name


def test_an_item_is_a_find(serve, crawl):
    pages = chain(
        "/jobs?page={}", lambda n, onward: page("Jobs", f"<a class=job href=/j/{n}>{n * 7}</a>{onward}")
    )
    crawl(serve(pages).url, each=".job", extract="name=:scope", exclude="/j/")
    assert len(crawl.rows("export", "items")) == SIZE


def products(seed):
    return "".join(
        f"<li><a href=/p/{n}>{prose(n, 3)}</a><p>{n}.99" for n in random.Random(seed).sample(range(12), 4)
    )


def path_filters(visit, start="/shop/", separator="/", label=str):
    chosen = set(filter(None, visit.path.removeprefix(start).split(separator))) - {"/"}
    more = (start + separator.join(sorted({*chosen, name})) for name in FILTERS)
    title = f"Shirts in {' and '.join(map(label, sorted(chosen)))}"
    return page(title, f"<p>{len(visit.path) * 7} products<ul>{products(visit.path)}</ul>{to(*more)}")


def search(visit, spelled="/search?q={}", word=lambda seed: prose(seed, 1), title="Results for {}"):
    asked = unquote(re.split("[=/]", visit.path)[-1])
    related = (word((asked, n)) for n in range(5))
    onward = "".join(f"<a href={spelled.format(quote(text))}>{text}</a> " for text in related)
    hits = random.Random(asked).randrange(10**6)
    return page(title.format(asked), f"<p>About {hits:,} results<ul>{products(asked)}</ul>{onward}")


def named_filters(visit):
    chosen = query(visit)
    clicks = (urlencode(sorted((chosen | {name: n}).items())) for name in FILTERS[:6] for n in range(3))
    title = " ".join(prose(choice, 1) for choice in chosen.items())
    return page(f"Shop {title}", products(visit.path) + to(*(f"/shop?{click}" for click in clicks)))


def months_by_offset(visit):
    n = int(query(visit).get("offset", 0))
    month = datetime.date(2026 + n // 12, n % 12 + 1, 1)
    return page(
        f"{month:%B %Y}", products(0) + grid(30) + to(f"?offset={n - 1}", f"?offset={n + 1}"), NOINDEX
    )


def pages_past_the_end(visit):
    n = int(query(visit).get("start", 0))
    body = f"<p>Showing {n + 1} to {n + 20} of 12<p>{next(TICKS)} ms{products(n)}"
    return page(f"Page {n // 20 + 1}", body + to(f"/?start={n + 20}"), NOINDEX)


TICKS = count()
ENDLESS = {
    "filters in the path": (path_filters, 1000),
    "tags in the path, shown by other names": (
        lambda visit: path_filters(visit, "/t/", "+", lambda name: name[::-1]),
        1000,
    ),
    "filters by id, shown by name": (named_filters, 1100),
    "searches": (search, 800),
    "searches in the path": (lambda visit: search(visit, "/find/{}"), 800),
    "searches in Japanese": (lambda visit: search(visit, word=hanzi, title="{}の検索結果"), 800),
    "a calendar by offset": (months_by_offset, 400),
    "pages past the end, with a timer": (pages_past_the_end, 300),
    "a session in the path": (
        lambda visit: page(
            "Shop", products(visit.path[-1]) + to(*(f"/s/{token(next(TICKS))}/{n}" for n in "abc"))
        ),
        400,
    ),
    "a new sid on each link": (
        lambda visit: page(
            "Shop", products(visit.path[:2]) + to(*(f"/{n}?sid={token(next(TICKS))}" for n in "abc"))
        ),
        300,
    ),
}


@pytest.mark.parametrize("name", ENDLESS)
def test_an_endless_site_ends(serve, crawl, name):
    answer, most = ENDLESS[name]
    site = serve({f"/p/{n}": page(prose(n, 3), prose(n)) for n in range(12)} | {...: answer})
    fetched = crawl(site.url, max_pages=most, per_host=8)
    assert (crawl.stats["state"], bool(crawl.stats["traps"])) == ("finished", True)
    assert sum(path.startswith("/p/") for path in fetched) >= 4


@pytest.mark.parametrize("is_kept", [False, True])
def test_a_real_session_id_costs_no_requests(serve, crawl, is_kept):
    def answer(visit):
        sid = (is_kept and query(visit).get("sid")) or token(next(TICKS))
        if visit.path != "/" and "sid" not in query(visit):
            return moved("/")
        return page(visit.path[:2], prose(visit.path[:2]) + to(*(f"/{name}?sid={sid}" for name in "abcde")))

    assert sorted(path[:2] for path in crawl(serve({...: answer}).url)) == ["/", "/a", "/b", "/c", "/d", "/e"]


def test_short_runs_and_a_refresh_lose_no_page_and_still_end(serve, crawl):
    finite = results()

    def answer(visit):
        if visit.headers["If-None-Match"]:
            return Answer(status=304)
        if visit.path.startswith("/r?"):
            body = finite[visit.path.partition("&sort")[0]].replace("&sort=", "#")
        elif visit.path.startswith("/search"):
            body = page(
                f"All on {visit.path[10:]}", to(*(f"?q={prose((visit.path, n), 1)}" for n in range(3)))
            )
        else:
            body = page("Home", to("/search?q=tea", "/r?league=1&page=1"))
        return Answer(body, headers={"ETag": '"1"'})

    url = serve({...: answer}).url
    for limit in (40, 120, 250, 400):
        crawl(url, max_pages=limit, per_host=8)
    for refresh in (False, True):
        fetched = crawl(max_pages=800, refresh=refresh)
        assert (finite.keys() - fetched.keys(), crawl.stats["state"]) == ({...}, "finished")
    assert sum(record.not_modified for record in fetched.values()) > SIZE
