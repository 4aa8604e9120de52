"""Calendars are followed far enough and no further, and what cannot be closed gets a warning."""

import datetime
import logging
import re
from itertools import count

import pytest
from sites import Answer, to, until

from features.traps.shapes import CAP, crawl_together, grid, page, prose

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
            body = page(f"{day:%A %d.%m.%Y}", to(*(f"/k/{day + datetime.timedelta(n)}" for n in (-1, 1))))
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


def test_days_are_not_followed_although_the_first_ones_all_had_something_new(serve, crawl):
    """The month links to one day, and its neighbours bring the names of other weekdays."""
    month = page("dezember 2026", grid(31) + to("/k/2026-12-05"))
    home = page("Home", prose("home") + to("/empty", "/also-empty", "/k/2026-12"))
    pages = calendar() | {"/": home, "/empty": page("Home"), "/also-empty": page("Home"), "/k/2026-12": month}
    assert 7 < len(crawl(serve(pages).url, per_host=1)) < 600  # To follow the days takes 1,600 requests.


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
    assert sum(record.not_modified for record in again.values()) > 120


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
    warned = [re.match(r"(.*) may be endless.*--exclude", warning)[1] for warning in warnings(caplog)]
    assert warned
    assert len(warned) == len(set(warned))
